"""A user's own part, tire and vehicle work wherever the built-in ones do."""

import dataclasses

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.linalg import expm

import jaxveh as jv
import jaxveh_fitting as jvf
from tests.own_models import SemiActive, Skyhook, semi_active, three_wheeler, wearing

STEER = jv.Sine(amplitude=0.04, frequency=0.7)
WEAVE = jv.OpenLoop(speed=18.0, steer=STEER, drive=150.0)
HARDER = jv.replace(WEAVE, {"steer.amplitude": 0.1})

# Each with a driver, a parameter of its own, and an output that depends on that.
OWN = {
    "damper": (semi_active(), Skyhook(driver=WEAVE), "front.damper.gain", "roll"),
    "tire": (jv.replace(wearing(), {"*.tire.life": 2e4}), HARDER, "front.tire.fade", "yaw_rate"),
    "three wheels": (three_wheeler(), WEAVE, "yaw_inertia", "yaw_rate"),
}
DURATION = 2.0


@pytest.fixture(scope="module", params=OWN)
def own(request):
    return OWN[request.param]


def value_of(car, name):
    return float(jv.parameters(car)[name])


def drive(own, value):
    car, driver, name, _ = own
    return jv.simulate(jv.replace(car, {name: value}), driver, duration=DURATION)


def test_it_runs_as_one_kernel_that_agrees_with_plain_jax(own):
    car, driver, name, _ = own
    assert jv.explain(jv.simulate, car, driver, duration=DURATION).path == "kernel"
    run = drive(own, value_of(car, name))
    with jv.plain_jax():
        plain = drive(own, value_of(car, name))
    assert run.ok
    for output, series in run.outputs.items():
        np.testing.assert_allclose(series, plain[output], rtol=1e-7, atol=1e-7, err_msg=output)


def test_its_gradient_is_the_finite_difference(own):
    car, _, name, output = own
    value = value_of(car, name)

    def loss(value):
        return jnp.mean(drive(own, value)[output] ** 2)

    difference = (loss(1.0001 * value) - loss(0.9999 * value)) / (0.0002 * value)
    assert abs(difference) * value > 1e-3 * loss(value)
    assert jax.grad(loss)(value) == pytest.approx(float(difference), rel=1e-4)


def test_a_sweep_gives_what_single_runs_do(own):
    car, driver, name, output = own
    values = value_of(car, name) * np.array([0.5, 1.0, 2.0])
    scenario = jv.Scenario(vehicle=car, maneuver=driver, duration=DURATION)
    table = (
        jv.Study(scenario, vary={name: values}, metrics=[f"max_{output}"]).run(progress=False).table
    )
    singly = [drive(own, value)[output].max() for value in values]
    assert len(set(map(float, singly))) == 3
    np.testing.assert_allclose(table[f"max_{output}"], singly, rtol=1e-9)


def test_a_maneuver_settles_in_the_turn_that_trim_finds(own):
    car, maneuver = own[0], jv.StepSteer(speed=18.0, angle=0.02)
    if isinstance(own[1], Skyhook):
        maneuver = Skyhook(driver=maneuver)
    if "front.tire.life" in jv.parameters(car):
        car = jv.replace(car, {"*.tire.life": 1e12, "*.tire.wear": 0.4})
    run = jv.simulate(car, maneuver, duration=12.0)
    gain = jv.measure(run, car, maneuver)["yaw_rate_gain"]
    turn = jv.trim(car, run.vx[-1], jnp.hypot(run.vx[-1], run.vy[-1]) / run.yaw_rate[-1])
    assert turn.ok
    assert turn.controls.steer == pytest.approx(0.02, rel=1e-3)
    assert gain == pytest.approx(float(turn.outputs["yaw_rate"] / 0.02), rel=2e-3)


def test_its_linear_model_predicts_a_small_step(own):
    car, _, _, output = own
    straight, small = jv.trim(car, 18.0), 1e-5
    model = jv.linearize(car, straight.state, straight.controls, inputs=["steer"], outputs=[output])
    assert set(straight.state.parts) <= {name.rpartition(".")[2] for name in model.states}
    size = len(model.states)
    flow = expm(DURATION * np.block([[model.A, model.B], [np.zeros((1, size + 1))]]))
    predicted = (model.C @ flow[:size, size] + model.D[:, 0]).item() * small
    driver = jv.OpenLoop(steer=straight.controls.steer + small, drive=straight.controls.drive)
    run = jv.simulate(car, driver, duration=DURATION, start=straight.state)
    assert run[output][-1] - run[output][0] == pytest.approx(float(predicted), rel=5e-3)


def test_a_fit_recovers_its_parameter(own):
    car, _, name, output = own
    true = value_of(car, name)
    log = drive(own, true)
    fit = jvf.fit_vehicle(
        jv.replace(car, {name: 1.6 * true}),
        log,
        free={name: (0.3 * true, 3 * true)},
        match=[output],
        starts=1,
        resamples=0,
        progress=False,
    )
    assert value_of(fit.vehicle, name) == pytest.approx(true, rel=0.02)


def test_it_saves_and_loads(own, tmp_path):
    car, driver, _, _ = own
    for model in car, driver:
        jv.save(model, tmp_path / "model.toml")
        loaded = jv.load(tmp_path / "model.toml")
        assert eqx.tree_equal(loaded, model)


def test_a_parameter_of_ones_own_loads_as_a_signal(tmp_path):
    damper = SemiActive(command=jv.Step(final=1.0))
    jv.save(damper, tmp_path / "damper.toml")
    assert eqx.tree_equal(jv.load(tmp_path / "damper.toml"), damper)


def test_a_lagging_current_is_the_closed_form():
    driver = jv.OpenLoop(speed=10.0, extra={"command": 1.5, "command_rr": 9.0})
    run = jv.simulate(semi_active(), driver, duration=0.2, step=0.001)
    rise = 1 - np.exp(-run.t / 0.02)
    np.testing.assert_allclose(run.current_fl, 0.5 + rise, rtol=1e-6)
    np.testing.assert_allclose(run.current_rr, 0.5 + 1.5 * rise, rtol=1e-6)  # Clipped to 2 A.
    assert dict(run.units)["current_fl"] == dict(run.units)["command_fl"] == "A"
    assert (run.command_fl[0], run.command_rr[0]) == (1.5, 2.0)


def test_skyhook_closes_the_loop_of_a_state_space():
    car = semi_active()
    model = jv.StateSpace(car, Skyhook(driver=jv.OpenLoop(speed=18.0)), inputs=["driver.gain"])
    x, u = model.flatten(jv.Motion(vx=18.0, roll_rate=0.2))
    x = x.at[model.states.index("travel_rates.0")].set(-0.3)
    row = model.states.index("current_fl")
    rate, slope = jax.jit(lambda u: jax.jvp(lambda u: model.f(x, u)[row], (u,), (u,)))(u)
    assert slope > 1  # The command is in proportion to the gain.
    assert rate == pytest.approx(float(slope) - 0.5 / 0.02)


def test_skyhook_rides_better_than_any_fixed_current():
    car, road = semi_active(), jv.Road(surface=jv.RandomRoad(road_class="C"))

    def heave(driver):
        return jv.simulate(car, driver, road, duration=8.0).vz.std()

    hold = jv.SpeedHold(speed=20.0)
    fixed = [
        jv.simulate(jv.replace(car, {"*.damper.command": current}), hold, road, duration=8.0)
        for current in (0.0, 0.5, 1.0, 2.0)
    ]
    assert heave(Skyhook(driver=hold)) < min(run.vz.std() for run in fixed)


@pytest.mark.parametrize(
    "car",
    [
        jv.LongitudinalBody(wheel_slip=True),
        jv.SingleTrack(),
        jv.PlanarVehicle(),
        jv.FullCar(),
        three_wheeler(),
    ],
    ids=lambda car: type(car).__name__,
)
def test_wear_is_the_sliding_energy_on_every_vehicle(car):
    car = jv.replace(wearing(car), {"*.tire.life": 1e5})
    run = jv.simulate(car, jv.OpenLoop(speed=20.0, brake=jv.Ramp(slope=600.0)), duration=2.0)
    wheels = [name.removeprefix("wear_") for name in run.final_state.parts]
    assert len(wheels) == len({corner.name for corner in car.corners()})
    for wheel in wheels:
        energy = np.trapezoid(run[f"sliding_power_{wheel}"], run.t)
        assert run[f"wear_{wheel}"][-1] == pytest.approx(float(energy / 1e5), rel=2e-3)
        assert energy > 10


def test_a_derived_model_takes_a_damper_in_its_starting_state():
    linear = jv.replace(jv.presets.sedan(), {"*.damper": jv.Damper(rate=800.0 + 2500.0 * 0.5)})
    own, built_in = (jv.LongitudinalBody.derived_from(car) for car in (semi_active(), linear))
    assert eqx.tree_equal(own, built_in, rtol=1e-12)


class SixWheeler(jv.AbstractRoadVehicle):
    """On rails, and on the running gear alone."""

    def corners(self):
        middle = [
            dataclasses.replace(c, name=f"m{c.name[1]}", x=0.0) for c in super().corners()[2:]
        ]
        return super().corners() + middle

    def hubs(self, speed):
        load = self.mass * 9.81 / 6
        return [
            jv.Hub(outward=c.outward, vx=speed, fz=load, static_load=load) for c in self.corners()
        ]

    def initial_state(self, start, road):
        return start.vx, self.running_gear().rolling_freely(self.hubs(start.vx))

    def motion(self, state):
        return jv.Motion(vx=state[0], wheel_speeds=self.running_gear().speeds(state[1]))

    def __call__(self, state, controls, road):
        tractions, rates, outputs = self.running_gear()(state[1], self.hubs(state[0]), controls)
        ax = sum(each.fx for each in tractions) / self.mass
        return (ax, rates), outputs | {"ax": ax}


def test_the_running_gear_turns_six_wheels_and_runs_their_tires():
    car = jv.replace(wearing(SixWheeler()), {"*.wheel.rolling_resistance": None})
    run = jv.simulate(car, jv.OpenLoop(speed=10.0, drive=1200.0), duration=1.0)
    wheel = car.front.wheel
    mass = car.mass + 6 * wheel.inertia / wheel.radius**2
    assert run.ax[-1] == pytest.approx(1200.0 / wheel.radius / mass, rel=2e-3)
    assert (run.drive_fl[-1], run.drive_mr[-1]) == (300.0, 150.0)
    assert run.wear_fl[-1] > run.wear_ml[-1] > 0


def test_three_wheels_carry_the_loads_of_statics():
    car = three_wheeler()
    turn = jv.trim(car, 15.0, 60.0).outputs
    weight, transfer = 750.0 * 9.81, 750.0 * turn["ay"] * 0.4 / 1.6
    assert turn["fz_fl"] + turn["fz_fr"] + turn["fz_r"] == pytest.approx(weight, rel=1e-3)
    assert turn["fz_r"] == pytest.approx(weight * 0.9 / 2.6, rel=0.02)
    assert (turn["fz_fr"] - turn["fz_fl"]) / 2 == pytest.approx(float(transfer), rel=1e-3)  # Drag.
