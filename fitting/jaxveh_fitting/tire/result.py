"""What `fit_tire` returns."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import ArrayLike

from jaxveh.describe import to_table
from jaxveh.errors import InputError, unknown, warn
from jaxveh.files import FORMAT_VERSION, write_text
from jaxveh.io.tir_keys import section_of
from jaxveh.io.tir_writer import write_tir
from jaxveh.tires.base import RANGES
from jaxveh.tires.magic_formula import AbstractMagicFormula
from jaxveh_fitting.report.page import Section
from jaxveh_fitting.result import FITTED, AbstractFit
from jaxveh_fitting.tire.figures import Figures
from jaxveh_fitting.tire.fitter import LEAST_SWEEPS, Outcome
from jaxveh_fitting.tire.lanes import INPUTS, evaluate
from jaxveh_fitting.tire.review import measured_ranges
from jaxveh_fitting.tire.rig import Rig
from jaxveh_fitting.tire.stage import Family
from jaxveh_fitting.uncertainty import interval

_RANGES = {  # How the verdict words each measured range, and the factor from SI.
    "fz": ("loads of {:,.0f} to {:,.0f} N", 1),
    "alpha": ("slip angles of {:z.1f} to {:z.1f}°", 180 / np.pi),
    "kappa": ("slip ratios of {:z.2f} to {:z.2f}", 1),
    "gamma": ("cambers of {:z.1f} to {:z.1f}°", 180 / np.pi),
    "pressure": ("{:.0f} to {:.0f} kPa", 1e-3),
}
_TITLES = {"fx": "Longitudinal force", "fy": "Lateral force", "mz": "Aligning moment"}
_TITLES |= {"mx": "Overturning moment"}


@dataclasses.dataclass(frozen=True, kw_only=True, repr=False)
class TireFit(AbstractFit):
    """A fitted tire, and how far to trust it.

    Attributes:
        tire: The result. It carries the ranges measured, and a caveat for each unfitted force.
        rig: The rows that were used.
    """

    tire: Any
    rig: Rig
    _outcomes: dict[str, Outcome]
    _family: Family

    def band(self, output: str, **contact: ArrayLike) -> np.ndarray:
        """The two ends of an output's 95 % band: `band("fy", fz=3000.0, alpha=angles)`."""
        stages = [each for each in self._outcomes.values() if each.stage.output == output]
        if not stages:
            raise InputError(f"{output} was not fitted, so it has no band")
        for name in contact.keys() - INPUTS:
            raise unknown("quantity", name, INPUTS)
        curves = evaluate(self.tire, contact, self.ensemble())[output]
        return interval(curves, max(stages[0].sweeps, LEAST_SWEEPS))

    def plot(self, axes: Any = None) -> Any:
        """Draw each fitted output at the most usual camber and pressure, and return the figure."""
        return self._figures().overview(axes)

    def _figures(self) -> Figures:
        return Figures(self.tire, self.rig, self._outcomes, self.band if self.samples else None)

    def _title(self) -> str:
        return f"{self._family.title} fitted to {', '.join(file.name for file in self.rig.files)}"

    def _verdict(self) -> str:
        shares = []
        for name, outcome in self._outcomes.items():
            if outcome.stage.output in _TITLES:
                peak = np.abs(self.rig.columns[outcome.stage.output][outcome.rows]).max()
                shares.append(f"{self.scores[name].rmse / peak:.1%} in {name}")
        measured = measured_ranges(self.rig)  # The others are a start's.
        ranges = [
            _RANGES[name][0].format(*np.multiply(ends, _RANGES[name][1]))
            for name, ends in self.tire.valid_ranges().items()
            if f"{RANGES[name]}min" in measured
        ]
        verdict = f"The RMS error, as a share of the peak, is {', '.join(shares)}."
        if ranges:
            verdict += f" Trust the tire over {', '.join(ranges)}; beyond, it is extrapolated."
        return verdict

    def _save_model(self, folder: Path) -> Path:
        remarks = {
            name: each.origin
            for name, each in self.estimates.items()
            if not each.origin.startswith(FITTED)
        }
        as_tir = isinstance(self.tire, AbstractMagicFormula)
        if (other := folder / ("tire.toml" if as_tir else "tire.tir")).exists():
            warn(f"{other} is not this fit's tire")
        if as_tir:
            held = {name: remark for name, remark in remarks.items() if section_of(name)}
            write_tir(self.tire, folder / "tire.tir", held, "not fitted: the start tire's value")
            return folder / "tire.tir"

        import tomli_w

        lines = []
        for name, value in ({"format_version": FORMAT_VERSION} | to_table(self.tire)).items():
            remark = f"  # {' '.join(remarks[name].split())}" if name in remarks else ""
            lines.append(f"{tomli_w.dumps({name: value}).strip()}{remark}\n")
        write_text(folder / "tire.toml", "".join(lines))
        return folder / "tire.toml"

    def _record(self) -> dict[str, Any]:
        return super()._record() | {"files": [file._asdict() for file in self.rig.files]}

    def _sections(self) -> list[Section]:
        figures = self._figures()
        sections = [self._error_section(), self._data_section()]
        bands = ", in their 95 % bands" if self.samples else ""
        for name, outcome in self._outcomes.items():
            if title := _TITLES.get(outcome.stage.output):
                title += " in combined slip" if name.endswith("combined") else ""
                text = f"Dots are measured; lines are the fit at their median conditions{bands}."
                sections.append(Section(title, [text], [figures.by_condition(name)]))
        beyond = "The measured loads are shaded. A dashed line was not fitted."
        return [
            *sections,
            Section("Residuals", ["The fit less the measurement."], [figures.residuals()]),
            Section("Stiffness, friction and envelope", [beyond], [figures.against_load()]),
            self._parameter_section(),
        ]

    def _data_section(self) -> Section:
        rows = []
        for file in self.rig.files:
            reasons = "; ".join(f"{count:,} {reason}" for reason, count in file.left_out.items())
            used = file.rows - sum(file.left_out.values())
            rows.append((file.name, file.signs.upper(), file.rows, used, reasons or "none"))
        text = f"{self.rig.sweeps.max() + 1} sweeps. This page shows them in ISO-W signs."
        return Section(
            "Data", [text], header=("File", "Signs", "Rows", "Used", "Left out"), rows=rows
        )
