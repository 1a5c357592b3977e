"""Rig files as one set of rows in ISO-W signs and SI, with an account of the rows left out."""

import collections
import dataclasses
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from jaxveh.arguments import names_wrong_types
from jaxveh.errors import InputError, located, warn
from jaxveh.io.tire_axes import at_contact_patch
from jaxveh.io.tire_columns import CHANNELS, tire_columns, warn_of_look_alikes
from jaxveh.tables.read import MAX_ROWS, Source, read_table
from jaxveh.tables.table import Table, select
from jaxveh_fitting.tire import screening
from jaxveh_fitting.tire.conditions import Columns, find_sweeps, subset
from jaxveh_fitting.tire.signs import Signs, in_iso_signs, negated
from jaxveh_fitting.tire.slip_ratio import SlipRatio, bounded_slip, contradictions, our_slip_ratio
from jaxveh_fitting.tire.transients import Transient, find_transients

Sources: TypeAlias = Source | Sequence[Source]

LEAST_ROWS = 8  # Of the shortest sweep.
LEAST_LOAD = 20.0  # N. Smaller loads with no stated unit are probably in kN.
# In a condition, these names mean the file's own columns, in their own units.
AS_WRITTEN = ("distance", "effective_radius", "wheel_speed")


class RigFile(NamedTuple):
    """What became of one file's rows."""

    name: str
    signs: str
    rows: int
    left_out: dict[str, int]


@dataclasses.dataclass(frozen=True, repr=False)
class Rig:
    """What `read_rig` returns.

    Attributes:
        columns: `fz`, `kappa`, `alpha`, `gamma`, `weight`, `file` and the other channels
            that were measured. An output is NaN in the rows that lack it.
        sweeps: Each row's sweep, numbered from zero.
        files: Each file's sign convention and counts of rows.
        caveats: What is in doubt about the data, and so about any tire that is fitted to it.
        transients: For each run in which a force clearly lags its slip: that `force`, the `load`
            [N], the relaxation `length` [m] and its standard `error`.
    """

    columns: dict[str, np.ndarray]
    sweeps: np.ndarray
    files: list[RigFile]
    caveats: tuple[str, ...] = ()
    transients: tuple[Transient, ...] = ()

    def __repr__(self) -> str:
        names = ", ".join(file.name for file in self.files)
        return f"Rig({names}: {len(self.sweeps):,} rows in {self.sweeps.max() + 1} sweeps)"


@names_wrong_types
def read_rig(
    sources: Sources,
    *,
    columns: Mapping[str, str] | None = None,
    signs: Signs | None = None,
    where: str | None = None,
    weights: str | None = None,
    keep_all: bool = False,
    mix_tires: bool = False,
    slip_ratio: SlipRatio = "road-speed",
) -> Rig:
    """Read one or more tables of rig data.

    Args:
        sources: Files in any format of `read_table`, or DataFrames.
        columns: Where to find channels with unusual names: `{"alpha": "Slip [deg]"}`.
        signs: The sign convention, where the data leaves it in doubt.
        where: The rows to use, such as `"t > 60 and pressure < 90 kPa"`. Channel names are in
            ISO-W signs; any other column is as in the file.
        weights: A column of row weights; or `"load"`, for errors relative to the load.
        keep_all: Keep warm-up, crawling, unloaded and still relaxing rows.
        mix_tires: Accept files that name different tires.
        slip_ratio: The speed that the files' slip ratio is over: `"road-speed"`, `"wheel-speed"`
            or `"larger-speed"`. `"computed"` takes it from the speeds and the rolling radius.

    Returns:
        The rows that can be used, their sweeps, and what became of the others.
    """
    tables = [
        read_table(each) for each in (sources if isinstance(sources, list | tuple) else [sources])
    ]
    if not tables:
        raise InputError("give at least one file of rig data")
    if (rows := sum(len(table.frame) for table in tables)) > MAX_ROWS:
        raise InputError(f"the files have {rows:,} rows together; the limit is {MAX_ROWS:,}")
    named = {table.subject.casefold(): table.source for table in tables if table.subject}
    if len(named) > 1 and not mix_tires:
        raise InputError(
            f"{' and '.join(named.values())} name different tires; fit them apart, or pass "
            "--mix-tires"
        )

    parts: list[dict[str, np.ndarray]] = []
    files: list[RigFile] = []
    caveats: list[str] = []
    transients: list[Transient] = []
    for table in tables:
        with located(table.source):
            whole = at_contact_patch(table, columns or {})
            read = _channels(whole, columns or {}, slip_ratio)
            part, file, runs = _screened(whole, read, signs, where, weights, keep_all)
        written = part.pop("written_slip")
        caveats += contradictions(part, written, file.name) if slip_ratio != "computed" else ()
        part["sweep"] = find_sweeps(part) + (parts[-1]["sweep"].max() + 1 if parts else 0)
        parts.append(part | {"file": np.full(len(part["fz"]), len(parts))})
        files.append(file)
        transients += runs
    lacking = [file.name for file, part in zip(files, parts, strict=True) if "pressure" not in part]
    if 0 < len(lacking) < len(files):
        raise InputError(f"{lacking[0]} has no pressure column, as the other files do; add one")
    joined = _joined(parts)
    sweeps = joined.pop("sweep")
    caveats += screening.mixed_tires(joined)
    for caveat in caveats:
        warn(caveat)
    return Rig(joined, sweeps, files, tuple(caveats), tuple(transients))


def _joined(parts: Sequence[Columns]) -> dict[str, np.ndarray]:
    """The rows of all parts, with NaN where one lacks a column."""
    return {
        name: np.concatenate([part.get(name, np.full(len(part["fz"]), np.nan)) for part in parts])
        for name in dict.fromkeys(name for part in parts for name in part)
    }


def _channels(table: Table, mapping: Mapping[str, str], slip_ratio: str) -> dict[str, np.ndarray]:
    """Every row of a file in SI, with our slip ratio and in the file's own signs."""
    columns = tire_columns(table, CHANNELS, mapping)
    _check_load(table, columns["fz"], mapping)
    zero = np.zeros(len(table.frame))
    written = columns.get("kappa", zero)
    screening.check_columns(columns | bounded_slip(columns, slip_ratio))
    for name in ("gamma", "pressure"):  # Without its column, all levels would be pooled.
        if name not in columns:
            warn_of_look_alikes(table, name, mapping)
    columns = {"alpha": zero, "gamma": zero} | columns
    return columns | {"kappa": our_slip_ratio(columns, slip_ratio), "written_slip": written}


def _screened(
    table: Table,
    columns: dict[str, np.ndarray],
    signs: str | None,
    where: str | None,
    weights: str | None,
    keep_all: bool,
) -> tuple[dict[str, np.ndarray], RigFile, list[Transient]]:
    """The rows to fit, in ISO-W signs and with weights; what became of the others; any lag."""
    count = len(table.frame)
    negative_load = bool(np.nanmedian(columns["fz"]) < 0)
    columns |= {"fz": -columns["fz"] if negative_load else columns["fz"], "row": np.arange(count)}
    left_out: collections.Counter[str] = collections.Counter()

    def without(reasons: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        kept = np.ones(len(columns["fz"]), bool)
        for reason, rows in reasons.items():
            left_out[reason] += int((rows & kept).sum())
            kept &= ~rows
        if kept.sum() < LEAST_ROWS:
            reasons_ = "".join(f"; {rows:,} {reason}" for reason, rows in (+left_out).items())
            raise InputError(
                f"has {kept.sum()} usable rows, and a fit needs {LEAST_ROWS}{reasons_}"
            )
        return subset(columns, kept)

    columns = whole = without({"broken": screening.broken(columns)})
    columns = without({} if keep_all else dict(screening.unsteady(columns)))
    screening.check_forces(columns)
    sae_names = table.find(["IA"]) is not None
    columns, signs = in_iso_signs(columns, signs, negative_load=negative_load, sae_names=sae_names)
    whole = negated(whole, signs)  # A transient run may crawl, or wait before it starts.
    if where:
        whole = subset(whole, select(where, functools.partial(_lookup, table, whole)))
        columns = without({f"not selected by {where!r}": ~np.isin(columns["row"], whole["row"])})
    transients, relaxing = find_transients(whole)
    if not keep_all:
        columns = without({"still relaxing": np.isin(columns["row"], whole["row"][relaxing])})
    if weights == "load":
        columns["weight"] = 1 / np.maximum(columns["fz"], 0.02 * columns["fz"].max()) ** 2
    elif weights:
        columns["weight"] = _lookup(table, columns, weights)[0]
    else:
        columns["weight"] = np.ones(len(columns["fz"]))
    if not np.all(np.isfinite(columns["weight"]) & (columns["weight"] >= 0)):
        raise InputError(f"column {weights!r} must hold weights of zero or more in every row")
    columns = without({"zero weight": columns["weight"] == 0})
    del columns["row"]
    return columns, RigFile(Path(table.source).name, signs, count, dict(+left_out)), transients


def _lookup(table: Table, columns: Columns, name: str) -> tuple[np.ndarray, str]:
    """The values and the unit of what a user calls `name`: a channel, or a column of the file."""
    channel, column = name.lower(), table.find([name]) if name not in CHANNELS else None
    is_channel = channel in columns and channel in CHANNELS and channel not in AS_WRITTEN
    if is_channel and not column:
        return columns[channel], CHANNELS[channel].unit
    unit = table.units.get(table.find([name]) or name, "")
    values = table.column(name, unit)[columns["row"]]
    if is_channel and np.nansum(values * columns[channel]) < 0:
        raise InputError(
            f"{name} has opposite signs in the file and in ISO-W; write {channel}, in ISO-W"
        )
    return values, unit


def _check_load(table: Table, load: np.ndarray, mapping: Mapping[str, str]) -> None:
    largest = np.abs(load[np.isfinite(load)]).max(initial=0.0)
    if not largest:
        raise InputError("the load column holds no number but zero")
    stated = "fz" in mapping or table.find(["fz"]) in (None, *table.units)
    if largest < LEAST_LOAD and not stated:
        raise InputError(
            f'the loads reach only {largest:.3g} N; head the column "fz [N]" or "fz [kN]"'
        )
