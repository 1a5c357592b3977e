"""A scenario, run for many values of its parameters, as one table."""

import dataclasses
import time
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxveh.batch.chunks import ChunkRunner, as_cases, chunk_size, length, progress_bar
from jaxveh.metrics.reductions import metric
from jaxveh.params import matching, replace
from jaxveh.solve.scenario import Scenario

if TYPE_CHECKING:
    import pandas as pd


@dataclasses.dataclass(frozen=True)
class SweepResult:
    """What `sweep_scenario` returns.

    Attributes:
        table: A row for each vehicle: its parameters, its metrics, `ok`, and the time of each
            failure or event (NaN if it did not happen).
        units: The SI unit of each parameter and metric.
        metrics: The metrics' names.
        summary: Counts and timings.
    """

    table: "pd.DataFrame"
    units: dict[str, str]
    metrics: tuple[str, ...]
    summary: dict[str, Any]

    def plot(self, axes: Any = None) -> Any:
        """Draw each metric's distribution over the vehicles that are `ok`."""
        from jaxveh.plot.sweeps import plot_distributions

        good = self.table[self.table["ok"]]
        labels = {f"{name} [{self.units[name] or '-'}]": good[name] for name in self.metrics}
        return plot_distributions(labels, axes)


def sweep_scenario(
    scenario: Scenario,
    cases: Mapping[str, Any],
    metrics: Sequence[str] | Mapping[str, Callable],
    *,
    progress: bool = True,
) -> SweepResult:
    """Run a scenario for each row of `cases`, which holds a column for each dotted name.

    `metrics` are names such as `"peak_yaw_rate"`, or map names to functions of a run.
    """
    import pandas as pd

    cases = as_cases({name: np.asarray(values, float) for name, values in cases.items()})
    count, units = length(cases), {}
    for name, values in cases.items():
        units[name] = next(iter(matching(scenario, name).values())).unit
        for extreme in (values.min(), values.max()):
            replace(scenario, {name: extreme})  # Ranges cannot be checked inside the batch.

    def measure(case: dict[str, Any]) -> Any:
        run, values = scenario.run(case), {}
        for name in metrics:
            own = isinstance(metrics, Mapping)
            values[name], units[name] = (metrics[name](run), "") if own else metric(run, name)  # type: ignore[call-overload]
        return values, run.ok, run.status.times, run.t[-1]

    size = chunk_size(count)
    chunks = [{k: v[at : at + size] for k, v in cases.items()} for at in range(0, count, size)]
    frames, vehicle_seconds = [], 0.0
    with progress_bar("Sweeping", count, progress) as advance:
        runner = ChunkRunner(measure, chunks[0], size)
        began = time.perf_counter()
        for chunk, (values, ok, times, ends) in zip(chunks, runner.map(chunks), strict=True):
            events = {f"{k}_time": np.where(t < np.inf, t, np.nan) for k, t in times.items()}
            frames.append(
                pd.DataFrame(chunk | {name: values[name] for name in metrics} | {"ok": ok} | events)
            )
            vehicle_seconds += round(float(ends[0]), 5) * len(ok)
            advance(len(ok))
    table = pd.concat(frames, ignore_index=True)
    summary = {
        "vehicles": count,
        "failed": int((~table["ok"]).sum()),
        "events": {name: int(table[f"{name}_time"].notna().sum()) for name in times},
        "vehicle_seconds": vehicle_seconds,
        "compile_seconds": runner.compile_seconds,
        "run_seconds": time.perf_counter() - began,
    }
    return SweepResult(table, units, tuple(metrics), summary)
