"""Finds the table in a text file or spreadsheet, as people really save them."""

import collections
import csv
import io
import re

import pandas as pd

from jaxveh.errors import InputError
from jaxveh.io.table import Table, split_header
from jaxveh.io.units import is_unit

SEPARATORS = ("\t", ";", "|", ",", " ")
HEAD = 300  # The header is looked for, and the separator chosen, within this many rows.
MAX_COLUMNS = 2000

_NUMBER = re.compile(r"[-+−]?[\d.,'’\s]*\d[.,]?(?:[eE][-+]?\d+)?")
_SUBJECT = re.compile(r"(?i)\bt[iy]re(?:[ _]?(?:id|name))?\s*[:=]\s*([^;\t]+)")


def from_text(text: str, source: str) -> Table:
    """The table in delimited text."""
    lines = text.splitlines()
    separator = max(SEPARATORS, key=lambda each: _agreement(lines[:HEAD], each))
    if separator == " ":  # Keep `name [unit]` in one cell.
        lines[:HEAD] = [re.sub(r"(?<=\w) (?=[\[(])", "", line) for line in lines[:HEAD]]
        lines = [" ".join(line.split()) for line in lines]
    width = max((line.count(separator) for line in lines), default=0) + 1
    if width > MAX_COLUMNS:
        raise InputError(f"a row has {width:,} cells; the limit is {MAX_COLUMNS:,}")
    try:
        cells = pd.read_csv(
            io.StringIO("\n".join(lines)),
            sep=separator,
            names=range(width),
            dtype=str,
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=separator != "\t",
        )
    except pd.errors.ParserError as error:
        raise InputError(f"cannot be read as a table: {error}") from None
    table = from_cells(cells, source)
    last, *before = (lines[row - 1].count(separator) for row in table.frame.index[:-3:-1])
    if last < min(before, default=0) or last < table.frame.shape[1] - 1:
        raise InputError(
            f"the file is cut off in row {table.frame.index[-1]}; copy it again, or delete that row"
        )
    return table


def from_cells(cells: pd.DataFrame, source: str) -> Table:
    """The table in a grid of text: any title, then names, maybe units, and numbers."""
    cells = cells.fillna("").apply(lambda column: column.str.strip())
    cells.index = pd.RangeIndex(1, len(cells) + 1)
    filled = cells != ""
    cells = cells.loc[filled.any(axis=1), filled.any(axis=0)]
    head = cells.head(HEAD).to_numpy().tolist()
    first = _first_data_row(head)

    header, units_row = first - 1, None
    if first >= 2 and _holds_units(head[first - 1], head[first - 2]):
        header, units_row = first - 2, head[first - 1]
    names, units = [], {}
    for position, cell in enumerate(head[header]):
        name, unit = split_header(cell.lstrip("#% "))
        names.append(name)
        if unit is None and units_row and units_row[position]:
            unit = units_row[position].strip("[]() ")
        if unit is not None:
            units[name] = unit

    body = cells.iloc[first:]
    decimal = _decimal_mark(body)
    frame = body.apply(_numbers, decimal=decimal).set_axis(names, axis=1)
    # Cells beyond the header mean that the row is misaligned, unless the whole column is unnamed.
    named = frame.columns != ""
    beyond = body.iloc[:, named.nonzero()[0][-1] + 1 :] != ""
    if (overlong := beyond.any(axis=1)).mean() > 0.5:
        raise InputError(
            f"row {overlong.idxmax()} has more cells than the header has names; name every column, "
            "and with decimal commas separate the columns by semicolons"
        )
    frame.loc[overlong] = float("nan")
    subject = _SUBJECT.search("\t".join(" ".join(row) for row in head[:header]))
    return Table(source, frame.loc[:, named], units, subject[1].strip() if subject else None)


def _agreement(lines: list[str], separator: str) -> tuple[bool, int]:
    """How well a separator cuts the lines into equal rows of numbers under a header."""
    rows = [
        line.split()
        if separator == " "
        else next(csv.reader([line[:100_000]], delimiter=separator))
        for line in lines
        if line.strip()
    ]
    widths = collections.Counter(len(row) for row in rows if len(row) > 1 and _is_numeric(row))
    if not widths:
        return False, 0
    count = widths.most_common(1)[0][1]
    return any(len(row) > 1 and not _is_numeric(row) for row in rows), round(4 * count / len(rows))


def _is_numeric(row: list[str]) -> bool:
    filled = [cell.strip() for cell in row if cell.strip()]
    return 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in filled) > len(filled)


def _first_data_row(head: list[list[str]]) -> int:
    """The first row of numbers that follows a row of names about as wide as the table."""
    filled = [sum(map(bool, row)) for row in head]
    numeric = [_is_numeric(row) for row in head]
    if not any(numeric):
        raise InputError("found no rows of numbers")
    width = collections.Counter(
        n for n, yes in zip(filled, numeric, strict=True) if yes
    ).most_common(1)[0][0]
    named = False
    for index in range(len(head)):
        if numeric[index] and named and (2 * filled[index] > width):
            return index
        named |= not numeric[index] and filled[index] >= max(width - 1, min(width, 2))
    raise InputError("found no header; the row above the numbers must name the columns")


def _holds_units(row: list[str], above: list[str]) -> bool:
    filled = [cell.strip("[]() ") for cell in row if cell]
    named = all(name or not cell for cell, name in zip(row, above, strict=True))
    return named and 2 * sum(map(is_unit, filled)) > len(filled)


def _decimal_mark(body: pd.DataFrame) -> str:
    """The mark that the file's numbers use. 1,234 and 1.234 alone could mean either."""
    sample = body.iloc[:: max(1, len(body) // 2000)].stack()
    sample = sample[sample.str.fullmatch(_NUMBER.pattern)]
    certain = {}
    for mark in ".,":
        last = sample[sample.str.contains(rf"[{mark}]\d*(?:[eE][-+]?\d+)?$")]
        certain[mark] = last[~last.str.fullmatch(rf"[-+−]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+")]
    if len(certain["."]) and len(certain[","]):
        rare, common = sorted(certain.values(), key=len)
        raise InputError(
            f"row {rare.index[0][0]} has {rare.iloc[0]!r} but row {common.index[0][0]} has "
            f"{common.iloc[0]!r}; use one decimal mark throughout"
        )
    if len(certain[","]):
        return ","
    if not len(certain["."]) and len(doubtful := sample[sample.str.contains(",")]):
        raise InputError(
            f"row {doubtful.index[0][0]}: the comma in {doubtful.iloc[0]!r} may mark decimals or "
            "thousands; save the file with decimal points and no thousands separator"
        )
    return "."


def _numbers(column: pd.Series, decimal: str) -> pd.Series:
    grouping = "[.'’\\s\u00a0\u202f]" if decimal == "," else "[,'’\\s\u00a0\u202f]"
    grouped = column.str.fullmatch(
        rf"[-+−]?[1-9]\d{{0,2}}(?:{grouping}\d{{3}})+(?:[{decimal}]\d*)?"
    )
    column = column.mask(grouped, column[grouped].str.replace(grouping, "", regex=True))
    if decimal == ",":
        column = column.str.replace(".", "?").str.replace(",", ".")
    return pd.to_numeric(column.str.replace("−", "-"), errors="coerce").astype(float)
