"""Wheel loads of a rigid body on three or more wheels."""

import functools
import itertools
from collections.abc import Sequence

import jax.numpy as jnp
from jaxtyping import Array

from jaxveh.errors import InputError
from jaxveh.params import Value
from jaxveh.parts.running_gear import Corner

CAR = [(True, "left"), (True, "right"), (False, "left"), (False, "right")]
IN_LINE = 1e-3  # Three wheels whose triangle is this small a share of the largest hold nothing up.


def coplanar_loads(
    corners: Sequence[Corner], total: Array, moment_x: Value, moment_y: Value
) -> list[Array]:
    """Loads Q = A + B x + C y with ΣQ = total, ΣQ x = moment_x and ΣQ y = moment_y.

    A wheel whose load would be negative lifts, and the others meet the same sums. Where they
    cannot, the body tips, and only ΣQ holds.
    """
    x, y = [corner.x for corner in corners], [corner.y for corner in corners]
    is_car = [(corner.front, corner.side) for corner in corners] == CAR
    if len(x) < 3:
        raise InputError("a body needs three wheels to stand on; or write its own wheel_loads")
    down: list[Value] = [1.0] * len(x)
    loads = _plane(x, y, down, total, moment_x, moment_y)
    if is_car:
        loads = _unwarped(x, y, loads)
    for _ in range(0 if is_car else len(x) - 3):  # Lift the lightest, while the rest stand.
        least = functools.reduce(jnp.minimum, loads)
        pairs = zip(down, loads, strict=True)
        rest = [(on > 0) & ((load > least) | (load >= 0)) for on, load in pairs]
        lifts = stands(corners, rest)
        down = [jnp.where(lifts, new, old) for new, old in zip(rest, down, strict=True)]
        loads = _plane(x, y, down, total, moment_x, moment_y)
    loads = [jnp.maximum(load, 0) for load in loads]
    scale = jnp.maximum(total, 0) / jnp.maximum(sum(loads), 1e-6)
    return [scale * load for load in loads]


def stands(corners: Sequence[Corner], down: Sequence[Array]) -> Array:
    """Whether three of the wheels that are on the road span a triangle."""
    x, y = [corner.x for corner in corners], [corner.y for corner in corners]
    triples = list(itertools.combinations(range(len(x)), 3))
    areas = [_triangle(x, y, *triple) for triple in triples]
    least = IN_LINE * functools.reduce(jnp.maximum, areas)
    each = (
        down[i] & down[j] & down[k] & (a > least)
        for (i, j, k), a in zip(triples, areas, strict=True)
    )
    return functools.reduce(jnp.logical_or, each)


def _plane(
    x: Sequence[Value],
    y: Sequence[Value],
    down: Sequence[Value],
    total: Array,
    moment_x: Value,
    moment_y: Value,
) -> list[Array]:
    """The loads, negative or not, of the wheels for which `down` is 1."""

    def dot(first: Sequence[Value], second: Sequence[Value]) -> Value:
        return sum(p * q for p, q in zip(first, second, strict=True))

    count = sum(down)
    mean_x, mean_y = dot(down, x) / count, dot(down, y) / count
    x = [on * (each - mean_x) for on, each in zip(down, x, strict=True)]
    y = [on * (each - mean_y) for on, each in zip(down, y, strict=True)]
    moment_x, moment_y = moment_x - total * mean_x, moment_y - total * mean_y
    xx, xy, yy = dot(x, x), dot(x, y), dot(y, y)
    determinant = xx * yy - xy * xy
    return [
        total * (on / count)
        + moment_x * ((yy * ahead - xy * left) / determinant)
        + moment_y * ((xx * left - xy * ahead) / determinant)
        for on, ahead, left in zip(down, x, y, strict=True)
    ]


def _unwarped(x: Sequence[Value], y: Sequence[Value], loads: Sequence[Array]) -> list[Array]:
    """The loads of FL, FR, RL and RR, with as much moved between the diagonals as lifts a wheel.

    That changes none of the sums, if each wheel's part is in proportion to the triangle that the
    other three span.
    """
    others = (1, 2, 3), (0, 2, 3), (0, 1, 3), (0, 1, 2)
    warp = [
        sign * _triangle(x, y, *each) for sign, each in zip((1, -1, -1, 1), others, strict=True)
    ]
    lifting = [-load / part for load, part in zip(loads, warp, strict=True)]
    least, most = jnp.maximum(lifting[0], lifting[3]), jnp.minimum(lifting[1], lifting[2])
    moved = jnp.where(least > most, (least + most) / 2, jnp.clip(0.0, least, most))
    return [(moved - at) * part for at, part in zip(lifting, warp, strict=True)]


def _triangle(x: Sequence[Value], y: Sequence[Value], i: int, j: int, k: int) -> Array:
    return jnp.abs((x[j] - x[i]) * (y[k] - y[i]) - (x[k] - x[i]) * (y[j] - y[i]))
