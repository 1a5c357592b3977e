"""A tire's radius, vertical stiffness and damping, as far as they are known."""

import functools
import math
import re

from jaxveh.params import Value
from jaxveh.plausible import magnitude
from jaxveh.tires.base import AbstractTire
from jaxveh.tires.coefficients import AbstractCoefficients

DIMENSIONS = ("unloaded_radius", "vertical_stiffness", "vertical_damping")
# Before a key in a tire's `extras`: that key's value is only a guess, until someone changes it.
ASSUMED = "ASSUMED_"

_KEY = re.compile(r"(?mi)^(\w+) *= *(\+?(?:\d+\.?\d*|\.\d+)(?:[ed][-+]?\d+)?) *$")
_DEFAULT_RADIUS = AbstractCoefficients.__dataclass_fields__["unloaded_radius"].default


def typical_radius(load: float) -> float:
    """The radius [m] of a usual tire with this nominal load [N], to two digits."""
    return float(f"{0.32 * (load / 4000) ** 0.2:.2g}")


def dimensions(tire: AbstractTire) -> dict[str, Value]:
    """Those of `DIMENSIONS` that a tire has, as attributes or in its file, and are no guess."""
    keys = _numbers(getattr(tire, "extras", None))
    known = {}
    for name in DIMENSIONS:
        value = getattr(tire, name, keys.get(name.upper()))
        guess = keys.get(ASSUMED + name.upper(), math.nan)
        if value is not None and not math.isclose(magnitude(value), guess, rel_tol=1e-6):
            known[name] = value
    return known


@functools.lru_cache
def _numbers(extras: str | None) -> dict[str, float]:
    if extras == "":  # A Magic Formula from no file.
        return {f"{ASSUMED}UNLOADED_RADIUS": _DEFAULT_RADIUS}
    pairs = _KEY.findall(extras or "")
    return {key: float(text.lower().replace("d", "e")) for key, text in pairs}
