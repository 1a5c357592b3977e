"""States whose `vx` trails a prescribed speed, and so finds the acceleration."""

import dataclasses

import equinox as eqx
from jaxtyping import Array, PyTree

from jaxveh.display import Record
from jaxveh.params import Value


class AbstractTrailingState(Record):
    """`speed` is the prescribed one, in a state that a user holds. It is never integrated."""

    vx: eqx.AbstractVar[Array]
    speed: eqx.AbstractVar[Array | None]

    @property
    def true_vx(self) -> Array:
        """The speed that the outputs give."""
        return self.vx if self.speed is None else self.speed


def speed_of(state: PyTree) -> Array | None:
    """The prescribed speed that a vehicle's state holds, if any."""
    return state.speed if isinstance(state, AbstractTrailingState) else None


def with_speed(state: PyTree, speed: Value | None) -> PyTree:
    """A vehicle's state that holds this speed, if it is of a kind that can."""
    trails = isinstance(state, AbstractTrailingState)
    return dataclasses.replace(state, speed=speed) if trails else state
