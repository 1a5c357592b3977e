"""A rigid body on four wheels, moving in the road's plane."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import final

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array

from jaxveh.numerics import rotate
from jaxveh.params import NONNEGATIVE, POSITIVE, Value, param
from jaxveh.parts.aerodynamics import Drag
from jaxveh.parts.axle import Axle
from jaxveh.parts.controls import Controls
from jaxveh.parts.road import Road
from jaxveh.parts.wheel import Hub, WheelState
from jaxveh.parts.wheel_loads import coplanar_loads
from jaxveh.vehicles.base import WHEELS, Motion, Outputs
from jaxveh.vehicles.road_vehicle import (
    AbstractRoadVehicle,
    Corner,
    front_steer,
    per_wheel,
    sideslip,
)


class PlanarState(eqx.Module):
    """`force_x` and `force_y` trail the summed wheel forces, and set the load transfer."""

    _: KW_ONLY
    x: Value
    y: Value
    yaw: Value
    vx: Value
    vy: Value
    yaw_rate: Value
    force_x: Value
    force_y: Value
    wheels: tuple[WheelState, ...]


@final
class PlanarVehicle(AbstractRoadVehicle):
    """The planar four-wheel vehicle, with wheel spin, relaxed slip and coplanar wheel loads.

        m (dvx/dt − r vy) = Σ Fx    m (dvy/dt + r vx) = Σ Fy    Jz dr/dt = Σ (x Fy − y Fx + Mz)

    Attributes:
        height: Of the center of mass.
        load_lag: Loads and tire forces depend on each other. The loads follow the forces with this
            time constant, which breaks the loop and is exact in steady state.
        wheel_offset_x: Moves each wheel forward from its place on the axle.
        wheel_offset_y: Moves each wheel to the left.
    """

    _: KW_ONLY
    yaw_inertia: Value = param(2600.0, "kg m^2", POSITIVE)
    height: Value = param(0.5, "m", NONNEGATIVE)
    load_lag: Value = param(0.01, "s", POSITIVE)
    wheel_offset_x: Value = param((0.0,) * 4, "m", shape=(4,))
    wheel_offset_y: Value = param((0.0,) * 4, "m", shape=(4,))
    front: Axle = Axle(distance=1.3)
    rear: Axle = Axle(distance=1.4)
    aerodynamics: Drag = Drag()

    def corners(self) -> list[Corner]:
        offsets = zip(super().corners(), self.wheel_offset_x, self.wheel_offset_y, strict=True)
        return [corner._replace(x=corner.x + x, y=corner.y + y) for corner, x, y in offsets]

    def drag(self, airspeed: Value) -> Array:
        return -self.aerodynamics.force(airspeed, 0.0)[0]

    def wheel_loads(
        self, force_x: Value, force_y: Value, road: Road = Road(), airspeed: Value = 0.0
    ) -> list[Array]:
        """The four loads [N] while the wheels together push with this force."""
        pressure = self.aerodynamics.dynamic_pressure(airspeed)
        front, rear = pressure * self.front.downforce_area, pressure * self.rear.downforce_area
        corners = self.corners()
        return coplanar_loads(
            [corner.x for corner in corners],
            [corner.y for corner in corners],
            total=front + rear - self.mass * road.gravity_vector()[2],
            moment_x=front * self.front.distance
            - rear * self.rear.distance
            - self.height * force_x,
            moment_y=-self.height * force_y,
        )

    def initial_state(self, start: Motion, road: Road) -> PlanarState:
        force_x = -self.mass * start.yaw_rate * start.vy
        force_y = self.mass * start.yaw_rate * start.vx
        loads = self.wheel_loads(force_x, force_y, road, self._airspeed(start, road)[0])
        hubs = self._hubs(start, [0.0] * 4, loads, road)
        return PlanarState(
            x=start.x,
            y=start.y,
            yaw=start.yaw,
            vx=start.vx,
            vy=start.vy,
            yaw_rate=start.yaw_rate,
            force_x=force_x,
            force_y=force_y,
            wheels=self.rolling_wheels(hubs),
        )

    def motion(self, state: PlanarState) -> Motion:
        return Motion(
            x=state.x,
            y=state.y,
            yaw=state.yaw,
            vx=state.vx,
            vy=state.vy,
            yaw_rate=state.yaw_rate,
            wheel_speeds=self.wheel_speeds(state.wheels),
        )

    def __call__(
        self, state: PlanarState, controls: Controls, road: Road
    ) -> tuple[PlanarState, Outputs]:
        corners, motion = self.corners(), self.motion(state)
        airspeed = self._airspeed(motion, road)
        loads = self.wheel_loads(state.force_x, state.force_y, road, airspeed[0])
        steered = self.steering.angles(controls.steer, self.wheelbase, self.front.track)
        angles = [a - c.outward * c.axle.toe for a, c in zip(steered, corners, strict=True)]
        hubs = self._hubs(motion, angles, loads, road)

        tractions = self.tractions(state.wheels, hubs)
        force_x = force_y = moment = rolling_power = jnp.zeros(())
        for corner, traction, hub, angle in zip(corners, tractions, hubs, angles, strict=True):
            fx, fy = rotate(traction.fx, traction.tire.fy, angle)
            force_x, force_y = force_x + fx, force_y + fy
            moment += corner.x * fy - corner.y * fx + traction.tire.mz
            rolling_power += traction.rolling_resistance * hub.vx
        wheel_rates, wheel_outputs = self.spin_wheels(state.wheels, tractions, controls)

        drag_x, drag_y = self.aerodynamics.force(*airspeed)
        downhill_x, downhill_y = rotate(*road.gravity_vector()[:2], -state.yaw)
        ax = (force_x + drag_x) / self.mass + downhill_x
        ay = (force_y + drag_y) / self.mass + downhill_y
        x_rate, y_rate = rotate(state.vx, state.vy, state.yaw)
        rate = PlanarState(
            x=x_rate,
            y=y_rate,
            yaw=state.yaw_rate,
            vx=ax + state.yaw_rate * state.vy,
            vy=ay - state.yaw_rate * state.vx,
            yaw_rate=moment / self.yaw_inertia,
            force_x=(force_x - state.force_x) / self.load_lag,
            force_y=(force_y - state.force_y) / self.load_lag,
            wheels=wheel_rates,
        )
        outputs = {
            **{name: getattr(state, name) for name in ("x", "y", "vx", "vy", "yaw", "yaw_rate")},
            "ax": ax,
            "ay": ay,
            "sideslip": sideslip(state.vx, state.vy),
            "steer": front_steer(controls),
            "drag": -drag_x,
            "rolling_power": rolling_power,
        }
        return rate, outputs | per_wheel("fz", loads) | per_wheel("steer", angles) | wheel_outputs

    def events(self, outputs: Outputs) -> dict[str, Array]:
        lifted = sum(jnp.where(outputs[f"fz_{wheel}"] <= 0, 1, 0) for wheel in WHEELS)
        return super().events(outputs) | {"rollover": jnp.greater_equal(lifted, 2)}

    def _airspeed(self, motion: Motion, road: Road) -> tuple[Array, Array]:
        wind_x, wind_y = rotate(road.wind_x, road.wind_y, -motion.yaw)
        return motion.vx - wind_x, motion.vy - wind_y

    def _hubs(
        self, motion: Motion, angles: Sequence[Value], loads: Sequence[Array], road: Road
    ) -> list[Hub]:
        hubs = []
        for corner, angle, load, static_load in zip(
            self.corners(), angles, loads, self.wheel_loads(0.0, 0.0), strict=True
        ):
            vx, vy = rotate(
                motion.vx - motion.yaw_rate * corner.y,
                motion.vy + motion.yaw_rate * corner.x,
                -angle,
            )
            x, y = rotate(corner.x, corner.y, motion.yaw)
            hubs.append(
                Hub(
                    outward=corner.outward,
                    vx=vx,
                    vy=vy,
                    fz=load,
                    static_load=static_load,
                    gamma=-corner.outward * corner.axle.camber,
                    friction=road.patch(motion.x + x, motion.y + y).friction,
                )
            )
        return hubs
