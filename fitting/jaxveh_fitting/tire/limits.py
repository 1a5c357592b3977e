"""What makes a fitted tire physical, as margins that must not be negative."""

import dataclasses
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxveh.errors import InputError
from jaxveh.tires.base import Contact
from jaxveh.tires.curve import Curve
from jaxveh_fitting.tire.conditions import Columns, spanning

LOADS_BEYOND = 5  # That are checked, from the largest measured one up.


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, kw_only=True)
class Limits:
    """The limits that a fit's force curves keep to.

    Attributes:
        min_shape, max_shape: Bounds on the shape factor C.
        max_curvature: The bound on the curvature factor E, over the measured loads and cambers.
        min_slide: The share of the peak that is left at full slide.
        load_factor: Friction and stiffness stay plausible up to this many times the largest load.
    """

    min_shape: float = 1.0
    max_shape: float = 2.0
    max_curvature: float = 1.0
    min_slide: float = 0.6
    load_factor: float = 3.0

    @classmethod
    def widest(cls) -> "Limits":
        """Next to no limits: the closest fit to the data, whatever it does beyond them."""
        return cls(min_shape=0.5, max_shape=4.0, max_curvature=100, min_slide=-100, load_factor=1)

    def check(self) -> None:
        """Refuse limits that no tire could meet."""
        if not all(map(math.isfinite, dataclasses.astuple(self))):
            raise InputError("every limit must be a finite number")
        if not (0 < self.min_shape <= self.max_shape and self.min_slide < 1 <= self.load_factor):
            raise InputError(
                "the limits need 0 < min_shape ≤ max_shape, min_slide < 1 and load_factor ≥ 1"
            )


def probes(columns: Columns, limits: Limits) -> dict[str, dict[str, np.ndarray]]:
    """The contacts at which the limits are checked: within the measured loads, and beyond."""

    def grid(**axes: Any) -> dict[str, np.ndarray]:
        values = np.meshgrid(*axes.values(), indexing="ij")
        return {name: each.ravel() for name, each in zip(axes, values, strict=True)}

    within = grid(
        fz=spanning(columns["fz"], 9), gamma=spanning(columns["gamma"], 3), kappa=[-1.0, 1.0]
    )
    loads = columns["fz"].max() * np.linspace(1, limits.load_factor, LOADS_BEYOND)
    pressures = {"pressure": spanning(columns["pressure"], 3)} if "pressure" in columns else {}
    beyond = grid(fz=loads, gamma=spanning(columns["gamma"], 2), **pressures)
    return {"within": within | {"alpha": within["kappa"]}, "beyond": beyond}


def force_margins(
    curve_at: Any, full_slide: float, probes: Any, limits: Limits, cap: float = math.inf
) -> list[Array]:
    """The margins of a force, given its `Curve` at a contact, its full slide and its cap on E."""
    within, beyond = (curve_at(Contact(**probes[name])) for name in ("within", "beyond"))
    shift = jnp.abs(within.shift_y / within.d)
    angle = within._replace(e=jnp.minimum(within.e, cap)).angle(full_slide)
    # Past the peak the sine gives way to a line, so that it cannot come round again.
    sliding = jnp.where(angle < np.pi, jnp.sin(angle), np.pi - angle)
    load, peak, slope = _growth(beyond, probes["beyond"]["fz"])
    return [
        limits.max_curvature - within.e,
        jnp.where(angle > np.pi / 2, sliding - shift - limits.min_slide * (1 - shift), 1.0),
        peak / load - 0.5,
        1.25 - peak / load,
        slope - 0.3,
        2 - slope / load,
    ]


def moment_margins(curve_at: Any, probes: Any) -> list[Array]:
    """The margins of an aligning moment or a trail, which neither fades nor explodes with load."""
    load, peak, slope = _growth(curve_at(Contact(**probes["beyond"])), probes["beyond"]["fz"])
    return [peak - 0.3, 1.1 - peak / load**2.5, slope - 0.1, 1.1 - slope / load**2.5]


def _growth(curve: Curve, load: Array) -> list[Array]:
    """The load, the peak and the slope, each over its value at the largest measured load."""
    by_load = (x.reshape(LOADS_BEYOND, -1) for x in (load, curve.d, curve.b * curve.c * curve.d))
    return [each[1:] / each[:1] for each in by_load]
