"""Logs as they come: files joined on their clock, with each column at its own rate."""

import dataclasses
import functools
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from jaxveh.errors import InputError, located, unknown
from jaxveh.solve.run import Run
from jaxveh.tables.columns import Column, find_column
from jaxveh.tables.read import Source, read_table
from jaxveh.tables.table import Table, select, split_header
from jaxveh_fitting.vehicle import job

Logs: TypeAlias = Source | Run | Sequence[Source | Run]

SLOWEST_SAMPLING = 1.0  # s. A clock with no unit and longer steps may not be in seconds.
JITTER = 0.1  # s. Rows may be out of order by this much.
CLUTTER = re.compile(r"(?i)\.|~\$|desktop\.ini$|thumbs\.db$")  # What systems and Excel leave.


class Wanted(NamedTuple):
    """A quantity to read: its own names, the first preferred, its SI unit, and where it is."""

    names: tuple[str, ...]
    unit: str
    where: job.Column
    required: bool = True

    def find(self, table: Table) -> Column | None:
        unit = "" if self.where.unit is None else f" [{self.where.unit}]"
        names = [self.where.column] if self.where.column else self.names
        return find_column(table, [name + unit for name in names], self.unit)


@dataclasses.dataclass(frozen=True)
class Samples:
    """Finite values in order of time. A stamp may repeat."""

    t: np.ndarray
    values: np.ndarray

    @functools.cached_property
    def spacing(self) -> float:
        """The usual time between stamps."""
        steps = np.diff(np.unique(self.t))
        return float(np.median(steps)) if len(steps) else 0.0

    def at(self, t: np.ndarray) -> np.ndarray:
        """Straight lines between the samples, held past the ends."""
        return np.interp(t, *self._distinct)

    def on_grid(self, t: np.ndarray, interval: float) -> np.ndarray:
        """The same, but averaged over `interval` if the samples are denser, against aliasing."""
        count = max(1, round(interval / max(self.spacing, interval / 64)))
        shifts = ((np.arange(count) + 0.5) / count - 0.5) * interval
        return np.mean([self.at(t + shift) for shift in shifts], axis=0)

    def covers(self, t: np.ndarray, longest_gap: float) -> np.ndarray:
        """Whether each time is among the samples, and not within a gap."""
        slack = self.spacing / 2
        before = np.searchsorted(self.t, t + slack, "right") - 1
        after = np.searchsorted(self.t, t - slack)
        gap = self.t[after.clip(max=len(self.t) - 1)] - self.t[before]
        return (before >= 0) & (after < len(self.t)) & (gap <= self.bridged(longest_gap))

    def bridged(self, longest_gap: float) -> float:
        """The longest gap that counts as dropped samples."""
        return max(longest_gap, 3.5 * self.spacing)

    @functools.cached_property
    def _distinct(self) -> tuple[np.ndarray, np.ndarray]:
        t, index = np.unique(self.t, return_inverse=True)
        return t, np.bincount(index, self.values) / np.bincount(index)


@dataclasses.dataclass(frozen=True)
class Log:
    """One run. Its times count from `origin`, the first stamp of its files' clock."""

    name: str
    origin: float
    channels: dict[str, Samples]
    wanted: Mapping[str, Wanted]
    files: list[tuple[Table, np.ndarray]]

    def selects(self, condition: str, t: np.ndarray) -> np.ndarray:
        """Whether a condition on `t`, `elapsed`, channels and columns holds at these times."""

        def lookup(name: str) -> tuple[np.ndarray, str]:
            if name in ("t", "elapsed"):
                return (t + self.origin * (name == "t")).round(9), "s"
            for key, samples in self.channels.items():
                if name in self.wanted[key].names:
                    return samples.at(t), self.wanted[key].unit
            for table, clock in self.files:
                if found := table.find([name]):
                    held = _samples(found, clock, table.frame[found].to_numpy(float))
                    latest = np.searchsorted(held.t, t + 1e-9).clip(1) - 1
                    return held.values[latest], table.units.get(found, "")
            raise unknown("column", name, ["t", "elapsed", *_columns(self.files)])

        with located(f"{self.name}: where"):
            return select(condition, lookup)


def read_tables(sources: Logs) -> list[Table]:
    """The tables of a file, a folder's files, a DataFrame or a `Run`, or of a list of those."""
    if isinstance(sources, list | tuple):
        return [table for source in sources for table in read_tables(source)]
    if isinstance(sources, str | os.PathLike) and Path(sources).is_dir():
        files = [p for p in Path(sources).iterdir() if p.is_file() and not CLUTTER.match(p.name)]
        return read_tables(sorted(files, key=lambda path: path.name))  # Windows would ignore case.
    return [read_table(sources.table() if isinstance(sources, Run) else sources)]


def join(tables: Sequence[Table], wanted: Mapping[str, Wanted], time: Sequence[str]) -> list[Log]:
    """A log for each run. A file that lacks columns shares a run with its neighbors in the list."""
    required = {key for key, each in wanted.items() if each.required}
    runs: list[list[Table]] = []
    held: set[str] = set()
    for table in tables:
        with located(table.source):
            own = {key for key, each in wanted.items() if each.find(table)}
            if not own:
                raise _missing(next(iter(wanted.items())), table.frame)
        if runs and own - held and not (required <= own and own & held):
            runs[-1].append(table)
            held |= own
        else:
            runs.append([table])
            held = own
    return [_log(run, wanted, time) for run in runs]


def _log(tables: list[Table], wanted: Mapping[str, Wanted], time: Sequence[str]) -> Log:
    name = " + ".join(Path(table.source).name for table in tables)
    clocks = [_clock(table, time) for table in tables]
    firsts = [np.nanmin(clock) for clock in clocks]
    if max(firsts) >= min(np.nanmax(clock) for clock in clocks):
        raise InputError(
            f"{name}: these files each lack columns, so they are taken as one run, but their "
            "times do not overlap; list the files of a run together, and put them on one clock"
        )
    origin = float(min(firsts))
    files = [(table, clock - origin) for table, clock in zip(tables, clocks, strict=True)]
    channels, unread = {}, dict(wanted)
    for table in tables:  # A channel comes from the first file that has it.
        with located(table.source):
            _check_units(table, unread)
        unread = {key: each for key, each in unread.items() if not each.find(table)}
    for key, each in wanted.items():
        if found := [(column, clock) for table, clock in files if (column := each.find(table))]:
            with located(found[0][0].table.source):
                channels[key] = _read(*found[0], each)
        elif each.required:
            with located(name):
                raise _missing((key, each), _columns(files))
    return Log(name, origin, channels, wanted, files)


def _check_units(table: Table, wanted: Mapping[str, Wanted]) -> None:
    lacking = [
        f'column {found.name!r} has no unit; give one, as in {key} = "{found.name} [{each.unit}]"'
        for key, each in wanted.items()
        if (found := each.find(table)) and each.unit
        if found.unit is None and found.name not in each.names
    ]
    if lacking:
        raise InputError(". Also, ".join(lacking))


def _read(column: Column, clock: np.ndarray, wanted: Wanted) -> Samples:
    samples = _samples(column.name, clock, column.read(wanted.unit))
    values = np.unwrap(samples.values) if wanted.names[0] == "yaw" else samples.values
    return Samples(samples.t, wanted.where.sign * values)


def _samples(column: str, clock: np.ndarray, values: np.ndarray) -> Samples:
    sound = np.isfinite(clock) & np.isfinite(values)
    if sound.sum() < 2:
        raise InputError(f"column {column!r} holds fewer than two numbers")
    order = np.argsort(clock[sound], kind="stable")
    return Samples(clock[sound][order], values[sound][order])


def _clock(table: Table, time: Sequence[str]) -> np.ndarray:
    with located(table.source):
        if not (column := find_column(table, time, "s")):
            problem = unknown("column", split_header(time[0])[0], table.frame)
            raise InputError(f"{problem} (name the clock's column with `time`)")
        name, clock = column.name, column.read("s")
        clock = np.where(np.isfinite(clock), clock, np.nan)
        spacing = _samples(name, clock, clock).spacing
        if not spacing or (spacing >= SLOWEST_SAMPLING and column.unit is None):
            raise InputError(
                f"column {name!r} steps by {spacing:g} s; give its unit, "
                f'as in time = "{name} [ms]" or "{name} [s]"'
            )
        if (back := np.fmax.accumulate(clock) - clock > JITTER).any():
            raise InputError(
                f"row {table.frame.index[back.argmax()]}: time runs backward; "
                "save each run to its own file"
            )
        return clock


def _missing(item: tuple[str, Wanted], columns: Iterable[str]) -> InputError:
    key, wanted = item
    return InputError(
        f"{key}: {unknown('column', wanted.where.column or wanted.names[0], columns)}"
    )


def _columns(files: list[tuple[Table, np.ndarray]]) -> list[str]:
    return [column for table, _ in files for column in table.frame]
