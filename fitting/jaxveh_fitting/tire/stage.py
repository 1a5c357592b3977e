"""A stage of a tire fit: some coefficients, fitted to one output on some of the rows."""

import math
from collections.abc import Callable, Collection
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from jaxtyping import Array

from jaxveh.tires.base import AbstractTire
from jaxveh_fitting.tire.conditions import OTHER_SLIP, Columns, is_swept, levels, pure, subset
from jaxveh_fitting.tire.limits import Limits, Reach
from jaxveh_fitting.tire.survey import Survey

Tire = TypeVar("Tire", bound=AbstractTire)


class Term(NamedTuple):
    """A coefficient to fit.

    Attributes:
        start: Its first estimate, and its value if it cannot be fitted.
        spread: A large but sensible change.
        needs: What the data must have for it to be fitted: `"2 loads, 3 cambers"`.
    """

    start: float
    spread: float
    needs: str = ""
    low: float = -math.inf
    high: float = math.inf


class Context(NamedTuple, Generic[Tire]):
    """What a stage's terms are worked out from: `tire` holds the earlier stages' results."""

    survey: Survey
    limits: Limits
    tire: Tire
    fitted: Collection[str]


class Picked(NamedTuple):
    """Some rows, and the condition that they meet."""

    rows: np.ndarray
    wording: str


class Rows(NamedTuple):
    """The slip that an output is fitted over, and what picks its rows if the data has them."""

    slip: str
    pick: Callable[[Columns], Picked | None]
    is_combined: bool = False

    def telling(self, columns: Columns) -> Columns:
        """Those of the picked rows that say something of the stage's own terms."""
        return _in_combined_slip(columns) if self.is_combined else columns


class Margins(NamedTuple):
    """What must not be negative, from a tire and a probe; and what gives coarse or fine probes."""

    function: Callable[..., dict[str, Array]]
    probes: Callable[[Reach, bool], Columns] = Reach.pure_probes


class Stage(NamedTuple):
    """One step of a fit.

    Attributes:
        name: Its key in `rmse`.
        output: The column that it matches.
        terms: Gives its coefficients by name.
        predict: Gives the output, from a tire and a `Contact`.
        margins: What keeps its curve sound.
        after: The stages without which it cannot run.
        capped: The coefficient that sets the level of E, if the model itself caps E at 1.
    """

    name: str
    output: str
    rows: Rows
    terms: Callable[[Context], dict[str, Term]]
    predict: Callable
    margins: tuple[Margins, ...] = ()
    after: tuple[str, ...] = ()
    capped: str | None = None


class Family(NamedTuple):
    """A tire model: its stages, and the tire that they start from."""

    kind: type[AbstractTire]
    title: str
    blank: Callable[[Survey], AbstractTire]
    stages: tuple[Stage, ...]


def _pure_sweeps(columns: Columns, slip: str, wording: str) -> Picked | None:
    picked = Picked(pure(columns, slip), wording)
    # Where the other slip was held at exactly zero, rows that merely pass near it are not wanted.
    exact = columns[OTHER_SLIP[slip]] == 0
    if 2 * exact.sum() > picked.rows.sum() and is_swept(columns[slip][exact], slip):
        return Picked(exact, f"{OTHER_SLIP[slip]} = 0")
    return picked if is_swept(columns[slip][picked.rows], slip) else None


def _in_combined_slip(columns: Columns) -> Columns:
    return subset(columns, ~pure(columns, "alpha") & ~pure(columns, "kappa"))


def _combined(columns: Columns) -> Picked | None:
    both = _in_combined_slip(columns)
    enough = len(both["fz"]) > len(columns["fz"]) / 50 and is_swept(both["kappa"], "kappa")
    return Picked(np.ones(len(columns["fz"]), bool), "a value") if enough else None


def _near_straight(columns: Columns) -> Picked | None:
    rows = (np.abs(columns["alpha"]) < np.radians(2)) & (np.abs(columns["kappa"]) < 0.03)
    enough = rows.sum() > 8 and levels(subset(columns, rows), "fz").any()
    return Picked(rows, "|alpha| < 2° and |kappa| < 0.03") if enough else None


CORNERING = Rows("alpha", lambda columns: _pure_sweeps(columns, "alpha", "|kappa| < 0.01"))
TRACTION = Rows("kappa", lambda columns: _pure_sweeps(columns, "kappa", "|alpha| < 0.5°"))
COMBINED = Rows("kappa", _combined, is_combined=True)
NEAR_STRAIGHT = Rows("alpha", _near_straight)
