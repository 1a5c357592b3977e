"""Air forces on a vehicle without a body attitude."""

from typing import final

from jaxtyping import Array

from jaxveh.numerics import hypot
from jaxveh.params import NONNEGATIVE, Model, Value, param


@final
class Drag(Model):
    """½ ρ Cd A v², against the airspeed."""

    drag_coefficient: Value = param(0.27, "", NONNEGATIVE)
    frontal_area: Value = param(2.4, "m^2", NONNEGATIVE)
    air_density: Value = param(1.225, "kg/m^3", NONNEGATIVE)

    def force(self, airspeed_x: Value, airspeed_y: Value) -> tuple[Array, Array]:
        """The force on a body that moves through the air at this velocity."""
        area = self.drag_coefficient * self.frontal_area
        resistance = 0.5 * self.air_density * area * hypot(airspeed_x, airspeed_y)
        return -resistance * airspeed_x, -resistance * airspeed_y

    def dynamic_pressure(self, airspeed: Value) -> Array:
        """½ ρ v² [Pa]."""
        return 0.5 * self.air_density * airspeed**2
