"""`trim`: the steady state at a speed and a radius."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY
from functools import partial

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array

from jaxveh.arguments import names_wrong_types
from jaxveh.compiler.staging import compiled, staged
from jaxveh.display import Record
from jaxveh.doubts import warn_of_doubts
from jaxveh.driving.drivers import OpenLoop
from jaxveh.errors import InputError, described, located
from jaxveh.kinds import require
from jaxveh.numerics import matmul, traced_once
from jaxveh.params import Value, at_time, in_unit
from jaxveh.part import Outputs
from jaxveh.parts.controls import Controls
from jaxveh.parts.road import Road
from jaxveh.plausible import magnitude
from jaxveh.solve.crossings import only_if
from jaxveh.solve.step import derivative
from jaxveh.solve.system import State, as_floats, in_precision
from jaxveh.vehicles.base import AbstractVehicle, Motion

# Newton's method tightens the turn by stages, and so keeps to the branch that a driver would reach.
STAGES = (*(math.sin(index * math.pi / 22) for index in range(11)), *[1.0] * 9)
TOLERANCE = {"float32": 1e-4, "float64": 1e-9}  # Of each equation, over its row of the Jacobian.
TYPICAL_TORQUE = 1000.0  # N m


class Trim(Record):
    """A steady state.

    Attributes:
        state: To start `simulate` or `step` from, or to `linearize` at.
        controls: The steer angle and the total drive torque that hold it.
        outputs: The vehicle's outputs.
        ok: False if there is no such state, as beyond the tires' grip. All else is then NaN.
    """

    _: KW_ONLY
    state: State
    controls: Controls
    outputs: Outputs
    ok: Array


@names_wrong_types
def trim(
    vehicle: AbstractVehicle, speed: Value, radius: Value = math.inf, road: Road = Road()
) -> Trim:
    """The state at the origin in which all but position and heading is constant.

    `speed` is `vx`, and `radius` is that of the center of mass's path, negative to the right.
    The state need not be stable. Works under `jit`, `vmap` and `grad`.
    """
    require("vehicle", vehicle, AbstractVehicle)
    require("road", road, Road)
    speed, radius = _nonzero("speed", speed, "m/s"), _nonzero("radius", radius, "m")
    warn_of_doubts(vehicle, road=road, trim=OpenLoop(speed=speed))
    vehicle, road = in_precision(at_time((vehicle, road), 0.0))
    return _trim(vehicle, road, *as_floats((speed, 1 / radius)))


def _nonzero(name: str, value: Value, unit: str) -> Value:
    with located(name):
        value = in_unit(value, unit)
    if not (isinstance(value, jax.core.Tracer) or magnitude(value) > 0):
        raise InputError(f"{name} must be one number, other than zero, not {described(value)}")
    return value


@eqx.filter_jit
def _trim(vehicle: AbstractVehicle, road: Road, speed: Array, curvature: Array) -> Trim:
    start, begin = as_floats(Motion(vx=speed)), traced_once(vehicle.initial_state)
    straight = as_floats(compiled(lambda: begin(start, road), "the start")())
    first, unravel = ravel_pytree(straight)

    def pose(flat: Array) -> Array:
        motion = vehicle.motion(unravel(flat))
        return jnp.stack(as_floats([motion.x, motion.y, motion.yaw]))

    pose_slopes = jax.lax.stop_gradient(jax.jacfwd(pose)(first))
    is_pose = (jnp.abs(pose_slopes) == jnp.abs(pose_slopes).max(1, keepdims=True)) & (
        pose_slopes != 0
    )

    def errors(unknowns: Array, stage: Array) -> Array:
        flat, controls = unknowns[:-2], Controls(steer=unknowns[-2], drive=unknowns[-1])
        rate = ravel_pytree(as_floats(traced_once(vehicle)(unravel(flat), controls, road)[0]))[0]
        x_rate, y_rate, yaw_rate = jax.jvp(pose, (flat,), (rate,))[1]
        turning = yaw_rate - stage * curvature * jnp.sign(speed) * jnp.hypot(x_rate, y_rate)
        pace = vehicle.motion(unravel(flat)).vx - speed
        return jnp.append(jnp.where(is_pose.any(0), flat - first, rate), jnp.stack([turning, pace]))

    guess, whole = jnp.append(first, jnp.zeros(2)), jnp.ones(())
    equations = staged(errors, "the steady state", guess, whole)
    sizes = jax.lax.stop_gradient(1 + jnp.abs(guess)).at[-1].set(TYPICAL_TORQUE)

    def solve_linear(function: Callable, right: Array) -> Array:
        return matmul(_inverse(jax.jacfwd(function)(right), sizes)[0], right)

    unknowns, error = jax.lax.custom_root(
        lambda x: equations(x, whole),
        guess,
        lambda _, x: _search(equations, x, sizes),
        solve_linear,
        has_aux=True,
    )
    controls = Controls(steer=unknowns[-2], drive=unknowns[-1])
    actuators = vehicle.lag.settled(controls)
    state = State(vehicle=unravel(unknowns[:-2]), driver=None, actuators=actuators)
    outputs = derivative(vehicle, state, controls, road)[1]
    ok = (error < TOLERANCE[guess.dtype.name]) & (jnp.abs(controls.steer) < np.pi / 2)
    ok &= ~vehicle.events(outputs).get("rollover", jnp.array(False))
    state, controls, outputs = jax.tree.map(partial(only_if, ok), (state, controls, outputs))
    return Trim(state=state, controls=controls, outputs=outputs, ok=ok)


def _search(equations: Callable, guess: Array, sizes: Array) -> tuple[Array, Array]:
    """The root by Newton's method, and the error that is left.

    Central differences serve as well as the exact Jacobian here, and compile far sooner.
    """
    count, nudges = len(guess), sizes * jnp.finfo(guess.dtype).eps ** 0.5
    probes = jnp.concatenate([jnp.diag(nudges), -jnp.diag(nudges), jnp.zeros((1, count))])

    def newton(unknowns: Array, stage: Array) -> tuple[Array, Array]:
        errors = jax.vmap(lambda probe: equations(unknowns + probe, stage))(probes)
        jacobian = (errors[:count] - errors[count:-1]).T / (2 * nudges[None])
        inverse, scales = _inverse(jacobian, sizes)
        return unknowns - matmul(inverse, errors[-1]), jnp.abs(errors[-1] / scales).max()

    unknowns, errors = jax.lax.scan(newton, guess, jnp.array(STAGES, guess.dtype))
    return unknowns, errors[-2:].max()


def _inverse(jacobian: Array, sizes: Array) -> tuple[Array, Array]:
    """An inverse that does not depend on units, and the size of each equation.

    It is a pseudoinverse, since steering does nothing to a vehicle that cannot turn.
    """
    scaled = jacobian * sizes[None]
    rows = jnp.abs(scaled).max(1)
    rows = jnp.where(rows > 0, rows, 1.0)
    inverse = jnp.linalg.pinv(scaled / rows[:, None], rtol=jnp.finfo(scaled.dtype).eps)
    return sizes[:, None] * inverse / rows[None], rows
