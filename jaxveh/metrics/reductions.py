"""Metrics that reduce the live samples of any one series, named like `peak_yaw_rate`."""

from collections.abc import Callable

import jax.numpy as jnp
from jaxtyping import Scalar

from jaxveh.metrics.samples import AbstractSamples, Series
from jaxveh.numerics import hypot


def _mean(run: AbstractSamples, series: Series, live: Series) -> Scalar:
    return run.sum(jnp.where(live, series, 0.0)) / run.sum(1.0 * live)


def integral(run: AbstractSamples, series: Series, live: Series) -> Scalar:
    """The integral in time, by trapezoids."""
    return run.sum(jnp.where(live, run.trapezoids(series), 0.0))


REDUCTIONS: dict[str, Callable[[AbstractSamples, Series, Series], Scalar]] = {
    "peak": lambda run, series, live: run.max(jnp.abs(series), live),
    "max": lambda run, series, live: run.max(series, live),
    "min": lambda run, series, live: run.min(series, live),
    "mean": _mean,
    "rms": lambda run, series, live: jnp.sqrt(_mean(run, hypot(series, 0.0) ** 2, live)),
    "final": lambda run, series, live: run.last(series, live),
}
