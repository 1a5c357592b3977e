"""Relaxation lengths, from runs in which a force lags its slip.

Over the distance s, the slip x that the tire feels follows the rig's: σ dx/ds + x = slip. The force
is taken as a usual tire's curve in x, of any slope and with a cubic term for what sets this one
apart. So no fitted tire is needed, and σ is the length that leaves the least error.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jaxveh.tables.table import Mask, Vector
from jaxveh_fitting.tire.conditions import (
    NO_SLIP,
    Columns,
    find_sweeps,
    is_swept,
    members,
    pure,
    subset,
)
from jaxveh_fitting.tire.screening import SLIP_OF

LEAST_ROWS, MOST_ROWS = 20, 300  # Of one run: that it needs, and that are compared.
LONGEST = 5.0  # m
QUICKEST = 0.05  # s. A shorter lag may be that of the rig's own filters.
MOST_GRIP = 0.6  # Force over load, up to which such a curve will do.
FRICTION = 1.2  # The usual tire's.
NOISE = 0.04  # Force over load. It sets how much the rows count against that curve.
LEAST_LAG = 0.02  # Force over load, that the lag must hold back at some time.
MOST_DOUBT = 0.2  # Two standard errors, over the length.
SETTLED = 0.05  # The lag, as a share of the slip.


class Transient(NamedTuple):
    """One run's relaxation length [m] and its standard error, at its median load [N]."""

    force: str
    load: float
    length: float
    error: float


def find_transients(columns: Columns) -> tuple[list[Transient], Mask]:
    """The runs of one file that give a length, and the rows in which a held slip has yet to act."""
    found, relaxing = [], np.zeros(len(columns["fz"]), bool)
    if (distance := _distance(columns)) is None:
        return [], relaxing
    wanted = ("fz", "t", "vx", *SLIP_OF, *SLIP_OF.values())
    channels = {name: columns[name] for name in wanted if name in columns} | {"distance": distance}
    for rows in _runs(columns, distance):
        run = subset(channels, rows)
        for force, slip in SLIP_OF.items():
            size = np.abs(run[slip]).max()
            if force not in run or size < NO_SLIP[slip] or pure(run, slip).mean() < 0.95:
                continue
            if measured := _measured(run, force):
                found.append(measured[0])
                if not is_swept(run[slip], slip):
                    relaxing[rows] |= np.abs(measured[1] - run[slip]) > SETTLED * size
    return found, relaxing


def _distance(columns: Columns) -> Vector | None:
    """How far the tire has rolled [m], if the data says."""
    if "distance" in columns and np.isfinite(columns["distance"]).all():
        return np.cumsum(np.abs(np.diff(columns["distance"], prepend=columns["distance"][0])))
    if not {"t", "vx"} <= columns.keys():
        return None
    speed = np.abs(columns["vx"][1:] + columns["vx"][:-1]) / 2
    return np.cumsum([0, *np.nan_to_num(speed * np.abs(np.diff(columns["t"])))])


def _runs(columns: Columns, distance: Vector) -> Iterator[np.ndarray]:
    """The rows of each unbroken stretch of a loaded tire at one set of conditions."""
    loaded = np.flatnonzero(columns["fz"] > 0.02 * np.quantile(columns["fz"], 0.95))
    for sweep in members(find_sweeps(subset(columns, loaded))):
        for rows in np.split(loaded[sweep], np.flatnonzero(np.diff(loaded[sweep]) > 1) + 1):
            if len(rows) >= LEAST_ROWS and distance[rows[-1]] > distance[rows[0]]:
                yield rows


def _measured(run: Columns, force: str) -> tuple[Transient, Vector] | None:
    """A run's length and the slip that its tire feels; nothing if the run cannot tell."""
    grip, steps = run[force] / run["fz"], np.diff(run["distance"])
    spacing = np.quantile(steps[steps > 0], 0.75)
    rows = np.flatnonzero((np.abs(grip) < MOST_GRIP) & (np.append(steps, 0) > 0.1 * spacing))
    speed = np.median(np.abs(run["vx"][rows])) if "vx" in run and len(rows) else 0.0
    if len(rows) < LEAST_ROWS or (shortest := max(2 * spacing, QUICKEST * speed)) > LONGEST / 2:
        return None
    rows = rows[:: -(-len(rows) // MOST_ROWS)]
    slip, load = run[SLIP_OF[force]], np.median(run["fz"])
    grip = FRICTION * np.arctanh(grip[rows] / FRICTION)

    def best(lengths: Vector) -> tuple[int, Vector, Vector, Vector]:
        """The best length's index, every one's squared error, and the best's slip and errors."""
        # The tire starts settled or, if it was steered at rest, with no slip.
        felt = _lagged(slip, run["distance"], lengths)
        fading = np.exp(-(run["distance"] - run["distance"][0]) / lengths[:, None])
        felt = np.stack([felt, felt - slip[0] * fading])
        errors, squares = _errors(felt[..., rows], run["fz"][rows] / load - 1, grip)
        start, index = np.unravel_index(squares.argmin(), squares.shape)
        return int(index), squares[start], felt[start, index], errors[start, index]

    coarse = shortest * 1.5 ** np.arange(-2, np.log(LONGEST / shortest) / np.log(1.5) + 1)
    if not 1 < (index := best(coarse)[0]) < len(coarse) - 1:
        return None
    fine = coarse[index] * 1.03 ** np.arange(-20, 21)
    index, squares, felt, errors = best(fine)
    if not 2 <= index < len(fine) - 2:
        return None

    # On the way out alone, a lag passes for an offset, unless the slip is held until it has acted.
    if np.abs(np.diff(felt)).sum() < 1.5 * np.ptp(felt):
        left = abs(felt[rows[-1]] - slip[rows[-1]]) / np.ptp(felt)
        if left > 2 * SETTLED or is_swept(slip, SLIP_OF[force]):
            return None

    # Errors that follow one another count for fewer. The parabola is over the length's logarithm.
    memory = np.clip(errors[1:] @ errors[:-1] / (errors @ errors + 1e-300), 0, 1)
    independent = max(len(rows) * (1 - memory) / (1 + memory) - 5, 2)
    bend, slope, _ = np.polyfit(np.log(1.03) * np.arange(-2, 3), squares[index - 2 : index + 3], 2)
    if bend <= 0:
        return None
    length = fine[index] * np.exp(-slope / (2 * bend))
    doubt = np.sqrt(max(squares[index] / independent, NOISE**2 / len(rows)) / bend)
    held_back = np.abs(felt - slip)[rows].max() * np.ptp(grip) / np.ptp(felt[rows])
    lags_clearly = held_back > LEAST_LAG and np.var(grip) > 4 * squares[index]
    if length < shortest or 2 * doubt > MOST_DOUBT or not lags_clearly:
        return None
    return Transient(force, float(load), float(length), float(doubt * length)), felt


def _lagged(slip: Vector, distance: Vector, lengths: Vector) -> np.ndarray:
    """The slip that is felt at each row, for each length, by a tire that starts settled."""
    from scipy.linalg.blas import dtbsv  # scipy.signal would take a second to import.

    even, step = np.linspace(distance[0], distance[-1], 2 * len(slip) - 1, retstep=True)
    change = np.interp(even, distance, slip) - slip[0]
    felt = []
    for length in lengths:  # Exact for a slip that is linear between the points.
        kept = np.exp(-step / length)
        mean = (1 - kept) * length / step
        driven = np.convolve(change, [1 - mean, mean - kept])[:-1]
        recursion = np.tile([1, -kept], (len(even), 1)).T  # As a banded triangular matrix.
        felt.append(np.interp(distance, even, dtbsv(1, recursion, driven, lower=1, diag=1)))
    return slip[0] + np.array(felt)


def _errors(felt: np.ndarray, load: Vector, grip: Vector) -> tuple[np.ndarray, np.ndarray]:
    """For each row of slips, what the best cubic leaves, and the mean square with its prior's.

    A single step cannot tell the cubic term from the length, so that term is held near zero.
    """
    x = felt / (np.abs(felt).max(axis=-1, keepdims=True) + 1e-12)
    terms = np.stack([np.ones_like(x), x, x * load, x * x * x], axis=-2)
    prior = (NOISE / (np.abs(grip).max() ** 3 / 8 + 1e-6)) ** 2
    normal = terms @ terms.mT + np.diag([1e-9, 1e-9, 1e-9, prior])
    factors = np.linalg.solve(normal, terms @ grip[:, None])
    errors = grip - (factors.mT @ terms)[..., 0, :]
    return errors, (np.sum(errors**2, axis=-1) + prior * factors[..., 3, 0] ** 2) / len(grip)
