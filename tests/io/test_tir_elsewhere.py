"""A written file, as a program that knows nothing of jaxveh reads it."""

import configparser
import contextlib
from pathlib import Path

import numpy as np
import pytest

import jaxveh as jv
from jaxveh.io.tir_notes import as_fitted, sized_like
from jaxveh.tires.curvature import capped_curves
from jaxveh.tires.dimensions import dimensions

MODELS = [jv.MagicFormula52, jv.MagicFormula61, jv.MagicFormula62]
COMBINED = {"rbx1": 12.0, "rcx1": 1.0, "rby1": 7.0, "rcy1": 1.0}
MEASURED = {"fzmin": 400.0, "fzmax": 2900.0, "cammin": -5e-4, "cammax": 0.07}
MEASURED |= {"alpmin": -0.17, "alpmax": 0.0, "presmin": 2e5, "presmax": 2.3e5}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "tire.tir"


def plainly(tire, path):
    """The keys of the tire's file, without our own section."""
    jv.save(tire, path)
    file = configparser.ConfigParser(comment_prefixes="!", inline_comment_prefixes="$")
    file.read(path)
    keys = {}
    for section in set(file.sections()) - {"JAXVEH", "UNITS"}:
        for key, text in file[section].items():
            keys[key.upper()] = text.strip("'")
            with contextlib.suppress(ValueError):
                keys[key.upper()] = float(text)
    return keys


@pytest.mark.parametrize("model", MODELS)
def test_measured_ranges_clamp_nothing_and_come_back(model, path):
    tire = model(**MEASURED)
    for _ in range(2):
        keys = plainly(tire, path)
        for name, reach in {"CAM": 0.5, "ALP": 1.0, "KPU": 1.0}.items():
            assert keys[f"{name}MIN"] <= -reach and keys[f"{name}MAX"] >= reach
        assert keys["FZMIN"] == 0 and keys["FZMAX"] > 3 * 4000
        assert keys["PRESMIN"] < 1e5 and keys["PRESMAX"] > 4e5
        tire = jv.load(path)
        assert tire.valid_ranges() == model(**MEASURED).valid_ranges()


@pytest.mark.parametrize("model", MODELS)
def test_other_programs_find_the_tires_relaxation_lengths(model, path):
    tire = model(relaxation_x=0.2, relaxation_y=0.7, stiffness_scale=1.1, lfzo=0.8, pky2=1.5)
    keys = plainly(tire, path)
    if model is jv.MagicFormula52:
        across = keys["PTY1"] * np.sin(2 * np.arctan(1 / keys["PTY2"]))
        lengths = np.multiply([keys["PTX1"], across], keys["UNLOADED_RADIUS"] * keys["LFZO"])
    else:
        carcass = keys["LONGITUDINAL_STIFFNESS"], keys["LATERAL_STIFFNESS"]
        lengths = np.divide(tire.stiffnesses(jv.Contact(fz=3200.0)), carcass)
    np.testing.assert_allclose(lengths, [0.2, 0.7], rtol=1e-3)
    again = jv.load(path)
    assert again.relaxation_lengths(jv.Contact(fz=1000.0)) == (0.2, 0.7)
    assert again.vertical_stiffness is None and dimensions(again) == {}


def test_the_quadratic_law_of_deflection_can_be_solved(path):
    keys = plainly(jv.MagicFormula61(vertical_stiffness=1e5), path)
    slope = keys["VERTICAL_STIFFNESS"] * keys["UNLOADED_RADIUS"] / keys["FNOMIN"]
    square = keys["Q_FZ2"]
    linear = np.sqrt(slope**2 - 4 * square)
    share = (np.sqrt(linear**2 + 4 * square) - linear) / (2 * square)
    assert share * keys["UNLOADED_RADIUS"] == pytest.approx(4000 / 1e5, rel=1e-4)


def test_a_placeholder_that_someone_has_changed_counts(path):
    jv.save(jv.MagicFormula61(), path)
    text = path.read_text().replace("= 200000.0  ", "= 150000.0  ").replace("= 50  ", "= 80  ")
    path.write_text(text)
    assert dimensions(jv.load(path)) == {"vertical_stiffness": 1.5e5, "vertical_damping": 80}


def test_chrono_gets_its_format_its_pressure_and_the_combined_slip(path):
    keys = plainly(jv.MagicFormula52(**COMBINED), path)
    assert (keys["PROPERTY_FILE_FORMAT"], keys["USE_MODE"]) == ("PAC2002", 4)
    assert keys["FE_METHOD"] == "NO" and keys["IP"] == keys["IP_NOM"]
    assert plainly(jv.MagicFormula52(), path)["FE_METHOD"] == "YES"


def test_a_file_of_the_first_release_is_mended_by_saving_it(path):
    old = jv.load(Path(__file__).parents[1] / "stored/1/tire.tir")
    keys = plainly(jv.replace(old, {"cammin": 0.0}), path)
    assert keys["Q_FZ2"] > 0 and keys["LATERAL_STIFFNESS"] > 0 and keys["CAMMIN"] == -1


@pytest.mark.filterwarnings("error")
def test_a_tire_that_relies_on_the_cap_draws_a_warning(path):
    jv.save(jv.MagicFormula61(pey1=0.6, pey3=0.6), path)
    with pytest.warns(jv.TrustWarning, match="E reaches 1.2 in Fy"):
        jv.save(jv.MagicFormula61(pey1=0.6, pey3=1.0), path)
    assert "! E must be capped at 1" in path.read_text()


@pytest.mark.parametrize("model", MODELS[:2])
def test_the_curvatures_are_those_of_the_equations(model):
    names = [name for name in jv.parameters(model()) if name[1] == "e" and name[-1].isdigit()]
    terms = np.random.default_rng(0).uniform(0.7, 1.5, len(names))
    tire = model(**dict(zip(names, terms, strict=True)), **COMBINED, lex=1.1, ley=0.9)
    loads, cambers = np.linspace(80, 12e3, 25), np.radians([-10, 0, 10])
    fz, gamma, slip = np.meshgrid(loads, cambers, [-1.57, 1.57])
    shapes = tire.shapes(jv.Contact(fz=fz, gamma=gamma, kappa=slip, alpha=slip))
    expected = [np.max(shape.curvature) for shape in shapes.values()][:5]
    found = capped_curves(tire, within_ranges=False)
    np.testing.assert_allclose(list(found.values()), expected, rtol=1e-3)


def test_a_refit_widens_another_programs_ranges_and_keeps_what_is_known(path):
    extras = "[DIMENSION]\nWIDTH = 0.18\n[VERTICAL]\nVERTICAL_DAMPING = 300\nQ_FZ2 = 0\n"
    foreign = jv.MagicFormula61(**MEASURED, extras=extras)
    assert plainly(foreign, path)["CAMMIN"] == -5e-4
    keys = plainly(as_fitted(foreign, []), path)
    assert (keys["CAMMIN"], keys["WIDTH"], keys["Q_FZ2"]) == (-1, 0.18, 1e-4)
    jv.save(sized_like(jv.MagicFormula52(unloaded_radius=0.3), foreign), path)
    assert dimensions(jv.load(path)) == {"unloaded_radius": 0.3, "vertical_damping": 300}
    assert dimensions(sized_like(jv.MagicFormula52(unloaded_radius=0.3), jv.Pacejka89())) == {}
