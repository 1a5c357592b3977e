"""Metrics that reduce any one output, named like `peak_yaw_rate`."""

from collections.abc import Callable

import jax.numpy as jnp
from jaxtyping import Array

from jaxveh.errors import InputError
from jaxveh.numerics import hypot
from jaxveh.solve.run import Run

REDUCTIONS: dict[str, Callable[[Array], Array]] = {
    "peak": lambda series: jnp.abs(series).max(),
    "max": jnp.max,
    "min": jnp.min,
    "mean": jnp.mean,
    "rms": lambda series: jnp.sqrt(jnp.mean(hypot(series, 0.0) ** 2)),
    "final": lambda series: series[-1],
}


def metric(run: Run, name: str) -> tuple[Array, str]:
    """A named metric's value and unit."""
    reduction, _, output = name.partition("_")
    if reduction not in REDUCTIONS:
        raise InputError(
            f"unknown metric {name!r}; write one of {', '.join(REDUCTIONS)}, then an output: "
            "peak_yaw_rate"
        )
    return REDUCTIONS[reduction](run[output]), dict(run.units)[output]
