"""Reading between a run's samples, so that what is read has a gradient.

What does not exist, such as a crossing that never comes, is NaN, with a gradient of zero.
"""

import jax.numpy as jnp
from jaxtyping import Array

from jaxveh.params import Value


def only_if(defined: Value, value: Value) -> Array:
    """The value, or else NaN."""
    return jnp.where(defined, value, jnp.nan)


def ratio(top: Value, bottom: Value) -> Array:
    """A quotient, or NaN where `bottom` is zero."""
    defined = jnp.abs(bottom) > 0
    return only_if(defined, top / jnp.where(defined, bottom, 1.0))


def at_crossing(values: Array, series: Array, level: Value) -> Array:
    """`values`, at the moment when `series` first rises through `level`."""
    rises = (series[:-1] < level) & (series[1:] >= level)
    index, found = jnp.argmax(rises), rises.any()
    share = (level - series[index]) / jnp.where(found, series[index + 1] - series[index], 1.0)
    return only_if(found, values[index] + share * (values[index + 1] - values[index]))
