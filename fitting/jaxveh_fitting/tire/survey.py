"""First estimates, read straight off the data. They stand in for a user's starting guess."""

from typing import NamedTuple

import numpy as np

from jaxveh.tires.dimensions import typical_radius
from jaxveh_fitting.tire.conditions import Columns, pure, subset


class Outline(NamedTuple):
    """A curve's peak and its slope at zero slip, both per load and positive."""

    peak: float
    slope: float


class Survey(NamedTuple):
    """The sizes of things. What was not measured is typical for a tire with the rest.

    Attributes:
        load, pressure: The nominal values [N, Pa].
        camber: The largest inclination [rad].
        pressure_span: The largest departure from the nominal pressure, as a share of it.
        radius: The loaded radius [m].
    """

    load: float
    pressure: float
    camber: float
    pressure_span: float
    radius: float
    fx: Outline
    fy: Outline
    mz: Outline


def survey(columns: Columns) -> Survey:
    """Look over rig data in ISO-W signs."""
    load = _rounded(np.mean(np.quantile(columns["fz"], [0.05, 0.5, 0.95])))
    pressures = columns.get("pressure", np.array([220e3]))
    pressure = _rounded(np.median(pressures))
    radii = columns.get("loaded_radius", np.array([np.nan]))
    measured = np.isfinite(radii).any()
    radius = float(np.nanmedian(radii)) if measured else typical_radius(load)

    fx, fy = _outline(columns, "kappa", "fx", "fx"), _outline(columns, "alpha", "fy", "fy")
    friction = (fx or fy or Outline(1.0, 0.0)).peak
    fx, fy = fx or Outline(friction, 20 * friction), fy or Outline(friction, 16 * friction)
    trail = 0.1 * radius
    mz = _outline(columns, "alpha", "mz", "fy") or Outline(0.4 * trail * fy.peak, trail * fy.slope)
    return Survey(
        load=load,
        pressure=pressure,
        camber=max(float(np.quantile(np.abs(columns["gamma"]), 0.99)), 0.02),
        pressure_span=max(float(np.quantile(np.abs(pressures / pressure - 1), 0.99)), 0.05),
        radius=radius,
        fx=fx,
        fy=fy,
        mz=mz,
    )


def _rounded(value: float | np.floating) -> float:
    return float(f"{value:.2g}")


def _outline(columns: Columns, slip: str, output: str, force: str) -> Outline | None:
    if not {output, force} <= columns.keys():
        return None
    loaded = columns["fz"] >= np.quantile(columns["fz"], 0.25)
    rows = subset(
        columns, pure(columns, slip) & loaded & np.isfinite(columns[output] + columns[force])
    )
    if len(rows["fz"]) < 6 or np.ptp(np.quantile(rows[slip], [0.02, 0.98])) < 0.02:
        return None
    grip, values = np.abs(rows[force] / rows["fz"]), rows[output] / rows["fz"]
    # The slope comes from the rows below the slip at which the force passes 60 % of its peak.
    size = np.abs(rows[slip])
    reach = np.quantile(size, np.mean(grip < 0.6 * np.quantile(grip, 0.97)))
    near = size <= max(reach, size[size > 0.004].min())
    slope = np.linalg.lstsq(np.vander(rows[slip][near], 2), values[near])[0][0]
    peak = float(np.quantile(np.abs(values), 0.97))
    return Outline(peak, max(abs(float(slope)), peak)) if peak else None
