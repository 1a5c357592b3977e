"""A tire on its way through the stages of a fit."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import optax

from jaxveh.errors import InputError
from jaxveh.params import entries, parameters, replace
from jaxveh_fitting.optimizer import Box
from jaxveh_fitting.result import FITTED, ON_BOUND, Estimate
from jaxveh_fitting.tire.conditions import label, members, subset, variety
from jaxveh_fitting.tire.lanes import Layout
from jaxveh_fitting.tire.limits import Limits, probes
from jaxveh_fitting.tire.problem import Data, Problem
from jaxveh_fitting.tire.rig import Rig
from jaxveh_fitting.tire.search import Loss, Optimum, Refitter, search
from jaxveh_fitting.tire.stage import Context, Picked, Stage, Term
from jaxveh_fitting.tire.survey import Survey
from jaxveh_fitting.uncertainty import confounded, interval

LEAST_SWEEPS = 8  # Fewer are cut into pieces, to have enough to resample.
WORTH_THE_CAP = 0.975  # The error with E on its cap, over that without.


class Settings(NamedTuple):
    """The user's choices, as `fit_tire` describes them."""

    has_start: bool
    fixed: frozenset[str]
    bounds: Mapping[str, tuple[float, float]]
    limits: Limits
    loss: Loss
    optimizer: optax.GradientTransformation
    starts: int
    resamples: int
    seed: int


class Outcome(NamedTuple):
    """A stage that ran.

    Attributes:
        rows: The indices of its rows in the rig.
        covers: Which rows those are, in words.
        sweeps: How many sweeps they hold.
        errors: At each row, as the stage left them.
        held_out: By how much the mean squared error grows on sweeps that are left out.
        lacking: What the rows did not vary, so that some terms were not fitted.
        on_cap: Whether the result relies on the model's own cap on E.
    """

    stage: Stage
    rows: np.ndarray
    covers: str
    sweeps: int
    errors: np.ndarray
    held_out: float
    lacking: set[str]
    keeps_limits: bool
    on_cap: bool


@dataclasses.dataclass
class Fitter:
    """The tire so far, with what is known of each coefficient."""

    tire: Any
    survey: Survey
    settings: Settings
    estimates: dict[str, Estimate] = dataclasses.field(default_factory=dict)
    samples: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    confounded: list[tuple[str, ...]] = dataclasses.field(default_factory=list)
    outcomes: dict[str, Outcome] = dataclasses.field(default_factory=dict)

    def run(self, stage: Stage, rig: Rig) -> None:
        """Fit a stage as far as the rig's data allows. The rest of its terms get typical values."""
        settings, columns = self.settings, rig.columns
        terms = stage.terms(Context(self.survey, settings.limits, self.tire, self.outcomes))
        terms = {name: self._bounded(name, term) for name, term in terms.items()}
        terms = {name: term for name, term in terms.items() if name not in settings.fixed}
        picked = self.rows_for(stage, rig)
        has = set() if picked is None else variety(subset(columns, picked.rows), stage.rows.slip)

        free, lacking = {}, set()
        for name, term in terms.items():
            missing = set(filter(None, term.needs.split(", "))) - has
            if not settings.has_start or getattr(self.tire, name) is None:
                self.tire = replace(self.tire, {name: term.start})
            if picked and not missing:
                free[name] = term
                continue
            why = "no data" if picked is None else f"needs {' and '.join(sorted(missing))}"
            source = (
                "the start tire's" if settings.has_start else "typical" if term.start else "neutral"
            )
            self.estimates[name] = Estimate(0.0, origin=f"not fitted ({why}): {source} value")
            lacking |= missing
        if picked and free:
            self.outcomes[stage.name] = self._fit(stage, rig, picked, free, lacking)

    def rows_for(self, stage: Stage, rig: Rig) -> Picked | None:
        """A stage's rows, if it can run."""
        if stage.output not in rig.columns or not self.outcomes.keys() >= set(stage.after):
            return None
        values = rig.columns[stage.output]
        measured = np.flatnonzero(np.isfinite(values))
        if len(measured) < 8 or not np.ptp(values[measured]):
            return None
        picked = stage.rows.pick(subset(rig.columns, measured))
        return picked and picked._replace(rows=measured[picked.rows])

    def all_estimates(self, origins: Mapping[str, str]) -> dict[str, Estimate]:
        """Every parameter of the tire. `origins` speaks for those that belong to no stage."""
        units = entries(self.tire)
        other = "not fitted: " + ("the start tire's" if self.settings.has_start else "default")
        found = {}
        for name, value in parameters(self.tire).items():
            origin = (
                "not fitted: fixed by the user"
                if name in self.settings.fixed
                else origins.get(name, f"{other} value")
            )
            estimate = self.estimates.get(name, Estimate(0.0, origin=origin))
            found[name] = estimate._replace(value=float(value), unit=units[name].unit)
        return dict(sorted(found.items(), key=lambda item: not item[1].origin.startswith(FITTED)))

    def _bounded(self, name: str, term: Term) -> Term:
        low, high = self.settings.bounds.get(name, (term.low, term.high))
        return Term(
            float(np.clip(term.start, low, high)), float(term.spread), term.needs, low, high
        )

    def _fit(
        self, stage: Stage, rig: Rig, picked: Picked, terms: dict[str, Term], lacking: set[str]
    ) -> Outcome:
        rows, wording = picked
        settings, columns, names = self.settings, subset(rig.columns, rows), list(terms)
        if len(rows) <= len(terms):
            raise InputError(
                f"{len(rows)} rows cannot determine the {len(terms)} coefficients of {stage.name}; "
                "give more rows, or fix some coefficients"
            )
        targets, weights = columns[stage.output], columns["weight"]
        sweeps = label(rig.sweeps[rows])
        data = Data(columns, targets, weights / (weights @ targets**2), _enough(sweeps))
        if any(stage.margins is done.stage.margins for done in self.outcomes.values()):
            stage = stage._replace(margins=None)  # An earlier stage has settled that curve.

        guess, spread, _, low, high = map(np.array, zip(*terms.values(), strict=True))
        center = np.clip([float(getattr(self.tire, name)) for name in names], low, high)
        layout, box = (
            Layout.of(self.tire, names),
            Box((low - center) / spread, (high - center) / spread),
        )
        problem = Problem(
            stage,
            layout,
            layout.vectors(self.tire),
            center,
            spread,
            box,
            probes(rig.columns, settings.limits),
            settings.limits,
        )
        problem, optimum, on_cap = self._search(problem, data, names, guess)

        point = optimum.point
        values = problem.values(point).clip(low, high)
        refitter, ends = Refitter(problem, optimum), np.full((2, len(names)), None)
        held_out = max(float(refitter.held_out()[data.sweeps].mean()), 0.0)
        if settings.resamples:
            others = layout.vectors(self.tire, self.samples)
            others = np.broadcast_to(others, (settings.resamples, others.shape[1]))
            samples = refitter.bootstrap(others, settings.seed)
            self.samples |= dict(zip(names, samples.T, strict=True))
            ends = interval(samples, refitter.sweeps)
        on_bound = (point <= box.low) | (point >= box.high)
        for index, name in enumerate(names):
            origin = ON_BOUND if on_bound[index] else FITTED
            first, (least, most) = float(center[index]), ends[:, index].tolist()
            self.estimates[name] = Estimate(0.0, "", first, least, most, origin)
        curvature = problem.objective(optimum.data, 0.0, 0.0)(
            point[None], np.zeros(1, int)
        ).curvature
        self.confounded += confounded(curvature[0], names)
        self.tire = replace(self.tire, dict(zip(names, values, strict=True)))
        errors = problem.errors(data, point[None])[0]
        covers = "all rows" if len(rows) == len(rig.sweeps) else f"the rows with {wording}"
        return Outcome(
            stage=stage,
            rows=rows,
            covers=covers,
            sweeps=sweeps.max() + 1,
            errors=errors,
            held_out=held_out,
            lacking=lacking,
            keeps_limits=problem.keeps_limits(point),
            on_cap=on_cap,
        )

    def _search(
        self, problem: Problem, data: Data, names: list[str], guess: np.ndarray
    ) -> tuple[Problem, Optimum, bool]:
        """The optimum, with the problem that it solves and whether that lets E run into its cap."""
        settings, limits = self.settings, problem.limits
        generator, (low, high) = np.random.default_rng(settings.seed), problem.box
        scatter = generator.normal(size=(settings.starts, len(names)))
        scatter *= np.linspace(0, 1.3, settings.starts)[:, None]
        bounded, shares = np.isfinite(high - low), generator.random(scatter.shape)

        def around(guess: np.ndarray, problem: Problem) -> Optimum:
            starts = (guess - problem.center) / problem.spread + scatter
            # Every other start spreads a coefficient that has two bounds over all its range.
            starts[1::2, bounded] = low[bounded] + shares[1::2, bounded] * (high - low)[bounded]
            starts[0] = 0.0  # The tire as it is.
            return search(
                problem, data, starts.clip(*problem.box), settings.optimizer, settings.loss
            )

        optimum = around(guess, problem)
        if problem.stage.capped in names and limits.max_curvature >= 1:
            # A cap lets E be 1 over a range of loads. Not every program has one, so it must pay.
            free = dataclasses.replace(
                problem, limits=dataclasses.replace(limits, max_curvature=1e3)
            )
            capped = around(np.where(np.array(names) == problem.stage.capped, 1.2, guess), free)
            if capped.error < WORTH_THE_CAP * optimum.error:
                return free, capped, True
        return problem, optimum, False


def _enough(sweeps: np.ndarray) -> np.ndarray:
    """Groups to resample: the sweeps, or equal pieces of them if they are too few."""
    pieces, piece = -(-LEAST_SWEEPS // (sweeps.max() + 1)), np.zeros_like(sweeps)
    for rows in members(sweeps):
        piece[rows] = np.arange(len(rows)) * pieces // len(rows)
    return label(sweeps, piece)
