"""Finds the names and units among a file's first rows, below any title."""

import collections
import re
from typing import NamedTuple

from jaxveh.errors import InputError
from jaxveh.tables.cells import is_value
from jaxveh.tables.table import split_header
from jaxveh.units import is_unit

HEAD = 300  # The header lies within this many rows.
COMMENT = re.compile(r"#(?!N/?[AV]|[A-Z/0]+[!?]|#+$)|%|//")  # Not a spreadsheet's #N/A or #REF!

_SUBJECT = re.compile(
    r"(?i)\bt[iy]re(?:[ _]?(?:id|name))?(?:\s*[:=]|\t)\s*([^;\t]*[^;\s])",
)


class Header(NamedTuple):
    """A table's header.

    Attributes:
        names: One for each column, up to the last that has a name.
        units: One for each name, or `None`.
        first: The index of the first row below it.
        least_cells: A row with fewer has lost some.
        subject: What the title says was tested.
    """

    names: list[str]
    units: list[str | None]
    first: int
    least_cells: int
    subject: str | None


def find_header(rows: list[list[str]]) -> Header:
    """The header of these rows, whose cells are stripped and none of which is blank."""
    shapes = [value_columns(row) for row in rows]
    counts = collections.Counter(filter(None, shapes))
    if not counts:
        raise InputError("found no rows of numbers")
    # Most rows of the table have their numbers in these columns, as a title's rows do not.
    usual = max(counts, key=lambda shape: counts[shape] * len(shape) ** 2)

    def labels(row: list[str]) -> set[str]:
        cells = {row[column] for column in usual if column < len(row)}
        return {cell for cell in cells if re.search(r"[^\W\d]", cell) and not is_value(cell)}

    top = next((index for index, row in enumerate(rows) if labels(row)), len(rows))
    if usual not in shapes[top:]:
        raise InputError("found no header; the row above the numbers must name the columns")
    body = shapes.index(usual, top)

    def likeness(index: int) -> tuple[int, bool, bool, int]:
        row = rows[index]
        return len(labels(row)), unit_share(row) <= 0.5, not COMMENT.match(row[0]), index

    index = max(range(top, body), key=likeness)
    width = max(column for column, cell in enumerate(rows[index]) if cell) + 1
    if usual[-1] >= width:
        raise InputError(
            "the rows have more cells than the header has names; name every column, and with "
            "decimal commas separate the columns by semicolons"
        )

    first, units_row = index + 1, []
    below = [i for i in range(first, body) if _holds_units(rows[i], shapes[i])]
    if below:
        first, units_row = below[0] + 1, rows[below[0]]
    elif index and unit_share(rows[index - 1]) > 0.5 and len(rows[index - 1]) == len(rows[index]):
        units_row = rows[index - 1]
    names, units = [], []
    for cell, beneath in zip(rows[index][:width], units_row + [""] * width, strict=False):
        name, unit = split_header(cell.lstrip("#%/ "))
        names.append(name)
        units.append(bare_unit(beneath) if unit is None and beneath else unit)

    lengths = [len(row) for row, shape in zip(rows, shapes, strict=True) if shape == usual]
    return Header(names, units, first, min(*lengths, usual[-1] + 1), subject_of(rows[:index]))


def value_columns(row: list[str]) -> tuple[int, ...]:
    """Where a row has numbers or times."""
    if COMMENT.match(row[0]):
        return ()
    return tuple(column for column, cell in enumerate(row) if is_value(cell))


def bare_unit(cell: str) -> str:
    """A cell of a units row, without brackets or a comment mark."""
    return re.sub(r"^[\[(](.*)[\])]$", r"\1", cell.lstrip("# ")).strip()


def unit_share(row: list[str]) -> float:
    """The share of a row's filled cells that are units."""
    filled = [cell for cell in row if cell]
    return sum(is_unit(bare_unit(cell)) for cell in filled) / max(len(filled), 1)


def subject_of(rows: list[list[str]]) -> str | None:
    """The tire that title rows name."""
    return next((match[1] for row in rows if (match := _SUBJECT.search("\t".join(row)))), None)


def _holds_units(row: list[str], values: tuple[int, ...]) -> bool:
    only_ones = all(row[column] == "1" for column in values)
    return only_ones and unit_share([cell for cell in row if cell != "1"]) > 0
