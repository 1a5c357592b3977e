"""Finds tire channels in a table, by their usual names, and converts them to SI."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from jaxveh.errors import InputError, unknown, warn
from jaxveh.tables.table import Table, plain, split_header
from jaxveh.units import convert, is_unit


class Channel(NamedTuple):
    """A channel's SI unit, its other names, and the usual size of its larger values in SI."""

    unit: str
    aliases: str
    sizes: tuple[float, float] = (0.0, np.inf)


CHANNELS = {
    "fz": Channel("N", "load normal_load vertical_load normal_force vertical_force", (0.0, 1e6)),
    "kappa": Channel("", "SL slip_ratio longitudinal_slip long_slip LONGSLIP"),
    "alpha": Channel("rad", "SA slip_angle SLIPANGL", (0.0, 1.6)),
    "gamma": Channel(
        "rad", "IA camber camber_angle inclination inclination_angle INCLANGL", (0.0, 1.2)
    ),
    "pressure": Channel("Pa", "P inflation_pressure tire_pressure INFLPRES", (5e3, 5e6)),
    "vx": Channel("m/s", "V speed velocity road_speed"),
    "fx": Channel("N", "longitudinal_force"),
    "fy": Channel("N", "lateral_force side_force"),
    "mx": Channel("N m", "overturning_moment"),
    "my": Channel("N m", "rolling_resistance_moment"),
    "mz": Channel("N m", "aligning_moment aligning_torque"),
    "t": Channel("s", "ET time elapsed_time"),
    "loaded_radius": Channel("m", "RL", (0.02, 3.0)),
    "temperature": Channel("K", "TSTC tread_temperature"),
}
CONTACT = ("fz", "kappa", "alpha", "gamma", "pressure", "vx")
OPTIONAL = ("t", "loaded_radius", "temperature")  # Passed over if their unit is doubtful.


def tire_columns(
    table: Table, wanted: Iterable[str], columns: Mapping[str, str]
) -> dict[str, np.ndarray]:
    """The wanted channels that the table has. `columns` maps others: `{"alpha": "Slip [deg]"}`."""
    for name in columns:
        if name not in CHANNELS:
            raise unknown("channel", name, CHANNELS)
    found = {}
    for name in wanted:
        if not (place := locate(table, name, columns)):
            continue
        column, unit = place
        cure = f'head the column "{column} [UNIT]", or pass --column "{name}={column} [UNIT]"'
        # Only our own names are in SI units without saying so.
        doubtful = unit is None and CHANNELS[name].unit and plain(column) != plain(name)
        blank = table.frame[column].isna().all() and name not in CONTACT
        if name not in columns and (blank or (doubtful and name in OPTIONAL)):
            continue
        if doubtful:
            raise InputError(f"column {column!r} has no unit; {cure}")
        try:
            found[name] = table.column(column, CHANNELS[name].unit, unit)
            _check_size(found[name], column, CHANNELS[name], cure)
        except InputError:
            if name in columns or name not in OPTIONAL:
                raise
            found.pop(name, None)
        if name == "kappa" and column.upper() == "SR" and name not in columns:
            message = f"{table.source}: with no SL, the slip ratio is SR, which may have an offset"
            warn(message)
    if "fz" not in found:
        raise InputError(
            f"has no load column 'fz' (it has {', '.join(map(str, table.frame))}); "
            'add one, or pass --column "fz=NAME"'
        )
    return found


def locate(table: Table, name: str, columns: Mapping[str, str]) -> tuple[str, str | None] | None:
    """The column that holds a channel, and its unit if one is given."""
    if name in columns:
        label, unit = split_header(columns[name])
        if (column := table.find([label])) is None:
            raise unknown("column", label, table.frame)
        return column, table.units.get(column) if unit is None else unit

    names = [name, *CHANNELS[name].aliases.split()]
    misfit = None  # Such as a temperature named T. It counts only if no other column does.
    for column in filter(None, (table.find([each]) for each in names)):
        unit = table.units.get(column)
        if not (unit and is_unit(unit)) or _converts(unit, CHANNELS[name].unit):
            return column, unit
        misfit = misfit or (column, unit)
    for column in table.frame:
        for stem, unit in _endings(column):
            if plain(stem) in map(plain, names) and _converts(unit, CHANNELS[name].unit):
                return column, table.units.get(column, unit)
    if misfit:
        return misfit
    # A free-rolling test leaves SR at −1.
    if name == "kappa" and (column := table.find(["SR"])) and table.frame[column].median() > -0.99:
        return column, table.units.get(column)
    return None


def unused(table: Table, columns: Mapping[str, str]) -> list[str]:
    """The columns that hold no channel."""
    known = {place[0] for name in CHANNELS if (place := locate(table, name, columns))}
    return [column for column in table.frame if column not in known]


def warn_of_look_alikes(table: Table, name: str, columns: Mapping[str, str]) -> None:
    """Warn of each unused column that is in the unit of this channel."""
    for column in unused(table, columns):
        if _converts(table.units.get(column, ""), CHANNELS[name].unit):
            cure = f'if it is {name}, pass --column "{name}={column}"'
            warn(f"{table.source}: {column} not used; {cure}")


def _endings(column: str) -> Iterator[tuple[str, str]]:
    """The ways to read a name as one followed by a unit: `alpha_deg`, `Fz / kN`, `v in m/s`."""
    for gap in re.finditer(r" in | */ *|[ _]", column):
        yield column[: gap.start()], re.sub(r"(?<=m)_(?=[sh]$)", "/", column[gap.end() :])


def _converts(unit: str, to: str) -> bool:
    try:
        convert(1.0, unit, to)
    except InputError:
        return False
    return bool(unit) and is_unit(unit)


def _check_size(values: np.ndarray, column: str, channel: Channel, cure: str) -> None:
    size = np.nanquantile(np.abs(values), 0.9)
    if size and not channel.sizes[0] <= size <= channel.sizes[1]:
        raise InputError(
            f"column {column!r} reaches {size:.4g} {channel.unit}".rstrip()
            + f", which no tire does; its unit must be another: {cure}"
        )
