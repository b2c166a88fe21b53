"""An evident code for no value is no number, and an ordinary value is no code."""

import numpy as np
import pytest

from foldwise.core.columns import Reading
from foldwise.data import open_table

AGES = list(range(18, 99))


def codes(values, **reading):
    return open_table({"x": values}, Reading(**reading)).columns["x"].codes


@pytest.mark.parametrize(
    ("others", "coded"),
    [
        (range(81), (-9, -8, -7)),
        (AGES, (999,)),
        (AGES, (-99, 9998, 9999)),
        (range(1, 6), (77, 88, 99)),
        ([0, 1], (-9,)),
        (np.linspace(-9, 40, 50), (-200,)),
        (np.linspace(-30, 40, 50), (-999.9,)),
    ],
)
def test_evident_codes(others, coded):
    assert codes([*others, *coded * 2]) == coded


@pytest.mark.parametrize(
    "values",
    [
        range(-9, 40),
        range(100),
        [-1, 0, 1],
        [-9, -3, 0, 4, 12],
        [10, 25, 99],
        [199, 299, 399, 999],
        [-100, 50, 80, 120],
        [-500, *range(0, 9000, 100)],
        [*range(0, 900, 7), 999],
    ],
)
def test_ordinary_values(values):
    assert codes([*values] * 3) == ()


def test_one_row_is_in_doubt_unless_another_column_proves_the_code():
    table = open_table({"x": [*range(40), 99]})
    assert table.columns["x"].codes == () and "--missing=99" in table.notices[0].message
    both = open_table({"wide": [*range(0, 2000, 50), -200, -200], "narrow": [*range(40), -200, -200]})
    assert [column.codes for column in both.columns.values()] == [(-200,), (-200,)]


@pytest.mark.parametrize("memory_limit", [None, 900])
def test_in_the_target_a_code_is_a_gap(read, memory_limit):
    text = "y,x\n" + "".join(f"{y},{y}\n" for y in [*AGES, 999, 999])
    table = read(text, roles=("Y",), memory_limit=memory_limit)
    assert table.frame().rows()[-3:] == [(98, 98), (None, 999), (None, 999)]
    assert read("y,x\n999,1\n", like=list(table.columns.values())).frame().rows() == [(None, 1)]
    stated = read(text, roles=("y",), numbers=("y,x",), memory_limit=memory_limit)
    assert stated.frame().row(-1) == (999, 999) and stated.notices == ()


def test_a_code_in_single_precision():
    y = np.array([*AGES, -999.9, -999.9], "float32")
    table = open_table({"y": y}, Reading(roles=("y",)))
    assert table.frame()["y"].null_count() == 2
    assert open_table({"y": [-999.9]}, like=[table.columns["y"]]).frame()["y"][0] is None


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("heloc.csv", {-9, -8, -7}),
        ("AirQualityUCI.csv", {-200}),
        *((name, set()) for name in ("AmesHousing.txt", "bank.csv", "king_county_house_sales.csv")),
    ],
)
def test_public_tables(data, name, expected):
    assert {code for column in open_table(data / name).columns.values() for code in column.codes} == expected
