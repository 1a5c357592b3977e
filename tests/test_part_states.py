"""States, controls and outputs that parts declare, and wrappers that add them."""

import dataclasses
from typing import ClassVar

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxveh as jv
from tests.own_models import SemiActive, Wearing, semi_active, three_wheeler, wearing

ROAD_VEHICLES = [
    jv.LongitudinalBody(),
    jv.LightSingleTrack(),
    jv.SingleTrack(),
    jv.PlanarVehicle(),
    jv.FullCar(),
]
VEHICLES = [*ROAD_VEHICLES, jv.SixDofBody()]
TIRES = [
    *(jv.LinearTire(), jv.FrictionEllipse(), jv.SimpleMagicFormula(), jv.Pacejka89()),
    *(jv.MagicFormula52(), jv.MagicFormula61(), jv.MagicFormula62()),
]
LAUNCH = jv.OpenLoop(speed=10.0, drive=jv.Step(final=900.0, start=0.1))


def each(name, models):
    return pytest.mark.parametrize(name, models, ids=lambda model: type(model).__name__)


class Battery(jv.AbstractDriveline):
    energy: float = jv.state(1e6, "J", (0.0, 1e8), slow=True)

    def __call__(self, torques, spins):
        return [jnp.where(self.energy > 0, torque, 0.0) for torque in torques]

    def state_rates(self, torques, spins):
        return {"energy": -jnp.stack(torques) @ jnp.stack(spins)}


class TwoSpeed(jv.AbstractDriveline):
    shift_spin: float = jv.param(40.0, "rad/s")
    gear: float = jv.state(1.0, "", (1.0, 2.0), slow=True)

    def __call__(self, torques, spins):
        return [torque / self.gear for torque in torques]

    def state_jumps(self, torques, spins):
        return {"gear": jnp.where(spins[0] > self.shift_spin, 2.0, self.gear)}


class HotBrakes(jv.VehicleWrapper):
    brake_temperature: float = jv.state(300.0, "K", slow=True)
    output_units: ClassVar = {"brake_power": "W"}

    def outputs(self, controls, outputs):
        return {"brake_power": controls.brake * outputs["vx"] / self.front.wheel.radius}

    def state_rates(self, controls, outputs):
        return {"brake_temperature": outputs["brake_power"] / 2e4}


class Creeping(jv.AbstractSpring):
    creep: float = jv.state(0.0, "m", slow=True)

    def __call__(self, compression):
        return 3e4 * (compression - self.creep)

    def state_rates(self, compression):
        return {"creep": 1e-3}


@each("car", ROAD_VEHICLES)
def test_a_battery_gives_every_road_vehicle_its_work(car):
    car = jv.replace(car, {"driveline": Battery()})
    run = jv.simulate(car, jv.OpenLoop(speed=10.0, drive=900.0), duration=1.0)
    work = 900.0 * run.x[-1] / car.front.wheel.radius
    assert 1e6 - run.energy[-1] == pytest.approx(float(work), rel=0.03)  # The tires slip a little.


def test_a_state_stops_at_its_bound_and_its_start_is_a_parameter():
    car = jv.LongitudinalBody(driveline=Battery(energy="10 kJ"))
    run = jv.simulate(car, LAUNCH, duration=1.0)
    assert (run.energy[0], run.energy[-1], run.energy.min()) == (1e4, 0.0, 0.0)
    assert run.ax[20] > 1 > 0 > run.ax[-1]
    with pytest.raises(jv.InputError, match="energy must be between 0 and"):
        Battery(energy=-1.0)


def test_a_state_jumps_between_ticks_and_chained_steps_agree():
    car = jv.LongitudinalBody(driveline=TwoSpeed())
    run = jv.simulate(car, LAUNCH, duration=3.0)
    shifted = run.vx > 40.0 * car.front.wheel.radius
    assert 0 < shifted.sum() < len(shifted)
    assert abs(np.argmax(run.gear == 2) - np.argmax(shifted)) <= 1
    assert set(np.asarray(run.gear)) == {1.0, 2.0}
    state = jv.initial_state(car, LAUNCH)
    for t in run.t[:-1]:
        state = jv.step(car, state, LAUNCH, t=t, interval=0.01)
    assert state.parts["gear"] == 2
    assert car.motion(state).vx == pytest.approx(float(run.vx[-1]), rel=1e-12)


def test_jumps_do_not_wait_for_a_sample_under_an_adaptive_solver():
    car = jv.LongitudinalBody(driveline=TwoSpeed())
    adaptive = {"solver": diffrax.Tsit5(), "stepsize_controller": diffrax.PIDController(1e-8, 1e-8)}
    sparse = jv.simulate(car, LAUNCH, duration=3.0, interval=3.0, **adaptive)
    assert sparse.vx[-1] == pytest.approx(
        float(jv.simulate(car, LAUNCH, duration=3.0).vx[-1]), rel=1e-4
    )


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.filterwarnings("error")
def test_a_gradient_across_jumps_warns_and_a_run_does_not(plain):
    def speed(mass):
        car = jv.LongitudinalBody(mass=mass, driveline=TwoSpeed())
        return jv.simulate(car, LAUNCH, duration=0.5).vx[-1]

    with jv.plain_jax(plain):
        difference = float(speed(1501.0) - speed(1499.0)) / 2
        with pytest.warns(jv.TrustWarning, match="times of its jumps"):
            assert jax.grad(speed)(1500.0) == pytest.approx(difference, rel=1e-5)  # None came.


@pytest.mark.parametrize("pace", ["force", "vehicle_speed", "acceleration"])
def test_a_driveline_with_states_is_not_bypassed(pace):
    with pytest.raises(jv.InputError, match=f"prescribed {pace} bypasses a Battery"):
        jv.simulate(
            jv.LongitudinalBody(driveline=Battery()), jv.OpenLoop(**{pace: 1.0}), duration=1.0
        )


def test_extra_controls_go_with_a_prescribed_speed():
    class Filter(jv.VehicleWrapper):
        target: float = jv.control()
        level: float = jv.state()

        def state_rates(self, controls, outputs):
            return {"level": self.target}

    car, held = (
        Filter(wrapped=jv.LongitudinalBody()),
        jv.Controls(vehicle_speed=9.0, extra={"target": 2.0}),
    )
    state = jv.step(car, jv.initial_state(car, held), held, interval=0.5)
    assert state.parts["level"] == pytest.approx(1.0)


def test_a_wrapper_may_replace_what_parts_with_states_have():
    class Firm(jv.VehicleWrapper):
        def __call__(self, state, controls, road):
            return jv.replace(self.wrapped, {"*.damper.command": 2.0})(state, controls, road)

    car = Firm(wrapped=semi_active())
    rate, _ = jax.jit(jv.derivative)(car, jv.initial_state(car, LAUNCH), LAUNCH)
    assert rate.parts["current_rl"] == pytest.approx((2.0 - 0.5) / 0.02)


@pytest.mark.parametrize("model", [jv.LongitudinalBody, jv.SingleTrack, jv.PlanarVehicle])
def test_no_model_of_four_wheels_is_derived_from_three(model):
    with pytest.raises(jv.InputError, match=r"only from four wheels.*fl, fr, r"):
        model.derived_from(three_wheeler())


def test_a_run_goes_on_from_the_states_that_another_ended_with():
    car = jv.LongitudinalBody(driveline=Battery())
    first = jv.simulate(car, LAUNCH, duration=1.0)
    assert (
        jv.simulate(car, LAUNCH, duration=1.0, start=first.final_state).energy[0]
        == first.energy[-1]
    )


def test_a_spring_that_creeps_lowers_the_car():
    car = jv.replace(jv.FullCar(), {"*.spring": Creeping(), "*.motion_ratio": 1.0})
    run = jv.simulate(car, jv.OpenLoop(), duration=5.0)
    assert run.creep_rl[-1] == pytest.approx(5e-3)
    assert run.z[0] - run.z[-1] == pytest.approx(5e-3, rel=0.03)


def test_units_are_declared_and_not_guessed():
    car = HotBrakes(wrapped=wearing())
    run = jv.simulate(car, jv.OpenLoop(speed=20.0, brake=2000.0), duration=1.0)
    units = dict(run.units)
    names = "brake_temperature", "brake_power", "brake_fl", "sliding_power_rr", "wear_fl"
    assert [units[name] for name in names] == ["K", "W", "N m", "W", ""]
    heat = np.trapezoid(run.brake_power, run.t)
    assert run.brake_temperature[-1] == pytest.approx(float(300 + heat / 2e4), rel=1e-6)
    assert jv.PlanarVehicle().units_of(["brake_temperature"]) == {"brake_temperature": ""}


@each("car", VEHICLES)
def test_a_wrapper_around_every_vehicle_changes_nothing(car):
    car = jv.replace(car, {"lag": jv.ActuatorLag(drive=0.2)})
    driver = jv.OpenLoop() if isinstance(car, jv.SixDofBody) else LAUNCH
    twice = jv.VehicleWrapper(wrapped=jv.VehicleWrapper(wrapped=car))

    state = jv.initial_state(car, driver)
    assert jax.tree.all(jax.tree.map(np.array_equal, jv.initial_state(twice, driver), state))
    rates = [jv.derivative(vehicle, state, driver, t=0.5) for vehicle in (car, twice)]
    assert jax.tree.all(jax.tree.map(np.array_equal, *rates))
    outputs = rates[0][1]
    assert twice.units_of(outputs) == car.units_of(outputs)
    assert twice.events(outputs).keys() == car.events(outputs).keys()
    assert jv.replace(twice, {"mass": 1700.0}).unwrapped().mass == 1700.0


def test_a_wrapper_keeps_the_lag_and_a_vehicle_that_drops_it_is_warned_of():
    car = jv.LongitudinalBody(lag=jv.ActuatorLag(drive=0.3))
    run = jv.simulate(HotBrakes(wrapped=car), LAUNCH, duration=1.0)
    np.testing.assert_array_equal(run.vx, jv.simulate(car, LAUNCH, duration=1.0).vx)

    class Around(jv.AbstractVehicle):
        car: jv.AbstractVehicle
        initial_state = motion = __call__ = lambda self, *_: None

    with pytest.warns(jv.TrustWarning, match="leaves out the actuator lag"):
        Around(car=car)


@each("tire", TIRES)
def test_a_wrapper_around_every_tire_changes_nothing(tire):
    tire = jv.replace(tire, {"grip_scale": 0.8})
    wrapper = jv.TireWrapper(wrapped=tire)
    contact = jv.Contact(fz=3500.0, kappa=0.04, alpha=0.05, gamma=0.02, vx=20.0)
    for method in "__call__", "grip", "stiffnesses", "relaxation_lengths":
        inner, outer = (getattr(each, method)(contact) for each in (tire, wrapper))
        assert jax.tree.all(jax.tree.map(np.array_equal, inner, outer))
    assert wrapper.valid_ranges() == tire.valid_ranges()
    assert (wrapper.side, wrapper.grip_scale) == (tire.side, 0.8)


def test_a_car_without_such_parts_has_no_more_state():
    assert jv.initial_state(jv.FullCar(), LAUNCH).parts == {}


class Stuck(jv.VehicleWrapper):
    heat: float = jv.state()


class Misspelled(Stuck):
    def state_rates(self, controls, outputs):
        return {"heat": 0.0, "haet": 0.0}


class Unitless(HotBrakes):
    def outputs(self, controls, outputs):
        return super().outputs(controls, outputs) | {"wear": 0.0}


class Clashing(jv.VehicleWrapper):
    vx: float = jv.state()

    def state_rates(self, controls, outputs):
        return {"vx": 0.0}


class Commanding(jv.VehicleWrapper):
    def __call__(self, state, controls, road):
        return self.wrapped(state, dataclasses.replace(controls, extra={"command": 1.0}), road)


BODY = jv.LongitudinalBody()


@pytest.mark.parametrize(
    ("car", "extra", "message"),
    [
        (Stuck(wrapped=BODY), {}, "nothing changes `heat`.*state_rates"),
        (Misspelled(wrapped=BODY), {}, "no state `haet`.*jv.state"),
        (Unitless(wrapped=BODY), {}, "`wear`.*has no unit"),
        (Clashing(wrapped=BODY), {}, "`vx` has the name of an output"),
        (HotBrakes(wrapped=HotBrakes(wrapped=BODY)), {}, "two parts have.*brake_temperature"),
        (wearing(BODY), {}, "does not run a Wearing, whose `wear` would never change"),
        (Commanding(wrapped=BODY), {}, "command them from a driver"),
        (BODY, {"command": 1.0}, "no part of a LongitudinalBody takes the extra control"),
        (semi_active(), {"comand": 1.0}, "comand.*command"),
        (semi_active(), {"command": [1.0, 1.0]}, "command must be one number or 4"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_mistake_is_refused_with_its_cure(car, extra, message):
    with pytest.raises(jv.InputError, match=message):
        jv.simulate(car, jv.OpenLoop(speed=10.0, extra=extra), duration=0.1)


def test_each_axle_may_have_a_part_of_its_own():
    worn = Wearing(wrapped=jv.Pacejka89(), wear=0.5)
    car = jv.replace(jv.FullCar(), {"front.damper": SemiActive(), "rear.tire": worn})
    driver = jv.OpenLoop(speed=10.0, extra={"command": [1.0, 2.0]})
    rate, outputs = jv.derivative(car, jv.initial_state(car, driver), driver)
    assert set(rate.parts) == {"current_fl", "current_fr", "wear_rl", "wear_rr"}
    assert (rate.parts["current_fl"], rate.parts["current_fr"]) == (25.0, 75.0)
    assert outputs["wear_rr"] == 0.5


def test_a_sampled_controller_holds_an_extra_control():
    class Feedback(jv.AbstractAssist):
        def adjust(self, view, controls, state):
            command = view.part_states["current_fl"] + 0.25
            return dataclasses.replace(controls, extra={"command": command}), None

    driver = jv.Sampled(driver=Feedback(driver=jv.OpenLoop(speed=10.0)), period=0.3)
    run = jv.simulate(semi_active(), driver, duration=0.9)
    np.testing.assert_allclose(run.current_rr[::30], [0.5, 0.75, 1.0, 1.25], atol=1e-5)
