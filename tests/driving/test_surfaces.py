"""Road surfaces and signals."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.signal

import jaxveh as jv
from jaxveh.driving.signals import Gust
from jaxveh.driving.surfaces import Bump, Layers, RandomRoad, SplitFriction

X = 20 + np.arange(40_000) * 0.025


@jax.jit
def heights(surface, y):
    return jax.vmap(lambda x: surface(x, y).height)(X.copy())


@pytest.mark.parametrize(("road_class", "level"), [("A", 16e-6), ("D", 1024e-6)])
def test_a_random_road_has_the_spectrum_of_its_class(road_class, level):
    lines = [heights(RandomRoad(road_class=road_class, seed=k), 0.3 * k) for k in range(12)]
    n, density = scipy.signal.periodogram(np.array(lines), fs=40)
    for low in 0.011 * 2.0 ** np.arange(8):
        octave = (n > low) & (n < 2 * low)
        ratio = density[:, octave] / (level * (n[octave] / 0.1) ** -2)
        assert ratio.mean() == pytest.approx(1, abs=0.06)
    assert density[:, (n < 0.01) | (n > 2.9)].sum() < 1e-4 * density.sum()


def test_left_and_right_share_long_waves_but_not_short_ones():
    roads = [RandomRoad(road_class="A", seed=k) for k in range(8)]
    left, right = (np.fft.rfft([heights(road, y) for road in roads]) for y in (0.9, -0.7))
    n = np.fft.rfftfreq(len(X), 0.025)
    for middle in (0.03, 0.2, 1.5):
        near = np.abs(n / middle - 1) < 0.1
        correlation = (left * right.conj())[:, near].real.sum() / (abs(left[:, near]) ** 2).sum()
        assert correlation == pytest.approx(np.exp(-5 * middle), abs=0.03)


def test_a_seed_gives_the_same_road_in_either_precision_and_starts_flat():
    road = RandomRoad(road_class="A", seed=3)
    exact = np.asarray(heights(road, 0.8))
    with jax.enable_x64(False):
        np.testing.assert_allclose(np.asarray(heights(road, 0.8)), exact, atol=1e-5)
    assert not np.allclose(heights(jv.replace(road, {"seed": 4}), 0.8), exact, atol=1e-3)
    np.testing.assert_allclose(heights(jv.replace(road, {"roughness": 4}), 0.8), 2 * exact)
    assert jax.jit(lambda: road(-4.0, 0.8).height)() == 0


def test_a_bump_on_split_friction():
    surfaces = Bump(height=0.1, right_height=0.02), SplitFriction(start=10.4)
    road = jv.Road(friction=0.9, surface=Layers(surfaces=surfaces))
    patch = eqx.filter_jit(road.patch)(
        jnp.array([9, 10.25, 10.5, 10.5, 12]), jnp.array([-1, 1, 1, -1, -1])
    )
    np.testing.assert_allclose(patch.height, [0, 0.05, 0.1, 0.02, 0], atol=1e-12)
    np.testing.assert_allclose(patch.friction, [0.9, 0.9, 0.9, 0.27, 0.27])


def test_signals():
    t = jnp.array([0.0, 1.1, 1.5, 2.1, 3.0])
    np.testing.assert_allclose(Gust(peak=12.0, mean=2.0)(t), [2, 7, 12, 7, 2])
    np.testing.assert_allclose(jv.Step(final=4.0, start=1.0, rise_time=0.2)(t), [0, 2, 4, 4, 4])
    np.testing.assert_allclose(jv.Ramp(slope=2.0, start=2.0)(t), [0, 0, 0, 0.2, 2])
    np.testing.assert_allclose(
        jv.Sine(amplitude=2.0, frequency=0.1)(t), 2 * np.sin(0.2 * np.pi * t)
    )
    np.testing.assert_allclose(jv.Series(times=[1, 2], values=[[0, 1], [4, 3]])(1.5), [2, 2])


def test_bad_roads():
    with pytest.raises(jv.InputError, match="choose from A, B"):
        RandomRoad(road_class="Z")
    with pytest.raises(jv.InputError, match="length must be from"):
        RandomRoad(length=1e9)
    with pytest.raises(jv.InputError, match="at most 3 cycles"):
        RandomRoad(highest_frequency=10.0)
