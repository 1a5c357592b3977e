"""Newton's method, in a form that is quick to compile and to batch.

optimistix's is a `while` loop around a call to LAPACK, which no kernel can hold, and it traces the
exact Jacobian. Here the loop has a fixed length, and the Jacobian comes from differences, so that
the equations are compiled once. That only sets the rate of convergence: a root and its derivatives
do not depend on it.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Scalar

from jaxveh.numerics import matmul

Vector: TypeAlias = Float[Array, " n"]
Matrix: TypeAlias = Float[Array, "n n"]


class Root(NamedTuple):
    """Where a search ended.

    Attributes:
        value: The unknowns.
        step: The largest item of the last step that Newton's method asked for.
        error: The largest residual in the last two iterations, over its row of the Jacobian.
    """

    value: Vector
    step: Scalar
    error: Scalar


def eliminate(matrix: Matrix, right: Vector) -> Vector:
    """Solve by Gauss-Jordan elimination, which a kernel can hold, and which does not pivot."""
    size = len(matrix)

    def clear(index: int, rows: Array) -> Array:
        pivot = rows[index] / rows[index, index]
        return (rows - jnp.outer(rows[:, index], pivot)).at[index].set(pivot)

    inverse = jax.lax.fori_loop(0, size, clear, jnp.hstack([matrix, jnp.eye(size)]))[:, size:]
    return (inverse * right[None]).sum(axis=1)


def least_squares(matrix: Matrix, right: Vector) -> Vector:
    """Solve by a pseudoinverse, whatever the equations' units. An idle unknown stays as it is."""
    rows = _row_sizes(matrix)
    inverse = jnp.linalg.pinv(matrix / rows[:, None], rtol=jnp.finfo(matrix.dtype).eps)
    return matmul(inverse, right / rows)


def _row_sizes(matrix: Matrix) -> Vector:
    sizes = jnp.abs(matrix).max(axis=1)
    return jnp.where(sizes > 0, sizes, 1.0)


def find_root(
    residual: Callable[[Vector], Vector],
    guess: Vector,
    nudge: float,
    stride: float | Vector = math.inf,
    *,
    stages: Sequence[float] = (1.0,) * 16,
    bounds: tuple[Vector, Vector] | None = None,
    solve: Callable[[Matrix, Vector], Vector] = eliminate,
) -> Root:
    """Where `residual` is zero.

    Args:
        residual: Best `staged`, since it is called many times.
        guess: The unknowns, which should be of like sizes.
        nudge: Of an unknown, for a difference.
        stride: The longest step, of all or of each. Steps shorten while the search turns about.
        stages: For each iteration, the share of the guess's residual that it is to remove. Shares
            that rise to one keep the search on the branch that it starts from.
        bounds: The least and the largest value of each unknown.
        solve: For the step, from the Jacobian and the residual.
    """
    probes = np.eye(len(guess) + 1, len(guess), -1, dtype=guess.dtype)

    def improve(carry: tuple, row: tuple[Array, Scalar]) -> tuple[tuple, Scalar]:
        (root, last, reach, first), (is_first, left) = carry, row
        # Away from zero, where stops are stiffer: too soft a slope would overshoot forever.
        nudges = jnp.where(root < 0, -nudge, nudge)
        if bounds:
            nudges = jnp.where(jnp.clip(root + nudges, *bounds) == root + nudges, nudges, -nudges)
        values = jax.vmap(residual)(root[None] + probes * nudges[None])
        first = jax.lax.stop_gradient(jnp.where(is_first, values[0], first))
        changes = jax.lax.stop_gradient(values[1:] - values[:1]).T
        step = nudges * solve(changes, values[0] - left * first)
        wanted = jax.lax.stop_gradient(step)
        turned = (wanted * last).sum() < 0
        reach = jnp.clip(reach * jnp.where(turned, 0.4, 1.3), 10 * nudge, stride)
        root -= step / jnp.maximum((jnp.abs(wanted) / reach).max(), 1)
        error = jnp.abs(values[0] / _row_sizes(changes / nudge)).max()
        return (jnp.clip(root, *bounds) if bounds else root, wanted, reach, first), error

    zero = jnp.zeros_like(guess)
    rows = np.arange(len(stages)) == 0, 1 - np.array(stages, guess.dtype)
    start = guess, zero, jnp.asarray(stride, guess.dtype), zero
    (root, last, *_), errors = jax.lax.scan(improve, start, rows)
    return Root(root, jnp.abs(last).max(), errors[-2:].max())
