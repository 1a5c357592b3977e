"""A sweep's time series as a dataset that holds no file open, which Windows could not replace."""

from pathlib import Path

import h5py
import numpy as np
import xarray as xr
from xarray.core import indexing

from jaxveh.errors import InputError

MAX_LOADED = 100e6  # Bytes.


def read_series(path: Path) -> xr.Dataset:
    """The series in a NetCDF file: in memory, or, if they are large, read as they are used."""
    with xr.open_dataset(path, engine="h5netcdf", decode_timedelta=False) as stored:
        arrays = {
            name: (each.dims, indexing.LazilyIndexedArray(_OnDisk(path, each)), each.attrs)
            for name, each in stored.items()
        }
        series = xr.Dataset(arrays, stored.coords, stored.attrs)
    return series.load() if series.nbytes <= MAX_LOADED else series


class _OnDisk(xr.backends.BackendArray):
    """One series, whose file is opened anew for each reading."""

    def __init__(self, path: Path, array: xr.DataArray) -> None:
        self.path, self.written = path.absolute(), path.stat().st_mtime_ns
        self.name, self.shape, self.dtype = array.name, array.shape, array.dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        support = indexing.IndexingSupport.OUTER_1VECTOR
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple) -> np.ndarray:
        if not self.path.is_file() or self.path.stat().st_mtime_ns != self.written:
            raise InputError(f"{self.path} has changed since it was read; call read_sweep again")
        with h5py.File(self.path, "r") as file:
            return file[self.name][key]
