"""`jaxveh simulate` and `jaxveh sweep`, as a user runs them."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import jaxveh as jv
from jaxveh.io.jobs import read_study

SCENARIO = """
duration = "2 s"
step = "20 ms"
[vehicle]
type = "LightSingleTrack"
mass = "1500 kg"
front = { tire = "touring" }
rear = { tire = "touring" }
[maneuver]
type = "StepSteer"
speed = "72 km/h"
angle = "1 deg"
[sweep]
metrics = ["final_yaw_rate"]
"""
VARY = '[sweep.vary]\nmass = { type = "Uniform", low = "1300 kg", high = "1900 kg" }\n'
COMMANDS = {"simulate": "run.csv", "sweep": "out"}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "car.toml").write_text(SCENARIO + VARY)
    return tmp_path


def planned(folder, text, settings=None, **options):
    """The values that a file gives its vehicles."""
    (folder / "car.toml").write_text(SCENARIO + text)
    design = read_study(folder / "car.toml", settings, **options)._design
    return pd.DataFrame(design.labels(range(design.count)) | design.values(range(design.count)))


def test_one_diverging_car_among_4096_is_flagged_and_changes_no_other(folder, jaxveh):
    jv.save(jv.replace(jv.presets.touring(), {"caveats": ["Fx is assumed."]}), "tire.toml")
    (folder / "car.toml").write_text(SCENARIO + 'cases = "cases.csv"\nseries = ["ay"]')
    cases = pd.DataFrame({"mass [t]": np.linspace(1.3, 1.9, 4096), "maneuver.speed [km/h]": 72.0})
    cases.to_csv("cases.csv", index=False)
    status, said = jaxveh("sweep", "car.toml", "--out", "good", "--tire", "tire.toml", "--plot")
    assert status == 0 and "4,096 vehicles: 0 failed" in said and "warning: Fx is assumed" in said
    assert len(list(folder.glob("good/*.png"))) == 4

    cases.iloc[1234, 1] = 1e30
    cases.to_csv("cases.csv", index=False)
    status, said = jaxveh("sweep", "car.toml", "--out", "good", "--tire", "tire.toml")
    assert status == 2 and "different job" in said and "--restart" in said
    good = pd.read_parquet("good/results.parquet")
    status, said = jaxveh("sweep", "car.toml", "--out", "good", "--tire", "tire.toml", "--restart")
    assert status == 0 and "1 failed" in said and "1 diverged" in said
    assert not list(folder.glob("good/*.png"))

    bad = pd.read_parquet("good/results.parquet")
    assert good["ok"].all() and bad.index[~bad["ok"]].tolist() == [1234]
    pd.testing.assert_frame_equal(bad.drop(1234), good.drop(1234), check_exact=True)
    summary = json.loads((folder / "good/summary.json").read_text())
    assert (summary["vehicles"], summary["failed"], summary["vehicle_seconds"]) == (4096, 1, 8192)
    assert summary["compile_seconds"] > 0 and summary["run_seconds"] > 0
    assumed, implausible = summary["caveats"]
    assert assumed == "Fx is assumed." and summary["format_version"] == 1
    assert implausible.startswith("maneuver.speed of vehicle 1234 is")

    status, said = jaxveh("simulate", "car.toml", "--out", "a.csv", "--set", "mass=1.9 t", "--plot")
    assert status == 0 and "Status: ok" in said and (folder / "a.png").is_file()
    alone = pd.read_csv("a.csv").iloc[-1]
    assert alone["t [s]"] == 2
    assert alone["yaw_rate [rad/s]"] == pytest.approx(good["final_yaw_rate"].iloc[-1], rel=1e-5)
    status, said = jaxveh("simulate", "car.toml", "--out", "b.csv", "--set", "maneuver.speed=1e300")
    assert status == 1 and "diverged" in said


def assert_refused(folder, result, before, *words):
    status, said = result
    assert status == 2 and said.startswith("error: ") and said.count("\n") == 1
    assert all(word in said for word in words), said
    assert sorted(folder.iterdir()) == before


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("text", "words"),
    [
        (SCENARIO.replace("1500 kg", "1500 kilogrum"), ["vehicle.mass", "unknown unit"]),
        (SCENARIO.replace("1500 kg", "1500 m"), ["vehicle.mass", "cannot be converted"]),
        (SCENARIO.replace("mass", "maas"), ["unknown key 'maas'", "did you mean mass"]),
        (SCENARIO.replace("1500 kg", "-1500 kg"), ["vehicle.mass must be positive"]),
        (SCENARIO.replace("2 s", "-2 s") + VARY, ["duration must be positive"]),
        (SCENARIO.replace("2 s", "1e9 s") + VARY, ["limited to"]),
        ("", ["empty"]),
        (SCENARIO[: SCENARIO.index("km/h")], ["not valid TOML"]),
        (SCENARIO[: SCENARIO.index("[maneuver]")], ["maneuver is missing"]),
        (None, ["no such file"]),
    ],
    ids=lambda each: each[0] if isinstance(each, list) else "",
)
def test_a_bad_scenario_gives_one_message_and_no_output(folder, jaxveh, command, text, words):
    if text is not None:
        (folder / "bad.toml").write_text(text)
    before = sorted(folder.iterdir())
    result = jaxveh(command, "bad.toml", "--out", COMMANDS[command])
    assert_refused(folder, result, before, "bad.toml", *words)


@pytest.mark.parametrize(
    ("command", "options", "words"),
    [
        ("simulate", ["--set", "mass=-1"], "mass must be positive"),
        ("simulate", ["--set", "mass"], "NAME=VALUE"),
        ("simulate", ["--set", "maas=1"], "did you mean"),
        ("simulate", ["--tire", "absent.tir"], "absent.tir"),
        ("simulate", ["--out", "car.toml"], "name of a .csv file"),
        ("simulate", ["--set", "duration=1e6"], "GB of memory"),
        ("sweep", ["--out", "car.toml"], "is a file"),
        ("sweep", ["--count", "0"], "count"),
        ("sweep", ["--set", "mass=1500"], "nothing is left to vary"),
        ("sweep", ["--processes", "2"], "give all of --coordinator"),
    ],
)
def test_bad_options_give_one_message_and_no_output(
    folder, jaxveh, monkeypatch, command, options, words
):
    monkeypatch.setattr("jaxveh.batch.devices.free_memory", lambda: 16e9)
    before = sorted(folder.iterdir())
    result = jaxveh(command, "car.toml", "--out", COMMANDS[command], *options)
    assert_refused(folder, result, before, words)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("cont = 5\n" + VARY, "did you mean count"),
        ("count = true\n" + VARY, "sweep.count"),
        (VARY.replace("mass", "maas"), "unknown parameter"),
        (VARY.replace("1900 kg", "1900 s"), "sweep.vary.mass.high"),
        (VARY.replace("1900", "190"), "must not exceed high"),
        (VARY.replace("1300", "-1300"), "mass must be positive"),
        (VARY.replace("Uniform", "Unifrom"), "did you mean Uniform"),
        (VARY.replace("Uniform", "Grid"), "sweep.vary.mass.count"),
        ("vary = { mass = 5 }", "give a list of values"),
        ('vary = { "*.tire" = ["touring", "touring"] }', "twice"),
        ('vary = { "*.tire" = ["touring", "absent.toml"] }', "absent.toml"),
        ('cases = "gap.csv"', "gap.csv: row 3 has no number for height"),
        ('cases = "typo.csv"', "typo.csv: unknown parameter"),
    ],
)
def test_a_bad_sweep_table_gives_one_message_and_no_output(folder, jaxveh, text, words):
    (folder / "car.toml").write_text(SCENARIO + text)
    (folder / "gap.csv").write_text("mass,height\n1500,0.5\n1600,\n1700,0.6\n")
    (folder / "typo.csv").write_text("mass,hight\n1500,0.5\n")
    before = sorted(folder.iterdir())
    assert_refused(folder, jaxveh("sweep", "car.toml", "--out", "out"), before, "car.toml", words)


def test_grids_lists_and_tire_files_are_read_in_their_units(folder):
    jv.save(jv.presets.reference(), "sport.toml")
    text = """[sweep.vary]
    "*.tire" = ["touring", "sport.toml"]
    mass = ["1.2 t", 1500]
    maneuver.speed = { type = "Grid", low = "36 km/h", high = "108 km/h", count = 3 }
    """
    table = planned(folder, text)
    assert len(table.drop_duplicates()) == len(table) == 12
    assert set(table["*.tire"]) == {"touring", "sport.toml"} and set(table["mass"]) == {1200, 1500}
    np.testing.assert_allclose(table["maneuver.speed"].unique(), [10, 20, 30])

    assert list(planned(folder, text, {"*.tire": "reference", "mass": 1000})) == ["maneuver.speed"]
    with pytest.raises(jv.InputError, match=r"undo the setting of vehicle\.front\.tire\.a0"):
        planned(folder, text, {"front.tire.a0": 1.5})


def test_a_table_of_cases_may_have_one_column(folder):
    (folder / "cases.csv").write_text("mass [t]\n1.5\n2\n")
    assert planned(folder, 'cases = "cases.csv"')["mass"].tolist() == [1500, 2000]


def test_an_ensemble_goes_on_every_wheel_of_its_own_tire_only(folder):
    jv.save(jv.presets.reference(), "fit/tire.toml")
    (folder / "fit/ensemble.csv").write_text("a2,a3\n1240,3000\n1260,3100\n1255,3050\n")
    with pytest.raises(jv.InputError, match=r"another tire.*add --tire .*tire\.toml"):
        planned(folder, "", ensemble="fit/ensemble.csv")
    table = planned(folder, 'ensemble = "fit"\ncount = 6\n' + VARY, {"*.tire": "fit/tire.toml"})
    assert table["*.tire"].tolist() == [0, 1, 2] * 2 and table["mass"].is_unique
    assert table["*.tire.a3"].tolist() == [3000, 3100, 3050] * 2


@pytest.mark.parametrize(
    "name", ["planar_sweep.toml", "single_track_sweep.toml", "full_car_sweep.toml"]
)
def test_the_examples_vary_only_within_range(examples, name):
    study = read_study(examples / name)
    study._design.check_ranges()
    assert study.count == 4096


def test_the_manual_s_file_is_a_valid_sweep(examples, folder):
    page = (examples.parent / "docs/scenario-files.md").read_text()
    (folder / "page.toml").write_text("".join(re.findall(r"(?s)```toml\n(.*?)```", page)))
    design = read_study(folder / "page.toml")._design
    design.check_ranges()
    assert design.combinations == 16


def test_a_tire_of_another_size_is_pointed_out_or_taken(folder, jaxveh):
    jv.save(jv.MagicFormula61(unloaded_radius=0.23), "small.tir")
    (folder / "car.toml").write_text(SCENARIO)
    never_runs = ("simulate", "car.toml", "--out", "o.csv", "--set", "duration=1e12")
    _, said = jaxveh(*never_runs, "--tire", "small.tir")
    assert "is 0.32 m, but its tire's is 0.23 m" in said
    _, said = jaxveh(*never_runs, "--tire", "small.tir", "--tire-dimensions")
    assert "its tire's" not in said and "limited to" in said
