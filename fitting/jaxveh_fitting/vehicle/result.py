"""A fitted vehicle, and its report."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, final

import equinox as eqx
import numpy as np

from jaxveh.describe import to_table
from jaxveh.errors import InputError
from jaxveh.files import replacing
from jaxveh.io.models import save
from jaxveh.params import entries
from jaxveh.parts.road import Road
from jaxveh.vehicles.base import AbstractVehicle
from jaxveh_fitting.report.page import Section
from jaxveh_fitting.result import AbstractFit
from jaxveh_fitting.vehicle.scoring import Trace

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from jaxveh.plot.figures import SomeAxes


@final
@dataclasses.dataclass(frozen=True, kw_only=True, repr=False)
class VehicleFit(AbstractFit):
    """What `fit_vehicle` returns.

    Attributes:
        vehicle: The vehicle with the fitted values.
        road: The road, likewise.
    """

    vehicle: AbstractVehicle
    road: Road
    _traces: list[Trace]  # The free runs that the errors are taken from.
    _validation_traces: list[Trace]

    def comparison(self, validation: bool = False) -> "pd.DataFrame":
        """A row for each compared sample: log, output, window, t, measured and simulated."""
        import pandas as pd

        frames = [pd.DataFrame(trace._asdict()) for trace in self._chosen(validation)]
        return pd.concat(frames, ignore_index=True)

    def plot(self, axes: "SomeAxes | None" = None, *, validation: bool = False) -> "Figure":
        """Draw each output, measured and simulated, beside its residual, and return the figure."""
        from jaxveh.plot.figures import panels

        chosen, outputs = self._chosen(validation), list(self.job["match"])
        figure, axes = panels(2 * len(outputs), axes, columns=2, size=(6.0, 2.3))
        shifts = _end_to_end(chosen)
        label = (
            "t [s]"
            if len(shifts) == 1 and not any(shifts.values())
            else "time, logs end to end [s]"
        )
        for name, both, residual in zip(outputs, axes[::2], axes[1::2], strict=True):
            own = [trace for trace in chosen if trace.output == name]
            t = _broken([trace.t + shifts[trace.log] for trace in own])
            measured = _broken([trace.measured for trace in own])
            simulated = _broken([trace.simulated for trace in own])
            both.plot(t, measured, color="0.6", linewidth=1.6, label="measured")
            both.plot(t, simulated, color="C0", linewidth=0.9, label="simulated")
            residual.plot(t, measured - simulated, color="C3", linewidth=0.6)
            unit = self.scores[name].unit or "-"
            both.set(xlabel=label, ylabel=f"{name} [{unit}]")
            residual.set(xlabel=label, ylabel=f"residual [{unit}]")
        axes[0].legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False)
        return figure

    def __repr__(self) -> str:
        lines, first = [self._title()], next(iter(self.scores.values()))
        for name, score in self.scores.items():
            unseen = (
                "" if score.validation_rmse is None else f"; validation {score.validation_rmse:.4g}"
            )
            lines.append(f"  {name}: {score.rmse:.4g} {score.unit} RMS{unseen}")
        lines.append(f"Scored on {first.covers}.")
        return "\n".join([*lines, *(f"Note: {note}" for note in self.notes)])

    def _chosen(self, validation: bool) -> list[Trace]:
        if validation and not self._validation_traces:
            raise InputError("this fit has no validation log; fit again with `validate`")
        return self._validation_traces if validation else self._traces

    def _title(self) -> str:
        logs = self.job["logs"]
        fitted_to = logs[0] if len(logs) == 1 else f"{len(logs)} logs"
        return f"{type(self.vehicle).__name__} fitted to {fitted_to}"

    def _save_model(self, folder: Path) -> Path:
        try:
            to_table(self.vehicle)
        except InputError:  # It holds a network or a function, so only its numbers can be kept.
            with replacing(folder / "vehicle.eqx") as partial:
                eqx.tree_serialise_leaves(partial, self.vehicle)
            (folder / "vehicle.toml").unlink(missing_ok=True)  # It would pass for this fit's.
            return folder / "vehicle.eqx"
        save(self.vehicle, folder / "vehicle.toml")
        return folder / "vehicle.toml"

    def _sections(self) -> list[Section]:
        method = "Each window is a free run: only the inputs come from the log. Values are in SI."
        sections = [self._error_section(), self._parameter_section()]
        sections.append(Section("Measured and simulated", [method], [self.plot()]))
        if self._validation_traces:
            sections.append(Section("Validation", figures=[self.plot(validation=True)]))
        rows = [
            (name, role, each["column"] or "its own name", each["unit"], each["sign"])
            for key, role in (("inputs", "input"), ("match", "matched"), ("start", "start"))
            for name, each in self.job[key].items()
            if each["column"] or each.get("value") is None
        ]
        header = ("Quantity", "Role", "Column", "Unit, if not the file's", "Sign")
        sections.append(Section("Channels", [", ".join(self.job["logs"])], (), header, rows))
        return [*sections, self._vehicle_section()]

    def _vehicle_section(self) -> Section:
        text = "The fit assumes every value that was not free: the job's, or else a default."
        rows = [
            (name, float(entry.value), entry.unit)
            for name, entry in entries(self.vehicle).items()
            if entry.field and eqx.is_inexact_array(entry.value) and not entry.value.ndim
        ]
        rows = [row for row in rows if row[1]]
        header = ("Parameter", "Value, unless zero", "Unit")
        return Section("The whole vehicle", [text], header=header, rows=rows)


def _end_to_end(traces: list[Trace]) -> dict[str, float]:
    """What to add to each log's times. One log keeps its clock, unless that is Unix time."""
    shifts, end = {}, 0.0
    for log in dict.fromkeys(trace.log for trace in traces):
        t = np.concatenate([trace.t for trace in traces if trace.log == log])
        shifts[log] = end - t.min()
        end += 1.05 * np.ptp(t)
    return dict.fromkeys(shifts, 0.0) if len(shifts) == 1 and t.min() < 1e6 else shifts


def _broken(parts: list[np.ndarray]) -> np.ndarray:
    """One line's values, with a break between the windows."""
    return np.concatenate([np.append(part, np.nan) for part in parts])
