"""MATLAB files with one vector for each channel, as the FSAE Tire Test Consortium saves them."""

import collections
import math
from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import scipy.io

from jaxveh.errors import InputError, warn
from jaxveh.tables.table import MAX_CELLS, Table, check_shape


def read_matlab(path: Path) -> Table:
    """A v5 or v7.3 file. `channel.name` and `channel.units` give the units."""
    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            shapes: list[tuple[int, ...]] = []
            file.visititems(lambda _, node: shapes.append(getattr(node, "shape", None) or ()))
            _check_shapes(shapes)
            variables = {name: _from_hdf5(file, file[name]) for name in file if name[0] != "#"}
    else:
        _check_shapes([shape for _, shape, _ in scipy.io.whosmat(path)])
        variables = scipy.io.loadmat(path, simplify_cells=True)

    variables = {name: value for name, value in variables.items() if not name.startswith("__")}
    while len(variables) == 1 and isinstance(inner := next(iter(variables.values())), dict):
        variables = inner  # Everything was saved in one struct.
    if not (vectors := dict(_vectors(variables))):
        raise InputError("holds no vectors of numbers; save each channel as a variable")
    counts = collections.Counter(map(len, vectors.values()))
    rows = max(counts, key=lambda length: length * counts[length])
    columns = {name: value for name, value in vectors.items() if len(value) == rows}
    if others := [name for name in vectors if name not in columns]:
        message = f"{path}: left out {', '.join(others)}, whose length is not {rows:,}"
        warn(message)

    channel, units = variables.get("channel", {}), {}
    if isinstance(channel, dict) and {"name", "units"} <= channel.keys():
        if len(channel["name"]) != len(channel["units"]):
            raise InputError("channel.name and channel.units differ in length; give each a unit")
        pairs = zip(channel["name"], channel["units"], strict=True)
        units = {str(name).strip(): unit.strip() for name, unit in pairs if isinstance(unit, str)}
    subject = variables.get("tireid")
    frame = pd.DataFrame(columns, index=pd.RangeIndex(1, rows + 1), dtype=float)
    units = {name: unit for name, unit in units.items() if unit}
    return Table(str(path), frame, units, subject if isinstance(subject, str) else None)


def _check_shapes(shapes: list[tuple[int, ...]]) -> None:
    check_shape(max((max(shape, default=0) for shape in shapes), default=0), 1)
    if (count := sum(map(math.prod, shapes))) > MAX_CELLS:
        raise InputError(f"holds {count:,} numbers; the limit is {MAX_CELLS:,}")


def _vectors(variables: dict[str, object], prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    for name, value in variables.items():
        if isinstance(value, dict):
            yield from _vectors(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "biuf":
            yield from [(prefix + name, value)] if value.size else []


def _from_hdf5(file: h5py.File, node: h5py.Group | h5py.Dataset) -> object:
    if isinstance(node, h5py.Group):
        return {name: _from_hdf5(file, child) for name, child in node.items()}
    if node.attrs.get("MATLAB_empty") or node.attrs.get("MATLAB_object_decode"):
        return None
    values = np.squeeze(node[()])
    if values.dtype == object:
        return [_from_hdf5(file, file[reference]) for reference in np.ravel(values)]
    if node.attrs.get("MATLAB_class") in (b"char", "char"):
        rows = ["".join(map(chr, row)) for row in np.atleast_2d(values.T)]
        return rows if values.ndim == 2 else rows[0]
    return values
