"""Wheel loads of a rigid body on four wheels."""

from collections.abc import Sequence

import jax.numpy as jnp
from jaxtyping import Array

from jaxveh.params import Value


def coplanar_loads(
    x: Sequence[Array], y: Sequence[Array], total: Value, moment_x: Value, moment_y: Value
) -> list[Array]:
    """Loads Q = A + B x + C y with ΣQ = total, ΣQ x = moment_x and ΣQ y = moment_y.

    A wheel whose load would be negative lifts, and the other three meet the same sums. Where three
    cannot, the body tips: two wheels carry nothing, and only ΣQ holds.
    """
    mean_x, mean_y = sum(x) / 4, sum(y) / 4
    x, y = [each - mean_x for each in x], [each - mean_y for each in y]
    moment_x, moment_y = moment_x - total * mean_x, moment_y - total * mean_y
    xx, xy, yy = (
        sum(p * q for p, q in zip(*pair, strict=True)) for pair in ((x, x), (x, y), (y, y))
    )
    determinant = xx * yy - xy * xy
    loads = [
        total / 4
        + moment_x * ((yy * x[i] - xy * y[i]) / determinant)
        + moment_y * ((xx * y[i] - xy * x[i]) / determinant)
        for i in range(4)
    ]

    # Moving load from one diagonal to the other changes none of the sums, if each wheel's part is
    # in proportion to the triangle that the other three span.
    def triangle(i: int, j: int, k: int) -> Array:
        return jnp.abs((x[j] - x[i]) * (y[k] - y[i]) - (x[k] - x[i]) * (y[j] - y[i]))

    warp = [triangle(1, 2, 3), -triangle(0, 2, 3), -triangle(0, 1, 3), triangle(0, 1, 2)]
    lifting = [-load / part for load, part in zip(loads, warp, strict=True)]
    least, most = jnp.maximum(lifting[0], lifting[3]), jnp.minimum(lifting[1], lifting[2])
    moved = jnp.where(least > most, (least + most) / 2, jnp.clip(0.0, least, most))
    loads = [jnp.maximum((moved - at) * part, 0) for at, part in zip(lifting, warp, strict=True)]
    scale = jnp.maximum(total, 0) / jnp.maximum(sum(loads), 1e-6)
    return [scale * load for load in loads]
