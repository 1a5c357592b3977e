import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from jax.test_util import check_grads

import jaxveh as jv

TIRE = jv.presets.reference()


def published(tire, kilonewtons, slip, camber=0.0):
    """The three pure curves, in the formula's own units and signs."""
    common = {"fz": 1e3 * kilonewtons, "gamma": -np.radians(camber)}
    lateral = tire(jv.Contact(alpha=-np.radians(slip), **common))
    return tire(jv.Contact(kappa=slip / 100, **common)).fx, lateral.fy, lateral.mz


def random_tire(seed):
    rng = np.random.default_rng(seed)
    names = [name for name in jv.parameters(TIRE) if name[1:].isdigit()]
    shifts = ["b9", "b10", "a8", "a9", "a10", "a11", "a12", "a13"]
    scaled = {name: getattr(TIRE, name) * rng.uniform(-1, 3) for name in names}
    return jv.replace(TIRE, scaled | dict.fromkeys(shifts, 0.0))


@pytest.mark.parametrize(
    ("point", "expected"),
    [
        ((1, -10, 0), (-1480.494, -1207.993, -1.1411)),
        ((3, 4, 0), (3979.940, 3131.470, -25.7300)),
        ((5, 2, 3), (4953.837, 3779.660, -58.0477)),
        ((7, 15, -2), (8292.673, 6588.852, 4.6307)),
    ],
)
def test_worked_values(point, expected):
    assert (np.abs(np.subtract(published(TIRE, *point), expected)) <= [5e-4, 5e-4, 5e-5]).all()


def test_matches_another_program(reference_data):
    folder = reference_data / "tire-tables"
    sets = pd.read_csv(folder / "pac89_coefficients.csv", index_col="tyre")
    for name, rows in pd.read_csv(folder / "pac89_fy_mz.csv").groupby("tyre"):
        point = rows[["Fz_kN", "alpha_deg", "camber_deg"]].to_numpy().T
        _, fy, mz = published(jv.Pacejka89(**sets.loc[name]), *point)
        np.testing.assert_allclose(fy, rows.Fy_N, rtol=1e-11, atol=1e-10)
        np.testing.assert_allclose(mz, rows.Mz_Nm, rtol=1e-11, atol=1e-11)


def test_classic_peaks_without_the_horizontal_shifts():
    tire = jv.replace(TIRE, dict.fromkeys(["b9", "b10", "a9", "a10", "c12", "c13"], 0.0))
    slip = np.linspace(-20, 20, 4001)
    curves = published(tire, 7.0, slip)
    assert [round(float(curve.max()), n) for curve, n in zip(curves, (0, 0, 1), strict=True)] == [
        9966,
        7099,
        114.1,
    ]
    assert [slip[curve.argmax()] for curve in curves] == pytest.approx([5.16, 8.82, -2.29])


@pytest.mark.parametrize("z", [0.05, 1, 3, 5, 7])
def test_is_the_raw_formula_over_the_classic_range(z):
    slip = np.linspace(-20, 20, 81)
    c, d = 2.37272, -9.46 * z**2 + 1490 * z
    e = 0.00402 * z**2 - 0.0615 * z + 1.2
    x = (130 * z**2 + 276 * z) * np.exp(-0.0886 * z) / (c * d) * (slip + 0.0299 * z - 0.176)
    raw = d * np.sin(c * np.arctan(x - e * (x - np.arctan(x))))
    np.testing.assert_allclose(published(TIRE, z, slip)[0], raw, rtol=1e-11)


@pytest.mark.parametrize("seed", range(8))
def test_any_coefficients_oppose_sliding_within_the_ellipse(seed):
    tire, rng = random_tire(seed), np.random.default_rng(seed)
    contact = jv.Contact(
        fz=rng.uniform(100, 40e3, 2000),
        kappa=rng.normal(size=2000) * 10 ** rng.uniform(-3, 1, 2000),
        alpha=rng.uniform(-1.5, 1.5, 2000),
    )
    forces = tire(contact)
    assert (forces.fx * contact.kappa > 0).all()
    assert (forces.fy * contact.alpha < 0).all()
    peaks = tire.fx_curve(contact).d, tire.fy_curve(contact).d
    assert (np.hypot(forces.fx / peaks[0], forces.fy / peaks[1]) <= 1 + 1e-9).all()


def test_locked_wheel_has_almost_no_side_force():
    rolling, locked = (TIRE(jv.Contact(fz=4e3, kappa=kappa, alpha=0.05)).fy for kappa in (0, -1))
    assert abs(locked) < 0.05 * abs(rolling)


def test_continuous_through_the_origin():
    around = np.linspace(0, 2 * np.pi, 16)
    near = TIRE(jv.Contact(fz=4e3, kappa=1e-8 * np.cos(around), alpha=1e-8 * np.sin(around)))
    assert max(np.ptp(near.fx), np.ptp(near.fy), np.ptp(near.mz)) < 0.01


@pytest.mark.parametrize("fz", [0.0, -100.0])
def test_no_load_gives_no_force_and_finite_gradients(fz, precision):
    def total(tire, contact):
        return sum(jnp.square(force) + force for force in jax.tree.leaves(tire(contact)))

    for slip in (0.0, 0.1):
        contact = jv.Contact(fz=fz, kappa=slip, alpha=slip, gamma=slip)
        value, gradient = jax.value_and_grad(total, (0, 1))(TIRE, contact)
        assert value == 0
        assert np.isfinite(jax.tree.leaves(gradient)).all()


def test_gradients_match_finite_differences():
    def forces(x):
        return TIRE(jv.Contact(fz=4e3 * x[0], kappa=x[1], alpha=x[2], gamma=x[3], friction=x[4]))

    check_grads(jax.jit(forces), (jnp.array([1.0, 0.03, -0.04, 0.02, 0.8]),), order=1, eps=1e-6)


def test_the_other_side_is_a_mirror_image():
    left = TIRE.mounted(1, jv.Contact(fz=4e3, kappa=0.02, alpha=0.03, gamma=0.02))
    right = TIRE.mounted(-1, jv.Contact(fz=4e3, kappa=0.02, alpha=-0.03, gamma=-0.02))
    assert (left.fx, left.fy, left.mz) == (right.fx, -right.fy, -right.mz)


def test_scales_act_on_peak_and_slope_apart():
    tire = jv.presets.touring()
    scaled = jv.replace(tire, {"grip_scale": 0.5, "stiffness_scale": 0.8})
    sweep, still = jv.Contact(fz=4e3, alpha=np.linspace(0, -0.4, 4000)), jv.Contact(fz=4e3, vx=0.0)
    assert scaled(sweep).fy.max() / tire(sweep).fy.max() == pytest.approx(0.5, rel=1e-5)
    slopes = jv.AbstractTire.stiffnesses(scaled, still)
    np.testing.assert_allclose(slopes, 0.8 * np.array(tire.stiffnesses(still)), rtol=1e-6)
