import re

import jax
import numpy as np
import pytest

import jaxveh as jv
from jaxveh.io.tir_reader import read_tir
from jaxveh.io.tir_writer import write_tir
from jaxveh.tires.magic_formula import MagicFormula52, MagicFormula61, MagicFormula62

SYNTHETIC = """\
! A synthetic tire
[UNITS]
LENGTH = 'meter'
FORCE = 'newton'
ANGLE = 'radians'
MASS = 'kg'
[MODEL]
FITTYP = 61
TYRESIDE = 'Right'
[DIMENSION]
UNLOADED_RADIUS = 0.3
WIDTH = 0.2
[SHAPE]
{radial width}
1.0 0.4
[WORKSHOP]
LABEL = 'costs $5!'
MASS = 9
[DEFLECTION_LOAD_CURVE]
{pen fz}
0.01 2000
[VERTICAL]
FNOMIN = 3000
VERTICAL_STIFFNESS = 200000
NOMPRES = 200000
ALPMIN = -0.5
ALPMAX = 0.5
[LONGITUDINAL_COEFFICIENTS]
PCX1 = 1.5
PDX1 = 1.2
PKX1 = 25
[LATERAL_COEFFICIENTS]
PCY1 = 1.4
PDY1 = 1.1
PKY1 = -18
PKY2 = 1.7
[ALIGNING_COEFFICIENTS]
QBZ1 = 9 $ Slope
QCZ1 = 1.1 $ Shape
QDZ1 = 0.125 $ Peak
"""
RANDOM = np.random.default_rng(0).uniform(-1, 1, (4, 301))
CONTACT = jv.Contact(
    fz=4e3 + 3e3 * RANDOM[0], kappa=0.3 * RANDOM[1], alpha=0.3 * RANDOM[2], gamma=0.1 * RANDOM[3]
)


@pytest.fixture
def read(tmp_path):
    def read(text=SYNTHETIC, encoding="utf-8"):
        (tmp_path / "in.tir").write_bytes(text.encode(encoding))
        return read_tir(tmp_path / "in.tir")

    return read


@pytest.fixture
def written(tmp_path):
    def written(tire, **options):
        write_tir(tire, tmp_path / "out.tir", **options)
        return (tmp_path / "out.tir").read_text()

    return written


def keys(text):
    return set(re.findall(r"(?m)^ *(\w+) *=", text))


def assert_same_forces(one, other):
    np.testing.assert_allclose(*(jax.tree.leaves(t(CONTACT)) for t in (one, other)), atol=1e-8)


def test_reads_values_and_leaves_absent_terms_neutral(read):
    tire = read()
    assert (type(tire), tire.side, tire.caveats) == (MagicFormula61, "right", ())
    assert (tire.pky1, tire.unloaded_radius, tire.vertical_stiffness) == (-18, 0.3, 2e5)
    assert (tire.qsy1, tire.qbz9, tire.lmuy, tire.pky4) == (0, 0, 1, 2)
    assert tire.valid_ranges() == {"alpha": (-0.5, 0.5)}


@pytest.mark.filterwarnings("ignore:.*capped at 1")
def test_every_public_file_survives_a_round_trip(reference_data, read, written):
    paths = sorted((reference_data / "tir").glob("*.tir"))
    assert paths
    for path in paths:
        tire = read_tir(path)
        text = written(tire)
        again = read(text)
        assert_same_forces(tire, again)
        assert keys(path.read_text(encoding="latin-1")) - keys(text) <= {"PRESSURE"}, path.name
        assert (again.side, again.caveats) == (tire.side, tire.caveats)
        changed = set(again.extras.splitlines()) ^ set(tire.extras.splitlines())
        assert changed <= {f"{'FE_METHOD':<24} = 'NO'"}


@pytest.mark.parametrize(
    "text",
    [
        SYNTHETIC.lower(),
        SYNTHETIC.replace("\n", "\r\n"),
        SYNTHETIC.replace(" = ", "\t=\t").rstrip(),
        SYNTHETIC.replace("PKX1 = 25", "PKX1 = +2.5D+001 ! Fortran\nPKX2 =\nLMUX = $ empty"),
        SYNTHETIC.replace("[MODEL]", "[MODEL]\nPCY1 = 1.40"),
        SYNTHETIC.replace("'meter'", "'meter' # checked\n# PCX1 = 9"),
        "A title\n" + re.sub(r"\[UNITS\][^[]*", "", SYNTHETIC),
    ],
    ids=["lower case", "CRLF", "tabs", "empty values", "same value twice", "hashes", "no units"],
)
def test_other_spellings_give_the_same_tire(read, text):
    assert jv.parameters(read(text)) == jv.parameters(read())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(read, encoding):
    assert jv.parameters(read(SYNTHETIC + "! 20 °C\n", encoding)) == jv.parameters(read())


@pytest.mark.parametrize(
    ("line", "model"),
    [
        ("FITTYP = 5", MagicFormula52),
        ("FITTYP = 52", MagicFormula52),
        ("FITTYP = 62.0", MagicFormula62),
        ("PROPERTY_FILE_FORMAT = 'PAC2002'", MagicFormula52),
        ("PKY6 = -1", MagicFormula61),
    ],
)
def test_versions(read, line, model):
    assert type(read(SYNTHETIC.replace("FITTYP = 61", line))) is model


@pytest.mark.parametrize("pressure", ["NOMPRES = 0.0002", "NOMPRES = 2\nPRESSURE = 'bar'"])
def test_other_units_are_converted(read, pressure):
    text = SYNTHETIC
    for old, new in {
        "'meter'": "'mm'",
        "'newton'": "'knewton'",
        "'radians'": "'degrees'",
        "= 0.3": "= 300",
        "= 0.2": "= 200",
        "= 3000": "= 3",
        "0.01 2000": "10 2",
        "STIFFNESS = 200000": "STIFFNESS = 0.2",
        "NOMPRES = 200000": pressure,
        "0.5\n": f"{np.degrees(0.5)}\n",
    }.items():
        text = text.replace(old, new)
    tire, metric = read(text), read()
    np.testing.assert_allclose(jax.tree.leaves(tire), jax.tree.leaves(metric), rtol=1e-12)
    assert tire.extras == metric.extras


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("FITTYP = 61", "FITTYP = 70", "line 8: FITTYP = 70 is not supported"),
        ("FITTYP = 61", "PROPERTY_FILE_FORMAT = 'PAC89'", "'PAC89' is not supported"),
        ("PCY1 = 1.4", "PCY1 = 1,4", "PCY1 = 1,4 is not a number; use a decimal point"),
        ("PCY1 = 1.4", "PCY1 = nan", "PCY1 = nan is not a number"),
        ("PCY1 = 1.4", "PCY1 = 1.4\nPDY2 -0.1", "cannot read PDY2"),
        ("WIDTH = 0.2", "PCY1 = 1.3", "PCY1 is 1.3 on line 12 and 1.4 on line 33"),
        ("FNOMIN = 3000", "FNOMIN =", "FNOMIN is empty"),
        ("FNOMIN = 3000", "FNOMIN = -3000", "fnomin must be positive"),
        ("PKY1 = -18", "", "lacks PKY1"),
        ("'meter'", "'cubit'", "LENGTH: unknown unit 'cubit'"),
        ("RADIUS = 0.3", "RADIUS = 300", "UNLOADED_RADIUS = 300 m fits no tire"),
        ("NOMPRES = 200000", "NOMPRES = 200", "PRESSURE = 'kPa'"),
        ("'Right'", "'front'", "is not a side"),
        (SYNTHETIC, "fz,fy\n1,2\n", "not a Magic Formula"),
    ],
    ids=lambda text: text[:20],
)
def test_refusals(read, old, new, message):
    with pytest.raises(jv.InputError, match=f"in.tir: .*{re.escape(message)}"):
        read(SYNTHETIC.replace(old, new))


def test_a_file_cut_off_anywhere_is_refused(read, written):
    for end in range(1, SYNTHETIC.index("0.125") + 5, 3):
        with pytest.raises(jv.InputError):
            read(SYNTHETIC[:end])
    text = written(MagicFormula61())
    for line_end in list(re.finditer("\n", text[: text.index("SSZ4")]))[-40:]:
        with pytest.raises(jv.InputError, match="cut off"):
            read(text[: line_end.end()])


@pytest.mark.parametrize(
    ("old", "new", "caveat"),
    [
        ("PCX1 = 1.5", "PCX1 =", "no longitudinal force"),
        ("PKY1 = -18", "PKY1 = 18", "not in ISO-W signs"),
        ("NOMPRES = 200000", "PPY1 = 0.5", "no NOMPRES"),
        ("WIDTH = 0.2", "LMUV = 0.5\nPHY3 = 0.02\nLGAY = 1", "ignores the tire's LMUV, PHY3."),
        ("WIDTH = 0.2", "USE_MODE = -4", "USE_MODE"),
        ("UNLOADED_RADIUS = 0.3", "", "0.3 m is assumed, so its moments"),
    ],
)
def test_doubtful_files_carry_a_caveat(read, old, new, caveat):
    (found,) = read(SYNTHETIC.replace(old, new)).caveats
    assert caveat in found


def test_unused_keys_and_tables_survive_toml_and_writing(read, written, tmp_path):
    jv.save(read(), tmp_path / "tire.toml")
    text = re.sub(" +", " ", written(jv.load(tmp_path / "tire.toml")))
    assert "[WORKSHOP]\nLABEL = 'costs $5!'\nMASS = 9\n" in text
    assert "[DEFLECTION_LOAD_CURVE]\n{pen fz}\n0.01 2000\n" in text
    assert_same_forces(read(text), read())


def test_files_that_differ_in_coefficients_and_comments_share_a_compilation(read):
    other = read(SYNTHETIC.replace("PDY1 = 1.1", "PDY1 = 0.9 $ wet").replace("= 0.2", "=0.2 ! m"))
    assert jax.tree.structure(other) == jax.tree.structure(read())


@pytest.mark.parametrize("model", [MagicFormula52, MagicFormula61, MagicFormula62])
def test_a_tire_from_no_file_is_written_whole(model, read, written):
    rng = np.random.default_rng(1)
    terms = {k: v + rng.normal(0, 0.05) for k, v in jv.parameters(model()).items() if k[-1] < "a"}
    settings = {"grip_scale": 0.7, "stiffness_scale": 1.2, "relaxation_y": 0.8, "inflpres": 250e3}
    tire = model(**terms, **settings, caveats=["Fx is assumed.\nPCX1 = 9"])
    text = written(tire, remarks={"pcx1": "not\nfitted"})
    again = read(text)
    assert type(again) is model
    assert_same_forces(again, tire)
    assert (again.lmuy, again.lkx, again.grip_scale, again.relaxation_y) == (0.7, 1.2, 1, 0.8)
    assert again.caveats == ("Fx is assumed. PCX1 = 9",)
    assert text.startswith("[MDI_HEADER]\n")
    assert re.search(r"\nPCX1 .* \$ not fitted\n", text)
    assert re.search(r"\nWIDTH .* \$ placeholder", text)
    assert keys(text) >= {"FITTYP", "LENGTH", "USE_MODE", "FZMAX", "VERTICAL_STIFFNESS", "BREFF"}


def test_what_cannot_be_written_is_refused(written):
    with pytest.raises(jv.InputError, match="not a Pacejka89"):
        written(jv.Pacejka89())
    with pytest.raises(jv.InputError, match="did you mean pcx1"):
        written(MagicFormula61(), remarks={"pcx11": "fitted"})
    with pytest.raises(jv.InputError, match="lmuy must be one number"):
        written(MagicFormula61(lmuy=lambda t: 1 - t))
