"""Metrics of wheel loads and of comfort, which suit any run."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from jaxveh.driving.straight import Ride
from jaxveh.metrics.reasons import Metrics, measured
from jaxveh.metrics.samples import (
    SETTLE_TIME,
    at_rest,
    coarse,
    live,
    mean,
    rms,
    time_of,
    unfinished,
    upsets,
)
from jaxveh.numerics import smooth_step
from jaxveh.params import Value
from jaxveh.solve.run import Run
from jaxveh.vehicles.base import WHEELS
from jaxveh.vehicles.single_track import LightSingleTrack, SingleTrack

MOST_FELT = 12.5  # Hz. Wk is near its greatest up to here, so the samples must reach as high.
RINGING_SAMPLES = 1024  # The least padding, for the weighting filter's response to die out.
UNSHAKEN = 1e-3  # m/s², or a share of the load. Less is only a parked vehicle's settling.


def has_sides(run: Run, vehicle: Any) -> bool:
    """Whether load can move between left and right."""
    named = all(f"fz_{wheel}" in run.outputs for wheel in WHEELS)
    return named and not isinstance(vehicle.unwrapped(), SingleTrack | LightSingleTrack)


def rollover_metrics(run: Run, **undecided: Value) -> Metrics:
    """The peak load transfer ratio, and how near both wheels of one side come to lifting.

    `lift_margin` is the least load on a side's heavier wheel, over the mean static wheel load.
    The reasons in `undecided` count only if there was no lift.
    """
    loads = jnp.stack([run[f"fz_{wheel}"] for wheel in WHEELS])
    left, right = loads[0::2], loads[1::2]
    transfer = jnp.abs(left.sum(0) - right.sum(0)) / jnp.maximum(loads.sum(0), 1e-9)
    margin = jnp.minimum(left.max(0), right.max(0)).min() / loads[:, 0].mean()
    on_left, on_right = left.max(0) > 0, right.max(0) > 0
    lifted = (on_left != on_right).any() | (time_of(run, "two_wheel_lift") < jnp.inf)
    undecided = {reason: holds & ~lifted for reason, holds in undecided.items()}
    jumped = (~on_left & ~on_right).any() & ~lifted
    return {
        "load_transfer_ratio": measured(run, transfer.max(), "", **undecided),
        "lift_margin": measured(run, margin, "", **undecided, airborne=jumped),
        "two_wheel_lift": measured(run, 1.0 * lifted, "", **undecided),
    }


def vertical_weighting(frequencies: ArrayLike) -> Array:
    """After ISO 2631-1: the complex response of Wk, at frequencies in Hz."""
    s = 1j * jnp.asarray(frequencies, float)

    def resonance(frequency: float, quality: float) -> Array:
        return 1 + s / (quality * frequency) + (s / frequency) ** 2

    butterworth = np.sqrt(0.5)
    band = (s / 0.4) ** 2 / resonance(0.4, butterworth) / resonance(100.0, butterworth)
    transition = (1 + s / 12.5) / resonance(12.5, 0.63)
    step = resonance(2.37, 0.91) / resonance(3.35, 0.91) * (2.37 / 3.35) ** 2
    return band * transition * step


def ride_metrics(run: Run, weights: Array, **reasons: Value) -> Metrics:
    """RMS of `az` through Wk; and of the worst wheel's load about its mean, over that mean."""
    weights = weights * live(run)
    metrics = {}
    if "az" in run.outputs:
        size = 2 * len(run.t) + RINGING_SAMPLES
        response = vertical_weighting(jnp.fft.rfftfreq(size) / (run.t[1] - run.t[0]))
        felt = jnp.fft.irfft(response * jnp.fft.rfft(run["az"], size), size)[: len(run.t)]
        metrics["weighted_acceleration"] = measured(
            run, rms(felt, weights), "m/s^2", **reasons, coarse=coarse(run, 0.5 / MOST_FELT)
        )
    if loads := [series for name, series in run.outputs.items() if name.startswith("fz_")]:
        means = [mean(load, weights) for load in loads]
        shares = [
            rms(load - level, weights) / jnp.maximum(level, 1e-9)
            for load, level in zip(loads, means, strict=True)
        ]
        metrics["dynamic_wheel_load"] = measured(run, jnp.stack(shares).max(), "", **reasons)
    return metrics


def ride(test: Ride, run: Run, vehicle: Any) -> Metrics:
    """Comfort and road holding, once the vehicle has settled on the road."""
    weights = smooth_step((run.t - test.settle_time) / (run.t[1] - run.t[0]) + 1)
    # A vehicle may stand on a shaker, as long as that moves it.
    shaken = jnp.array([each.value > UNSHAKEN for each in ride_metrics(run, weights).values()])
    return ride_metrics(
        run,
        weights,
        **upsets(run),
        at_rest=at_rest(run, weights > 0) & ~shaken.any(),
        unfinished=unfinished(run, test.settle_time + SETTLE_TIME),
    )
