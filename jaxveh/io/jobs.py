"""Scenario files, their `[sweep]` table, and the folder that a sweep writes."""

import dataclasses
import time
import tomllib
from pathlib import Path
from typing import Annotated, Any, TypeVar

import pydantic

from jaxveh.batch.sampling import AbstractDistribution, sample
from jaxveh.batch.scenario_sweep import SweepResult, sweep_scenario
from jaxveh.errors import InputError, located, unknown
from jaxveh.io.files import read_toml, replacing, write_json
from jaxveh.io.models import Place, from_table, override, to_table
from jaxveh.params import matching
from jaxveh.solve.scenario import Scenario
from jaxveh.tires.base import caveats_of

MAX_VEHICLES = 100_000_000
Settings = TypeVar("Settings", bound=pydantic.BaseModel)


class SweepSettings(pydantic.BaseModel, extra="forbid"):
    """The `[sweep]` table."""

    count: Annotated[int, pydantic.Field(ge=1, le=MAX_VEHICLES)] = 1024
    seed: Annotated[int, pydantic.Field(ge=0, lt=2**63)] = 0
    metrics: Annotated[list[str], pydantic.Field(min_length=1)]
    vary: Annotated[dict[str, Any], pydantic.Field(min_length=1)]


@dataclasses.dataclass(frozen=True)
class SweepJob:
    """A scenario, and how to vary and measure it."""

    scenario: Scenario
    vary: dict[str, AbstractDistribution]
    metrics: list[str]
    count: int
    seed: int = 0

    def run(self, folder: Path) -> SweepResult:
        """Sweep, and write `results.parquet` and `summary.json`."""
        cases = sample(self.vary, range(self.count), self.seed)
        result = sweep_scenario(self.scenario, cases, self.metrics)
        began = time.perf_counter()
        with replacing(folder / "results.parquet") as partial:
            result.table.to_parquet(partial)
        result.summary["run_seconds"] += time.perf_counter() - began
        job = {
            field.name: to_table(getattr(self, field.name)) for field in dataclasses.fields(self)
        }
        about = {"units": result.units, "caveats": caveats_of(self.scenario), "job": job}
        write_json(folder / "summary.json", result.summary | about)
        return result


def validated(kind: type[Settings], table: Any, key: str = "") -> Settings:
    """A job file's table, checked against its pydantic model."""
    try:
        return kind.model_validate(table)
    except pydantic.ValidationError as error:
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        if first["type"] == "extra_forbidden" and len(first["loc"]) == 1:
            raise Place(key).error(
                unknown("key", str(first["loc"][0]), kind.model_fields)
            ) from None
        raise Place(key).inside(".".join(map(str, first["loc"]))).error(first["msg"]) from None


def parse_value(text: str) -> Any:
    """A value from the command line: TOML if it reads as such, and text otherwise."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def read_scenario(path: Path, settings: dict[str, Any]) -> Scenario:
    """The scenario in a file, with settings by dotted name on top."""
    with located(path):
        table = {name: value for name, value in read_toml(path).items() if name != "sweep"}
        scenario = from_table(table, Scenario, Place(files=(path,)))
    return override(scenario, settings)


def read_sweep(path: Path, settings: dict[str, Any], **options: int | None) -> SweepJob:
    """The sweep in a scenario file. `options` take the place of keys in its `[sweep]` table."""
    scenario = read_scenario(path, settings)
    with located(path):
        if not isinstance(table := read_toml(path).get("sweep"), dict):
            raise InputError("has no [sweep] table; add one, with `metrics` and `vary`")
        given = {name: value for name, value in options.items() if value is not None}
        sweep = validated(SweepSettings, table | given, "sweep")
        fixed = {name for pattern in settings for name in matching(scenario, pattern)}
        vary = {}
        for pattern, raw in sweep.vary.items():
            with located("sweep.vary"):
                entries = matching(scenario, pattern)
            unit = next(iter(entries.values())).unit
            distribution = from_table(
                raw, AbstractDistribution, Place(f"sweep.vary.{pattern}"), unit=unit
            )
            if not fixed.issuperset(entries):  # A parameter that is set no longer varies.
                vary[pattern] = distribution
        if not vary:
            raise InputError("--set leaves nothing to vary")
    return SweepJob(scenario, vary, sweep.metrics, sweep.count, sweep.seed)
