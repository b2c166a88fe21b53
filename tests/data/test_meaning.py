"""Columns are taken for what they mean, and each guess names the flag that overrides it."""

from dataclasses import replace
from datetime import datetime, timedelta

import pandas as pd
import pytest

from foldwise.core.columns import Column, Reading
from foldwise.core.errors import FoldwiseError
from foldwise.data import open_table

DAYS = [datetime(2021, 1, 1) + timedelta(days) for days in range(40)]
FRACTIONS = [n + 0.25 for n in range(40)]


def csv(cells):
    return "row,x\n" + "".join(f'r{row},"{cell}"\n' for row, cell in enumerate(cells))


def values(table):
    return table.frame(["x"])["x"].to_list()


def codes(table):
    return [notice.message.code for notice in table.notices]


GUESSES = {
    "zip codes": (["00501", "02134", "10001"] * 9, ["00501", "02134", "10001"] * 9, "--numbers"),
    "one leading zero": (["07", *range(8, 40)], list(range(7, 40)), "--categories"),
    "compact dates": ([f"{day:%Y%m%d}" for day in DAYS], DAYS, "--numbers"),
    "compact times": ([f"{day:%Y%m%d%H%M}" for day in DAYS], DAYS, "--numbers"),
    "serials among dates": (
        [44197 + n if n % 4 else day.date() for n, day in enumerate(DAYS)],
        DAYS,
        "--categories",
    ),
    "serials alone": (range(44197, 44237), list(range(44197, 44237)), "--dates"),
    "mostly missing": ([*FRACTIONS, *["mq"] * 70], FRACTIONS + [None] * 70, "--categories"),
    "whole and mostly missing": ([*range(9), *["mq"] * 20], [*map(str, range(9)), *["mq"] * 20], "--numbers"),
    "a unit": ([f"{n} kg" for n in FRACTIONS], FRACTIONS, "--categories"),
    "a unit spelled freely": (
        ["1 year", "2 Years", "3years", "4 years", "5 years", "0"],
        [1, 2, 3, 4, 5, 0],
        "--categories",
    ),
    "a unit after a comma": ([f"-{n},5 °C" for n in range(9)], [-n - 0.5 for n in range(9)], "--categories"),
    "a unit and a slip": ([*(f"{n}㎡" for n in range(30)), "ask"], [*range(30), None], "--categories"),
    "two units": (two := [f"{n} {unit}" for n in range(9) for unit in ("kg", "lb")], two, "--numbers"),
    "multiples": (some := ["800", "900", "1k", "2k", "3k", "4k", "5k"], some, "--numbers"),
    "few amounts": (["3G", "4G", "5G"], ["3G", "4G", "5G"], "--numbers"),
    "durations": (
        ["0:30", "1:00:05", "23:59", "24:00", "36:15"],
        [1800, 3605, 86340, 86400, 130500],
        "--categories",
    ),
}


@pytest.mark.parametrize("case", GUESSES)
def test_a_guess_names_its_column_and_flag(read, case):
    cells, expected, flag = GUESSES[case]
    table = read(csv(cells))
    guess = table.readings["x"].guess
    assert values(table) == expected
    assert "'x'" in guess and flag in guess and guess in [notice.message for notice in table.notices]


@pytest.mark.parametrize(
    "case", ["mostly missing", "a unit", "durations", "serials among dates", "compact dates"]
)
def test_a_guess_holds_when_streamed_and_for_one_new_row(read, case):
    cells, expected, _ = GUESSES[case]
    streamed = read(csv(cells), memory_limit=3000 if len(cells) > 60 else 1500)
    assert values(streamed) == expected
    assert values(read(csv(cells[-1:]), like=[streamed.columns["x"]])) == expected[-1:]


@pytest.mark.parametrize(
    "cells",
    [["08:30", "09:00", "12:15", "18:45", "23:00"], ["1st", "2nd", "3rd", "4th"], ["12A", "x", "y", "z"]],
)
def test_labels_with_digits_stay_labels(read, cells):
    table = read(csv(cells))
    assert (values(table), table.notices) == (cells, ())


def test_large_numbers_are_no_dates(read):
    prices = [20_000_000 + 4_321 * n for n in range(40)]
    assert values(read(csv(prices))) == prices
    assert values(read(csv([*range(44197, 44237), "2021-01-01"]))) == [*range(44197, 44237), None]


@pytest.mark.parametrize(
    ("flag", "cells", "expected"),
    [
        ("categories", ["1", "2.0", "1.0", ""], ["1", "2", "1", None]),
        ("categories", ["20210101", "20210102"], ["20210101", "20210102"]),
        ("numbers", ["007", "20210101"], [7, 20210101]),
        ("numbers", ["1", "a", "b", "c", "d"], [1, None, None, None, None]),
        ("numbers", ["3 kg", "4"], [3, 4]),
        ("numbers", ["08:30"], [30600]),
        ("dates", ["44197", "1609545600", "1609632000000", "soon"], [*DAYS[:3], None]),
    ],
)
def test_a_stated_kind_overrides_the_guess(read, flag, cells, expected):
    table = read(csv(cells), **{flag: ("X",)})
    assert values(table) == expected
    assert table.readings["x"].stated and table.readings["x"].guess is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"numbers": ("xx",)}, "no column 'xx'"),
        ({"numbers": ("row,x",), "dates": ("x",)}, "more than one"),
        ({"dates": ("x",)}, "should hold dates"),
        ({"numbers": ("x",)}, "should hold numbers.*'2 lb'"),
        ({"numbers": ("x",), "like": [Column("x", "category")]}, "fit it again"),
    ],
)
def test_a_stated_kind_that_cannot_hold(read, options, message):
    with pytest.raises(FoldwiseError, match=message):
        read(csv(["1 kg", "2 kg", "2 lb"]), **options).frame()


def test_a_column_with_a_role_keeps_its_numbers(read):
    assert values(read(csv(["01", "02", "12"]), roles=("x",))) == [1, 2, 12]


def test_a_column_that_learned_nothing_but_its_kind_and_levels(read):
    assert values(read(csv(["2021-01-04T00:30+09:00"]), like=[Column("x", "date")])) == [
        datetime(2021, 1, 3, 15, 30)
    ]
    assert values(read(csv(["Ａ", "a"]), like=[Column("x", "category", ("A",))])) == ["A", "A"]
    # A model of format 1 may hold both widths as levels, and each keeps its own effect.
    both = ["A", "Ａ", "1", "１"]
    assert values(read(csv(both), like=[Column("x", "category", tuple(both))])) == both
    assert values(read(csv(["00501", "20210101"]), like=[Column("x", "number")])) == [501, 20210101]


def test_widths_are_folded(read):
    table = read(csv(["A", "A", "Ａ", "ｶﾞ", "ガ", "ガ", "（株）", "１"]))
    assert values(table) == ["A", "A", "A", "ガ", "ガ", "ガ", "（株）", "1"]
    assert values(read(csv(["ａ"]), like=[replace(table.columns["x"], levels=("A",))])) == ["A"]


@pytest.mark.parametrize("zone", ["Asia/Seoul", "America/New_York", "+05:30", "-03:00"])
def test_times_stay_on_their_own_clock(tmp_path, zone):
    clock = [day + timedelta(minutes=30) for day in DAYS[:3]]
    frame = pd.DataFrame({"x": pd.to_datetime(clock).tz_localize(zone), "n": 1})
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_csv(tmp_path / "t.csv", index=False)
    for source in (frame, tmp_path / "t.parquet", tmp_path / "t.csv"):
        table = open_table(source)
        assert values(table) == clock
        for same in (
            clock,
            frame["x"].dt.tz_convert("UTC"),
            frame["x"].dt.tz_convert("Asia/Tokyo").astype(str),
        ):
            assert values(open_table({"x": same}, like=[table.columns["x"]])) == clock


def test_offsets_that_differ(read):
    seasons = read(csv(["2021-01-04T00:00+01:00", "2021-07-05T00:00+02:00"]))
    assert [moment.weekday() for moment in values(seasons)] == [0, 0]
    places = read(csv(["2021-01-04T09:00+09:00", "2021-01-03T19:00-05:00"]))
    assert values(places) == [datetime(2021, 1, 4)] * 2 and codes(places) == ["times-moved"]


def test_an_absurd_cell_is_named_with_its_row():
    [notice] = open_table({"x": [*FRACTIONS * 300, -1e30]}).notices
    assert notice.column == "x" and "data row 12,001" in notice.message
    assert values(open_table({"x": [1.0, -1e30]}, Reading(missing=("-1e+30",)))) == [1, None]
    assert open_table({"x": [1.3**n for n in range(100)]}).notices == ()


def test_how_each_column_was_read(read):
    readings = read('price,city\n,Rome\n"$1,200.50",\nn/a,Oslo\n').readings
    assert [(each.kind, each.example, each.n_missing, each.guess) for each in readings.values()] == [
        ("number", "$1,200.50", 2, None),
        ("category", "Rome", 1, None),
    ]
