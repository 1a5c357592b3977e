"""How a run is cut into samples, ticks and steps, and what integrates them."""

import math
from typing import NamedTuple, TypeAlias, cast

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Scalar

from jaxveh.errors import InputError

Seconds: TypeAlias = float | Scalar

DEFAULT_STEP = 0.005
DEFAULT_INTERVAL = 0.01
MAX_STEPS = 100_000_000  # In one run: nearly six days at the default step.
MAX_STEPS_PER_TICK = 20  # Over many more, rounding would keep the last from the tick's end.


class Method(NamedTuple):
    """How a run is integrated: in ticks, between which events are seen and a driver may jump."""

    tick: float
    steps_per_tick: int
    ticks_per_sample: int
    solver: diffrax.AbstractSolver | None
    controller: diffrax.AbstractStepSizeController | None
    adjoint: diffrax.AbstractAdjoint | None

    @property
    def fixed(self) -> bool:
        """Whether every step has the same length."""
        return self.controller is None

    @property
    def step(self) -> float:
        """The length of a fixed step, or of the first that a controller tries."""
        return self.tick / self.steps_per_tick

    def scaled(self, share: Scalar | None) -> "Method":
        """With the same number of ticks and steps, each this share of its length."""
        return self if share is None else self._replace(tick=cast(float, self.tick * share))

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
    interval: Seconds | None,
    period: float | None = None,
    solver: diffrax.AbstractSolver | None = None,
    controller: diffrax.AbstractStepSizeController | None = None,
    adjoint: diffrax.AbstractAdjoint | None = None,
    jumps: bool = False,
) -> Method:
    """Ticks and steps that meet both the output interval and the driver's period.

    Under a controller, ticks are kept short only if a part's state `jumps`.
    """
    if isinstance(adjoint, diffrax.ImplicitAdjoint):
        raise InputError("ImplicitAdjoint is for steady states, which `trim` finds; pass another")
    if isinstance(controller, diffrax.ConstantStepSize):
        controller = None
    step = seconds("step", step)
    interval = max(DEFAULT_INTERVAL, step) if interval is None else seconds("interval", interval)
    tick = _tick(interval, period)
    steps = count(tick, step)
    if controller is None or jumps:
        tick, steps = _shortened(tick, steps)
    return Method(tick, steps, count(interval, tick), solver, controller, adjoint)


def method_of_step(
    step: float, interval: Seconds | None, max_interval: float | None, period: float | None
) -> tuple[Method, Scalar | None]:
    """The method for one interval; or for `max_interval`, with the share of that to be taken."""
    traced = isinstance(interval, jax.core.Tracer)
    if max_interval is None:
        if traced:
            raise InputError("a traced interval needs max_interval, which sets the number of steps")
        method, share = choose_method(step, interval, period), None
    else:
        if period is not None:
            raise InputError("a driver with a sample period needs a plain interval, and no maximum")
        longest = seconds("max_interval", max_interval) * (1 + 1e-6)  # For float32's rounding.
        if interval is None or isinstance(interval, str) or np.ndim(interval):
            raise InputError("with max_interval, interval must be one number")
        if not (traced or 0 <= interval <= longest):
            raise InputError(f"interval must be from 0 to max_interval, not {interval:g}")
        length = jnp.asarray(interval, float)
        method = choose_method(step, max_interval)
        share = length * jnp.where((length >= 0) & (length <= longest), 1 / max_interval, jnp.nan)
    method.samples(method.tick)  # Refuses too many steps.
    return method, share


def seconds(name: str, value: Seconds) -> float:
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
