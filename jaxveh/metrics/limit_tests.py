"""Metrics and verdicts of the tests that may spin a vehicle, or tip it."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Scalar

from jaxveh.driving.maneuvers import Fishhook, SineWithDwell
from jaxveh.metrics.conditions import (
    SETTLE_TIME,
    at_rest,
    coarse,
    standing,
    time_of,
    unfinished,
    upsets,
)
from jaxveh.metrics.loads import rollover_metrics
from jaxveh.metrics.reasons import Metrics, measured
from jaxveh.metrics.samples import AbstractSamples
from jaxveh.numerics import rotate
from jaxveh.parts.steering import Steering
from jaxveh.vehicles.road_vehicle import AbstractRoadVehicle

ALMOST = 1 - 1e-6  # A multiple that is meant to equal a limit may be short of it by rounding.
SAMPLES_PER_CYCLE = 10  # With fewer, the yaw rate's peak may be missed by over 5 %.


def sine_with_dwell(
    test: SineWithDwell, run: AbstractSamples, vehicle: AbstractRoadVehicle
) -> Metrics:
    """The three criteria; `margin`, the least relative margin of those that apply; the verdict."""
    side, amplitude = jnp.sign(test.multiple), run.max(jnp.abs(run["steer_command"]))
    end = test.steer_time + 1 / test.frequency + test.dwell
    times = end + test.early_time, end + test.late_time
    early, late = _yaw_ratios(test, run, times)

    handwheel = amplitude * getattr(vehicle, "steering", Steering()).ratio
    begins = handwheel > test.beginning_of_steer
    phase = jnp.arcsin(begins * test.beginning_of_steer / jnp.where(begins, handwheel, 1.0))
    begin = test.steer_time + phase / (2 * np.pi * test.frequency)
    moment = begin + test.displacement_time
    moved = side * _displacement(run, test.steer_time, begin, moment)

    applies = jnp.abs(test.multiple) >= ALMOST * test.displacement_multiple
    margin = jnp.minimum(
        jnp.minimum(1 - early / test.early_limit, 1 - late / test.late_limit),
        jnp.where(applies, moved / test.least_displacement - 1, jnp.inf),
    )
    last = jnp.stack([*times, moment]).max()
    # A vehicle that spins may well stop; one that stops before it has spun was never tested.
    steering = (run.t >= test.steer_time) & (run.t < time_of(run, "spin"))
    stopped = run.first_time(steering & standing(run))
    sparse = coarse(run, 1 / (SAMPLES_PER_CYCLE * test.frequency))

    def unless(time: ArrayLike) -> dict[str, Array]:
        return {
            "rollover": time_of(run, "rollover") < time,
            "at_rest": stopped <= time,
            "unfinished": unfinished(run, time),
            "unsteered": ~begins,
            "coarse": sparse,
        }

    # A slide sideways or backward can end with no yaw rate, which is no recovery.
    spun, rolled = upsets(run, last)["spin"], upsets(run)["rollover"]
    undecided = {reason: holds & ~spun & ~rolled for reason, holds in unless(last).items()}
    early_end = unfinished(run, test.steer_time + 0.25 / test.frequency)
    return {
        "steer_angle": measured(run, side * amplitude, "rad", unfinished=early_end, coarse=sparse),
        "early_yaw_ratio": measured(run, early, "", **unless(times[0])),
        "late_yaw_ratio": measured(run, late, "", **unless(times[1])),
        "lateral_displacement": measured(run, moved, "m", **unless(moment)),
        "margin": measured(run, margin, "", **unless(last), spin=spun & (margin >= 0)),
        "passed": measured(run, 1.0 * ((margin >= 0) & ~spun & ~rolled), "", **undecided),
    }


def _yaw_ratios(test: SineWithDwell, run: AbstractSamples, times: Sequence[Scalar]) -> list[Scalar]:
    """The yaw rate's magnitude at these times, over its first peak after the steering reverses."""
    second_way = -jnp.sign(test.multiple) * run["yaw_rate"]
    after = second_way * (run.t > test.steer_time + 0.5 / test.frequency)
    before = run.previous(after)
    past_peak = (before > 0) & (after <= before)
    # The run may end before the peak. A vehicle that spins the first way has none.
    no_peak = jnp.where(run.last(after) > 0, run.last(after), run.max(jnp.abs(after)))
    peak = jnp.where(run.any(past_peak), run.first(before, past_peak), no_peak)
    return [jnp.abs(run.at(time, second_way)) / jnp.maximum(peak, 1e-9) for time in times]


def _displacement(run: AbstractSamples, straight: Scalar, begin: Scalar, end: Scalar) -> Scalar:
    """The travel between two times, to the left of the heading at the time `straight`."""
    times, t = jnp.stack([begin, end]), run.kept(run.t)
    x, y = (jnp.diff(jnp.interp(times, t, run.kept(run[name])))[0] for name in "xy")
    return rotate(x, y, -run.at(straight, run["yaw"]))[1]


def fishhook(test: Fishhook, run: AbstractSamples, vehicle: AbstractRoadVehicle) -> Metrics:
    """The load transfer and wheel lift, for a vehicle that has a left and a right side."""
    side = jnp.sign(test.multiple)
    steer = side * run["steer_command"]
    first, before = run.max(steer), run.max(run.previous(steer))
    turned = (run.last(run.previous(run.t)) > test.steer_time) & (first == before)
    metrics = {"steer_angle": measured(run, side * first, "rad", unfinished=~turned)}
    # The wheels lift as the body swings over, some time after the countersteer.
    countersteered = run.max(-steer, ~unfinished(run, run.t + SETTLE_TIME)) > 0.99 * first
    return metrics | rollover_metrics(
        run,
        vehicle,
        rollover=upsets(run)["rollover"],
        at_rest=at_rest(run, (run.t >= test.steer_time) & (run.t < run.first_time(steer < 0))),
        unsteered=turned & (first == 0),
        unfinished=~countersteered,
    )
