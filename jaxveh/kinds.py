"""Whether a part or a setting is of the kind that its field's annotation names."""

import dataclasses
import inspect
import numbers
import re
import typing
from collections.abc import Iterable, Mapping
from typing import Any

import equinox as eqx
from jaxtyping import PyTree

from jaxveh.arguments import fits, options_of, wording
from jaxveh.errors import InputError, described


def check_kind(field: dataclasses.Field, value: object) -> None:
    """Refuse what cannot stand in a field that is no parameter."""
    if value is field.default or type(value) is field.type:
        return
    name, (kind, *others) = field.name, options_of(field.type)
    if value is None and type(None) in others:
        return
    if _is_part(kind) and set(others) <= {type(None)}:
        require(name, value, kind, field.default)
    elif typing.get_origin(kind) is tuple and _is_part(item := typing.get_args(kind)[0]):
        if not isinstance(value, tuple | list):
            raise InputError(f"{name} must be {wording(kind)}, not {described(value)}")
        for index, each in enumerate(value if typing.get_args(kind)[-1] is ... else ()):
            require(f"{name}.{index}", each, item)
    elif field.metadata.get("static") and _is_plain(kind) and not fits(value, field.type):
        raise InputError(f"{name} must be {wording(field.type)}, not {described(value)}")


def require(name: str, value: object, kind: type, usual: object = None) -> None:
    """Refuse a value that cannot serve as a part of this kind, such as the `usual` one."""
    if not _may_serve(value, kind):
        cure = _cure(value, usual)
        raise InputError(f"{name} must be {wording(kind)}, not {described(value)}{cure}")


def as_tuple(items: PyTree) -> tuple:
    """Several items as a tuple, or one as a tuple of one."""
    several = isinstance(items, Iterable) and not isinstance(items, str)
    return tuple(items) if several else (items,)


def _is_plain(kind: Any) -> bool:
    return kind in (bool, float, str, tuple[str, ...]) or typing.get_origin(kind) is typing.Literal


def _is_part(kind: Any) -> bool:
    return inspect.isclass(kind) and issubclass(kind, eqx.Module) and _is_ours(kind)


def _is_ours(kind: type) -> bool:
    return any(each.__module__.startswith("jaxveh") for each in kind.__mro__)


def _may_serve(value: object, kind: type) -> bool:
    """A function or a foreign object may, and so may another part that has all the same fields."""
    if isinstance(value, kind):
        return True
    if _is_ours(type(value)):
        names = {field.name for field in dataclasses.fields(kind)}
        return not inspect.isabstract(kind) and bool(names) and names <= set(dir(value))
    plain = str | numbers.Number | list | tuple | Mapping | type | None
    return not (isinstance(value, plain) or eqx.is_array(value))


def _cure(value: object, usual: object) -> str:
    if isinstance(value, type):
        return f"; call it: {value.__name__}()"
    if isinstance(value, str) and not re.match(r"[-+.\d]+ ", value):
        return f"; `load` reads a preset or a file: jv.load({value!r})"
    if isinstance(usual, eqx.Module) and vars(usual) and not _is_ours(type(value)):
        return f"; to set a number inside it, add its name: .{dataclasses.fields(usual)[0].name}"
    return ""
