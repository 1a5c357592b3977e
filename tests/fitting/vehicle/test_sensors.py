"""Sensors, against the kinematics of a rigid body."""

import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from jaxveh_fitting.vehicle.sensors import Sensor, cubic

INTERVAL = 0.002
T = np.arange(300) * INTERVAL


def test_a_sensor_off_the_center_feels_that_point_move():
    angles = np.stack([0.8 * T**2, 0.2 * np.sin(3 * T), 0.3 * np.cos(4 * T)], 1)
    turned, arm = Rotation.from_euler("ZYX", angles), np.array([1.2, -0.4, 0.3])
    center, gravity = np.stack([20 * T, T**2, 0.1 * np.sin(5 * T)], 1), np.array([0, 0, -9.81])

    def rate(series):
        return np.gradient(series, INTERVAL, axis=0)

    def in_body(series):
        return turned.inv().apply(series).T

    spin = np.einsum("tji,tjk->tik", turned.as_matrix(), rate(turned.as_matrix()))
    names = ["yaw", "pitch", "roll", "vx", "vy", "vz", "ax", "ay", "az"]
    series = [*angles.T, *in_body(rate(center)), *in_body(rate(rate(center)))]
    outputs = dict(zip(names, series, strict=True)) | {"sideslip": T}
    outputs |= {"roll_rate": spin[:, 2, 1], "pitch_rate": spin[:, 0, 2], "yaw_rate": spin[:, 1, 0]}

    place = center + turned.apply(arm)
    expected = [*in_body(rate(place)), *in_body(rate(rate(place)) - gravity)]
    expected = dict(zip(names[3:], expected, strict=True))
    expected["sideslip"] = np.arctan2(expected["vy"], expected["vx"])
    sensor, down = Sensor(position=arm, gravity=1.0), jnp.tile(gravity, (len(T), 1))
    for name, values in expected.items():
        felt = np.asarray(sensor.senses(name, outputs, down, INTERVAL))
        assert felt[3:-3] == pytest.approx(values[3:-3], abs=1e-3), name


def test_interpolation_is_exact_for_a_parabola_and_held_past_the_ends():
    places = np.array([1.0, 2.3, 7.9, -1.0, 12.0])
    values, slopes = cubic(np.arange(10.0)[:, None] ** 2, places)
    assert values[:, 0] == pytest.approx([1, 2.3**2, 7.9**2, 0, 81])
    assert slopes[:, 0] == pytest.approx([2, 4.6, 15.8, 0, 0])
