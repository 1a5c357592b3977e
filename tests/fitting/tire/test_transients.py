"""Synthetic transient runs, integrated in time from known relaxation lengths."""

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import odeint

import jaxveh as jv
import jaxveh_fitting as jvf
from jaxveh_fitting.tire.relaxation import relaxed
from jaxveh_fitting.tire.transients import Transient

T = np.arange(0, 8, 0.01)
DEGREE = np.radians(1)


def run(slip, speed, length=0.4, load=3000.0, force="fy", noise=0.003, start=None, seed=0):
    slip, speed = slip + 0 * T, speed + 0 * T

    def rate(felt, t):
        return np.interp(t, T, speed) * (np.interp(t, T, slip) - felt) / length

    felt = odeint(rate, slip[0] if start is None else start, T, hmax=0.05, atol=1e-7)[:, 0]
    grip = np.sin(1.4 * np.arctan(12 * felt)) + 0.01
    grip += noise * np.random.default_rng(seed).normal(size=len(T))
    pair = (
        {"alpha": slip, "fy": -load * grip} if force == "fy" else {"kappa": slip, "fx": load * grip}
    )
    return pd.DataFrame({"t": T, "vx": speed, "fz": load, **pair})


STEERED_AT_REST = {"slip": DEGREE * (T > 1), "speed": np.clip(T - 2, 0, 0.9)}
RUNS = {
    "steered at rest": STEERED_AT_REST,
    "recorded once steered": {"slip": 2 * DEGREE, "speed": 0.9, "start": 0.0},
    "steps both ways": {"slip": DEGREE * np.sign(np.sin(T)), "speed": 2.0},
    "sine into saturation": {"slip": 8 * DEGREE * np.sin(2 * T), "speed": 3.0},
    "slip ratio": {"slip": 0.02 * np.sin(6 * T), "speed": 3.0, "force": "fx"},
}


@pytest.mark.parametrize("length", [0.2, 0.7])
@pytest.mark.parametrize("name", RUNS)
def test_a_known_length_is_found(name, length):
    (found,) = jvf.read_rig(run(**RUNS[name], length=length)).transients
    assert (found.force, found.load) == (RUNS[name].get("force", "fy"), 3000)
    assert found.length == pytest.approx(length, rel=0.04)
    assert abs(found.length - length) < 2 * found.error


def test_a_distance_serves_in_place_of_time_and_speed():
    data = run(**RUNS["steps both ways"]).drop(columns=["t", "vx"]).assign(distance=2 * T)
    assert jvf.read_rig(data).transients[0].length == pytest.approx(0.4, rel=0.04)


@pytest.mark.parametrize(
    "data",
    [
        lambda: run(DEGREE * (T - 4) / 2, 2.0),
        lambda: run(6 * DEGREE, 0.9, start=0.0),
        lambda: run(5 * DEGREE * np.sin(T), 20.0),
        lambda: run(2 * DEGREE * np.sin(T), 2.0, length=1e-3),
        lambda: run(**STEERED_AT_REST, noise=0.2),
        lambda: run(DEGREE, 2.0).assign(fy=-800 - 10 * (1 - np.exp(-T))),
        lambda: run(**STEERED_AT_REST).drop(columns="vx"),
    ],
    ids=[
        "one ramp",
        "one step past the peak",
        "too fast",
        "no lag",
        "noisy",
        "warming up",
        "no speed",
    ],
)
def test_a_run_that_cannot_tell_gives_no_length(data):
    assert jvf.read_rig(data()).transients == ()


def test_the_measured_sweeps_are_too_fast_to_tell(reference_data):
    for name in ("cornering", "drivebrake"):
        assert jvf.read_rig(reference_data / f"tire-rig/{name}.mat").transients == ()


def test_rows_that_still_relax_stay_out_of_the_steady_fit():
    rig = jvf.read_rig(run(**STEERED_AT_REST, noise=0))
    assert rig.files[0].left_out["still relaxing"] > 100
    assert np.ptp(rig.columns["fy"]) < 0.05 * np.abs(rig.columns["fy"]).max()


@pytest.mark.parametrize("model", [jv.MagicFormula52, jv.MagicFormula61])
def test_a_magic_formula_follows_a_carcass_of_one_stiffness(model):
    tire, contact = model(pkx2=-2.0, pkx3=0.2), jv.Contact(fz=np.array([1500.0, 4000.0, 7000.0]))
    lengths = np.array(tire.stiffnesses(contact)) / np.array([[3e5], [1e5]])
    runs = [
        Transient(force, load, length, 0.01)
        for force, row in zip(("fx", "fy"), lengths, strict=True)
        for load, length in zip(contact.fz, row, strict=True)
    ]
    found = relaxed(tire, runs, ())
    np.testing.assert_allclose(found.tire.relaxation_lengths(contact), lengths, rtol=1e-9)
    assert "in 3 transient runs at 1,500 to 7,000 N." in found.notes[1]
    held = relaxed(tire, runs, ["relaxation_y"]).tire
    np.testing.assert_array_equal(held.relaxation_lengths(contact)[1], 0.5)


def test_a_fit_takes_the_lengths_and_the_caveats_of_its_files():
    sweeps = jvf.synthetic_rig(jv.presets.touring(), held_alphas=(), cambers=[0.0], points=41)
    steps = run(**STEERED_AT_REST, length=0.7).assign(loaded_radius=0.25)
    with pytest.warns(jv.TrustWarning, match="different tires"):
        rig = jvf.read_rig([sweeps.drop(columns="mz [N m]").assign(loaded_radius=0.3), steps])
    fit = jvf.fit_tire(rig, "pac89", starts=2, resamples=0, progress=False)
    assert rig.caveats[0] in fit.tire.caveats
    assert fit.tire.relaxation_y == pytest.approx(0.7, rel=0.04)
    assert fit.estimates["relaxation_y"].origin == "fitted to transient runs"
    assert fit.estimates["relaxation_x"].origin == "not fitted: no run shows the lag of Fx"
