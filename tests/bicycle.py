"""A linear vehicle that compiles in a moment, and whose responses have closed forms."""

import jax.numpy as jnp
import numpy as np

import jaxveh as jv

NAMES = ("x", "y", "yaw", "vx", "vy", "yaw_rate", "roll", "roll_rate")


class Bicycle(jv.AbstractRoadVehicle):
    """The textbook single track, with side forces capped by grip, and a roll that follows `ay`."""

    front: jv.Axle = jv.Axle(distance=1.1, wheel=jv.Wheel(rolling_resistance=None))
    rear: jv.Axle = jv.Axle(distance=1.6, wheel=jv.Wheel(rolling_resistance=None))
    stiffness: float = jv.param(120_000.0)
    yaw_inertia: float = jv.param(2500.0)
    roll_gradient: float = jv.param(0.008)

    def initial_state(self, start, road):
        return jnp.stack([getattr(start, name) for name in NAMES])

    def motion(self, state):
        return jv.Motion(**dict(zip(NAMES, state, strict=True)))

    def __call__(self, state, controls, road):
        _, _, yaw, vx, vy, yaw_rate, roll, roll_rate = state
        a, b = self.front.distance, self.rear.distance
        grip = road.friction * self.mass * road.gravity / (a + b)
        slips = controls.steer - (vy + a * yaw_rate) / vx, (b * yaw_rate - vy) / vx
        front = jnp.clip(self.stiffness * slips[0], -grip * b, grip * b)
        rear = jnp.clip(self.stiffness * slips[1], -1.2 * grip * a, 1.2 * grip * a)
        ay = (front + rear) / self.mass
        rate = [
            vx * jnp.cos(yaw) - vy * jnp.sin(yaw),
            vx * jnp.sin(yaw) + vy * jnp.cos(yaw),
            yaw_rate,
            (controls.drive - controls.brake) / self.torque_for(1.0),
            ay - yaw_rate * vx,
            (a * front - b * rear) / self.yaw_inertia,
            roll_rate,
            100 * (self.roll_gradient * ay - roll) - 6 * roll_rate,
        ]
        outputs = dict(zip(NAMES, state, strict=True))
        return jnp.stack(rate), outputs | {"ay": ay, "sideslip": vy / vx, "steer": controls.steer}

    def events(self, outputs):
        return {}

    @property
    def understeer(self):
        lever = self.rear.distance - self.front.distance
        return self.mass * lever / (self.wheelbase * self.stiffness)

    def state_space(self, speed):
        """A, B, C and D from steer to yaw rate and `ay`."""
        a, b, c = self.front.distance, self.rear.distance, self.stiffness
        forces = c * np.array([[-2, b - a, speed], [b - a, -a * a - b * b, a * speed]]) / speed
        rates = forces / np.array([[self.mass], [self.yaw_inertia]])
        A = rates[:, :2] - np.array([[0, speed], [0, 0]])
        return A, rates[:, 2:], np.array([[0, 1], rates[0, :2]]), np.array([[0], [rates[0, 2]]])
