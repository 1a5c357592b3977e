"""The curves and friction envelopes of any tires."""

import itertools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import equinox as eqx
import numpy as np

from jaxveh.arguments import names_wrong_types
from jaxveh.errors import InputError, unknown, warn
from jaxveh.params import in_unit
from jaxveh.tires.contact import Contact, ForceLaw

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PANELS = ("fx", "fy", "mz", "envelope")
LOAD_SHARES = np.array([0.25, 1.75])  # The default loads span these shares of the nominal one.
NOMINAL_LOAD = 4000.0  # N. For a tire that states none.
MAX_LOADS = 20
POINTS, ENVELOPE_POINTS = 401, 121

_SLIP, _ANGLE = "slip ratio [%]", "slip angle [deg]"
_LABELS = {
    "fx": (_SLIP, "Fx [N]"),
    "fy": (_ANGLE, "Fy [N]"),
    "mz": (_ANGLE, "Mz [N m]"),
    "envelope": ("Fy [N]", "Fx [N]"),
}


@names_wrong_types
def plot_tires(
    tires: ForceLaw | Sequence[ForceLaw] | Mapping[str, ForceLaw],
    loads: Sequence[float] | None = None,
    *,
    panels: Sequence[str] = PANELS,
    gamma: float | Sequence[float] = 0.0,
    pressure: float | Sequence[float] | None = None,
    max_kappa: float = 0.2,
    max_alpha: float = np.pi / 9,
    signs: Literal["iso", "raw"] = "iso",
    axes: Any = None,
) -> "Figure":
    """Draw the pure-slip curves and the friction envelope of one tire, or of several overlaid.

    Args:
        tires: A tire, a list of them, or tires by the names to show.
        loads: In N. By default four, across the first tire's range.
        panels: Any of `"fx"`, `"fy"`, `"mz"` and `"envelope"`: the most force in each direction
            that any combination of slips within the plotted ranges gives.
        gamma: Inclination [rad], or several to overlay.
        pressure: Inflation pressure [Pa], several to overlay, or `None` for each tire's own.
        max_kappa: The largest slip ratio.
        max_alpha: The largest slip angle [rad].
        signs: `"raw"` turns slip angle and inclination around, as Pacejka '89 is published.
        axes: Matplotlib axes to draw on, one for each panel.
    """
    from jaxveh.plot.tires import LINE_STYLES, Family, outline, plot_families

    named = _named(tires)
    cases = _cases(named, gamma, pressure)
    if not 1 <= len(cases) <= len(LINE_STYLES):
        what = "tires" + " times inclinations and pressures" * (len(cases) != len(named))
        raise InputError(f"give 1 to {len(LINE_STYLES)} {what}, not {len(cases)}")
    panels = [panels] if isinstance(panels, str) else panels
    for panel in set(panels or [""]) - set(PANELS):
        raise unknown("panel", panel, PANELS)
    if signs not in ("iso", "raw"):
        raise unknown("signs", signs, ("iso", "raw"))
    fz = np.ravel(
        _usual_loads(next(iter(named.values()))) if loads is None else in_unit(loads, "N")
    )
    if not 1 <= len(fz) <= MAX_LOADS or not (np.isfinite(fz) & (fz > 0)).all():
        raise InputError(f"give 1 to {MAX_LOADS} positive loads, in N")
    if not (0 < max_kappa < np.inf and 0 < max_alpha <= np.pi / 2):
        raise InputError("the largest slips must be positive, and angles at most π/2 rad (90 deg)")
    for caveat in dict.fromkeys(each for tire in named.values() for each in tire.caveats):
        warn(caveat)

    # One call for each tire: the sweep of slip ratio, that of slip angle, then a grid of both.
    sweep, zero = np.linspace(-1, 1, POINTS), np.zeros(POINTS)
    steps = np.linspace(-1, 1, ENVELOPE_POINTS)
    along, across = (each.ravel() for each in np.meshgrid(*[steps * np.abs(steps)] * 2))
    kappa = max_kappa * np.concatenate([sweep, zero, along])
    alpha = max_alpha * np.concatenate([zero, sweep, across])
    flip = -1 if signs == "raw" else 1
    fz_, kappa, alpha = np.broadcast_arrays(fz[:, None].astype(float), kappa, alpha)

    curves: dict[str, dict] = {panel: {} for panel in PANELS}
    by_kappa, by_alpha = np.s_[:, :POINTS], np.s_[:, POINTS : 2 * POINTS]
    for name, (tire, lean, inflation) in cases.items():
        contact = Contact(
            fz=fz_, kappa=kappa, alpha=flip * alpha, gamma=flip * lean, pressure=inflation
        )
        fx, fy, mz = (np.broadcast_to(each, kappa.shape) for each in _forces(tire, contact))
        curves["fx"][name] = 100 * kappa[by_kappa], fx[by_kappa]
        curves["fy"][name] = np.degrees(alpha[by_alpha]), fy[by_alpha]
        curves["mz"][name] = np.degrees(alpha[by_alpha]), mz[by_alpha]
        curves["envelope"][name] = tuple(zip(*map(outline, fy, fx), strict=True))
    families = [Family(*_LABELS[panel], curves[panel], panel == "envelope") for panel in panels]
    return plot_families(families, fz.tolist(), axes)


@eqx.filter_jit
def _forces(tire: ForceLaw, contact: Contact) -> tuple[Any, Any, Any]:
    forces = tire(contact)
    return forces.fx, forces.fy, forces.mz


def _named(tires: Any) -> dict[str, ForceLaw]:
    if not isinstance(tires, Mapping):
        listed = tires if isinstance(tires, list | tuple) else [tires]
        tires = {f"{number}: {type(tire).__name__}": tire for number, tire in enumerate(listed, 1)}
    for tire in tires.values():
        if not isinstance(tire, ForceLaw):
            raise InputError(f"a {type(tire).__name__} is not a tire; `load` reads a tire's file")
    return {str(name): tire for name, tire in tires.items()}


def _cases(named: dict[str, ForceLaw], gamma: Any, pressure: Any) -> dict[str, tuple]:
    """Each tire at each inclination and pressure, by a label that tells it from the others."""
    leans = np.ravel(in_unit(gamma, "rad")).astype(float).tolist()
    if not all(abs(lean) < np.pi / 2 for lean in leans):
        raise InputError("gamma must be a number in rad, with angles at most π/2 rad (90 deg)")
    pressures = [] if pressure is None else np.ravel(in_unit(pressure, "Pa")).astype(float).tolist()
    for each in pressures:
        if not 5e3 <= each <= 5e6:
            raise InputError(f"a pressure of {each:g} Pa fits no tire; check its unit")
    cases = {}
    for name, lean, each in itertools.product(named, leans, pressures or [None]):
        label = name + f", {np.degrees(lean):g} deg" * (len(leans) > 1)
        label += f", {each / 1e3:g} kPa" if len(pressures) > 1 else ""
        cases[label] = named[name], lean, each
    return cases


def _usual_loads(tire: ForceLaw) -> list[float]:
    """Round loads about the tire's nominal one, within the range where it is valid."""
    low, high = tire.valid_ranges().get("fz", (0.0, np.inf))
    nominal = getattr(tire, "fnomin", NOMINAL_LOAD if high == np.inf else high / LOAD_SHARES[-1])
    ends = np.clip(nominal * LOAD_SHARES, low, high)
    return [float(f"{load:.2g}") for load in np.linspace(ends[0], ends[1], 4)]
