"""Standard test maneuvers."""

from typing import final

from jaxtyping import Array

from jaxveh.driving.drivers import AbstractSteering, View
from jaxveh.numerics import smooth_step
from jaxveh.params import POSITIVE, Value, param


@final
class StepSteer(AbstractSteering):
    """After ISO 7401: at a held speed, the road wheels turn to `angle` at the time `steer_time`."""

    speed: Value = param(80 / 3.6, "m/s")
    angle: Value = param(0.03, "rad")
    steer_time: Value = param(0.5, "s")
    rise_time: Value = param(0.15, "s", POSITIVE)

    def steering(self, view: View) -> Array:
        return self.angle * smooth_step((view.t - self.steer_time) / self.rise_time)
