import numpy as np
import pandas as pd
import pytest

import jaxveh as jv
import jaxveh_fitting as jvf

FZ, ALPHA, GAMMA, KAPPA = "fz [N]", "alpha [rad]", "gamma [rad]", "kappa [-]"
FX, FY, MZ = "fx [N]", "fy [N]", "mz [N m]"
FLIPPED = {"sae": [FZ, ALPHA, FY, MZ], "adapted-iso": [ALPHA, GAMMA], "adapted-sae": [FY, MZ]}


@pytest.fixture(scope="module")
def table():
    return jvf.synthetic_rig(jv.presets.touring(), pressures=[2e5])


def negated(table, names):
    return table.assign(**{name: -table[name] for name in names})


def assert_same(rig, other):
    for name in ("fz", "kappa", "alpha", "gamma", "fx", "fy", "mz"):
        np.testing.assert_allclose(rig.columns[name], other.columns[name], atol=1e-9)


def test_sweeps_are_found_with_or_without_time_and_order(table):
    assert np.bincount(jvf.read_rig(table).sweeps).tolist() == [201] * 24
    shuffled = table.drop(columns="t [s]").sample(frac=1, random_state=0)
    assert jvf.read_rig(shuffled).sweeps.max() + 1 == 24


@pytest.mark.parametrize("signs", FLIPPED)
def test_every_convention_gives_the_same_rows(table, signs):
    assert_same(jvf.read_rig(negated(table, FLIPPED[signs]), signs=signs), jvf.read_rig(table))


def test_sae_and_iso_are_recognized(table):
    assert jvf.read_rig(negated(table, FLIPPED["sae"])).files[0].signs == "sae"
    assert jvf.read_rig(table).files[0].signs == "iso"


def test_sae_data_with_a_positive_load_is_not_taken_for_iso(table):
    leaning = table.assign(**{FY: table[FY] - table[GAMMA] * table[FZ]})
    doubtful = negated(leaning, [ALPHA, FY, MZ]).rename(columns={GAMMA: "IA [rad]"})
    with pytest.raises(jv.InputError, match="--signs sae"):
        jvf.read_rig(doubtful)
    assert_same(jvf.read_rig(doubtful, signs="sae"), jvf.read_rig(leaning))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: negated(t, FLIPPED["adapted-iso"]), "--signs adapted-iso"),
        (lambda t: negated(t, [FZ, FY]), "wrong sign"),
        (lambda t: negated(t, [FX]), "fx opposes"),
        (lambda t: negated(t, [MZ]), "mz would turn"),
        (lambda t: t.assign(**{KAPPA: 100 * t[KAPPA]}), "percent"),
        (lambda t: t.assign(fz=t[FZ] / 1e3).drop(columns=FZ), "kN"),
        (lambda t: t.assign(**{FY: t[FY] / 1e3}), "units of fy"),
        (lambda t: t.drop(columns=ALPHA), "no column alpha"),
        (lambda t: t.drop(columns=FY), "no column fy"),
        (lambda t: t.drop(columns=FZ), "no load column"),
        (lambda t: t.head(5), "usable rows"),
    ],
)
def test_doubtful_data_is_refused_with_its_cause(table, spoil, message):
    with pytest.raises(jv.InputError, match=message):
        jvf.read_rig(spoil(table))


def test_every_row_left_out_is_counted_with_its_reason(table):
    good = table.assign(**{"vx [m/s]": 11.0, "temperature [degC]": 55.0})
    idle = good.head(600).assign(**{ALPHA: 0.0, KAPPA: 0.0})
    cold = good.head(400).assign(**{"temperature [degC]": 25.0})
    spoiled = [{FZ: np.nan}, {FY: 9e9}, {FZ: 1.0}, {"vx [m/s]": 0.5}]
    rows = pd.concat([idle, cold, good, *(good.head(7).assign(**each) for each in spoiled)])
    rows["t [s]"] = 0.02 * np.arange(len(rows))
    rig = jvf.read_rig(rows)
    assert_same(rig, jvf.read_rig(table))
    assert rig.files[0].left_out == {
        "broken": 14,
        "no load": 7,
        "crawling": 7,
        "warm-up, before the first sweep": 600,
        "warm-up, on a cold tread": 400,
    }
    assert jvf.read_rig(rows, keep_all=True).files[0].left_out == {"broken": 14}


def test_rows_are_selected_by_channel_or_by_any_column(table):
    rig = jvf.read_rig(
        table.assign(run=np.arange(len(table)) // 201), where="fz > 2 kN and run < 8"
    )
    assert len(rig.sweeps) == 6 * 201 and rig.columns["fz"].min() == 3000
    assert sum(rig.files[0].left_out.values()) == 18 * 201


def test_letter_case_never_changes_which_rows_are_selected(table):
    expected = jvf.read_rig(table, where="fz < 2 kN")
    for name in ("Fz [N]", "Load [N]"):
        assert_same(jvf.read_rig(table.rename(columns={FZ: name}), where="FZ < 2 kN"), expected)
    with pytest.raises(jv.InputError, match=r"FZ has opposite signs.*write fz"):
        jvf.read_rig(negated(table, FLIPPED["sae"]), where="FZ < 2 kN")


def test_a_temperature_named_t_does_not_hide_the_clock(table):
    warm = table.rename(columns={"t [s]": "Time [s]"}).assign(**{"T [degC]": 70.0})
    assert_same(jvf.read_rig(warm, where="t > 20"), jvf.read_rig(table, where="t > 20"))


@pytest.mark.parametrize("column", [GAMMA, "pressure [Pa]"])
def test_a_condition_under_an_unknown_name_is_pointed_out(table, column):
    name, unit = column.split()
    with pytest.warns(jv.TrustWarning, match=f'--column "{name}=Other"'):
        jvf.read_rig(table.rename(columns={column: f"Other {unit}"}))


def test_files_that_name_different_tires_are_not_mixed_silently(table, tmp_path):
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    for path in paths:
        path.write_text(f"Tire: compound {path.stem}\n{table.to_csv(index=False)}")
    with pytest.raises(jv.InputError, match="--mix-tires"):
        jvf.read_rig(paths)
    assert jvf.read_rig(paths, mix_tires=True).sweeps.max() + 1 == 48


def test_the_measured_files_are_used_whole(reference_data):
    rig = jvf.read_rig(reference_data / "tire-rig/cornering.mat")
    assert (len(rig.sweeps), rig.sweeps.max() + 1, rig.files[0].signs) == (59_965, 48, "sae")
    assert len(jvf.read_rig(reference_data / "tire-rig/drivebrake.mat").sweeps) == 76_484


@pytest.mark.filterwarnings("error")
def test_the_measured_slip_ratio_agrees_with_the_speeds_and_sr_does_not(reference_data):
    path = reference_data / "tire-rig/drivebrake.mat"
    given, computed = jvf.read_rig(path), jvf.read_rig(path, slip_ratio="computed")
    assert np.std(given.columns["kappa"] - computed.columns["kappa"]) < 0.004
    with pytest.warns(jv.TrustWarning, match="--slip-ratio computed"):
        jvf.read_rig(path, columns={"kappa": "SR"})


def test_a_slip_ratio_may_have_its_convention_for_a_unit(table):
    assert_same(jvf.read_rig(table.rename(columns={KAPPA: "SL [SAE]"})), jvf.read_rig(table))


def with_speeds(table):
    return table.assign(**{"V [m/s]": 15.0, "N [rad/s]": 50 * (1 + table[KAPPA]), "RE [m]": 0.3})


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("definition", ["wheel-speed", "larger-speed"])
def test_other_slip_ratios_are_named_and_converted(table, definition):
    braking = table[table[ALPHA] == 0]
    data = with_speeds(braking)
    wheel = data["N [rad/s]"] * 0.3
    data[KAPPA] = (wheel - 15) / (wheel if definition == "wheel-speed" else np.maximum(wheel, 15))
    with pytest.warns(jv.TrustWarning, match=f"contradict.*--slip-ratio {definition}"):
        assert len(jvf.read_rig(data).caveats) == 1
    expected = jvf.read_rig(with_speeds(braking))
    assert_same(jvf.read_rig(data, slip_ratio=definition), expected)
    assert_same(jvf.read_rig(data.drop(columns=KAPPA), slip_ratio="computed"), expected)
    with pytest.raises(jv.InputError, match="needs the columns vx and wheel_speed"):
        jvf.read_rig(braking, slip_ratio="computed")


@pytest.mark.filterwarnings("error")
def test_radii_that_load_does_not_explain_give_a_caveat(table):
    measured = table.assign(**{"RL [m]": 0.3 - table[FZ] / 2e5})
    light, heavy = measured[table[FZ] < 2e3], measured[table[FZ] > 5e3]
    assert jvf.read_rig([light, heavy]).caveats == ()
    with pytest.warns(jv.TrustWarning, match="differs by 3.0 cm"):
        jvf.read_rig([measured, measured.assign(**{"RL [m]": measured["RL [m]"] + 0.03})])
