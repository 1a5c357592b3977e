"""Metrics by name: a maneuver's own, those that suit any run, and reductions of one output."""

from collections.abc import Callable

import jax.numpy as jnp
from jaxtyping import Array

from jaxveh.driving.drivers import AbstractDriver, drivers_in
from jaxveh.driving.maneuvers import Fishhook, SineWithDwell, StepSteer, SweptSine
from jaxveh.driving.paths import AbstractConeCourse, PathFollower
from jaxveh.driving.steady_turns import AbstractSteadyTurn
from jaxveh.driving.straight import CoastDown, DriveCycle, Ride, StraightBraking
from jaxveh.errors import InputError, unknown
from jaxveh.metrics import courses, handling, loads, straight
from jaxveh.metrics.reductions import REDUCTIONS
from jaxveh.metrics.samples import Metrics, live
from jaxveh.params import at_time
from jaxveh.solve.run import FAILURES, Run
from jaxveh.solve.system import in_precision
from jaxveh.vehicles.base import AbstractVehicle

# Each kind of maneuver, the output without which it has no metrics, and the function for them.
OWN_METRICS: tuple[tuple[type, str, Callable[..., Metrics]], ...] = (
    (AbstractSteadyTurn, "yaw_rate", handling.steady_turn),
    (StepSteer, "yaw_rate", handling.step_steer),
    (SweptSine, "yaw_rate", handling.swept_sine),
    (SineWithDwell, "yaw_rate", handling.sine_with_dwell),
    (Fishhook, "yaw_rate", handling.fishhook),
    (AbstractConeCourse, "yaw", courses.cone_course),
    (PathFollower, "yaw", courses.lap),
    (StraightBraking, "vx", straight.braking),
    (CoastDown, "vx", straight.coast_down),
    (DriveCycle, "vx", straight.drive_cycle),
    (Ride, "vx", loads.ride),
)
VERDICTS = ("passed", "two_wheel_lift")  # Like events, they are 1 for yes and 0 for no.


def measure(
    run: Run, vehicle: AbstractVehicle, maneuver: AbstractDriver, *names: str
) -> dict[str, Array]:
    """Metrics of one vehicle's run, in SI units: those named, or else the maneuver's own.

    A metric that the run leaves undefined, such as the distance to a stop that never came, is NaN.
    """
    if names:
        return {name: metric(run, vehicle, maneuver, name)[0] for name in names}
    return {name: value for name, (value, _) in metrics_of(run, vehicle, maneuver).items()}


def metrics_of(run: Run, vehicle: AbstractVehicle, maneuver: AbstractDriver) -> Metrics:
    """The value and unit of each of a maneuver's own metrics."""
    _check_single(run)
    vehicle, maneuver = at_time(in_precision((vehicle, maneuver)), 0.0)
    for driver in drivers_in(maneuver):
        for kind, needed, function in OWN_METRICS:
            if isinstance(driver, kind) and needed in run.outputs:
                return function(driver, run, vehicle)
    return {}


def metric(
    run: Run, vehicle: AbstractVehicle, maneuver: AbstractDriver, name: str
) -> tuple[Array, str]:
    """One metric's value and unit."""
    _check_single(run)
    reduction, _, output = name.partition("_")
    if reduction in REDUCTIONS and output in run.outputs:
        return REDUCTIONS[reduction](jnp.asarray(run[output]), live(run)), dict(run.units)[output]
    known = metrics_of(run, vehicle, maneuver)
    if name not in known:
        known = loads.ride_metrics(run, jnp.ones_like(run.t)) | known
        known |= loads.rollover_metrics(run) if loads.has_sides(run, vehicle) else {}
        events = [event for event in run.status.times if event not in FAILURES]
        known = {event: (1.0 * run.status.happened(event), "") for event in events} | known
    if name in known:
        return known[name]
    if reduction in REDUCTIONS:
        raise InputError(f"metric {name!r}: {unknown('output', output, [*run.outputs])}")
    raise InputError(
        f"unknown metric {name!r} for this vehicle and maneuver; choose from {', '.join(known)}; "
        f"or write one of {', '.join(REDUCTIONS)}, then an output: peak_yaw_rate"
    )


def _check_single(run: Run) -> None:
    if run.t.ndim != 1:
        raise InputError("metrics are for one vehicle's run; measure inside the vmap")
