"""The loop that takes a system through time, by diffrax."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import diffrax
import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxveh.errors import InputError
from jaxveh.params import Tree, Value, at_time
from jaxveh.solve.run import Run, Status
from jaxveh.solve.staging import fused, staged
from jaxveh.solve.stepping import RK4, EveryStep, WatchedSteps
from jaxveh.solve.system import State, System, in_precision
from jaxveh.vehicles.base import Motion, Outputs

DEFAULT_STEP = 0.005
DEFAULT_INTERVAL = 0.01
MAX_STEPS = 100_000_000  # In one run: nearly six days at the default step.
MAX_STEPS_PER_TICK = 20  # Over many more, rounding would keep the last from the tick's end.
ADAPTIVE_STEPS = 256  # The most that an adaptive controller may take for each fixed step.

# A jolt makes a few steps rough; an unstable step keeps them so. Each rough step adds one to a
# run's strain, each smooth one takes a little off, and past the limit the run has failed.
STRAIN_LIMIT, STRAIN_RELIEF = 20.0, 0.25


class Method(NamedTuple):
    """How a run is integrated: in ticks, between which events are seen and a driver may jump."""

    tick: float
    steps_per_tick: int
    ticks_per_sample: int
    solver: diffrax.AbstractSolver
    controller: diffrax.AbstractStepSizeController | None
    adjoint: diffrax.AbstractAdjoint | None

    def samples(self, duration: float) -> int:
        """How many output intervals cover a duration."""
        samples = count(seconds("duration", duration), self.tick * self.ticks_per_sample)
        if samples * self.ticks_per_sample * self.steps_per_tick > MAX_STEPS:
            raise InputError(
                f"a run is limited to {MAX_STEPS:,} steps; shorten it or lengthen the step"
            )
        return samples


def choose_method(
    step: float,
    interval: float | None,
    period: float | None = None,
    solver: diffrax.AbstractSolver | None = None,
    controller: diffrax.AbstractStepSizeController | None = None,
    adjoint: diffrax.AbstractAdjoint | None = None,
) -> Method:
    """Ticks and steps that meet both the output interval and the driver's period."""
    step = seconds("step", step)
    interval = max(DEFAULT_INTERVAL, step) if interval is None else seconds("interval", interval)
    tick = _tick(interval, period)
    steps = count(tick, step)
    if controller is None:
        tick, steps = _shortened(tick, steps)
    solver = RK4() if solver is None else solver
    return Method(tick, steps, count(interval, tick), solver, controller, adjoint)


def seconds(name: str, value: Any) -> float:
    """A span of time that sets the size of a run."""
    if isinstance(value, jax.core.Tracer) or np.ndim(value) or isinstance(value, str | None):
        raise InputError(f"{name} sets the size of the run, so it must be a plain number")
    if not 0 < value < math.inf:
        raise InputError(f"{name} must be positive, not {value}")
    return float(value)


def count(whole: float, part: float) -> int:
    """How many parts cover the whole, not counting a sliver left by rounding."""
    return max(1, math.ceil(whole / part - 1e-6))


def _tick(interval: float, period: float | None) -> float:
    if period is None:
        return interval
    short, long = sorted((interval, period))
    if not math.isclose(count(long, short) * short, long):
        raise InputError(
            f"the driver's period ({period} s) and the output interval ({interval} s) must be "
            "whole multiples of one another; pass another `interval`"
        )
    return short


def _shortened(tick: float, steps: int) -> tuple[float, int]:
    """An equal part of a tick and of its steps, short enough not to miss brief events."""
    most = min(max(1, int(DEFAULT_INTERVAL * steps / tick + 1e-6)), MAX_STEPS_PER_TICK)
    kept = max(each for each in range(1, most + 1) if steps % each == 0)
    return tick / (steps // kept), kept


def _rate(elapsed: Value, state: State, args: tuple[Callable, Array]) -> State:
    rate, t = args
    return rate(t + elapsed, state)


def advance(rate: Callable, t: Array, state: State, method: Method) -> tuple[State, Array]:
    """The state one tick later, and the number of rough steps on the way."""
    fixed = method.controller is None
    solution = diffrax.diffeqsolve(
        diffrax.ODETerm(_rate),
        method.solver,
        t0=0.0,  # Time within the tick, which float32 resolves however long the run is.
        t1=method.tick,
        dt0=method.tick / method.steps_per_tick,
        y0=state,
        args=(rate, t),
        saveat=diffrax.SaveAt(t1=True, controller_state=fixed),
        stepsize_controller=method.controller or WatchedSteps(),
        adjoint=method.adjoint or (EveryStep() if fixed else diffrax.RecursiveCheckpointAdjoint()),
        max_steps=method.steps_per_tick * (1 if fixed else ADAPTIVE_STEPS),
        throw=False,
    )
    rough = solution.controller_state if fixed else 0.0
    rough = jnp.where(solution.result == diffrax.RESULTS.successful, rough, jnp.inf)
    return jax.tree.map(lambda saved: saved[0], solution.ys), rough


def _either(first: Array, one: Tree, other: Tree) -> Tree:
    return jax.tree.map(lambda a, b: jnp.where(first, a, b), one, other)


@eqx.filter_jit
def integrate(system: System, start: Motion | State | None, method: Method, samples: int) -> Run:
    """The run from `start`, over this many output intervals."""
    system = in_precision(system)
    state = fused(system.initial_state)(start)
    ticks = samples * method.ticks_per_sample
    # An unstable step can throw a vehicle over, and so end the run, before the strain builds up.
    long_steps = method.tick / method.steps_per_tick > 1.001 * DEFAULT_STEP
    at_rollover = 0.0 if long_steps else STRAIN_LIMIT / 4

    def watch(t: Array, state: State, strain: Array) -> tuple[Outputs, dict[str, Array]]:
        outputs = system.outputs(t, state)
        size = sum(jnp.sum(jnp.abs(leaf)) for leaf in jax.tree.leaves(state))
        events = at_time(system.vehicle, t).events(outputs)
        unstable = strain > jnp.where(events.get("rollover", False), at_rollover, STRAIN_LIMIT)
        return outputs, events | {"diverged": ~jnp.isfinite(size), "step_too_large": unstable}

    zero = jnp.zeros(())
    rate = staged(lambda t, state: system(t, state)[0], zero, state)
    observe = staged(watch, zero, state, zero)

    def tick(carry: tuple, index: Array) -> tuple[tuple, Outputs]:
        state, strain, times = carry
        t = index * method.tick
        state = system.update(t, state)
        outputs, events = observe(t, state, strain)
        times = {
            name: jnp.minimum(times[name], jnp.where(events[name], t, jnp.inf)) for name in times
        }
        after, rough = advance(rate, t, state, method)
        # The last tick is only there for its outputs. No model holds beyond a rollover.
        ended = (index == ticks) | (times.get("rollover", jnp.inf) < jnp.inf)
        state = fused(_either)(ended, state, after)
        relief = STRAIN_RELIEF * (method.steps_per_tick - rough)
        strain = jnp.where(ended, 0.0, jnp.maximum(strain + rough - relief, 0))
        return (state, strain, times), outputs

    def tick_until_end(carry: tuple, index: Array) -> tuple[tuple, Outputs]:
        after, outputs = tick(carry, index)
        return fused(_either)(index > ticks, carry, after), outputs

    @jax.checkpoint
    def sample(carry: tuple, first: Array) -> tuple[tuple, Outputs]:
        if method.ticks_per_sample == 1:
            return tick(carry, first)
        indices = first + jnp.arange(method.ticks_per_sample, dtype=float)
        carry, outputs = jax.lax.scan(tick_until_end, carry, indices)
        return carry, {name: series[0] for name, series in outputs.items()}

    names, events = jax.eval_shape(observe, zero, state, zero)
    never = dict.fromkeys(events, zero + jnp.inf)
    firsts = method.ticks_per_sample * jnp.arange(samples + 1, dtype=float)
    (state, _, times), outputs = jax.lax.scan(sample, (state, zero, never), firsts)
    return Run(
        t=firsts * method.tick,
        outputs=outputs,
        status=Status(times),
        final_state=state,
        units=tuple(system.units_of(names).items()),
    )
