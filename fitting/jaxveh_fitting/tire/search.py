"""Finds a stage's best coefficients, and then others that the data would support as well."""

import dataclasses
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import optax

from jaxveh_fitting.optimizer import descend, refine
from jaxveh_fitting.tire.conditions import levels, members
from jaxveh_fitting.tire.problem import Data, Problem
from jaxveh_fitting.uncertainty import resample_within

Loss: TypeAlias = Literal["squared", "huber", "cauchy"]

# A row's weight, given its error in standard deviations. Both keep 95 % efficiency on clean data.
ROBUST_WEIGHTS = {
    "huber": lambda error: 1.345 / np.maximum(error, 1.345),
    "cauchy": lambda error: 1 / (1 + (error / 2.385) ** 2),
}
# A coefficient one spread from its start costs this share of the misfit. That keeps it from
# drifting off along a valley that is flat, and is too little to matter anywhere else.
RIDGE = 3e-5
SOFT, FIRM = 0.1, 100.0  # The weight of the limits while exploring, and at the end.
FOLDS = 16  # Of the cross-validation.


class Optimum(NamedTuple):
    """The best point, its relative RMS error, the rows as the loss weights them, and the ridge."""

    point: np.ndarray
    error: float
    data: Data
    ridge: float


def search(
    problem: Problem,
    data: Data,
    starts: np.ndarray,
    optimizer: optax.GradientTransformation,
    loss: Loss,
) -> Optimum:
    """Explore from every start on a summary of the rows, keep the best, and finish on them all."""
    summary, box = data.summary(), problem.box
    sample = summary.sample()
    exploring, cost = problem.objective(sample, 0.0, SOFT), problem.cost(sample, SOFT)
    points, costs = descend(exploring, starts, box, optimizer=optimizer, steps=30, cost=cost)

    for rows, firmness, kept, iterations in [
        (summary, SOFT, len(starts), 8),  # The descent alone ranks the basins badly.
        (summary, SOFT, len(starts) // 3, 12),
        (summary, 1.0, len(starts) // 6, 60),
        (summary, FIRM, 3, 15),
        (data, FIRM, 3, 3),
        (data, FIRM, 1, 200),
    ]:
        ridge = 2 * RIDGE * costs.min()
        points = _best_apart(points, costs, max(kept, 1))
        objective = problem.objective(rows, ridge, firmness)
        points, reached = refine(objective, points, box, iterations=iterations)
        costs = reached.cost

    weighted = data
    for _ in range(0 if loss == "squared" else 8):
        errors = np.abs(problem.errors(data, points)[0]) * np.sqrt(data.weights)
        deviation = 1.4826 * np.median(errors) + 1e-12
        weighted = data._replace(weights=data.weights * ROBUST_WEIGHTS[loss](errors / deviation))
        ridge = RIDGE * deviation**2 * len(errors)
        objective = problem.objective(weighted, ridge, FIRM)
        points, reached = refine(objective, points, box, iterations=15)
    return Optimum(points[0], float(np.sqrt(2 * reached.cost[0])), weighted, ridge)


class Refitter:
    """Fits again to some of the sweeps, from the optimum and on a summary of the rows."""

    def __init__(self, problem: Problem, optimum: Optimum) -> None:
        self._problem, self._optimum, summary = problem, optimum, optimum.data.summary()
        # Means bend a curve a little. Move them so that their best fit is that of all the rows.
        objective = problem.objective(summary, optimum.ridge, FIRM)
        nearby, _ = refine(objective, optimum.point[None], problem.box, iterations=30)
        own, self._errors = problem.errors(summary, np.stack([optimum.point, nearby[0]]))
        self._summary = summary._replace(targets=summary.targets + own - self._errors)
        self.sweeps = int(summary.sweeps.max()) + 1

    def bootstrap(self, others: np.ndarray, seed: int) -> np.ndarray:
        """The coefficients for sweeps drawn with replacement, once for each row of `others`."""
        problem, summary = dataclasses.replace(self._problem, others=others), self._summary
        # A draw that lacked a load would say nothing of it.
        load_of_row = levels(summary.contacts, "fz")
        loads = np.array(
            [np.bincount(load_of_row[rows]).argmax() for rows in members(summary.sweeps)]
        )
        return problem.values(self._refit(problem, resample_within(loads, len(others), seed)))

    def held_out(self) -> np.ndarray:
        """How much each sweep's mean squared error grows when the fit does not see it."""
        summary, folds = self._summary, min(self.sweeps, FOLDS)
        fold = np.random.default_rng(0).permutation(self.sweeps) % folds
        points = self._refit(self._problem, fold != np.arange(folds)[:, None])
        errors = self._problem.errors(summary, points)
        unseen = errors[fold[summary.sweeps], np.arange(len(summary.sweeps))]
        growth = np.bincount(summary.sweeps, summary.weights * (unseen**2 - self._errors**2))
        return growth / np.bincount(summary.sweeps, summary.weights)

    def _refit(self, problem: Problem, counts: np.ndarray) -> np.ndarray:
        objective = problem.objective(self._summary, self._optimum.ridge, 1.0, counts)
        points = np.tile(self._optimum.point, (len(counts), 1))
        return refine(objective, points, problem.box, iterations=16, tolerance=1e-3, damping=1e-5)[
            0
        ]


def _best_apart(points: np.ndarray, costs: np.ndarray, count: int) -> np.ndarray:
    """The best points, without those that have come to the same cost as a better one."""
    order = np.argsort(costs)
    return points[order[np.append(True, costs[order[1:]] > 1.001 * costs[order[:-1]])][:count]]
