"""Arithmetic on a run's samples that metrics share."""

import jax.numpy as jnp
from jaxtyping import Array

from jaxveh.numerics import hypot, smooth_step
from jaxveh.params import Value
from jaxveh.solve.crossings import ratio
from jaxveh.solve.run import Run

Metrics = dict[str, tuple[Array, str]]


def end_time(run: Run) -> Array:
    """The last time at which the run means anything: its end, or a rollover."""
    return jnp.minimum(run.t[-1], run.status.times.get("rollover", jnp.inf))


def lasts(run: Run, time: Value) -> Array:
    """Whether the run reaches a time, but for rounding."""
    return end_time(run) >= time - 1e-5


def live(run: Run) -> Array:
    """Which samples count: all, or those up to the first that shows a rollover."""
    return jnp.append(True, run.t[:-1] < end_time(run) - 1e-5)


def path_speed(run: Run) -> Array:
    """The speed over the road, in any direction."""
    return hypot(run["vx"], run.outputs.get("vy", 0.0))


def running_integral(run: Run, series: Array) -> Array:
    """The integral in time up to each sample, by trapezoids."""
    areas = jnp.diff(run.t) * (series[1:] + series[:-1]) / 2
    return jnp.cumulative_sum(areas, include_initial=True)


def window(series: Array, low: Value, high: Value) -> Array:
    """Weights for the samples between two levels, which taper so that none enters with a jump."""
    edge = 0.02 * (high - low)
    return smooth_step((series - low) / edge) * smooth_step((high - series) / edge)


def mean(series: Array, weights: Array) -> Array:
    """The weighted mean; zero if there is no weight."""
    total = weights.sum()
    return (weights * series).sum() / jnp.where(total > 0, total, 1.0)


def rms(series: Array, weights: Array) -> Array:
    """The weighted root mean square."""
    return jnp.sqrt(mean(series**2, weights) + 1e-24)


def slope(x: Array, y: Array, weights: Array) -> Array:
    """The slope of the weighted least-squares line."""
    x = x - mean(x, weights)
    return ratio(mean(x * (y - mean(y, weights)), weights), mean(x**2, weights))
