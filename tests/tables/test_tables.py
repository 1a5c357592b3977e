"""Binary formats, DataFrames, tire channels and row selection. Generated data is synthetic."""

import datetime
import gc
import sys

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io

import jaxveh as jv
from jaxveh.io.tire_columns import CHANNELS, tire_columns
from jaxveh.tables.read import read_table
from jaxveh.tables.table import select

POUND, FOOT, INCH = 4.4482216152605, 0.3048, 0.0254
# A rig's column: our channel, its values in SI, and each system's unit with its size in SI.
RIG = {
    "ET": ("t", [0.0, 0.01, 0.02], ("sec", 1), ("sec", 1)),
    "V": ("vx", [11.0, 11.1, 11.2], ("kph", 1 / 3.6), ("mph", 0.44704)),
    "SA": ("alpha", [-0.1, 0.0, 0.2], ("deg", np.pi / 180), ("deg", np.pi / 180)),
    "RL": ("loaded_radius", [0.25, 0.24, 0.23], ("cm", 0.01), ("in", INCH)),
    "P": ("pressure", [8e4, 8e4, 9e4], ("kPa", 1e3), ("psi", POUND / INCH**2)),
    "FZ": ("fz", [-500.0, -1000.0, -1500.0], ("N", 1), ("lb", POUND)),
    "MZ": ("mz", [-20.0, 1.0, 30.0], ("N-m", 1), ("ft-lb", POUND * FOOT)),
    "SL": ("kappa", [0.0, 0.1, -0.1], ("none", 1), ("none", 1)),
}


def write_dat(path, columns, units):
    lines = [
        "TIRF Data File: Project 0; Run 1; Tire: Synthetic A",
        *map("\t".join, (columns, units)),
    ]
    np.savetxt(
        path, np.transpose([*columns.values()]), "%.12f", "\t", header="\n".join(lines), comments=""
    )


def write_v5(path, columns, units):
    channel = {"name": np.array([*columns], object), "units": np.array(units, object)}
    scipy.io.savemat(
        path, columns | {"channel": channel, "tireid": "Synthetic A"}, oned_as="column"
    )


def write_v73(path, columns, units):
    with h5py.File(path, "w", userblock_size=512) as file:

        def text(name, words):
            file[name] = np.array([[ord(letter)] for letter in words], np.uint16)
            file[name].attrs["MATLAB_class"] = np.bytes_("char")
            return file[name].ref

        file.update({name: values[None] for name, values in columns.items()})
        text("tireid", "Synthetic A")
        for key, cells in {"name": columns, "units": units}.items():
            references = [[text(f"#refs#/{key}{i}", cell)] for i, cell in enumerate(cells)]
            file.create_dataset(f"channel/{key}", data=references, dtype=h5py.ref_dtype)


def write_xlsx(path, columns, units):
    book = openpyxl.Workbook()
    for row in [["Rig", "flat belt"], ["Run", 1]]:
        book.active.append(row)
    sheet = book.create_sheet("Data")
    for row in [
        ["Tire", "Synthetic A"],
        [],
        [*columns],
        units,
        *zip(*columns.values(), strict=True),
    ]:
        sheet.append(row)
    book.save(path)


def write_parquet(path, columns, units):
    headers = [f"{name} [{unit}]" for name, unit in zip(columns, units, strict=True)]
    pd.DataFrame(columns).set_axis(headers, axis=1).to_parquet(path)


WRITERS = {
    "run.dat": write_dat,
    "v5.mat": write_v5,
    "v73.MAT": write_v73,
    "run.xlsx": write_xlsx,
    "run.parquet": write_parquet,
}


def rig_file(folder, name, system=0):
    columns = {key: np.divide(si, units[system][1]) for key, (_, si, *units) in RIG.items()}
    columns["TSTC"] = np.array([[0.0, 50.0, 100.0], [32.0, 122.0, 212.0]][system])
    units = [*(units[system][0] for _, _, *units in RIG.values()), ["deg c", "deg F"][system]]
    WRITERS[name](folder / name, columns, units)
    return folder / name


@pytest.mark.parametrize("system", [0, 1], ids=["SI", "US"])
@pytest.mark.parametrize("name", WRITERS)
def test_rig_files_in_every_format_give_si(tmp_path, name, system):
    table = read_table(rig_file(tmp_path, name, system))
    found = tire_columns(table, CHANNELS, {})
    expected = {channel: si for channel, si, *_ in RIG.values()}
    expected["temperature"] = [273.15, 323.15, 373.15]
    assert found.keys() == expected.keys()
    for channel, values in expected.items():
        np.testing.assert_allclose(found[channel], values, rtol=1e-9, err_msg=channel)
    assert table.subject == (None if name == "run.parquet" else "Synthetic A")


@pytest.mark.parametrize("name", WRITERS)
def test_cut_off_files_are_refused(tmp_path, name):
    path = rig_file(tmp_path, name)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(jv.InputError, match=f"{name}: .*cut off"):
        read_table(path)


@pytest.mark.parametrize(("name", "rows"), [("cornering", 59_965), ("drivebrake", 76_484)])
def test_public_rig_files(reference_data, name, rows):
    path = reference_data / "tire-rig" / f"{name}.mat"
    found, raw = (
        tire_columns(read_table(path), CHANNELS, {}),
        scipy.io.loadmat(path, squeeze_me=True),
    )
    assert len(found["fz"]) == rows
    np.testing.assert_allclose(found["alpha"], np.radians(raw["SA"]))
    np.testing.assert_array_equal(found["kappa"], raw["SL"])


def test_matlab_structs_and_vectors_of_other_lengths(tmp_path):
    log = {"t": [0.0, 1.0, 2.0], "imu": {"ax": [1, 2, 3]}, "gains": [1.0, 2.0], "mass": 5.0}
    scipy.io.savemat(tmp_path / "log.mat", {"log": log})
    with pytest.warns(jv.TrustWarning, match="left out gains"):
        assert list(read_table(tmp_path / "log.mat").frame) == ["t", "imu.ax"]


def test_sizes_are_checked_before_anything_is_unpacked(tmp_path):
    with h5py.File(tmp_path / "long.mat", "w") as file:
        file.create_dataset("FZ", (1, 10**10), float, chunks=True)
    with pytest.raises(jv.InputError, match="more than 5,000,000 rows"):
        read_table(tmp_path / "long.mat")
    with (tmp_path / "large.csv").open("wb") as file:
        file.truncate(600_000_000)
    with pytest.raises(jv.InputError, match="600 MB; the limit is 500 MB"):
        read_table(tmp_path / "large.csv")


def test_paths_that_hold_no_table(tmp_path):
    (tmp_path / "old.xls").write_bytes(b"\xd0\xcf")
    (tmp_path / "noise.csv").write_bytes(np.random.default_rng(0).bytes(5001))
    messages = {
        "": "a folder",
        "x.csv": "no such file",
        "old.xls": "as .csv",
        "noise.csv": "not a text",
    }
    for name, message in messages.items():
        with pytest.raises(jv.InputError, match=message):
            read_table(tmp_path / name)


def test_workbook_dates_percentages_gaps_and_sheets(tmp_path):
    book, start = openpyxl.Workbook(), datetime.datetime(1970, 1, 2)
    for row in [["time", "kappa [%]", "fz"], [start, 0.05, 1.234], [start.replace(second=2), 0.1]]:
        book.active.append(row)
    book.active["B2"].number_format = book.active["B3"].number_format = "0%"
    book.save(tmp_path / "log.xlsx")
    table = read_table(tmp_path / "log.xlsx")
    np.testing.assert_allclose(table.frame, [[86400, 5, 1.234], [86402, 10, np.nan]])
    book.copy_worksheet(book.active)
    book.save(tmp_path / "log.xlsx")
    with pytest.raises(jv.InputError, match="Sheet, Sheet Copy all hold tables"):
        read_table(tmp_path / "log.xlsx")


def test_dataframes():
    index = pd.date_range("1970-01-01 01:00", periods=2, freq="250ms", tz="Etc/GMT-1")
    columns = {"v [km/h]": ["3,6", "n/a"], "on": [True, False], "gear": pd.array([1, None])}
    table = read_table(pd.DataFrame(columns, index))
    np.testing.assert_array_equal(table.frame, [[0, 3.6, 1, 1], [0.25, np.nan, 0, np.nan]])
    assert table.units == {"t": "s", "v": "km/h"}
    in_first_row = pd.DataFrame({"fz": ["kN", "2"], "fy": ["N", "1"]})
    in_second_level = pd.DataFrame({("fz", "kN"): [2.0]})
    for source in (in_first_row, in_second_level, {"fz [kN]": 2, "fy": np.ones(1)}):
        assert read_table(source).column("FZ", "N").tolist() == [2000]
    for source, message in [({"a": [1], "b": [1, 2]}, "one length"), (pd.DataFrame(), "no rows")]:
        with pytest.raises(jv.InputError, match=message):
            read_table(source)


@pytest.mark.filterwarnings("ignore:.*MDF4.__del__")  # asammdf trips over its own refusal.
def test_mdf_channels_at_different_rates_share_a_table(tmp_path):
    asammdf = pytest.importorskip("asammdf")
    fast, slow = np.arange(31) * 0.01, np.arange(4) * 0.1
    gears = {"val_0": 0, "text_0": "N", "val_1": 1, "text_1": "D"}
    with asammdf.MDF(version="4.10") as file:
        file.append([asammdf.Signal(2 * fast, fast, "g", "ax", invalidation_bits=fast == 0.1)])
        counts = np.arange(4, dtype=np.uint8)
        file.append(
            [
                asammdf.Signal(counts, slow, "km/h", "speed", conversion={"a": 36.0, "b": 0.0}),
                asammdf.Signal(counts % 2, slow, "", "gear", conversion=gears),
                asammdf.Signal(np.array([b"dry"] * 4), slow, "", "note", encoding="utf-8"),
            ]
        )
        path = file.save(tmp_path / "log.mf4")
    table = read_table(path)
    assert table.units == {"t": "s", "ax": "g", "speed": "km/h"}
    np.testing.assert_allclose(table.column("t", "s"), fast)
    np.testing.assert_allclose(table.column("ax", "g"), np.where(fast == 0.1, np.nan, 2 * fast))
    np.testing.assert_allclose(table.column("speed", "m/s")[::10], [0, 10, 20, 30])
    assert table.frame["gear"].dropna().tolist() == [0, 1, 0, 1]

    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(jv.InputError, match="cut off"):
        read_table(path)
    gc.collect()


def test_mdf_without_its_library_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "asammdf", None)
    (tmp_path / "log.mf4").write_bytes(b"MDF")
    with pytest.raises(jv.InputError, match=r"jaxveh\[mdf\]"):
        read_table(tmp_path / "log.mf4")


def channels(columns, **mapped):
    return tire_columns(read_table({"fz": [1e3]} | columns), CHANNELS, mapped)


@pytest.mark.parametrize("header", ["Slip Angle (°)", "alpha_deg", "SA / deg", "alpha in Grad"])
def test_usual_names_and_ways_to_give_a_unit(header):
    assert channels({header: 45.0})["alpha"] == pytest.approx(np.pi / 4)


def test_channels_can_be_mapped_and_optional_ones_are_passed_over():
    others = {"RL": 25.0, "time [frames]": 3.0, "mz": np.nan, "v_ms": 1.0, "SR": -1.0}
    found = channels({"Winkel [rad]": 45.0} | others, alpha="winkel [deg]")
    assert found == {"fz": 1e3, "alpha": pytest.approx(np.pi / 4)}
    with pytest.warns(jv.TrustWarning, match="offset"):
        assert channels({"SR": 0.1})["kappa"] == 0.1


@pytest.mark.parametrize(
    ("columns", "mapped", "message"),
    [
        ({"SA": 0.1}, {}, "'SA' has no unit; .* --column"),
        ({"alpha": 12.0}, {}, "reaches 12 rad"),
        ({"pressure": 83.0}, {}, "reaches 83 Pa"),
        ({"alpha [N]": 1.0}, {}, "cannot be converted to rad"),
        ({"alpha": "two"}, {}, "holds no numbers"),
        ({"FY": 1.0, "F_y": 2.0}, {}, "2 columns are named 'fy'"),
        ({"slip": 1.0}, {"alpah": "slip"}, "did you mean alpha"),
        ({"slip": 1.0}, {"alpha": "slp"}, "did you mean slip"),
    ],
)
def test_doubtful_channels_are_refused(columns, mapped, message):
    with pytest.raises(jv.InputError, match=message):
        channels(columns, **mapped)


def lookup(name):
    return {"t": (np.arange(4.0), "s"), "alpha": (np.array([-0.2, -0.1, 0.1, np.nan]), "rad")}[name]


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ("0 < t <= 2", [1, 2]),
        ("1500 ms > t", [0, 1]),
        ("abs(alpha) <= 6 deg AND t != 1", [2]),
        ("|alpha| > 0.15", [0]),
        ("alpha != 0.1", [0, 1]),
    ],
)
def test_select(condition, rows):
    assert np.flatnonzero(select(condition, lookup)).tolist() == rows


@pytest.mark.parametrize("condition", ["", "t", "t = 1", "t < alpha", "t < 1 or t > 2", "t < 1 N"])
def test_unreadable_conditions(condition):
    with pytest.raises(jv.InputError, match="cannot"):
        select(condition, lookup)
