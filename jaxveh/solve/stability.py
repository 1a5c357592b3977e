"""Whether a run's step was stable, and the step that would be.

An explicit step is unstable once it is too long for the model's fastest mode. That mode is measured
at the start, at the end, and at the roughest step, which is where a stop or a contact shows itself.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, cast

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxveh.solve.method import Method
from jaxveh.solve.roughness import WILD, Step, Steps, either

# A jolt makes a few steps rough; a mode that the step cannot follow keeps them so. Each rough step
# adds one to a leaky count, and each smooth one takes a little off.
MOST_ROUGH, LEAK = 20.0, 0.25
FAINT, LOUD, LASTING = 0.01, 0.04, 40  # Levels of chatter, and the steps in a row that it may take.
ENDING = 6  # Steps of faint chatter at the end of a run.
HARMFUL = 15.0  # The roughness of one step.
INEXACT, LOST = 0.05, 0.5  # A mode's error in one step, over its decay in that step.
RK4_LIMIT = 2.785  # The most that the step times the rate of a decaying mode may be.
# The same product, for a step that is to be suggested: as shares of the solver's limit. A mode that
# rings has to be followed, and one that decays has only to be stable.
RINGING, DECAYING = 0.14, 0.5
ITERATIONS = 12
NUDGE = {"float32": 1e-4, "float64": 1e-7}  # Of a state, for a finite difference.
# These go evenly into the usual intervals.
ROUND_STEPS = [float(f"{digit}e{power}") for power in range(-10, 0) for digit in (1, 2, 5)]
FARTHER = 4.0  # A nudge this much larger tells a slope from a jump.


class Watch(NamedTuple):
    """What is kept of a run's steps.

    Attributes:
        rough_count: The leaky count of the rough steps, and of the very rough.
        chatter: How many steps in a row have chattered faintly, and how many loudly. Like the
            other counts, each stays once it has passed its limit.
        onset: The time of the first rough step or lasting chatter, or infinity.
        suspect: The roughest step that began from a sound state.
        wild: Whether the latest tick had a wild step.
    """

    rough_count: Array
    chatter: Array
    onset: Array
    suspect: Step
    wild: Array

    @classmethod
    def start(cls, y: Array) -> "Watch":
        """Before the first step from `y`."""
        zero, both = jnp.zeros(()), jnp.zeros(2)
        suspect = Step(zero, zero, jax.lax.stop_gradient(y))
        return cls(both, both, zero + jnp.inf, suspect, jnp.array(False))

    @property
    def failed(self) -> Array:
        """Whether the steps have failed, whatever the modes are."""
        return (self.rough_count[1] > MOST_ROUGH) | (self.chatter[1] > LASTING)

    def after(self, t: Array, seen: Steps, ended: Array, method: Method) -> "Watch":
        """After the tick from `t`. It does not count if the run had `ended`."""
        rough, roughness = jnp.where(ended, 0.0, seen.rough), seen.roughest.roughness
        count = self.rough_count + (1 + LEAK) * rough - LEAK * method.steps_per_tick
        chattering = ~ended & _is_explicit(method) & (seen.chatter > jnp.array([FAINT, LOUD]))
        kept = ended | (self.chatter > LASTING)
        chatter = jnp.where(chattering, self.chatter + method.steps_per_tick, kept * self.chatter)
        troubled = (rough[0] > 0) | (chatter[0] > LASTING)
        rougher = ~(ended | self.wild | self.failed) & (roughness >= self.suspect.roughness)
        return Watch(
            rough_count=jnp.where(
                self.rough_count > MOST_ROUGH, self.rough_count, jnp.maximum(count, 0)
            ),
            chatter=chatter,
            onset=jnp.minimum(self.onset, jnp.where(troubled, t, jnp.inf)),
            suspect=either(rougher, seen.roughest, self.suspect),
            wild=roughness == WILD,
        )


def step_failure(
    rate: Callable, start: Array, end: tuple[Array, Array], watch: Watch, method: Method
) -> tuple[Array, Array]:
    """The time from which the step failed, or infinity; and a step that would do, or NaN.

    `start` is the first flat state, and `end` the last time and state.
    """
    suspect, (faint, loud) = watch.suspect, watch.chatter

    def probe(slope: Array, place: Array) -> tuple[Array, Mode]:
        # A contact may begin within the suspect step, so look at where that leads too.
        ahead = suspect.t + method.step, suspect.y + method.step * slope
        at = jnp.zeros(()), start
        for index, other in enumerate(((suspect.t, suspect.y), ahead, end), start=1):
            at = either(place == index, other, at)
        return _fastest_mode(rate, *at)

    modes = jax.lax.scan(probe, jnp.zeros_like(start), jnp.arange(4))[1]
    # After a wild step, the end may be a state that no vehicle has.
    real = modes.linear & (jnp.array([True, True, True, False]) | (suspect.roughness < WILD))
    limit = stability_limit(method.solver)
    order = 4 if method.solver is None else method.solver.order(diffrax.ODETerm(rate)) or 1
    reach = jnp.where(real & _is_explicit(method), modes.rate * method.step, 0)
    unstable, errors = reach > limit, reach**order / (math.factorial(order + 1) * modes.damping)
    # Neither sign is enough alone. A rough road gives a sound vehicle rough steps, and a brake
    # that takes hold passes through an unstable state.
    failed = (
        watch.failed
        | ((watch.rough_count[0] > MOST_ROUGH) & (errors > INEXACT).any())
        | ((suspect.roughness > HARMFUL) & (unstable | (errors > LOST))[:3].any())
        | ((faint > LASTING) & unstable.any())
        | ((faint >= ENDING) & unstable[3])
    )
    since = jnp.where(unstable[0], 0.0, jnp.minimum(watch.onset, suspect.t))

    steps = limit * (RINGING + (DECAYING - RINGING) * modes.damping**4) / modes.rate
    step = jnp.where(real, steps, jnp.inf).min()
    # Chatter with no mode to blame is on a jump, where the error is in proportion to the step.
    on_jump = (loud > LASTING) & (step > method.step)
    shorter = jnp.where(on_jump, suspect.roughness / LOUD, jnp.sqrt(suspect.roughness))
    shorter = jnp.where(unstable.any(), 2, jnp.clip(shorter, 2, 100))
    step = jnp.where(failed, _round(jnp.minimum(step, method.step / shorter)), jnp.nan)
    return jax.lax.stop_gradient((jnp.where(failed, since, jnp.inf), step))


def _is_explicit(method: Method) -> bool:
    """Whether the steps can be unstable: an implicit solver's or a controller's cannot."""
    return method.fixed and not isinstance(method.solver, diffrax.AbstractImplicitSolver)


class Mode(NamedTuple):
    """The fastest mode at some state.

    Attributes:
        rate: The size of its eigenvalue [1/s].
        damping: Its damping ratio, from nearly zero to one.
        linear: False if it is only a jump in the equations, or their rounding.
    """

    rate: Array
    damping: Array
    linear: Array


def _fastest_mode(rate: Callable, t: Array, y: Array) -> tuple[Array, Mode]:
    """The state's rate, and its fastest mode by power iteration on finite differences.

    The model appears once, in one loop: unnudged, for each iteration, and then nudged farther.
    """
    nudge = NUDGE[y.dtype.name] * (1 + jnp.abs(y))

    def iterate(carry: tuple, row: tuple) -> tuple[tuple, tuple]:
        (slope, direction), (reach, turn) = carry, row
        found = rate(t, y + reach * nudge * direction)
        slope = jnp.where(reach > 0, slope, found)
        response = (found - slope) / nudge
        gain = jnp.sqrt(response @ response + 1e-12)
        turned = response / gain
        return (slope, jnp.where(turn, turned, direction)), (gain, turned @ direction)

    first = np.random.default_rng(0).normal(size=y.shape)
    reaches = jnp.array([0.0, *[1.0] * ITERATIONS, FARTHER])
    turns = jnp.array([False, *[True] * (ITERATIONS - 1), False, False])
    carry = jnp.zeros_like(y), jnp.asarray(first / np.linalg.norm(first), y.dtype)
    (slope, _), (gains, cosines) = jax.lax.scan(iterate, carry, (reaches, turns))
    # The gain of a mode that rings swings widely, so it is averaged under a smooth window.
    weights = np.pad(np.hanning(ITERATIONS), (2, 0))
    window = jnp.asarray(weights / weights.sum(), y.dtype)
    size = jnp.exp(window @ jnp.log(gains))
    # Three iterates in a row obey v₂ − 2 σ v₁ + size² v₀ = 0, where σ is the real part.
    real_parts = (gains[1:] * cosines[1:] + size**2 * cosines[:-1] / gains[:-1]) / 2
    damping = jnp.clip(-(window[2:] @ real_parts[1:]) / size, 1e-3, 1)
    return slope, Mode(size, damping, linear=gains[-1] > FARTHER / 2 * gains[-2])


def stability_limit(solver: diffrax.AbstractSolver | None) -> float:
    """The most that an explicit solver's step, times the rate of a decaying mode, may be."""
    if not isinstance(solver, diffrax.AbstractERK):
        return RK4_LIMIT if solver is None else 2.0  # Euler's.
    products, tableau = np.arange(0.01, 20, 0.01), cast(diffrax.ButcherTableau, solver.tableau)
    stages: list[np.ndarray] = []
    for row in [np.zeros(0), *tableau.a_lower, tableau.b_sol]:
        stages.append(1 - products * sum(a * stage for a, stage in zip(row, stages, strict=True)))
    return float(products[np.argmax(np.abs(stages[-1]) > 1)])


def _round(step: Array) -> Array:
    """Down to one of the `ROUND_STEPS`."""
    steps = jnp.asarray(ROUND_STEPS, float)
    return jnp.where(steps < 1.001 * step, steps, steps[0]).max()
