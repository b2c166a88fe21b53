"""The files of SPSS, Stata, SAS, Weka and the old Excel."""

import sys
from datetime import date, datetime

import pandas as pd
import pyreadstat
import pytest
import xlwt

from foldwise.core.columns import Reading
from foldwise.core.errors import FoldwiseError
from foldwise.data import open_table

DAY = datetime(2024, 3, 25)
FRAME = pd.DataFrame(
    {
        "size": [1.5, None, 3.0],
        "sex": [1, 2, 1],
        "mood": [1, 3, 5],
        "day": [DAY.date()] * 3,
        "city": list("aba"),
    }
)
LABELS = {"sex": {1: "male", 2: "female"}, "mood": {1: "low", 5: "high"}}
ROWS = [(1.5, "male", 1, DAY, "a"), (None, "female", 3, DAY, "b"), (3, "male", 5, DAY, "a")]
ARFF = """% A comment, with a comma
@RELATION people
@attribute size numeric
@attribute sex {male, female}
@attribute mood integer
@attribute 'start date' date "yyyy-MM-dd"
@attribute city string
@data
1.5,male,1,2024-03-25,a
?,female,3,2024-03-25,'b'
{0 3, 1 male, 2 5, 3 2024-03-25, 4 a}
"""


def saved(folder, kind):
    path = folder / f"people.{kind}"
    if kind == "arff":
        path.write_text(ARFF)
    elif kind == "xpt":
        pyreadstat.write_xport(FRAME.replace({"sex": LABELS["sex"]}), path)
    elif kind == "xls":
        book = xlwt.Workbook()
        sheet, calendar = book.add_sheet("People"), xlwt.easyxf(num_format_str="yyyy-mm-dd")
        for row, cells in enumerate([FRAME.columns, *ROWS]):
            for place, cell in enumerate(cells):
                sheet.write(row, place, cell, *[calendar] * isinstance(cell, date))
        book.save(path)
    else:
        getattr(pyreadstat, f"write_{kind}")(FRAME, path, variable_value_labels=LABELS)
    return path


@pytest.mark.parametrize("kind", ["sav", "dta", "xpt", "arff", "xls"])
def test_each_format_gives_the_same_table(tmp_path, kind):
    path = saved(tmp_path, kind)
    assert open_table(path).frame().rows() == ROWS
    assert open_table(tmp_path, memory_limit=10).frame().rows() == ROWS


@pytest.mark.parametrize("kind", ["sav", "dta", "arff", "xls"])
def test_a_cut_off_file_is_refused(read, tmp_path, kind):
    content = saved(tmp_path, kind).read_bytes()
    with pytest.raises(FoldwiseError, match=r"data\.csv is (in the \w+ format|not an Excel workbook)"):
        read(content[: len(content) // 2])


def test_labels_follow_the_stated_kind_and_the_model(tmp_path):
    path = saved(tmp_path, "sav")
    stated = open_table(path, Reading(numbers=("SEX",), categories=("mood",)))
    assert stated.frame(["sex", "mood"]).rows() == [(1, "low"), (2, "3"), (1, "high")]
    again = open_table(path, like=list(stated.columns.values()))
    assert again.frame().equals(stated.frame())


def test_what_spss_declares_missing_is_missing(tmp_path):
    pyreadstat.write_sav(FRAME, path := tmp_path / "t.sav", missing_ranges={"mood": [3]})
    assert open_table(path).frame()["mood"].to_list() == [1, None, 5]


def test_arff_labels_that_are_numbers_or_not_ascii(read):
    text = "@relation r\n@attribute a {1,2}\n@attribute b {서울,Köln}\n@data\n1,서울\n2,Köln\n"
    assert read(text).frame().rows() == [("1", "서울"), ("2", "Köln")]


@pytest.mark.parametrize(
    ("kind", "module", "name"), [("sav", "pyreadstat", "SPSS"), ("arff", "arff", "ARFF")]
)
def test_a_missing_reader_is_named(tmp_path, monkeypatch, kind, module, name):
    path = saved(tmp_path, kind)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(FoldwiseError, match=rf"{name} format.*foldwise\[formats\]"):
        open_table(path)
