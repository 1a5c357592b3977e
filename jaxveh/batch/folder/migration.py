"""What a sweep that the first release began may keep."""

import dataclasses
from collections.abc import Callable

import numpy as np
from jaxtyping import PyTree

from jaxveh.batch.design import Columns
from jaxveh.batch.results import REASON
from jaxveh.driving.drivers import OpenLoop
from jaxveh.driving.maneuvers import Fishhook, SineWithDwell
from jaxveh.driving.paths import PathFollower
from jaxveh.vehicles.full_car import FullCar

# These have gained parameters, and with them other results.
REDEFINED = {kind.__name__: kind for kind in (Fishhook, SineWithDwell, PathFollower)}


def with_added_parameters(record: PyTree) -> PyTree:
    """A job's record, with the defaults of the parameters that its maneuvers have gained."""
    return _each_table(_with_defaults, record)


def with_present_fields(record: PyTree) -> PyTree:
    """A job's record, with the changes to fields that leave its results as they are."""
    return _each_table(_as_at_present, record)


def _each_table(change: Callable[[dict], dict], record: PyTree) -> PyTree:
    if isinstance(record, list):
        return [_each_table(change, each) for each in record]
    if not isinstance(record, dict):
        return record
    return change({key: _each_table(change, value) for key, value in record.items()})


def _with_defaults(table: dict) -> dict:
    if kind := REDEFINED.get(str(table.get("type"))):
        defaults = {field.name: field.default for field in dataclasses.fields(kind)}
        defaults = {name: "none" if value is None else value for name, value in defaults.items()}
        return {"type": table["type"]} | defaults | table
    return table


def _as_at_present(table: dict) -> dict:
    if table.get("type") == OpenLoop.__name__:
        return table | {"extra": table.get("extra", {})}
    if table.get("type") == FullCar.__name__:
        order = ["type", *(field.name for field in dataclasses.fields(FullCar))]
        return {name: table[name] for name in order if name in table} | table
    return table


def is_uneventful(block: Columns, metrics: list[str]) -> bool:
    """Whether a chunk without reasons needs none: nothing failed, spun, tipped or is undefined."""
    events = [f"{event}_time" for event in ("spin", "rollover", "two_wheel_lift")]
    upset = any(np.isfinite(block[name]).any() for name in events if name in block)
    return not upset and all(np.isfinite(block[name]).all() for name in metrics)


def with_reasons(block: Columns, metrics: list[str]) -> Columns:
    """A chunk with the columns of reasons that an uneventful one may lack."""
    return block | {
        REASON + name: np.zeros(len(block["ok"]), np.int8)
        for name in metrics
        if REASON + name not in block
    }
