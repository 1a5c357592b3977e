"""Each fault is built into a tire by hand, so that where and how much are known."""

import json

import jax.numpy as jnp
import numpy as np
import pytest

import jaxveh as jv
from jaxveh.cli import run

WEIGHTS = {"rbx1": 16.0, "rbx2": 18.0, "rcx1": 0.98, "rby1": 18.0, "rby2": 16.0, "rcy1": 0.98}


def findings(tire, **options):
    return {(each.fault, each.output): each for each in jv.check_tire(tire, **options).findings}


@pytest.mark.parametrize(
    "tire",
    [
        jv.presets.touring(),
        jv.SimpleMagicFormula(),
        jv.FrictionEllipse(),
        jv.MagicFormula61(),
        jv.MagicFormula61(**WEIGHTS, pdy2=-0.1, pky2=1.2, pky6=-1.0, fnomin=30e3),
    ],
    ids=lambda tire: type(tire).__name__,
)
def test_a_sound_tire_passes(tire):
    assert (report := jv.check_tire(tire)).ok, report


@pytest.mark.parametrize(
    ("changes", "fault", "output", "amount"),
    [
        ({"pey1": 0.5, "pey2": 0.5}, "curvature", "fy", 1.5),
        ({"pey1": 0.5, "pey3": 0.1, "pey4": 8.0}, "curvature", "fy", 0.55 + 4 * np.sin(0.17453)),
        ({"qez1": 1.2}, "curvature", "trail", 1.2),
        ({"rex1": 0.2, "rex2": -1.0}, "curvature", "weight on Fx", 1.18),
        ({"rcy1": 1.1}, "formula reverses", "weight on Fy", 1.1 * np.arctan(90) / (np.pi / 2) - 1),
        ({"pcy1": 2.2}, "formula reverses", "fy", 0.1),
        ({"pky5": -100.0}, "formula reverses", "cornering stiffness", None),
        ({"pcx1": 1.0}, "no peak", "fx", 1.0),
        ({"pcy1": 1.8}, "collapse", "fy", np.sin(0.9 * np.pi)),
        ({"pdy2": -0.3}, "falls with load", "fy", 1 - 3 * 0.4 / (1.3**2 / 1.2)),
        ({"pky1": 20.0}, "wrong sign", "fy", None),
        ({"qdz1": -0.1}, "wrong sign", "mz", None),
        ({"pdx3": 25.0}, "friction", "fx", 1 - 25 * 0.17453**2),
        ({"ppx1": 3.3}, "stiffness", "fx", 0.02),
        ({"rbx1": 0.5, "rby1": 0.5}, "envelope", "fx and fy", 2**0.5),
        ({"rby3": 0.08}, "lopsided", "fy", None),
        ({"qdz8": 2.0}, "moment", "mz", None),
    ],
)
def test_a_fault_is_found_with_its_size(changes, fault, output, amount):
    found = findings(jv.MagicFormula61(**WEIGHTS | changes))[fault, output]
    if amount is not None:
        assert found.amount == pytest.approx(amount, rel=0.03)


def test_a_finding_says_where_and_prefers_the_measured_range():
    tire = jv.MagicFormula61(pey1=0.5, pey2=0.5)  # E is 1 at twice the nominal load.
    found = findings(tire)["curvature", "fy"]
    assert found.where == {"fz": pytest.approx(12e3), "gamma": 0.0, "pressure": 220e3}
    assert found.loads == pytest.approx((8e3, 12e3), rel=0.03) and "1.5 at 12,000 N" in found.text
    assert jv.check_tire(tire, max_load=6e3).ok
    measured = findings(jv.replace(tire, {"fzmin": 1e3, "fzmax": 9e3}))["curvature", "fy"]
    assert 8.7e3 < measured.where["fz"] <= 9e3


class Tabled(jv.AbstractTire):
    """Friction from a table over the load."""

    frictions: list = jv.param(shape=(4,))

    def __call__(self, contact):
        friction = jnp.interp(contact.fz, jnp.array([0, 3e3, 3.3e3, 12e3]), self.frictions)
        forces = jv.SimpleMagicFormula()(contact)
        return jv.TireForces(fx=friction * forces.fx, fy=forces.fy * jnp.sqrt(1e4 - contact.fz))


def test_a_class_of_your_own_with_a_table():
    found = findings(Tabled(frictions=[1.0, 1.0, 0.8, 0.8]))
    dip = found["falls with load", "fx"]
    assert 3e3 < dip.loads[0] < dip.loads[1] < 3750 and dip.amount == pytest.approx(0.1, abs=0.04)
    assert 1e4 < found["not finite", "fy"].loads[0] < 1.04e4
    assert ("falls with load", "fx") not in findings(Tabled(frictions=[1.0, 1.0, 1.0, 0.9]))


@pytest.mark.parametrize(
    ("tire", "options", "message"),
    [
        ("touring", {}, "jv.load"),
        (jv.Pacejka89(), {"load": -1.0}, "positive"),
        (jv.Pacejka89(), {"load": 5e3, "max_load": 4e3}, "less than load"),
        (jv.Pacejka89(), {"max_camber": 10}, "in rad"),
    ],
)
def test_bad_input_is_refused(tire, options, message):
    with pytest.raises(jv.InputError, match=message):
        jv.check_tire(tire, **options)


def test_the_command(capsys):
    def command(*arguments):
        with pytest.raises(SystemExit) as stop:
            run(["tire", "check", *arguments])
        return stop.value.code, capsys.readouterr().out

    status, text = command("touring", "--max-load", "9 kN", "--max-camber", "5 deg")
    assert status == 0 and "Sound over loads of 80 to 9,000 N" in text and "±5°" in text
    status, text = command("reference", "--json")
    first = json.loads(text)["findings"][0]
    assert status == 1 and (first["fault"], first["output"]) == ("curvature", "fx")
    assert command("touring", "--load", "4 m")[0] == 2
