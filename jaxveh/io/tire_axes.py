"""TYDEX forces and moments at the wheel's center, moved to the contact patch."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from jaxveh.errors import InputError, warn
from jaxveh.io.tire_columns import CHANNELS, locate
from jaxveh.tables.columns import find_column
from jaxveh.tables.table import Table, Vector

UPRIGHT = 0.003  # rad. Up to this inclination, the center counts as straight above the patch.
LOADS = ("fx", "fy", "fz", "mx", "my", "mz")


def at_contact_patch(table: Table, columns: Mapping[str, str]) -> Table:
    """The table with W channels, where it has a force only in the H or C axes.

    H is level and C leans with the wheel. Both have their origin at its center.
    """
    lacking = [name for name in LOADS if not locate(table, name, columns)]
    forces = [name.upper() for name in lacking if name[0] == "f"]
    axes = next((each for each in "HC" for name in forces if name + each in table.frame), None)
    if axes is None:
        return table

    def read(name: str, suffix: str = "") -> Vector:
        """A channel in SI; NaN if the table lacks it."""
        unit = CHANNELS[name].unit
        own = find_column(table, [name + suffix], unit) if suffix else locate(table, name, columns)
        if own and own.unit is None:
            raise InputError(f"column {own.name!r} has no unit; give it one in the file")
        return own.read(unit) if own else np.full(len(table.frame), np.nan)

    def either(first: Vector, second: Vector | float) -> Vector:
        return np.where(np.isnan(first).all(), second, first)

    gamma, radius = read("gamma"), read("loaded_radius")
    if axes == "C" and np.isnan(gamma).all():
        raise InputError("the forces are in the C axes, but the file has no INCLANGL; add it")
    leans = (np.abs(gamma) > UPRIGHT).any()
    sin, cos = np.sin(gamma), np.cos(gamma) if leans else 1.0

    fx, fy, fz, mx, my, mz = (read(name, axes) for name in LOADS)
    if axes == "C" and leans:
        fy, fz = cos * fy - sin * fz, sin * fy + cos * fz
        my, mz = cos * my - sin * mz, sin * my + cos * mz
    fx, fy, fz = either(fx, read("fx")), either(fy, read("fy")), either(fz, read("fz"))
    # The patch lies radius · cos below the center, and radius · sin to its left.
    mx, my = mx - radius * cos * fy, my + radius * cos * fx
    if leans:
        mx, mz = mx - radius * sin * fz, mz + radius * sin * either(fx, 0.0)

    moved = dict(zip(LOADS, (fx, fy, fz, mx, my, mz), strict=True))
    known = [name for name in lacking if not np.isnan(moved[name]).all()]
    for name in lacking:
        if name not in (*known, "my") and (given := name.upper() + axes) in table.frame:
            needs = "DSTGRWHC" if np.isnan(radius).all() and name[0] == "m" else "all components"
            warn(f"{table.source}: {given} is not used: to move it to the patch takes {needs}")
    return dataclasses.replace(
        table,
        frame=table.frame.assign(**{f"{name.upper()}W": moved[name] for name in known}),
        units=table.units | {f"{name.upper()}W": CHANNELS[name].unit for name in known},
    )
