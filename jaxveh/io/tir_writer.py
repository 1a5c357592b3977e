"""A tire as a `.tir` file that other programs read."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from jaxveh.errors import InputError, unknown
from jaxveh.files import PathLike, write_text
from jaxveh.io.tir_keys import CAVEAT, PAC2002_KEYS, SECTIONS, VERSIONS, absent_values, section_of
from jaxveh.io.tir_syntax import UNITS, Line, one_line, parse, render
from jaxveh.params import Model
from jaxveh.tires.magic_formula import AbstractMagicFormula, MagicFormula52
from jaxveh.version import __version__

PLACEHOLDER = "placeholder: not known for this tire"
_ORDER = ["MDI_HEADER", "UNITS", *SECTIONS]

# Other programs need these keys too. A tire that comes from no file gets them as placeholders.
_NEEDED = """
[MODEL] VXLOW=1
[DIMENSION] WIDTH={width} ASPECT_RATIO=0.6 RIM_RADIUS={rim} RIM_WIDTH={width}
[VERTICAL] VERTICAL_DAMPING=50 BREFF=8 DREFF=0.25 FREFF=0.05
"""
_NEEDED_BY_5 = """
[MODEL] PROPERTY_FILE_FORMAT='PAC2002' USE_MODE=4
[SCALING_COEFFICIENTS] LGYR=1
[ALIGNING_COEFFICIENTS] QTZ1=0 MBELT=0
"""
_NEEDED_BY_6 = """
[MODEL] PROPERTY_FILE_FORMAT='USER' USER_SUB_ID=815 N_TIRE_STATES=4 USE_MODE=114
[INERTIA] MASS=0 IXX=0 IYY=0 BELT_MASS=0 BELT_IXX=0 BELT_IYY=0 GRAVITY=-9.81
[VERTICAL] MC_CONTOUR_A=0 MC_CONTOUR_B=0 Q_RE0=1 Q_V1=0 Q_V2=0 Q_FZ2=0 Q_FCX=0 Q_FCY=0 Q_FCY2=0
Q_CAM=0 Q_CAM1=0 Q_CAM2=0 Q_CAM3=0 Q_FYS1=0 Q_FYS2=0 Q_FYS3=0 PFZ1=0 BOTTOM_OFFST=0 BOTTOM_STIFF=0
[STRUCTURAL] YAW_STIFFNESS=0 PCMZ1=0
[CONTACT_PATCH] Q_RA1=0.8 Q_RA2=0.35 Q_RB1=1 Q_RB2=-1
[SCALING_COEFFICIENTS] LMP=1
[TURNSLIP_COEFFICIENTS] PDXP1=0 PDXP2=0 PDXP3=0 PKYP1=0 PDYP1=0 PDYP2=0 PDYP3=0 PDYP4=0 PHYP1=0
PHYP2=0 PHYP3=0 PHYP4=0 PECP1=0 PECP2=0 QDTP1=0 QCRP1=0 QCRP2=0 QBRP1=0 QDRP1=0
"""


def write_tir(
    tire: Model, path: PathLike, remarks: Mapping[str, str] | None = None, on_extras: str = ""
) -> None:
    """Write a tire in SI units, with its grip and stiffness scales folded into the L-factors.

    `remarks` holds comments for the lines of parameters, by name: `{"pcx1": "not fitted"}`.
    `on_extras` is the comment for the numbers that the equations do not use.
    """
    if not isinstance(tire, AbstractMagicFormula):
        raise InputError(
            f"a .tir file holds Magic Formula 5.2, 6.1 or 6.2, not a {type(tire).__name__}; "
            "save it as .toml, or refit it with `jaxveh tire convert`"
        )
    own = [*_header(tire), *_parameters(tire, remarks or {})]
    taken = {line.key for line in own if not line.is_unit}
    extras = [
        line._replace(remark=on_extras) if on_extras and _is_measurable(line) else line
        for line in parse(tire.extras)
    ]
    others = extras or _placeholders(tire)
    lines = [*own, *(line for line in others if line.key not in taken)]
    lines.sort(key=lambda line: (*_ORDER, line.section).index(line.section))

    comments = [f"! Written by jaxveh {__version__}. SI units, ISO-W signs."]
    comments += [CAVEAT + one_line(caveat) for caveat in tire.caveats]
    if not (tire.rbx1 * tire.rcx1 and tire.rby1 * tire.rcy1):
        comments += ["! Combined-slip terms are missing. Other programs may combine slips wrongly."]
    # Some programs look for the header on the first line.
    header, units, rest = render(lines).partition("\n[UNITS]\n")
    write_text(path, "\n".join([header, *comments]) + units + rest)


def _is_measurable(line: Line) -> bool:
    return bool(line.key) and line.number is not None and line.section != "MODEL"


def _header(tire: AbstractMagicFormula) -> Iterator[Line]:
    yield Line("MDI_HEADER", "FILE_TYPE", "'tir'")
    yield Line("MDI_HEADER", "FILE_VERSION", "3.0")
    yield Line("MDI_HEADER", "FILE_FORMAT", "'ASCII'")
    for name, (spellings, _) in UNITS.items():
        if name != "PRESSURE" or isinstance(tire, MagicFormula52):  # Only PAC2002 declares it.
            yield Line("UNITS", name, f"'{spellings[0]}'")
    fittyp = next(number for number, model in VERSIONS.items() if isinstance(tire, model))
    yield Line("MODEL", "FITTYP", str(fittyp))
    yield Line("MODEL", "TYRESIDE", f"'{tire.side.upper()}'")


def _parameters(tire: AbstractMagicFormula, remarks: Mapping[str, str]) -> Iterator[Line]:
    absent = absent_values(type(tire))
    values = {name: _number(tire, name) for name in absent}
    for scale, factors in (("grip_scale", ("lmux", "lmuy")), ("stiffness_scale", ("lkx", "lky"))):
        values |= {name: values[name] * _number(tire, scale) for name in factors}
    remarks = {name.lower(): remark for name, remark in remarks.items()}
    for name in remarks.keys() - values.keys():
        raise unknown("parameter", name, values)

    pac2002 = isinstance(tire, MagicFormula52)
    if values["inflpres"] is None:
        has_pressure = any(value for name, value in values.items() if name.startswith("pp"))
        if pac2002 and not has_pressure and values["nompres"] == absent["nompres"]:
            values["nompres"] = None
        values["inflpres"] = values["nompres"]
    stand_ins = _stand_ins(values["fnomin"], None if pac2002 else values["nompres"])

    for name, value in values.items():
        section, key, remark = str(section_of(name)), name.upper(), remarks.get(name, "")
        if value is None:
            value, remark = stand_ins.get(name), PLACEHOLDER
        if pac2002:
            key = PAC2002_KEYS.get(name, key)
            section = section.replace("OPERATING_CONDITIONS", "TIRE_CONDITIONS")
        if value is not None and (section != "JAXVEH" or value != absent[name]):
            yield Line(section, key, repr(value), remark=remark)


def _number(tire: AbstractMagicFormula, name: str) -> Any:
    value = getattr(tire, name)
    if value is not None and (callable(value) or np.ndim(value)):
        raise InputError(f"a .tir file holds one tire, so {name} must be one number")
    return None if value is None else float(value)


def _stand_ins(load: float, pressure: float | None) -> dict[str, float]:
    """Values for optional parameters: ranges so wide that other programs do not clamp."""
    ranges = {"fz": (0.0, 5 * load), "kpu": (-1.5, 1.5), "alp": (-1.5, 1.5), "cam": (-1.0, 1.0)}
    if pressure:
        ranges["pres"] = (pressure / 4, pressure * 4)
    values = {"vertical_stiffness": 50 * load}
    for key, (low, high) in ranges.items():
        values |= {f"{key}min": low, f"{key}max": high}
    return values


def _placeholders(tire: AbstractMagicFormula) -> list[Line]:
    text = _NEEDED + (_NEEDED_BY_5 if isinstance(tire, MagicFormula52) else _NEEDED_BY_6)
    radius = float(tire.unloaded_radius)
    words = text.format(width=f"{0.65 * radius:.3g}", rim=f"{0.61 * radius:.3g}").split()
    return [
        line._replace(remark="" if line.section == "MODEL" else PLACEHOLDER)
        for line in parse("\n".join(words))
        if line.key
    ]
