"""The six-degree-of-freedom body in the axes of Simulink and Engee: x forward, y right, z down."""

import dataclasses
from dataclasses import KW_ONLY
from typing import final

import equinox as eqx
import jax.numpy as jnp
import numpy as np

from jaxveh.part import Outputs
from jaxveh.parts.controls import Controls
from jaxveh.parts.loads import Hitch, Load, Loads
from jaxveh.parts.rigid_body import Attitude, BodyState
from jaxveh.parts.road import Road
from jaxveh.parts.vectors import Vector
from jaxveh.vehicles.base import Motion
from jaxveh.vehicles.body import AbstractFreeBody, SixDofBody

FLIP = (1.0, -1.0, -1.0)  # Half a turn about x, which is its own inverse.

_VECTORS = ("force", "moment", "reference_point", "wind")
_VECTORS_AT_START = ("initial_position", "initial_velocity", "initial_angles", "initial_rates")
_SIGNS = dict.fromkeys(_VECTORS + _VECTORS_AT_START, FLIP) | {
    "center_offset": -1.0,
    "products_of_inertia": (-1.0, -1.0, 1.0),
    "hardpoint_forces": [[sign] for sign in FLIP],
    "hardpoint_moments": [[sign] for sign in FLIP],
}

# An output changes its sign if one of these is a word of its name.
_FLIPPED_WORDS = {"y", "z", "vy", "vz", "ay", "az", "pitch", "yaw", "sideslip"}
_FLIPPED_WORDS |= {"12", "13", "21", "31"}


def _flipped_load(load: Load) -> Load:
    """A load's position counts rearward and upward in both conventions."""
    position = load.position * np.array([1.0, -1.0, 1.0])
    return Load(mass=load.mass, position=position, inertia=load.inertia * np.outer(FLIP, FLIP))


def _flipped_loads(loads: Loads) -> Loads:
    named = {name: _flipped_load(load) for name, load in loads.named().items()}
    return Loads(**named, extra=tuple(map(_flipped_load, loads.extra)))


def _flipped_hitch(hitch: Hitch) -> Hitch:
    force, moment = hitch.force * np.array(FLIP), hitch.moment * np.array(FLIP)
    return dataclasses.replace(hitch, offset=-hitch.offset, force=force, moment=moment)


@final
class ZDownBody(AbstractFreeBody):
    """A `SixDofBody` whose parameters and outputs have y to the right and z down.

    The road, the driver's start and the state stay in ISO axes.

    Attributes:
        wind_in_body_axes: Whether `wind` turns with the body.
    """

    _: KW_ONLY
    loads: Loads = _flipped_loads(Loads())
    wind_in_body_axes: bool = eqx.field(default=False, static=True)

    def initial_state(self, start: Motion, road: Road) -> BodyState:
        self.check_signals()
        return self._in_iso_axes().initial_state(start, road)

    def __call__(
        self, state: BodyState, controls: Controls, road: Road
    ) -> tuple[BodyState, Outputs]:
        body = self._in_iso_axes()
        if self.wind_in_body_axes:
            wind = Attitude(state.angles).body_to_earth(Vector(*body.wind))
            body = dataclasses.replace(body, wind=jnp.stack([*wind]))
        rate, outputs = body(state, controls, road)
        return rate, {
            name: -value if _FLIPPED_WORDS.intersection(name.split("_")) else value
            for name, value in outputs.items()
        }

    def _in_iso_axes(self) -> SixDofBody:
        values = {field.name: getattr(self, field.name) for field in dataclasses.fields(SixDofBody)}
        values |= {n: values[n] * np.array(s) for n, s in _SIGNS.items() if values[n] is not None}
        values["loads"] = _flipped_loads(self.loads)
        values["hitch"] = self.hitch and _flipped_hitch(self.hitch)
        return SixDofBody(**values)
