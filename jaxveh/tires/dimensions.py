"""A tire's radius, vertical stiffness and damping, as far as they are known."""

import math
import re

from jaxveh.params import Value
from jaxveh.tires.base import AbstractTire
from jaxveh.tires.coefficients import AbstractCoefficients

# Before a key in a tire's `extras`: that key's value is only a guess, until someone changes it.
ASSUMED = "ASSUMED_"
_DEFAULT_RADIUS = AbstractCoefficients.__dataclass_fields__["unloaded_radius"].default


def typical_radius(load: float) -> float:
    """The radius [m] of a usual tire with this nominal load [N], to two digits."""
    return float(f"{0.32 * (load / 4000) ** 0.2:.2g}")


def dimensions(tire: AbstractTire) -> dict[str, Value]:
    """Those of `unloaded_radius`, `vertical_stiffness` and `vertical_damping` that are no guess."""
    if not isinstance(tire, AbstractCoefficients):
        return {}
    stated = {
        "unloaded_radius": tire.unloaded_radius,
        "vertical_stiffness": tire.vertical_stiffness,
        "vertical_damping": _extra(tire, "VERTICAL_DAMPING"),
    }
    guesses = {name: _extra(tire, ASSUMED + name.upper()) for name in stated}
    if not tire.extras:
        guesses["unloaded_radius"] = _DEFAULT_RADIUS
    return {
        name: value
        for name, value in stated.items()
        if value is not None and not _is_close(value, guesses[name])
    }


def _is_close(value: Value, guess: float | None) -> bool:
    """Whether a value is still the guess, to the precision of float32."""
    try:
        return guess is not None and math.isclose(value, guess, rel_tol=1e-6)
    except TypeError:  # It is traced, or has a value for each vehicle of a batch.
        return False


def _extra(tire: AbstractCoefficients, key: str) -> float | None:
    found = re.search(rf"(?mi)^{key} *= *([-+]?[\d.]+(?:[ed][-+]?\d+)?) *$", tire.extras)
    return float(found[1].lower().replace("d", "e")) if found else None
