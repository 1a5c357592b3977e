"""Finds a stage's best coefficients, and then others that the data would support as well."""

import dataclasses
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import optax

from jaxveh_fitting.optimizer import Quadratic, descend, refine
from jaxveh_fitting.tire.conditions import levels, members
from jaxveh_fitting.tire.problem import SLACK, Data, Points, Problem, Weights
from jaxveh_fitting.uncertainty import resample_within

Loss: TypeAlias = Literal["squared", "huber", "cauchy"]

# A row's weight, given its error in standard deviations. Both keep 95 % efficiency on clean data.
ROBUST_WEIGHTS = {
    "huber": lambda error: 1.345 / np.maximum(error, 1.345),
    "cauchy": lambda error: 1 / (1 + (error / 2.385) ** 2),
}
# Against a prior, a sweep counts as this many independent measurements.
POINTS_A_SWEEP = 20
# Without priors, a coefficient one spread from its start still costs this share of the misfit.
# That keeps it from drifting off along a valley that is flat.
LEAST_RIDGE = 3e-5
SOFT, FIRM, FIRMEST = 1e-3, 1e-2, 1e3  # The limits' weight: to explore, to finish, and at most.
LEAST_COUNT = 0.02  # Of a sweep in a draw, which would otherwise lose a whole pressure at times.
FOLDS = 16  # Of the cross-validation.


class Optimum(NamedTuple):
    """The best point, with the problem, the rows and the weights for which it is that."""

    point: np.ndarray
    problem: Problem
    data: Data
    weights: Weights


def search(
    problem: Problem,
    data: Data,
    starts: Points,
    optimizer: optax.GradientTransformation,
    loss: Loss,
    priors: float,
) -> Optimum:
    """Explore from every start on a summary of the rows, keep the best, and finish on them all."""
    summary, box = data.summary(), problem.box
    share = priors / (POINTS_A_SWEEP * (data.sweeps.max() + 1))

    def weighed(firmness: float, rows: Data, point: np.ndarray) -> Weights:
        """Priors count for more as the data misses by more, and for nothing if it is exact."""
        misfit = float(rows.weights @ problem.errors(rows, point[None])[0] ** 2)
        return Weights(firmness, share * misfit, max(share, LEAST_RIDGE) * misfit)

    sample = summary.sample()
    exploring, cost = problem.objective(sample, Weights(0.0)), problem.cost(sample)
    points, costs = descend(exploring, starts, box, optimizer=optimizer, steps=30, cost=cost)
    for rows, firmness, kept, iterations in [
        (summary, SOFT, len(starts), 8),  # The descent alone ranks the basins badly.
        (summary, SOFT, len(starts) // 3, 12),
        (summary, FIRM, len(starts) // 6, 60),
        (data, FIRM, 3, 3),
    ]:
        points = _best_apart(points, costs, max(kept, 1))
        objective = problem.objective(rows, weighed(firmness, data, points[0]))
        points, reached = refine(objective, points, box, iterations=iterations, tolerance=1e-5)
        costs = reached.cost

    point = points[costs.argmin()]
    best = _within_limits(Optimum(point, problem, data, weighed(FIRM, data, point)))
    for _ in range(0 if loss == "squared" else 8):
        errors = np.abs(problem.errors(data, best.point[None])[0]) * np.sqrt(data.weights)
        deviation = 1.4826 * np.median(errors) + 1e-12
        rows = data._replace(weights=data.weights * ROBUST_WEIGHTS[loss](errors / deviation))
        weights = weighed(best.weights.firmness, rows, best.point)
        best = _within_limits(best._replace(data=rows, weights=weights), iterations=15)
    return best


def _within_limits(start: Optimum, iterations: int = 100) -> Optimum:
    """The optimum nearby, with ever more probes and a firmer penalty until it keeps the limits."""
    point, problem, data, weights = start
    for _ in range(12):
        objective = problem.objective(data, weights)
        point = refine(objective, point[None], problem.box, iterations=iterations)[0][0]
        if min(problem.least_margins(point).values(), default=0.0) >= 0:
            break
        if min(problem.least_margins(point, fine=False).values()) < SLACK / 4:
            if weights.firmness >= FIRMEST:  # What the user fixed or bounded is in the way.
                break
            weights = weights._replace(firmness=10 * weights.firmness)
        problem = problem.with_worst_probes(point)
    return Optimum(point, problem, data, weights)


class Refitter:
    """Fits again to some of the sweeps, from the optimum and on a summary of the rows."""

    def __init__(self, optimum: Optimum) -> None:
        point, first, data = optimum.point[None], np.zeros(1, int), optimum.data
        # Means would bend the curve a little, so the summary has the mean of each cell's errors.
        summary = data._replace(targets=-optimum.problem.errors(data, point)[0]).summary()
        self._errors = -summary.targets
        fitted = optimum.problem.errors(summary, point)[0] + summary.targets
        self._optimum, self._summary = optimum, summary._replace(targets=fitted - self._errors)
        self.sweeps = int(summary.sweeps.max()) + 1
        # A tilt makes the optimum of all the rows that of the summary too.
        whole, summed = (
            optimum.problem.objective(rows, Weights(0.0))(point, first)
            for rows in (optimum.data, self._summary)
        )
        self._tilt, self.curvature = (whole.gradient - summed.gradient)[0], whole.curvature[0]
        self._scatter = max(whole.cost[0] - summed.cost[0], 0.0)  # Of rows about their means.

    def bootstrap(self, others: np.ndarray, seed: int) -> Points:
        """The coefficients for sweeps drawn with replacement, once for each row of `others`.

        Each draw also has typical values of its own, so that what rests on a prior is uncertain.
        """
        problem, summary = dataclasses.replace(self._optimum.problem, others=others), self._summary
        # A draw that lacked a load would say nothing of it.
        load_of_row = levels(summary.contacts, "fz")
        loads = np.array(
            [np.bincount(load_of_row[rows]).argmax() for rows in members(summary.sweeps)]
        )
        weights, counts = self._optimum.weights, resample_within(loads, len(others), seed)
        counts = np.maximum(counts, LEAST_COUNT)
        typical = np.random.default_rng(seed).normal(size=(len(others), len(problem.center)))
        return problem.values(self._refit(problem, weights, counts, typical * (weights.priors > 0)))

    def held_out(self) -> np.ndarray:
        """How much each sweep's mean squared error grows when the fit does not see it."""
        (_, problem, _, weights), summary = self._optimum, self._summary
        folds = min(self.sweeps, FOLDS)
        fold = np.random.default_rng(0).permutation(self.sweeps) % folds
        points = self._refit(problem, weights, fold != np.arange(folds)[:, None])
        unseen = problem.errors(summary, points)[
            fold[summary.sweeps], np.arange(len(summary.sweeps))
        ]
        growth = np.bincount(summary.sweeps, summary.weights * (unseen**2 - self._errors**2))
        return growth / np.bincount(summary.sweeps, summary.weights)

    def without_limits(self) -> np.ndarray:
        """The point nearby that is best if only the coefficients' own bounds hold."""
        weights = Weights(0.0, ridge=self._optimum.weights.ridge)
        return self._refit(self._optimum.problem, weights, np.ones((1, self.sweeps)), None, 40)[0]

    def _refit(
        self,
        problem: Problem,
        weights: Weights,
        counts: np.ndarray,
        typical: Points | None = None,
        iterations: int = 12,
    ) -> Points:
        summed, origin = (
            problem.objective(self._summary, weights, counts, typical),
            self._optimum.point,
        )

        def objective(points: Points, which: np.ndarray) -> Quadratic:
            cost, gradient, curvature = summed(points, which)
            cost = cost + self._scatter + (points - origin) @ self._tilt
            return Quadratic(cost, gradient + self._tilt, curvature)

        points = np.tile(origin, (len(counts), 1))
        options = {"tolerance": 1e-3, "damping": 1e-5}
        return refine(objective, points, problem.box, iterations=iterations, **options)[0]


def _best_apart(points: Points, costs: np.ndarray, count: int) -> Points:
    """The best points, without those that have come to the same cost as a better one."""
    order = np.argsort(costs)
    return points[order[np.append(True, costs[order[1:]] > 1.001 * costs[order[:-1]])][:count]]
