"""Sign conventions of rig data, and how to tell them apart."""

from typing import Literal, TypeAlias

import numpy as np

from jaxveh.errors import InputError, unknown
from jaxveh_fitting.tire.conditions import Columns, is_swept, pure, subset

Signs: TypeAlias = Literal["iso", "sae", "adapted-iso", "adapted-sae"]

# The channels that each convention negates, against ISO-W. The load is always made positive.
NEGATED: dict[str, tuple[str, ...]] = {
    "iso": (),
    "sae": ("alpha", "fy", "mz", "my"),
    "adapted-iso": ("alpha", "gamma"),
    "adapted-sae": ("fy", "mz", "my"),
}


def negated(columns: Columns, signs: str) -> dict[str, np.ndarray]:
    """The columns, turned from this convention to ISO-W."""
    return {name: -each if name in NEGATED[signs] else each for name, each in columns.items()}


def in_iso_signs(
    columns: Columns, signs: str | None, *, negative_load: bool, sae_names: bool
) -> tuple[dict[str, np.ndarray], str]:
    """Columns whose load is positive, in ISO-W signs; and the convention that they had."""
    if signs is not None and (signs := signs.lower()) not in NEGATED:
        raise unknown("sign convention", signs, NEGATED)
    found = signs or ("sae" if negative_load else "iso")
    if negative_load and found != "sae":
        raise InputError(f"the loads are negative, which {found} signs rule out; pass --signs sae")
    iso = negated(columns, found)

    if _trend(iso, "alpha", "fy") > 0:
        if signs is None and not negative_load:
            raise InputError(
                "fy has the sign of the slip angle, as in both adapted conventions, which the data "
                "cannot tell apart; pass --signs adapted-iso (y to the left) or adapted-sae (y to "
                "the right)"
            )
        raise InputError(
            f"fy has the wrong sign for its slip angle in {found} signs; pass another --signs, "
            "or negate the column that is wrong"
        )
    if _trend(iso, "kappa", "fx") < 0:
        raise InputError("fx opposes the slip ratio, as in no convention; negate the wrong column")
    rolling = subset(iso, pure(iso, "alpha"))
    if is_swept(rolling["alpha"], "alpha") and "fy" in iso:
        if "mz" in iso and _small_slip_slopes(rolling, "mz")[0] < 0:
            raise InputError(
                f"in {found} signs mz would turn the wheel away from its path; negate that column"
            )
        if (
            signs is None
            and sae_names
            and found == "iso"
            and _small_slip_slopes(rolling, "fy")[1] > 0.2
        ):
            raise InputError(
                "the loads are positive as in ISO signs, but camber thrust points as in SAE signs; "
                "pass --signs sae or --signs iso"
            )
    return iso, found


def _trend(columns: Columns, slip: str, force: str) -> int:
    """1 if a force clearly has its slip's sign, −1 if the other, and 0 if the data cannot say."""
    if force not in columns:
        return 0
    slipping = (np.abs(columns[slip]) > 0.02) & np.isfinite(columns[force])
    if slipping.mean() < 0.01:
        return 0
    agreement = np.mean(np.sign(columns[slip] * columns[force])[slipping])
    return int(np.sign(agreement)) if abs(agreement) > 0.3 else 0


def _small_slip_slopes(columns: Columns, output: str) -> np.ndarray:
    """An output's slopes, per load, with slip angle and with camber, well below the peak of fy."""
    grip = np.abs(columns["fy"] / columns["fz"])
    near = subset(columns, (grip < 0.7 * np.nanquantile(grip, 0.95)) & np.isfinite(columns[output]))
    if len(near["fz"]) < 4:
        return np.zeros(2)
    camber = near["gamma"] * (np.std(near["gamma"]) > 0.005)
    terms = np.stack([near["alpha"], camber, np.ones_like(camber)], axis=1)
    return np.linalg.lstsq(terms, near[output] / near["fz"])[0][:2]
