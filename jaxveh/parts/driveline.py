"""How drive and brake torque reach the wheels."""

import abc
import math
from collections.abc import Sequence
from typing import final

import jax.numpy as jnp
from jaxtyping import Array

from jaxveh.params import FRACTION, POSITIVE, Model, OptionalParameter, Parameter, param
from jaxveh.part import AbstractPart
from jaxveh.plausible import sized

FOUR_WHEELS = (True, True, False, False)  # Whether each is at the front.


def split(torque: Array, front_share: Array, fronts: Sequence[bool] = FOUR_WHEELS) -> list[Array]:
    """Each wheel's part of a total torque. Given one for each wheel, they are used as they are."""
    if jnp.ndim(torque):
        return list(torque)
    shares = {True: front_share, False: 1 - front_share}
    if len(set(fronts)) == 1:
        return [torque / len(fronts)] * len(fronts)
    parts = {front: torque * share / fronts.count(front) for front, share in shares.items()}
    return [parts[front] for front in fronts]


class AbstractDriveline(AbstractPart):
    """A fixed torque split, with open differentials. Subclass it and write `__call__`.

    As a part, its inputs are the torques that reach the wheels, and their spins.

    Attributes:
        front_share: 1 for front-wheel drive, 0 for rear-wheel drive.
        max_power: The most that the wheels get together, or `None` for no limit.
    """

    front_share: Parameter = param(0.5, "", FRACTION)
    max_power: OptionalParameter = param(None, "W", POSITIVE, plausible=sized(1500.0, math.inf))

    @abc.abstractmethod
    def __call__(self, torques: list[Array], spins: Sequence[Array]) -> list[Array]:
        """The torque [N m] that reaches each wheel, from that asked for and its spin [rad/s]."""

    def torques(
        self, drive: Array, spins: Sequence[Array], fronts: Sequence[bool] = FOUR_WHEELS
    ) -> list[Array]:
        """Each wheel's drive torque."""
        torques = split(drive, self.front_share, fronts)
        if self.max_power is not None:
            power = sum(torque * spin for torque, spin in zip(torques, spins, strict=True))
            share = self.max_power / jnp.maximum(power, self.max_power)
            torques = [share * torque for torque in torques]
        return list(self(torques, spins))


@final
class Driveline(AbstractDriveline):
    """A fixed torque split, with open differentials, up to a `max_power`."""

    def __call__(self, torques: list[Array], spins: Sequence[Array]) -> list[Array]:
        return torques


@final
class Brakes(Model):
    """A fixed brake balance."""

    front_share: Parameter = param(0.7, "", FRACTION)

    def torques(self, brake: Array, fronts: Sequence[bool] = FOUR_WHEELS) -> list[Array]:
        """The most torque that each wheel's brake applies."""
        return split(brake, self.front_share, fronts)
