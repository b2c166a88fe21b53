"""Times of day, durations, two-digit years and full-width dates, and labels that only look like amounts."""

from datetime import datetime, time

import pytest
import xlsxwriter

from foldwise.data import open_table

MINUTES = range(0, 1440, 37)


def csv(cells):
    return "row,x\n" + "".join(f'r{row},"{cell}"\n' for row, cell in enumerate(cells))


def values(table):
    return table.frame(["x"])["x"].to_list()


def full_width(text):
    return "".join(chr(ord(letter) + 0xFEE0) for letter in text)


CLOCKS = {
    "24 hours": lambda moment: f"{moment:%H:%M}",
    "seconds": lambda moment: f"{moment.hour}:{moment:%M}:00",
    "halves": lambda moment: f"{moment:%I:%M} {'ap'[moment.hour // 12].upper()}M",
    "dotted halves": lambda moment: f"{moment:%I:%M}{'ap'[moment.hour // 12]}.m.",
    "korean": lambda moment: f"{['오전', '오후'][moment.hour // 12]} {moment:%I:%M}",
    "full width": lambda moment: full_width(f"{moment:%H:%M}"),
}


@pytest.mark.parametrize("way", CLOCKS)
def test_a_time_of_day_is_hours_since_midnight(read, way):
    table = read(csv(CLOCKS[way](time(*divmod(minute, 60))) for minute in MINUTES))
    assert values(table) == pytest.approx([minute / 60 for minute in MINUTES], abs=1e-6)
    assert "--numbers" in table.readings["x"].guess
    new = read(csv(["24:00", "12 AM", "3pm", "12:30 PM", "14.5", ""]), like=[table.columns["x"]])
    assert values(new) == [0, 0, 15, 12.5, 14.5, None]


@pytest.mark.parametrize("date_1904", [False, True])
def test_times_of_day_in_a_workbook(tmp_path, date_1904):
    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx", {"date_1904": date_1904}) as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", ["x", "day"])
        clock, calendar = (book.add_format({"num_format": each}) for each in ("hh:mm", "yyyy-mm-dd"))
        sheet.write_column("A2", [minute / 1440 for minute in MINUTES], clock)
        sheet.write_column("B2", [datetime(2024, 2, 1)] * len(MINUTES), calendar)
    table = open_table(path)
    assert values(table) == pytest.approx([minute / 60 for minute in MINUTES], abs=1e-6)
    assert table.frame()["day"][0] == datetime(2024, 2, 1)


@pytest.mark.parametrize(
    "cells",
    [
        ["2h 50m", "19h", "5m", "1d 2h"],
        ["2 hours 50 minutes", "19 hrs", "4 min 60 sec", "1 day, 2 hours"],
        ["PT2H50M", "PT19H", "PT300S", "P1DT2H"],
        ["2시간 50분", "19시간", "5분", "1일 2시간"],
    ],
)
def test_durations_in_parts_are_seconds(read, cells):
    seconds = [10_200, 68_400, 300, 93_600]
    for memory_limit in (None, 900):
        table = read(csv(cells * 9), memory_limit=memory_limit)
        assert values(table) == seconds * 9
    assert values(read(csv(cells[2:3]), like=[table.columns["x"]])) == [300]


def test_metres_are_no_minutes(read):
    assert values(read(csv(f"{n}m" for n in range(9)))) == list(range(9))


@pytest.mark.parametrize("form", ["{}A", "{} B", "{}th", "{}XL", "{}호"])
def test_digits_with_letters_that_are_no_unit_are_labels(read, form):
    cells = [form.format(n) for n in range(4, 20)]
    assert values(read(csv(cells))) == cells
    assert values(read(csv(cells), numbers=("x",))) == list(range(4, 20))


@pytest.mark.parametrize("form", ["{}kg", "{} rooms", "{}°", "{}명", "{}.0 dam"])
def test_digits_with_a_unit_are_numbers(read, form):
    assert values(read(csv(form.format(n) for n in range(9)))) == list(range(9))


@pytest.mark.parametrize("form", ["%d/%m/%y", "%d-%b-%y"])
@pytest.mark.parametrize(
    ("first", "last"), [(1935, 2005), (1930, 1965), (1995, 2060), (2018, 2024), (2024, 2050), (1930, 2029)]
)
def test_two_digit_years_stay_together(read, form, first, last):
    days = [datetime(year, 3, 25) for year in range(first, last + 1)]
    table = read(csv(f"{day:{form}}" for day in days))
    assert values(table) == days
    assert any(f"from {first} to {last}" in notice.message for notice in table.notices)
    for day in (days[0], days[-1]):
        assert values(read(csv([f"{day:{form}}"]), like=[table.columns["x"]])) == [day]


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%Y年%m月%d日"])
def test_full_width_dates(read, form):
    days = [datetime(2024, 3, day) for day in range(1, 30)]
    cells = (
        "".join(full_width(each) if each.isascii() else each for each in f"{day:{form}}") for day in days
    )
    assert values(read(csv(cells))) == days
