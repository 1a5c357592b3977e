"""Cells of text as numbers: decimal commas, thousands marks, dates and times."""

import contextlib
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from jaxveh.errors import InputError
from jaxveh.units import is_unit

_SIGN, _EXPONENT, _GAPS = "[-+−]?", "(?:[eEdD][-+−]?[0-9]+)?", "'’ \u00a0\u202f"
_OTHER = {".": ",", ",": "."}
_CLOCK = "[0-9]{1,2}:[0-9]{2}:[0-9]{2}(?:[.,][0-9]+)?"
_STAMP = "[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{1,2}:[0-9]{2}.*"


def _grouped(marks: str) -> str:
    return f"[1-9][0-9]{{0,2}}(?:[{marks}][0-9]{{3}})+"


def _number(decimal: str) -> str:
    whole = f"(?:[0-9]+|{_grouped(_OTHER[decimal] + _GAPS)})"
    size = f"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+){_EXPONENT}"
    return rf"(?:{_SIGN}{size}|\({size}\)|{size}-)"  # Spreadsheets also write −1 as (1) or 1-.


_NUMBER = f"(?:{_number('.')}|{_number(',')})"
_VALUE = re.compile(f"{_NUMBER}|{_CLOCK}|{_STAMP}")
_WITH_UNIT = re.compile(f"{_NUMBER}( ?[a-zA-Z%°].*)")


def is_value(cell: str) -> bool:
    """Whether a cell holds a number, with or without a unit, or a time."""
    return bool(_VALUE.fullmatch(cell) or _suffix(cell))


def to_numbers(columns: Sequence[pa.Array], rows: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Columns of text as a matrix, NaN where a cell is no number, and any unit that they carry."""
    bare, units = zip(*map(_without_unit, columns), strict=True)
    decimal = _decimal_mark(bare, rows)
    values, units = np.empty((len(rows), len(columns)), order="F"), list(units)
    for index, cells in enumerate(bare):
        values[:, index] = _numbers(cells, decimal)
        if np.isnan(values[:, index]).all():
            values[:, index] = _times(cells)
            units[index] = "" if np.isnan(values[:, index]).all() else "s"
    return values, units


def seconds(times: pd.Series) -> np.ndarray:
    """Durations in seconds, and dates as Unix time. A date without a zone is taken as UTC."""
    if times.dtype.kind == "M":
        times = pd.to_datetime(times, utc=True) - pd.Timestamp(0, tz="UTC")
    return (times / pd.Timedelta(seconds=1)).to_numpy(float, na_value=np.nan)


def _suffix(cell: str) -> str:
    match = None if _VALUE.fullmatch(cell) else _WITH_UNIT.fullmatch(cell)
    return match[1] if match and is_unit(match[1].strip()) else ""


def _without_unit(cells: pa.Array) -> tuple[pa.Array, str]:
    """Cells such as `5 %` as their numbers and their unit."""
    head = [cell for cell in cells[:50].to_pylist() if cell and is_value(cell)]
    if len(suffixes := set(map(_suffix, head))) != 1 or not (suffix := suffixes.pop()):
        return cells, ""
    stems = pc.utf8_slice_codeunits(cells, 0, -len(suffix))
    return pc.if_else(pc.ends_with(cells, suffix), stems, None), suffix.strip()


def _matching(cells: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(cells, f"^(?:{pattern})$")


def _decimal_mark(columns: Sequence[pa.Array], rows: np.ndarray) -> str:
    """The mark that the numbers use. 1,234 and 1.234 alone could mean either."""

    def example(mark: str, *, certain: bool) -> str | None:
        for cells in columns:
            if pc.any(pc.match_substring(cells, mark)).as_py():
                found = _matching(cells, _number(mark))
                doubtful = _matching(cells, _number(_OTHER[mark]))
                found = pc.and_not(found, doubtful) if certain else found
                found = pc.and_(found, pc.match_substring(cells, mark))
                if (index := pc.index(found, True).as_py()) >= 0:
                    return f"row {rows[index]} has {cells[index].as_py()!r}"
        return None

    if not (comma := example(",", certain=False)):
        return "."
    point, certain_comma = example(".", certain=True), example(",", certain=True)
    if point and certain_comma:
        raise InputError(f"{certain_comma} but {point}; use one decimal mark throughout")
    if not point and not certain_comma:
        raise InputError(
            f"{comma}, where the comma may mark decimals or thousands; save the file with decimal "
            "points and no thousands separator"
        )
    return "." if point else ","


def _numbers(cells: pa.Array, decimal: str) -> np.ndarray:
    if decimal == "." or not pc.any(pc.match_substring(cells, ".")).as_py():
        with contextlib.suppress(pa.ArrowInvalid):  # Most columns need no cleaning.
            plain = cells if decimal == "." else pc.replace_substring(cells, ",", ".")
            return np.asarray(plain.cast(pa.float64()))
    cells = pc.if_else(_matching(cells, _number(decimal)), cells, None)
    cells = pc.replace_substring_regex(cells, f"[{_OTHER[decimal]}{_GAPS}]", "")
    cells = pc.replace_substring_regex(cells, r"^\(?(.*)[-)]$", r"-\1")
    for old, new in ((",", "."), ("−", "-"), ("d", "e"), ("D", "e")):
        cells = pc.replace_substring(cells, old, new)
    return np.asarray(cells.cast(pa.float64()))


def _times(cells: pa.Array) -> np.ndarray:
    def only(pattern: str) -> pd.Series:
        matching = pc.if_else(_matching(cells, pattern), cells, None)
        return pc.replace_substring(matching, ",", ".").to_pandas()

    if (stamps := only(_STAMP)).notna().any():
        return seconds(pd.to_datetime(stamps, format="ISO8601", utc=True, errors="coerce"))
    return seconds(pd.to_timedelta(only(_CLOCK), errors="coerce"))
