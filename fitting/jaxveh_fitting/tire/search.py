"""Finds a stage's best coefficients, and then others that the data would support as well."""

import dataclasses
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import optax

from jaxveh_fitting.optimizer import descend, refine
from jaxveh_fitting.tire.problem import Data, Problem
from jaxveh_fitting.uncertainty import resample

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
    exploring = problem.objective(summary, 0.0, SOFT)
    cost = problem.cost(summary, SOFT)
    points, costs = descend(exploring, starts, box, optimizer=optimizer, steps=30, cost=cost)

    rounds = [(summary, SOFT, len(starts) // 2, 20), (summary, 1.0, len(starts) // 6, 60)]
    for rows, firmness, kept, iterations in [*rounds, (data, FIRM, 3, 15), (data, FIRM, 1, 200)]:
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


def bootstrap(
    problem: Problem, optimum: Optimum, others: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Refit to sweeps drawn with replacement, once for each row of the earlier stages' `others`.

    Returns the points, and for each sweep how much its mean squared error grows when it is left
    out.
    """
    summary, box = optimum.data.summary(), problem.box
    # Means bend a curve a little. Move them so that their best fit is that of all the rows.
    objective = problem.objective(summary, optimum.ridge, FIRM)
    nearby, _ = refine(objective, optimum.point[None], box, iterations=30)
    own, wanted = problem.errors(summary, np.stack([optimum.point, nearby[0]]))
    summary = summary._replace(targets=summary.targets + own - wanted)

    counts = resample(summary.sweeps.max() + 1, len(others), seed)
    drawn = dataclasses.replace(problem, others=others)
    points, _ = refine(
        drawn.objective(summary, optimum.ridge, 1.0, counts),
        np.tile(optimum.point, (len(others), 1)),
        box,
        iterations=16,
        tolerance=1e-3,
        damping=1e-5,
    )
    held_out = counts[:, summary.sweeps] == 0
    growth = (held_out * (drawn.errors(summary, points) ** 2 - wanted**2)).sum(axis=0)
    growth /= np.maximum(held_out.sum(axis=0), 1)
    weights = summary.weights
    return points, np.bincount(summary.sweeps, weights * growth) / np.bincount(
        summary.sweeps, weights
    )


def _best_apart(points: np.ndarray, costs: np.ndarray, count: int) -> np.ndarray:
    """The best points, without those that have come to the same cost as a better one."""
    order = np.argsort(costs)
    return points[order[np.append(True, costs[order[1:]] > 1.001 * costs[order[:-1]])][:count]]
