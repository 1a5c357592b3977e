import pytest

import jaxveh as jv
from jaxveh.tables.columns import find_column, named_column
from jaxveh.tables.read import read_table


@pytest.mark.parametrize(
    ("headers", "names", "speed"),
    [
        (["Speed [km/h]"], ["v", "speed"], 10),
        (["speed [km/h]", "v [m/s]"], ["v", "speed"], 36),
        (["V [V]", "speed_kmh"], ["v", "speed"], 10),
        (["speed_km_h"], ["speed"], 10),
        (["speed_kmh"], ["speed_kmh"], 10),
        (["speed [mph]"], ["speed [km/h]"], 10),
        (["speed_kmh", "speed"], ["speed"], 36),
    ],
)
def test_the_first_name_whose_unit_fits_is_found(headers, names, speed):
    table = read_table(dict.fromkeys(headers, 36.0))
    assert find_column(table, names, "m/s").read("m/s") == pytest.approx(speed)


@pytest.mark.parametrize("header", ["speed_fl", "speed_c", "speed_m", "speed_limit_kmh"])
def test_an_ending_that_is_no_unit_of_the_quantity_makes_another_name(header):
    table = read_table({header: 1.0})
    assert find_column(table, ["speed"], "m/s") is None
    with pytest.raises(jv.InputError, match="unknown column 'speed'"):
        named_column(table, "speed [km/h]", "m/s")
