"""The text of a `.tir` file: sections that hold keys and tables, in the units that it declares."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from jaxveh.errors import InputError, located
from jaxveh.units import convert

# Each unit of a file: its SI spellings (the first is written), and their symbol.
UNITS = {
    "LENGTH": (("meter", "meters", "metre", "m"), "m"),
    "FORCE": (("newton", "newtons", "n"), "N"),
    "ANGLE": (("radians", "radian", "rad"), "rad"),
    "MASS": (("kg", "kilogram"), "kg"),
    "TIME": (("second", "seconds", "sec", "s"), "s"),
    "PRESSURE": (("pascal", "pa"), "Pa"),
}
_UNIT_SPELLINGS = {"knewton": "kN", "kpound_force": "kip", "pound_mass": "lb", "mpa": "MPa"}

# The keys that have a dimension, and the powers of the file's units in it.
_DIMENSIONS: dict[str, dict[str, int]] = {
    r"\w+_RADIUS|(RIM_)?WIDTH|BOTTOM_OFFST|ROAD_INCREMENT|ELLIPS_MAX_STEP|RELAXATION_[XY]|PEN": {
        "LENGTH": 1
    },
    r"FNOMIN|(MEASURED_)?FZ_?(MIN|MAX)|FZ": {"FORCE": 1},
    r"(MEASURED_)?(ALP|CAM)_?(MIN|MAX)": {"ANGLE": 1},
    r"LONGVL|VXLOW": {"LENGTH": 1, "TIME": -1},
    r"GRAVITY": {"LENGTH": 1, "TIME": -2},
    r"(VERTICAL|LONGITUDINAL|LATERAL|DYNAMIC)_STIFFNESS|BOTTOM_STIFF": {"FORCE": 1, "LENGTH": -1},
    r"(VERTICAL|DYNAMIC)_DAMPING": {"FORCE": 1, "TIME": 1, "LENGTH": -1},
    r"YAW_STIFFNESS": {"FORCE": 1, "LENGTH": 1, "ANGLE": -1},
    r"(BELT_)?MASS|MBELT": {"MASS": 1},
    r"(BELT_)?I(XX|YY)": {"MASS": 1, "LENGTH": 2},
    r"HMAX_LOCAL|TIME_SWITCH_INTEG": {"TIME": 1},
    r"FREQ_\w+": {"TIME": -1},
    r"NOMPRES|INFLPRES|(MEASURED_)?PRES_?(MIN|MAX)|IP|IP_NOM": {"PRESSURE": 1},
}
_CONTENT = re.compile(r"""(?:'[^']*'|"[^"]*"|[^$!#])*""")  # What comes before a comment.
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([ed][-+]?\d+)?", re.IGNORECASE)


class Line(NamedTuple):
    """A key and its value or, without a key, a row of a table."""

    section: str
    key: str
    value: str
    row: int = 0
    remark: str = ""

    @property
    def word(self) -> str:
        """The value without quotes."""
        return self.value.strip("'\" ")

    @property
    def number(self) -> float | None:
        """The value, if it is a finite number."""
        if not _NUMBER.fullmatch(self.word):
            return None
        number = float(self.word.lower().replace("d", "e"))
        return number if math.isfinite(number) else None

    @property
    def is_unit(self) -> bool:
        """Whether this declares a unit. MASS is also the key of the tire's own mass."""
        return self.key in UNITS and (
            self.section == "UNITS" or (self.number is None and bool(self.word))
        )

    def error(self, message: str) -> InputError:
        return InputError(f"line {self.row}: {self.key} = {self.value[:40]} {message}")


def parse(text: str) -> list[Line]:
    """The keys and table rows of a file. A repeated section starts with an empty row."""
    lines, section, seen = [], "", set()
    for row, raw in enumerate(text.splitlines(), 1):
        content = _CONTENT.findall(raw.replace("\ufeff", ""))[0].strip()
        if header := re.fullmatch(r"\[([^\]]*)\]", content):
            section = header[1].strip().upper()
            if section in seen:
                lines.append(Line(section, "", "", row))
            seen.add(section)
        elif pair := re.fullmatch(r"(\w+)\s*=(.*)", content):
            lines.append(Line(section, pair[1].upper(), pair[2].strip(), row))
        elif content:
            lines.append(Line(section, "", " ".join(content.split()), row))
    return lines


def render(lines: Iterable[Line]) -> str:
    """The text of these lines, gathered by section in the order of first mention."""
    sections: dict[str, list[str]] = {}
    for line in lines:
        text = f"{line.key:<24} = {line.value}" if line.key else line.value or f"[{line.section}]"
        remark = f"{text:<51} $ {one_line(line.remark)}"
        sections.setdefault(line.section, []).append(remark if line.remark else text)
    return "".join("\n".join([f"[{name}]", *rows, ""]) for name, rows in sections.items())


def one_line(text: str) -> str:
    """Text that cannot break out of a comment."""
    return " ".join(text.split())


def find(lines: Iterable[Line], *keys: str) -> Line | None:
    """The line that gives a value to a key, under any of its names and in any section."""
    found = [line for line in lines if line.key in keys and line.word]
    if len({line.word.lower() if line.number is None else line.number for line in found}) > 1:
        values = " and ".join(f"{line.value[:40]} on line {line.row}" for line in found[:4])
        raise InputError(f"{found[0].key} is {values}; keep one")
    return found[0] if found else None


def in_si(lines: list[Line]) -> list[Line]:
    """The lines without their units, and with every value of a known dimension in SI."""
    units = [line for line in lines if line.is_unit]
    factors = {name: _factor(line) for name in UNITS if (line := find(units, name))}
    factors = dict.fromkeys(UNITS, 1.0) | factors
    if not find(units, "PRESSURE"):
        # Either force over area or, as many files in millimeters have it, still pascals.
        pressure = find(lines, "NOMPRES", "IP_NOM") or find(lines, "INFLPRES", "IP")
        if pressure and (pressure.number or 0) < 1e4:
            factors["PRESSURE"] = factors["FORCE"] / factors["LENGTH"] ** 2

    def scaled(line: Line, name: str) -> str:
        powers = next((each for key, each in _DIMENSIONS.items() if re.fullmatch(key, name)), {})
        factor = math.prod(factors[unit] ** power for unit, power in powers.items())
        return line.value if factor == 1 or line.number is None else f"{line.number * factor:.15g}"

    def converted(line: Line) -> Line:
        if line.key:
            return line._replace(value=scaled(line, line.key))
        if line.section.endswith("_CURVE") and len(cells := line.value.split()) == 2:
            deflection, load = (line._replace(value=cell) for cell in cells)
            return line._replace(value=f"{scaled(deflection, 'PEN')} {scaled(load, 'FZ')}")
        return line

    return [converted(line) for line in lines if not line.is_unit]


def _factor(line: Line) -> float:
    spellings, symbol = UNITS[line.key]
    if line.word.lower() in spellings:
        return 1.0
    with located(f"line {line.row}: {line.key}"):
        return float(convert(1.0, _UNIT_SPELLINGS.get(line.word.lower(), line.word), symbol))
