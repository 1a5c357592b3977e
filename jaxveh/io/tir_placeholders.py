"""Values that other programs need in a `.tir` file, for a tire that does not have them."""

import math

from jaxveh.io.tir_notes import PLACEHOLDER, assumed
from jaxveh.io.tir_syntax import Line, find, parse
from jaxveh.params import Value
from jaxveh.tires.dimensions import dimensions
from jaxveh.tires.magic_formula import AbstractMagicFormula, AbstractMagicFormula6, MagicFormula52

DEFLECTION = 1 / 16  # At the nominal load, as a share of the radius.

# None may be a zero that a program divides by. A mass of zero adds nothing to the wheel's.
_NEEDED = """
[MODEL] VXLOW=1
[DIMENSION] WIDTH={width:.3g} ASPECT_RATIO=0.6 RIM_RADIUS={rim:.3g} RIM_WIDTH={width:.3g}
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
[VERTICAL] MC_CONTOUR_A=0 MC_CONTOUR_B=0 Q_RE0=1 Q_V1=0 Q_V2=0 Q_FZ2=0.0001 Q_FCX=0 Q_FCY=0
Q_FCY2=0 Q_CAM=0 Q_CAM1=0 Q_CAM2=0 Q_CAM3=0 Q_FYS1=0 Q_FYS2=0 Q_FYS3=0 PFZ1=0
BOTTOM_OFFST={gap:.2g} BOTTOM_STIFF={bottoming:.0f}
[STRUCTURAL] YAW_STIFFNESS={yaw:.0f} PCMZ1=0
[CONTACT_PATCH] Q_RA1=0.8 Q_RA2=0.35 Q_RB1=1 Q_RB2=-1
[SCALING_COEFFICIENTS] LMP=1
[TURNSLIP_COEFFICIENTS] PDXP1=0 PDXP2=0 PDXP3=0 PKYP1=0 PDYP1=0 PDYP2=0 PDYP3=0 PDYP4=0 PHYP1=0
PHYP2=0 PHYP3=0 PHYP4=0 PECP1=0 PECP2=0 QDTP1=0 QCRP1=0 QCRP2=0 QBRP1=0 QDRP1=0
"""


def combines_slips(tire: AbstractMagicFormula) -> bool:
    """Whether a tire has the terms that weigh each force by the other slip."""
    return bool(tire.rbx1 * tire.rcx1 and tire.rby1 * tire.rcy1)


def fe_method(tire: AbstractMagicFormula) -> Line:
    """Unless this is 'NO', Chrono uses a friction ellipse in place of the combined-slip terms."""
    return Line("MODEL", "FE_METHOD", "'NO'" if combines_slips(tire) else "'YES'")


def completed(tire: AbstractMagicFormula, extras: list[Line]) -> list[Line]:
    """A tire's extras, with a placeholder for each needed key that they lack or leave at zero."""
    radius, load = float(tire.unloaded_radius), float(tire.fnomin)
    text = (_NEEDED + (_NEEDED_BY_5 if isinstance(tire, MagicFormula52) else _NEEDED_BY_6)).format(
        width=0.65 * radius,
        rim=0.61 * radius,
        gap=0.03 * radius,
        bottoming=10 * load / (DEFLECTION * radius),
        yaw=4 * load * radius,
    )
    added = [fe_method(tire)]
    for line in parse("\n".join(text.split())):
        given = next((each for each in extras if each.key == line.key and each.word), None)
        is_setting = line.section == "MODEL"
        if line.key and not (given and (is_setting or given.number not in (0, line.number))):
            added.append(line._replace(remark="" if is_setting else PLACEHOLDER))
    if damping := find(added, "VERTICAL_DAMPING"):
        added.append(assumed(damping.key, damping.value))
    if "unloaded_radius" not in dimensions(tire):
        added.append(assumed("unloaded_radius", radius))
    keys = {line.key for line in added}
    return [*(line for line in extras if line.key not in keys), *added]


def wide_ranges(tire: AbstractMagicFormula) -> dict[str, float]:
    """The ends of ranges so wide that clamping to them changes nothing."""
    load, pressure = float(tire.fnomin), float(tire.nompres)
    ranges = {"fz": (0.0, 5 * load), "kpu": (-1.5, 1.5), "alp": (-1.5, 1.5), "cam": (-1.0, 1.0)}
    ranges["pres"] = (pressure / 4, pressure * 4)
    return {
        key + end: value
        for key, ends in ranges.items()
        for end, value in zip(("min", "max"), ends, strict=True)
    }


def stiffnesses(tire: AbstractMagicFormula, own: bool) -> dict[str, float]:
    """A vertical stiffness, and the terms that give the tire's nominal relaxation lengths.

    Only those that it lacks. In a 5.2 file of another program's, zero terms mean no lag, and stay.
    """
    radius = float(tire.unloaded_radius)
    found: dict[str, Value] = {}
    size, load = radius * tire.lfzo, tire.fnomin * tire.lfzo * tire.stiffness_scale
    if tire.vertical_stiffness is None:
        found["vertical_stiffness"] = tire.fnomin / (DEFLECTION * radius)
    if isinstance(tire, AbstractMagicFormula6):  # A length is the slope over the stiffness.
        if not tire.longitudinal_stiffness:
            length = tire.ptx1 * tire.lsgkp * size or tire.relaxation_x
            found["longitudinal_stiffness"] = abs(float(tire.pkx1 * tire.lkx) or 1) * load / length
        if not tire.lateral_stiffness:
            length = tire.pty1 * tire.lsgal * size * 2 * tire.pty2 / (1 + tire.pty2**2)
            slope = tire.pky1 * tire.lky * math.sin(tire.pky4 * math.atan2(1, abs(tire.pky2)))
            found["lateral_stiffness"] = (
                abs(float(slope) or 1) * load / (length or tire.relaxation_y)
            )
    elif own:
        if not (tire.ptx1 or tire.ptx2):
            found["ptx1"] = tire.relaxation_x / size / (tire.lsgkp or 1)
        if not (tire.pty1 or tire.pty2):  # sin(2 atan(1 / PTY2)) is 0.8.
            found["pty1"] = tire.relaxation_y / 0.8 / size / (tire.lsgal or 1)
            found["pty2"] = 2.0
    return {name: float(f"{value:.4g}") for name, value in found.items()}
