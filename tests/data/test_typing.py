"""Typing columns, by themselves and as a model's."""

import json
import subprocess
import sys
from dataclasses import asdict, replace
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import foldwise as fw
from foldwise.core.columns import Column, Reading
from foldwise.core.errors import FoldwiseError
from foldwise.data import open_table


@pytest.fixture
def column(read):
    """Open a file whose column x holds these cells, and give its values and the notices."""

    def column(cells, separator=";", **options):
        text = f"row{separator}x\n" + "".join(
            f'r{row}{separator}"{cell}"\n' for row, cell in enumerate(cells)
        )
        table = read(text, **options)
        return table.frame(["x"])["x"].to_list(), " ".join(notice.message for notice in table.notices)

    return column


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "1.234", "1.234.567,25"], [1.5, 1234, 1234567.25]),
        (["1.5", "1,234", "12,34,567"], [1.5, 1234, 1234567]),
        (["0,123", "1,234"], [0.123, 1.234]),
        (["1 234,5", "1\u202f000", "2'000"], [1234.5, 1000, 2000]),
        (["$1,200.50", "-$3", "$-4", "($5.00)", "6 €", "7원"], [1200.5, -3, -4, -5, 6, 7]),
        (["12.3%", "0", "-5 %"], [0.123, 0, -0.05]),
        (["−2", "3-", "+4", "１２", "1,5E+03", "760.", ",5"], [-2, -3, 4, 12, 1500, 760, 0.5]),
        (["1", "", "NA", "N/A", "?", "#N/A", "nan", "-", "None", "#DIV/0!"], [1] + [None] * 9),
        (["9007199254740993", "9007199254740992"], ["9007199254740993", "9007199254740992"]),
        (["1e20", "5"], [1e20, 5]),
        (["NA", "EU", "None", ""], ["NA", "EU", "None", None]),
        (["NA", "EU", "AS"], ["NA", "EU", "AS"]),
        (["male", "NA", "?", "unknown"], ["male", None, None, "unknown"]),
        (["TRUE", "false", "", "True"], ["True", "False", None, "True"]),
        (["caf\u00e9 x", "cafe\u0301 x", "caf\u00e9\xa0x"], ["café x"] * 3),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
        (["0", "1", "2", "3+"], ["0", "1", "2", "3+"]),
    ],
)
def test_cells(column, cells, expected):
    assert column(cells)[0] == expected


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-03-25 14:05", "2024/3/25 14:05:00", "2024-03-25T14:05:00.000Z", "2024-03-25T14:05:00+09:00"),
        *(
            "25/03/2024 14:05",
            "3/25/24 2:05 PM",
            "25.03.2024, 14:05",
            "25-Mar-24 14:05",
            "25. März 2024 14:05",
        ),
        *(
            "March 25th, 2024 2:05pm",
            "Mon, 25 Mar 2024 14:05:00 GMT",
            "2024. 3. 25. 오후 2:05",
            "2024년 3월 25일 14:05",
        ),
    ],
)
def test_dates(column, cell):
    assert column([cell, ""])[0] == [datetime(2024, 3, 25, 14, 5), None]


def test_the_last_row_can_settle_a_column(column):
    assert column(["01/02/2024"] * 500 + ["13/02/2024"])[0][0] == datetime(2024, 2, 1)
    assert column(["1.234"] * 500 + ["1,5"])[0][0] == 1234
    assert column(["1"] * 200 + [f"w{n}" for n in range(200)])[0][0] == "1"


@pytest.mark.parametrize(
    ("cells", "flag", "answer", "expected"),
    [
        (["01/02/2024"], "--date-order", {"date_order": "mdy"}, datetime(2024, 1, 2)),
        (["1.234", "5"], "--decimal", {"decimal": ","}, 1234),
        (["1,234", "5"], "--decimal", {"decimal": ","}, 1.234),
        (["1.234", "1.5", "2,5"], "--decimal", {"decimal": "."}, 1.234),
        (["1", "-inf"], "--missing=-inf", {"missing": ("-inf",)}, 1),
        (["1", "1e999"], "data row 2", {"missing": ("inf",)}, 1),
        (["12%", "15"], "percentages", {"missing": ("15",)}, 0.12),
    ],
)
def test_doubt_stops_only_those_who_read_the_column(read, column, cells, flag, answer, expected):
    table = read("n;x\n" + "".join(f"7;{cell}\n" for cell in cells))
    assert table.frame(["n"])["n"].to_list() == [7] * len(cells)
    with pytest.raises(FoldwiseError, match=f"'x' of data.csv.*{flag}"):
        table.frame()
    assert column(cells, **answer)[0][0] == expected


def test_other_columns_and_the_format_settle_doubt(read, column):
    assert read("a;b\n1.234;0,5\n").frame().row(0) == (1234, 0.5)
    assert read("a;b\n01/02/2024;01/13/2024\n").frame()["a"][0] == datetime(2024, 1, 2)
    assert column(["1.234"], ",")[0] == [1.234]
    values, notices = column(["1,234"], ",")
    assert values == [1234] and "--decimal" in notices
    with pytest.raises(FoldwiseError, match="--decimal"):
        column(["1.234", "2.345", "1,5"], ",")
    with pytest.raises(FoldwiseError, match="mixes day-first"):
        column(["13/01/2024", "01/13/2024"])


def test_notices(column):
    values, notices = column([*range(40), "oops", "n/a"])
    assert values[-3:] == [39, None, None] and "'oops'" in notices and "Read as missing: 'n/a'." in notices
    values, notices = column([f"{n}.5" for n in range(30)] + ["refused"] * 20)
    assert values[0] == 0.5 and "20 cells" in notices
    values, notices = column(["yes", "Yes", " YES ", "Yes", "No"])
    assert values == ["Yes"] * 4 + ["No"] and "merged" in notices
    assert "'Total' was kept" in column(["Total", "a", "b"])[1]


def test_a_stray_full_stop_makes_no_other_label(column, read):
    values, notices = column(["ham", "ham.", "Ham", "ham", "spam", "Inc.", "Inc.", "Inc", ".", "..."])
    assert values == ["ham"] * 4 + ["spam"] + ["Inc."] * 3 + [".", "..."] and "merged" in notices
    new = "x,n\nham.,1\nINC,2\nSt,3\nSt.,4\nspam.,5\n"
    table = read(new, like=[Column("x", "category", ("Inc.", "St", "St.", "ham"))])
    assert table.frame()["x"].to_list() == ["ham", "Inc.", "St", "St.", "spam."] and not table.notices
    sentences = [f"reply number {n}" for n in range(30)] + ["Ok", "Ok."]
    assert column(sentences)[0] == sentences
    assert fw.score(["ham", "ham.", "spam"], predicted=["ham.", "ham", "spam"])["accuracy"].value == 1


def test_missing_codes(column):
    cells = ["2,6", "-200", "1,5", "-200,0", "3"]
    values, notices = column(cells)
    assert values[1] == -200 and "-200 was read as a code" in notices
    assert column(cells, missing=("-200",))[0] == [2.6, None, 1.5, None, 3]
    assert column(["-200", "-150", "20", "180"])[1] == ""
    assert column(["a", "Refused", "9.0"], missing=("refused", "9"))[0] == ["a", None, None]


def test_date_serials_are_dates_under_the_name_of_a_date(read):
    table = read("OrderDate,updates,steps per day,day\n45415,45000,21000,3\n45416.5,46000,22000,4\n")
    assert table.frame().row(1) == (datetime(2024, 5, 4, 12), 46000, 22000, 4)
    assert [notice.column for notice in table.notices] == ["OrderDate"]


def test_a_model_reads_new_rows_its_own_way(read):
    trained = read(
        "code;n;paid;day;zone\n007;1.234,5;true;13/02/2024;NA\nA1;-1;false;14/02/2024;EU\n", missing=("-1",)
    )
    levels = {"code": ("007", "A1"), "paid": ("False", "True"), "zone": ("EU", "NA")}
    like = [replace(column, levels=levels.get(name, ())) for name, column in trained.columns.items()]
    json.dumps([asdict(column) for column in like])
    table = read(" CODE ;N;paid;day;zone;junk\n07;1.234;1;01/02/2024;na;inf\n", like=like, as_text=["code"])
    assert table.frame(list(trained.columns)).row(0) == ("007", 1234, "True", datetime(2024, 2, 1), "NA")
    assert next(table.text_batches(["code"]))["code"][0] == "07"
    assert read("code,n\nB2,-1.0\n", like=like).frame().row(0) == ("B2", None)
    assert read("code,n\n7.0,1.5\n", like=like).frame().row(0) == ("007", 1.5)
    stored = open_table({"code": [7.0], "paid": [True], "n": [-1]}, like=like)
    assert stored.frame().row(0) == ("007", "True", None)


def test_a_model_is_no_guide_to_marks_it_never_saw(column):
    like = [Column("x", "number", decimal=".")]
    assert column(["1.234"], like=like)[0] == [1.234]
    with pytest.raises(FoldwiseError, match="--decimal"):
        column(["1,234"], like=like)
    assert column(["2,5"], like=like)[0] == [2.5]


def test_words_where_a_model_wants_numbers(column):
    like = [Column("x", "number")]
    assert column([*range(30), "oops"], like=like)[0][-1] is None
    assert column(["TRUE", "FALSE"], like=like)[0] == [1, 0]
    with pytest.raises(FoldwiseError, match=r"should hold numbers.*'oops'"):
        column(["oops"], like=like)
    with pytest.raises(FoldwiseError, match=r"should hold dates.*'7'"):
        column(["7"], like=[Column("x", "date")])


def test_rows_to_predict_keep_their_places(read):
    like = [Column("a", "number"), Column("b", "category")]
    table = read("a,b,c\n1,x,yes\n,,\n\n2,y,YES\n,,\n,,\n", like=like)
    assert table.frame(["a"])["a"].to_list() == [1, None, 2]
    assert not any("'c'" in notice.message for notice in table.notices)
    assert read("a,b\n1,x\n,\n", like=like).frame().rows() == [(1, "x"), (None, None)]
    assert read('a\n""\n', like=like).frame().rows() == [(None,)]
    numbered = [Column("column_1", "category"), Column("column_2", "category")]
    assert read("x,y\n", like=numbered).frame().rows() == [("x", "y")]


def test_tables_in_memory():
    day = datetime(2024, 1, 2)
    columns = {
        "n": [1.5, None],
        "c": ["a", None],
        "b": [True, False],
        "d": [day, None],
        "id": [2**60, 2**60 + 1],
    }
    expected = [(1.5, "a", "True", day, str(2**60)), (None, None, "False", None, str(2**60 + 1))]
    pandas = pd.DataFrame(columns)
    for source in (columns, pandas, pandas.convert_dtypes(), pl.DataFrame(columns), pa.table(columns)):
        table = open_table(source)
        assert table.frame().rows() == expected and table.columns["b"].boolean


def test_stored_types():
    frame = pd.DataFrame({0: pd.Categorical([1, 2]), "t": pd.to_datetime(["2024-01-02 09:00+09:00"] * 2)})
    frame["mixed"], frame["wait"] = [1, "2.5"], pd.to_timedelta([90, None], unit="s")
    assert open_table(frame).frame().rows() == [
        ("1", datetime(2024, 1, 2, 9), 1, 90),
        ("2", datetime(2024, 1, 2, 9), 2.5, None),
    ]
    table = open_table(
        pl.DataFrame({"d": [date(2024, 1, 2)], "x": [Decimal("1.5")], "nan": [np.nan], "list": [[1]]})
    )
    assert table.frame(["d", "x", "nan"]).row(0) == (datetime(2024, 1, 2), 1.5, None)
    with pytest.raises(FoldwiseError, match=r"'list'.*--drop"):
        table.frame()
    assert open_table({"x": np.array([1, -9])}, Reading(missing=("-9",))).frame()["x"].to_list() == [1, None]


def test_pandas_columns_are_aligned_or_refused():
    x, y = pd.Series([1, 2], index=["a", "b"]), pd.Series([4, 2], index=["b", "a"])
    assert open_table({"x": x, "y": y}).frame().rows() == [(1, 2), (2, 4)]
    with pytest.raises(FoldwiseError, match="different indexes"):
        open_table({"x": x, "y": y.reset_index(drop=True)})


def test_pandas_and_pyarrow_are_optional():
    script = """
import sys
sys.modules["pyarrow"] = None
from foldwise.data import open_table
open_table({"a": [1]}).frame()
assert "pandas" not in sys.modules
import pandas
assert open_table(pandas.DataFrame({"a": ["x", None]})).frame()["a"].to_list() == ["x", None]
"""
    subprocess.run([sys.executable, "-c", script], check=True)
