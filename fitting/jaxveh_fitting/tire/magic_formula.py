"""The stages of a Magic Formula 5.2, 6.1 or 6.2 fit. A term that a version lacks is passed over."""

import dataclasses
from collections.abc import Callable
from typing import cast

import numpy as np
from jaxtyping import Array, ArrayLike

from jaxveh.tires.base import Contact
from jaxveh.tires.curve import Curve
from jaxveh.tires.evaluation import Row
from jaxveh.tires.magic_formula import (
    AbstractMagicFormula,
    MagicFormula52,
    MagicFormula61,
    MagicFormula62,
)
from jaxveh_fitting.tire.limits import Reach
from jaxveh_fitting.tire.margins import (
    USUAL_REVERSAL,
    Named,
    combined_margins,
    contact_of,
    force_margins,
    moment_margins,
)
from jaxveh_fitting.tire.stage import (
    COMBINED,
    CORNERING,
    NEAR_STRAIGHT,
    TRACTION,
    Context,
    Family,
    Margins,
    Stage,
    Term,
)

# The lateral terms that sweeps of slip ratio at a few held slip angles can give.
_FY_FROM_HELD_ANGLES = "pdy1 pdy2 pdy3 pky1 pky2 pky3 pky6 pky7 phy1 phy2 phy3 ppy1 ppy2 ppy3"


def _own(context: Context, terms: dict[str, Term]) -> dict[str, Term]:
    """The terms of the tire's version. 5.2 gets none that only PAC2002's later additions read."""
    names = {field.name for field in dataclasses.fields(context.tire)}
    if isinstance(context.tire, MagicFormula52):
        later = {f"qsx{number}" for number in range(4, 15)}
        names = {name for name in names - later if not name.startswith("pp")}
    return {name: term for name, term in terms.items() if name in names}


def _radius_terms(context: Context) -> dict[str, Term]:
    radius, rate = context.survey.radius, 15 * context.survey.load / context.survey.radius
    return {
        "unloaded_radius": Term(1.05 * radius, 0.05 * radius, "", 0.5 * radius),
        "vertical_stiffness": Term(rate, 0.5 * rate, "", 0.01 * rate),
    }


def _fx_terms(context: Context) -> dict[str, Term]:
    survey, limits = context.survey, context.limits
    (peak, slope), camber, span = survey.fx, survey.camber, survey.pressure_span
    shift = 0.05 * peak / slope
    terms = {
        "pcx1": Term(1.5, 0.3, "", limits.min_shape, limits.max_shape),
        "pdx1": Term(peak, 0.15 * peak, "", 0.01),
        "pdx2": Term(0, 0.08 * peak, "2 loads"),
        "pdx3": Term(0, 0.05 / camber**2, "2 cambers"),
        "pex1": Term(0.2, 0.6),
        "pex2": Term(0, 0.6, "2 loads"),
        "pex3": Term(0, 0.5, "3 loads"),
        "pex4": Term(0, 0.3, "slip both ways"),
        "pkx1": Term(slope, 0.25 * slope, "", 0.01),
        "pkx2": Term(0, 0.2 * slope, "2 loads"),
        "pkx3": Term(0, 0.2, "3 loads"),
        "phx1": Term(0, shift),
        "phx2": Term(0, shift, "2 loads"),
        "pvx1": Term(0, 0.03 * peak, "slip both ways"),
        "pvx2": Term(0, 0.03 * peak, "2 loads, slip both ways"),
        "ppx1": Term(0, 0.1 / span, "2 pressures"),
        "ppx2": Term(0, 0.05 / span**2, "3 pressures"),
        "ppx3": Term(0, 0.04 / span, "2 pressures"),
        "ppx4": Term(0, 0.02 / span**2, "3 pressures"),
    }
    return _own(context, terms)


def _fy_terms(context: Context) -> dict[str, Term]:
    survey, limits = context.survey, context.limits
    (peak, slope), camber, span = survey.fy, survey.camber, survey.pressure_span
    shift, lift = 0.05 * peak / slope, 0.03 * peak
    terms = {
        "pcy1": Term(1.3, 0.25, "", limits.min_shape, limits.max_shape),
        "pdy1": Term(peak, 0.15 * peak, "", 0.01),
        "pdy2": Term(0, 0.08 * peak, "2 loads"),
        "pdy3": Term(0, 0.05 / camber**2, "2 cambers"),
        "pey1": Term(-0.1, 0.7),
        "pey2": Term(0, 1, "2 loads"),
        "pey3": Term(0, 0.4, "slip both ways"),
        "pey4": Term(0, 0.3 / camber, "2 cambers, slip both ways"),
        "pey5": Term(0, 0.3 / camber**2, "2 cambers"),
        "pky1": Term(-1.25 * slope, 0.4 * slope, high=-0.01),
        "pky2": Term(2, 0.7, "2 loads", 0.05),
        "pky3": Term(0, 0.1 / camber, "2 cambers"),
        "pky4": Term(2, 0.3, "4 loads", 1, 3),
        "pky5": Term(0, 0.1 / camber**2, "2 loads, 2 cambers"),
        "pky6": Term(0, 2 * lift / camber, "2 cambers"),
        "pky7": Term(0, lift / camber, "2 loads, 2 cambers"),
        "phy1": Term(0, shift, "turns both ways"),
        "phy2": Term(0, shift, "2 loads, turns both ways"),
        "phy3": Term(0, shift / camber, "2 cambers"),
        "pvy1": Term(0, lift, "slip both ways"),
        "pvy2": Term(0, lift, "2 loads, slip both ways"),
        "pvy3": Term(0, lift / camber, "2 cambers, slip both ways"),
        "pvy4": Term(0, lift / camber, "2 loads, 2 cambers, slip both ways"),
        "ppy1": Term(0, 0.1 / span, "2 pressures"),
        "ppy2": Term(0, 0.1 / span, "2 loads, 2 pressures"),
        "ppy3": Term(0, 0.04 / span, "2 pressures"),
        "ppy4": Term(0, 0.02 / span**2, "3 pressures"),
        "ppy5": Term(0, 0.1 / span, "2 cambers, 2 pressures"),
    }
    return _own(context, terms)


def _mz_terms(context: Context) -> dict[str, Term]:
    survey = context.survey
    camber, span = survey.camber, survey.pressure_span
    radius = float(context.tire.unloaded_radius)
    sharpness, trail = 0.6 * survey.fy.slope / survey.fy.peak, survey.mz.slope / survey.fy.slope
    trail, residual, shift = trail / radius, 0.1 * survey.mz.peak / radius, 0.05 / sharpness
    terms = {
        "qbz1": Term(sharpness, 0.35 * sharpness, "", 0.01),
        "qbz2": Term(0, 0.2 * sharpness, "2 loads"),
        "qbz3": Term(0, 0.1 * sharpness, "3 loads"),
        "qbz4": Term(0, 0.1 / camber, "camber both ways"),
        "qbz5": Term(0, 0.1 / camber, "2 cambers"),
        "qbz9": Term(sharpness, sharpness),
        "qbz10": Term(0, 0.3, "2 loads"),
        "qcz1": Term(1.2, 0.2, "", 0.8, 2),
        "qdz1": Term(trail, 0.25 * trail, "", 0),
        "qdz2": Term(0, 0.2 * trail, "2 loads"),
        "qdz3": Term(0, 0.1 / camber, "3 cambers, camber both ways"),
        "qdz4": Term(0, 0.1 / camber**2, "2 cambers"),
        "qdz6": Term(0, residual, "turns both ways"),
        "qdz7": Term(0, residual, "2 loads, turns both ways"),
        "qdz8": Term(0, residual / camber, "2 cambers"),
        "qdz9": Term(0, residual / camber, "2 loads, 2 cambers"),
        "qdz10": Term(0, residual / camber**2, "3 cambers"),
        "qdz11": Term(0, residual / camber**2, "2 loads, 3 cambers"),
        "qez1": Term(-1, 1.2, high=1),
        "qez2": Term(0, 0.5, "2 loads"),
        "qez3": Term(0, 0.3, "3 loads"),
        "qez4": Term(0, 0.3, "slip both ways"),
        "qez5": Term(0, 0.3 / camber, "2 cambers, slip both ways"),
        "qhz1": Term(0, shift, "slip both ways"),
        "qhz2": Term(0, shift, "2 loads, slip both ways"),
        "qhz3": Term(0, shift / camber, "2 cambers, slip both ways"),
        "qhz4": Term(0, shift / camber, "2 loads, 2 cambers, slip both ways"),
        "ppz1": Term(0, 0.1 / span, "2 pressures"),
        "ppz2": Term(0, 0.1 / span, "2 cambers, 2 pressures"),
    }
    return _own(context, terms)


def _mx_terms(context: Context) -> dict[str, Term]:
    camber = context.survey.camber
    terms = {
        "qsx1": Term(0, 0.01, "turns both ways"),
        "qsx2": Term(0, 0.03 / camber, "2 cambers"),
        "qsx3": Term(0, 0.03),
        "qsx4": Term(0, 0.03, "2 loads"),
        "qsx5": Term(1, 0.4, "3 loads", 0, 3),
        "qsx6": Term(0.7, 0.3, "3 loads", 0),
        "qsx7": Term(0, 0.1 / camber, "2 loads, 3 cambers"),
        "qsx8": Term(1, 0.3, "3 loads", 0, 2),
        "qsx9": Term(1, 0.5, "3 loads", 0),
        "qsx10": Term(0, 0.03 / camber, "2 loads, 2 cambers"),
        "qsx11": Term(1, 0.5, "3 loads, 2 cambers", 0),
        "ppmx1": Term(0, 0.1 / context.survey.pressure_span, "2 cambers, 2 pressures"),
    }
    return _own(context, terms)


def _sharpness(tire: AbstractMagicFormula) -> tuple[float, float]:
    """Each force's slope over its peak at the nominal load.

    As the B factors of the weights, with C = 1, they give a round friction envelope.
    """
    across = tire.pky1 * np.sin(tire.pky4 * np.arctan(1 / tire.pky2)) / tire.pdy1
    return abs(float(tire.pkx1 / tire.pdx1)), abs(float(across))


def _weight_shape(context: Context) -> Term:
    """Above 1, other programs would reverse the force; just under it, they differ a little."""
    return Term(0.98, 0.15, "", 0.5, 0.989 if context.limits.sound else 1.0)


def _fx_combined_terms(context: Context) -> dict[str, Term]:
    along, across = _sharpness(context.tire)
    terms = {
        "rbx1": Term(across, 0.4 * across, "", 0.1),
        "rbx2": Term(along, 0.4 * along, "", 0),
        "rbx3": Term(0, 0.1 * across / context.survey.camber**2, "2 cambers"),
        "rcx1": _weight_shape(context),
        "rex1": Term(0, 0.5, high=1),
        "rex2": Term(0, 0.3, "2 loads"),
        "rhx1": Term(0, 0.05 / across, "turns both ways"),
    }
    return _own(context, terms)


def _fy_combined_terms(context: Context) -> dict[str, Term]:
    (along, across), camber = _sharpness(context.tire), context.survey.camber
    terms = {
        "rby1": Term(along, 0.4 * along, "", 0.1),
        "rby2": Term(across, 0.4 * across, "", 0),
        "rby3": Term(0, 0.1 / across, "turns both ways"),
        "rby4": Term(0, 0.1 * along / camber**2, "2 cambers"),
        "rcy1": _weight_shape(context),
        "rey1": Term(0, 0.5, high=1),
        "rey2": Term(0, 0.3, "2 loads"),
        "rhy1": Term(0, 0.1 / along, "slip both ways"),
        "rhy2": Term(0, 0.1 / along, "2 loads, slip both ways"),
        "rvy1": Term(0, 0.03, "turns both ways"),
        "rvy2": Term(0, 0.03, "2 loads, turns both ways"),
        "rvy3": Term(0, 0.03 / camber, "2 cambers"),
        "rvy4": Term(across, across, "", 0),
        "rvy5": Term(1.9, 0.4, "", 0.5, 2),
        "rvy6": Term(0.5 * along, 0.4 * along, "", 0),
    }
    if "fy" not in context.fitted:
        lateral = _fy_terms(context)
        terms |= {name: lateral[name] for name in _FY_FROM_HELD_ANGLES.split() if name in lateral}
    return _own(context, terms)


def _mz_combined_terms(context: Context) -> dict[str, Term]:
    camber = context.survey.camber
    return {
        "ssz1": Term(0, 0.02),  # The rows without a slip angle give it.
        "ssz2": Term(0, 0.02),
        "ssz3": Term(0, 0.02 / camber, "2 cambers"),
        "ssz4": Term(0, 0.02 / camber, "2 loads, 2 cambers"),
    }


def _loaded_radius(tire: AbstractMagicFormula, contact: Contact) -> Array:
    return tire.unloaded_radius - contact.fz / cast(Array, tire.vertical_stiffness)


def _mz(tire: AbstractMagicFormula, contact: Contact) -> Array:
    return tire.mz(contact, 0.0, 0.0)


def _mz_combined(tire: AbstractMagicFormula, contact: Contact) -> Array:
    return tire(contact).mz


def _mx(tire: AbstractMagicFormula, contact: Contact) -> Array:
    return tire.mx(contact, tire.fy0(contact))


def _tangent(angle: ArrayLike) -> np.ndarray:
    return np.minimum(np.tan(angle), 1e3)


def _fx_margins(tire: AbstractMagicFormula, probe: Row) -> Named:
    return force_margins(tire.fx_curve, "fx", np.asarray, probe)


def _fy_margins(tire: AbstractMagicFormula, probe: Row) -> Named:
    turn = tire.stiffness_shape(contact_of(probe)).turn
    guard = {"sign of the stiffness": probe["sound"] * (0.92 - turn) + 1 - probe["sound"]}
    return force_margins(tire.fy_curve, "fy", _tangent, probe) | guard


def _mz_margins(tire: AbstractMagicFormula, probe: Row) -> Named:
    def with_residual(contact: Contact) -> Curve:
        return tire.trail_curve(contact)._replace(shift_y=tire.residual_peak(contact))

    def reversal(trail: Curve) -> Array:
        return trail.angle(1.0) - np.arccos(-0.5 * USUAL_REVERSAL)

    # Mz peaks at about half of the trail's peak times the side force's.
    return moment_margins(with_residual, 0.5 * tire.pdy1 * probe["nominal"], reversal, probe)


def _fx_combined_margins(tire: AbstractMagicFormula, probe: Row) -> Named:
    return combined_margins(tire, "fx", probe)


def _fy_combined_margins(tire: AbstractMagicFormula, probe: Row) -> Named:
    return combined_margins(tire, "fy", probe)


def _family(kind: type[AbstractMagicFormula], title: str) -> Family:
    fx, fy, mz = ((Margins(each),) for each in (_fx_margins, _fy_margins, _mz_margins))
    on_fx = (Margins(_fx_combined_margins, Reach.combined_probes),)
    on_fy = (Margins(_fy_combined_margins, Reach.combined_probes), *fy)
    stages = (
        Stage("loaded_radius", "loaded_radius", NEAR_STRAIGHT, _radius_terms, _loaded_radius),
        Stage("fx", "fx", TRACTION, _fx_terms, kind.fx0, fx, capped="pex1"),
        Stage("fy", "fy", CORNERING, _fy_terms, kind.fy0, fy, capped="pey1"),
        Stage("mz", "mz", CORNERING, _mz_terms, _mz, mz, after=("fy",)),
        Stage("fy_combined", "fy", COMBINED, _fy_combined_terms, kind.fy, on_fy),
        Stage("fx_combined", "fx", COMBINED, _fx_combined_terms, kind.fx, on_fx, after=("fx",)),
        Stage("mz_combined", "mz", COMBINED, _mz_combined_terms, _mz_combined, after=("fx", "mz")),
        Stage("mx", "mx", CORNERING, _mx_terms, _mx, after=("fy",)),
    )
    blank: Callable[..., AbstractMagicFormula] = kind
    return Family(kind, title, lambda at: blank(fnomin=at.load, nompres=at.pressure), stages)


MF52 = _family(MagicFormula52, "Magic Formula 5.2")
MF61 = _family(MagicFormula61, "Magic Formula 6.1")
MF62 = _family(MagicFormula62, "Magic Formula 6.2")
