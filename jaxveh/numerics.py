"""Primitives that keep gradients finite, and that the CPU compiler can vectorize.

XLA computes `arctan` and `sin` one element at a time on the CPU. The polynomials here are as exact
as the floating-point type, to a few units in the last place, and about ten times as fast.
"""

import functools
from collections.abc import Callable

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jaxtyping import Array, ArrayLike, PyTree

# In float32, `@` keeps only ten bits of each factor on a GPU.
matmul = functools.partial(jnp.matmul, precision="highest")


@functools.cache
def _odd_series(function: Callable, limit: float, degree: int) -> list[float]:
    """Coefficients of p, highest first, such that function(x) ≈ x p(x²) for |x| ≤ limit."""
    series = np.polynomial.Chebyshev.interpolate(
        lambda square: function(np.sqrt(square)) / np.sqrt(square), degree, domain=[0, limit**2]
    )
    return series.convert(kind=np.polynomial.Polynomial).coef[::-1].tolist()


def _odd_polynomial(coefficients: list[float], x: Array) -> Array:
    square, total = x * x, jnp.full_like(x, coefficients[0])
    for coefficient in coefficients[1:]:
        total = total * square + coefficient
    return x * total


def _arctan(x: Array) -> Array:
    size = jnp.abs(x)
    series = _odd_series(np.arctan, 1.0, 19 if x.dtype == jnp.float64 else 8)
    folded = _odd_polynomial(series, jnp.minimum(size, 1) / jnp.maximum(size, 1))
    angle = jnp.where(size > 1, np.pi / 2 - folded, folded)
    return jnp.where(x < 0, -angle, angle)


def _sin(x: Array) -> Array:
    x = x - 2 * np.pi * jnp.round(x * (0.5 / np.pi))
    folded = jnp.where(x < np.pi - x, x, np.pi - x)  # One instruction, where `minimum` is three.
    folded = jnp.where(folded > -np.pi - x, folded, -np.pi - x)
    series = _odd_series(np.sin, np.pi / 2, 8 if x.dtype == jnp.float64 else 4)
    return _odd_polynomial(series, folded)


def _primitive(name: str, on_cpu: Callable, elsewhere: Callable) -> Primitive:
    """An elementwise operation that is one step to JAX, and so quick to trace and differentiate."""
    primitive = Primitive(name)
    primitive.def_impl(jax.disable_jit(False)(jax.jit(primitive.bind)))
    primitive.def_abstract_eval(lambda x: x.update(weak_type=False))
    batching.defvectorized(primitive)
    mlir.register_lowering(primitive, mlir.lower_fun(elsewhere, multiple_results=False))
    mlir.register_lowering(primitive, mlir.lower_fun(on_cpu, multiple_results=False), "cpu")
    return primitive


_arctan_p = _primitive("polynomial_arctan", _arctan, jnp.arctan)
_sin_p = _primitive("polynomial_sin", _sin, jnp.sin)
_cos_p = _primitive("polynomial_cos", lambda x: _sin(np.pi / 2 - jnp.abs(x)), jnp.cos)
ad.defjvp(_arctan_p, lambda change, x: change / (1 + x * x))
ad.defjvp(_sin_p, lambda change, x: change * cos(x))
ad.defjvp(_cos_p, lambda change, x: -change * sin(x))


def traced_once(model: Callable) -> Callable:
    """A model or its method, whose trace serves all its like: four tires, or a later analysis.

    A user's own class is traced each time, since it may read a global that has changed.
    """

    def call(*args: PyTree) -> PyTree:
        leaves, structure = jax.tree.flatten((model, args))
        traced = any(isinstance(leaf, jax.core.Tracer) for leaf in leaves)
        if not traced or any(map(callable, leaves)) or not _is_built_in(structure):
            return model(*args)
        return _call(model, *jax.tree.map(_alike, args))

    return call


def _alike(leaf: object) -> object:
    is_real = isinstance(leaf, float) or eqx.is_inexact_array(leaf)
    return jnp.asarray(leaf, float) if is_real else leaf


def _is_built_in(structure: jax.tree_util.PyTreeDef) -> bool:
    kind, _ = structure.node_data() or (tuple, None)
    known = kind.__module__.partition(".")[0] in ("jaxveh", "equinox", "builtins")
    return known and all(map(_is_built_in, structure.children()))


@eqx.filter_jit
def _call(model: Callable, *args: PyTree) -> PyTree:
    return model(*args)


def arctan(x: ArrayLike) -> Array:
    """The inverse tangent."""
    return _arctan_p.bind(jnp.asarray(x, float))


def sin(x: ArrayLike) -> Array:
    """The sine."""
    return _sin_p.bind(jnp.asarray(x, float))


def cos(x: ArrayLike) -> Array:
    """The cosine."""
    return _cos_p.bind(jnp.asarray(x, float))


def arctan2(y: ArrayLike, x: ArrayLike) -> Array:
    """The angle of the vector (x, y): zero, with a finite gradient, at the origin."""
    angle = arctan(y / jnp.maximum(jnp.abs(x), 1e-9))
    return jnp.where(jnp.less(x, -1e-9), jnp.where(jnp.less(y, 0), -np.pi, np.pi) - angle, angle)


def hypot(x: ArrayLike, y: ArrayLike) -> Array:
    """The length of the vector (x, y). It is at least 1e-7, and so safe to divide by."""
    return jnp.sqrt(jnp.square(x) + jnp.square(y) + 1e-14)


def smooth_sign(x: ArrayLike) -> Array:
    """Exactly ±1 for |x| ≥ 1, joined through zero with a continuous slope."""
    x = jnp.clip(x, -1, 1)
    return x * (1.5 - 0.5 * x * x)


def smooth_step(x: ArrayLike) -> Array:
    """Exactly 0 for x ≤ 0 and 1 for x ≥ 1, joined with a continuous slope."""
    x = jnp.clip(x, 0, 1)
    return x * x * (3 - 2 * x)


def rotate(x: ArrayLike, y: ArrayLike, angle: ArrayLike) -> tuple[Array, Array]:
    """The vector (x, y), turned counterclockwise."""
    cosine, sine = cos(angle), sin(angle)
    return cosine * x - sine * y, sine * x + cosine * y
