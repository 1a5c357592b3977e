import jax
import pytest

import jaxveh as jv
from tests.own_models import Wearing, three_wheeler

EXTRAS = "[VERTICAL]\nVERTICAL_DAMPING = 300\n"
TIRE = jv.MagicFormula61(unloaded_radius=0.26, vertical_stiffness=1e5, fnomin=3e3, extras=EXTRAS)
VEHICLES = {
    "full car": jv.presets.sedan,
    "single track": jv.SingleTrack,
    "three wheels": three_wheeler,
    "wrapped": lambda: jv.VehicleWrapper(wrapped=jv.presets.sedan()),
}


def values(axle):
    return [float(each) for each in (axle.wheel.radius, axle.tire_rate, axle.tire_damping)]


@pytest.mark.parametrize("tire", [TIRE, Wearing(wrapped=TIRE)], ids=["plain", "wrapped tire"])
@pytest.mark.parametrize("name", VEHICLES)
def test_a_mismatch_is_pointed_out_until_the_dimensions_are_taken(name, tire):
    car = jv.replace(VEHICLES[name](), {"*.tire": tire})
    assert "but its tire's is 0.25 m" in jv.implausible(car)[0]
    car = jv.with_tire_dimensions(car)
    assert [car.front.wheel.radius, car.rear.wheel.radius] == pytest.approx([0.25, 0.25])
    assert jv.implausible(car) == []


def test_a_run_warns_and_the_gradient_reaches_the_tire():
    car = jv.replace(jv.presets.sedan(), {"rear.tire": TIRE})
    with pytest.warns(jv.TrustWarning) as caught:
        jax.eval_shape(lambda: jv.simulate(car, jv.OpenLoop(speed=10.0), duration=0.1))
    assert "rear.tire_rate is 240,000 N/m, but its tire's is 100,000" in str(caught[1].message)
    slopes = jax.grad(lambda car: jv.with_tire_dimensions(car).rear.wheel.radius)(car).rear.tire
    assert (slopes.unloaded_radius, slopes.vertical_stiffness) == pytest.approx((1, 1e-7))


def test_what_a_file_or_a_setting_spells_out_wins(tmp_path):
    jv.save(TIRE, tmp_path / "small.tir")
    (path := tmp_path / "run.toml").write_text(
        "duration = 1\nmaneuver.type = 'OpenLoop'\n[vehicle]\nbase = 'sedan'\n"
        "front = { tire = 'small.tir', tire_rate = 1.1e5, tire_dimensions = true }\n"
    )
    car = jv.read_scenario(path).vehicle
    assert values(car.front) == pytest.approx([0.25, 1.1e5, 300])
    assert values(car.rear) == values(jv.presets.sedan().rear)
    settings = {"*.tire": str(tmp_path / "small.tir"), "tire_dimensions": True}
    car = jv.read_scenario(path, settings | {"rear.wheel.radius": 0.24}).vehicle
    assert values(car.rear) == pytest.approx([0.24, 1e5, 300])


@pytest.mark.parametrize("tire", [jv.Pacejka89(), jv.MagicFormula52()], ids=["none", "default"])
def test_a_tire_without_dimensions_is_refused_and_draws_no_warning(tire):
    car = jv.replace(jv.presets.sedan(), {"*.tire": tire, "*.wheel.radius": 0.4})
    assert jv.implausible(car) == []
    with pytest.raises(jv.InputError, match="no tire here states its dimensions"):
        jv.with_tire_dimensions(car)
