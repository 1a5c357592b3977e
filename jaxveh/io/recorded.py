"""Tracks, drive cycles and recorded inputs, from any table that `read_table` reads."""

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from jaxveh.arguments import names_wrong_types
from jaxveh.driving.drivers import OpenLoop, SpeedHold
from jaxveh.driving.signals import Series
from jaxveh.driving.straight import DriveCycle
from jaxveh.driving.track import Track
from jaxveh.errors import InputError, located, unknown, warn
from jaxveh.parts.controls import OPTIONAL
from jaxveh.vehicles.base import WHEELS

if TYPE_CHECKING:
    from jaxveh.tables.read import Source
    from jaxveh.tables.table import Table

Kind = TypeVar("Kind", Track, DriveCycle, OpenLoop, SpeedHold, Series)

# The columns that are looked for, unless `columns` names another. By default, a field's own name.
TIME, SPEED = ("t", "time", "times"), ("speed", "speeds", "vx", "v")
USUAL = {"times": TIME, "speed": SPEED, "speeds": SPEED, "values": ()}
FIELDS = {
    Track: ("x", "y", "speeds"),
    DriveCycle: ("times", "speeds", "steer"),
    SpeedHold: ("times", "speed", "steer"),
    OpenLoop: ("times", "speed", "steer", "drive", "brake", *OPTIONAL),
    Series: ("times", "values"),
}
MANY_ROWS, LONG_STEP = 20, 4.0  # s. Only a short schedule that was typed has such steps.
# A replay that found no steering would run straight, and say nothing.
NEEDED = FIELDS | {Track: ("x", "y"), DriveCycle: ("times", "speeds"), OpenLoop: ("times",)}


@names_wrong_types
def from_file(
    kind: type[Kind],
    source: "Source",
    *,
    columns: Mapping[str, str] | None = None,
    unit: str | None = None,
    **given: Any,
) -> Kind:
    """A `Track`, a `DriveCycle`, a `Series`, or an `OpenLoop` or `SpeedHold` that replays a log.

    Args:
        kind: One of those classes.
        source: A file or a DataFrame. Time is counted from its first row.
        columns: The column for a field, where it has no usual name: `{"steer": "delta [deg]"}`.
        unit: The SI unit of a `Series`' values.
        **given: Other fields, and any that are not to come from the table.
    """
    return kind(**values_in_file(kind, source, columns, unit, given) | given)


def values_in_file(
    kind: Any, source: "Source", columns: Any, unit: str | None, given: Mapping[str, Any]
) -> dict[str, Any]:
    """The fields that a table gives to a model of this kind, other than those `given`."""
    from jaxveh.tables.read import read_table

    if kind not in FIELDS:
        usable = ", ".join(each.__name__ for each in FIELDS)
        raise InputError(f"a {kind.__name__} cannot be read from a table; these can: {usable}")
    columns = {} if columns is None else columns
    if not isinstance(columns, Mapping) or not all(isinstance(c, str) for c in columns.values()):
        raise InputError('columns must name a column for each field, such as { steer = "delta" }')
    for name in columns:
        if name not in FIELDS[kind]:
            raise unknown("field in columns", name, FIELDS[kind])
    if kind is Series and unit is None:
        raise InputError('a Series needs the SI unit of its values, such as unit="m/s"')

    table = read_table(source)
    units = {field.name: field.metadata.get("unit", "") for field in dataclasses.fields(kind)}
    units |= {"times": "s", "values": unit}
    with located(table.source):
        found = {
            name: numbers
            for name in FIELDS[kind]
            if (name in ("times", "x", "y") or name not in given)
            and (numbers := _read(table, name, columns.get(name), units[name])) is not None
        }
        for name in NEEDED[kind]:
            if name not in found and name not in given:
                raise InputError(
                    f"no column for {name} among {', '.join(map(str, table.frame))}; "
                    f'name one with columns = {{ {name} = "..." }}'
                )
        if "times" in found:
            _judge_clock(table, columns.get("times"), found["times"])
        values = _track(found, given) if kind is Track else _in_time(kind, found, table)
        # Built once here, so that a message about the numbers names the file.
        if not any(name in given for name in FIELDS[kind]):
            kind(**values)
        return values


def _read(table: "Table", name: str, chosen: str | None, unit: str) -> np.ndarray | None:
    """A field's numbers, if the table has them: one column, or one for each wheel."""
    from jaxveh.tables.table import split_header

    if chosen is not None:
        column, stated = split_header(chosen)
        return _finite(table, column, table.column(column, unit, stated))
    if (found := table.find(USUAL.get(name, (name,)))) is not None:
        if unit == "m/s" and found != "vx" and found not in table.units:
            message = f'{table.source}: {found} is read as m/s; else head it "{found} [km/h]"'
            warn(message)
        return _finite(table, found, table.column(found, unit))
    wheels = [f"{name}_{wheel}" for wheel in WHEELS]
    if any(table.find([each]) for each in wheels):
        return np.stack([_finite(table, each, table.column(each, unit)) for each in wheels], 1)
    return None


def _judge_clock(table: "Table", chosen: str | None, times: np.ndarray) -> None:
    """Warn of a clock that has no unit, and whose steps are too long to be in seconds."""
    from jaxveh.tables.table import split_header

    name, unit = (None, None) if chosen is None else split_header(chosen)
    column = table.find([name] if name else TIME)
    if unit or column in table.units or len(times) < MANY_ROWS:
        return
    if (step := np.median(np.diff(times))) >= LONG_STEP:
        message = f'{column} steps by {step:g} s; if that is in ms, head it "{column} [ms]"'
        warn(f"{table.source}: {message}")


def _finite(table: "Table", column: str, values: np.ndarray) -> np.ndarray:
    if (bad := ~np.isfinite(values)).any():
        row = table.frame.index[bad.argmax()]
        raise InputError(f"row {row} has no number for {column}; fill it in, or delete the row")
    return values


def _track(found: dict[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """A table that ends on its first point is a loop."""
    gap = np.hypot(*(found[name][-1] - found[name][0] for name in "xy"))
    if gap >= 1e-3 or given.get("closed") is False:
        return found
    return {name: values[:-1] for name, values in found.items()} | {"closed": True}


def _in_time(kind: type, found: dict[str, Any], table: "Table") -> dict[str, Any]:
    times = found.pop("times")
    if (stalled := np.diff(times) <= 0).any():
        row = table.frame.index[stalled.argmax() + 1]
        raise InputError(f"time does not increase at row {row}; sort the rows, or delete repeats")
    times = times - times[0]
    if kind is OpenLoop and not found.keys() - {"speed"}:
        raise InputError(
            f"has none of the columns {', '.join(FIELDS[kind][2:])}; name one with columns"
        )
    plain = {"speeds", "values"}
    values = {n: v if n in plain else Series(times=times, values=v) for n, v in found.items()}
    if kind is OpenLoop and "speed" in found:
        values["speed"] = found["speed"][0]
    return values | ({"times": times} if kind in (DriveCycle, Series) else {})
