"""What vehicles on two axles share."""

import dataclasses
from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array

from jaxveh.numerics import arctan, arctan2
from jaxveh.params import POSITIVE, Value, param
from jaxveh.parts.axle import AbstractAxle
from jaxveh.parts.controls import Controls
from jaxveh.parts.driveline import Brakes, Driveline
from jaxveh.parts.road import Road
from jaxveh.parts.steering import Steering
from jaxveh.parts.wheel import Hub, Traction, WheelState
from jaxveh.plausible import MASS, WIDTH
from jaxveh.tires.contact import ROLLING_SPEED
from jaxveh.vehicles.base import WHEELS, AbstractVehicle, Motion, Outputs
from jaxveh.vehicles.extrapolation import extrapolation, tire_excursions

SPIN_SIDESLIP = 0.5  # rad. Sliding sideways by more than this, at speed, counts as a spin.


class Corner(NamedTuple):
    """One wheel's place on the vehicle. `outward` is the sign of y on its side."""

    axle: AbstractAxle
    outward: float
    x: Array
    y: Array


class AbstractRoadVehicle(AbstractVehicle):
    """A vehicle that any maneuver can drive. `width` is the body's, for clearance to cones."""

    _: KW_ONLY
    front: eqx.AbstractVar[AbstractAxle]
    rear: eqx.AbstractVar[AbstractAxle]
    mass: Value = param(1540.0, "kg", POSITIVE, plausible=MASS)
    width: Value = param(1.85, "m", POSITIVE, plausible=WIDTH)
    steering: Steering = Steering()
    driveline: Driveline = Driveline()
    brakes: Brakes = Brakes()

    @property
    def wheelbase(self) -> Array:
        """The distance between the axles."""
        return self.front.distance + self.rear.distance

    @property
    def total_mass(self) -> Array:
        """The mass with everything on board."""
        return self.mass

    def torque_for(self, acceleration: Value) -> Array:
        """The total wheel torque that accelerates the vehicle's mass at this rate."""
        return (
            self.total_mass * acceleration * (self.front.wheel.radius + self.rear.wheel.radius) / 2
        )

    def road_load(self, speed: Value, road: Road) -> Array:
        """The force that holds a speed along the road's x axis. Drivers start from it."""
        along, _, down = road.gravity_vector()
        force = -self.total_mass * along
        for axle, other in ((self.front, self.rear), (self.rear, self.front)):
            if axle.wheel.rolling_resistance is not None:
                load = -self.total_mass * down * other.distance / (2 * self.wheelbase)
                force += 2 * axle.wheel.rolling_resistance(speed, load)
        return force + self.drag(speed - road.wind_x)

    def drag(self, airspeed: Value) -> Array:
        """The air's resistance in straight running."""
        return jnp.zeros_like(airspeed)

    def corners(self) -> list[Corner]:
        """The wheels' places, in the order FL, FR, RL, RR."""
        front, rear = self.front, self.rear
        return [
            Corner(front, 1.0, front.distance, front.track / 2),
            Corner(front, -1.0, front.distance, -front.track / 2),
            Corner(rear, 1.0, -rear.distance, rear.track / 2),
            Corner(rear, -1.0, -rear.distance, -rear.track / 2),
        ]

    def wheel_speeds(self, wheels: Sequence[WheelState]) -> Array:
        """ωR of each wheel."""
        pairs = zip(self.corners(), wheels, strict=True)
        return jnp.stack([corner.axle.wheel.radius * wheel.spin for corner, wheel in pairs])

    def rolling_wheels(self, hubs: Sequence[Hub]) -> tuple[WheelState, ...]:
        """The wheels' states when they roll freely."""
        pairs = zip(self.corners(), hubs, strict=True)
        return tuple(c.axle.wheel.rolling_freely(c.axle.tire, hub) for c, hub in pairs)

    def steady_wheels(
        self, wheels: Sequence[WheelState], hubs: Sequence[Hub], start: Motion
    ) -> tuple[WheelState, ...]:
        """The wheels on these hubs, with their slip ratios or else the start's wheel speeds."""
        each = zip(self.corners(), wheels, hubs, start.each_wheel_speed(), strict=True)
        return tuple(c.axle.wheel.steady(hub, wheel.kappa, speed) for c, wheel, hub, speed in each)

    def tractions(self, states: Sequence[WheelState], hubs: Sequence[Hub]) -> list[Traction]:
        """What the road does to each wheel."""
        wheels = zip(self.corners(), states, hubs, strict=True)
        return [c.axle.wheel.traction(c.axle.tire, state, hub) for c, state, hub in wheels]

    def roll_wheels(
        self, wheels: Sequence[WheelState], hubs: Sequence[Hub], controls: Controls
    ) -> tuple[list[Traction], tuple[WheelState, ...], Outputs]:
        """What the road does to each wheel, and the wheels' rates and outputs."""
        if controls.wheel_speed is not None:
            return self._follow_wheel_speeds(wheels, hubs, controls.wheel_speed)
        drives = self.driveline.torques(controls.drive, [wheel.spin for wheel in wheels])
        brakes = self.brakes.torques(controls.brake)
        tractions = self.tractions(wheels, hubs)
        if controls.may_brake:
            each = zip(self.corners(), wheels, hubs, tractions, drives, brakes, strict=True)
            tractions = [c.axle.wheel.steadied(c.axle.tire, *rest) for c, *rest in each]
        return tractions, *self._turn_wheels(wheels, tractions, drives, brakes)

    def _follow_wheel_speeds(
        self, wheels: Sequence[WheelState], hubs: Sequence[Hub], speeds: Value
    ) -> tuple[list[Traction], tuple[WheelState, ...], Outputs]:
        if not jnp.ndim(speeds):
            slip = speeds - sum(hub.vx for hub in hubs) / 4
            speeds = [hub.vx + slip for hub in hubs]
        # The tires see the prescribed spins. The states trail them, which gives the torques.
        parts = [corner.axle.wheel for corner in self.corners()]
        turning = [
            dataclasses.replace(wheel, spin=speed / part.radius)
            for part, wheel, speed in zip(parts, wheels, speeds, strict=True)
        ]
        tractions = self.tractions(turning, hubs)
        drives = [
            part.torque_to_follow(wheel, traction, target.spin)
            for part, wheel, traction, target in zip(parts, wheels, tractions, turning, strict=True)
        ]
        return tractions, *self._turn_wheels(turning, tractions, drives, [0.0] * 4)

    def _turn_wheels(
        self,
        wheels: Sequence[WheelState],
        tractions: Sequence[Traction],
        drives: Sequence[Value],
        brakes: Sequence[Value],
    ) -> tuple[tuple[WheelState, ...], Outputs]:
        rates = []
        power: Value = sum(t.rolling_resistance * t.hub_speed for t in tractions)
        outputs: Outputs = {"rolling_power": power}
        for name, corner, wheel, traction, drive, brake in zip(
            WHEELS, self.corners(), wheels, tractions, drives, brakes, strict=True
        ):
            rates.append(corner.axle.wheel.rate(wheel, traction, drive, brake))
            outputs |= {
                f"spin_{name}": wheel.spin,
                f"kappa_{name}": wheel.kappa,
                f"alpha_{name}": arctan(wheel.tan_alpha),
                f"fx_{name}": traction.tire.fx,
                f"fy_{name}": traction.tire.fy,
                f"mz_{name}": traction.tire.mz,
                f"hub_speed_{name}": traction.hub_speed,
                f"rolling_resistance_{name}": traction.rolling_resistance,
                f"drive_{name}": drive,
                f"brake_{name}": brake,
            }
        return tuple(rates), outputs

    def events(self, outputs: Outputs) -> dict[str, Array]:
        spin = spinning(outputs["vx"], outputs["vy"])
        return {"spin": spin} | extrapolation(self.excursions(outputs))

    def excursions(self, outputs: Outputs) -> Outputs:
        wheels = zip(WHEELS, self.corners(), strict=True)
        return tire_excursions(((name, c.axle, c.outward) for name, c in wheels), outputs)


def spinning(vx: Array, vy: Array) -> Array:
    """Whether a vehicle slides sideways enough to count as spinning."""
    return jnp.abs(vy) > jnp.maximum(jnp.tan(SPIN_SIDESLIP) * jnp.abs(vx), 3 * ROLLING_SPEED)


def sideslip(vx: Array, vy: Array) -> Array:
    """atan2(vy, vx), taken as zero at rest, where rounding alone would decide it."""
    moving = vx**2 + vy**2 > 1e-6
    return arctan2(jnp.where(moving, vy, 0.0), jnp.where(moving, vx, 1.0))


def per_wheel(name: str, values: Sequence[Array]) -> Outputs:
    """Outputs `name_fl` … `name_rr`."""
    return {f"{name}_{wheel}": value for wheel, value in zip(WHEELS, values, strict=True)}


def front_steer(controls: Controls) -> Array:
    """The commanded angle of the front axle."""
    return controls.steer[:2].mean() if jnp.ndim(controls.steer) else controls.steer
