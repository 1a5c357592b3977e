"""Why a metric means nothing for a run, and so is NaN."""

from collections.abc import Mapping
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike

from jaxveh.errors import warn
from jaxveh.metrics.samples import AbstractSamples
from jaxveh.solve.crossings import only_if
from jaxveh.solve.run import FAILURES, Status

# A reason's code is its place here, counted from 1. A sweep's chunks store codes: add at the end.
REASONS = {
    "failed": "the run failed",
    "not_finite": "the run gives it no finite value",
    "rollover": "the vehicle rolled over",
    "spin": "the vehicle spun",
    "at_rest": "the vehicle was at rest",
    "airborne": "all wheels left the road",
    "off_track": "the vehicle was further from the line than the maneuver's `max_path_error`",
    "unfinished": "the run ended before the test did; lengthen `duration`",
    "unsteady": "the motion was not steady",
    "unsteered": "there was too little steering",
    "turning": "the vehicle was already turning when the steering began",
    "saturated": "the yaw rate was at its limit before half of the steering; steer less",
    "range_missed": "the run did not pass through the range over which it is taken",
    "below_limit": "the run ended below the vehicle's limit; lengthen `duration`",
    "frequency": "the frequency is outside the sweep, or too high for the output `interval`",
    "low_limit": "the vehicle's limit is below `fit_to`; lower that, and `fit_from`",
    "coarse": "the samples are too far apart; shorten `interval`",
}
WORDINGS = ("", *REASONS.values())  # By code.


class Measurement(NamedTuple):
    """A metric's value and unit. `reason` is the code of why it is NaN, or else zero."""

    value: Array
    unit: str
    reason: Array


Metrics = dict[str, Measurement]


def measured(
    run: AbstractSamples, value: ArrayLike, unit: str, **reasons: ArrayLike
) -> Measurement:
    """The value, or NaN for the first of these reasons that holds. A failed run has no values."""
    failed = jnp.array([run.status.happened(n) for n in FAILURES if n in run.status.times]).any()
    code = jnp.zeros(jnp.shape(value), jnp.int8)
    for name, holds in {"failed": failed, **reasons, "not_finite": ~jnp.isfinite(value)}.items():
        code = jnp.where((code == 0) & holds, WORDINGS.index(REASONS[name]), code)
    return Measurement(only_if(code == 0, jnp.asarray(value)), unit, code)


def explained(codes: Mapping[str, Array], status: Status) -> dict[str, str]:
    """The reason, in words, of each metric that has one."""
    words = {name: WORDINGS[int(code)] for name, code in codes.items() if code}
    return {k: f"{why}: {status}" if why == REASONS["failed"] else why for k, why in words.items()}


def sentences(reasons: Mapping[str, str]) -> list[str]:
    """A sentence for each reason, which names the metrics that share it."""
    groups = {why: [name for name in reasons if reasons[name] == why] for why in reasons.values()}
    return [
        f"{', '.join(names)} {'are' if names[1:] else 'is'} NaN, because {why}"
        for why, names in groups.items()
    ]


def warn_of(reasons: Mapping[str, str]) -> None:
    """Tell the caller of a public function why its results are NaN."""
    for sentence in sentences(reasons):
        warn(sentence)
