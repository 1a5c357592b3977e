"""The files here are synthetic."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

import jaxveh as jv
import jaxveh_fitting as jvf
from jaxveh.tables.read import read_table

FILE = """\
**HEADER
RELEASE   Format release                          1.3
**COMMENTS
A synthetic run, 1; 2
**CONSTANTS
IDENTITY  Tire                                    Example A
INFLPRES  Inflation pressure            bar       2.5
FZW       Nominal load                  kN        9
**MEASURCHANNELS
! Factor, then the offsets before and after it
SLIPANGL  Slip angle, sensor 2          deg       0.5       2         -1
LONGSLIP  Slip ratio                    %         1
FZH       Load                          kN
**MEASURDATA
     -10.0         0       3.0
      10.0         5       3.5
**END
"""


@pytest.fixture
def read(tmp_path):
    def read(text=FILE):
        (tmp_path / "run.tdx").write_bytes(text.encode())
        return read_table(tmp_path / "run.tdx")

    return read


def test_channels_are_scaled_and_held_conditions_become_columns(read):
    table = read()
    assert table.frame.to_dict("list") == {
        "SLIPANGL": [-5, 5],
        "LONGSLIP": [0, 5],
        "FZH": [3, 3.5],
        "INFLPRES": [2.5, 2.5],
    }
    assert table.units == {"SLIPANGL": "deg", "LONGSLIP": "%", "FZH": "kN", "INFLPRES": "bar"}
    assert (table.subject, list(table.frame.index)) == ("Example A", [15, 16])


@pytest.mark.parametrize(
    "text",
    [
        FILE.replace("\n", "\r\n"),
        FILE.replace(".", ","),
        "\n".join(" ".join(line.split()) for line in FILE.splitlines()),
        FILE.replace("       3.", "\n3."),
        FILE.replace("         5       3.5", "5.00000000" + "3.50000000"),
    ],
    ids=["CRLF", "decimal commas", "single spaces", "wrapped samples", "values that touch"],
)
def test_other_layouts_give_the_same_table(read, text):
    table, clean = read(text), read()
    assert (table.frame.to_dict("list"), table.units) == (clean.frame.to_dict("list"), clean.units)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("**END", "", "cut off"),
        ("       3.5", "", "row 16 does not have one value for each"),
        ("**END", "**MEASURDATA\n1 2 3\n**END", "another table"),
        ("**MEASURDATA", "**MODELDATA", "nothing under"),
    ],
)
def test_refusals(read, old, new, message):
    with pytest.raises(jv.InputError, match=message):
        read(FILE.replace(old, new))


@pytest.mark.parametrize("axes", "HC")
def test_loads_at_the_wheel_center_are_moved_to_the_patch(axes):
    tire = jv.MagicFormula61(qsx2=1.0, pky6=-1.0)
    data = jvf.synthetic_rig(tire, cambers=[-0.1, 0.1], loads=[4e3], points=21, noise=0)
    force = data[["fx [N]", "fy [N]", "fz [N]"]].to_numpy(copy=True)
    moment = np.column_stack([data["mx [N m]"], -12 + 0 * force[:, 0], data["mz [N m]"]])
    lean = Rotation.from_rotvec(np.outer(data["gamma [rad]"], [1, 0, 0]))
    moment += np.cross(lean.apply([0, 0, -0.3]), force)
    if axes == "C":
        force, moment = lean.inv().apply(force), lean.inv().apply(moment)
    names = [f"{kind}{axis}{axes} [{unit}]" for kind, unit in ("FN", ("M", "Nm")) for axis in "XYZ"]
    center = pd.DataFrame(np.hstack([force, moment]), columns=names).assign(**{"DSTGRWHC [m]": 0.3})
    rig = jvf.read_rig(center.join(data[["kappa [-]", "alpha [rad]", "gamma [rad]"]]))
    expected = jvf.read_rig(data)
    for name in ("fx", "fy", "fz", "mx", "mz"):
        np.testing.assert_allclose(rig.columns[name], expected.columns[name], atol=1e-8)
