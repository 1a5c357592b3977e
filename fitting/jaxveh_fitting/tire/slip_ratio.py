"""The ways in which rigs define the slip ratio, and which of them the speeds bear out."""

from collections.abc import Callable, Iterator
from typing import Literal, TypeAlias

import numpy as np

from jaxveh.errors import InputError, unknown
from jaxveh.tables.table import Vector
from jaxveh_fitting.tire.conditions import Columns, is_swept, pure

SlipRatio: TypeAlias = Literal["road-speed", "wheel-speed", "larger-speed", "computed"]

# By the speed that ωR − V is divided by: how such a slip becomes ours, which is over the road's.
CONVERSIONS: dict[str, Callable[[Vector], Vector]] = {
    "road-speed": lambda slip: slip,
    "wheel-speed": lambda slip: slip / (1 - slip),
    "larger-speed": lambda slip: slip / (1 - np.maximum(slip, 0)),
}
TOLERANCE = 0.012  # RMS, beyond a scatter that changes from row to row.
ROLLING_FREE = 0.2  # Fx over the load, up to which it is proportional to the slip.


def bounded_slip(columns: Columns, definition: str) -> dict[str, Vector]:
    """The file's slip ratio as far as its size can show a wrong unit, if the file needs one."""
    if definition == "computed":
        return {"kappa": np.zeros(len(columns["fz"]))}
    if definition == "wheel-speed" and "kappa" in columns:  # It has no bound as the wheel locks.
        return {"kappa": np.maximum(columns["kappa"], -1)}
    return {}


def our_slip_ratio(columns: Columns, definition: str) -> Vector:
    """(ωR − V) / V, from the file's slip ratio or, if `computed`, from its speeds."""
    if definition == "computed":
        if "kappa" in columns and not np.nan_to_num(columns["kappa"]).any():
            return columns["kappa"]  # The wheel rolls free, and its speed is often not recorded.
        if (slip := _from_speeds(columns)) is None:
            raise InputError(
                "a computed slip ratio needs the columns vx and wheel_speed, and either "
                "effective_radius or rows in which fx passes through zero; add them, or pass "
                '--column "wheel_speed=NAME"'
            )
        return slip
    if definition not in CONVERSIONS:
        raise unknown("slip ratio", definition, [*CONVERSIONS, "computed"])
    with np.errstate(divide="ignore"):  # A wheel that spins on the spot is left out as broken.
        return CONVERSIONS[definition](columns.get("kappa", np.zeros(len(columns["fz"]))))


def contradictions(columns: Columns, written: Vector, file: str) -> Iterator[str]:
    """What to say if the speeds contradict `kappa`, which the file has as `written`."""
    rows = pure(columns, "kappa")
    if not is_swept(columns["kappa"][rows], "kappa") or (own := _from_speeds(columns)) is None:
        return
    if (rows := rows & np.isfinite(own)).sum() < 8:
        return

    def gap(slip: Vector) -> float:
        """The RMS difference, once averaged over rows of similar slip."""
        difference = (slip - own)[rows][np.argsort(written[rows])]
        bands = np.array_split(difference, min(20, rows.sum() // 4))
        return float(np.sqrt(np.mean([np.median(band) ** 2 for band in bands])))

    with np.errstate(divide="ignore"):
        gaps = {name: gap(convert(written)) for name, convert in CONVERSIONS.items()}
    found, best = gap(columns["kappa"]), min(gaps, key=lambda name: gaps[name])
    if found > 0.003 and gaps[best] < found / 4:
        cure = f"It is over the {best.replace('-', ' ')}: pass --slip-ratio {best}."
    elif found > TOLERANCE:
        cure = "If they are right, pass --slip-ratio computed."
    else:
        return
    yield (
        f"In {file}, the road speed, wheel speed and rolling radius (V, N, RE) contradict the slip "
        f"ratio by {found:.2g} RMS, so the tire's Fx may be wrong. {cure}"
    )


def _from_speeds(columns: Columns) -> Vector | None:
    if not {"vx", "wheel_speed"} <= columns.keys():
        return None
    with np.errstate(divide="ignore", invalid="ignore"):
        # The radius with which the wheel would roll without slip. V is the belt's own speed.
        apparent = np.abs(columns["vx"] * np.cos(columns["alpha"]) / columns["wheel_speed"])
        radius = columns.get("effective_radius", apparent)
        # Calspan's RE is that radius, which says nothing of the slip.
        if np.nanquantile(np.abs(radius / apparent - 1), 0.9) < 0.01:
            radius = _free_rolling_radius(columns, apparent)
        slip = radius / apparent - 1
    return slip if np.isfinite(slip).any() else None


def _free_rolling_radius(columns: Columns, apparent: Vector) -> Vector:
    """The radius at which Fx is zero, as a function of load and pressure; NaN if it never is."""
    load = np.abs(columns["fz"]) / np.nanmax(np.abs(columns["fz"]))
    grip = columns.get("fx", np.nan) / np.abs(columns["fz"])
    pressure = np.log(columns.get("pressure", np.ones_like(load)))
    terms = np.stack([np.ones_like(load), load, load**2, pressure - np.nanmean(pressure), grip], 1)
    near = (np.abs(grip) < ROLLING_FREE) & np.isfinite(apparent + terms.sum(axis=1))
    if near.any():  # At rest, the speeds are noise.
        near &= np.abs(apparent / np.median(apparent[near]) - 1) < 0.1
    if not (grip[near] > 0).any() or not (grip[near] < 0).any():
        return np.full_like(load, np.nan)
    return terms[:, :-1] @ np.linalg.lstsq(terms[near], apparent[near], 1e-3)[0][:-1]
