"""Metrics that reduce the live samples of any one output, named like `peak_yaw_rate`."""

from collections.abc import Callable

import jax.numpy as jnp
from jaxtyping import Array

from jaxveh.numerics import hypot

REDUCTIONS: dict[str, Callable[[Array, Array], Array]] = {
    "peak": lambda series, live: jnp.abs(series).max(where=live, initial=-jnp.inf),
    "max": lambda series, live: series.max(where=live, initial=-jnp.inf),
    "min": lambda series, live: series.min(where=live, initial=jnp.inf),
    "mean": lambda series, live: series.mean(where=live),
    "rms": lambda series, live: jnp.sqrt(jnp.mean(hypot(series, 0.0) ** 2, where=live)),
    "final": lambda series, live: series[live.sum() - 1],
}
