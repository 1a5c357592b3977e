import jax
import numpy as np
import pytest
from jax.test_util import check_grads

import jaxveh as jv
from jaxveh.tires.light import FrictionEllipse, LinearTire, SimpleMagicFormula

ROWS = 2000
every_tire = pytest.mark.parametrize("kind", [LinearTire, SimpleMagicFormula, FrictionEllipse])


def rows(**values):
    values = {"fz": 4e3, "kappa": 0.0, "alpha": 0.0, "vx": 10.0} | values
    return jv.Contact(**{name: np.zeros(ROWS) + value for name, value in values.items()})


def anywhere():
    rng = np.random.default_rng(0)
    size = 10 ** rng.uniform(-2, 0, ROWS)
    kappa, alpha = size * rng.uniform(-2, 2, ROWS), size * rng.uniform(-1.5, 1.5, ROWS)
    return rows(kappa=kappa, alpha=alpha, vx=rng.choice([-10.0, 10.0], ROWS))


def test_the_linear_tire_is_linear_up_to_its_friction():
    slip = np.linspace(-0.2, 0.2, ROWS)
    tire = LinearTire(peak_friction=0.9)
    np.testing.assert_allclose(tire(rows(kappa=slip)).fx, np.clip(80e3 * slip, -3600, 3600))
    np.testing.assert_allclose(tire(rows(alpha=slip)).fy, np.clip(-60e3 * slip, -3600, 3600))
    np.testing.assert_allclose(LinearTire(reference_load=8e3)(rows(alpha=0.01)).fy, -300)


def test_the_simple_magic_formula_is_the_formula():
    slip, tire = np.linspace(-1, 1, ROWS), SimpleMagicFormula(b=9, c=1.5, d=1.1, e=-0.7)
    expected = 4400 * np.sin(1.5 * np.arctan(9 * slip + 0.7 * (9 * slip - np.arctan(9 * slip))))
    np.testing.assert_allclose(tire(rows(kappa=slip)).fx, expected, rtol=1e-7)
    np.testing.assert_allclose(tire(rows(alpha=slip)).fy, -expected, rtol=1e-7)


@pytest.mark.parametrize("loose", [False, True])
def test_the_friction_ellipse_follows_its_formula_forward_and_backward(loose):
    at = anywhere()
    sliding = np.array([-at.kappa, np.tan(at.alpha)])
    slip, (cos, sin) = (
        np.hypot(*sliding) / abs(np.sign(at.vx) + at.kappa),
        sliding / np.hypot(*sliding),
    )
    friction = 0.8 * 0.6 / np.hypot(0.8 * sin, 0.6 * cos) * (1 - np.exp(-slip / 0.05))
    friction *= 1 if loose else 1 + np.exp(-slip / 0.1)
    forces = FrictionEllipse(friction_y=0.6, loose_ground=loose)(at)
    np.testing.assert_allclose([forces.fx, forces.fy], -4e3 * friction * np.array([cos, sin]), 1e-6)


def test_the_friction_ellipse_peaks_at_32_27_of_its_sliding_value():
    fx = FrictionEllipse()(rows(kappa=np.linspace(-1, 0, ROWS))).fx
    assert fx[0] == pytest.approx(-3200) and fx.min() == pytest.approx(-3200 * 32 / 27, rel=1e-5)


@every_tire
def test_forces_oppose_the_sliding_and_vanish_with_the_load(kind):
    at = anywhere()
    forces = kind()(at)
    assert (forces.fx * at.kappa > 0).all() and (forces.fy * at.alpha < 0).all()
    assert np.hypot(forces.fx, forces.fy).max() <= 4000.001
    assert not np.any(jax.tree.leaves(kind()(rows(fz=-10.0, kappa=0.1, alpha=0.1)))[:2])


@every_tire
def test_grip_scales_the_peak_and_stiffness_the_slope(kind):
    sweep = rows(alpha=np.linspace(0, 1, ROWS))
    plain, scaled = kind(), kind(grip_scale=0.5, stiffness_scale=0.8)
    assert scaled(sweep).fy.min() / plain(sweep).fy.min() == pytest.approx(0.5, rel=1e-4)
    slopes = [np.array(tire.stiffnesses(rows())) for tire in (plain, scaled)]
    np.testing.assert_allclose(slopes[1], 0.8 * slopes[0], rtol=1e-5)


@every_tire
def test_gradients(kind):
    @jax.jit
    def total(tire, contact):
        forces = tire(contact)
        return (forces.fx + forces.fy).sum()

    check_grads(total, (kind(), rows(kappa=0.01, alpha=0.03)), 1, ["rev"], eps=1e-7, rtol=1e-5)
    awkward = np.resize(
        [[4e3, 0, 0, 0], [0, 0, 0, 10], [4e3, -1, 0, 10], [4e3, 0, 1.57, 0]], (ROWS, 4)
    )
    contact = rows(**dict(zip(["fz", "kappa", "alpha", "vx"], awkward.T, strict=True)))
    gradient = jax.grad(total, (0, 1))(kind(), contact)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(gradient))
