"""Text tables as people save them. All data here is synthetic."""

import re

import numpy as np
import pytest

import jaxveh as jv
from jaxveh.tables.read import read_table

PLAIN = "fz [N],alpha [deg],fy [N]\n1000,-2.5,1234.5\n2000,0,0.125\n3000,4,-2500\n"
VALUES = [[1000, -2.5, 1234.5], [2000, 0, 0.125], [3000, 4, -2500]]
BODY = PLAIN.partition("\n")[2]
GERMAN = PLAIN.replace(",", ";").replace(".", ",")
TABS = PLAIN.replace(",", "\t")


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "in.csv").write_bytes(text.encode(encoding))
        return read_table(tmp_path / "in.csv")

    return read


def values(table):
    return np.transpose(
        [table.column(*pair) for pair in [("fz", "N"), ("alpha", "deg"), ("fy", "N")]]
    )


SAME = {
    "plain": PLAIN,
    "no last line end": PLAIN.rstrip(),
    "CRLF": PLAIN.replace("\n", "\r\n"),
    "CR": PLAIN.replace("\n", "\r"),
    "upper case": PLAIN.upper(),
    "lower case": PLAIN.lower(),
    "parentheses": PLAIN.replace("[", "(").replace("]", ")"),
    "tabs": TABS,
    "tabs that align": TABS.replace("\n1000\t", "\n1000\t\t"),
    "bars": PLAIN.replace(",", " | "),
    "spaces": PLAIN.replace(",", " "),
    "padded": PLAIN.replace(",", " , "),
    "savetxt": "# " + PLAIN.replace(",", "   "),
    "quoted": re.sub(r"[^,\n]+", r'"\g<0>"', PLAIN),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "decimal commas and spaces": GERMAN.replace(";", " "),
    "quoted decimal commas": re.sub(r"[^;\n]+", r'"\g<0>"', GERMAN).replace(";", ","),
    "thousands points": GERMAN.replace("000", ".000").replace("1234", "1.234"),
    "thousands commas": TABS.replace("000", ",000").replace("1234", "1,234"),
    "thousands spaces": GERMAN.replace("000", "\u00a0000"),
    "signs and exponents": PLAIN.replace("-", "−").replace("2000", "+2.0D+03"),
    "accountants' negatives": PLAIN.replace("-2.5", "(2.5)").replace("-2500", "2500-"),
    "totals": PLAIN + "Total,1.5,-1265.375\n",
    "separator hint": "sep=;\n" + GERMAN,
    "title": "Cornering, run 4; dry\n\n" + PLAIN,
    "title block": "Rig,4\nSpeed,40\nOperator,none\nDate,2024-05-01\n,,\n" + PLAIN,
    "title as wide as the table": "Project,cornering,dry\n" + PLAIN,
    "blank rows": "\n\n" + PLAIN.replace("\n", "\n\n,,\n"),
    "comments": "# synthetic\n" + PLAIN.replace("\n", "\n# a, b, c\n#1,2,3\n"),
    "footer": PLAIN + "\nEnd of data\n",
    "trailing separators": PLAIN.replace("\n", ",,\n"),
    "leading separators": "," + PLAIN.replace("\n", "\n,"),
    "index column": "," + PLAIN.replace("\n", "\n7,").removesuffix("7,"),
    "text columns": "a,b,c,d," + PLAIN.replace("\n", '\nx,y,z,"p, q\nr",', 3),
    "units row": "fz,alpha,fy\nN,deg,N\n" + BODY,
    "units row in brackets": "fz,alpha,fy\n[N],[°],(N)\n\n" + BODY,
    "units row of dashes": PLAIN.replace("\n", "\n-,-,\n", 1),
    "units row above": "N,deg,N\nfz,alpha,fy\n" + BODY,
    "units in the cells": "fz,alpha,fy\n" + re.sub(r"(,.*),", r"\1°,", BODY),
    "header repeated": PLAIN.replace("\n3000", "\nfz [N],alpha [deg],fy [N]\n3000"),
}


@pytest.mark.parametrize("name", SAME)
def test_other_spellings_give_the_same_table(read, name):
    table = read(SAME[name])
    np.testing.assert_allclose(values(table), VALUES, rtol=1e-14)
    np.testing.assert_allclose(table.column("alpha", "rad"), np.radians([-2.5, 0, 4]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("title", ["", "Prüfstand für Reifen\n"])
def test_encodings(read, encoding, title):
    table = read(title + PLAIN.replace("deg", "°"), encoding)
    assert table.units == {"fz": "N", "alpha": "°", "fy": "N"}


@pytest.mark.parametrize("seed", range(8))
def test_random_tables_come_back_exactly(read, seed):
    rng = np.random.default_rng(seed)
    rows, columns = rng.integers(1, 700), rng.integers(1, 9)
    data = rng.normal(size=(rows, columns)) * 10.0 ** rng.integers(-8, 8, columns)
    data[1:, 1:][rng.random((rows - 1, columns - 1)) < 0.2] = np.nan
    separator, decimal = [(",", "."), (";", ","), ("\t", ","), ("\t", ".")][seed % 4]
    lines = [separator.join(f"column{index}" for index in range(columns))]
    lines += [separator.join(map(repr, row)).replace(".", decimal) for row in data.tolist()]
    table = read("\n".join(lines).replace("nan", ""))
    np.testing.assert_array_equal(table.frame, data)


def test_one_column_and_one_row(read):
    assert read("fz [kN]\n1,5\n").column("fz", "N").tolist() == [1500]


def test_names_with_spaces_in_aligned_columns(read):
    table = read("slip angle   normal load\n   1.5     1000\n   2.5     2000\n")
    assert table.frame.to_dict("list") == {"slip angle": [1.5, 2.5], "normal load": [1000, 2000]}


def test_parentheses_that_hold_no_unit_stay_in_the_name(read):
    table = read("load (FL),load (FR),acc x (IMU) [g],rate (N/(m/s))\n1,2,3,4\n")
    assert list(table.frame) == ["load (FL)", "load (FR)", "acc x (IMU)", "rate"]
    assert table.units == {"acc x (IMU)": "g", "rate": "N/(m/s)"}


def test_names_that_are_also_units(read):
    assert list(read("Coast down\nt,V,N\n1,2,3\n").frame) == ["t", "V", "N"]


def test_broken_cells_and_rows_are_nan_under_the_files_row_numbers(read):
    broken = ["ERR,ERR,ERR", "#N/A,1,inf", "", "10,1", "10,1,2,3", "-,-,-", "1,2,3"]
    table = read("\n".join(["Title", PLAIN.rstrip(), *broken]))
    assert table.frame.index.tolist() == [3, 4, 5, 6, 7, 9, 10, 11, 12]
    assert table.frame.notna().sum(axis=1).tolist() == [3, 3, 3, 0, 1, 0, 0, 0, 3]


def test_a_decimal_comma_that_first_shows_far_down(read):
    table = read("a;b\n" + "0;1.000\n" * 2000 + "0,5;2\n")
    assert table.frame.sum().tolist() == [0.5, 2_000_002]


@pytest.mark.parametrize(
    ("stamps", "start"),
    [
        (["2024-03-01T00:00:59.75Z", "2024-03-01T00:01:00Z"], 1709251259.75),
        (["2024-03-01 00:00:59,750", "2024-03-01 00:01:00,000"], 1709251259.75),
        (["2024-03-01T01:00:59.75+01:00", "2024-03-01T02:01:00+02:00"], 1709251259.75),
        (["10:00:59.75", "10:01:00"], 36059.75),
    ],
)
def test_time_stamps_become_seconds(read, stamps, start):
    table = read(f"time;v\n{stamps[0]};1\n{stamps[1]};2\n")
    assert table.units == {"time": "s"}
    assert table.column("time", "s") - start == pytest.approx([0, 0.25], abs=1e-6)


def test_dates_that_could_be_read_two_ways_are_not_guessed(read):
    table = read("time,v\n01/02/2024 10:00:00,1\n01/02/2024 10:00:01,2\n")
    with pytest.raises(jv.InputError, match=r"'time': holds no numbers.*ISO 8601"):
        table.column("time", "s")


@pytest.mark.parametrize("title", ["Tire: Synthetic A; dry", "Tyre name,Synthetic A,"])
def test_the_title_names_the_tire(read, title):
    assert read(f"{title}\n{PLAIN}").subject == "Synthetic A"


REFUSED = {
    "": "the file is empty",
    "\n \n": "no rows of numbers",
    "fz,fy\nN,N\n": "no rows of numbers",
    BODY: "no header",
    PLAIN[:-8]: "cut off in row 4",
    "fz,fy\n1000,5,2,5\n": "more cells than the header",
    "fz;fy\n1,000;2\n": "row 2 has '1,000', where the comma may mark decimals or thousands",
    "fz;fy\n1,5;2\n3;2.5\n": "row 2 has '1,5' but row 3 has '2.5'",
    PLAIN.replace("2000", '"2000'): "row 3 opens a quote",
    PLAIN + PLAIN.replace("fy [N]", "fy [kN]"): "row 5 starts another table",
    f"fz,alpha,fy\nN,deg,N\n{BODY}fz,alpha,fy\nlb,deg,lb\n{BODY}": "row 7 starts another table",
    f"Tire: A\n{PLAIN}Tire: B\n{PLAIN}": "row 6 starts another table",
    "slip angle fz\n1 2\n": "does not line up",
    "a\n" + "1\n" * 5_001_000: "more than 5,000,000 rows",
    "a," * 2001 + "\n" + "1," * 2001: "more than 2,000 columns",
    "a," * 30 + "\n" + "1," * 30 + "\n" * 4_000_000: "more than 100,000,000 cells",
    "x" * 200_000: "row 1 has 200,000 characters",
}


@pytest.mark.parametrize(("text", "message"), REFUSED.items(), ids=REFUSED.values())
def test_refusals(read, text, message):
    with pytest.raises(jv.InputError, match=f"in.csv: .*{re.escape(message)}"):
        read(text)


def test_public_logs(reference_data):
    for folder in ("bmw-m8", "dart-coastdown", "ferrari-250lm"):
        path = min((reference_data / folder).glob("*.csv"))
        table = read_table(path)
        assert list(table.frame) == path.read_text().partition("\n")[0].split(",")
        np.testing.assert_array_equal(table.frame, np.loadtxt(path, delimiter=",", skiprows=1))
