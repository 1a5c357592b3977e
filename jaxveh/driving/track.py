"""A line to drive along."""

from typing import NamedTuple, final

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxveh.errors import InputError
from jaxveh.numerics import hypot
from jaxveh.params import (
    POSITIVE,
    Model,
    OptionalParameter,
    Parameter,
    Range,
    Value,
    check_constant,
    param,
)

# Map coordinates, such as UTM, would leave float32 no digits for the vehicle's motion.
NEARBY = Range(-1e5, 1e5, "within 100 km of the origin (subtract the first point)")


class Point(NamedTuple):
    """A position, and the unit vector along the line there."""

    x: Array
    y: Array
    along_x: Array
    along_y: Array

    def offsets(self, x: Value, y: Value) -> tuple[Array, Array]:
        """How far another position lies ahead of this one, and to its left."""
        dx, dy = x - self.x, y - self.y
        return dx * self.along_x + dy * self.along_y, dy * self.along_x - dx * self.along_y


@final
class Track(Model):
    """A smooth line through points. An open one runs straight on past its ends.

    Attributes:
        x: The points' positions in earth axes.
        y: Likewise.
        speeds: The most speed at each point, if any.
        closed: Whether the last point leads back to the first, which is then not repeated.
    """

    x: Parameter = param(unit="m", within=NEARBY, shape=(-1,))
    y: Parameter = param(unit="m", within=NEARBY, shape=(-1,))
    speeds: OptionalParameter = param(None, "m/s", POSITIVE, shape=(-1,), plausible=(0.0, 115.0))
    closed: bool = eqx.field(default=False, static=True, kw_only=True)

    def __check_init__(self) -> None:
        check_constant(self)
        lengths = {len(each) for each in (self.x, self.y, self.speeds) if each is not None}
        if len(lengths) > 1 or len(self.x) < 3:
            raise InputError("x, y and any speeds must have the same length, of three or more")
        if isinstance(self.x, np.ndarray) and isinstance(self.y, np.ndarray):
            points = self.x + 1j * self.y
            chords = np.diff(np.append(points, points[0]) if self.closed else points)
            if (same := np.flatnonzero(np.abs(chords) < 1e-3)).size:
                first, second = same[0] + 1, (same[0] + 1) % len(points) + 1
                raise InputError(f"points {first} and {second} are the same; leave one out")

    @property
    def stations(self) -> Array:
        """The distance to each point along the chords, with the first again if closed."""
        return jnp.cumulative_sum(self._chords()[2], include_initial=True)

    @property
    def length(self) -> Array:
        """The sum of the chords."""
        return self.stations[-1]

    def point(self, distance: Value) -> Point:
        """The line at a distance from its start, on a cubic between the two nearest points."""
        index, share, beyond = self._locate(distance)
        dx, dy, chords = self._chords()
        position, direction = [], []
        for values, slopes in ((self.x, dx / chords), (self.y, dy / chords)):
            tangents = self._tangents(slopes)
            slope, first, last = slopes[index], tangents[index], tangents[index + 1]
            bend, twist = 3 * slope - 2 * first - last, first + last - 2 * slope
            direction.append(first + share * (2 * bend + 3 * share * twist))
            advance = chords[index] * share * (first + share * (bend + share * twist))
            position.append(jnp.asarray(values)[index] + advance + beyond * direction[-1])
        size = hypot(*direction)
        return Point(position[0], position[1], direction[0] / size, direction[1] / size)

    def nearest(self, x: Value, y: Value) -> Array:
        """The distance along the chords to the place nearest a position."""
        dx, dy, chords = self._chords()
        from_x, from_y = x - self.x[: len(dx)], y - self.y[: len(dx)]
        share = jnp.clip((from_x * dx + from_y * dy) / chords**2, 0, 1)
        index = jnp.argmin((from_x - share * dx) ** 2 + (from_y - share * dy) ** 2)
        return self.stations[index] + share[index] * chords[index]

    def speed_limit(
        self, distance: Value, top: Value, lateral: Value, longitudinal: Value
    ) -> tuple[Array, Array]:
        """The greatest speed within a top speed and two accelerations, and its rate in time."""
        dx, dy, chords = self._chords()
        (x_in, x_out), (y_in, y_out), (before, after) = map(
            self._either_side, (dx / chords, dy / chords, chords)
        )
        curvatures = 2 * hypot(x_out - x_in, y_out - y_in) / (before + after)
        squares = lateral / curvatures
        if self.speeds is not None:
            squares = jnp.minimum(squares, self._looped(self.speeds) ** 2)
        squares = jnp.minimum(squares, top**2)

        # v² may change by 2 a s. Around a loop, the laps before and after count too.
        reach, count = 2 * longitudinal * self.stations, len(squares)
        if self.closed:
            reach = jnp.concatenate([reach - reach[-1], reach, reach + reach[-1]])
            squares = jnp.tile(squares, 3)
        braking = jax.lax.cummin(squares + reach, reverse=True) - reach
        squares = jnp.minimum(braking, jax.lax.cummin(squares - reach) + reach)
        squares = squares[count : 2 * count] if self.closed else squares

        index, share, beyond = self._locate(distance)
        change = jnp.diff(squares)[index]
        rate = jnp.where(beyond == 0, change / (2 * chords[index]), 0.0)
        return jnp.sqrt(squares[index] + share * change), rate

    def _looped(self, values: Array) -> Array:
        return jnp.append(values, values[0]) if self.closed else jnp.asarray(values)

    def _chords(self) -> tuple[Array, Array, Array]:
        dx, dy = jnp.diff(self._looped(self.x)), jnp.diff(self._looped(self.y))
        return dx, dy, hypot(dx, dy)

    def _either_side(self, per_chord: Array) -> tuple[Array, Array]:
        """A value of the chord before each point, and of the one after."""
        padded = jnp.pad(per_chord, 1, "wrap" if self.closed else "edge")
        return padded[:-1], padded[1:]

    def _tangents(self, slopes: Array) -> Array:
        """At each point, the slope of the parabola through it and its neighbors."""
        (into, out), (before, after) = map(self._either_side, (slopes, self._chords()[2]))
        return (into * after + out * before) / (before + after)

    def _locate(self, distance: Value) -> tuple[Array, Array, Array]:
        """The chord at a distance, the share of it covered, and any distance past an end."""
        stations = self.stations
        if self.closed:
            within, beyond = distance % stations[-1], jnp.zeros(())
        else:
            within = jnp.where(distance < 0, 0.0, jnp.minimum(distance, stations[-1]))
            beyond = distance - within
        index = jnp.clip(jnp.searchsorted(stations, within, side="right") - 1, 0, len(stations) - 2)
        return index, (within - stations[index]) / jnp.diff(stations)[index], beyond
