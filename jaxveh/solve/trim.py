"""`trim`: the steady state at a speed and a radius."""

import math
from dataclasses import KW_ONLY

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array

from jaxveh.errors import InputError
from jaxveh.params import Value, at_time
from jaxveh.parts.controls import Controls
from jaxveh.parts.road import Road
from jaxveh.solve.by_hand import derivative
from jaxveh.solve.system import State, as_floats, in_precision
from jaxveh.vehicles.base import AbstractVehicle, Motion, Outputs

# Newton's method tightens the turn by stages, and so keeps to the branch that a driver would reach.
STAGES = np.concatenate([np.sin(np.linspace(0, np.pi / 2, 12)), np.ones(8)])
TOLERANCE = {"float32": 1e-4, "float64": 1e-9}  # Of each equation, over its row of the Jacobian.


class Trim(eqx.Module):
    """A steady state.

    Attributes:
        state: To start `simulate` or `step` from, or to `linearize` at.
        controls: The steer angle and the total drive torque that hold it.
        outputs: The vehicle's outputs.
        ok: False if there is no such state, as beyond the tires' grip.
    """

    _: KW_ONLY
    state: State
    controls: Controls
    outputs: Outputs
    ok: Array


def trim(
    vehicle: AbstractVehicle, speed: Value, radius: Value = math.inf, road: Road = Road()
) -> Trim:
    """The state at the origin in which all but position and heading is constant.

    `speed` is `vx`, and `radius` is that of the center of mass's path, negative to the right.
    The state need not be stable. Works under `jit`, `vmap` and `grad`; in second derivatives,
    the Jacobian counts as constant.
    """
    for name, value in {"speed": speed, "radius": radius}.items():
        if not isinstance(value, jax.core.Tracer) and (np.ndim(value) or not abs(value) > 0):
            raise InputError(f"{name} must be one number, other than zero, not {value}")
    vehicle, road = in_precision(at_time((vehicle, road), 0.0))
    return _trim(vehicle, road, *as_floats((speed, 1 / radius)))


@eqx.filter_jit
def _trim(vehicle: AbstractVehicle, road: Road, speed: Array, curvature: Array) -> Trim:
    straight = as_floats(vehicle.initial_state(as_floats(Motion(vx=speed)), road))
    first, unravel = ravel_pytree(straight)

    def pose(flat: Array) -> Array:
        motion = vehicle.motion(unravel(flat))
        return jnp.stack(as_floats([motion.x, motion.y, motion.yaw]))

    pose_slopes = jax.lax.stop_gradient(jax.jacfwd(pose)(first))
    is_pose = (jnp.abs(pose_slopes) == jnp.abs(pose_slopes).max(1, keepdims=True)) & (
        pose_slopes != 0
    )

    def equations(unknowns: Array, stage: Value) -> Array:
        flat, controls = unknowns[:-2], Controls(steer=unknowns[-2], drive=unknowns[-1])
        rate = ravel_pytree(as_floats(vehicle(unravel(flat), controls, road)[0]))[0]
        x_rate, y_rate, yaw_rate = jax.jvp(pose, (flat,), (rate,))[1]
        turning = yaw_rate - stage * curvature * jnp.sign(speed) * jnp.hypot(x_rate, y_rate)
        pace = vehicle.motion(unravel(flat)).vx - speed
        return jnp.append(jnp.where(is_pose.any(0), flat - first, rate), jnp.stack([turning, pace]))

    def newton(carry: tuple, stage: Array) -> tuple[tuple, None]:
        unknowns = carry[0]
        errors, along = jax.linearize(lambda each: equations(each, stage), unknowns)
        jacobian = jax.vmap(along, out_axes=1)(jnp.eye(len(unknowns)))
        inverse, scales = _inverse(jacobian, unknowns)
        return (unknowns - inverse @ errors, inverse, jnp.abs(errors / scales).max()), None

    guess = jnp.append(first, jnp.zeros(2))
    carry = guess, jnp.zeros((len(guess),) * 2), jnp.zeros(())
    search, constants = jax.closure_convert(lambda c: jax.lax.scan(newton, c, STAGES)[0], carry)
    unknowns, inverse, error = search(*jax.lax.stop_gradient((carry, *constants)))
    # One more step moves nothing, but gives the gradient of the implicit function.
    unknowns -= inverse @ equations(unknowns, 1.0)

    controls = Controls(steer=unknowns[-2], drive=unknowns[-1])
    state = State(
        vehicle=unravel(unknowns[:-2]), driver=None, actuators=vehicle.lag.settled(controls)
    )
    outputs = derivative(vehicle, state, controls, road)[1]
    ok = (error < TOLERANCE[guess.dtype.name]) & (jnp.abs(controls.steer) < np.pi / 2)
    ok &= ~vehicle.events(outputs).get("rollover", jnp.array(False))
    return Trim(state=state, controls=controls, outputs=outputs, ok=ok)


def _inverse(jacobian: Array, unknowns: Array) -> tuple[Array, Array]:
    """A pseudoinverse that does not depend on units, and the size of each equation."""
    # Torque's column is tiny in SI units, and a vehicle that cannot turn has a column of zeros.
    sizes = (1 + jnp.abs(unknowns)).at[-1].add(1000.0)
    scaled = jacobian * sizes[None]
    rows = jnp.abs(scaled).max(1)
    rows = jnp.where(rows > 0, rows, 1.0)
    inverse = jnp.linalg.pinv(scaled / rows[:, None], rtol=jnp.finfo(scaled.dtype).eps)
    return sizes[:, None] * inverse / rows[None], rows
