import re

import numpy as np
import pytest

import jaxveh as jv
import jaxveh_fitting as jvf
from jaxveh.tires.evaluation import evaluate
from tests import plain_tire


def fitted(data, model="mf61", **options):
    return jvf.fit_tire(data, model, **{"resamples": 0, "progress": False} | options)


def assert_sound_elsewhere(fit, folder):
    """The written file, in an evaluator that has none of our caps. Returns its numbers."""
    assert fit.soundness.ok and jv.check_tire(fit.tire).ok
    file = plain_tire.read(fit._save_model(folder))
    held = {
        "fz": file["fnomin"] * np.linspace(0.02, 3, 60).reshape(-1, 1, 1, 1),
        "gamma": np.radians([-10, -3, 0, 3, 10]).reshape(-1, 1, 1),
        "pressure": float(fit.tire.nompres) * np.array([[0.75], [1], [1.25]]),
    }
    sizes = np.geomspace(0.005, 1, 60)
    for index, slips, against in (
        *((0, {"kappa": side * sizes}, side) for side in (-1, 1)),
        *((1, {"alpha": side * 1.56 * sizes}, -side) for side in (-1, 1)),
    ):
        *both, curvature = plain_tire.forces(file, **held, **slips)
        force = against * both[index]
        peak = force.max(axis=-1)
        assert curvature < 1 and (force[..., sizes > 0.12] > 0).all()
        assert (0.55 * peak < force[..., -1]).all() and (force[..., -1] < 0.96 * peak).all()
        assert (np.diff(peak, axis=0) > 0).all() and (np.diff(force[..., -1], axis=0) > 0).all()

    generator = np.random.default_rng(0)
    contact = {name: generator.uniform(x.min(), x.max(), 4000) for name, x in held.items()}
    contact["kappa"], contact["alpha"] = generator.uniform(-1, 1, (2, 4000)) ** 3 * [[1], [1.5]]
    ours = evaluate(fit.tire, contact)
    for name, theirs in zip(("fx", "fy"), plain_tire.forces(file, **contact), strict=False):
        np.testing.assert_allclose(ours[name], theirs, atol=1e-6 * file["fnomin"])
    return file


def assert_mirrored(file):
    """Upright, a slip ratio takes the same share of the forces in a left and a right turn."""
    load, turns = file["fnomin"], np.radians([[4.8], [-4.8]])
    fx, fy, _ = plain_tire.forces(file, load, np.array([0, -0.1, 0.1, 0.5]), turns)
    np.testing.assert_allclose(fx[0], fx[1])
    np.testing.assert_allclose(fy[0] / fy[0, 0], fy[1] / fy[1, 0])


def test_the_plain_evaluator_reverses_where_e_passes_one(tmp_path):
    jv.save(tire := jv.MagicFormula61(pey1=3.0), tmp_path / "tire.tir")
    _, fy, curvature = plain_tire.forces(plain_tire.read(tmp_path / "tire.tir"), 4e3, alpha=0.3)
    assert curvature == 3 and fy > 0 > tire(jv.Contact(fz=4e3, alpha=0.3)).fy


def test_the_measured_cornering_file(reference_data, tmp_path):
    fit = fitted(reference_data / "tire-rig/cornering.mat", resamples=20)
    assert fit.rmse["fy"] <= 66 and fit.rmse["mz"] <= 5.2 and fit.rmse["loaded_radius"] < 0.003
    assert_sound_elsewhere(fit, tmp_path)
    table = fit.table().dropna()
    assert len(table) > 60 and table.value.between(table.low, table.high).all()

    # The combined-slip terms that stand in for measured ones keep within the friction ellipse.
    grid = np.linspace(-0.5, 0.5, 61)
    forces = evaluate(
        fit.tire, {"fz": 1500, "kappa": grid, "alpha": grid[:, None], "pressure": 8e4}
    )
    fx, fy = (forces[name] / np.abs(forces[name]).max() for name in ("fx", "fy"))
    assert np.hypot(fx, fy).max() < 1.1


def test_the_measured_traction_file(reference_data, tmp_path):
    rig = jvf.read_rig(reference_data / "tire-rig/drivebrake.mat")
    fit = fitted(rig)
    assert fit.rmse["fx"] <= 126 and fit.rmse["fx_combined"] < 127 and fit.rmse["fy_combined"] < 77
    assert_mirrored(assert_sound_elsewhere(fit, tmp_path))
    assert any("a few held slip angles" in caveat for caveat in fit.tire.caveats)
    assert any("raise the error in fx" in note for note in fit.notes)

    # Its grip falls so steeply with camber that no closer fit is sound at 10°.
    closer = fitted(rig, limits=jvf.Limits(max_camber=np.radians(5)))
    assert closer.rmse["fx"] <= 115 and closer.soundness.ok and not jv.check_tire(closer.tire).ok


def test_combined_slip_in_one_turn_is_mirrored_though_pure_slip_has_both(tmp_path):
    truth = jv.MagicFormula52(pdy2=-0.1, pdx2=-0.1, rby3=0.03, rhx1=0.01, rvy1=0.03, rvy6=10.0)
    data = jvf.synthetic_rig(truth, held_alphas=(0.0, 0.05, 0.1), points=41)
    fit = fitted(data.filter(regex="^(?!m[xz])"), "mf52", starts=12)
    assert_mirrored(assert_sound_elsewhere(fit, tmp_path))
    priors = {each.curve: each for each in fit.priors}
    assert "slip angles of 2.9 to 5.7°" in priors["fy_combined"].measured
    assert "mirror image" in priors["fy_combined"].assumed and priors["mz"].measured == "nothing"

    # The report draws solid lines over the measured slips, at the measured loads, and in that turn.
    fx, _, mz, _, fy_combined, _ = fit._figures().beyond_data().axes
    for panel, expected in ((fx, [0, 1, 1, 1, 0]), (mz, [0] * 5), (fy_combined, [0, 0, 1, 0])):
        solid = [line.get_xydata() for line in panel.lines if line.get_linestyle() == "-"]
        slips = [points[np.isfinite(points[:, 1]), 0] for points in solid]
        assert [len(each) > 0 for each in slips] == expected
        assert all(0.27 < np.abs(each).max() <= 0.3 for each in slips if len(each))


def test_a_fit_from_a_start_at_another_pressure_with_its_bands_and_files(tmp_path):
    truth = jv.MagicFormula61(nompres=9e4, pdy1=1.3, ppy1=0.4, ppy3=-0.3)
    data = jvf.synthetic_rig(
        truth, cambers=[0.0], pressures=[8e4, 1e5], held_alphas=(), points=61, noise=0.001
    )
    start = jv.MagicFormula61(
        nompres=9e4, inflpres=2.2e5, kpumin=-1.5, kpumax=1.5, extras="[DIMENSION]\nWIDTH = 0.2\n"
    )
    data = data.filter(regex="^(fz|alpha|gamma|pressure|fy)")
    fit = jvf.fit_tire(data, start=start, starts=8, resamples=20, progress=False)
    assert 8e4 <= fit.tire.inflpres <= 1e5 and fit.tire.outside(gamma=0.02)["gamma"]
    contact = {"fz": 3000.0, "alpha": np.linspace(-0.2, 0.2, 9), "pressure": 8e4}
    (low, high), true = fit.band("fy", **contact), evaluate(truth, contact)["fy"]
    np.testing.assert_allclose(evaluate(fit.tire, contact)["fy"], true, atol=10)
    assert np.mean((low < true) & (true < high)) > 0.75 and (high - low).max() < 0.05 * true.max()

    (earlier := tmp_path / "tire.toml").write_text("An earlier fit's.")
    with pytest.warns(jv.TrustWarning, match="tire.toml is not this fit's"):
        assert {earlier, *fit.save(tmp_path)} == {*tmp_path.iterdir()}
    assert re.search(r"WIDTH.*not fitted", (tmp_path / "tire.tir").read_text())
    assert "slip ratios of" not in fit._verdict().partition("on priors")[0]


@pytest.fixture(scope="module")
def converted():
    return jvf.convert_tire("touring", "mf52", progress=False)


def test_a_converted_tire_follows_its_source(converted):
    contact = {"fz": 3500.0, "alpha": np.linspace(-0.2, 0.2, 21), "kappa": np.array([[0], [0.08]])}
    ours, theirs = (evaluate(tire, contact) for tire in (converted.tire, jv.presets.touring()))
    assert np.abs(ours["fy"] - theirs["fy"])[0].max() < 0.005 * 3500
    assert np.abs(ours["mz"] - theirs["mz"])[0].max() < 0.1 * np.abs(theirs["mz"]).max()
    for force in ("fx", "fy"):
        assert np.abs(ours[force] - theirs[force])[1].max() < 0.11 * 3500


def test_a_converted_tire_is_sound_and_exact_curves_lose_nothing_when_held_out(converted, tmp_path):
    assert_sound_elsewhere(converted, tmp_path)
    assert converted.validation_rmse["fx"] < 0.01


def test_the_file_holds_the_tire_and_marks_all_that_was_not_fitted(converted, tmp_path):
    path = converted._save_model(tmp_path)
    written, own = (jv.parameters(tire) for tire in (jv.load(path), converted.tire))
    assert all(written[name] == value for name, value in own.items())
    for key, rest in re.findall(r"(?m)^(\w+) *=(.*)", path.read_text()):
        if estimate := converted.estimates.get(key.lower()):
            is_marked = "not fitted" in rest or "placeholder" in rest
            assert is_marked == estimate.origin.startswith("not fitted"), key
