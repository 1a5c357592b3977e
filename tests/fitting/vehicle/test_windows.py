"""How a window starts."""

import jax
import numpy as np
import pytest

import jaxveh as jv
from jaxveh_fitting.vehicle.replay import STATES, Layout, Setup, replay
from jaxveh_fitting.vehicle.sensors import Sensor


def test_a_window_in_a_turn_starts_at_the_measured_attitude():
    measured = {"vx": 20.0, "yaw_rate": 0.2, "roll": 0.03, "pitch": 0.004}
    angles = "roll", "pitch"
    sensors = {name: Sensor() for name in angles}
    setup = Setup(vehicle=jv.presets.sedan(), road=jv.Road(), inputs={}, match=sensors)
    layout = Layout((), angles, 0.005, 1, 2, 2, attitude=angles)
    start = np.array([measured.get(name, 0.0) for name in STATES])
    sensed, *_ = jax.jit(lambda start: replay(setup, layout, np.zeros((7, 0)), start))(start)
    assert sensed[0].tolist() == pytest.approx([0.03, 0.004], abs=1e-9)
