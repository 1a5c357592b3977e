"""What a driver gives a vehicle, and the actuators in between."""

import dataclasses
from dataclasses import KW_ONLY
from typing import final

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array

from jaxveh.params import POSITIVE, Model, Value, param


class Controls(eqx.Module):
    """Each is one number, which the vehicle shares out, or four: FL, FR, RL, RR.

    Attributes:
        steer: Road-wheel angle [rad], positive to the left.
        drive: Torque at the wheels [N m]. One number is the total.
        brake: The most torque that the brakes apply [N m]. One number is the total.
    """

    _: KW_ONLY
    steer: Value = 0.0
    drive: Value = 0.0
    brake: Value = 0.0


@final
class ActuatorLag(Model):
    """First-order time constants between command and wheel, or `None` for no lag."""

    steer: Value = param(None, "s", POSITIVE)
    drive: Value = param(None, "s", POSITIVE)
    brake: Value = param(None, "s", POSITIVE)

    def settled(self, commands: Controls) -> dict[str, Array]:
        """The state of actuators that have caught up with the commands."""
        lagging = [f.name for f in dataclasses.fields(self) if getattr(self, f.name) is not None]
        return {name: jnp.asarray(getattr(commands, name), float) for name in lagging}

    def __call__(
        self, state: dict[str, Value], commands: Controls
    ) -> tuple[Controls, dict[str, Array]]:
        """The controls that reach the wheels, and the state's rate."""
        rate = {
            name: (getattr(commands, name) - state[name]) / getattr(self, name) for name in state
        }
        return dataclasses.replace(commands, **state), rate
