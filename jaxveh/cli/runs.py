"""`jaxveh simulate` and `jaxveh sweep`."""

from pathlib import Path
from typing import Annotated, Any

import jax
import typer

from jaxveh.cli.shared import OutFolder, check_folder, pairs, save_figure, say

ScenarioFile = Annotated[Path, typer.Argument(metavar="SCENARIO.toml")]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help='Such as "mass=1800 kg". Repeatable.'),
]
Tire = Annotated[
    str | None, typer.Option("--tire", metavar="TIRE", help="A file or preset, for every wheel.")
]


def _settings(assignments: list[str] | None, tire: str | None) -> dict[str, Any]:
    from jaxveh.io.jobs import parse_value

    tires = {} if tire is None else {"*.tire": tire}
    return tires | {name: parse_value(text) for name, text in pairs(assignments).items()}


def simulate(
    scenario: ScenarioFile,
    out: Annotated[Path, typer.Option(metavar="RUN.csv", help="The time series to write.")],
    assignments: Assignments = None,
    tire: Tire = None,
    plot: Annotated[bool, typer.Option("--plot", help="Also draw them, as RUN.png.")] = False,
) -> None:
    """Run one vehicle, in float64. Exits with status 1 if the run cannot be trusted."""
    from jaxveh.io.jobs import read_scenario
    from jaxveh.io.table import write_csv

    check_folder(out.parent)
    with jax.enable_x64(True):
        run = read_scenario(scenario, _settings(assignments, tire)).run()
        write_csv(run.table(), out)
        say(f"Wrote {out}")
        if plot:
            save_figure(run.plot(), out.with_suffix(".png"))
        say(f"Status: {run.status}")
        if not run.ok:
            raise typer.Exit(1)


def sweep(
    scenario: ScenarioFile,
    out: OutFolder,
    count: Annotated[int | None, typer.Option(help="Vehicles, in place of the file's.")] = None,
    seed: Annotated[int | None, typer.Option(help="In place of the file's.")] = None,
    assignments: Assignments = None,
    tire: Tire = None,
    float64: Annotated[
        bool, typer.Option("--float64", help="Twice the digits, half the speed.")
    ] = False,
) -> None:
    """Run many vehicles, as the scenario's [sweep] table says."""
    from jaxveh.io.jobs import read_sweep

    check_folder(out)
    with jax.enable_x64(float64):
        job = read_sweep(scenario, _settings(assignments, tire), count=count, seed=seed)
        say(describe(job.run(out).summary))
    say(f"Wrote results.parquet and summary.json in {out}")


def describe(summary: dict[str, Any]) -> str:
    """A sweep's counts and throughput, in a line."""
    events = "".join(f", {count:,} {name}" for name, count in summary["events"].items() if count)
    speed = summary["vehicle_seconds"] / summary["run_seconds"]
    return (
        f"{summary['vehicles']:,} vehicles: {summary['failed']:,} failed{events}. "
        f"{speed:,.0f} vehicle-seconds per second, "
        f"after {summary['compile_seconds']:.1f} s to compile."
    )
