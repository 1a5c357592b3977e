"""Parameter fields, and the dotted names that reach them."""

import abc
import dataclasses
import fnmatch
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from jaxveh.display import Part, shown
from jaxveh.errors import InputError, located, unknown

# A parameter is given as a number, a list or a signal, and is an array once the equations see it.
Value: TypeAlias = Any
Tree = TypeVar("Tree")

INHERITED = "inherited"  # The unit of a signal's values is that of the parameter that it sets.
MAX_NAMED_ITEMS = 32  # A longer array is data, whose items nobody would name.


class Range(NamedTuple):
    """The values that a parameter may take."""

    low: float
    high: float
    wording: str


FINITE = Range(-math.inf, math.inf, "finite")
POSITIVE = Range(math.ulp(0.0), math.inf, "positive")
NONNEGATIVE = Range(0.0, math.inf, "zero or positive")
FRACTION = Range(0.0, 1.0, "between 0 and 1")


def param(
    default: Any = dataclasses.MISSING,
    unit: str = "",
    within: Range | tuple[float, float] = FINITE,
    *,
    shape: tuple[int, ...] | None = (),
) -> Value:
    """A numeric field of a model: it has a gradient, and a new value never recompiles.

    `unit` is the SI unit that files convert to, and `within` the least and largest values allowed.
    In `shape`, -1 stands for any length; a `shape` of `None` allows any. With a default of `None`,
    the parameter is optional.
    """
    if not isinstance(within, Range):
        within = Range(*within, "between {:g} and {:g}".format(*within))
    metadata = {"unit": unit, "within": within, "shape": shape}
    return eqx.field(default=default, converter=_as_parameter, kw_only=True, metadata=metadata)


class Model(eqx.Module):
    """An immutable tree of parameters, each checked against its range on construction."""

    def __check_init__(self) -> None:
        for field in dataclasses.fields(self):
            if "within" in field.metadata:
                check(field, getattr(self, field.name))

    def full_name(self, name: str) -> str:
        """A dotted name spelled out, for a model that allows shorter ones."""
        return name

    def __repr__(self) -> str:
        return _outline(self).text()

    def _repr_html_(self) -> str:
        return _outline(self).html()


class AbstractSignal(Model):
    """A function of time. Any parameter of a vehicle, road or driver may be one."""

    @abc.abstractmethod
    def __call__(self, t: ArrayLike) -> Array:
        """The value at time `t`."""


class _Function(AbstractSignal):
    """A plain function given as a parameter. Each new function object recompiles."""

    function: Callable = eqx.field(static=True)

    def __call__(self, t: ArrayLike) -> Array:
        return jnp.asarray(self.function(t), float)


def _as_parameter(value: Any) -> Value:
    if value is None or isinstance(value, Model | jax.core.Tracer):
        return value
    if callable(value):
        return _Function(value)
    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value)):
        return jnp.asarray(value, float)
    try:
        # NumPy, because JAX would round to float32 and start a backend.
        return np.array(value, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"a parameter must be a number in SI units, not {value!r}") from None


def check(field: dataclasses.Field, value: Value) -> None:
    """Refuse a value of the wrong shape for a `param` field, or outside its range."""
    if value is None and field.default is not None:
        raise InputError(f"{field.name} needs a value")
    if not eqx.is_array(value):
        return
    shape, within = field.metadata["shape"], field.metadata["within"]
    if shape is not None and (
        len(shape) != value.ndim
        or any(wanted not in (-1, size) for wanted, size in zip(shape, value.shape, strict=True))
    ):
        wanted = f"have shape {shape}".replace("-1", "n") if shape else "be one number"
        raise InputError(f"{field.name} must {wanted}, but has shape {value.shape}")
    if isinstance(value, np.ndarray):
        allowed = np.isfinite(value) & (value >= within.low) & (value <= within.high)
        if not allowed.all():
            raise InputError(f"{field.name} must be {within.wording}, not {value[~allowed][0]:g}")


def at_time(model: Tree, t: ArrayLike) -> Tree:
    """The model with each signal in it replaced by its value at time `t`."""

    def is_signal(node: Any) -> bool:
        return isinstance(node, AbstractSignal)

    return jax.tree.map(lambda node: node(t) if is_signal(node) else node, model, is_leaf=is_signal)


def resolve_unit(unit: str, parent: str) -> str:
    """A field's unit, given that of the parameter that its model stands in for."""
    return parent if unit == INHERITED else unit.replace(INHERITED, parent or "1")


class Entry(NamedTuple):
    """A part or parameter of a model. Items of a list or dictionary have no field."""

    value: Any
    unit: str
    field: dataclasses.Field | None


def _children(node: Any) -> Iterator[tuple[str, Any, dataclasses.Field | None]]:
    if isinstance(node, eqx.Module):
        for field in dataclasses.fields(node):
            yield field.name, getattr(node, field.name), field
    elif isinstance(node, dict):
        yield from ((str(key), value, None) for key, value in node.items())
    elif isinstance(node, tuple | list) or (
        eqx.is_array(node) and node.ndim == 1 and len(node) <= MAX_NAMED_ITEMS
    ):
        yield from ((str(index), value, None) for index, value in enumerate(node))


def entries(model: Any, unit: str = "") -> dict[str, Entry]:
    """Everything in a model that has a dotted name: parts, parameters, and items of lists."""
    found = {}
    for name, value, field in _children(model):
        own = field.metadata.get("unit", "") if field else INHERITED
        entry = found[name] = Entry(value, resolve_unit(own, unit), field)
        if not (field and field.metadata.get("static")):
            found |= {f"{name}.{key}": part for key, part in entries(value, entry.unit).items()}
    return found


def _outline(model: Any, name: str = "", unit: str = "") -> Part:
    """A model's values and parts, leaving out those that are not set."""
    outline = Part(f"{name}: {type(model).__name__}".removeprefix(": "), [], [])
    for key, value, field in _children(model):
        own = resolve_unit(field.metadata.get("unit", "") if field else INHERITED, unit)
        if value is None or (isinstance(value, tuple | list | dict) and not value):
            continue
        if isinstance(value, eqx.Module | tuple | list | dict):
            outline.parts.append(_outline(value, f"{name}.{key}".removeprefix("."), own))
        else:
            outline.values.append((key, shown(value, own)))
    return outline


def matching(model: Any, pattern: str) -> dict[str, Entry]:
    """The entries that a dotted name picks. A `*` stands for any one level: `*.tire`."""
    return _among(entries(model), _spelled_out(model, pattern))


def _spelled_out(model: Any, pattern: str) -> str:
    return model.full_name(pattern) if isinstance(model, Model) else pattern


def _among(known: dict[str, Entry], pattern: str) -> dict[str, Entry]:
    found = {
        name: entry
        for name, entry in known.items()
        if name.count(".") == pattern.count(".") and fnmatch.fnmatchcase(name, pattern)
    }
    if not found:
        raise unknown("parameter", pattern, known)
    return found


def parameters(model: Any) -> dict[str, Array]:
    """Every numeric parameter of a model, by dotted name."""
    return {
        jax.tree_util.keystr(path, simple=True, separator="."): leaf
        for path, leaf in jax.tree.leaves_with_path(model)
        if eqx.is_inexact_array(leaf)
    }


def replace(model: Tree, changes: Mapping[str, Any]) -> Tree:
    """A copy of a model with parameters or whole parts changed, by dotted name.

    A name inside a part that is also replaced refers to the new part.

    >>> import jaxveh as jv
    >>> car = jv.replace(jv.PlanarVehicle(), {"mass": 1800.0, "*.tire.grip_scale": 0.7})
    >>> float(car.rear.tire.grip_scale)
    0.7
    """
    known, by_name = entries(model), {}
    patterns = [(_spelled_out(model, pattern), new) for pattern, new in changes.items()]
    for pattern, new in sorted(patterns, key=lambda pair: pair[0].count(".")):
        for name in _among(known, pattern):
            by_name[name] = new
            known = {key: each for key, each in known.items() if not key.startswith(f"{name}.")}
            known |= {f"{name}.{key}": each for key, each in entries(new).items()}
    return _replace(model, by_name)


def _replace(node: Any, changes: dict[str, Any]) -> Any:
    # All of a part's changes go in together, since they may only be valid together.
    new = {name: value for name, value in changes.items() if "." not in name}
    for name, value, _ in _children(node):
        prefix = f"{name}."
        inner = {k.removeprefix(prefix): v for k, v in changes.items() if k.startswith(prefix)}
        if inner:
            with located(name, "."):
                new[name] = _replace(new.get(name, value), inner)
    if isinstance(node, Model):
        return dataclasses.replace(node, **new)
    if isinstance(node, eqx.Module):  # Others, such as neural networks, have their own __init__.
        return eqx.tree_at(
            lambda part: [getattr(part, name) for name in new], node, [*new.values()]
        )
    if isinstance(node, dict):
        return node | new
    items = [new.get(str(index), item) for index, item in enumerate(node)]
    return tuple(items) if isinstance(node, tuple) else items
