"""In float32, sums stay right over a long way, and far from the origin."""

import contextlib

import diffrax
import jax
import numpy as np
import pytest

import jaxveh as jv

CAR, COASTING = jv.LongitudinalBody(), jv.OpenLoop(acceleration=0.0)
FAR = jv.Motion(vx=0.05, x=1e4)  # A step moves it by a quarter of the gap between two numbers.


@pytest.fixture(autouse=True)
def float32():
    with jax.enable_x64(False):
        yield


@pytest.fixture(params=["kernel", "plain"])
def path(request):
    with jv.plain_jax() if request.param == "plain" else contextlib.nullcontext():
        yield


class Turntable(jv.AbstractVehicle):
    """Keeps its speed and its yaw rate."""

    def initial_state(self, start, road):
        return {name: getattr(start, name) for name in ("x", "yaw", "vx", "yaw_rate")}

    def motion(self, state):
        return jv.Motion(**state)

    def __call__(self, state, controls, road):
        return {"x": state["vx"], "yaw": state["yaw_rate"], "vx": 0.0, "yaw_rate": 0.0}, state


def test_half_an_hour_keeps_its_distance_heading_and_time(path):
    start = jv.Motion(vx=30.0, yaw_rate=0.25)
    run = jv.simulate(Turntable(), jv.OpenLoop(), duration=1800.0, interval=10.0, start=start)
    exact = np.arange(181) * 10.0
    np.testing.assert_allclose([run.t, run.x / 30, run.yaw * 4], [exact] * 3, rtol=3e-7)


def test_a_crawl_far_from_the_origin(path):
    run = jv.simulate(CAR, COASTING, duration=20.0, start=FAR)
    assert run.ok and run.x[-1] - 1e4 == pytest.approx(1.0, abs=1e-3)


@pytest.mark.parametrize(
    "options",
    [
        {"solver": diffrax.Tsit5()},
        {"solver": diffrax.ImplicitEuler()},
        {"solver": diffrax.Bosh3(), "stepsize_controller": diffrax.PIDController(1e-5, 1e-5)},
        {"adjoint": diffrax.BacksolveAdjoint()},
    ],
    ids=["explicit", "implicit", "adaptive", "adjoint"],
)
def test_each_kind_of_solver_compensates(options):
    run = jv.simulate(Turntable(), jv.OpenLoop(), duration=20.0, start=FAR, **options)
    assert run.x[-1] - 1e4 == pytest.approx(1.0, abs=3e-3)


def test_a_compensated_state_steps_in_a_loop_and_has_a_gradient(path):
    car, held = Turntable(), jv.Controls()

    def distance(speed):
        first = jv.initial_state(car, held, start=jv.Motion(vx=speed, x=1e4), compensated=True)
        last = jax.lax.scan(lambda x, _: (jv.step(car, x, held), None), first, length=2000)[0]
        return car.motion(last).x - 1e4

    np.testing.assert_allclose(jax.value_and_grad(distance)(0.05), (1, 20), rtol=1e-3)


def test_a_compensated_state_serves_wherever_another_does():
    held = jv.Controls(drive=100.0)
    state = jv.initial_state(CAR, held, start=jv.Motion(vx=20.0), compensated=True)
    plain = jv.initial_state(CAR, held, start=state)
    assert plain.remainder is None and jv.step(CAR, plain, held).remainder is None
    assert jax.tree.structure(jv.derivative(CAR, state, held)[0]) == jax.tree.structure(state)
    assert jv.linearize(CAR, state, held, outputs=["ax"]).A.shape == (2, 2)
    assert jv.simulate(CAR, held, duration=0.1, start=state).vx[0] == 20
