"""Settings checked by pydantic, with its errors in our words."""

import typing
from collections.abc import Iterator, Sequence
from typing import TypeVar

import pydantic
from pydantic.fields import FieldInfo

from jaxveh.errors import InputError, described, unknown

Kind = TypeVar("Kind")


def validated(kind: type[Kind], raw: object, key: str = "") -> Kind:
    """`raw` as a pydantic model or other type, or an error that names the key at fault.

    The `description` of a model's list or table says what to put in it, should it be empty.
    """
    try:
        if isinstance(kind, type) and issubclass(kind, pydantic.BaseModel):
            return kind.model_validate(raw)
        config = pydantic.ConfigDict(arbitrary_types_allowed=True)
        return pydantic.TypeAdapter(kind, config=config).validate_python(raw)
    except pydantic.ValidationError as error:
        # A misspelled key also leaves one missing, and is the cause of that.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    path = [str(step) for step in first["loc"] if not _is_type(str(step))]
    fields = _fields(kind, path[:-1])
    where = ".".join(filter(None, [key, *path]))
    if first["type"] == "extra_forbidden":
        where, problem = where.removesuffix(path[-1])[:-1], str(unknown("key", path[-1], fields))
        if len(path) > 2:  # TOML has made nested tables of a name.
            problem += '; a dotted name needs quotes, as in "front.spring.rate"'
    elif first["type"] == "too_short" and path and (field := fields.get(path[-1])):
        raise InputError(f"{where} is empty; name at least one {field.description or 'entry'}")
    else:
        problem = first["msg"].removeprefix("Value error, ")
        if first["type"] not in ("missing", "value_error") and ", not " not in problem:
            problem += f", not {described(first['input'])}"
    raise InputError(f"{where}: {problem}" if where else problem)


def _is_type(step: str) -> bool:
    """Whether a step of an error's path is one type of a union, and no key."""
    return "[" in step or step in ("bool", "int", "float", "str")


def _fields(kind: object, path: Sequence[str]) -> dict[str, FieldInfo]:
    """The fields of the innermost model along a path of keys."""
    fields = next((model.model_fields for model in _models(kind)), {})
    for step in path:
        for model in _models(fields[step].annotation if step in fields else None):
            fields = model.model_fields
    return fields


def _models(annotation: object) -> Iterator[type[pydantic.BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, pydantic.BaseModel):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _models(argument)
