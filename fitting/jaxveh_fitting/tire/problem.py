"""One stage on its rows, as an objective over scaled coefficients."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxveh.tires.base import AbstractTire
from jaxveh.tires.evaluation import (
    INPUTS,
    ROWS,
    Layout,
    Row,
    RowFunction,
    every_pair,
    in_blocks,
    run_blocks,
    run_rows,
)
from jaxveh_fitting.optimizer import Box, Objective, Quadratic, pull
from jaxveh_fitting.tire.conditions import Columns, label, members, subset
from jaxveh_fitting.tire.margins import PRIOR, Named, contact_of
from jaxveh_fitting.tire.stage import Stage

SUMMARY_ROWS, MOST_CELLS_A_SWEEP, LEAST_CELLS_A_SWEEP = 1280, 64, 8
SLACK = 0.01  # The penalty sets in this far from a limit, since it gives way a little.

Points = Float[np.ndarray, "points free"]
Vectors = Float[np.ndarray, "points parameters"]
# The products of residuals and their slopes with each other: the residuals come first.
Products = Float[np.ndarray, "points free+1 free+1"]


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

        contacts = {name: mean(values) for name, values in self.contacts.items()}
        return Data(contacts, mean(self.targets), weights, mean(self.sweeps).round().astype(int))

    def sample(self) -> "Data":
        """One block of the rows, picked at random, with the weight of them all."""
        rows = np.random.default_rng(0).permutation(len(self.targets))[:ROWS]
        weights = self.weights[rows] * self.weights.sum() / self.weights[rows].sum()
        return Data(subset(self.contacts, rows), self.targets[rows], weights, self.sweeps[rows])


class Weights(NamedTuple):
    """Of the parts of an objective, beside the misfit.

    Attributes:
        firmness: Of the square by which a limit is passed.
        priors: Of the square of a prior's standard deviations.
        ridge: Of the square of a point's distance from the typical coefficients.
    """

    firmness: float
    priors: float = 0.0
    ridge: float = 0.0


class Probed(NamedTuple):
    """Margins, with the probes at which a fit holds them and the finer ones that prove it."""

    margins: Callable[[AbstractTire, Row], Named]
    probes: Columns
    fine: Columns


@functools.cache
def _with_slopes(function: Callable[[AbstractTire, Row], Array]) -> RowFunction:
    """A row's value, and then its slopes. One reverse pass gives all of those."""

    def expanded(layout: Layout, vector: Array, row: Row) -> Named:
        free = [vector[index] for index in layout.free]
        value, slopes = jax.value_and_grad(lambda x: function(layout.tire(vector, x), row))(free)
        return {"expansion": jnp.stack([value, *slopes])}

    return expanded


@functools.cache
def _predicted(predict: Callable) -> Callable[[AbstractTire, Row], Array]:
    return lambda tire, row: predict(tire, contact_of(row))


@functools.cache
def _all_of(margins: Callable[[AbstractTire, Row], Named]) -> RowFunction:
    def every(layout: Layout, vector: Array, probe: Row) -> Named:
        found = margins(layout.tire(vector), probe)
        return {name: jnp.ravel(each) for name, each in found.items()}

    return every


@functools.cache
def _one_of(margins: Callable[[AbstractTire, Row], Named]) -> Callable[[AbstractTire, Row], Array]:
    """The margin that a probe's `position` names, among all in the order of their names."""

    def one(tire: AbstractTire, probe: Row) -> Array:
        every = jnp.concatenate([jnp.ravel(x) for x in jax.tree.leaves(margins(tire, probe))])
        return jnp.where(np.arange(len(every)) == probe["position"], every, 0.0).sum()

    return one


@dataclasses.dataclass(frozen=True)
class Problem:
    """A point is the free coefficients' distance from `center`, in units of `spread`.

    `others` holds all the tire's parameters, of which the free ones are ignored: one row, or one
    for each point.
    """

    stage: Stage
    layout: Layout
    others: Vectors
    center: Float[np.ndarray, " free"]
    spread: Float[np.ndarray, " free"]
    bounds: Box
    probed: tuple[Probed, ...]

    @property
    def box(self) -> Box:
        """The coefficients' bounds, as those of a point."""
        return Box(*((end - self.center) / self.spread for end in self.bounds))

    def values(self, points: Points) -> Points:
        """The coefficients at these points."""
        return (self.center + self.spread * points).clip(*self.bounds)

    def objective(
        self,
        data: Data,
        weights: Weights,
        counts: Float[np.ndarray, "points sweeps"] | None = None,
        typical: Points | None = None,
    ) -> Objective:
        """The misfit, the limits and the priors.

        For each point, `counts` says how often each sweep is taken, and `typical` where the ridge
        pulls it; by default once, and to the center.
        """
        blocks = {name: in_blocks(values) for name, values in data.contacts.items()}
        targets, sweeps = in_blocks(data.targets), in_blocks(data.sweeps)
        roots, expansion = in_blocks(data.weights**0.5, 0.0), _predicted(self.stage.predict)
        scale = np.append(1.0, self.spread)

        def objective(points: Points, which: np.ndarray) -> Quadratic:
            vectors, pairs = self._vectors(points, which), every_pair(len(points), len(targets))
            factors = roots[pairs[1]]
            if counts is not None:
                factors = factors * counts[which[pairs[0], None], sweeps[pairs[1]]] ** 0.5
            total = self._products(expansion, vectors, blocks, pairs, targets, factors)
            for probed in self.probed if weights.firmness or weights.priors else ():
                total += self._penalty(probed, vectors, weights)
            total *= np.outer(scale, scale)
            offsets = points if typical is None else points - typical[which]
            whole = Quadratic(total[:, 0, 0] / 2, total[:, 0, 1:], total[:, 1:, 1:])
            return whole.plus(pull(offsets, weights.ridge))

        return objective

    def errors(self, data: Data, points: Points) -> Float[np.ndarray, "points rows"]:
        """Each point's output less the target, at every row."""
        function, vectors = _with_slopes(_predicted(self.stage.predict)), self._vectors(points)
        blocks = {name: in_blocks(values) for name, values in data.contacts.items()}
        pairs = every_pair(len(points), len(blocks["fz"]))
        parts = run_blocks(function, self.layout, vectors, blocks, pairs)
        values = np.concatenate([found["expansion"][0].copy() for _, found in parts])
        return values.reshape(len(points), -1)[:, : len(data.targets)] - data.targets

    def least_margins(self, point: np.ndarray, fine: bool = True) -> dict[str, float]:
        """How far the tire at a point is within each limit, at its worst probe."""
        least: dict[str, float] = {}
        for probed in self.probed:
            for name, margins in self._limits(probed, point, fine):
                least[name] = min(least.get(name, np.inf), float(margins.min()))
        return least

    def with_worst_probes(self, point: np.ndarray) -> "Problem":
        """The same, with the fine probes at which the tire at a point is furthest past a limit."""
        tighter = []
        for probed in self.probed:
            margins = np.array([each for _, each in self._limits(probed, point, fine=True)])
            worst = np.unique(margins.argmin(axis=1)[margins.min(axis=1) < SLACK / 2])
            probes = {k: np.append(x, probed.fine[k][worst]) for k, x in probed.probes.items()}
            tighter.append(probed._replace(probes=probes))
        return dataclasses.replace(self, probed=tuple(tighter))

    def cost(self, data: Data) -> Callable[[Array], Array]:
        """The misfit, as a JAX function of one point."""

        def cost(point: Array) -> Array:
            free = jnp.unstack(self.center + self.spread * point)
            tire = self.layout.tire(jnp.asarray(self.others[0]), free)
            contacts = jax.device_put(data.contacts)
            errors = jax.vmap(_predicted(self.stage.predict), (None, 0))(tire, contacts)
            return jnp.sum(data.weights * (errors - data.targets) ** 2) / 2

        return cost

    def _vectors(self, points: Points, which: np.ndarray | None = None) -> Vectors:
        which = np.arange(len(points)) if which is None else which
        vectors = self.others[which % len(self.others)]
        vectors[:, self.layout.free] = self.values(points)
        return vectors

    def _margins(
        self, probed: Probed, vectors: Vectors, probes: Columns
    ) -> tuple[list[str], Float[np.ndarray, "margins points probes"]]:
        layout = dataclasses.replace(self.layout, free=())
        found = sorted(run_rows(_all_of(probed.margins), layout, vectors, probes).items())
        names = [name for name, each in found for _ in each]
        return names, np.concatenate([each for _, each in found])

    def _limits(
        self, probed: Probed, point: np.ndarray, fine: bool
    ) -> Iterator[tuple[str, Float[np.ndarray, " probes"]]]:
        probes = probed.fine if fine else probed.probes
        for name, each in zip(
            *self._margins(probed, self._vectors(point[None]), probes), strict=True
        ):
            if not name.startswith(PRIOR):
                yield name, each[0]

    def _penalty(self, probed: Probed, vectors: Vectors, weights: Weights) -> Products:
        """Few margins are ever negative, so only those have their slopes worked out."""
        names, margins = self._margins(probed, vectors, probed.probes)
        is_prior = np.array([name.startswith(PRIOR) for name in names])
        onset = np.where(is_prior, 0.0, SLACK)
        roots = np.sqrt(np.where(is_prior, weights.priors, weights.firmness))
        passed = margins < np.where(roots > 0, onset, -np.inf)[:, None, None]
        point, position, probe = np.nonzero(passed.transpose(1, 0, 2))

        # Each point's go in blocks of its own. The places left over have no weight.
        counts = np.bincount(point, minlength=len(vectors))
        sizes = -(-counts // ROWS)
        spare = sizes * ROWS - counts
        places = np.arange(len(point)) + (np.cumsum(spare) - spare)[point]

        def spread_out(values: np.ndarray) -> np.ndarray:
            blocks = np.zeros((sizes.sum(), ROWS), values.dtype)
            blocks.flat[places] = values
            return blocks

        blocks = subset(probed.probes, spread_out(probe)) | {"position": spread_out(position)}
        pairs = np.stack([np.repeat(np.arange(len(vectors)), sizes), np.arange(sizes.sum())])
        targets, factors = spread_out(onset[position]), spread_out(roots[position])
        return self._products(_one_of(probed.margins), vectors, blocks, pairs, targets, factors)

    def _products(
        self,
        function: Callable[[AbstractTire, Row], Array],
        vectors: Vectors,
        blocks: Columns,
        pairs: np.ndarray,
        targets: Float[np.ndarray, "blocks rows"],
        factors: Float[np.ndarray, "pairs rows"],
    ) -> Products:
        """Those of the residuals `factors × (function − targets)`, summed for each point."""
        total = np.zeros((len(vectors), *(len(self.center) + 1,) * 2))
        with np.errstate(all="ignore"):  # The optimizer drops a point that is not finite.
            for some, found in run_blocks(
                _with_slopes(function), self.layout, vectors, blocks, pairs
            ):
                rows = found["expansion"] * factors[some]
                rows[0] -= targets[pairs[1, some]] * factors[some]
                for point, block in zip(pairs[0, some], rows.swapaxes(0, 1), strict=True):
                    total[point] += block @ block.T
        return total


def contacts_of(columns: Columns) -> Columns:
    """The columns that make a `Contact`."""
    return {name: columns[name] for name in INPUTS if name in columns}
