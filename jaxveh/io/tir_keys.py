"""The keys of a `.tir` file: their sections, their other names, and what they are if absent."""

import dataclasses
import re
from typing import cast

from jaxveh.tires.magic_formula import (
    AbstractMagicFormula,
    MagicFormula52,
    MagicFormula61,
    MagicFormula62,
)

CAVEAT = "! CAVEAT: "  # Opens a comment that holds one of a tire's caveats.

# By FITTYP. A model is written with the first of its numbers.
VERSIONS: dict[int, type[AbstractMagicFormula]] = {
    6: MagicFormula52,
    5: MagicFormula52,
    21: MagicFormula52,
    52: MagicFormula52,
    61: MagicFormula61,
    62: MagicFormula62,
}

# What PAC2002 calls the terms that it shares with 6.1.
PAC2002_KEYS = {
    "inflpres": "IP",
    "nompres": "IP_NOM",
    "lkyc": "LKG",
    "ppz1": "QPZ1",
    "ppz2": "QPZ2",
    "ppmx1": "QPX1",
}

# In the order of a file, each with a pattern for the names of its parameters.
SECTIONS = {
    "MODEL": "longvl",
    "DIMENSION": "unloaded_radius",
    "OPERATING_CONDITIONS": "inflpres|nompres",
    "VERTICAL": "fnomin|vertical_stiffness",
    "STRUCTURAL": r"\w+_stiffness|pcf[xy]\d",
    "INFLATION_PRESSURE_RANGE": "presm..",
    "VERTICAL_FORCE_RANGE": "fzm..",
    "LONG_SLIP_RANGE": "kpum..",
    "SLIP_ANGLE_RANGE": "alpm..",
    "INCLINATION_ANGLE_RANGE": "camm..",
    "JAXVEH": "relaxation_[xy]",
    "SCALING_COEFFICIENTS": r"l\w+",
    "LONGITUDINAL_COEFFICIENTS": r"[pr].x\d",
    "OVERTURNING_COEFFICIENTS": r"qsx\d+|ppmx1",
    "LATERAL_COEFFICIENTS": r"[pr].y\d",
    "ROLLING_COEFFICIENTS": r"qsy\d",
    "ALIGNING_COEFFICIENTS": r"..z\d+",
}


def section_of(name: str) -> str | None:
    """The section that holds a tire's parameter, if a file holds it at all."""
    return next((section for section, names in SECTIONS.items() if re.fullmatch(names, name)), None)


def absent_values(model: type[AbstractMagicFormula]) -> dict[str, float | None]:
    """Each parameter of a model that a file can hold, with its value where the file has none."""
    fields = [field for field in dataclasses.fields(model) if section_of(field.name)]
    defaults = {field.name: cast(float | None, field.default) for field in fields}
    terms = [name for name in defaults if name[-1].isdigit() and name not in ("pky4", "qsy7")]
    return defaults | dict.fromkeys(terms, 0.0)
