"""Air forces on a vehicle without a body attitude."""

import abc
from typing import final

from jaxtyping import Array

from jaxveh.numerics import hypot
from jaxveh.params import NONNEGATIVE, Model, Parameter, Value, param
from jaxveh.plausible import AREA


class AbstractDrag(Model):
    """½ ρ Cd A v², against the airspeed."""

    drag_coefficient: Parameter = param(0.27, "", NONNEGATIVE, plausible=(0.0, 5.0))
    air_density: Parameter = param(1.225, "kg/m^3", NONNEGATIVE, plausible=(0.01, 5.0))

    @abc.abstractmethod
    def area(self, track: Value) -> Array:
        """The frontal area [m²] of a vehicle with this track."""

    def force(self, airspeed_x: Value, airspeed_y: Value, track: Value) -> tuple[Array, Array]:
        """The force on a body that moves through the air at this velocity."""
        area = self.drag_coefficient * self.area(track)
        resistance = 0.5 * self.air_density * area * hypot(airspeed_x, airspeed_y)
        return -resistance * airspeed_x, -resistance * airspeed_y

    def dynamic_pressure(self, airspeed: Value) -> Array:
        """½ ρ v² [Pa]."""
        return 0.5 * self.air_density * airspeed**2


@final
class Drag(AbstractDrag):
    """Drag on a frontal area that is known."""

    frontal_area: Parameter = param(2.4, "m^2", NONNEGATIVE, plausible=AREA)

    def area(self, track: Value) -> Array:
        return self.frontal_area


@final
class EstimatedDrag(AbstractDrag):
    """Drag on a frontal area of `area_factor` times the front track times `body_height`."""

    area_factor: Parameter = param(0.35, "", NONNEGATIVE, plausible=(0.0, 3.0))
    body_height: Parameter = param(1.5, "m", NONNEGATIVE, plausible=(0.0, 10.0))

    def area(self, track: Value) -> Array:
        return self.area_factor * track * self.body_height
