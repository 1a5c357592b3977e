"""Controllers between a driver and the vehicle: anti-lock, or your own."""

import abc
import dataclasses
from typing import final

import jax.numpy as jnp
from jaxtyping import Array

from jaxveh.driving.drivers import AbstractWrapper, DriverState, View
from jaxveh.numerics import smooth_step
from jaxveh.params import FRACTION, NONNEGATIVE, POSITIVE, Parameter, param
from jaxveh.parts.controls import Controls

UNWIND_TIME = 0.02  # s. For anti-lock's integral to come back within what the brake can do.


class AbstractAssist(AbstractWrapper):
    """A controller between a driver and the vehicle. Subclass it and write `adjust`.

    A maneuver keeps its calibration and its metrics inside an assist.
    """

    @abc.abstractmethod
    def adjust(
        self, view: View, controls: Controls, state: DriverState
    ) -> tuple[Controls, DriverState]:
        """The controls in place of the driver's, and the rate of the assist's own state."""

    def own_state(self, view: View) -> DriverState:
        """The assist's own state when the run starts."""
        return None

    def sample_period(self) -> float | None:
        return self.driver.sample_period()

    def initial_state(self, view: View) -> tuple:
        return self.driver.initial_state(view), self.own_state(view)

    def update(self, view: View, state: tuple) -> tuple:
        return self.driver.update(view, state[0]), state[1]

    def __call__(self, view: View, state: tuple) -> tuple[Controls, tuple]:
        controls, inner_rate = self.driver(view, state[0])
        controls, own_rate = self.adjust(view, controls, state[1])
        return controls, (inner_rate, own_rate)


@final
class AntiLock(AbstractAssist):
    """Eases each brake, by PI control on its wheel's speed, so that it slips by at most `slip`.

    It knows the true speed over the road, and fades out below `least_speed`. A model without wheel
    spin cannot lock, and is left alone.
    """

    slip: Parameter = param(0.1, "", FRACTION)
    gain: Parameter = param(80.0, "1/s", NONNEGATIVE, plausible=(0.0, 1e4))
    integral_gain: Parameter = param(800.0, "1/s^2", NONNEGATIVE, plausible=(0.0, 1e6))
    least_speed: Parameter = param(1.0, "m/s", POSITIVE, plausible=(0.0, 20.0))

    def own_state(self, view: View) -> Array | None:
        """The torque that the integral takes off each brake."""
        speeds = view.motion.wheel_speeds
        return None if speeds is None else jnp.zeros_like(speeds)

    def adjust(
        self, view: View, controls: Controls, state: DriverState
    ) -> tuple[Controls, DriverState]:
        if view.motion.wheel_speeds is None:
            return controls, None
        motion, gear = view.motion, view.vehicle.running_gear()
        hubs = jnp.stack([motion.vx - motion.yaw_rate * corner.y for corner in gear.corners])
        inertias = jnp.stack([c.wheel.inertia / c.wheel.radius for c in gear.corners])
        too_slow = (1 - self.slip) * jnp.abs(hubs) - jnp.sign(hubs) * view.motion.wheel_speeds
        demand = jnp.stack(gear.brakes.torques(controls.brake, gear.fronts))
        release = jnp.clip(state + inertias * self.gain * too_slow, 0, demand)
        active = smooth_step(2 * jnp.abs(motion.vx) / self.least_speed - 1)
        rate = inertias * self.integral_gain * too_slow
        rate = jnp.clip(rate, -state / UNWIND_TIME, (demand - state) / UNWIND_TIME)
        return dataclasses.replace(controls, brake=demand - active * release), rate
