"""What stands between a quantity and its column in a log."""

from collections.abc import Sequence
from typing import TypeVar, final

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from jaxveh.numerics import rotate
from jaxveh.params import FRACTION, Model, Parameter, Range, Value, param
from jaxveh.part import Outputs
from jaxveh.plausible import POSITION
from jaxveh.vehicles.road_vehicle import sideslip

AnyArray = TypeVar("AnyArray", np.ndarray, Array)

ACCELERATIONS = ("ax", "ay", "az")
VELOCITIES = ("vx", "vy", "vz")
PLACED = (*ACCELERATIONS, *VELOCITIES, "sideslip")  # The outputs that depend on the position.


@final
class Sensor(Model):
    """reading(t) = scale · quantity(t − delay) + offset, in SI.

    Attributes:
        position: From the center of mass, in body axes, of a sensor of acceleration or velocity.
        gravity: 1 for an accelerometer that feels gravity, and 0 for one that is corrected for it.
    """

    offset: Parameter = param(0.0)
    scale: Parameter = param(1.0)
    delay: Parameter = param(0.0, "s", Range(-1.0, 1.0, "within 1 s of zero"))
    position: Parameter = param((0.0, 0.0, 0.0), "m", shape=(3,), plausible=POSITION)
    gravity: Parameter = param(0.0, "", FRACTION)

    def quantity(self, reading: ArrayLike) -> Array:
        """A reading without its offset and scale."""
        return (reading - self.offset) / self.scale

    def senses(self, name: str, outputs: Outputs, gravity: Array, interval: float) -> Array:
        """An output's series at the sensor's place. `gravity` has a row, in earth axes, a time."""
        if name not in PLACED:
            return outputs[name]

        def vectors(*names: str) -> Array:
            return jnp.stack([outputs.get(n, jnp.zeros_like(outputs[name])) for n in names], 1)

        spin, arm = vectors("roll_rate", "pitch_rate", "yaw_rate"), self.position[None]
        swing = jnp.cross(spin, arm)
        if name not in ACCELERATIONS:
            velocity = (vectors(*VELOCITIES) + swing).T
            return (
                sideslip(*velocity[:2]) if name == "sideslip" else velocity[VELOCITIES.index(name)]
            )
        turning = jnp.cross(jnp.asarray(jnp.gradient(spin, interval, axis=0)), arm)
        down = jnp.stack(in_body_axes(gravity.T, *vectors("roll", "pitch", "yaw").T), 1)
        added = turning + jnp.cross(spin, swing) - self.gravity * down
        return outputs[name] + added[:, ACCELERATIONS.index(name)]


def in_body_axes(
    vector: Array | Sequence[Array], roll: Value, pitch: Value, yaw: Value
) -> tuple[Array, Array, Array]:
    """A vector that is given in earth axes."""
    x, y = rotate(vector[0], vector[1], -yaw)
    z, x = rotate(vector[2], x, -pitch)
    y, z = rotate(y, z, -roll)
    return x, y, z


def cubic(rows: AnyArray, places: AnyArray) -> tuple[AnyArray, AnyArray]:
    """Rows between their indices, by Catmull-Rom, and their slopes. Takes NumPy or JAX arrays."""
    xp = places.__array_namespace__()
    rows = xp.concatenate([2 * rows[:1] - rows[1:2], rows, 2 * rows[-1:] - rows[-2:-1]])
    held = places.clip(0, len(rows) - 3)
    index = xp.minimum(held.astype(int), len(rows) - 4)
    u = (held - index)[:, None]
    before, left, right, after = (rows[index + shift] for shift in range(4))
    linear, third = (right - before) / 2, (after - before + 3 * (left - right)) / 2
    square = right - left - linear - third
    slopes = (linear + u * (2 * square + 3 * u * third)) * (held == places)[:, None]
    return left + u * (linear + u * (square + u * third)), slopes
