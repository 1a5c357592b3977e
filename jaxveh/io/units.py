"""Units, as engineers spell them, converted to SI."""

import functools
import re
from typing import Any

from jaxveh.errors import InputError

# Spellings that pint does not know, or reads as something else. Letter case does not matter.
SPELLINGS = {
    "": "- none 1 unitless ratio",
    "standard_gravity": "g",
    "N": "n",
    "kN": "kn",
    "N*m": "nm n-m n.m",
    "kN*m": "knm kn-m kn.m",
    "N*mm": "nmm n-mm",
    "N*s/m": "ns/m",
    "N*s/mm": "ns/mm",
    "N*m/rad": "nm/rad",
    "N*m/deg": "nm/deg",
    "lbf*ft": "ft-lb lb-ft ft-lbf lbf-ft ftlb lbft ft-lbs",
    "lbf*in": "in-lb lb-in in-lbf lbf-in",
    "km/h": "kph kmh kmph",
    "m/s^2": "m/s2 m/s/s",
    "m^2": "m2",
    "kg*m^2": "kgm^2 kgm2",
    "Pa": "pa",
    "kPa": "kpa",
    "Hz": "hz",
    "s": "s",
    "degC": "degc",
    "degF": "degf",
}
_NUMBER = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(|[^\d\s.,].*|1/.*)")


@functools.cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


def _parse(unit: str) -> Any:
    spelled = {each: name for name, many in SPELLINGS.items() for each in many.split()}
    text = spelled.get(unit.lower().replace(" ", ""), unit)
    # Powers are single digits, so that no text can make the parser compute for long.
    if len(text) < 40 and not re.search(r"\d\d|\d\W*(\^|\*\*)", text):
        for attempt in (text, text.lower()):
            try:
                return _registry().Unit(attempt)
            except Exception:  # pint raises many kinds for text that is not a unit.
                continue
    raise InputError(f"unknown unit {unit!r}")


def convert(values: Any, unit: str, to: str) -> Any:
    """Numbers in `unit`, expressed in the unit `to`."""
    if unit == to:
        return values
    source, target = _parse(unit), _parse(to)
    registry = _registry()
    if not source.is_compatible_with(target):
        # Pounds stand for pounds-force wherever a force is meant.
        source = _parse(re.sub(r"(?i)\blbs?\b", "lbf", unit))
    # To pint an angle has no dimension, which would let "3 deg" pass as a ratio, or rpm as Hz.
    source_root, target_root = (registry.get_root_units(each)[1] for each in (source, target))
    if source_root != target_root:
        raise InputError(f"{unit or '-'!r} cannot be converted to {to or 'a plain number'}")
    return registry.Quantity(values, source).to(target).magnitude


def quantity(text: str, to: str) -> float:
    """Text such as `"35 N/mm"` as a number in the unit `to`. A bare number is already in it."""
    if not (match := _NUMBER.fullmatch(text)):
        raise InputError(f'{text!r} is not a number with a unit, such as "1.5 {to}"')
    number, unit = float(match[1]), match[2].strip()
    return float(convert(number, unit, to)) if unit else number


def is_unit(text: str) -> bool:
    """Whether the text is a unit."""
    try:
        _parse(text)
    except InputError:
        return False
    return True
