import jax
import numpy as np
import pytest

import jaxveh as jv
from jaxveh.solve.system import System
from jaxveh.tires import rolling_resistance as rr
from jaxveh.tires.light import LinearTire
from jaxveh.tires.magic_formula import MagicFormula61
from jaxveh.vehicles.longitudinal import LongitudinalBody
from jaxveh.vehicles.single_track import LightSingleTrack, SingleTrack

AT_20_M_S_AND_4_KN = {
    rr.ConstantCoefficient: 40.0,
    rr.CoefficientTable: 60.0,
    rr.CoefficientPolynomial: 89.536,
    rr.ConstantForce: 0.0,
    rr.ForceTable: 100.0,
    rr.ForcePolynomial: 91.184,
    rr.J2452: 89.536,
}
every_form = pytest.mark.parametrize("form", AT_20_M_S_AND_4_KN)


@every_form
def test_worked_values_and_lost_power(form):
    force = AT_20_M_S_AND_4_KN[form]
    assert [form()(20.0, 4000.0), -form()(-20.0, 4000.0)] == pytest.approx([force, force])
    assert form().lost_power(-20.0, 4000.0) == pytest.approx(20 * force)


@every_form
@pytest.mark.parametrize(("speed", "load"), [(0.0, 4000.0), (20.0, 0.0), (20.0, -50.0)])
def test_no_force_and_finite_gradients_at_rest_or_unloaded(form, speed, load):
    force, gradient = jax.value_and_grad(form.__call__, (0, 1, 2))(form(), speed, load)
    assert force == 0 and all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(gradient))


@every_form
def test_every_form_can_be_fitted(form):
    def force(model):
        return model(0.1, 4000.0)

    model = jax.tree.map(lambda value: value + 0.01, form())
    ahead, behind = (jax.tree.map(lambda v, d=d: v + d, model) for d in (1e-7, -1e-7))
    slope = sum(leaf.sum() for leaf in jax.tree.leaves(jax.grad(force)(model)))
    assert (force(ahead) - force(behind)) / 2e-7 / slope == pytest.approx(1, rel=1e-6)


def test_the_force_builds_up_over_the_threshold_speed():
    assert rr.ConstantForce(force=80)(0.02, 1.0) == pytest.approx(80 * np.tanh(0.8))


def test_a_table_starts_from_zero_at_rest_and_holds_its_last_value():
    table = rr.ForceTable(speeds=[36, 72], forces=[50, 100])
    assert [table(speed, 1.0) for speed in (5.0, 15.0, 40.0)] == pytest.approx([25, 75, 100])


def test_polynomials_have_any_degree_and_j2452_its_exponents():
    assert rr.ForcePolynomial(coefficients=[1, 0, 0, 0, 2])(10 / 3.6, 1.0) == pytest.approx(20_001)
    model = rr.J2452(pressure_exponent=-0.4, load_exponent=0.9)
    assert model(20.0, 4000.0) == pytest.approx(250**-0.4 * 4000**0.9 * 89.536 / 4000)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"speeds": [0, 1, 2]}, "one entry for each"),
        ({"speeds": [], "forces": []}, "one entry for each"),
        ({"speeds": [5, 5]}, "must increase"),
        ({"forces": [5, -5]}, "zero or positive"),
    ],
)
def test_bad_tables_are_refused(table, message):
    with pytest.raises(jv.InputError, match=message):
        rr.ForceTable(**table)


def coasting(vehicle, changes):
    car = jv.replace(vehicle(), {"aerodynamics.drag_coefficient": 0.0} | changes)
    system = System(car, jv.OpenLoop(speed=20.0), jv.Road())
    return system(0.0, system.initial_state())


@every_form
@pytest.mark.parametrize(
    "vehicle", [jv.PlanarVehicle, SingleTrack, LightSingleTrack, LongitudinalBody]
)
def test_every_form_slows_every_vehicle(form, vehicle):
    changes = {"mass": 16_000 / 9.81, "*.distance": 1.35, "height": 0.0, "*.tire": LinearTire()}
    changes |= {"*.wheel.inertia": 1e-6, "*.wheel.rolling_resistance": form()}
    _, outputs = coasting(vehicle, changes)
    force = 4 * AT_20_M_S_AND_4_KN[form]
    assert outputs["ax"] == pytest.approx(-force / changes["mass"], abs=1e-7)
    assert outputs["rolling_power"] == pytest.approx(20 * force)


@pytest.mark.parametrize(("model", "force"), [(None, 0.02 * 1540 * 9.81), (rr.ForceTable(), 400)])
def test_a_wheel_uses_its_model_or_its_tires_moment_and_never_both(model, force):
    tire = MagicFormula61(qsy1=0.02, qsy7=1.0, qsy3=0.0, qsy4=0.0)
    rate, outputs = coasting(SingleTrack, {"*.tire": tire, "*.wheel.rolling_resistance": model})
    on_wheels = sum(2 * 1.2 * wheel.spin / 0.32 for wheel in rate.vehicle.wheels)
    assert 1540 * outputs["ax"] + on_wheels == pytest.approx(-force)
