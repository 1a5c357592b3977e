"""What a fitted tire rests on where the data says nothing, in words."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from jaxveh.tires.base import AbstractTire
from jaxveh.tires.evaluation import evaluate
from jaxveh.tires.magic_formula import AbstractMagicFormula
from jaxveh.tires.soundness import FULL_SLIDE, SLIP_OF
from jaxveh_fitting.tire.conditions import Columns, subset
from jaxveh_fitting.tire.fitter import BOTH_SIDES, Outcome
from jaxveh_fitting.tire.limits import Reach
from jaxveh_fitting.tire.margins import USUAL_PEAK, USUAL_REVERSAL, USUAL_SLIDE

SPANS = {  # How each measured range is worded, and the factor from SI.
    "fz": ("loads of {:,.0f} to {:,.0f} N", 1.0),
    "alpha": ("slip angles of {:z.1f} to {:z.1f}°", 180 / np.pi),
    "kappa": ("slip ratios of {:z.2f} to {:z.2f}", 1.0),
    "gamma": ("cambers of {:z.1f} to {:z.1f}°", 180 / np.pi),
    "pressure": ("{:.0f} to {:.0f} kPa", 1e-3),
}
_ONE_SIDE = {
    "turns both ways": "A turn the other way is the mirror image.",
    "slip both ways": "Slip the other way gives the same curve.",
    "camber both ways": "Camber the other way is the mirror image.",
}
_AT_ONE = {
    "2 loads": "Its trends with load are typical, and friction is the same at every load.",
    "2 cambers": "Camber has no effect.",
    "2 pressures": "Pressure has no effect.",
}


class Prior(NamedTuple):
    """A curve, the conditions over which it rests on data, and what is assumed of it elsewhere."""

    curve: str
    measured: str
    assumed: str


def span(name: str, low: float, high: float) -> str:
    """A range in words."""
    wording, factor = SPANS[name]
    return wording.format(low * factor, high * factor)


def priors(
    tire: AbstractTire,
    columns: Columns,
    outcomes: Mapping[str, Outcome],
    reach: Reach,
    source: str,
    has_start: bool,
) -> list[Prior]:
    """One for each curve. `source` is where the values that were not fitted are from."""
    names = ["fx", "fy", "mz"]
    if isinstance(tire, AbstractMagicFormula):
        names += ["fx_combined", "fy_combined", "mz_combined", "mx"]
    found = []
    for name in names:
        # Sweeps of slip ratio at held slip angles may have given a little of Fy.
        outcome = outcomes.get(name) or (outcomes.get("fy_combined") if name == "fy" else None)
        if outcome is None:
            found.append(Prior(name, "nothing", _unfitted(tire, name, reach, source, has_start)))
            continue
        rows = outcome.stage.rows.telling(subset(columns, outcome.rows))
        slips = {"kappa", "alpha"} if name.endswith("combined") else {SLIP_OF.get(name, "alpha")}
        shown = [key for key in SPANS if key in rows.keys() - {"kappa", "alpha"} | slips]
        measured = ", ".join(span(key, rows[key].min(), rows[key].max()) for key in shown)
        found.append(Prior(name, measured, " ".join(_beyond(name, outcome, reach, has_start))))
    return found


def _unfitted(tire: AbstractTire, name: str, reach: Reach, source: str, has_start: bool) -> str:
    if name in SLIP_OF:
        load, slips = reach.domain.nominal_load, np.geomspace(1e-3, FULL_SLIDE[name], 200)
        force = np.abs(evaluate(tire, {"fz": load, SLIP_OF[name]: slips})[name])
        return (
            f"Its values are {source}. At {load:,.0f} N it peaks at {force.max() / load:.2f} times "
            f"the load, at {_slip(name, slips[force.argmax()])}, and keeps "
            f"{force[-1] / max(force.max(), 1e-9):.0%} of that at full slide."
        )
    if has_start or name == "mz":
        return f"Its values are {source}."
    return {"mx": "It is zero.", "mz_combined": "Fx has no arm about the vertical axis."}.get(
        name, "The friction envelope is round, and the same in both turns."
    )


def _slip(force: str, slip: float) -> str:
    return f"a slip ratio of {slip:.2g}" if force == "fx" else f"{np.degrees(slip):.2g}°"


def _beyond(name: str, outcome: Outcome, reach: Reach, has_start: bool) -> Iterator[str]:
    limits = reach.limits
    if limits.priors:
        if name in SLIP_OF:
            yield (
                f"It peaks by {_slip(name, USUAL_PEAK[name])} and keeps "
                "{:.0%} to {:.0%} at full slide; ".format(*USUAL_SLIDE[name])
                + "its stiffness grows up to twice the largest load."
            )
        elif name == "mz":
            yield f"In a slide it turns around by at most about {USUAL_REVERSAL:.0%} of its peak."
        yield f"Its coefficients stay near {'those of the start' if has_start else 'typical ones'}."
    if has_start and outcome.lacking:
        yield "What the data did not vary is the start's."
    elif outcome.lacking:
        yield from (text for lack, text in _AT_ONE.items() if lack in outcome.lacking)
        yield from (_ONE_SIDE[lack] for lack in sorted(outcome.lacking & BOTH_SIDES))
    if outcome.binding:
        yield f"These limits hold it back: {', '.join(outcome.binding)}."
    elif not limits.priors:
        yield "Nothing else: the formula runs on."
