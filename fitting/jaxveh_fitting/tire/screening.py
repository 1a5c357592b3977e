"""Which rows of a rig file are fit to use, and whether its columns can be believed."""

from collections.abc import Iterator

import numpy as np

from jaxveh.errors import InputError
from jaxveh_fitting.tire.conditions import LEAST_SWEEP, NO_SLIP, Columns, is_swept, pure

OUTPUTS = ("fx", "fy", "mz", "mx")
SLIP_OF = {"fx": "kappa", "fy": "alpha"}
MOST_FRICTION = 5.0
IDLE_SECONDS = 5.0
RADIUS_SPREAD = 0.03  # Between files, as a share of the radius.
COLD = 15.0  # K below the coolest that the tread gets in the second half of a file.


def broken(columns: Columns) -> np.ndarray:
    """Rows with a condition that is not a number, with no force, or with a value past all sense."""
    load = np.nanquantile(np.abs(columns["fz"]), 0.95)
    most = {"fz": 3 * load, "alpha": np.pi / 2 + 0.01, "gamma": np.pi / 2, "kappa": 10.0}
    most |= {"pressure": 1e7, "vx": 200.0}
    sound = [np.abs(columns[name]) <= limit for name, limit in most.items() if name in columns]
    if "pressure" in columns:
        sound.append(columns["pressure"] > 0)
    outputs = np.abs([columns[name] for name in OUTPUTS if name in columns])
    wild = (outputs > MOST_FRICTION * load).any(axis=0)
    return ~np.all(sound, axis=0) | np.isnan(outputs).all(axis=0) | wild


def unsteady(columns: Columns) -> Iterator[tuple[str, np.ndarray]]:
    """Reasons to leave out rows that are sound, each with its rows."""
    yield "no load", columns["fz"] < 0.02 * np.quantile(columns["fz"], 0.95)
    if "vx" in columns:
        speed = np.abs(columns["vx"])
        yield "crawling", speed < 0.2 * np.quantile(speed, 0.9)
    row = np.arange(len(columns["fz"]))
    start = np.any([np.abs(columns[slip]) > least for slip, least in NO_SLIP.items()], 0).argmax()
    if "t" in columns and columns["t"][start] - columns["t"][0] > IDLE_SECONDS:
        yield "warm-up, before the first sweep", row < start
    tread = columns.get("temperature", np.zeros(len(row)))
    if len(later := tread[(row >= len(row) // 2) & np.isfinite(tread)]):
        yield "warm-up, on a cold tread", tread < np.quantile(later, 0.05) - COLD


def check_columns(columns: Columns) -> None:
    """Refuse columns, as read, of which one is missing or in another unit than it says."""
    if not SLIP_OF.keys() & columns.keys():
        raise InputError('has no force column, fx or fy; add one, or pass --column "fy=NAME"')
    if "kappa" in columns and _size(columns["kappa"]) > 1.5:
        raise InputError('the slip ratio seems to be in percent; head its column "kappa [%]"')
    for force, slip in SLIP_OF.items():
        grip = _size(columns[force]) / _size(columns["fz"]) if force in columns else None
        slips = slip in columns and _size(columns[slip]) > 2 * LEAST_SWEEP[slip]
        if grip is not None and (grip > MOST_FRICTION or (slips and grip < 0.01)):
            raise InputError(
                f"{force} reaches {grip:.3g} times the load; check the units of {force} and fz"
            )
        if grip is not None and grip > 0.25 and slip not in columns:
            raise InputError(
                f'has {force} but no column {slip}; add one, or pass --column "{slip}=NAME"'
            )


def check_forces(columns: Columns) -> None:
    """Refuse rows that sweep a slip, without its force."""
    for force, slip in SLIP_OF.items():
        if force not in columns and is_swept(columns[slip][pure(columns, slip)], slip):
            raise InputError(
                f'sweeps {slip} but has no column {force}; add one, or pass --column "{force}=NAME"'
            )


def mixed_tires(columns: Columns) -> Iterator[str]:
    """A caveat, if the files' loaded radii differ by more than loads and pressures explain."""
    radius = columns.get("loaded_radius", np.full(len(columns["fz"]), np.nan))
    known = np.isfinite(radius) & (np.arange(len(radius)) % (1 + len(radius) // 20_000) == 0)
    files, file = np.unique(columns["file"][known], return_inverse=True)
    if len(files) < 2:
        return
    from scipy.optimize import lsq_linear

    load = columns["fz"][known] / columns["fz"].max()
    pressure = columns.get("pressure", np.ones(len(radius)))[known]
    softness = load * (np.median(pressure) / pressure - 1)
    # A deflection of up to a fifth of the radius is explained first, and the rest by the files.
    terms = np.column_stack([-load, -softness, np.eye(len(files))[file]])
    alike = np.pad(np.eye(len(files)) - 1 / len(files), [(0, 0), (2, 0)])
    found = lsq_linear(
        np.vstack([terms, 0.01 * np.sqrt(len(load) / len(files)) * alike]),
        np.pad(radius[known], (0, len(files))),
        (0, np.array([0.2, 0.2, *[np.inf] * len(files)]) * radius[known].mean()),
        method="bvls",
    ).x
    if (spread := np.ptp(found[2:])) > RADIUS_SPREAD * radius[known].mean():
        yield (
            f"The loaded radius differs by {100 * spread:.1f} cm between the fitted files: they "
            "may hold different tires."
        )


def _size(values: np.ndarray) -> float:
    finite = np.abs(values[np.isfinite(values)])
    return max(float(np.quantile(finite, 0.9)) if len(finite) else 0.0, 1e-12)
