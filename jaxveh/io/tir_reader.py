"""A `.tir` file as a tire, or a message that says why it cannot be one."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from jaxveh.errors import InputError, located
from jaxveh.files import PathLike, read_text
from jaxveh.io.tir_keys import CAVEAT, PAC2002_KEYS, VERSIONS, absent_values, section_of
from jaxveh.io.tir_notes import as_meant, assumed
from jaxveh.io.tir_syntax import Line, find, in_si, parse, render
from jaxveh.params import Value
from jaxveh.tires.dimensions import typical_radius
from jaxveh.tires.magic_formula import AbstractMagicFormula, MagicFormula52, MagicFormula61

MAX_BYTES = 2_000_000  # A hundred times a real file.

_ESSENTIAL = "FNOMIN PCX1 PDX1 PKX1 PCY1 PDY1 PKY1 PKY2 QBZ1 QCZ1 QDZ1"
# A whole file that has the first key, and ends in the section of the others, has those too.
_COMPANIONS = [
    ("PHY2", "PHX1 PHX2 PVX1 PVX2"),
    ("RBY1", "RBX1 RBX2 RCX1 RHX1"),
    ("PHX2", "PHY1 PHY2 PVY1 PVY2 PVY3 PVY4"),
    ("RBX1", "RBY1 RBY2 RCY1 RHY1"),
    ("PHY2", "QDZ6 QDZ7 QDZ8 QDZ9 QEZ1 QEZ2 QEZ3 QEZ4 QEZ5 QHZ1 QHZ2 QHZ3 QHZ4"),
    ("RVY6", "SSZ1 SSZ2 SSZ3 SSZ4"),
    ("PPY5", "PPZ1 PPZ2"),
    ("QSX1", "QSX2 QSX3"),
    ("QSY3", "QSY4"),
]
# Values outside these are in another unit than the file declares.
_PLAUSIBLE = {
    "unloaded_radius": (0.005, 3.0, "m", "LENGTH = 'mm'"),
    "nompres": (1e4, 5e6, "Pa", "PRESSURE = 'kPa'"),
    "inflpres": (1e4, 5e6, "Pa", "PRESSURE = 'kPa'"),
}
_ZERO_IF_UNKNOWN = ("unloaded_radius", "vertical_stiffness", "nompres", "inflpres", "longvl")
_REWRITTEN = ("FILE_TYPE", "FILE_VERSION", "FILE_FORMAT", "FITTYP", "TYRESIDE")
_SIDES = ("left", "right", "symmetric", "unknown")
_NOT_MODELED = {"lmuv": 0.0, "lip": 1.0}  # With the values at which they have no effect.


def read_tir(path: PathLike) -> AbstractMagicFormula:
    """The tire in a Magic Formula 5.2 (PAC2002), 6.1 or 6.2 property file."""
    with located(path):
        text = read_text(Path(path), MAX_BYTES)
        lines = in_si(parse(text))
        model = _version(lines)
        absent = absent_values(model)
        _check_syntax(lines, absent)
        _check_whole(lines, text)
        lines = as_meant(lines, text)
        given = _values(lines, absent)

        values: dict[str, Any] = absent | {"nompres": given.get("inflpres", absent["nompres"])}
        values |= given
        if "unloaded_radius" not in given:
            values["unloaded_radius"] = typical_radius(abs(given["fnomin"]))
            lines.append(assumed("unloaded_radius", values["unloaded_radius"]))
        used = {key for name in absent for key in _keys(name)}.union(_REWRITTEN)
        unused = [line for line in lines if line.key not in used and (line.key or line.section)]
        carried = re.findall(f"^{CAVEAT}(.*)", "\n".join(text.splitlines()), re.MULTILINE)
        caveats = [*map(str.strip, carried), *_doubts(values, given), *_ignored(unused)]
        return model(
            **values,
            side=_side(lines),
            caveats=tuple(dict.fromkeys(caveats)),
            extras=render(line._replace(section=line.section or "MODEL") for line in unused),
        )


def _keys(name: str) -> tuple[str, str]:
    return name.upper(), PAC2002_KEYS.get(name, name.upper())


def _version(lines: list[Line]) -> type[AbstractMagicFormula]:
    supported = "Magic Formula 5.2 or PAC2002 (FITTYP 5, 6, 21 or 52), 6.1 (61) or 6.2 (62)"
    refusal = f"is not supported; export the tire as {supported}"
    if fittyp := find(lines, "FITTYP"):
        for number, model in VERSIONS.items():
            if fittyp.number == number:
                return model
        raise fittyp.error(refusal)
    form = find(lines, "PROPERTY_FILE_FORMAT")
    if form and form.word.upper() in ("PAC2002", "MF_05"):
        return MagicFormula52
    if form and form.word.upper() not in ("USER", "MF-TYRE"):
        raise form.error(refusal)
    return MagicFormula61 if find(lines, "PKY6") else MagicFormula52


def _check_syntax(lines: list[Line], absent: dict[str, float | None]) -> None:
    """Refuse a key that would otherwise pass for a row of a table, and so be left out."""
    keys = {key for name in absent for key in _keys(name)}.union(_REWRITTEN)
    for line in lines:
        first = re.match(r"[^\w#%/]*(\w+)", line.value)
        if not line.key and first and (key := first[1].upper()) in keys:
            raise InputError(f"line {line.row}: cannot read {key}; write it as {key} = value")


def _check_whole(lines: list[Line], text: str) -> None:
    """Refuse a file that lacks a key that every tire needs, or that stops short."""
    keys = {line.key for line in lines}
    missing = [key for key in _ESSENTIAL.split() if key not in keys]
    if len(missing) == len(_ESSENTIAL.split()):
        raise InputError("this is not a Magic Formula .tir file: it has no key such as FNOMIN")
    for trigger, others in _COMPANIONS:
        if trigger in keys and section_of(others.split()[0].lower()) == lines[-1].section:
            missing += [key for key in others.split() if key not in keys]
    if missing:
        raise InputError(
            f"the file lacks {', '.join(missing)}, so it may be cut off; get the whole file, or "
            "add these keys (0 for a term that the tire does not have)"
        )
    # A last value with no comment and no line end, where its neighbor has both, may be half of one.
    before, last = ["", *text.splitlines(keepends=True)][-2:]
    if re.search(r"=.*\$", before) and re.fullmatch(r"\s*\w+\s*(=\s*[^\s$!]*)?", last):
        raise InputError(
            f"the file is cut off at {last.strip()!r}; get the whole file, or end that line"
        )


def _values(lines: list[Line], absent: dict[str, float | None]) -> dict[str, float]:
    """The parameters that the file gives a value."""
    given = {}
    for name in absent:
        if not (line := find(lines, *_keys(name))):
            continue
        if (number := line.number) is None:
            advice = "; use a decimal point and no commas" if "," in line.value else ""
            raise line.error(f"is not a number{advice}")
        if number == 0 and name in _ZERO_IF_UNKNOWN:
            continue
        if name in _PLAUSIBLE:
            low, high, unit, example = _PLAUSIBLE[name]
            if not low <= number <= high:
                raise line.error(f"{unit} fits no tire; check [UNITS], for example {example}")
        given[name] = number
    if "fnomin" not in given:
        raise InputError("FNOMIN is empty; give it a value")
    return given


def _side(lines: list[Line]) -> Literal["left", "right"]:
    line = find(lines, "TYRESIDE")
    if line and line.word.lower() not in _SIDES:
        raise line.error("is not a side; use 'LEFT' or 'RIGHT'")
    return "right" if line and line.word.lower() == "right" else "left"


def _doubts(values: dict[str, Value], given: dict[str, float]) -> Iterator[str]:
    """What would surprise someone who puts this tire on a car."""
    for force, axis in (("longitudinal", "x"), ("lateral", "y")):
        if zero := [key for key in (f"pc{axis}1", f"pd{axis}1", f"pk{axis}1") if not values[key]]:
            yield f"The tire has no {force} force: {zero[0].upper()} is zero or empty."
    if values["pky1"] * values["pky2"] * values.get("pky4", 2) * values["lky"] > 0:
        yield "The tire's Fy has the sign of its slip angle: PKY1 is not in ISO-W signs."
    if values["pkx1"] * values["lkx"] < 0:
        yield "The tire's Fx opposes its slip ratio: PKX1 is not in ISO-W signs."
    if "unloaded_radius" not in given:
        yield (
            f"The tire's file has no UNLOADED_RADIUS: {values['unloaded_radius']} m is assumed, so "
            "its moments are only rough."
        )
    by_pressure = any(value for name, value in given.items() if name.startswith("pp"))
    if by_pressure and "nompres" not in given:
        yield f"The tire's file has no NOMPRES: {values['nompres']:,.0f} Pa is assumed."


def _ignored(unused: list[Line]) -> Iterator[str]:
    """The unused keys that would change the forces in another program."""
    neutral = absent_values(MagicFormula52) | absent_values(MagicFormula61) | _NOT_MODELED
    active = [
        line.key
        for line in unused
        if line.key.lower() in neutral and line.number not in (None, 0, neutral[line.key.lower()])
    ]
    if active:
        yield f"This version of the Magic Formula ignores the tire's {', '.join(active)}."
    if any(line.key == "USE_MODE" and (line.number or 0) < 0 for line in unused):
        yield "The tire's negative USE_MODE is ignored: TYRESIDE alone decides on mirroring."
