"""What a Parquet file, an Arrow table or a workbook declares is believed, in a file as in memory."""

import zipfile
from datetime import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from foldwise.core.columns import Column, Reading
from foldwise.core.errors import FoldwiseError
from foldwise.core.labels import typed_label
from foldwise.data import open_table


@pytest.fixture
def every_way(tmp_path):
    """A pandas frame as it is, as Arrow, and as Parquet both loaded and streamed."""

    def every_way(frame, **reading):
        frame.to_parquet(path := tmp_path / "t.parquet")
        tables = [open_table(source, Reading(**reading)) for source in (frame, pa.table(frame), path)]
        return [*tables, open_table(path, Reading(**reading), memory_limit=1)]

    return every_way


def test_categories_that_are_numbers(every_way):
    frame = pd.DataFrame({"n": pd.Categorical([1, 20, None]), "text": pd.Categorical(["1", "20", "1"])})
    for table in every_way(frame):
        assert table.frame().rows() == [("1", "1"), ("20", "20"), (None, "1")]
        assert [typed_label(column, "20") for column in table.columns.values()] == [20, "20"]


def test_stored_numbers_can_be_dates_or_categories(every_way):
    frame = pd.DataFrame({"day": [20210101, 20210102], "serial": [44197.0, np.nan], "code": [1, 2]})
    for table in every_way(frame, dates=("serial",), categories=("code",)):
        assert table.frame().row(0) == (datetime(2021, 1, 1), datetime(2021, 1, 1), "1")
        assert table.columns["code"].integer


def test_a_missing_code_in_single_precision(every_way):
    frame = pd.DataFrame({"x": np.array([0.5, -999.9], "float32")})
    frame["nullable"] = frame["x"].astype("Float32")
    for table in every_way(frame, missing=("-999.9",)):
        assert table.frame().rows() == [(0.5, 0.5), (None, None)]


def test_an_unnamed_index_is_no_column(every_way, tmp_path):
    frame = pd.DataFrame({"x": [1.0, 2.0, 3.0]}, index=[5, 0, 1])
    for table in every_way(frame):
        assert list(table.columns) == ["x"] and table.find_all(["__index_level_0__"]) == []
    learned = open_table(tmp_path / "t.parquet", like=[Column("__index_level_0__", "number")])
    assert learned.frame(["__index_level_0__"]).rows() == [(5,), (0,), (1,)]
    assert all(table.readings["rank"].is_index for table in every_way(frame.rename_axis("rank"))[1:])


@pytest.mark.skipif(pl.__version__.startswith("1."), reason="polars 1 cannot open a file with decimal256")
def test_odd_parquet_types_are_read_or_refused_by_name(tmp_path, capfd):
    frame = pd.DataFrame(
        {"month": pd.period_range("2021-01", periods=2, freq="M"), "span": pd.interval_range(0, 2)}
    )
    frame["week"] = pd.period_range("2021-01", periods=2, freq="W")
    frame["time"] = pd.to_datetime(["2021-01-04 00:30+05:30"] * 2)
    arrow = pa.table(frame).append_column("wide", pa.array([Decimal("1.5")] * 2, pa.decimal256(50, 2)))
    pq.write_table(arrow, path := tmp_path / "t.parquet")
    for table in (open_table(path), open_table(path, memory_limit=1)):
        assert table.frame(["month", "time"]).row(1) == (datetime(2021, 2, 1), datetime(2021, 1, 4, 0, 30))
        for name in ("span", "week", "wide"):
            with pytest.raises(FoldwiseError, match=f"'{name}'.*--drop"):
                table.frame([name])
    assert open_table(arrow).frame(["wide", "time"]).row(0) == (1.5, datetime(2021, 1, 4, 0, 30))
    assert not capfd.readouterr().err


@pytest.mark.parametrize("error", ["#NAME?", "#SPILL!", "#CALC!", "#NUM!"])
def test_an_error_cell_is_missing(tmp_path, error):
    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["x", 1, None, 3])
        sheet.write_column("B1", ["tag", "#1", "a", "b"])
        sheet.write_formula("A3", "=1/0", None, "#REF!")
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content.replace(b"#REF!", error.encode()))
    assert open_table(path).frame().rows() == [(1, "#1"), (None, "a"), (3, "b")]


def test_durations_in_a_workbook(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx") as book:
        sheet, elapsed = book.add_worksheet(), book.add_format({"num_format": "[h]:mm"})
        sheet.write_row("A1", ["long", "short", "gappy", "clock"])
        for column, cells in enumerate([[0.25, 1.5, 70.5], [0.25, 0.5, 0.5], [0.25, "-", 1.5]]):
            sheet.write_column(1, column, cells, elapsed)
        sheet.write_column("D2", [0.25, 0.5, 0.5], book.add_format({"num_format": "hh:mm"}))
        sheet.write_row("A6", ["year", "total"])
        sheet.write_row("A7", [2020, 5])
    table = open_table(path)
    assert table.frame().rows() == [
        (21600, 21600, 21600, "06:00:00"),
        (129600, 43200, None, "12:00:00"),
        (70.5 * 86400, 43200, 129600, "12:00:00"),
    ]
    assert any("second table starts on line 6" in notice.message for notice in table.notices)
    learned = [Column("long", "category", ("06:00:00", "1900-01-01 12:00:00"))]
    assert open_table(path, like=learned).frame(["long"])["long"].to_list()[:2] == list(learned[0].levels)
