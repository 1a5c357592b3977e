import io

import jax
import numpy as np
import pandas as pd
import pytest

import jaxveh as jv
from jaxveh.batch.results import SweepResult
from jaxveh.batch.sampling import Uniform
from jaxveh.batch.study import Study
from tests.own_models import wearing

MASS = Uniform(low=500.0, high=1500.0)


@pytest.fixture(scope="module")
def result(puck):
    return Study(
        puck,
        vary={"mass": MASS, "damping": [300.0, 600.0, 900.0], "runaway": [0.0, 1e4]},
        metrics={"final_vx": "final_vx", "late": lambda run: run.vx[-1] / (run.vx[-1] > 5)},
        count=600,
        series=["x", "vx"],
        gradients=["mass", "tire.push"],
    ).run(chunk=256)


def test_metrics_series_and_gradients_equal_the_closed_form(result, puck_speed):
    good = result.table[result.table["ok"]]
    mass, damping = good["mass"].to_numpy(), good["damping"].to_numpy()
    np.testing.assert_allclose(good["final_vx"], puck_speed(mass, damping), 1e-7)
    by_mass, by_force = jax.vmap(jax.grad(puck_speed, (0, 2)))(mass, damping, 0 * mass + 1000)
    np.testing.assert_allclose(good["d(final_vx)/d(mass)"], by_mass, 1e-6)
    np.testing.assert_allclose(good["d(final_vx)/d(tire.push)"], by_force, 1e-6)
    halfway = result.series["vx"].sel(t=0.5, vehicle=good.index)
    np.testing.assert_allclose(halfway, puck_speed(mass, damping, t=0.5), 1e-7)
    assert halfway.attrs["units"] == "m/s"
    assert result.summary["units"]["d(final_vx)/d(mass)"] == "(m/s)/(kg)"


def test_failures_events_and_undefined_metrics_are_kept_apart(result):
    table, summary = result.table, result.summary
    assert (table["ok"] == (table["runaway"] == 0)).all()
    failed, good = table[~table["ok"]], table[table["ok"]]
    assert failed[["final_vx", "d(final_vx)/d(mass)"]].isna().all(axis=None)
    assert failed["diverged_time"].between(0, 1).all()
    stalled = good["final_vx"] < 5
    assert (good["stalled_time"].notna() == stalled).all()
    assert (good["d(late)/d(mass)"].isna() == stalled).all()
    assert summary["undefined"] == {"final_vx": 0, "late": stalled.sum()} and stalled.any()
    assert (summary["vehicles"], summary["failed"], summary["vehicle_seconds"]) == (600, 300, 600)


def test_every_plot_draws_the_good_vehicles(result):
    figures = [
        result.plot(),
        fan := result.plot_fan("vx"),
        result.plot_fan(against="x"),
        result.plot_sensitivities(),
        cells := result.plot_map("mass", "damping", "stalled", "late"),
    ]
    for figure in figures:
        figure.savefig(io.BytesIO(), format="png", dpi=20)
    assert fan.axes[0].lines[0].get_ydata()[-1] == pytest.approx(result.table["final_vx"].median())
    shares = cells.axes[0].collections[0].get_array()
    assert shares.shape[0] == 3 and shares[0].max() == 0 and shares[2, 0] == 1
    with pytest.raises(jv.InputError, match="did you mean damping"):
        result.plot_map("mass", "dampng")


def test_intervals_by_a_listed_parameter(result):
    medians = result.interval(by="damping").xs("final_vx", level="metric")["median"]
    expected = result.table.groupby("damping")["final_vx"].median()
    np.testing.assert_allclose(medians[expected.index].astype(float), expected)


def test_a_fan_leaves_out_a_vehicle_once_it_has_rolled_over():
    block = {"ok": np.ones(2, bool), "rollover_time": np.array([0.6, np.nan])}
    block |= {"/duration": np.ones(2), "/series/roll": np.array([[0, 1, 1.0], [0, 0.2, 0.1]])}
    fan = SweepResult.of(block, {"series": ["roll"], "units": {"roll": "rad"}}).plot_fan()
    np.testing.assert_allclose(fan.axes[0].lines[0].get_ydata(), [0, 0.6, 0.1])


def test_sensitivities_equal_the_ishigami_function_s_indices():
    a, b, c = np.random.default_rng(0).uniform(-np.pi, np.pi, (3, 20_000))
    y = np.sin(a) + 7 * np.sin(b) ** 2 + 0.1 * c**4 * np.sin(a)
    table = pd.DataFrame({"a": a, "b": b, "c": c, "y": y, "ok": True})
    result = SweepResult(table, None, {"parameters": [*"abc"], "metrics": ["y"]})
    np.testing.assert_allclose(result.sensitivities()["y"], [0.3139, 0.4424, 0], atol=0.015)


def test_tires_of_several_types_run_in_one_table_with_their_caveats(puck, tire_types, puck_speed):
    pusher, puller = tire_types
    tires = {"a": pusher(push=2e3), "b": puller(caveats=["Fx is assumed."]), "c": pusher(push=3e3)}
    vary = {"tire": tires, "tire.grip_scale": Uniform(low=0.5, high=1.0)}
    with pytest.warns(jv.TrustWarning, match="Fx is assumed"):
        result = Study(puck, vary=vary, metrics=["final_vx"], count=50).run(chunk=8)
    table = result.table
    force = table["tire"].map({"a": 2e3, "b": -1e3, "c": 3e3}) * table["tire.grip_scale"]
    np.testing.assert_allclose(table["final_vx"], puck_speed(force=force.to_numpy()), 1e-7)
    assert result.summary["caveats"] == ["Fx is assumed."]
    result.plot_map("tire", "tire.grip_scale").savefig(io.BytesIO(), format="png", dpi=20)


def test_an_ensemble_becomes_an_interval(puck, puck_speed):
    ensemble = {"push": np.linspace(0, 2000, 101), "grip_scale": np.full(101, 0.5)}
    result = Study(puck, vary={"*tire": ensemble}, metrics=["final_vx"]).run()
    assert result.table["*tire"].tolist() == list(range(101))
    interval = result.interval(0.9).loc["final_vx", ["low", "median", "high"]].to_numpy(float)
    np.testing.assert_allclose(interval, puck_speed(force=np.array([50.0, 500, 950])), 1e-7)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": []}, "at least one metric"),
        ({"metrics": ["final_vz"]}, "final_vz|'vz'"),
        ({"metrics": {"all": lambda run: run.vx}}, "must be one number"),
        ({"metrics": {"mass": "final_vx"}}, "two columns would be named 'mass'"),
        ({"cases": "cases.csv"}, "give a DataFrame"),
        ({"series": ["speed"]}, "unknown output 'speed'"),
        ({"gradients": ["step"]}, "step is not a single number"),
        ({"gradients": ["lag.steer"]}, "no gradient"),
        ({"series": ["vx"], "vary": {"duration": [1.0, 2.0]}}, "one duration"),
        ({"series": ["x", "vx", "ax"], "count": 10**8}, r"need [\d.]+ GB of memory.*write_sweep"),
    ],
)
def test_bad_studies_are_refused_before_they_run(puck, options, message, monkeypatch):
    monkeypatch.setattr("jaxveh.batch.study.free_memory", lambda: 16e9)
    with pytest.raises(jv.InputError, match=message):
        Study(puck, **({"vary": {"mass": MASS}, "metrics": ["final_vx"]} | options)).run()


def test_a_wrapped_tire_with_caveats_is_swept_and_warned_of():
    car = wearing(jv.replace(jv.LightSingleTrack(), {"*.tire.caveats": ["assumed"]}))
    scenario = jv.Scenario(vehicle=car, maneuver=jv.StepSteer(angle=0.02), duration=1.5, step=0.02)
    study = jv.Study(scenario, vary={"*.tire.life": [1e4, 2e4]}, metrics=["final_wear_fl"])
    with pytest.warns(jv.TrustWarning, match="assumed"):
        short, long = study.run(progress=False).table["final_wear_fl"]
    assert long > 0 and short == pytest.approx(2 * long, rel=0.01)
