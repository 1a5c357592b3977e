"""`simulate` and stepping by hand, on a mass and a spring, whose motion is known exactly."""

import dataclasses
from typing import ClassVar

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxveh as jv
from jaxveh.solve.step import derivative, initial_state, step

TRACES = []


class Spring(jv.AbstractVehicle):
    """x'' = drive − ω² x."""

    frequency: float = jv.param(3.0)
    tips_at: float = jv.param(1e308)

    def initial_state(self, start, road):
        return {"x": start.x, "vx": start.vx}

    def motion(self, state):
        return jv.Motion(**state)

    def __call__(self, state, controls, road):
        TRACES.append(None)
        rate = {"x": state["vx"], "vx": controls.drive - self.frequency**2 * state["x"]}
        return rate, state | {"drive": controls.drive}

    def events(self, outputs):
        return {"rollover": jnp.abs(outputs["x"]) > self.tips_at}


class Integrating(jv.AbstractDriver):
    """Pushes against the speed and its integral, and with time."""

    output_units: ClassVar = {"integral": "m"}

    def initial_state(self, view):
        return 0.0

    def __call__(self, view, state):
        return jv.Controls(drive=view.t - view.motion.vx - state), view.motion.vx

    def outputs(self, view, state):
        return {"integral": state}


FREE = jv.OpenLoop(speed=1.0)
SAMPLED = jv.Sampled(driver=Integrating(speed=1.0), period=0.05)


def error(run, frequency=3.0):
    return np.abs(run.x - np.sin(frequency * run.t) / frequency).max()


def test_rk4_converges_at_fourth_order():
    runs = [jv.simulate(Spring(), FREE, duration=2.0, step=h, interval=0.04) for h in (0.04, 0.02)]
    assert np.log2(error(runs[0]) / error(runs[1])) == pytest.approx(4, abs=0.1)


def test_new_values_never_recompile():
    jv.simulate(Spring(), FREE, duration=2.0)
    traces = len(TRACES)
    run = jv.simulate(Spring(frequency=5), jv.OpenLoop(speed=1), jv.Road(friction=0.5), duration=2)
    assert len(TRACES) == traces
    assert error(run, 5.0) < 1e-7


@pytest.mark.parametrize(
    ("options", "tolerance"),
    [
        ({"solver": diffrax.Heun()}, 1e-3),
        (
            {
                "solver": diffrax.Bosh3(),
                "stepsize_controller": diffrax.PIDController(rtol=1e-9, atol=1e-9),
                "adjoint": diffrax.ForwardMode(),
            },
            1e-6,
        ),
    ],
)
def test_other_solvers_controllers_and_adjoints(options, tolerance):
    def final(frequency):
        return jv.simulate(Spring(frequency=frequency), FREE, duration=1.0, **options).x[-1]

    value, slope = jax.jvp(final, (3.0,), (1.0,))
    assert value == pytest.approx(np.sin(3) / 3, abs=tolerance)
    assert slope == pytest.approx(np.cos(3) / 3 - np.sin(3) / 9, abs=tolerance)
    if len(options) == 1:
        assert abs(value - np.sin(3) / 3) > 1e-6  # Heun's error, which RK4 would not make.


def test_a_users_vehicle_is_traced_anew_for_each_compilation_and_sees_plain_numbers():
    class Braking(Spring):
        def __call__(self, state, controls, road):
            assert controls.brake == 0
            return super().__call__(state, dataclasses.replace(controls, drive=push), road)

    for push in (1.0, 2.0):
        assert jv.simulate(Braking(), Integrating(), duration=push).drive[0] == push


def test_too_large_a_step_is_reported_before_the_numbers_overflow():
    run = jv.simulate(Spring(frequency=570.0), FREE, duration=2.0)
    assert np.isfinite(run.x).all() and not run.ok
    assert "step_too_large" in str(run.status) and "smaller `step`" in str(run.status)
    assert jv.simulate(Spring(frequency=1e4), FREE, duration=2.0).status.happened("diverged")


def test_a_rollover_ends_the_run_and_is_no_failure():
    run = jv.simulate(Spring(tips_at=0.25), FREE, duration=2.0)
    assert run.ok
    assert run.status.times["rollover"] == pytest.approx(np.arcsin(0.75) / 3, abs=0.01)
    assert np.ptp(run.x[30:]) == 0


def test_a_long_interval_only_thins_the_outputs():
    fine, coarse = (
        jv.simulate(Spring(tips_at=0.33), FREE, duration=2.0, interval=each) for each in (0.01, 1.0)
    )
    assert coarse.status.times["rollover"] == fine.status.times["rollover"] < 1
    np.testing.assert_allclose(coarse.x, fine.x[::100], atol=1e-12)
    fine, coarse = (jv.simulate(Spring(), SAMPLED, duration=1.0, interval=x) for x in (0.01, 0.5))
    np.testing.assert_allclose(
        *(jax.tree.leaves(x.final_state) for x in (fine, coarse)), atol=1e-12
    )


@pytest.mark.parametrize("short", [1e-5, 7e-6])
def test_very_short_steps_reach_the_end(precision, short):
    run = jv.simulate(Spring(tips_at=9.0), FREE, duration=0.05, step=short)
    assert run.ok and error(run) < 1e-4


def test_an_unstable_step_is_not_mistaken_for_a_rollover():
    run = jv.simulate(Spring(frequency=200, tips_at=1), FREE, duration=2, step=0.04, interval=0.04)
    assert not run.status.happened("rollover") and not run.ok


def test_sampled_holds_its_output_and_integrates_by_its_period():
    run = jv.simulate(Spring(frequency=0.0), SAMPLED, duration=1.0)
    vx, integral, expected = 1.0, 0.0, []
    for index in range(20):
        expected += [0.05 * index - vx - integral] * 5
        vx, integral = vx + 0.05 * expected[-1], integral + 0.05 * vx
    np.testing.assert_allclose(run.drive[:-1], expected, atol=1e-12)
    assert dict(run.units)["integral"] == "m"


def test_a_sampled_driver_carries_on_from_a_final_state():
    first = jv.simulate(Spring(), SAMPLED, duration=1.0)
    second = jv.simulate(Spring(), SAMPLED, duration=1.0, start=first.final_state)
    assert second.x[0] == first.x[-1]
    assert np.count_nonzero(np.diff(second.drive)) == 20


def test_chained_steps_equal_simulate():
    vehicle = Spring(lag=jv.ActuatorLag(drive=0.05))
    run = jv.simulate(vehicle, SAMPLED, duration=1.0, interval=0.1)
    state = initial_state(vehicle, SAMPLED)
    for t, x in zip(run.t[:-1], run.x[1:], strict=True):
        state = step(vehicle, state, SAMPLED, t=t, interval=0.1)
        assert state.vehicle["x"] == pytest.approx(float(x), abs=1e-14)


def test_held_controls_step_without_recompiling():
    state = initial_state(Spring(), jv.Controls(), start=jv.Motion(x=0.5))
    rate, outputs = derivative(Spring(), state, jv.Controls(drive=2.0))
    assert (rate.vehicle["vx"], outputs["x"]) == (2 - 9 * 0.5, 0.5)
    step(Spring(), state, jv.Controls(), interval=0.2)
    traces = len(TRACES)
    after = step(Spring(), state, jv.Controls(drive=9.0), t=4, interval=0.2)
    assert len(TRACES) == traces
    assert after.vehicle["x"] == pytest.approx(1 - 0.5 * np.cos(0.6))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"duration": 0}, "duration must be positive"),
        ({"duration": np.nan}, "duration must be positive"),
        ({"duration": "5 s"}, "plain number"),
        ({"duration": 1e7}, "limited to 100,000,000 steps"),
        ({"step": -0.1}, "step must be positive"),
        ({"interval": np.inf}, "interval must be positive"),
        ({"driver": SAMPLED, "interval": 0.02}, "whole multiples"),
        ({"driver": jv.OpenLoop}, "not the class OpenLoop"),
        ({"vehicle": FREE}, "vehicle must be an instance of AbstractVehicle"),
        ({"road": 5.0}, "road must be an instance of Road"),
        ({"start": 3.0}, "start must be a Motion"),
        ({"driver": jv.OpenLoop(steer=[0.0, 0.0])}, "one number or four"),
        ({"driver": jv.OpenLoop(force=1.0)}, "cannot be driven by force"),
    ],
)
def test_bad_arguments(changes, message):
    with pytest.raises(jv.InputError, match=message):
        jv.simulate(**{"vehicle": Spring(), "driver": FREE, "duration": 1.0} | changes)


def test_bad_uses():
    state = initial_state(Spring(), SAMPLED)
    with pytest.raises(jv.InputError, match="plain number"):
        jax.vmap(lambda duration: jv.simulate(Spring(), FREE, duration=duration))(jnp.ones(2))
    with pytest.raises(jv.InputError, match="another kind of driver"):
        jv.simulate(Spring(), FREE, duration=1.0, start=state)
    with pytest.raises(jv.InputError, match="another kind of vehicle"):
        step(Spring(), dataclasses.replace(state, vehicle=0.0), SAMPLED)
    with pytest.raises(jv.InputError, match="must come from initial_state"):
        step(Spring(), state.vehicle, SAMPLED)
    with pytest.raises(jv.InputError, match="pass calibrate"):
        step(Spring(), state, jv.StepSteer())
    with pytest.raises(jv.InputError, match=r"set driver\.speed"):
        jv.replace(SAMPLED, {"speed": 3.0})
    with pytest.raises(jv.InputError, match="period must be positive"):
        jv.Sampled(driver=FREE, period=0)
