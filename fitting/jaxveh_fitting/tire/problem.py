"""One stage on its rows, as an objective over scaled coefficients."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxveh.tires.base import Contact
from jaxveh_fitting import optimizer
from jaxveh_fitting.optimizer import Box, Objective, Quadratic
from jaxveh_fitting.tire import lanes
from jaxveh_fitting.tire.conditions import Columns, label, members, subset
from jaxveh_fitting.tire.lanes import INPUTS, Layout, in_blocks, over_lanes
from jaxveh_fitting.tire.limits import Limits
from jaxveh_fitting.tire.stage import Stage

SUMMARY_ROWS, MOST_CELLS_A_SWEEP, LEAST_CELLS_A_SWEEP = 1280, 64, 8


class Data(NamedTuple):
    """Rows to match. The weights sum to one over the target's mean square."""

    contacts: Columns
    targets: np.ndarray
    weights: np.ndarray
    sweeps: np.ndarray

    def summary(self) -> "Data":
        """The same sweeps in far fewer rows, each the mean of some that have nearly one slip."""
        sweeps = members(self.sweeps)
        cells = np.clip(SUMMARY_ROWS // len(sweeps), LEAST_CELLS_A_SWEEP, MOST_CELLS_A_SWEEP)
        rank = np.zeros_like(self.sweeps)
        for rows in sweeps:
            order = np.argsort(self.contacts["kappa"][rows] + self.contacts["alpha"][rows])
            rank[rows[order]] = np.arange(len(rows)) * cells // len(rows)
        cell = label(self.sweeps, rank)
        weights = np.bincount(cell, self.weights)

        def mean(values: np.ndarray) -> np.ndarray:
            return np.bincount(cell, self.weights * values) / weights

        contacts = {name: mean(self.contacts[name]) for name in INPUTS if name in self.contacts}
        return Data(contacts, mean(self.targets), weights, mean(self.sweeps).round().astype(int))

    def sample(self) -> "Data":
        """One block of the rows, picked at random, with the weight of them all."""
        rows = np.random.default_rng(0).permutation(len(self.targets))[: lanes.BLOCK]
        weights = self.weights[rows] * self.weights.sum() / self.weights[rows].sum()
        return Data(subset(self.contacts, rows), self.targets[rows], weights, self.sweeps[rows])


@dataclasses.dataclass(frozen=True)
class Problem:
    """A point is the free coefficients' distance from `center`, in units of `spread`.

    `others` holds all the tire's parameters, of which the free ones are ignored: one row, or one
    for each point.
    """

    stage: Stage
    layout: Layout
    others: np.ndarray
    center: np.ndarray
    spread: np.ndarray
    box: Box
    probes: Any
    limits: Limits

    def values(self, points: Any) -> Any:
        """The coefficients at these points."""
        return self.center + self.spread * points

    def objective(
        self, data: Data, ridge: float, firmness: float, counts: np.ndarray | None = None
    ) -> Objective:
        """The misfit, plus `ridge` times a pull to the center, plus `firmness` times the penalty.

        `counts` says for each point how often each sweep is taken.
        """
        misfit = self._misfit(data, counts)

        def objective(points: np.ndarray, which: np.ndarray) -> Quadratic:
            vectors = self._vectors(points, which)
            total = Quadratic(*(part.sum(axis=1) for part in misfit(vectors, which)[0]))
            if self.stage.margins:
                total = total.plus(self._penalty(vectors)[0], firmness)
            spread = self.spread
            scaled = total.cost, total.gradient * spread, total.curvature * np.outer(spread, spread)
            return Quadratic(*scaled).plus(optimizer.pull(points, ridge))

        return objective

    def errors(self, data: Data, points: np.ndarray) -> np.ndarray:
        """Each point's output less the target, at every row."""
        which = np.arange(len(points))
        errors = self._misfit(data)(self._vectors(points, which), which)[1]
        return errors.reshape(len(points), -1)[:, : len(data.targets)]

    def keeps_limits(self, point: np.ndarray) -> bool:
        """Whether the tire at a point is within the limits."""
        vector = self._vectors(point[None], np.zeros(1, int))
        return not self.stage.margins or bool(self._penalty(vector)[1][0] <= lanes.MARGIN)

    def cost(self, data: Data, firmness: float) -> Callable[[Array], Array]:
        """The objective without its ridge, as a JAX function of one point."""

        def cost(point: Array) -> Array:
            tire = self.layout.tire(jnp.asarray(self.others[0]), jnp.unstack(self.values(point)))
            errors = self.stage.predict(tire, Contact(**data.contacts)) - data.targets
            total = jnp.sum(data.weights * errors**2)
            if margins := self.stage.margins:
                past = lanes.violations(margins, tire, self.probes, self.limits)
                total += firmness * sum(jnp.sum(each**2) for each in past)
            return total / 2

        return cost

    def _vectors(self, points: np.ndarray, which: np.ndarray) -> np.ndarray:
        vectors = self.others[which % len(self.others)]
        vectors[:, self.layout.free] = self.values(points)
        return vectors

    def _misfit(self, data: Data, counts: np.ndarray | None = None) -> Callable:
        contacts, targets = lanes.contact_blocks(data.contacts), in_blocks(data.targets)
        weights, sweeps = in_blocks(data.weights, fill=0.0), in_blocks(data.sweeps)

        def misfit(vectors: np.ndarray, which: np.ndarray) -> Any:
            def call(item: np.ndarray, block: np.ndarray) -> Any:
                taken = 1 if counts is None else counts[which[item, None], sweeps[block]]
                rows = {name: each[block] for name, each in contacts.items()}
                arguments = vectors[item], rows, targets[block], weights[block] * taken
                return lanes.misfit(self.stage.predict, self.layout, *arguments)

            return over_lanes(call, len(vectors), len(targets))

        return misfit

    def _penalty(self, vectors: np.ndarray) -> Any:
        def call(item: np.ndarray, _: np.ndarray) -> Any:
            return lanes.penalty(
                self.stage.margins, self.layout, vectors[item], self.probes, self.limits
            )

        past, slopes = (np.concatenate(each, -1)[:, 0] for each in over_lanes(call, len(vectors)))
        some = past.any(axis=0)
        return lanes.expanded(past[:, some], slopes[..., some]), -past.min(axis=1)
