"""Metrics of wheel loads and of comfort, which suit any run."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Scalar

from jaxveh.driving.straight import Ride
from jaxveh.metrics.conditions import (
    SETTLE_TIME,
    at_rest,
    coarse,
    live,
    time_of,
    unfinished,
    upsets,
)
from jaxveh.metrics.reasons import Metrics, measured
from jaxveh.metrics.samples import AbstractSamples, Series
from jaxveh.numerics import smooth_step
from jaxveh.params import at_time
from jaxveh.vehicles.base import AbstractVehicle
from jaxveh.vehicles.road_vehicle import AbstractRoadVehicle
from jaxveh.vehicles.single_track import LightSingleTrack, SingleTrack
from jaxveh.vehicles.wiring import part_units

WEIGHTING_CORNER = 12.5  # Hz. Wk is near its greatest up to here, so samples must reach as high.
RINGING_SAMPLES = 1024  # The least padding, for the weighting filter's response to die out.
UNSHAKEN = 1e-3  # m/s², or a share of the load. Less is only a parked vehicle's settling.


def rollover_metrics(
    run: AbstractSamples, vehicle: AbstractVehicle, **undecided: ArrayLike
) -> Metrics:
    """The peak load transfer ratio, and how near all wheels of one side come to lifting.

    `lift_margin` is the least load on a side's heaviest wheel, over the mean static wheel load.
    A wheel in the center counts in neither. The reasons in `undecided` count only if there was no
    lift. There are no such metrics if load cannot move between left and right.
    """
    sides = [[f"fz_{wheel}" for wheel in side] for side in _sides(vehicle)]
    if not all(side and set(side) <= run.outputs.keys() for side in sides):
        return {}
    left, right = (jnp.stack([run[name] for name in side]) for side in sides)
    total = left.sum(0) + right.sum(0)
    transfer = jnp.abs(left.sum(0) - right.sum(0)) / jnp.maximum(total, 1e-9)
    static = run.first(total) / (len(left) + len(right))
    margin = run.min(jnp.minimum(left.max(0), right.max(0))) / static
    on_left, on_right = left.max(0) > 0, right.max(0) > 0
    lifted = run.any(on_left != on_right) | (time_of(run, "two_wheel_lift") < jnp.inf)
    undecided = {reason: holds & ~lifted for reason, holds in undecided.items()}
    jumped = run.any(~on_left & ~on_right) & ~lifted
    return {
        "load_transfer_ratio": measured(run, run.max(transfer), "", **undecided),
        "lift_margin": measured(run, margin, "", **undecided, airborne=jumped),
        "two_wheel_lift": measured(run, 1.0 * lifted, "", **undecided),
    }


def _sides(vehicle: AbstractVehicle) -> list[list[str]]:
    """The names of the left wheels, and of the right ones."""
    body = vehicle.unwrapped()
    if isinstance(body, SingleTrack | LightSingleTrack):
        return [[], []]
    if isinstance(body, AbstractRoadVehicle):
        corners = at_time(body, 0.0).corners()
        return [[each.name for each in corners if each.side == side] for side in ("left", "right")]
    return [[name for name in vehicle.wheel_names() if name.endswith(end)] for end in "lr"]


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


def ride_metrics(
    run: AbstractSamples, vehicle: AbstractVehicle, weights: Series, **reasons: ArrayLike
) -> Metrics:
    """RMS of `az` through Wk; and of the worst wheel's load about its mean, over that mean."""
    weights, metrics = weights * live(run), {}
    if "az" in run.outputs:
        az, counted = run.kept(run["az"]), run.kept(weights)
        size = 2 * len(az) + RINGING_SAMPLES
        response = vertical_weighting(jnp.fft.rfftfreq(size) / run.interval)
        weighted = jnp.fft.irfft(response * jnp.fft.rfft(az, size), size)[: len(az)]
        square = (counted * weighted**2).sum() / jnp.maximum(counted.sum(), 1e-9)
        sparse = coarse(run, 0.5 / WEIGHTING_CORNER)
        metrics["weighted_acceleration"] = measured(
            run, jnp.sqrt(square + 1e-24), "m/s^2", **reasons, coarse=sparse
        )
    if shares := _dynamic_loads(run, vehicle, weights):
        metrics["dynamic_wheel_load"] = measured(run, jnp.stack(shares).max(), "", **reasons)
    return metrics


def _dynamic_loads(run: AbstractSamples, vehicle: AbstractVehicle, weights: Series) -> list[Scalar]:
    of_parts = part_units(vehicle)
    loads = [run[name] for name in run.outputs if name.startswith("fz_") and name not in of_parts]
    return [run.deviation(x, weights) / jnp.maximum(run.mean(x, weights), 1e-9) for x in loads]


def ride(test: Ride, run: AbstractSamples, vehicle: AbstractVehicle) -> Metrics:
    """Comfort and road holding, once the vehicle has settled on the road."""
    weights = smooth_step((run.t - test.settle_time) / run.interval + 1)
    # A vehicle may stand on a shaker, as long as that moves it.
    shaking = [
        run.rms(run.outputs.get("az", 0 * run.t), weights),
        *_dynamic_loads(run, vehicle, weights),
    ]
    return ride_metrics(
        run,
        vehicle,
        weights,
        **upsets(run),
        at_rest=at_rest(run, weights > 0) & (jnp.stack(shaking).max() <= UNSHAKEN),
        unfinished=unfinished(run, test.settle_time + SETTLE_TIME),
    )
