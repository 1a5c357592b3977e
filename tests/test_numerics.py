"""The polynomials against NumPy, and their slopes against closed forms."""

import jax
import numpy as np
import pytest

from jaxveh import numerics

ANGLES = np.concatenate([np.linspace(-30, 30, 20_001), [0.0, 1e-12, -1e-12]])
RATIOS = np.concatenate([ANGLES, np.geomspace(30, 1e30, 100), [np.inf, -np.inf]])


@pytest.mark.parametrize(("name", "points"), [("arctan", RATIOS), ("sin", ANGLES), ("cos", ANGLES)])
def test_polynomials_are_as_exact_as_the_type(name, points, precision):
    x = points.astype(precision)
    exact = getattr(np, name)(x.astype(float))
    # An angle's own rounding grows with its size.
    scale = 1 if name == "arctan" else 1 + np.abs(x)
    error = np.abs(getattr(numerics, name)(x) - exact) / scale
    assert error.max() < 16 * np.finfo(precision).eps


@pytest.mark.parametrize("function", [numerics.arctan, numerics.sin])
def test_small_angles_keep_their_relative_accuracy(function):
    x = np.array([1e-8, -1e-20])
    np.testing.assert_allclose(function(x), x, rtol=1e-13)


@pytest.mark.parametrize("function", [numerics.arctan, numerics.sin, numerics.cos])
def test_nan_stays_nan(function):
    assert np.isnan(function(np.full(40, np.nan))).all()


@pytest.mark.parametrize(
    ("function", "slope"),
    [
        (numerics.arctan, lambda x: 1 / (1 + x * x)),
        (numerics.sin, np.cos),
        (numerics.cos, lambda x: -np.sin(x)),
    ],
)
def test_slopes(function, slope):
    np.testing.assert_allclose(jax.vmap(jax.grad(function))(ANGLES), slope(ANGLES), atol=1e-13)


def test_arctan2_in_every_quadrant():
    y, x = np.random.default_rng(0).normal(size=(2, 1000))
    np.testing.assert_allclose(jax.jit(numerics.arctan2)(y, x), np.arctan2(y, x), atol=1e-13)


@pytest.mark.parametrize("function", [numerics.arctan2, numerics.hypot])
def test_gradients_are_finite_at_the_origin(function):
    assert np.isfinite(jax.jit(jax.grad(function, (0, 1)))(0.0, 0.0)).all()
