"""The stages of a Pacejka '89 fit. Its units are kN, percent and degrees."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from jaxveh.tires.base import Contact
from jaxveh.tires.curve import Curve
from jaxveh.tires.evaluation import Row
from jaxveh.tires.pacejka89 import DEGREES, Pacejka89
from jaxveh_fitting.tire.margins import (
    USUAL_REVERSAL,
    Named,
    contact_of,
    force_margins,
    moment_margins,
)
from jaxveh_fitting.tire.stage import CORNERING, TRACTION, Context, Family, Margins, Stage, Term


def _fx_terms(context: Context) -> dict[str, Term]:
    survey, limits = context.survey, context.limits
    z, peak, slope = survey.load / 1e3, survey.fx.peak * 1e3, survey.fx.slope * 10
    shift = 0.05 * peak / slope
    return {
        "b0": Term(1.5, 0.3, "", limits.min_shape, limits.max_shape),
        "b1": Term(0, 0.08 * peak / z, "2 loads"),
        "b2": Term(peak, 0.15 * peak),
        "b3": Term(0, 0.2 * slope / z, "2 loads"),
        "b4": Term(slope, 0.25 * slope),
        "b5": Term(0, 0.2 / z, "3 loads"),
        "b6": Term(0, 0.15 / z**2, "3 loads"),
        "b7": Term(0, 0.3 / z, "2 loads"),
        "b8": Term(0.2, 0.6),
        "b9": Term(0, shift / z, "2 loads"),
        "b10": Term(0, shift),
    }


def _fy_terms(context: Context) -> dict[str, Term]:
    survey, limits = context.survey, context.limits
    z, camber = survey.load / 1e3, survey.camber * DEGREES
    peak, slope = survey.fy.peak * 1e3, survey.fy.slope * 1e3 / DEGREES
    shift, lift = 0.05 * peak / slope, 0.03 * peak
    return {
        "a0": Term(1.3, 0.25, "", limits.min_shape, limits.max_shape),
        "a1": Term(0, 0.08 * peak / z, "2 loads"),
        "a2": Term(peak, 0.15 * peak),
        "a3": Term(1.25 * slope * z, 0.4 * slope * z, "", 0),
        "a4": Term(2 * z, 0.7 * z, "2 loads", 0.05 * z),
        "a5": Term(0, 0.1 / camber, "2 cambers", high=0.09 if limits.sound else np.inf),
        "a6": Term(0, 0.3 / z, "2 loads"),
        "a7": Term(-0.3, 0.7),
        "a8": Term(0, shift / camber, "2 cambers"),
        "a9": Term(0, shift / z, "2 loads, slip both ways"),
        "a10": Term(0, shift, "slip both ways"),
        "a11": Term(0, lift / camber, "2 cambers, slip both ways"),
        "a12": Term(0, lift, "slip both ways"),
        "a13": Term(0, lift * z, "2 loads, slip both ways"),
    }


def _mz_terms(context: Context) -> dict[str, Term]:
    survey = context.survey
    z, camber = survey.load / 1e3, survey.camber * DEGREES
    # Half of the peak and of the slope starts in the square of the load, and half in the load.
    peak, slope = survey.mz.peak * 500, survey.mz.slope * 500 / DEGREES
    shift, lift = 0.1 * peak / slope, 0.15 * peak
    return {
        "c0": Term(2.4, 0.4, "", 1, 4),
        "c1": Term(peak / z, 0.4 * peak / z, "2 loads"),
        "c2": Term(peak, 0.4 * peak, "", 0 if context.limits.sound else -np.inf),
        "c3": Term(-slope / z, 0.4 * slope / z, "2 loads"),
        "c4": Term(-slope, 0.4 * slope),
        "c5": Term(0, 0.2 / z, "3 loads"),
        "c6": Term(0, 0.1 / camber, "2 cambers"),
        "c7": Term(0, 0.3 / z**2, "3 loads"),
        "c8": Term(0, 0.5 / z, "2 loads"),
        "c9": Term(-1, 1.2),
        "c10": Term(0, 0.2 / camber, "2 cambers"),
        "c11": Term(0, shift / camber, "2 cambers"),
        "c12": Term(0, shift / z, "2 loads, slip both ways"),
        "c13": Term(0, shift, "slip both ways"),
        "c14": Term(0, lift / camber / z, "2 loads, 2 cambers, slip both ways"),
        "c15": Term(0, lift / camber, "2 cambers, slip both ways"),
        "c16": Term(0, lift, "slip both ways"),
        "c17": Term(0, lift * z, "2 loads, slip both ways"),
    }


def _fx(tire: Pacejka89, contact: Contact) -> Array:
    return tire.fx_curve(contact).combined(100 * contact.kappa, 0.0)


def _fy(tire: Pacejka89, contact: Contact) -> Array:
    return tire.fy_curve(contact).combined(-DEGREES * contact.alpha, 0.0)


def _mz(tire: Pacejka89, contact: Contact) -> Array:
    return tire.mz_curve(contact).combined(-DEGREES * contact.alpha, 0.0, may_reverse=True)


def _percent(slip: ArrayLike) -> np.ndarray:
    return 100 * np.asarray(slip)


def _positive(probe: Row, *lines: tuple[Array, Array]) -> Named:
    """That lines over the load stay positive. Our curves take their size, which hides a turn."""
    z, nominal = probe["fz"] / 1e3, probe["nominal"] / 1e3
    shares = [(rise * z + base) / (jnp.abs(rise) * nominal + jnp.abs(base)) for rise, base in lines]
    return {"sign": jnp.where(probe["sound"] > 0, jnp.stack(shares), 1.0)}


def _fx_margins(tire: Pacejka89, probe: Row) -> Named:
    # In a sideways slide, only its offset is left of Fx, and that must be next to nothing.
    fx, fy = tire.fx_curve(contact := contact_of(probe)), tire.fy_curve(contact)
    left = jnp.abs(fx.shift_x) * fx.b * fx.c / (90 * fy.b * fy.c)
    applies = (probe["sound"] > 0) & (probe["fz"] <= probe["most"])
    guard = {"offset in a slide": jnp.where(applies, 1 - left / 0.025, 1.0)}
    guard |= _positive(probe, (tire.b1, tire.b2), (tire.b3, tire.b4))
    return force_margins(tire.fx_curve, "fx", _percent, probe) | guard


def _fy_margins(tire: Pacejka89, probe: Row) -> Named:
    guard = _positive(probe, (tire.a1, tire.a2))
    return force_margins(tire.fy_curve, "fy", np.degrees, probe) | guard


def _mz_margins(tire: Pacejka89, probe: Row) -> Named:
    def reversal(curve: Curve) -> Array:
        return curve.angle(90.0) - np.pi - np.arcsin(USUAL_REVERSAL)

    return moment_margins(tire.mz_curve, 1.0, reversal, probe)


PACEJKA89 = Family(
    Pacejka89,
    "Pacejka '89",
    lambda survey: Pacejka89(),
    (
        Stage("fy", "fy", CORNERING, _fy_terms, _fy, (Margins(_fy_margins),)),
        Stage("fx", "fx", TRACTION, _fx_terms, _fx, (Margins(_fx_margins),)),
        Stage("mz", "mz", CORNERING, _mz_terms, _mz, (Margins(_mz_margins),)),
    ),
)
