"""The motion of a rigid body in six degrees of freedom."""

from dataclasses import KW_ONLY

from jaxveh.display import Record
from jaxveh.numerics import cos, sin
from jaxveh.params import Value, measured_in
from jaxveh.parts.vectors import Vector


class Attitude:
    """Turns vectors between earth axes and body axes: by yaw, then pitch, then roll.

    In between are level axes, which lie in the road's plane and point along the body's heading.
    """

    def __init__(self, angles: Vector) -> None:
        self._roll, self._pitch, self._yaw = ((cos(angle), sin(angle)) for angle in angles)

    def body_to_level(self, vector: Vector) -> Vector:
        y, z = _turn(vector.y, vector.z, *self._roll)
        z, x = _turn(z, vector.x, *self._pitch)
        return Vector(x, y, z)

    def level_to_body(self, vector: Vector) -> Vector:
        x, z = _turn(vector.x, vector.z, *self._pitch)
        z, y = _turn(z, vector.y, *self._roll)
        return Vector(x, y, z)

    def level_to_earth(self, vector: Vector) -> Vector:
        x, y = _turn(vector.x, vector.y, *self._yaw)
        return Vector(x, y, vector.z)

    def earth_to_level(self, vector: Vector) -> Vector:
        y, x = _turn(vector.y, vector.x, *self._yaw)
        return Vector(x, y, vector.z)

    def body_to_earth(self, vector: Vector) -> Vector:
        return self.level_to_earth(self.body_to_level(vector))

    def earth_to_body(self, vector: Vector) -> Vector:
        return self.level_to_body(self.earth_to_level(vector))

    def angle_rates(self, rates: Vector) -> Vector:
        """The rates of roll, pitch and yaw, from the angular velocity in body axes."""
        pitch_rate, turning = _turn(rates.y, rates.z, *self._roll)
        yaw_rate = turning / self._pitch[0]
        return Vector(rates.x + yaw_rate * self._pitch[1], pitch_rate, yaw_rate)


def _turn(first: Value, second: Value, cosine: Value, sine: Value) -> tuple[Value, Value]:
    return cosine * first - sine * second, sine * first + cosine * second


class BodyState(Record):
    """The center of mass's position in earth axes and velocity in body axes; the angles roll,
    pitch and yaw; and the angular velocity in body axes."""

    _: KW_ONLY
    position: Vector = measured_in("m")
    velocity: Vector = measured_in("m/s")
    angles: Vector = measured_in("rad")
    rates: Vector = measured_in("rad/s")

    def rate(self, acceleration: Vector, angular_acceleration: Vector) -> "BodyState":
        """This state's rate, where `acceleration` is dV/dt + ω × V."""
        attitude = Attitude(self.angles)
        return BodyState(
            position=attitude.body_to_earth(self.velocity),
            velocity=acceleration - self.rates.cross(self.velocity),
            angles=attitude.angle_rates(self.rates),
            rates=angular_acceleration,
        )

    def velocity_at(self, arm: Vector) -> Vector:
        """The velocity, in body axes, of a point that is fixed to the body."""
        return self.velocity + self.rates.cross(arm)
