"""TYDEX 1.3, the format in which tire laboratories exchange measurements."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from jaxveh.errors import InputError
from jaxveh.tables.cells import to_numbers
from jaxveh.tables.table import Table, check_shape
from jaxveh.units import is_unit

Line: TypeAlias = tuple[int, str]  # Its number in the file, and its text.

UNIT_START, VALUE_START = 40, 50  # The columns of a line that declares a channel or constant.
WIDTH = 10  # Of a value.
# The test's conditions. One that was held may be a constant, and not a channel.
CONDITIONS = re.compile("FZ[WHC]|SLIPANGL|INCLANGL|LONGSLIP|INFLPRES|TRAJVELW|LONGVEL")

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eEdD][-+]?\d+)?")
_LAST_UNIT = re.compile(r"(?<!\S)(?:k?N m|deg [CF]|\S+)$")


class Entry(NamedTuple):
    """A constant and its value; or a channel, its factor and its offsets before and after that."""

    name: str
    unit: str
    numbers: list[float]


def is_tydex(head: Iterable[str]) -> bool:
    """Whether a file's first lines are those of a TYDEX file."""
    return any(re.match(r"(?i)\s*\*\*(HEADER|MEASURCHANNELS)\b", line) for line in head)


def read_tydex(lines: Iterable[str], source: str) -> Table:
    """The channels in physical values, and a column for each condition that is a constant."""
    blocks = _blocks(lines)
    channels = [_entry(line, most=3) for line in blocks["MEASURCHANNELS"]]
    samples = dict(_samples(blocks["MEASURDATA"], len(channels)))
    check_shape(len(samples), len(channels))
    rows = np.array(list(samples))
    values, _ = to_numbers([pa.array(cells) for cells in zip(*samples.values(), strict=True)], rows)
    factor, before, after = np.transpose(
        [[*x.numbers, *[1, 0, 0][len(x.numbers) :]] for x in channels]
    )
    frame = pd.DataFrame(factor * (values + before) + after, rows, [x.name for x in channels])

    units, subject = {each.name: each.unit for each in channels}, None
    measured = {_quantity(each.name) for each in channels}
    for row, text in blocks.get("CONSTANTS", []):
        name, last = text.split()[0].upper(), text.split()[-1]
        if name == "IDENTITY":
            subject = text[UNIT_START:].strip() or None
        if (
            CONDITIONS.fullmatch(name)
            and _quantity(name) not in measured
            and _NUMBER.fullmatch(last)
        ):
            _, units[name], (frame[name],) = _entry((row, text), most=1)
    return Table(source, frame, {name: unit for name, unit in units.items() if unit}, subject)


def _blocks(lines: Iterable[str]) -> dict[str, list[Line]]:
    """The lines under each keyword, without comments."""
    blocks: dict[str, list[Line]] = {}
    block: list[Line] = []
    for row, text in enumerate(lines, 1):
        if keyword := re.match(r"\s*\*\*([A-Za-z]+)", text):
            if (name := keyword[1].upper()) in blocks and name.startswith("MEASUR"):
                raise InputError(f"row {row} starts another table; save each table to its own file")
            block = blocks.setdefault(name, [])
        elif text.strip() and not text.lstrip().startswith("!"):
            block.append((row, text.rstrip()))
    if "END" not in blocks:
        raise InputError("the file has no **END, so it may be cut off; copy it again, or add one")
    for name in ("MEASURCHANNELS", "MEASURDATA"):
        if not blocks.get(name):
            raise InputError(f"this TYDEX file has nothing under **{name}, so it holds no table")
    return blocks


def _entry(line: Line, most: int) -> Entry:
    """A declaration in the standard's columns or, failing that, as words in the same order."""
    row, text = line
    name, *words = text.split()
    numbers: list[str] = []
    while words and len(numbers) < most and _NUMBER.fullmatch(words[-1]):
        numbers.insert(0, words.pop())
    unit, rest = text[UNIT_START:VALUE_START].strip(), text[VALUE_START:].split()
    if unit == "1" and rest and numbers[-len(rest) :] == rest:  # The unit of a ratio, not a factor.
        numbers = rest
    elif numbers != rest or "\t" in text or text[UNIT_START - 1 : UNIT_START] != " ":
        unit = "".join(_LAST_UNIT.findall(" ".join(words)))
        if not is_unit(unit):
            if numbers:
                raise InputError(
                    f"row {row}: cannot find the unit of {name}; start it in column "
                    f"{UNIT_START + 1}, and the numbers in column {VALUE_START + 1}"
                )
            unit = ""
    values = [float(each.lower().replace(",", ".").replace("d", "e")) for each in numbers]
    return Entry(name.upper(), unit, values)


def _quantity(name: str) -> str:
    """A name without the letter for its axes."""
    return name[:2] if name.startswith("FZ") else name


def _samples(lines: list[Line], count: int) -> Iterator[tuple[int, list[str]]]:
    """Each sample's row and cells. All take as many lines as the first does."""
    cells = [_cells(text) for _, text in lines]
    span = int(np.searchsorted(np.cumsum([len(each) for each in cells]), count)) + 1
    for at in range(0, len(lines), span):
        row, sample = lines[at][0], [cell for each in cells[at : at + span] for cell in each]
        if len(sample) != count:
            raise InputError(
                f"row {row} does not have one value for each of the {count} channels; "
                "mend or delete it"
            )
        yield row, sample


def _cells(text: str) -> list[str]:
    """The values in a line, which touch where they fill their columns."""
    words = text.split()
    if any(len(word) > WIDTH and not _NUMBER.fullmatch(word) for word in words):
        return [text[at : at + WIDTH].strip() for at in range(0, len(text), WIDTH)]
    return words
