"""What makes a fitted tire sound, as margins that must not be negative.

Each is a little tighter than `jv.check_tire`. A margin whose name starts with `PRIOR` is a belief
and no limit: it is in standard deviations, and the data may overrule it.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from jaxveh.numerics import cos, hypot, sin
from jaxveh.tires.contact import Contact
from jaxveh.tires.curve import Curve
from jaxveh.tires.evaluation import INPUTS, Row
from jaxveh.tires.magic_formula import AbstractMagicFormula
from jaxveh.tires.soundness import CLEAR_SLIP, FRICTION, FULL_SLIDE, SIGN_OF, SPIN

PRIOR = "prior"
LATEST_PEAK = {"fx": 0.5, "fy": math.radians(45)}
USUAL_PEAK = {"fx": 0.2, "fy": math.radians(15)}  # The latest, at the measured loads.
USUAL_SLIDE = {"fx": (0.65, 0.8), "fy": (0.7, 0.9)}
USUAL_REVERSAL = 0.5  # The most by which Mz turns around in a slide, as a share of its peak.
LOAD_STEP = 0.01  # The rise in load over which a force's growth is taken.

Named: TypeAlias = dict[str, Array]
CurveAt: TypeAlias = Callable[[Contact], Curve]


def contact_of(row: Row) -> Contact:
    """The contact that a row of data or a probe describes."""
    return Contact(**{name: row[name] for name in INPUTS if name in row})


class _Around(NamedTuple):
    """A curve at a probe, at a little more load, at the largest measured load, and nominally."""

    here: Curve
    heavier: Curve
    largest: Curve
    nominal: Curve

    @classmethod
    def of(cls, curve_at: CurveAt, probe: Row) -> "_Around":
        load, is_nominal = probe["fz"], np.arange(4) == 3
        loads = jnp.stack([load, (1 + LOAD_STEP) * load, probe["largest"], probe["nominal"]])
        changes = {"fz": loads, "gamma": jnp.where(is_nominal, 0.0, probe["gamma"])}
        if "pressure" in probe:
            changes["pressure"] = jnp.where(is_nominal, probe["own pressure"], probe["pressure"])
        factors = [jnp.broadcast_to(each, 4) for each in curve_at(contact_of(probe | changes))]
        return cls(*(Curve(*(each[index] for each in factors)) for index in range(4)))


def _slope(curve: Curve) -> Array:
    return curve.b * curve.c * curve.d


def _only(condition: Array, *margins: ArrayLike) -> Array:
    return jnp.where(condition, jnp.stack(margins), 1.0)


def _with_switch(probe: Row, always: Named, if_sound: Named, priors: Named) -> Named:
    """The limits that are on, and the priors by their weight."""
    on = {name: jnp.where(probe["sound"] > 0, each, 1.0) for name, each in if_sound.items()}
    beliefs = {f"{PRIOR} {name}": each * probe["prior"] for name, each in priors.items()}
    return always | on | beliefs


def _is_limited(probe: Row) -> Array:
    is_measured = (probe["least"] <= probe["fz"]) & (probe["fz"] <= probe["largest"])
    return (probe["sound"] > 0) | is_measured


def force_margins(
    curve_at: CurveAt, force: str, in_own_unit: Callable[[ArrayLike], np.ndarray], probe: Row
) -> Named:
    """Those of a force in pure slip. `in_own_unit` turns a slip in SI into its curve's."""
    here, heavier, largest, nominal = _Around.of(curve_at, probe)
    load, over_nominal = probe["fz"] / probe["largest"], probe["fz"] / probe["nominal"]
    friction, stiffness = here.d / largest.d / load, _slope(here) / _slope(largest)
    stiffening = (_slope(heavier) / _slope(here) - 1) / LOAD_STEP

    def angle(slip: float) -> Array:
        return here.angle(in_own_unit(slip))

    def offset(curve: Curve) -> Array:
        """The vertical shift, in the direction of the force and over the peak at the probe."""
        return probe["side"] * curve.shift_y / here.d

    def left(slip: float) -> Array:
        # Outside the fall, the sine gives way to lines that lead back to it.
        at = angle(slip)
        within = at.clip(np.pi / 2, np.pi)
        return (sin(within) + within - at + offset(here)) / (1 + offset(here)).clip(0.5)

    slips = [0.02, 0.05, 0.1, 0.2, 0.4, FULL_SLIDE[force], *([SPIN] if force == "fx" else [0.8])]
    angles, later = (curve.angle(in_own_unit(np.array(slips))) for curve in (here, heavier))
    rising = cos(angles.clip(0, np.pi / 2))
    gain = heavier.d / here.d * sin(later) - sin(angles)
    gain += (1 - rising) * (offset(heavier) - offset(here))
    # Short of the peak a force follows its stiffness, which in a real tire falls at high loads.
    growth = gain / LOAD_STEP - 3 * rising * jnp.minimum(stiffening, 0)

    slide, shift = left(FULL_SLIDE[force]), jnp.abs(here.shift_x)
    clear = here.angle(jnp.maximum(in_own_unit(CLEAR_SLIP[force]) - shift, 0)).clip(0, np.pi / 2)
    per_load = jnp.stack([here.d / nominal.d, _slope(here) / _slope(nominal)]) / over_nominal
    is_carried, least = probe["fz"] <= probe["most"], 1.03 * FRICTION[0]
    always = {
        "curvature": _only(_is_limited(probe), probe["max_curvature"] - here.e),
        "slide": _only(
            _is_limited(probe),
            slide - probe["min_slide"],
            jnp.where(probe["max_slide"] < 1, probe["max_slide"] - slide, 1.0),
        ),
        "load factor": _only(
            load > 1, friction - 0.5, 1.25 - friction, stiffness - 0.3, 2 - stiffness / load
        ),
    }
    if_sound = {
        "peak": _only(probe["max_slide"] < 1, angle(LATEST_PEAK[force]) - np.pi / 2),
        "growth with load": jnp.where(is_carried, growth, 1.0),
        "friction": _only(is_carried, 5 * (per_load[0] - least), 1.6 - per_load[0]),
        "stiffness": _only(is_carried, 10 * (per_load[1] - 0.06), 4 - per_load[1]),
        "offsets": _only(
            is_carried,
            *(0.25 + offset(here), 0.7 - here.angle(shift), sin(clear) + offset(here) - 0.05),
        ),
    }
    if force == "fx":
        if_sound["spin"] = left(SPIN) - probe["min_slide"] / 2
    low, high = USUAL_SLIDE[force]
    priors = {
        "slide": _only(load <= 1, slide - low, high - slide) / 0.02,
        "peak": _only(load <= 1, angle(USUAL_PEAK[force]) - np.pi / 2) / 0.05,
        "stiffness": _only(load <= 2, stiffening) / 0.1,
        "curvature": _only(load <= 1, here.e + 3) / 0.5,
    }
    return _with_switch(probe, always, if_sound, priors)


def moment_margins(
    curve_at: CurveAt, force: ArrayLike, reversal: Callable[[Curve], Array], probe: Row
) -> Named:
    """Those of an aligning moment or a trail, which neither fades nor explodes with load.

    The curve's vertical shift is a moment, and so is its peak times `force`. `reversal` gives how
    far its angle in a full slide is past the usual one.
    """
    here, _, largest, nominal = _Around.of(curve_at, probe)
    load, over_nominal = probe["fz"] / probe["largest"], probe["fz"] / probe["nominal"]
    peak, slope = here.d / largest.d, _slope(here) / _slope(largest)
    room, size = jnp.maximum(over_nominal, 1) ** 2.5, here.d / nominal.d
    margins = peak - 0.3, 1.1 - peak / load**2.5, slope - 0.1, 1.1 - slope / load**2.5
    if_sound = {
        "curvature": probe["max_curvature"] - here.e,
        "trail": jnp.stack(
            [size / jnp.minimum(over_nominal, 1) - 0.05, 2 - size / room, here.b / nominal.b - 0.1]
        ),
        "offsets": jnp.stack(
            [
                1 - jnp.abs(here.b * here.c * here.shift_x),
                1 - jnp.abs(here.shift_y / (force * nominal.d)) / room,
            ]
        ),
    }
    priors = {"reversal": _only(load <= 2, -reversal(here)) / 0.05}
    return _with_switch(probe, {"load factor": _only(load > 1, *margins)}, if_sound, priors)


def combined_margins(tire: AbstractMagicFormula, force: str, probe: Row) -> Named:
    """Those of a force's weight in combined slip, in a left and a right turn."""
    kappa, alpha, turns = probe["kappa"], probe["alpha"], np.array([1.0, -1.0])
    contact = contact_of(probe | {"alpha": turns * alpha})
    shares = {}
    for name, curve, value in (
        ("fx", tire.fx_curve(contact), tire.fx(contact)),
        ("fy", tire.fy_curve(contact), tire.fy(contact)),
    ):
        shares[name] = value / (jnp.abs(curve.d) + jnp.abs(curve.shift_y))
    resultant, share = hypot(*shares.values()), shares[force]
    if force == "fx":
        weight, slip, kept = tire.fx_hill(contact), kappa, share
        is_gone = (alpha > 1.5) & (jnp.abs(kappa) <= 0.2)
    else:
        weight, slip = tire.fy_hill(contact), turns * alpha
        pure = tire.fy0(dataclasses.replace(contact, kappa=0.0))
        kept = tire.fy(contact) / jnp.where(jnp.abs(pure) < 1e-9, 1.0, pure)
        is_gone = (alpha < 0.1) & (jnp.abs(kappa) >= 1)
    is_usual = (probe["gamma"] == 0) & (jnp.abs(probe["fz"] / probe["nominal"] - 1) <= 0.51)
    is_usual &= (alpha > 0.08) & (jnp.abs(kappa) <= 1)
    is_clear = jnp.abs(slip) >= 0.99 * CLEAR_SLIP[force]
    if_sound = {
        "curvature": probe["max_curvature"] - weight.e,
        "envelope": 1.2 - resultant,
        "full slide": jnp.where((jnp.abs(kappa) >= 1) | (alpha > 0.78), resultant - 0.35, 1.0),
        "sign": jnp.where(is_clear, SIGN_OF[force] * jnp.sign(slip) * share + 0.01, 1.0),
        "loss to the other slip": jnp.where(is_gone, 0.4 - weight.share(), 1.0),
        "symmetry": _only(is_usual, 0.12 - jnp.abs(kept[0] - kept[1])),
    }
    return _with_switch(probe, {}, if_sound, {})
