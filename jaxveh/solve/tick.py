"""The one tick that every run, step and discrete model is made of."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float, Scalar

from jaxveh.compiler.staging import staged
from jaxveh.params import at_time
from jaxveh.part import Outputs
from jaxveh.solve.method import Method
from jaxveh.solve.roughness import Steps
from jaxveh.solve.solvers import advance
from jaxveh.solve.system import State, System
from jaxveh.vehicles.wiring import states_of


class Observation(NamedTuple):
    """A system at one instant: its state after any jumps, and what can be seen of that."""

    state: State
    outputs: Outputs
    events: dict[str, Array]
    excursions: Outputs


class Ticked(NamedTuple):
    """What was seen as a tick began; the state and its remainder at the end; and the steps."""

    seen: Observation
    state: State
    remainder: Float[Array, " states"]
    steps: Steps


class Tick:
    """A pure function that makes a system's jumps, observes it, and integrates it over one tick.

    Make it under `jit` and outside the loop that calls it: what depends on parameters alone is
    worked out here, once. Unless it is `observed`, outputs and events are empty, and cost nothing.

    Attributes:
        rate: Of the flat state, from the time and that state.
        observe: The `Observation`, from the time and the state.
    """

    def __init__(self, system: System, like: State, method: Method, observed: bool = True) -> None:
        equations = jax.jit(lambda t, state: system(t, state))  # Traced once, for both uses.
        zero, (flat, unravel) = jnp.zeros(()), ravel_pytree(like)

        def rate(t: Scalar, y: Array) -> Array:
            return ravel_pytree(equations(t, unravel(y))[0])[0]

        def observe(t: Scalar, state: State) -> Observation:
            state = system.update(t, state)
            if not observed:
                return Observation(state, {}, {}, {})
            return observation(system, t, state, equations(t, state)[1])

        self.method, self._declared = method, states_of(system.vehicle)
        self.rate = staged(rate, "the model's rate", zero, flat)
        self.observe = staged(observe, "the outputs" if observed else "the jumps", zero, like)

    def __call__(self, t: Scalar, state: State, remainder: Float[Array, " states"]) -> Ticked:
        seen = self.observe(t, state)
        state, remainder, steps = advance(self.rate, t, seen.state, remainder, self.method)
        # A state's rate is zero beyond a bound, but the step that reaches one overshoots it.
        parts = {name: each.clipped(state.parts[name]) for name, each in self._declared.items()}
        return Ticked(seen, dataclasses.replace(state, parts=parts), remainder, steps)

    def over_interval(
        self, t: Scalar, state: State, remainder: Float[Array, " states"]
    ) -> tuple[State, Float[Array, " states"], Observation]:
        """The state and remainder one sample later; and the end, with every event on the way."""

        def tick(carry: tuple, index: Scalar) -> tuple[tuple, None]:
            state, remainder, events = carry
            after = self(t + self.method.tick * index, state, remainder)
            return (after.state, after.remainder, _any(events, after.seen.events)), None

        count = self.method.ticks_per_sample
        unseen = dict.fromkeys(jax.eval_shape(self.observe, t, state).events, jnp.array(False))
        first, indices = (state, remainder, unseen), jnp.arange(count, dtype=float)
        state, remainder, events = jax.lax.scan(tick, first, indices)[0]
        end = self.observe(t + self.method.tick * count, state)
        return state, remainder, end._replace(events=_any(events, end.events))


def _any(one: dict[str, Array], other: dict[str, Array]) -> dict[str, Array]:
    return jax.tree.map(jnp.logical_or, one, other)


def observation(system: System, t: Scalar, state: State, outputs: Outputs) -> Observation:
    """The vehicle's outputs at a state, with the driver's, and the events that they show."""
    outputs = system.driver_outputs(t, state) | outputs
    size = sum(jnp.sum(jnp.abs(leaf)) for leaf in jax.tree.leaves(state))
    vehicle = at_time(system.vehicle, t)
    events = vehicle.events(outputs) | {"diverged": ~jnp.isfinite(size)}
    return Observation(state, outputs, events, vehicle.excursions(outputs))
