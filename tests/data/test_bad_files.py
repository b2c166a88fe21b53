"""Bad input gives a message with the cause and the remedy."""

import gzip
import io
from dataclasses import asdict

import polars as pl
import pytest
import xlsxwriter

from foldwise.core.errors import FoldwiseError
from foldwise.core.options import Options
from foldwise.data import files, open_table

GOOD = "a,b,c\n" + "1,x,3\n" * 150


def parquet():
    buffer = io.BytesIO()
    pl.DataFrame({"a": range(100)}).write_parquet(buffer)
    return buffer.getvalue()


def workbook(*cells):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        sheet = book.add_worksheet()
        for cell in cells:
            sheet.write(*cell)
    return buffer.getvalue()


BAD = {
    "empty": ("", "is empty"),
    "blank": ("\ufeff \n\n,,\n", "is empty"),
    "empty sheet": (workbook(), "is empty"),
    "header only": ("a,b\n", "no rows"),
    "sheet of a header only": (workbook(("A1", "a"), ("B1", "b")), "no rows"),
    "binary": (bytes(range(256)) * 4, "binary"),
    "control bytes": (bytes(range(1, 120)) * 4, "binary"),
    "zeros at the end": (GOOD + "\0" * 9, "binary"),
    "short row": (GOOD + "1,x\n1,x,3\n", "Line 152 .* 2 cells where the table has 3: '1,x'"),
    "long row": (GOOD + "1,x,3,4\n", "Line 152 .* 4 cells.*Quote"),
    "ragged from the start": ("a,b,c\n1,2\n1,2,3,4\n1,2,3\n", "Line 2 "),
    "unquoted decimal commas": ("a,b\n5,1,5\n7,2,5\n9,3,5\n", "Line 2 "),
    "ragged aligned": ("a b c\n1 2 3\n4 5\n6 7 8\n", "Line 3 "),
    "cut off in a row": (GOOD + "1,", "Line 152 .*cut off"),
    "cut off in a quote": (GOOD + '1,x,"3', "Line 152 .*quote"),
    "stray quote": (GOOD + '1,"x,3\n1,"y",3\n', "Line 152 .*quote"),
    "cut-off gzip": (gzip.compress(GOOD.encode())[:-12], "cut-off gzip"),
    "cut-off parquet": (parquet()[:-20], "cut-off Parquet"),
    "cut-off workbook": (workbook(("A1", "a"))[:-200], "cut off"),
    "cut-off old workbook": (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "cut off"),
    "far-off cell": (workbook(("A1", "a"), ("XFD1048576", 1)), "limit is 100,000,000 cells"),
    "too wide": ("a," * 100_000 + "a\n", "100,001 columns"),
    "json": ('[\n  {"a": 1, "b": 2},\n  {"a": 3, "b": 4}\n]\n', "JSON"),
    "json lines": ('{"a": 1, "b": 2}\n{"a": 3, "b": 4}\n', "JSON"),
    "web page": ("<!DOCTYPE html>\n<html>\n<p>Not found</p>\n</html>\n", "web page"),
}


@pytest.mark.parametrize("memory_limit", [None, 2000])
@pytest.mark.parametrize("kind", BAD)
def test_bad_files(read, kind, memory_limit):
    content, message = BAD[kind]
    with pytest.raises(FoldwiseError, match=message) as error:
        read(content, memory_limit=memory_limit)
    assert "data.csv" in str(error.value)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"encoding": "klingon"}, "no encoding"),
        ({"encoding": "hex"}, "no encoding"),
        ({"encoding": "utf-16"}, "--encoding"),
        ({"separator": "ab"}, "--separator"),
        ({"decimal": ";"}, "--decimal"),
        ({"date_order": "ymd"}, "--date-order"),
        ({"header_row": 10**20}, "--header-row"),
        ({"header_row": -1}, "--header-row"),
    ],
)
def test_bad_flags(read, flags, message):
    with pytest.raises(FoldwiseError, match=message):
        read(GOOD, **asdict(Options.of(flags).reading))


def test_bad_sources(tmp_path):
    (tmp_path / "churn.csv").write_text(GOOD)
    (tmp_path / "none").mkdir()
    for source, message in [
        (tmp_path / "chrun.csv", "Did you mean 'churn.csv'"),
        (tmp_path / "none", "holds no CSV"),
        ("scheme://data.csv", "only local files"),
        (42, "Cannot read this int"),
        ({"a": [1], "b": [1, 2]}, "'b' has 2 values"),
        ({"a": 1}, "not a list"),
        ({}, "no rows"),
    ]:
        with pytest.raises(FoldwiseError, match=message):
            open_table(source)


def test_unpacked_size_is_limited(read, monkeypatch):
    monkeypatch.setattr(files, "MAX_UNPACKED", 500)
    for content in (gzip.compress(GOOD.encode()), workbook(("A1", "a"))):
        with pytest.raises(FoldwiseError, match="unpacks to more"):
            read(content)
    assert read(gzip.compress(GOOD.encode()), memory_limit=2000).n_rows == 150
