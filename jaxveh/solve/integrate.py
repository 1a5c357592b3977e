"""The loop that takes a system through time."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jaxtyping import Array

from jaxveh.compiler.staging import compiled
from jaxveh.solve.excursions import Excursions
from jaxveh.solve.method import Method
from jaxveh.solve.roughness import either
from jaxveh.solve.run import Run, Status
from jaxveh.solve.stability import Watch, verdict
from jaxveh.solve.system import State, System, in_precision
from jaxveh.solve.tick import Tick
from jaxveh.vehicles.base import Motion, Outputs


class _Progress(NamedTuple):
    """What one tick hands to the next."""

    ticks: Array
    state: State
    remainder: Array
    watch: Watch
    excursions: Excursions
    times: dict[str, Array]


@eqx.filter_jit
def integrate(system: System, start: Motion | State | None, method: Method, samples: int) -> Run:
    """The run from `start`, over this many output intervals."""
    roll_out = compiled(lambda: _roll_out(in_precision(system), start, method, samples), "the run")
    outputs, status, state = roll_out()
    return Run(
        t=method.ticks_per_sample * jnp.arange(samples + 1, dtype=float) * method.tick,
        outputs=outputs,
        status=status,
        final_state=state,
        units=tuple(system.units_of(outputs).items()),
    )


def _roll_out(
    system: System, start: Motion | State | None, method: Method, samples: int
) -> tuple[Outputs, Status, State]:
    """The outputs, the status, and the final state."""
    state, ticks = system.initial_state(start), samples * method.ticks_per_sample
    zero, flat = jnp.zeros(()), ravel_pytree(state)[0]
    one_tick = Tick(system, state, method)

    def tick(now: _Progress, _: None) -> tuple[_Progress, Outputs]:
        t = now.ticks.astype(float) * method.tick
        seen, after, remainder, steps = one_tick(t, now.state, now.remainder)
        state, outputs, events, amounts = seen
        times = {
            name: jnp.minimum(time, jnp.where(events[name], t, jnp.inf))
            for name, time in now.times.items()
        }
        # The last tick is only there for its outputs. No model holds beyond a rollover.
        ended = (now.ticks == ticks) | (times.get("rollover", jnp.inf) < jnp.inf)
        state, watch = either(ended, state, after), now.watch.after(t, steps, ended, method)
        excursions = now.excursions.after(t, method.tick, amounts, ended)
        return _Progress(now.ticks + 1, state, remainder, watch, excursions, times), outputs

    def tick_until_end(now: _Progress, _: None) -> tuple[_Progress, None]:
        return either(now.ticks > ticks, now, tick(now, None)[0]), None

    @jax.checkpoint
    def sample(now: _Progress, _: None) -> tuple[_Progress, Outputs]:
        if method.ticks_per_sample == 1:
            return tick(now, None)
        outputs = one_tick.observe(now.ticks.astype(float) * method.tick, now.state).outputs
        return jax.lax.scan(tick_until_end, now, length=method.ticks_per_sample)[0], outputs

    *_, events, amounts = jax.eval_shape(one_tick.observe, zero, state)
    unseen = Watch.start(flat), Excursions.none(amounts), dict.fromkeys(events, zero + jnp.inf)
    first = _Progress(jnp.int32(0), state, jnp.zeros_like(flat), *unseen)
    last, outputs = jax.lax.scan(sample, first, length=samples + 1)
    end = zero + ticks * method.tick, ravel_pytree(last.state)[0]
    status = _status(last, list(amounts), *verdict(one_tick.rate, flat, end, last.watch, method))
    return outputs, status, system.handed_out(end[0], last.state)


def _status(last: _Progress, quantities: list[str], unstable: Array, step: Array) -> Status:
    """What an unstable step does to a vehicle is no event, and may come before the step is seen."""
    failures = {"diverged": last.times["diverged"], "step_too_large": unstable}
    lost = jnp.where(unstable < jnp.inf, 0.0, failures["diverged"])
    times = {name: jnp.where(time < lost, time, jnp.inf) for name, time in last.times.items()}
    if not quantities:
        return Status(times | failures, step)
    times["tire_extrapolated"], greatest = last.excursions.counted(before=lost)
    return Status(times | failures, step, dict(zip(quantities, greatest, strict=True)))
