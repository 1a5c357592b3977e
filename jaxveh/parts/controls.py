"""What a driver gives a vehicle, and the actuators in between."""

import dataclasses
from dataclasses import KW_ONLY
from typing import final

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array

from jaxveh.display import Record
from jaxveh.errors import InputError, check_names
from jaxveh.params import (
    POSITIVE,
    Model,
    OptionalParameter,
    OptionalQuantity,
    Quantity,
    Value,
    in_si,
    param,
)
from jaxveh.plausible import LAG

TORQUES = ("drive", "brake")
OPTIONAL = ("wheel_speed", "force", "vehicle_speed", "acceleration")
FOLLOW_TIME = 0.05  # s. For a body's speed to reach a prescribed one, or rest under a rigid brake.

_COUNTS = {"force": 2, "vehicle_speed": 1, "acceleration": 1}  # The others: one for each wheel.
_WORDS = {2: "two", 3: "three", 4: "four"}


class Controls(Record):
    """Steering, and one way to set the pace: torques, or one of the optional controls.

    The first four are each one number, which the vehicle shares out, or one for each wheel: on a
    car FL, FR, RL, RR.

    Attributes:
        steer: Road-wheel angle [rad], positive to the left.
        drive: Torque at the wheels [N m]. One number is the total.
        brake: The most torque that the brakes apply [N m]. One number is the total.
        wheel_speed: Prescribed ωR [m/s]. One number is the mean of wheels that slip alike.
        force: Tractive force [N]: the total, or that of each front and each rear wheel.
        vehicle_speed: Prescribed `vx` [m/s].
        acceleration: Prescribed `ax` [m/s²]. Beside `vehicle_speed`, it sets the load transfer.
        extra: Commands for the `control` fields of parts, by name and in SI units. For a part on
            the wheels, give one number or one for each, or name a wheel: `current_fl`.
    """

    _: KW_ONLY
    steer: Quantity = in_si(0.0, "rad")
    drive: Quantity = in_si(0.0, "N m")
    brake: Quantity = in_si(0.0, "N m")
    wheel_speed: OptionalQuantity = in_si(None, "m/s")
    force: OptionalQuantity = in_si(None, "N")
    vehicle_speed: OptionalQuantity = in_si(None, "m/s")
    acceleration: OptionalQuantity = in_si(None, "m/s^2")
    extra: dict[str, Value] = eqx.field(default_factory=dict)

    def __check_init__(self) -> None:
        check_names("extra", self.extra, '{"current": 1.5}')
        given = self.optional()
        if len(given) > 1 and given != ["vehicle_speed", "acceleration"]:
            raise InputError(f"{' and '.join(given)} cannot be given together; leave one out")
        for name in TORQUES if given else ():
            if _may_act(getattr(self, name)):
                raise InputError(f"{name} cannot be given with {given[0]}; leave one out")

    @property
    def may_brake(self) -> bool:
        """False if the driver has left the brake at its default."""
        return _may_act(self.brake)

    def optional(self) -> list[str]:
        """The names of the optional controls that are given."""
        return [name for name in OPTIONAL if getattr(self, name) is not None]

    def check_shapes(self, wheels: int) -> None:
        """Refuse a control that has the wrong number of values."""
        for name in ("steer", *TORQUES, *self.optional()):
            count, shape = _COUNTS.get(name, wheels), jnp.shape(getattr(self, name))
            if shape and (count == 1 or shape != (count,)):
                several = f" or {_WORDS.get(count, count)}" * (count > 1)
                raise InputError(f"{name} must be one number{several}, but has shape {shape}")

    def speed_now(self, vx: Array) -> Array:
        """The speed that the equations use, given the state's."""
        return vx if self.vehicle_speed is None else self.vehicle_speed

    def speed_rate(self, vx: Array, free_rate: Array) -> Array:
        """The rate of the state's speed. It trails a prescribed one, and so finds its slope."""
        return free_rate if self.vehicle_speed is None else (self.vehicle_speed - vx) / FOLLOW_TIME

    def prescribed_ax(self, vx: Array, turning: Value = 0.0) -> Array | None:
        """`ax`, if it is prescribed in either way. `turning` is the yaw rate times `vy`."""
        if self.acceleration is None and self.vehicle_speed is not None:
            return (self.vehicle_speed - vx) / FOLLOW_TIME - turning
        return self.acceleration


def _may_act(torque: Value) -> bool:
    return not isinstance(torque, int | float) or torque != 0


@final
class ActuatorLag(Model):
    """First-order time constants between command and wheel, or `None` for no lag."""

    steer: OptionalParameter = param(None, "s", POSITIVE, plausible=LAG)
    drive: OptionalParameter = param(None, "s", POSITIVE, plausible=LAG)
    brake: OptionalParameter = param(None, "s", POSITIVE, plausible=LAG)

    def settled(self, commands: Controls) -> dict[str, Array]:
        """The state of actuators that have caught up with the commands."""
        lagging = [f.name for f in dataclasses.fields(self) if getattr(self, f.name) is not None]
        return {name: jnp.asarray(getattr(commands, name), float) for name in lagging}

    def __call__(
        self, state: dict[str, Array], commands: Controls
    ) -> tuple[Controls, dict[str, Array]]:
        """The controls that reach the wheels, and the state's rate."""
        rate = {
            name: (getattr(commands, name) - state[name]) / getattr(self, name) for name in state
        }
        lagged = eqx.tree_at(lambda c: [getattr(c, n) for n in state], commands, [*state.values()])
        return lagged, rate
