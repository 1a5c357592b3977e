"""Rolling resistance: a force at the hub, against its travel.

Coefficients and tables are over speed in km/h, the unit that they are published in.
"""

import abc
from typing import final

import jax.numpy as jnp
from jaxtyping import Array

from jaxveh.params import NONNEGATIVE, POSITIVE, Model, Value, param

KMH = 3.6  # km/h per m/s


class AbstractRollingResistance(Model):
    """F = magnitude · tanh(4 v / threshold_speed). Subclass it and write `magnitude`."""

    threshold_speed: Value = param(0.1, "m/s", POSITIVE)

    @abc.abstractmethod
    def magnitude(self, kmh: Array, load: Array) -> Array:
        """The force [N] at a speed [km/h] and a positive wheel load [N]."""

    def __call__(self, speed: Value, load: Value) -> Array:
        """The force [N] at a hub speed [m/s], with the speed's sign. It acts the other way."""
        loaded = load > 0
        magnitude = self.magnitude(KMH * jnp.abs(speed), jnp.where(loaded, load, 1.0))
        return jnp.where(loaded, magnitude, 0.0) * jnp.tanh(4 * speed / self.threshold_speed)


@final
class ConstantCoefficient(AbstractRollingResistance):
    """A fixed share of the wheel load."""

    coefficient: Value = param(0.01, "", NONNEGATIVE)

    def magnitude(self, kmh: Array, load: Array) -> Array:
        return self.coefficient * load
