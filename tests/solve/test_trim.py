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
    assert not beyond.ok and np.isnan(beyond.controls.steer)


def test_trim_on_a_hill_and_its_gradient():
    def torque(speed, grade):
        return trim(BODY, speed, road=jv.Road(grade=grade)).controls.drive

    value, slopes = jax.value_and_grad(torque, (0, 1))(30.0, 0.05)
    drag, weight = 0.5 * 1.225 * 0.27 * 2.4, 1540 * 9.81
    assert value == pytest.approx(0.32 * (drag * 900 + weight * np.sin(0.05)))
    np.testing.assert_allclose(slopes, [0.32 * drag * 60, 0.32 * weight * np.cos(0.05)], rtol=1e-6)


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
