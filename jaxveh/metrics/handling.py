"""Metrics of steering tests."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from jaxveh.driving.maneuvers import Fishhook, SineWithDwell, StepSteer, SweptSine
from jaxveh.driving.steady_turns import AbstractSteadyTurn
from jaxveh.metrics.loads import has_sides, rollover_metrics
from jaxveh.metrics.samples import Metrics, end_time, lasts, mean, slope, window
from jaxveh.solve.crossings import at_crossing, only_if, ratio
from jaxveh.solve.run import Run
from jaxveh.vehicles.road_vehicle import AbstractRoadVehicle

SETTLE_TIME = 1.0  # s. For a transient to pass, before a run can be called steady or at rest.
STEADY_TIME = 0.5  # s. A step's steady values are means over this much of the run's end.
PAST_PEAK = 0.99  # A turn has passed its limit once it falls to this share of its peak,
SPINNING = 1.1  # or once the vehicle yaws this many times as fast as its path bends.


def steady_turn(turn: AbstractSteadyTurn, run: Run, vehicle: AbstractRoadVehicle) -> Metrics:
    """Slopes against lateral acceleration, on its first way up through the fitted range."""
    size, settled = jnp.abs(run["ay"]), run.t >= SETTLE_TIME
    beyond = jnp.cumsum(settled & (size >= turn.fit_to)) > 0
    covered = beyond[-1] & (size[jnp.argmax(settled)] < (turn.fit_from + turn.fit_to) / 2)
    weights = window(size, turn.fit_from, turn.fit_to) * (settled & ~beyond)
    geometric = vehicle.wheelbase * run["yaw_rate"] / jnp.maximum(run["vx"], 0.1)
    angles = {"understeer": run["steer_command"] - geometric, "sideslip": run["sideslip"]}
    if "roll" in run.outputs:
        angles["roll"] = run["roll"]
    gradients = {
        f"{name}_gradient": (only_if(covered, slope(run["ay"], angle, weights)), "rad s^2/m")
        for name, angle in angles.items()
    }
    return gradients | {"peak_ay": (size.max(), "m/s^2"), "limit_ay": (_limit(turn, run), "m/s^2")}


def _limit(turn: AbstractSteadyTurn, run: Run) -> Array:
    """The first peak of the lateral acceleration, if the run gets past it."""
    size = jnp.where(run.t >= 2 * SETTLE_TIME, jnp.abs(run["ay"]), 0.0)
    best = jax.lax.cummax(jax.lax.stop_gradient(size))
    lost = (size < PAST_PEAK * best) | (jnp.abs(run["yaw_rate"] * run["vx"]) > SPINNING * size)
    over = jnp.cumsum((lost | ~lasts(run, run.t)) & (best > turn.fit_from)) > 0
    return only_if(over[-1], jnp.where(over, 0.0, size).max())


def step_steer(step: StepSteer, run: Run, vehicle: AbstractRoadVehicle) -> Metrics:
    """The yaw rate's steady gain, its delay from half the steering to 90 %, and its overshoot."""
    angle = run["steer_command"][-1]
    steady = mean(run["yaw_rate"], 1.0 * (run.t >= run.t[-1] - STEADY_TIME - 1e-5))
    long_enough = lasts(run, step.steer_time + step.rise_time + SETTLE_TIME + STEADY_TIME)
    defined = long_enough & lasts(run, run.t[-1]) & (angle != 0) & (steady != 0)
    share = run["yaw_rate"] / jnp.where(defined, steady, 1.0)
    delay = at_crossing(run.t, share, 0.9) - (step.steer_time + step.rise_time / 2)
    return {
        "steer_angle": (angle, "rad"),
        "yaw_rate_gain": (only_if(defined, ratio(steady, angle)), "1/s"),
        "response_time": (only_if(defined, delay), "s"),
        "overshoot": (only_if(defined, share.max() - 1), ""),
    }


def frequency_response(
    run: Run, output: str, frequencies: ArrayLike, source: str = "steer_command"
) -> Array:
    """The complex ratio of two series' Fourier transforms, at frequencies in Hz.

    For a linear vehicle it is the transfer function, if the run starts and ends at rest.
    """
    phases = jnp.tensordot(-2 * np.pi * jnp.asarray(frequencies, float), run.t, axes=0)
    top, bottom = (jnp.exp(1j * phases) @ (run[name] - run[name][0]) for name in (output, source))
    return ratio(top, bottom)


def swept_sine(sweep: SweptSine, run: Run, vehicle: AbstractRoadVehicle) -> Metrics:
    """Gains and phases at one frequency within the sweep. A lag is a negative phase."""
    within = (sweep.frequency - sweep.start_frequency) * (
        sweep.frequency - sweep.end_frequency
    ) <= 0
    defined = within & lasts(run, sweep.end_time + SETTLE_TIME)
    metrics = {}
    for name, unit in {"yaw_rate": "1/s", "ay": "m/(s^2 rad)", "roll": ""}.items():
        if name in run.outputs:
            response = frequency_response(run, name, sweep.frequency)
            metrics[f"{name}_gain"] = only_if(defined, jnp.abs(response)), unit
            metrics[f"{name}_phase"] = only_if(defined, jnp.angle(response)), "rad"
    return metrics


def sine_with_dwell(test: SineWithDwell, run: Run, vehicle: AbstractRoadVehicle) -> Metrics:
    """The three criteria; `margin`, the least of their relative margins; and whether it is ≥ 0."""
    side, begin = jnp.sign(test.multiple), test.steer_time
    end = begin + 1 / test.frequency + test.dwell
    second_way = -side * run["yaw_rate"]
    reversed_ = run.t > begin + 0.5 / test.frequency
    peaks = reversed_ & (second_way > 0) & (jnp.diff(second_way, append=-jnp.inf) <= 0)
    # A vehicle that spins the first way has no such peak.
    peak = jnp.where(
        peaks.any(), second_way[jnp.argmax(peaks)], jnp.abs(second_way * reversed_).max()
    )
    peak = jnp.maximum(peak, 1e-9)
    times = end + test.early_time, end + test.late_time, begin + test.displacement_time
    early, late = (jnp.abs(jnp.interp(time, run.t, second_way)) / peak for time in times[:2])

    x, y = (jnp.interp(jnp.stack([begin, times[2]]), run.t, run[name]) for name in "xy")
    heading = jnp.interp(begin, run.t, run["yaw"])
    moved = side * ((y[1] - y[0]) * jnp.cos(heading) - (x[1] - x[0]) * jnp.sin(heading))
    margin = jnp.minimum(
        jnp.minimum(1 - early / test.early_limit, 1 - late / test.late_limit),
        moved / test.least_displacement - 1,
    )
    complete, rolled = lasts(run, jnp.stack(times).max()), end_time(run) < run.t[-1]
    return {
        "steer_angle": (side * jnp.abs(run["steer_command"]).max(), "rad"),
        "early_yaw_ratio": (only_if(lasts(run, times[0]), early), ""),
        "late_yaw_ratio": (only_if(lasts(run, times[1]), late), ""),
        "lateral_displacement": (only_if(lasts(run, times[2]), moved), "m"),
        "margin": (only_if(complete, margin), ""),
        "passed": (only_if(complete | rolled, 1.0 * (~rolled & (margin >= 0))), ""),
    }


def fishhook(test: Fishhook, run: Run, vehicle: AbstractRoadVehicle) -> Metrics:
    """The load transfer and wheel lift, for a vehicle that has a left and a right side."""
    side = jnp.sign(test.multiple)
    first, second = (side * run["steer_command"]).max(), (-side * run["steer_command"]).max()
    metrics = rollover_metrics(run) if has_sides(run, vehicle) else {}
    # A run that ends before the countersteer says nothing, unless the vehicle has already tipped.
    decided = (second > 0.99 * first) | (end_time(run) < run.t[-1])
    metrics = {name: (only_if(decided, value), unit) for name, (value, unit) in metrics.items()}
    return {"steer_angle": (side * first, "rad")} | metrics
