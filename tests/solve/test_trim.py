"""`trim` and `linearize`, against the textbook single track."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg

import jaxveh as jv
from jaxveh.solve.linearize import linearize
from jaxveh.solve.step import derivative, initial_state
from jaxveh.solve.trim import trim
from jaxveh.tires.light import LinearTire
from jaxveh.vehicles.longitudinal import LongitudinalBody, PitchSuspension
from jaxveh.vehicles.single_track import LightSingleTrack
from tests.own_models import three_wheeler, wearing

MASS, INERTIA, FRONT, REAR, STIFFNESS = 1500.0, 2500.0, 1.1, 1.6, 120_000.0
WHEEL = {"tire": LinearTire(), "wheel": jv.Wheel(rolling_resistance=None)}
CAR = LightSingleTrack(
    mass=MASS,
    yaw_inertia=INERTIA,
    front=jv.Axle(distance=FRONT, **WHEEL),
    rear=jv.Axle(distance=REAR, **WHEEL),
    lag=jv.ActuatorLag(steer=0.1),
)
BODY = LongitudinalBody(suspension=PitchSuspension())


@pytest.mark.parametrize(("speed", "radius"), [(20, 200), (30, -150), (10, 300), (25, np.inf)])
def test_trim_has_the_textbook_steer_and_sideslip(speed, radius):
    found, ay = trim(CAR, speed, radius), speed**2 / radius
    understeer = MASS * (REAR - FRONT) / (2.7 * STIFFNESS)
    assert found.ok
    assert found.controls.steer == pytest.approx(2.7 / radius + understeer * ay, rel=2e-3)
    sideslip = REAR / radius - MASS * FRONT * ay / (2.7 * STIFFNESS)
    assert found.outputs["sideslip"] == pytest.approx(sideslip, rel=2e-3)
    rate = derivative(CAR, found.state, found.controls)[0]
    still = [rate.vehicle.vx, rate.vehicle.vy, rate.vehicle.yaw_rate, rate.actuators["steer"]]
    np.testing.assert_allclose(still, 0, atol=1e-9)


def test_there_is_no_trim_beyond_the_grip():
    assert trim(CAR, 20.0, 44.0).ok
    beyond = trim(CAR, 20.0, 38.0)
    assert beyond.ok.dtype == bool and not beyond.ok and np.isnan(beyond.controls.steer)


def test_trim_on_a_hill_and_its_gradient():
    def torque(speed, grade):
        return trim(BODY, speed, road=jv.Road(grade=grade)).controls.drive

    value, slopes = jax.value_and_grad(torque, (0, 1))(30.0, 0.05)
    drag, weight = 0.5 * 1.225 * 0.27 * 2.4, 1540 * 9.81
    assert value == pytest.approx(0.32 * (drag * 900 + weight * np.sin(0.05)))
    np.testing.assert_allclose(slopes, [0.32 * drag * 60, 0.32 * weight * np.cos(0.05)], rtol=1e-6)


DRIFTERS = {
    "three_wheeler": three_wheeler(),
    "full_car": jv.replace(
        jv.presets.sedan(), {"rear.differential": jv.LimitedSlip(preload=200.0, locking=0.8)}
    ),
}


@pytest.mark.parametrize("name", DRIFTERS)
def test_a_drift_countersteers_and_a_run_stays_in_it(name):
    car = jv.replace(DRIFTERS[name], {"driveline.front_share": 0.0})
    drift, mirrored = (trim(car, None, 30.0 * s, fixed={"sideslip": -0.5 * s}) for s in (1, -1))
    assert drift.ok and drift.controls.steer < -0.2
    assert abs(mirrored.controls.steer + drift.controls.steer) < 0.02
    run = jv.simulate(car, drift.controls, duration=0.5, start=drift.state)
    np.testing.assert_allclose(run.sideslip, -0.5, atol=1e-5)
    center = 30 * np.array([np.sin(0.5), np.cos(0.5)])
    np.testing.assert_allclose(np.hypot(run.x - center[0], run.y - center[1]), 30, atol=1e-3)


def test_a_guess_picks_the_drift_over_the_turn_with_grip():
    car = jv.replace(jv.SingleTrack(), {"driveline.front_share": 0.0})
    with jax.enable_x64(False):
        drift = trim(car, 15.0, 30.0, guess={"sideslip": "-30 deg"})
        wider = trim(car, 14.5, 30.0, guess=drift)
    assert wider.outputs["sideslip"] < drift.outputs["sideslip"] < -0.45


@pytest.mark.parametrize(("acceleration", "pedal"), [(2.0, "drive"), (-3.0, "brake")])
def test_a_turn_while_accelerating_or_braking(acceleration, pedal):
    car = jv.SingleTrack()
    turn = trim(car, 20.0, 100.0, fixed={"acceleration": acceleration}, free=["steer", pedal])
    run = jv.simulate(car, turn.controls, duration=0.02, start=turn.state)
    assert (run.vx[-1] - 20) / 0.02 == pytest.approx(acceleration, rel=2e-3)
    curvature = run.yaw_rate / np.hypot(run.vx, run.vy)
    np.testing.assert_allclose(curvature, 0.01, rtol=1e-3)
    rear = turn.outputs["fz_rl"] + turn.outputs["fz_rr"]
    level = car.mass * 9.81 * car.front.distance / car.wheelbase
    transfer = car.mass * acceleration * car.height / car.wheelbase
    assert rear - level == pytest.approx(transfer, rel=0.15)  # Less drag and lift.


def test_a_free_parameter_or_radius_and_their_gradients():
    def grade(speed):
        """On which the body coasts at this speed."""
        return trim(BODY, speed, free=["steer", "road.grade"]).free["road.grade"]

    share = 0.5 * 1.225 * 0.27 * 2.4 * 900 / (1540 * 9.81)
    expected = -np.arcsin(share), -2 * share / 30 / np.sqrt(1 - share**2)
    np.testing.assert_allclose(jax.value_and_grad(grade)(30.0), expected, rtol=1e-6)
    steer = trim(CAR, 20.0, 200.0).controls.steer
    found = trim(CAR, 20.0, None, fixed={"steer": steer}).outputs
    assert np.hypot(found["vx"], found["vy"]) / found["yaw_rate"] == pytest.approx(200)


def test_a_free_body_is_trimmed_by_the_force_that_holds_it_up():
    body = jv.SixDofBody(force=np.zeros(3), moment=np.zeros(3))
    level = dict.fromkeys(["z", "roll", "pitch", "vy"], 0.0)
    found = trim(body, 2.0, 4.0, fixed=level, free=["vehicle.force", "moment"])
    force = [found.free[f"vehicle.force.{axis}"] for axis in (1, 2)]
    np.testing.assert_allclose(force, body.mass * np.array([1, 9.81]), rtol=1e-3)


def test_slow_states_are_held():
    """As they are fixed, or else as they start, whatever the guess has."""

    def steer(found):
        return pytest.approx(float(found.controls.steer))

    held = trim(wearing(CAR), 20.0, 55.0, fixed={"wear": 0.6})
    assert set(map(float, held.state.parts.values())) == {0.6}
    assert held.controls.steer == steer(trim(CAR, 20.0, 55.0, jv.Road(friction=1 - 0.3 * 0.6)))
    other = trim(jv.replace(wearing(CAR), {"*.tire.wear": 0.2}), 20.0, 55.0, guess=held)
    assert other.controls.steer == steer(trim(CAR, 20.0, 55.0, jv.Road(friction=1 - 0.3 * 0.2)))
    assert other.controls.steer < held.controls.steer


def test_trim_on_a_vehicle_whose_state_is_one_array(bicycle):
    found = trim(bicycle, 20.0, None, fixed={"ay": 4.0, "acceleration": 0.0})
    assert found.controls.steer == pytest.approx(4 * (2.7 / 400 + bicycle.understeer))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fixed": {"sideslip": -0.3}}, r"2 \(steer, drive\) free for 3 .* pass None"),
        ({"free": ["steer", "drive", "mass"]}, "fix another"),
        ({"fixed": {"sidesilp": 0.1}}, "did you mean sideslip"),
        ({"fixed": {"vx": 10.0}}, "fixed twice"),
        ({"fixed": {"steer": 0.1}, "free": ["steer"]}, "both fixed and free"),
        ({"fixed": {"wear": 1.5}}, "from 0 to 1"),
        ({"fixed": {"wear": [0.1, 0.2, 0.3]}}, "one number or"),
        ({"fixed": {"ay": [1.0, 2.0]}}, "one number"),
        ({"fixed": ["ay"]}, "fixed"),
        ({"guess": {"stear": 0.1}}, "did you mean steer"),
    ],
)
def test_a_trim_that_is_badly_put(options, message):
    with pytest.raises(jv.InputError, match=message):
        trim(wearing(CAR), 20.0, 100.0, **options)


def test_linearize_gives_the_textbook_matrices():
    found = trim(CAR, 20.0)
    model = linearize(CAR, found.state, found.controls, outputs=["yaw_rate", "ay"])
    moment, square = STIFFNESS * (REAR - FRONT), STIFFNESS * (FRONT**2 + REAR**2)
    expected = [
        [-2 * STIFFNESS / MASS / 20, moment / MASS / 20 - 20, STIFFNESS / MASS],
        [moment / INERTIA / 20, -square / INERTIA / 20, STIFFNESS * FRONT / INERTIA],
        [0, 0, -10],
    ]
    expected[0][0] -= 0.5 * 1.225 * 0.27 * 2.4 * 20 / MASS  # Drag, sideways.
    names = ["vy", "yaw_rate", "actuators.steer"]
    np.testing.assert_allclose(model.table("A").loc[names, names], expected, rtol=1e-6)
    assert model.table("B").loc["actuators.steer", "steer"] == pytest.approx(10)
    assert model.table("C").loc["ay", "actuators.steer"] == pytest.approx(STIFFNESS / MASS)
    assert model.inputs == ("steer", "drive") and model.D.shape == (2, 2)
    assert model.drift[model.states.index("x")] == pytest.approx(20)


def test_the_discrete_model_is_the_exponential_of_the_continuous_one():
    controls = jv.Controls(force=jnp.full(2, 89.3))  # As much as the drag.
    state = initial_state(BODY, controls, start=jv.Motion(vx=30.0))
    smooth, stepped = (linearize(BODY, state, controls, interval=dt) for dt in (None, 0.1))
    assert smooth.inputs == ("steer", "force.0", "force.1")
    exact = scipy.linalg.expm(0.1 * np.block([[smooth.A, smooth.B], [np.zeros((3, 7))]]))
    np.testing.assert_allclose(np.hstack([stepped.A, stepped.B]), exact[:4], rtol=1e-5, atol=1e-12)
    assert smooth.table("D").loc["ax", "force.0"] == pytest.approx(2 / 1540)


def test_bad_arguments():
    state = trim(CAR, 20.0).state
    with pytest.raises(jv.InputError, match="radius must be one number, other than zero"):
        trim(CAR, 20.0, 0.0)
    with pytest.raises(jv.InputError, match="did you mean steer"):
        linearize(CAR, state, jv.Controls(), inputs=["stear"])
    with pytest.raises(jv.InputError, match="did you mean yaw_rate"):
        linearize(CAR, state, jv.Controls(), outputs=["yawrate"])
    with pytest.raises(jv.InputError, match="must be Controls"):
        linearize(CAR, state, jv.OpenLoop())
