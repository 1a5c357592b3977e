"""Finds tire channels in a table, by their usual names, and converts them to SI."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from jaxveh.errors import InputError, unknown
from jaxveh.io.table import Table, plain, split_header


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
OPTIONAL = ("t", "loaded_radius", "temperature")  # Passed over if their unit is not given.


def tire_columns(
    table: Table, wanted: Iterable[str], columns: Mapping[str, str]
) -> dict[str, np.ndarray]:
    """The wanted channels that the table has. `columns` maps others: `{"alpha": "Slip [deg]"}`."""
    for name in columns:
        if name not in CHANNELS:
            raise unknown("channel", name, CHANNELS)
    found = {}
    for name in wanted:
        channel = CHANNELS[name]
        if name in columns:
            column, unit = split_header(columns[name])
        elif own := table.find([name, *channel.aliases.split()]):
            column, unit = own, None
        else:
            continue
        stated = unit is not None or table.find([column]) in table.units
        values = table.column(column, channel.unit, unit)
        cure = f'head the column "{column} [UNIT]", or pass --column "{name}={column} [UNIT]"'
        if not stated and channel.unit and plain(column) != plain(name):
            if name in OPTIONAL and name not in columns:
                continue
            raise InputError(f"column {column!r} has no unit; {cure}")
        finite = np.abs(values[np.isfinite(values)])
        size = np.quantile(finite, 0.9) if len(finite) else 0.0
        if size and not channel.sizes[0] <= size <= channel.sizes[1]:
            raise InputError(
                f"column {column!r} reaches {size:.4g} {channel.unit}".rstrip()
                + f", which no tire does; its unit must be another: {cure}"
            )
        found[name] = values
    if "fz" not in found:
        raise InputError(
            f"has no load column 'fz' (it has {', '.join(map(str, table.frame))}); "
            'add one, or pass --column "fz=NAME"'
        )
    return found
