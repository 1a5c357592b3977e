"""JAX's elementwise primitives on single numbers, with XLA's results at the edges."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from jaxveh.compiler.elementary import COMPOSED, SPELLED_OUT, remainder
from jaxveh.compiler.graph import BOOL, Node, Unsupported, apply, clip, constant, convert, select


def cast(x: Node, dtype: np.dtype) -> Node:
    """A real number past an integer type's range takes the nearest end, and NaN becomes zero."""
    dtype = np.dtype(dtype)
    if dtype == BOOL and x.dtype != BOOL:
        return apply("ne", x, 0)
    if x.dtype.kind != "f" or dtype.kind == "f":
        return convert(x, dtype)
    ends = np.iinfo(dtype)
    low, high = float(ends.min), float(ends.max + 1)
    fitting = convert(select((x > low) & (x < high), x, 0), dtype)
    return select(x >= high, ends.max, select(x <= low, ends.min, fitting))


def _divisor(x: Node, y: Node) -> Node:
    """An integer divisor that cannot trap."""
    overflows = apply("eq", x, np.iinfo(x.dtype).min) & apply("eq", y, -1) & (x.dtype.kind == "i")
    return select(apply("eq", y, 0) | overflows, 1, y)


def _divide(x: Node, y: Node) -> Node:
    return x / y if x.dtype.kind == "f" else select(apply("eq", y, 0), -1, x / _divisor(x, y))


def _remainder(x: Node, y: Node) -> Node:
    if x.dtype.kind == "f":
        return remainder(x, y)
    return select(apply("eq", y, 0), x, x % _divisor(x, y))


def _extreme(op: str, logical: str) -> Callable[[Node, Node], Node]:
    return lambda x, y: apply(logical if x.dtype == BOOL else op, x, y)


def _integer_power(x: Node, y: int) -> Node:
    if y <= 0:
        return 1 / _integer_power(x, -y) if y else constant(1, x.dtype)
    return x if y == 1 else x * _integer_power(x, y - 1) if y % 2 else _integer_power(x * x, y // 2)


def _sign(x: Node) -> Node:
    return select(x > 0, 1, select(x < 0, -1, apply("stop_gradient", x)))


def choose(which: Node, *cases: Node) -> Node:
    """One of several values, by its position."""
    if which.dtype == BOOL:
        return select(which, cases[-1], cases[0])
    chosen = cases[0]
    for position, case in enumerate(cases[1:], 1):
        chosen = select(which >= position, case, chosen)
    return chosen


def _ranked(x: Node) -> Node:
    """An integer that sorts as x does, with -0 below 0, and NaN past the infinities."""
    if x.dtype.kind != "f":
        return x
    bits = convert(x, f"i{x.dtype.itemsize}", "bitcast")
    return select(bits < 0, apply("xor", bits, np.iinfo(bits.dtype).max), bits)


def _plain(op: str) -> Callable[..., Node]:
    return functools.partial(apply, op)


def _same(x: Node) -> Node:
    return x


maximum, minimum = _extreme("max", "or"), _extreme("min", "and")

_FUNCTIONS: dict[str, Callable[..., Node]] = {
    **{op: _plain(op) for op in ("add", "sub", "mul", "neg", "abs", "sqrt", "floor", "ceil")},
    **{op: _plain(op) for op in ("and", "or", "xor", "lt", "le", "eq", "ne", "stop_gradient")},
    **{op: _plain(op) for op in SPELLED_OUT},
    **COMPOSED,
    "polynomial_sin": _plain("sin"),
    "polynomial_cos": _plain("cos"),
    "polynomial_arctan": _plain("atan"),
    "add_any": _plain("add"),
    "div": _divide,
    "rem": _remainder,
    "max": maximum,
    "min": minimum,
    "clamp": lambda low, x, high: clip(x, low, high),
    "square": lambda x: x * x,
    "sign": _sign,
    "gt": lambda x, y: x > y,
    "ge": lambda x, y: x >= y,
    "lt_to": lambda x, y: _ranked(x) < _ranked(y),
    "le_to": lambda x, y: _ranked(x) <= _ranked(y),
    "not": lambda x: ~x,
    "is_finite": lambda x: abs(x) < np.inf,
    "select_n": choose,
    "copy": _same,
    "name": _same,
    # Equinox's, in diffrax's solvers. They act only under `vmap`, and a kernel is for one case.
    "select_if_vmap": lambda test, yes, no: yes,
}
_WITH_OPTIONS: dict[str, Callable[..., Node]] = {
    "integer_pow": lambda x, y: _integer_power(x, y),
    "convert_element_type": lambda x, new_dtype, **_: cast(x, new_dtype),
    "round": lambda x, rounding_method: apply("roundeven" if rounding_method else "round", x),
}
BY_JAX_RULES = {*COMPOSED, "rem", "clamp"}  # These take their derivatives from JAX.


def scalar_function(name: str, params: dict[str, Any]) -> Callable[..., Node] | None:
    """What a primitive does to each element, if it is elementwise."""
    if params.get("out_dtype") is not None:
        raise Unsupported(f"`{name}` with an `out_dtype`")
    if name in _WITH_OPTIONS:
        return functools.partial(_WITH_OPTIONS[name], **params)
    return _FUNCTIONS.get(name)
