"""Finds the test matrix in rig data: its levels of load, camber and pressure, and its sweeps."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

Columns: TypeAlias = Mapping[str, np.ndarray]

# A slip below this counts as none, and a sweep must reach the second figure.
NO_SLIP = {"alpha": np.radians(0.5), "kappa": 0.01}
LEAST_SWEEP = {"alpha": np.radians(1.5), "kappa": 0.025}
OTHER_SLIP = {"alpha": "kappa", "kappa": "alpha"}


def subset(columns: Columns, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Some rows of every column."""
    return {name: values[rows] for name, values in columns.items()}


def usual(columns: Columns) -> dict[str, np.ndarray]:
    """The median load, and pressure if it was measured."""
    return {name: np.median(columns[name]) for name in ("fz", "pressure") if name in columns}


def spanning(values: np.ndarray, count: int) -> np.ndarray:
    """Evenly spaced values from the least of these to the largest."""
    return np.linspace(values.min(), values.max(), count)


def pure(columns: Columns, slip: str) -> np.ndarray:
    """The rows in which the tire has no slip but this one."""
    other = OTHER_SLIP[slip]
    return np.abs(columns[other]) < NO_SLIP[other]


def is_swept(values: np.ndarray, slip: str) -> bool:
    """Whether a slip takes enough values to trace a curve, and not just a few held ones."""
    if len(values) < 8 or np.quantile(np.abs(values), 0.99) < LEAST_SWEEP[slip]:
        return False
    counts, _ = np.histogram(values, 16, tuple(np.quantile(values, [0.002, 0.998])))
    return bool((counts > len(values) / 200).sum() >= 6)


def levels(columns: Columns, name: str) -> np.ndarray:
    """Each row's level of a held quantity, numbered upward. A continuous range is cut in bands."""
    if name not in columns:
        return np.zeros(len(columns["fz"]), int)
    values = columns[name]
    marks = np.quantile(values, np.linspace(0.005, 0.995, 200), method="nearest")
    shares = {"fz": 0.04, "pressure": 0.025}
    noise = shares[name] * marks[-1] if name in shares else np.radians(0.25)
    edges: list[float] = []
    for band in np.split(marks, np.flatnonzero(np.diff(marks) > noise) + 1):
        pieces = min(5, int(np.ptp(band) / (4 * noise)))
        edges += [band[0] - noise / 2, *np.linspace(band[0], band[-1], pieces + 1)[1:-1]]
    return np.unique(np.searchsorted(edges[1:], values), return_inverse=True)[1]


def variety(columns: Columns, slip: str) -> set[str]:
    """What the rows vary enough to fit a term to, in the words of `Term.needs`."""
    found = set()
    for name, word in {"fz": "load", "gamma": "camber", "pressure": "pressure"}.items():
        count = (np.bincount(levels(columns, name)) > len(columns["fz"]) / 50).sum()
        found |= {f"{number} {word}s" for number in (2, 3, 4) if count >= number}
    for name, word in ((slip, "slip"), ("alpha", "turns"), ("gamma", "camber")):
        low, high = np.quantile(columns[name], [0.01, 0.99])
        if min(-low, high) > max(0.1 * (high - low), np.radians(0.25)):
            found.add(f"{word} both ways")
    return found


def label(*keys: np.ndarray) -> np.ndarray:
    """A number from zero up for each combination of the keys, in their sorted order."""
    combined = np.zeros(len(keys[0]), int)
    for key in keys:
        combined = np.unique(combined * (key.max() + 1) + key, return_inverse=True)[1]
    return combined


def members(labels: np.ndarray) -> list[np.ndarray]:
    """The rows that have each label, in order."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def find_sweeps(columns: Columns) -> np.ndarray:
    """Each row's sweep in one file: an unbroken stretch of time at one set of held conditions."""
    held = [levels(columns, name) for name in ("fz", "gamma", "pressure")]
    sweeps = label(_stretches(columns), *held)
    # At one condition there may be a sweep of slip angle, and sweeps of slip ratio at held angles.
    kind, free_rolling = np.zeros_like(sweeps), pure(columns, "alpha")
    for rows in members(sweeps):
        if is_swept(columns["alpha"][rows[free_rolling[rows]]], "alpha"):
            rows = rows[~free_rolling[rows]]
        if len(rows) and not free_rolling[rows].all():
            kind[rows] = 1 + levels({"alpha": columns["alpha"][rows]}, "alpha")
    sweeps = label(sweeps, kind)
    # The few rows that pass between two conditions join the sweep before them.
    sizes = np.bincount(sweeps)[sweeps]
    whole = sizes >= 0.1 * np.median(sizes)
    latest = np.maximum.accumulate(np.where(whole, np.arange(len(whole)), whole.argmax()))
    return label(sweeps[latest])


def _stretches(columns: Columns) -> np.ndarray:
    if "t" in columns and len(steps := np.nan_to_num(np.diff(columns["t"]))):
        gaps = np.abs(steps) > 10 * np.median(np.abs(steps))
        if gaps.mean() < 0.05:
            return np.cumsum([False, *gaps])
    return np.zeros(len(columns["fz"]), int)
