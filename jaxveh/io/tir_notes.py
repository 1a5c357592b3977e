"""The section [JAXVEH] of a `.tir` file: what other programs must not act on, and we read back."""

import re
from collections.abc import Iterable, Iterator
from typing import TypeVar

from jaxveh.io.tir_syntax import Line, find, parse, render
from jaxveh.params import replace
from jaxveh.tires.base import RANGES, AbstractTire
from jaxveh.tires.coefficients import AbstractCoefficients
from jaxveh.tires.dimensions import ASSUMED, DIMENSIONS, dimensions

Tire = TypeVar("Tire", bound=AbstractCoefficients)

SECTION = "JAXVEH"
PLACEHOLDER = "placeholder: not known for this tire"
STAND_IN = "PLACEHOLDER_"  # Before a key: while that has this value, the tire does not have it.
OWN = Line(SECTION, "RANGES", "'MEASURED'")  # They say where the data ends, and limit nothing.
MEASURED = {
    f"{key}{end}": f"MEASURED_{key}_{end}".upper()
    for key in RANGES.values()
    for end in ("min", "max")
}

_GUESSED = rf"(?m)^(\w+) *= *(\S+) *\$ (?:{PLACEHOLDER}|not fitted .*: typical value)"


def is_own(extras: Iterable[Line]) -> bool:
    """Whether a tire with these extras was fitted or made here, and not by another program."""
    extras = list(extras)
    return bool(find(extras, OWN.key)) or all(line.section == SECTION for line in extras)


def assumed(key: str, value: object) -> Line:
    """The note that a key's value is only a guess."""
    return Line(SECTION, ASSUMED + key.upper(), str(value))


def as_fitted(tire: Tire, guessed: Iterable[str], kept: Iterable[Line] = ()) -> Tire:
    """The tire, noting that its ranges were measured and that some of its values are guesses."""
    if not tire.extras and "unloaded_radius" not in dimensions(tire):
        guessed = {*guessed, "unloaded_radius"}
    notes = [OWN, *(assumed(name, float(getattr(tire, name))) for name in guessed), *kept]
    keys = {line.key for line in notes}
    others = [line for line in parse(tire.extras) if line.key not in keys]
    return replace(tire, {"extras": render([*others, *notes])})


def sized_like(tire: Tire, source: AbstractTire) -> Tire:
    """A converted tire with its source's sizes and damping. What that assumed stays a guess."""
    known = dimensions(source)
    guessed = [n for n in DIMENSIONS if n not in known and getattr(tire, n, None) is not None]
    kept = [
        line
        for line in parse(getattr(source, "extras", ""))
        if (line.key == "VERTICAL_DAMPING" and "vertical_damping" in known)
        or (line.section == "DIMENSION" and line.key)
    ]
    return as_fitted(tire, guessed, kept)


def as_meant(lines: list[Line], text: str) -> list[Line]:
    """A file's lines with its measured ranges as the ranges, and without what only stands in."""
    own = find(lines, OWN.key) is not None
    dropped = {name.upper() for name in MEASURED if own}
    for note in (line for line in lines if line.key.startswith(STAND_IN)):
        key = note.key.removeprefix(STAND_IN)
        line = find(lines, key)
        dropped |= {note.key, key} if line and line.number == note.number else {note.key}
    if "PTY1" not in dropped:  # Someone has set it, and it means nothing without PTY2.
        dropped.discard("PTY2")
    ranges = {key: name.upper() for name, key in MEASURED.items() if own}
    meant = [
        line._replace(key=ranges.get(line.key, line.key))
        for line in lines
        if line.key not in dropped
    ]
    noted = own or any(line.key.startswith((STAND_IN, ASSUMED)) for line in lines)
    return meant if noted else [*meant, *_from_comments(text)]


def _from_comments(text: str) -> Iterator[Line]:
    """The notes for a file of the first release, in which only comments say what is a guess."""
    guesses = dict(re.findall(_GUESSED, text))
    if "WIDTH" in guesses:
        yield OWN
    yield from (assumed(key, guesses[key]) for key in map(str.upper, DIMENSIONS) if key in guesses)
