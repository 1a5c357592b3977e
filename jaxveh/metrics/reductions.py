"""Metrics that reduce any one output, named like `peak_yaw_rate`."""

from collections.abc import Callable

import jax.numpy as jnp
from jaxtyping import Array

from jaxveh.numerics import hypot

REDUCTIONS: dict[str, Callable[[Array], Array]] = {
    "peak": lambda series: jnp.abs(series).max(),
    "max": jnp.max,
    "min": jnp.min,
    "mean": jnp.mean,
    "rms": lambda series: jnp.sqrt(jnp.mean(hypot(series, 0.0) ** 2)),
    "final": lambda series: series[-1],
}
