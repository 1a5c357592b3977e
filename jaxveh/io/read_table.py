"""The one reader of tables, in every format."""

from collections.abc import Mapping
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from jaxveh.errors import InputError, located
from jaxveh.io.files import PathLike, check_size, read_text
from jaxveh.io.matlab_table import read_matlab
from jaxveh.io.table import Table, split_header
from jaxveh.io.text_table import from_cells, from_text

Source: TypeAlias = PathLike | pd.DataFrame | Mapping | Table

MAX_BYTES = 500_000_000
MAX_ROWS = 5_000_000


def read_table(source: Source) -> Table:
    """Read CSV, TSV or other text, `.mat`, `.xlsx` or `.parquet`; or take a DataFrame."""
    if isinstance(source, Table):
        return source
    if isinstance(source, pd.DataFrame | Mapping):
        return _checked(_from_frame(pd.DataFrame(source), "the table"))
    path = Path(source)
    with located(path):
        check_size(path, MAX_BYTES)
        if (reader := _BINARY_READERS.get(path.suffix.lower())) is None:
            text = read_text(path, MAX_BYTES)
            _check_rows(text.count("\n"))
            return _checked(from_text(text, str(path)))
        try:
            return _checked(reader(path))
        except InputError:
            raise
        except Exception as error:  # Each library has its own errors for a damaged file.
            raise InputError(
                f"is cut off or damaged, or is no {path.suffix} file ({error}); copy it again"
            ) from None


def _check_rows(rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"has {rows:,} rows; the limit is {MAX_ROWS:,}")


def _checked(table: Table) -> Table:
    _check_rows(len(table.frame))
    if table.frame.empty:
        raise InputError("found no rows of numbers")
    return table


def _from_frame(frame: pd.DataFrame, source: str) -> Table:
    headers = [split_header(str(header)) for header in frame]
    numbers = frame.apply(pd.to_numeric, errors="coerce").astype(float)
    numbers = numbers.set_axis([name for name, _ in headers], axis=1)
    numbers.index = pd.RangeIndex(1, len(frame) + 1)
    return Table(source, numbers, {name: unit for name, unit in headers if unit is not None})


def _read_parquet(path: Path) -> Table:
    import pyarrow.parquet

    _check_rows(pyarrow.parquet.read_metadata(path).num_rows)
    return _from_frame(pd.read_parquet(path), str(path))


def _read_workbook(path: Path) -> Table:
    sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=str)
    tables, errors = {}, []
    for name, cells in sheets.items():
        try:
            tables[name] = from_cells(cells.astype("str"), str(path))
        except InputError as error:
            errors.append(error)
    if len(tables) > 1:
        raise InputError(
            f"the sheets {', '.join(tables)} all hold tables; save each to its own file"
        )
    if not tables:
        raise errors[0]
    return next(iter(tables.values()))


_BINARY_READERS = {".mat": read_matlab, ".parquet": _read_parquet, ".xlsx": _read_workbook}
