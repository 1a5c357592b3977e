"""One corner of the full car, between the body and the road."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxveh.numerics import cos, rotate, sin
from jaxveh.params import Value
from jaxveh.part import Outputs
from jaxveh.parts.rigid_body import Attitude, BodyState
from jaxveh.parts.road import Road
from jaxveh.parts.suspended_axle import Linkage, SuspendedAxle
from jaxveh.parts.unsprung import SlidingMass
from jaxveh.parts.vectors import Vector, Wrench
from jaxveh.parts.wheel import Hub, Traction, WheelState
from jaxveh.vehicles.spatial import G

OPPOSITE = (1, 0, 3, 2)  # The other wheel on each one's axle.
STARTING_SLIP = 0.05  # The most slip with which a wheel starts, however steep the road.


class Mount(NamedTuple):
    """A corner at the design height.

    Attributes:
        forward: The sign of x at its axle.
        outward: The sign of y on its side.
        ground: Its contact point, relative to the loaded body's center.
        design_load: On its tire, when the empty car stands on a level road.
    """

    axle: SuspendedAxle
    forward: float
    outward: float
    ground: Vector
    design_load: Array

    @property
    def preload(self) -> Array:
        """The suspension's force at the design height."""
        return self.design_load - self.axle.unsprung_mass * G


class PosedCorner:
    """A corner at one instant: where its contact point is, and how that meets the road."""

    def __init__(
        self, mount: Mount, body: BodyState, travel: Array, travel_rate: Array, road: Road
    ) -> None:
        self.mount, self.travel, self.travel_rate = mount, travel, travel_rate
        self.linkage: Linkage = mount.axle.linkage(travel, mount.forward, mount.outward)
        self._body, self._attitude = body, Attitude(body.angles)
        self._arm = mount.ground + self.linkage.moved
        moving = body.velocity_at(self._arm) + self.linkage.path * travel_rate
        self._velocity = self._attitude.body_to_level(moving)

        place = body.position + self._attitude.body_to_earth(self._arm)
        self._patch = road.patch(place.x, place.y)
        self.deflection = mount.design_load / mount.axle.tire_rate + (self._patch.height - place.z)
        self._slope, self._deflection_rate = None, -self._velocity.z
        if road.surface is not None:
            self._slope = self._attitude.earth_to_level(_slope(road, place))
            self._deflection_rate += self._slope.dot(self._velocity)

    def steer(self, steered: Value) -> Array:
        """The wheel's angle to the body, with its toe."""
        return steered - self.mount.outward * self.linkage.toe

    def hub(self, steer: Value, load_scale: Value) -> Hub:
        """What the corner imposes on its wheel. The loaded car is `load_scale` times as heavy."""
        cosine, sine = cos(steer), sin(steer)
        lean = self._body.angles.x * cosine + self._body.angles.y * sine
        return Hub(
            outward=self.mount.outward,
            vx=cosine * self._velocity.x + sine * self._velocity.y,
            vy=cosine * self._velocity.y - sine * self._velocity.x,
            fz=self.mount.axle.tire_load(self.deflection, self._deflection_rate),
            static_load=self.mount.design_load * load_scale,
            gamma=lean - self.mount.outward * self.linkage.camber,
            friction=self._patch.friction,
        )

    def driven(self, hub: Hub, force: Array) -> WheelState:
        """The wheel, rolling with the slip that this small drive force takes."""
        wheel, tire = self.mount.axle.wheel, self.mount.axle.tire
        free = wheel.rolling_freely(tire, hub)
        slip = jnp.clip(force / wheel.stiffnesses(tire, hub)[0], -STARTING_SLIP, STARTING_SLIP)
        spin = free.spin + slip * jnp.abs(hub.vx) / wheel.radius
        return dataclasses.replace(free, spin=spin, kappa=free.kappa + slip)

    def wheel_wrench(
        self, steer: Array, hub: Hub, traction: Traction, state: WheelState, rate: WheelState
    ) -> Wrench:
        """What the road does to the car here, less what changes the wheel's spin momentum."""
        wheel, tire = self.mount.axle.wheel, traction.tire
        own_my = tire.my if wheel.rolling_resistance is None else None
        moment = Vector(
            0.0 if tire.mx is None else tire.mx,
            (0.0 if own_my is None else own_my) - wheel.inertia * rate.spin,
            tire.mz,
        )
        wrench = self._road_wrench(Vector(traction.fx, tire.fy, hub.fz), moment, steer)
        momentum, rates = wheel.inertia * state.spin, self._body.rates
        gyroscopic = Vector(rates.z * momentum, 0.0, -rates.x * momentum)
        return Wrench(wrench.force, wrench.moment + gyroscopic)

    def outputs(self, other: "PosedCorner", steer: Array, hub: Hub) -> Outputs:
        """Its outputs without their ending, and the report of its spring and damper."""
        return self.mount.axle.report(self.travel, self.travel_rate) | {
            "fz": hub.fz,
            "steer": steer,
            "camber": -hub.outward * hub.gamma,
            "travel": self.travel,
            "travel_rate": self.travel_rate,
            "damper_travel": self.mount.axle.damper_travel(self.travel),
            "suspension_force": self.suspension_force(other),
        }

    def _road_wrench(self, force: Vector, moment: Vector, steer: Value) -> Wrench:
        """A force and a moment at the contact point, from the wheel's axes into the body's."""
        force = Vector(*rotate(force.x, force.y, steer), force.z)
        moment = Vector(*rotate(moment.x, moment.y, steer), moment.z)
        if self._slope is not None:  # The load stands on the surface, and so leans with it.
            force -= self._slope * force.z
        wrench = Wrench(self._attitude.level_to_body(force), self._attitude.level_to_body(moment))
        return wrench.applied_at(self._arm)

    def suspension_force(self, other: "PosedCorner") -> Array:
        """The push of spring, damper, stops and bar. `other` is the same axle's other corner."""
        mount = self.mount
        return mount.axle.force(self.travel, self.travel_rate, other.travel, mount.preload)

    def unsprung(self, other: "PosedCorner", road_force: Vector, drive: Value) -> SlidingMass:
        """The unsprung mass, and the force along its travel by virtual work."""
        axle, ground = self.mount.axle, self.mount.ground
        lifting = road_force.dot(self.linkage.path)
        lifting += drive * (self.linkage.drive_slope / axle.wheel.radius)
        return SlidingMass(
            mass=axle.unsprung_mass,
            arm=Vector(ground.x, ground.y, ground.z + axle.wheel.radius + self.travel),
            speed=self.travel_rate,
            force=lifting - self.suspension_force(other),
        )


def _slope(road: Road, place: Vector) -> Vector:
    """The gradient of the surface's height, in earth axes."""

    def height(x: Array, y: Array) -> Array:
        return jnp.asarray(road.patch(x, y).height, float)

    one = jnp.ones_like(place.x)
    along = jax.jvp(lambda x: height(x, place.y), (place.x,), (one,))[1]
    across = jax.jvp(lambda y: height(place.x, y), (place.y,), (one,))[1]
    return Vector(along, across)
