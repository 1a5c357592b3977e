"""What a sweep that the first release began may keep."""

import dataclasses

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
    if isinstance(record, list):
        return [with_added_parameters(each) for each in record]
    if not isinstance(record, dict):
        return record
    record = {key: with_added_parameters(value) for key, value in record.items()}
    if kind := REDEFINED.get(str(record.get("type"))):
        defaults = {field.name: field.default for field in dataclasses.fields(kind)}
        defaults = {name: "none" if value is None else value for name, value in defaults.items()}
        return {"type": record["type"]} | defaults | record
    return record


def with_present_fields(record: PyTree) -> PyTree:
    """A job's record, with the changes to fields that leave its results as they are."""
    if isinstance(record, list):
        return [with_present_fields(each) for each in record]
    if not isinstance(record, dict):
        return record
    record = {key: with_present_fields(value) for key, value in record.items()}
    if record.get("type") == OpenLoop.__name__:
        return record | {"extra": record.get("extra", {})}
    if record.get("type") == FullCar.__name__:
        order = ["type", *(field.name for field in dataclasses.fields(FullCar))]
        return {name: record[name] for name in order if name in record} | record
    return record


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
