"""An argument of the wrong type gets an `InputError` that names it."""

import pytest

import jaxveh as jv
import jaxveh_fitting as jvf
from jaxveh.arguments import names_wrong_types
from tests.bicycle import Bicycle

CAR, STEER, TIRE = Bicycle(), jv.StepSteer(angle=0.02), jv.LinearTire()
SCENARIO = jv.Scenario(vehicle=CAR, maneuver=STEER, duration=0.1)
STUDY = {"scenario": SCENARIO, "vary": {"mass": [1500.0]}, "metrics": ["peak_yaw_rate"]}
SETUP = {"model": SCENARIO, "free": {"mass": (1400, 1600)}, "minimize": "peak_yaw_rate"}
RUN = {"vehicle": CAR, "driver": STEER, "duration": 0.1}

# Each function, arguments that it accepts, and those of them that are tried with wrong types.
CALLS = [
    (jv.simulate, RUN, "vehicle driver road duration step interval start solver adjoint"),
    (jv.trim, {"vehicle": CAR, "speed": 20.0}, "vehicle speed radius road"),
    (jv.initial_state, {"vehicle": CAR, "controls": jv.Controls()}, "vehicle road start"),
    (jv.calibrate, {"vehicle": CAR, "maneuver": STEER}, "vehicle road step"),
    (jv.measure, {"run": None, "vehicle": CAR, "maneuver": STEER}, "run"),
    (jv.replace, {"model": CAR, "changes": {}}, "changes"),
    (jv.load, {"source": "sedan"}, "source"),
    (jv.save, {"model": TIRE, "path": "tire.toml"}, "model path"),
    (jv.read_scenario, {"path": None}, "path"),
    (jv.read_study, {"path": None}, "path"),
    (jv.read_sweep, {"folder": None}, "folder"),
    (jv.Study, STUDY, "scenario vary series gradients seed"),
    (jv.optimize_setup, SETUP, "free minimize limits start steps"),
    (jv.plot_tires, {"tires": TIRE}, "loads panels gamma pressure max_kappa max_alpha"),
    (jv.plot_combined_slip, {"tires": TIRE}, "load alpha kappa"),
    (jv.plot_tire_trends, {"tires": TIRE}, "loads panels against gamma"),
    (jv.tire_characteristics, {"tire": TIRE, "fz": 4e3}, "tire fz"),
    (jvf.fit_tire, {"data": "rig.csv"}, "model fix bounds limits starts"),
    (jvf.synthetic_rig, {"tire": TIRE}, "loads points seed"),
]


@pytest.mark.parametrize("wrong", [jv.Spring, object()], ids=["class", "object"])
@pytest.mark.parametrize(
    ("function", "sound", "name"),
    [(f, sound, name) for f, sound, names in CALLS for name in names.split()],
    ids=lambda each: each if isinstance(each, str) else getattr(each, "__name__", ""),
)
def test_a_wrong_type_is_named(function, sound, name, wrong, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(jv.InputError, match=name):
        function(**sound | {name: wrong})


def test_a_failure_that_no_argument_explains_is_left_as_it_is():
    @names_wrong_types
    def halve(number: float, names: list[str] | None = None) -> float:
        return number / 2 + len(names)

    assert halve(3, "ab") == 3.5  # Whatever works is allowed.
    with pytest.raises(jv.InputError, match=r"number must be a number, not \[3\]"):
        halve([3], [])
    with pytest.raises(TypeError, match="has no len"):
        halve(3.0)


def test_simulate_and_a_scenario_hold_controls():
    held, start = jv.Controls(steer=0.02, drive=100.0), jv.Motion(vx=20.0)
    runs = [
        jv.simulate(CAR, driver, duration=0.1, start=start)
        for driver in (held, jv.OpenLoop(steer=0.02, drive=100.0))
    ]
    assert runs[0].yaw_rate[-1] == runs[1].yaw_rate[-1] > 0
    assert jv.Scenario(vehicle=CAR, maneuver=held, duration=0.1).maneuver.steer == 0.02
