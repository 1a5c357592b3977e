"""MATLAB files with one vector for each channel, as the FSAE Tire Test Consortium saves them."""

import collections
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
import scipy.io

from jaxveh.errors import InputError
from jaxveh.io.table import Table


def read_matlab(path: Path) -> Table:
    """A v5 or v7.3 file. `channel.name` and `channel.units` give the units."""
    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            variables = {name: _from_hdf5(file, file[name]) for name in file if name[0] != "#"}
    else:
        variables = scipy.io.loadmat(path, simplify_cells=True)

    vectors = {
        name: value
        for name, value in variables.items()
        if isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "fiu"
    }
    if not vectors:
        raise InputError("holds no vectors of numbers; save each channel as a variable")
    rows = collections.Counter(map(len, vectors.values())).most_common(1)[0][0]
    columns = {name: value for name, value in vectors.items() if len(value) == rows}

    channel, units = variables.get("channel", {}), {}
    if isinstance(channel, dict) and {"name", "units"} <= channel.keys():
        pairs = zip(channel["name"], channel["units"], strict=False)
        units = {str(name).strip(): unit.strip() for name, unit in pairs if isinstance(unit, str)}
    subject = variables.get("tireid")
    frame = pd.DataFrame(columns, index=pd.RangeIndex(1, rows + 1), dtype=float)
    return Table(str(path), frame, units, subject if isinstance(subject, str) else None)


def _from_hdf5(file: h5py.File, node: Any) -> Any:
    if isinstance(node, h5py.Group):
        return {name: _from_hdf5(file, child) for name, child in node.items()}
    values = np.squeeze(node[()])
    if values.dtype == object:
        return [_from_hdf5(file, file[reference]) for reference in np.ravel(values)]
    if node.attrs.get("MATLAB_class") in (b"char", "char"):
        return "" if node.attrs.get("MATLAB_empty") else "".join(map(chr, np.ravel(values)))
    return values
