"""A wheel: its spin, its brake, and the slip states of the tire on it."""

from dataclasses import KW_ONLY
from typing import final

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array

from jaxveh.numerics import arctan, hypot, smooth_step
from jaxveh.params import POSITIVE, Model, Value, param
from jaxveh.tires.base import AbstractTire, Contact, TireForces
from jaxveh.tires.rolling_resistance import AbstractRollingResistance, ConstantCoefficient

# These keep standstill sound and the equations explicit. `docs/wheel.md` gives the reasons.
LOW_SPEED = 2.0  # m/s. Lateral damping and the bound on wind-up act only below this.
DAMPING_X, DAMPING_Y = 0.004, 0.03  # s. The carcass's damping over its stiffness.
FASTEST_MODE = 250.0  # rad/s. Relaxation lengths are kept long enough to stay below this.
SETTLING_TIME = 0.01  # s. For a brake or clutch that holds, and for wind-up past its bound.


class WheelState(eqx.Module):
    """Spin [rad/s], and the slips that the tire feels, which lag those of the hub."""

    _: KW_ONLY
    spin: Value
    kappa: Value
    tan_alpha: Value


class Hub(eqx.Module):
    """What a vehicle imposes on a wheel, in the wheel's axes.

    `outward` is 1 on the left and −1 on the right. `static_load` is the load at rest.
    """

    _: KW_ONLY
    outward: Value
    vx: Value
    vy: Value = 0.0
    fz: Value
    static_load: Value
    gamma: Value = 0.0
    friction: Value = 1.0


class Traction(eqx.Module):
    """What the road does to a wheel, in the wheel's axes.

    Attributes:
        tire: The tire's forces and moments.
        rolling_resistance: The force against the hub's travel [N].
        torque: The road's torque about the axle [N m].
        kappa_rate: Rate of the longitudinal slip state.
        tan_alpha_rate: Rate of the lateral slip state.
    """

    _: KW_ONLY
    tire: TireForces
    rolling_resistance: Value
    torque: Value
    kappa_rate: Value
    tan_alpha_rate: Value

    @property
    def fx(self) -> Array:
        """The net force along the wheel."""
        return self.tire.fx - self.rolling_resistance


@final
class Wheel(Model):
    """A wheel, for any tire.

    Attributes:
        radius: Rolling radius.
        inertia: About the axle, with its share of the driveline.
        pressure: Inflation pressure, or `None` for the tire's own.
        rolling_resistance: A model, or `None` to use the tire's own My.
    """

    _: KW_ONLY
    radius: Value = param(0.32, "m", POSITIVE)
    inertia: Value = param(1.2, "kg m^2", POSITIVE)
    pressure: Value = param(None, "Pa", POSITIVE)
    rolling_resistance: AbstractRollingResistance | None = ConstantCoefficient()

    def rolling_freely(self, tire: AbstractTire, hub: Hub) -> WheelState:
        """The state in which the tire has no longitudinal force, whatever its offsets."""
        contact = self._contact(hub, 0.0, 0.0)
        kappa = -tire.mounted(hub.outward, contact).fx / (tire.stiffnesses(contact)[0] + 1)
        speed = jnp.abs(hub.vx)
        return WheelState(
            spin=(hub.vx + kappa * speed) / self.radius,
            kappa=kappa,
            tan_alpha=hub.vy / jnp.maximum(speed, LOW_SPEED),
        )

    def traction(self, tire: AbstractTire, state: WheelState, hub: Hub) -> Traction:
        """Relax the slips toward the hub's, σ dκ/dt = ωR − vx − |vx| κ, and find the forces."""
        speed = jnp.abs(hub.vx)
        slow = 1 - smooth_step(speed / LOW_SPEED)
        stiffness_x, stiffness_y = tire.stiffnesses(
            Contact(fz=hub.static_load, pressure=self.pressure)
        )

        length_x, length_y = tire.relaxation_lengths(self._contact(hub, 0.0, 0.0))
        shortest = speed / FASTEST_MODE
        shortest_x = stiffness_x * self.radius**2 / (self.inertia * FASTEST_MODE**2)
        length_x = jnp.maximum(length_x, jnp.maximum(shortest, shortest_x))
        length_y = jnp.maximum(length_y, jnp.maximum(shortest, self.radius / 2))

        # At rest the slips are springs. Wound up past full sliding, they let go.
        wound = hypot(state.kappa * stiffness_x, state.tan_alpha * stiffness_y)
        sliding = 3 * hub.static_load * tire.grip_scale * hub.friction
        release = slow * jnp.maximum(1 - sliding / wound, 0) / SETTLING_TIME

        slip_x = state.spin * self.radius - hub.vx
        kappa_rate = (slip_x - speed * state.kappa) / length_x - release * state.kappa
        tan_alpha_rate = (hub.vy - speed * state.tan_alpha) / length_y - release * state.tan_alpha
        kappa = state.kappa + DAMPING_X * kappa_rate
        alpha = arctan(state.tan_alpha + slow * DAMPING_Y * tan_alpha_rate)
        forces = tire.mounted(hub.outward, self._contact(hub, kappa, alpha))

        torque, resistance = -self.radius * forces.fx, jnp.zeros_like(forces.fx)
        if self.rolling_resistance is not None:
            resistance = self.rolling_resistance(hub.vx, hub.fz)
        elif forces.my is not None:
            torque += forces.my
        return Traction(
            tire=forces,
            rolling_resistance=resistance,
            torque=torque,
            kappa_rate=kappa_rate,
            tan_alpha_rate=tan_alpha_rate,
        )

    def rate(self, state: WheelState, traction: Traction, drive: Value, brake: Value) -> WheelState:
        """The state's rate. The brake applies just the torque that holds, up to `brake`."""
        torque = drive + traction.torque
        holding = torque + self.inertia * state.spin / SETTLING_TIME
        capacity = jnp.maximum(brake, 0)
        return WheelState(
            spin=(torque - hold(holding, capacity)) / self.inertia,
            kappa=traction.kappa_rate,
            tan_alpha=traction.tan_alpha_rate,
        )

    def _contact(self, hub: Hub, kappa: Value, alpha: Value) -> Contact:
        return Contact(
            fz=hub.fz,
            kappa=kappa,
            alpha=alpha,
            gamma=hub.gamma,
            vx=hub.vx,
            pressure=self.pressure,
            friction=hub.friction,
        )


def hold(needed: Array, capacity: Array) -> Array:
    """Dry friction: the torque needed, up to the capacity.

    Unlike `clip`, its gradient is right where both are zero, as at a released brake at rest.
    """
    return jnp.where(jnp.abs(needed) < capacity, needed, jnp.sign(needed) * capacity)
