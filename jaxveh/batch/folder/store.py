"""The finished chunks of a sweep on disk, and the files that they are merged into."""

import contextlib
import io
import os
import re
import warnings
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas  # noqa: F401  (pyarrow would load it in the middle of a timed run.)
import pyarrow as pa
import pyarrow.parquet as pq

from jaxveh.batch.design import BLOCK, Columns
from jaxveh.batch.results import REASON, SERIES, reasons_in, sample_times, table_columns
from jaxveh.files import FORMAT_VERSION, checksum, replacing

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_VERSION = {"jaxveh_format_version": str(FORMAT_VERSION)}
# The job's digest, the vehicles, and the file's checksum, which the first release left out.
_NAME = re.compile(r"(?P<job>\w+)-(?P<start>\d{9})-(?P<stop>\d{9})(-(?P<checksum>\w+))?\.parquet")


class Chunk(NamedTuple):
    """A file, the vehicles in it, and the seconds that they added to the sweep."""

    path: Path
    indices: range
    seconds: float


class ChunkStore:
    """A folder of chunks. Their names carry the job's digest, so no other job's are ever read."""

    def __init__(self, folder: Path, digest: str) -> None:
        self.folder, self._digest = folder, digest

    def write(self, indices: range, block: Columns, seconds: float) -> None:
        """Store a chunk, whole or not at all."""
        about = {"start": str(indices.start), "seconds": str(seconds)}
        table = _table(block, list(block)).replace_schema_metadata(_VERSION | about)
        pq.write_table(table, encoded := io.BytesIO(), use_dictionary=False, write_statistics=False)
        content = encoded.getbuffer()
        name = f"{self._digest}-{indices.start:09d}-{indices.stop:09d}-{checksum(content)}.parquet"
        with replacing(self.folder / name) as partial:
            partial.write_bytes(content)
            _flush(partial)

    def chunks(
        self,
        columns: Collection[str] = (),
        reasons: Collection[str] = (),
        excused: Callable[[Columns], bool] = bool,
    ) -> list[Chunk]:
        """The chunks in order. One that is damaged, or lacks a column, is named and deleted.

        One that is `excused` may lack the columns of `reasons`.
        """
        found = []
        for path, name in self._named().items():
            if name["job"] != self._digest:
                continue
            indices = range(int(name["start"]), int(name["stop"]))
            footer = is_whole(path, name["checksum"]) and pq.read_metadata(path)
            if not footer or footer.num_rows != len(indices):
                fault = "is damaged"
            elif lacking := set(columns) - (held := set(footer.schema.to_arrow_schema().names)):
                fault = f"is from an earlier release, without {min(lacking)}"
            elif set(reasons) - held and not excused(_read_block(path)):
                fault = "is from an earlier release, whose metrics differed"
            else:
                found.append(Chunk(path, indices, float(footer.metadata[b"seconds"])))
                continue
            warnings.warn(f"{path} {fault}, so its vehicles run again", RuntimeWarning, 1)
            path.unlink()
        return found

    def _named(self) -> dict[Path, re.Match[str]]:
        paths = sorted(self.folder.glob("*.parquet"))
        return {path: name for path in paths if (name := _NAME.fullmatch(path.name))}

    def exists(self) -> bool:
        """Whether the job has any chunk."""
        return any(name["job"] == self._digest for name in self._named().values())

    def clear(self) -> None:
        """Delete the chunks of every job."""
        for path in self._named():
            path.unlink(missing_ok=True)
        with contextlib.suppress(OSError):  # It is absent, or holds files that are not ours.
            self.folder.rmdir()


def is_whole(path: Path, expected: str | None) -> bool:
    """Whether a Parquet or NetCDF file has its checksum; or, stored without one, can be read."""
    if expected is not None:
        return path.is_file() and checksum(path) == expected
    try:
        if path.suffix == ".nc":
            import h5netcdf

            with h5netcdf.File(path, "r") as file:
                return all(each[-1].size for each in file.variables.values())
        with pq.ParquetFile(path) as file:
            return sum(map(len, file.iter_batches())) == file.metadata.num_rows
    except PermissionError:
        raise
    except Exception:  # Each library has its own errors for a damaged file.
        return False


def gaps(chunks: list[Chunk], count: int) -> list[range]:
    """The vehicles that are in no chunk."""
    missing, reached = [], 0
    for indices in (*(chunk.indices for chunk in chunks), range(count, count)):
        if indices.start > reached:
            missing.append(range(reached, indices.start))
        reached = max(reached, indices.stop)
    return missing


def read_blocks(chunks: list[Chunk]) -> Iterator[Columns]:
    """Each vehicle once and in order, from chunks that leave no gap but may overlap."""
    reached = 0
    for path, indices, _ in chunks:
        if indices.stop > reached:
            yield _read_block(path, reached - indices.start)
            reached = indices.stop


def _read_block(path: Path, first: int = 0) -> Columns:
    with pq.ParquetFile(path) as file:
        table = file.read(use_threads=False).slice(first)
    return {name: _numpy(table[name].combine_chunks()) for name in table.column_names}


def _table(block: Columns, names: list[str]) -> pa.Table:
    def arrow(column: np.ndarray) -> pa.Array:
        flat = pa.array(column.ravel())
        return pa.FixedSizeListArray.from_arrays(flat, column.shape[1]) if column.ndim > 1 else flat

    return pa.table({name: arrow(block[name]) for name in names})


def _numpy(column: pa.Array) -> np.ndarray:
    if pa.types.is_fixed_size_list(column.type):
        return column.flatten().to_numpy().reshape(len(column), -1)
    return column.to_numpy(zero_copy_only=False)


def _flush(path: Path) -> None:
    """Put a file's bytes on the disk, so that a power cut cannot leave its name without them."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def write_table(path: Path, blocks: Iterator[Columns], units: dict[str, str]) -> None:
    """Write the blocks' table as one Parquet file, a few at a time."""
    first = next(blocks)
    tables = [_table(first, names := table_columns(first))]
    fields = [
        field.with_metadata({"unit": units.get(field.name, "")}) for field in tables[0].schema
    ]
    with replacing(path) as partial:
        with pq.ParquetWriter(partial, pa.schema(fields, _VERSION), use_dictionary=False) as writer:
            rows = len(tables[0])
            for block in blocks:
                if rows >= BLOCK:
                    writer.write_table(pa.concat_tables(tables))
                    tables, rows = [], 0
                tables.append(_table(block, names))
                rows += len(tables[-1])
            writer.write_table(pa.concat_tables(tables))
        _flush(partial)


@contextlib.contextmanager
def writing_reasons(path: Path) -> Iterator[Callable[[Columns, int], None]]:
    """A function that adds the reasons of a block, given its first vehicle, to a Parquet file."""
    words = pa.dictionary(pa.int32(), pa.string())
    schema = pa.schema({"vehicle": pa.int64(), "metric": words, "reason": words}, _VERSION)

    def write(block: Columns, start: int) -> None:
        if any(block[name].any() for name in block if name.startswith(REASON)):
            writer.write_table(pa.table(dict(reasons_in(block, start).items())).cast(schema))

    with replacing(path) as partial:
        with pq.ParquetWriter(partial, schema) as writer:
            yield write
        _flush(partial)


class _Shield(io.FileIO):
    """A file that keeps its errors for `check`, since a full disk crashes the HDF5 library."""

    _error: OSError | None = None

    def write(self, data: "ReadableBuffer") -> int:
        rest = whole = memoryview(data).cast("B")
        with self._deferring():
            while rest:
                rest = rest[super().write(rest) :]
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        with self._deferring():
            super().truncate(size)
        return size or 0

    def check(self) -> None:
        if self._error:
            raise self._error

    @contextlib.contextmanager
    def _deferring(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._error = error.with_traceback(None)  # Its frames hold HDF5's buffers.


def write_series(path: Path, blocks: Iterator[Columns], count: int, units: dict[str, str]) -> None:
    """Write the blocks' series, whose names and units are given, as one NetCDF file."""
    import h5netcdf

    def add(
        name: str,
        axes: tuple[str, ...],
        dtype: np.dtype | type,
        unit: str,
        data: np.ndarray | None = None,
    ) -> None:
        file.create_variable(name, axes, dtype, data=data).attrs["units"] = unit

    with replacing(path) as partial:
        with _Shield(partial, "w+") as shield, h5netcdf.File(shield, "w") as file:
            start = 0
            for block in blocks:
                if start == 0:
                    times = sample_times(block, next(iter(units)))
                    file.attrs.update(_VERSION)
                    file.dimensions = {"vehicle": count, "t": len(times)}
                    add("t", ("t",), float, "s", times)
                    file.create_variable("vehicle", ("vehicle",), np.int64)
                    for name, unit in units.items():
                        add(name, ("vehicle", "t"), block[SERIES + name].dtype, unit)
                stop = start + len(block["ok"])
                file["vehicle"][start:stop] = np.arange(start, stop)
                for name in units:
                    file[name][start:stop] = block[SERIES + name]
                start = stop
                shield.check()
        shield.check()
        _flush(partial)
