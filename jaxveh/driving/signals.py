"""Functions of time, which can stand in for any parameter."""

from typing import final

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from jaxveh.errors import InputError
from jaxveh.numerics import sin, smooth_step
from jaxveh.params import (
    INHERITED,
    POSITIVE,
    AbstractSignal,
    Parameter,
    check_constant,
    param,
)
from jaxveh.plausible import DURATION


class AbstractShape(AbstractSignal):
    """A signal that is given by numbers alone. Each of its levels is one number, or a row."""

    def __check_init__(self) -> None:
        check_constant(self)
        rows = {name: value.shape for name, value in vars(self).items() if value.ndim}
        if len(set(rows.values()) - {(1,)}) > 1:
            raise InputError(f"{' and '.join(rows)} must have the same shape")


@final
class Step(AbstractShape):
    """Moves smoothly from `initial` to `final` over `rise_time`, from the time `start`."""

    final: Parameter = param(unit=INHERITED, shape=None)
    initial: Parameter = param(0.0, INHERITED, shape=None)
    start: Parameter = param(0.0, "s")
    rise_time: Parameter = param(0.1, "s", POSITIVE, plausible=DURATION)

    def __call__(self, t: ArrayLike) -> Array:
        done = smooth_step((t - self.start) / self.rise_time)
        return self.initial + (self.final - self.initial) * done

    def _extremes(self, duration: float) -> ArrayLike:
        return np.append(self.initial, self.final)


@final
class Ramp(AbstractShape):
    """Grows from `initial` by `slope` every second, from the time `start`."""

    slope: Parameter = param(unit=f"{INHERITED}/s", shape=None)
    initial: Parameter = param(0.0, INHERITED, shape=None)
    start: Parameter = param(0.0, "s")

    def __call__(self, t: ArrayLike) -> Array:
        return self.initial + self.slope * jnp.maximum(t - self.start, 0)

    def _extremes(self, duration: float) -> ArrayLike:
        return np.append(
            self.initial, self.initial + self.slope * np.maximum(duration - self.start, 0)
        )


@final
class Sine(AbstractShape):
    """Swings about `mean`, from the time `start`."""

    amplitude: Parameter = param(unit=INHERITED, shape=None)
    frequency: Parameter = param(unit="Hz", plausible=(-200.0, 200.0))
    mean: Parameter = param(0.0, INHERITED, shape=None)
    start: Parameter = param(0.0, "s")

    def __call__(self, t: ArrayLike) -> Array:
        phase = 2 * np.pi * self.frequency * jnp.maximum(t - self.start, 0)
        return self.mean + self.amplitude * sin(phase)

    def _extremes(self, duration: float) -> ArrayLike:
        return np.append(self.mean + self.amplitude, self.mean - self.amplitude)


@final
class Gust(AbstractShape):
    """Rises from `mean` to `peak` at the time `start`, and falls back `duration` later."""

    peak: Parameter = param(unit=INHERITED, shape=None)
    mean: Parameter = param(0.0, INHERITED, shape=None)
    start: Parameter = param(1.0, "s")
    duration: Parameter = param(1.0, "s", POSITIVE)
    rise_time: Parameter = param(0.2, "s", POSITIVE, plausible=DURATION)

    def __call__(self, t: ArrayLike) -> Array:
        risen = smooth_step((t - self.start) / self.rise_time)
        fallen = smooth_step((t - self.start - self.duration) / self.rise_time)
        return self.mean + (self.peak - self.mean) * (risen - fallen)

    def _extremes(self, duration: float) -> ArrayLike:
        return np.append(self.mean, self.peak)


@final
class Series(AbstractSignal):
    """Straight lines between `values` at `times`, held past the ends. A value may be a row."""

    times: Parameter = param(unit="s", shape=(-1,))
    values: Parameter = param(unit=INHERITED, shape=None)

    def __check_init__(self) -> None:
        check_constant(self)
        if self.values.shape[:1] != self.times.shape or not len(self.times):
            raise InputError("values must have one entry for each of the times")
        if isinstance(self.times, np.ndarray) and (np.diff(self.times) <= 0).any():
            raise InputError("times must increase")

    def __call__(self, t: ArrayLike) -> Array:
        if self.values.ndim == 1:
            return jnp.interp(t, self.times, self.values)
        return jax.vmap(lambda column: jnp.interp(t, self.times, column), 1)(self.values)

    def _extremes(self, duration: float) -> ArrayLike:
        return self.values
