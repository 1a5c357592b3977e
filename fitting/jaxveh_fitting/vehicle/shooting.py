"""The logs' part of the objective, by multiple shooting.

Each window starts from the measured state. The states that are fitted as well are eliminated
window by window (variable projection), so the optimizer only ever sees the parameters.
"""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jaxveh_fitting.optimizer import Quadratic
from jaxveh_fitting.vehicle.handover import Handover
from jaxveh_fitting.vehicle.job import Job
from jaxveh_fitting.vehicle.replay import STATES, Layout, Setup
from jaxveh_fitting.vehicle.sensors import cubic
from jaxveh_fitting.vehicle.tangents import Case, Sensed, Tangents
from jaxveh_fitting.vehicle.unknowns import Unknowns
from jaxveh_fitting.vehicle.windows import Window, measured_start

AFTER_THE_RUN = ("offset", "scale", "delay")  # Of a matched sensor. Their effects take no run.
LASTING = ("x", "y", "yaw", "vx")  # An error in these states does not die out.
LOOSEST_STATE = 10.0  # In SI. A prior this wide holds a state that no output shows.
LEAST_NOISE = 1e-4  # Of an output's spread, for logs that have none.
DIVERGED = 1e50  # A reading this large is as good as infinite, and its square soon would be.
WORST = 100.0  # A window's squared error, over the outputs' spread, at which it counts as failed.
FEWEST_GROUPS, MOST_GROUPS = 20, 60
PARTS = slice(len(STATES), None)  # Of a window's states.


class Compared(NamedTuple):
    """A window's errors, output after output, and their derivatives, all over the noise.

    The fitted states have taken the step `shift`, and follow the parameters. A `weight` below 1
    means errors as large as the signals themselves, and 0 a run that failed. `reached` has the
    parts' states at the handover.
    """

    cost: float
    weight: float
    errors: np.ndarray
    jacobian: np.ndarray
    shift: np.ndarray
    reached: np.ndarray


class Shooting:
    """Windows, the states that they start from, and the noise of each output."""

    def __init__(
        self,
        windows: list[Window],
        unknowns: Unknowns,
        job: Job,
        layout: Layout,
        noise: dict[str, float],
        tangents: Tangents | None = None,
    ) -> None:
        self.windows, self.unknowns, self.job, self.layout = windows, unknowns, job, layout
        self._outputs = [
            np.repeat(range(len(w.measured)), [len(each.t) for each in w.measured]) for w in windows
        ]
        self.spread = np.array([spread(values) for values in self._by_output()])
        self._given = np.array([noise.get(name, 0.0) for name in layout.outputs])
        self.noise = np.where(self._given, self._given, self.spread / 10)

        everywhere = job.window_states
        if everywhere is None:
            prescribed = "vehicle_speed" in layout.inputs
            everywhere = [n for n in LASTING if n in job.match and not (n == "vx" and prescribed)]
        self._initial = np.outer([w.first for w in windows], np.isin(layout.states, job.initial))
        self._fitted = self._initial | np.isin(layout.states, everywhere)
        duration = layout.samples * layout.interval
        self.handover = Handover(windows, unknowns, job, duration, self._fitted[:, PARTS])
        self.starts = self._measured_starts(np.zeros(len(unknowns)))

        self._simulated: list[int] = []
        self._sensed: list[tuple[int, int, str]] = []
        for index, slots in enumerate(unknowns.slots):
            for role, name, *rest in (slot.leaf.split(".") for slot in slots):
                if role == "match" and rest[0] in AFTER_THE_RUN:
                    self._sensed.append((index, layout.outputs.index(name), rest[0]))
                elif index not in self._simulated:
                    self._simulated.append(index)
        wave = self.handover.waves[0]
        usual = len(wave) * len(self._simulated) + int(self._fitted[wave].sum())
        self.tangents = tangents or Tangents(unknowns, layout, max(usual, 1))

    def __call__(self, points: np.ndarray) -> Quadratic:
        """The cost of all windows at each point."""
        total = _zeros(*points.shape)
        for point, _, each in self._compare(points):
            _add(total, point, each, slice(None))
        return total

    def on(self, windows: list[Window]) -> "Shooting":
        """The same for other windows, with no further compilation."""
        noise = dict(zip(self.layout.outputs, self._given, strict=True))
        return Shooting(windows, self.unknowns, self.job, self.layout, noise, self.tangents)

    def groups(self, point: np.ndarray) -> Quadratic:
        """The objective at one point, split into stretches of time that count as independent."""
        pieces = math.ceil(FEWEST_GROUPS / len(self.windows))
        count = min(pieces * len(self.windows), MOST_GROUPS)
        total = _zeros(count, len(point))
        for _, index, each in self._compare(point[None]):
            t = self.windows[index].times
            piece = np.minimum((t - t.min()) / (np.ptp(t) + 1e-9) * pieces, pieces - 1).astype(int)
            for own in range(pieces):
                group = (index * pieces + own) * count // (pieces * len(self.windows))
                _add(total, group, each, piece == own)
        return total

    def adapt(self, point: np.ndarray) -> None:
        """Take the windows' starts and the outputs' noise from the fit so far."""
        sums = np.zeros((2, len(self.noise)))
        for _, index, each in list(self._compare(point[None], states_only=True)):
            self.starts[index, self._fitted[index]] += each.shift
            if each.weight:
                self.handover.note(index, each.reached)
            for row, terms in zip(sums, (each.errors**2, np.ones_like(each.errors)), strict=True):
                row += each.weight * np.bincount(self._outputs[index], terms, len(self.noise))
        self.starts = np.where(self._fitted, self.starts, self._measured_starts(point))
        found = self.noise * np.sqrt((sums[0] + 1e-9) / (sums[1] + 1e-9))
        self.noise = np.where(self._given, self._given, found.clip(LEAST_NOISE * self.spread))

    def free_runs(self, point: np.ndarray, initial: bool = True) -> list[np.ndarray | None]:
        """Each window's readings from its measured state, or `None` where the run fails.

        With `initial`, each stretch starts from the fitted values of the job's `initial` states.
        """
        starts = np.where(self._initial & initial, self.starts, self._measured_starts(point))
        setup, found = self.unknowns.at(point), {}
        for _, index, runs in self._replays(point[None], starts, [], 0 * self._fitted):
            readings = self._readings(self.windows[index], setup, runs)[0][:, 0]
            found[index] = readings if (np.abs(readings) < DIVERGED).all() else None
        return [found[index] for index in range(len(found))]

    def _by_output(self) -> list[np.ndarray]:
        columns = zip(*(window.measured for window in self.windows), strict=True)
        return [np.concatenate([samples.values for samples in column]) for column in columns]

    def _measured_starts(self, point: np.ndarray) -> np.ndarray:
        setup = self.unknowns.at(point)
        names, handover = self.layout.states, self.handover
        starts = np.array([measured_start(each, setup, self.job, names) for each in self.windows])
        starts[:, PARTS] = np.where(handover.settling, handover.reached, starts[:, PARTS])
        return starts

    def _replays(
        self, points: np.ndarray, starts: np.ndarray, simulated: list[int], fitted: np.ndarray
    ) -> Iterator[tuple[int, int, list[Sensed]]]:
        """The numbers of a point and a window, and its runs.

        There is a run for each `simulated` unknown and each `fitted` state, or else one alone.
        """
        values, handover = self.unknowns.values(points), self.handover
        by_value = self.unknowns.slopes(points)[:, None] * np.eye(points.shape[1])[simulated]
        by_start = np.eye(len(self.layout.states))
        # For each point and log, the parts' states so far, and below them their tangents.
        so_far = np.concatenate(
            [handover.opening(values)[:, None], handover.opening_tangents(by_value)], axis=1
        )
        so_far = np.repeat(so_far[:, None], handover.logs[-1] + 1, axis=1)

        def cases(point: int, index: int) -> list[Case]:
            rows = np.zeros((1 + len(simulated), len(by_start)))
            rows[0], log = starts[index], handover.logs[index]
            np.copyto(rows[:, PARTS], so_far[point, log], where=handover.carried[index])
            plain = self.windows[index].inputs, handover.times[index], rows[0], values[point]
            still = 0 * values[point]
            return [
                *(Case(*plain, *each) for each in zip(rows[1:], by_value[point], strict=True)),
                *(Case(*plain, each, still) for each in by_start[np.flatnonzero(fitted[index])]),
            ] or [Case(*plain, 0 * rows[0], still)]

        for wave in handover.waves:
            pairs = list(itertools.product(range(len(points)), wave))
            results = self.tangents(case for pair in pairs for case in cases(*pair))
            for point, index in pairs:
                runs = list(itertools.islice(results, len(simulated) + fitted[index].sum() or 1))
                if len(handover.waves) > 1 and runs[0].failure > handover.times[index]:
                    reached = [runs[0].parts, *(x.parts_tangent for x in runs[: len(simulated)])]
                    if (np.abs(reached) < DIVERGED).all():
                        so_far[point, handover.logs[index]] = reached
                yield point, index, runs

    def _compare(
        self, points: np.ndarray, states_only: bool = False
    ) -> Iterator[tuple[int, int, Compared]]:
        """Each point with each window. With `states_only`, the parameters have no effects."""
        simulated = [] if states_only else self._simulated
        setups, slopes = [*map(self.unknowns.at, points)], self.unknowns.slopes(points)
        for point, index, runs in self._replays(points, self.starts, simulated, self._fitted):
            window, count = self.windows[index], len(simulated) + self._fitted[index].sum()
            readings, effects = self._readings(window, setups[point], runs)
            jacobian = np.zeros((len(readings), points.shape[1]))
            jacobian[:, simulated] = readings[:, 1 : 1 + len(simulated)]
            for column, output, setting in self._sensed:
                rows = self._outputs[index] == output
                jacobian[rows, column] += effects[setting][rows] * slopes[point, column]
            errors = readings[:, 0] - np.concatenate([each.values for each in window.measured])
            by_state = readings[:, 1 + len(simulated) : 1 + count]
            columns = np.column_stack([errors, jacobian])
            yield point, index, self._projected(index, columns, by_state, runs[0].parts)

    def _readings(
        self, window: Window, setup: Setup, runs: list[Sensed]
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Readings beside their tangent in each run, and the effects of the sensors' settings."""
        series = np.stack([runs[0].series, *(run.tangent for run in runs)], axis=2)
        if runs[0].failure <= window.times.max() - window.begin:
            series = series * np.nan
        readings, scales, delays = [], [], []
        for output, samples in enumerate(window.measured):
            sensor = setup.match[self.layout.outputs[output]]
            places = (samples.t - window.begin - sensor.delay) / self.layout.interval
            with np.errstate(all="ignore"):  # A run that diverges is dealt with later.
                quantity, slope = cubic(series[:, output], places)
                readings.append(sensor.scale * quantity)
                readings[-1][:, 0] += sensor.offset
                scales.append(quantity[:, 0])
                delays.append(-sensor.scale * slope[:, 0] / self.layout.interval)
        scale, delay = np.concatenate(scales), np.concatenate(delays)
        effects = {"offset": np.ones_like(scale), "scale": scale, "delay": delay}
        return np.concatenate(readings), effects

    def _projected(
        self, index: int, columns: np.ndarray, by_state: np.ndarray, reached: np.ndarray
    ) -> Compared:
        """Eliminate the states from the errors and their Jacobian, and soften a wild window."""
        noise = self.noise[self._outputs[index], None]
        wild = np.sum((self.spread[self._outputs[index], None] / noise) ** 2)
        if all((np.abs(each) < DIVERGED).all() for each in (columns, by_state)):
            columns, by_state = columns / noise, by_state / noise
            normal = by_state.T @ by_state + np.eye(by_state.shape[1]) / LOOSEST_STATE**2
            shifts = -np.linalg.lstsq(normal, by_state.T @ columns, rcond=1e-14)[0]
            columns = columns + by_state @ shifts
            if (size := columns[:, 0] @ columns[:, 0] / wild) < WORST:
                cost, weight = wild / 2 * np.log1p(size), 1 / (1 + size)
                return Compared(cost, weight, columns[:, 0], columns[:, 1:], shifts[:, 0], reached)
        nothing, cost = np.zeros_like(columns), wild / 2 * np.log1p(WORST)
        shift = np.zeros(by_state.shape[1])
        return Compared(cost, 0.0, nothing[:, 0], nothing[:, 1:], shift, reached)


def spread(values: np.ndarray) -> float:
    """A column's standard deviation, or failing that its size, or 1."""
    size = float(np.abs(values).max(initial=0.0))
    return max(float(np.std(values)), 1e-3 * size) if size else 1.0


def _zeros(count: int, size: int) -> Quadratic:
    return Quadratic(np.zeros(count), np.zeros((count, size)), np.zeros((count, size, size)))


def _add(total: Quadratic, index: int, each: Compared, rows: np.ndarray | slice) -> None:
    jacobian = each.jacobian[rows]
    total.cost[index] += each.cost
    total.gradient[index] += each.weight * each.errors[rows] @ jacobian
    total.curvature[index] += each.weight * jacobian.T @ jacobian
