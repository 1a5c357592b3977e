"""A run starts as its motion and its first controls say, and a state tells its true motion."""

import jax
import numpy as np
import pytest

import jaxveh as jv
from jaxveh.solve.system import System

SEDAN = jv.presets.sedan()
PLANE = [
    kind.derived_from(SEDAN) for kind in (jv.LightSingleTrack, jv.SingleTrack, jv.PlanarVehicle)
]
COMPLIANT = jv.replace(
    SEDAN, {"front.compliance": jv.Compliance(lateral_force=-2e-6, aligning_moment=5e-5)}
)


def each(*cars):
    return pytest.mark.parametrize("car", cars, ids=lambda car: type(car).__name__)


@each(*PLANE[1:], COMPLIANT)
@pytest.mark.parametrize(("speed", "steer"), [(20.0, 0.035), (20.0, -0.055), (1.5, 0.4)])
def test_a_steady_turn_restarts_from_its_motion(car, speed, steer):
    def from_(start):
        return jv.simulate(car, jv.SpeedHold(speed=speed, steer=steer), duration=8.0, start=start)

    run = from_(jv.Motion(vx=speed, wheel_speeds=np.full(4, speed)))
    again = from_(car.motion(run.final_state))
    for name in {"ay", "alpha_fl", "kappa_fl", "roll"} & run.outputs.keys():
        assert again[name][0] == pytest.approx(float(run[name][-1]), rel=0.02, abs=3e-4), name


def test_a_start_without_wheel_speeds_has_the_slip_angles_of_its_steering():
    controls, start = jv.Controls(steer=0.04), jv.Motion(vx=20.0, vy=-0.3, yaw_rate=0.2)
    light, whole = (
        jv.derivative(car, jv.initial_state(car, controls, start=start), controls)[1]
        for car in PLANE[:2]
    )
    front = np.arctan2(-0.3 + 0.2 * PLANE[1].front.distance, 20.0) - 0.04
    assert whole["alpha_fl"] == pytest.approx(front)
    assert whole["ay"] == pytest.approx(float(light["ay"]), rel=0.01)


@each(*PLANE, SEDAN, jv.LongitudinalBody(), jv.SixDofBody())
def test_motion_takes_a_whole_state(car):
    state = jax.eval_shape(lambda: System.of(car, jv.OpenLoop(), jv.Road()).initial_state())
    state = jax.tree.map(lambda leaf: np.full(leaf.shape, 3.0), state)
    assert car.motion(state).vx == car.motion(state.vehicle).vx == 3


def test_so_does_that_of_your_own_vehicle(bicycle):
    state = jv.initial_state(bicycle, jv.Controls(), start=jv.Motion(vx=12.0))
    assert bicycle.motion(state).vx == 12


def test_wheel_speeds_are_four():
    with pytest.raises(jv.InputError, match="wheel_speeds must be 4"):
        jv.initial_state(PLANE[1], jv.Controls(), start=jv.Motion(wheel_speeds=[1.0, 2.0]))


@each(*PLANE[:2], jv.LongitudinalBody())
def test_a_state_has_the_prescribed_speed(car):
    ramp = jv.OpenLoop(vehicle_speed=jv.Ramp(initial=10.0, slope=4.0))
    run = jv.simulate(car, ramp, duration=1.0, start=jv.Motion(vx=3.0))
    assert car.motion(run.final_state).vx == run.vx[-1] == pytest.approx(14.0)
    assert run.ax.min() >= 0 and run.ax[-1] == pytest.approx(4.0)  # No jolt from the start's 3.


def test_steps_keep_the_prescribed_speed_and_its_slope():
    car, free = jv.LongitudinalBody(), jv.Controls()
    first = state = jv.initial_state(car, free, start=jv.Motion(vx=10.0))
    for speed in 10 + 0.04 * np.arange(1, 51):
        controls = jv.Controls(vehicle_speed=speed)
        state = jv.step(car, state, controls)
        rate, outputs = jv.derivative(car, state, controls)
        assert car.motion(state).vx == outputs["vx"] == speed
    assert outputs["ax"] == pytest.approx(4.0, rel=0.1)
    assert jax.tree.structure(rate) == jax.tree.structure(state)
    assert jv.derivative(car, state, free)[1]["vx"] == speed
    assert jv.linearize(car, state, controls, outputs=["vx"]).states == ("x", "vx")
    for carry, given in ((first, controls), (state, free)):
        after = jax.eval_shape(lambda carry, given=given: jv.step(car, carry, given), carry)
        assert jax.tree.structure(after) == jax.tree.structure(carry)


@pytest.mark.parametrize(
    "driver", [jv.SpeedHold(speed=3.0), jv.StepSteer(), jv.StraightBraking(), jv.LaneChange()]
)
def test_a_maneuver_names_what_it_misses_in_a_vehicle(driver):
    with pytest.raises(jv.InputError, match="which a SixDofBody does not have; drive it with Open"):
        jv.simulate(jv.SixDofBody(), driver, duration=1.0)
