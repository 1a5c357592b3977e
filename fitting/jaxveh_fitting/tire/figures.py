"""The figures of a tire fit."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from jaxveh.io.tire_columns import CHANNELS
from jaxveh_fitting.tire.conditions import Columns, label, levels, members, spanning, subset, usual
from jaxveh_fitting.tire.fitter import Outcome
from jaxveh_fitting.tire.lanes import INPUTS, evaluate
from jaxveh_fitting.tire.rig import Rig

MOST_DOTS, MOST_PANELS = 400, 9  # For each curve; for each figure.
SLIP_AXES = {"alpha": (180 / np.pi, "slip angle [deg]"), "kappa": (1.0, "slip ratio [-]")}


@dataclasses.dataclass(frozen=True)
class Figures:
    """Draws a tire against the rows that it was fitted to. matplotlib loads on first use."""

    tire: Any
    rig: Rig
    outcomes: dict[str, Outcome]
    band: Callable | None

    def overview(self, axes: Any = None) -> Any:
        """A panel for each stage, at its plainest condition."""
        from jaxveh.plot.figures import panels

        figure, axes = panels(len(names := self._curves()), axes, size=(4.2, 3.3))
        for panel, name in zip(axes, names, strict=True):
            self._draw(panel, name, min(self._conditions(name), key=self._remoteness))
        return figure

    def by_condition(self, name: str) -> Any:
        """One stage, with a panel for each camber, pressure and held slip angle."""
        from jaxveh.plot.figures import panels

        conditions = self._conditions(name)
        shown = np.unique(np.linspace(0, len(conditions) - 1, MOST_PANELS).round().astype(int))
        figure, axes = panels(len(shown), size=(4.0, 2.9))
        for panel, index in zip(axes, shown, strict=True):
            self._draw(panel, name, conditions[index])
        return figure

    def residuals(self) -> Any:
        """Each stage's errors against its slip, colored by load."""
        from jaxveh.plot.figures import panels

        figure, axes = panels(len(names := self._curves()))
        loads = self.rig.columns["fz"]
        for panel, name in zip(axes, names, strict=True):
            outcome = self.outcomes[name]
            stage, rows, errors = outcome.stage, outcome.rows, outcome.errors
            some = np.random.default_rng(0).permutation(len(rows))[: 15 * MOST_DOTS]
            scale, axis = SLIP_AXES[stage.rows.slip]
            slips = scale * self.rig.columns[stage.rows.slip][rows[some]]
            colors = {"c": loads[rows[some]], "vmin": loads.min(), "vmax": loads.max()}
            dots = panel.scatter(slips, errors[some], s=2, linewidths=0, **colors)
            panel.set(xlabel=axis, ylabel=f"{name} error [{CHANNELS[stage.output].unit}]")
        figure.colorbar(dots, ax=axes, label="load [N]")
        return figure

    def against_load(self) -> Any:
        """Stiffness and friction out to three times the largest load, and the friction envelope."""
        from jaxveh.plot.figures import panels, shades

        figure, (by_stiffness, by_friction, envelope) = panels(3, size=(4.0, 3.4))
        low, high = np.quantile(self.rig.columns["fz"], [0, 1])
        loads = np.linspace(0.02, 3, 40) * high
        typical, slips = usual(self.rig.columns), np.linspace(-0.6, 0.6, 121)
        for force, slip, kind in (("fx", "kappa", "slip"), ("fy", "alpha", "cornering")):
            found = evaluate(self.tire, typical | {"fz": loads[:, None], slip: slips})
            style = "-" if force in self.outcomes else "--"
            stiffness = found[f"{kind}_stiffness"][:, 0]
            by_stiffness.plot(loads, stiffness / 1e3, style, label=kind)
            friction = np.ptp(found[force], axis=1) / (2 * loads)
            by_friction.plot(loads, friction, style, label=force)
        for panel, axis in (
            (by_stiffness, "stiffness [kN or kN/rad]"),
            (by_friction, "peak friction [-]"),
        ):
            panel.axvspan(low, high, color="0.92", zorder=0)
            panel.set(xlabel="load [N]", ylabel=axis, ylim=(0, 1.1 * panel.get_ylim()[1]))
            panel.legend(fontsize="small")

        angles = np.radians([-12, -6, -3, -1, 1, 3, 6, 12])
        combined = {"kappa": np.linspace(-1, 1, 201)[:, None] ** 3, "alpha": angles}
        found = evaluate(self.tire, typical | combined)
        envelope.set_prop_cycle(color=shades(len(angles)))
        style = "-" if "fx_combined" in self.outcomes else "--"
        envelope.plot(found["fx"], found["fy"], style, linewidth=1)
        title = f"{typical['fz']:,.0f} N; slip angles ±1°, 3°, 6°, 12°"
        envelope.set(xlabel="fx [N]", ylabel="fy [N]", aspect="equal")
        envelope.set_title(title, fontsize="medium")
        return figure

    def _curves(self) -> list[str]:
        return [name for name in self.outcomes if name != "loaded_radius"]

    def _conditions(self, name: str) -> list[Columns]:
        """A stage's rows, split by all that is held but the load."""
        rows = self.outcomes[name].rows
        columns = subset(self.rig.columns, rows)
        held = ["pressure", "gamma"]
        if name.endswith("combined"):
            sweeps = self.rig.sweeps[rows]
            driven = np.bincount(sweeps, np.abs(columns["kappa"]) > 0.02) > 0.2 * np.bincount(
                sweeps
            )
            columns, held = subset(columns, driven[sweeps]), [*held, "alpha"]
        return [subset(columns, each) for each in _groups(columns, held)]

    def _remoteness(self, group: Columns) -> tuple[float, ...]:
        """Least for the usual pressure, then for no camber, then for a large held slip angle."""
        pressure = usual(group).get("pressure", 1.0) / usual(self.rig.columns).get("pressure", 1.0)
        camber, angle = (abs(np.median(group[name])) for name in ("gamma", "alpha"))
        return round(abs(pressure - 1), 1), round(camber, 2), -angle

    def _draw(self, panel: Any, name: str, columns: Columns) -> None:
        from jaxveh.plot.figures import shades

        stage = self.outcomes[name].stage
        slip, output = stage.rows.slip, stage.output
        scale, axis = SLIP_AXES[slip]
        groups = _groups(columns, ["fz"])
        contact = {
            key: np.array([[np.median(columns[key][rows])] for rows in groups])
            for key in INPUTS
            if key in columns
        }
        held = {key: np.median(values) for key, values in contact.items()}
        contact[slip] = np.array([spanning(columns[slip][rows], 51) for rows in groups])
        curves = evaluate(self.tire, contact)[output]
        ends = self.band(output, **contact) if self.band else np.stack([curves, curves])
        for index, (rows, color) in enumerate(zip(groups, shades(len(groups)), strict=True)):
            some = rows[:: -(-len(rows) // MOST_DOTS)]
            dots = scale * columns[slip][some], columns[output][some]
            panel.plot(*dots, ".", color=color, markersize=2, alpha=0.35)
            slips, load = scale * contact[slip][index], f"{contact['fz'][index, 0]:,.0f} N"
            panel.plot(slips, curves[index], color=color, linewidth=1.2, label=load)
            panel.fill_between(slips, *ends[:, index], color=color, alpha=0.25, linewidth=0)
        title = [f"camber {np.degrees(held['gamma']).round(1) + 0:g}°"]
        title += [f"{held['pressure'] / 1e3:.0f} kPa"] if "pressure" in held else []
        if name.endswith("combined"):
            title += [f"slip angle {np.degrees(held['alpha']).round(1) + 0:g}°"]
        panel.set(xlabel=axis, ylabel=f"{output} [{CHANNELS[output].unit}]")
        panel.set_title(", ".join(title), fontsize="medium")
        panel.legend(fontsize="x-small", frameon=False)


def _groups(columns: Columns, held: list[str]) -> list[np.ndarray]:
    """The rows at each level of some quantities, without the few that pass between levels."""
    groups = members(label(*(levels(columns, name) for name in held)))
    return [rows for rows in groups if len(rows) >= 0.1 * max(map(len, groups))]
