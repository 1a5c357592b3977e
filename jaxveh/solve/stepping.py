"""The diffrax solver, step controller and adjoint that make a fixed-step run fast."""

import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar

import diffrax
import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxveh.params import Value
from jaxveh.solve.staging import fused

TOLERANCE = 5e-3  # A step is rough if a state's error exceeds this, times one plus its size.


class RK4(diffrax.AbstractSolver):
    """The classical Runge-Kutta method, with a second-order error estimate.

    The four stages are one loop, so that the model is compiled once.
    """

    term_structure: ClassVar = diffrax.AbstractTerm
    interpolation_cls: ClassVar = diffrax.LocalLinearInterpolation

    def order(self, terms: Any) -> int:
        return 4

    def init(self, terms: Any, t0: Value, t1: Value, y0: Any, args: Any) -> None:
        return None

    def func(self, terms: Any, t0: Value, y0: Any, args: Any) -> Any:
        return terms.vf(t0, y0, args)

    def step(
        self,
        terms: Any,
        t0: Value,
        t1: Value,
        y0: Any,
        args: Any,
        solver_state: Any,
        made_jump: Any,
    ) -> tuple[Any, Any, Any, None, Any]:
        step = t1 - t0

        def add(tree: Any, weight: Array, slope: Any) -> Any:
            return jax.tree.map(lambda y, k: y + weight * k, tree, slope)

        @fused
        def stage(carry: Any, row: tuple) -> tuple[Any, None]:
            (slope, change, error), (reach, weight, error_weight) = carry, row
            slope = terms.vf(t0 + reach, add(y0, reach, slope), args)
            return (slope, add(change, weight, slope), add(error, error_weight, slope)), None

        sixths = (0, 3, 3, 6), (1, 2, 2, 1), (1, -1, -1, 1)
        tableau = tuple(step * (jnp.array(each, float) / 6) for each in sixths)
        zero = jax.tree.map(jnp.zeros_like, y0)
        (_, change, error), _ = jax.lax.scan(stage, (zero, zero, zero), tableau)
        y1 = jax.tree.map(jnp.add, y0, change)
        return y1, error, {"y0": y0, "y1": y1}, None, diffrax.RESULTS.successful


class WatchedSteps(diffrax.AbstractStepSizeController):
    """Fixed steps. Its state is how many of them the solver's error estimate found rough."""

    def wrap(self, direction: Any) -> "WatchedSteps":
        return self

    def init(
        self, terms: Any, t0: Value, t1: Value, y0: Any, dt0: Value, args: Any, *_: Any, **__: Any
    ) -> tuple[Array, Array]:
        return t0 + dt0, jnp.zeros(())

    def adapt_step_size(
        self,
        t0: Value,
        t1: Value,
        y0: Any,
        y1_candidate: Any,
        args: Any,
        y_error: Any,
        error_order: Any,
        controller_state: Array,
    ) -> tuple[bool, Array, Array, bool, Array, Any]:
        rough = jnp.array(False)
        if y_error is not None:
            for error, y in zip(jax.tree.leaves(y_error), jax.tree.leaves(y0), strict=True):
                rough |= jnp.any(jnp.abs(error) > TOLERANCE * (1 + jnp.abs(y)))
        return True, t1, 2 * t1 - t0, False, controller_state + rough, diffrax.RESULTS.successful


class EveryStep(diffrax.AbstractAdjoint):
    """Takes exactly `max_steps` steps in a `scan`, which JAX differentiates in both modes."""

    def loop(self, **options: Any) -> Any:  # type: ignore[override]
        def scan(_: Callable, body: Callable, state: Any, *, max_steps: int, **__: Any) -> Any:
            return jax.lax.scan(lambda each, _: (body(each), None), state, length=max_steps)[0]

        for unused in ("throw", "passed_solver_state", "passed_controller_state"):
            del options[unused]
        solver = options["solver"]
        if isinstance(solver, diffrax.AbstractRungeKutta) and solver.scan_kind is None:
            # The default loop over its stages has no forward mode.
            options["solver"] = dataclasses.replace(solver, scan_kind="bounded")
        return self._loop(**options, inner_while_loop=None, outer_while_loop=scan)
