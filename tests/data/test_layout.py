"""Finding the table in a file."""

import csv
import gzip
import io
import sys
from datetime import datetime

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from foldwise.core.columns import Column, Reading
from foldwise.core.errors import FoldwiseError
from foldwise.data import open_table
from foldwise.data.selection import Selection

PLAIN = "city,size,age\nNew York,1.5,30\nRome,2.25,41\nRome,-3,52\n"
VALUES = {"city": ["New York", "Rome", "Rome"], "size": [1.5, 2.25, -3.0], "age": [30.0, 41.0, 52.0]}
HEADER, BODY = PLAIN.split("\n", 1)


def values(table):
    return table.frame().to_dict(as_series=False)


def said(table):
    return " ".join(notice.message for notice in table.notices)


SAVED = {
    "plain": PLAIN,
    "no last line end": PLAIN.rstrip(),
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "doubled cr": PLAIN.replace("\n", "\r\r\n"),
    "tabs": PLAIN.replace(",", "\t"),
    "pipes": PLAIN.replace(",", " | "),
    "german": PLAIN.replace(",", ";").replace(".", ","),
    "stated separator": "sep=;\n" + PLAIN.replace(",", ";"),
    "spaces around cells": PLAIN.replace(",", " , "),
    "space before a quote": 'city, size, age\n "New York" , 1.5, 30\nRome, 2.25, 41\nRome, -3, 52\n',
    "title": "Sales, by city\n\n" + PLAIN,
    "three-word title over tabs": "Sales by city\n" + PLAIN.replace(",", "\t"),
    "padded title": "Sales,,\nExported,2024-05-01,\n,,\n" + PLAIN,
    "band": "place,person,person\n" + PLAIN,
    "comments": "# one\n# two\n# three\n# four\n# five\n" + PLAIN,
    "units": f"{HEADER}\n,m,years\n{BODY}",
    "margins": ",,,,\n" + "".join(f",{line},\n" for line in PLAIN.splitlines()) + ",,,,\n\n",
    "trailing separators below the header": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "repeated header": PLAIN.replace("Rome,-3", HEADER + "\nRome,-3"),
    "total": PLAIN + "Total,0.75,123\n",
    "footnote": PLAIN + ",,\nSource: a survey,,\n",
    "aligned": 'city size\tage\n"New York"   1.5  30\nRome  2.25\t41\n  Rome  -3   52\n',
    "aligned without quotes": PLAIN.replace(",", "   "),
    "rule": f"{HEADER}\n---,---,---\n{BODY}".replace(",", "|"),
    "aligned with decimal commas": 'city size age\n"New York" 1,5 30\nRome 2,25 41\nRome -3,0 52\n',
    "gzip": gzip.compress(PLAIN.encode()),
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_table(read, way):
    assert values(read(SAVED[way])) == VALUES


@pytest.mark.parametrize("way", ["title", "band", "units", "total", "footnote", "repeated header"])
def test_what_is_skipped_is_said(read, way):
    assert "Skipped" in said(read(SAVED[way]))
    assert read(PLAIN).notices == ()


@pytest.mark.parametrize("encoding", ["cp949", "utf-8", "utf-8-sig", "utf-16"])
def test_korean(read, encoding):
    table = read("지역,값\n서울,1\n똠방,2\n".encode(encoding))
    assert values(table) == {"지역": ["서울", "똠방"], "값": [1.0, 2.0]}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("word", ["Köln", "café", "£ rate", "€ rate", "Besançon"])
def test_western(read, encoding, word):
    text = "id,city,note\n" + "".join(
        f"C{row},{word if row % 3 else 'New York'},late fee\n" for row in range(16)
    )
    table = read(text.encode(encoding))
    assert values(table)["city"][1] == word
    assert ("--encoding" in said(table)) == (encoding == "cp1252")


def test_flags_overrule_detection(read):
    text = "x:y\nимя:2\nб:3\n".encode("cp1251")
    table = read(text, encoding="cp1251", separator=":", header_row=2)
    assert values(table) == {"имя": ["б"], "2": [3.0]}
    assert values(read("a,b\nc,d\n", header_row=0)) == {"column_1": ["a", "c"], "column_2": ["b", "d"]}


@pytest.mark.parametrize(
    ("text", "names", "n_rows"),
    [
        ("\ufeffA11,6,1\nA12,48,2\nA11,12,1\n", ["column_1", "column_2", "column_3"], 3),
        ("a,x\nb,y\na,y\nb,x\n", ["column_1", "column_2"], 4),
        ("1,,\n4,5,6\n7,8,9\n1,2,3\n", ["column_1", "column_2", "column_3"], 4),
        ("a,oops,1,2\nb,2,3,4\na,5,6,7\nb,1,1,1\na,2,2,2\n", [f"column_{n}" for n in range(1, 5)], 5),
        ("left,right\nb,y\na,y\n", ["left", "right"], 2),
        (",a\n0,5\n1,7\n", ["column_1", "a"], 2),
        ("land,2019,2020\nDE,5,7\nFR,6,1\n", ["land", "2019", "2020"], 2),
        ("0,1,2\n0.5,1.5,7\n2,3,1\n", ["0", "1", "2"], 2),
        ("y,900.5,901\n1,2,3\n4,5,6\n", ["y", "900.5", "901"], 2),
        ("x,x,x_2,x\n1,2,3,4\n", ["x", "x_3", "x_2", "x_4"], 1),
        ('"a" "b"\n"r1" 5 6\n"r2" 7 8\n', ["column_1", "a", "b"], 2),
        ("id,x\nC1,oops\nC2,1\nC3,2\nC4,3\nC5,4\n", ["id", "x"], 5),
        ("x,y\noops,\n1,2\n3,4\n5,6\n7,8\n", ["x", "y"], 5),
        ("Exported:,today\nname,x\nA,1\nB,2\nC,3\n", ["name", "x"], 3),
        ("Report,2024\nname,x\nA,1\nB,2\nC,3\n", ["name", "x"], 3),
        ("id,2020-01-01,2020-01-02\nA,1,2\nB,3,4\n", ["id", "2020-01-01", "2020-01-02"], 2),
        ("id,x\nC1,NA\nC2,1\n", ["id", "x"], 2),
        ("sex,n\nMale,1\nTotal,3\nMale,2\nTotal,4\n", ["sex", "n"], 4),
        ("full name\nAda Lovelace\nAlan Turing\n", ["full name"], 2),
        ("^a.*$,*\n1,2\n", ["^a.*$_", "*_"], 1),
    ],
)
def test_header_or_not(read, text, names, n_rows):
    frame = read(text).frame()
    assert (frame.columns, frame.height) == (names, n_rows)


def test_one_column(read):
    assert values(read("size\n1,5\n2,25\n")) == {"size": [1.5, 2.25]}
    assert values(read("size\n1\n\n3\n\n")) == {"size": [1.0, None, 3.0]}


def test_quoted_cells(read):
    table = read('note,n\n"a, ""b""\nc",1\n5" disk,2\n6" disk,3\n')
    assert values(table)["note"] == ['a, "b"\nc', '5" disk', '6" disk']


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(PLAIN.encode())))
    table = open_table("-", memory_limit=10)
    assert (values(table), table.paths, table.streamed) == (VALUES, (), False)


def test_workbook(tmp_path, caplog):
    path, day = tmp_path / "book.xlsx", datetime(2024, 2, 1, 8, 30)
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        book.add_worksheet("Empty")
        sheet = book.add_worksheet("Data")
        sheet.write("A2", "A title")
        rows = [
            ["id", "x", "tiny", "day", "paid"],
            ["007", 1.234, 1e-12, day, True],
            ["A8", 2.345, "n/a", day, False],
        ]
        for number, row in enumerate(rows, 3):
            sheet.write_row(number, 1, row)
        book.add_worksheet("Other").write_column("A1", ["z", 1, 2])
    expected = {"id": ["007", "A8"], "x": [1.234, 2.345], "tiny": [1e-12, None], "day": [day, day]}
    assert values(open_table(path)) == {**expected, "paid": ["True", "False"]}
    assert values(open_table(path, Reading(header_row=4, decimal=",")))["x"] == [1.234, 2.345]
    assert values(open_table(path, Reading(sheet="other"))) == {"z": [1.0, 2.0]}
    assert not caplog.records
    with pytest.raises(FoldwiseError, match="Did you mean 'Data'"):
        open_table(path, Reading(sheet="Dta"))


def test_parts_are_joined_by_name_and_typed_together(tmp_path):
    (tmp_path / "b.csv").write_text("day,x\n13/02/2024,3\n")
    (tmp_path / "a.csv").write_text("x,day\n1,01/02/2024\n")
    (tmp_path / "_SUCCESS").touch()
    for source in (tmp_path, str(tmp_path / "*.csv")):
        table = open_table(source)
        assert values(table) == {"x": [1.0, 3.0], "day": [datetime(2024, 2, 1), datetime(2024, 2, 13)]}
        assert [path.name for path in table.paths] == ["a.csv", "b.csv"]
    pl.DataFrame({"x": [1]}).write_parquet(tmp_path / "c.parquet")
    with pytest.raises(FoldwiseError, match=r"c\.parquet.*'day'"):
        open_table(tmp_path)


def test_find(read):
    table = read("Größe,a,A\n1,2,3\n", name="odd [1].csv")
    assert [table.find(name) for name in (" gro\u0308ße ", "a", "A")] == ["Größe", "a", "A"]
    with pytest.raises(FoldwiseError, match="exactly"):
        table.find(" a")
    with pytest.raises(FoldwiseError, match=r"odd \[1\]\.csv. Did you mean 'Größe'"):
        table.find("grösze")


@pytest.mark.parametrize(
    ("name", "shape", "categories", "column", "first"),
    [
        ("AirQualityUCI.csv", (9357, 15), 1, "CO(GT)", 2.6),
        ("AmesHousing.txt", (2930, 82), 45, "Alley", "NA"),
        ("Auto.csv", (392, 9), 1, "mpg", 18),
        ("Auto.data", (397, 9), 1, "weight", 3504),
        ("Default.csv", (10000, 4), 2, "balance", 729.5264952072861),
        ("Hitters.csv", (322, 20), 3, "Salary", None),
        ("Residential-Building-Data-Set.xlsx", (372, 109), 0, "V-9", 2200),
        ("SeoulBikeData.csv", (8760, 14), 3, "Temperature(°C)", -5.2),
        ("Telco-Customer-Churn.csv", (7043, 21), 17, "TotalCharges", 29.85),
        ("bank.csv", (4521, 17), 10, "job", "unemployed"),
        ("bike_day.csv", (731, 16), 0, "dteday", datetime(2011, 1, 1)),
        ("german.csv", (1000, 21), 13, "column_21", 1),
        ("parkinsons_updrs.data", (5875, 22), 0, "Jitter(Abs)", 3.38e-5),
        ("penguins.csv", (344, 8), 3, "sex", "male"),
        ("prostate.csv", (97, 11), 1, "train", "T"),
        ("riboflavin.csv", (71, 4089), 0, "y", -6.64385619),
        ("seoul_crime_cp949.csv", (31, 11), 1, "절도 발생", 1395),
        ("spam_esl.csv", (4601, 59), 0, "spam", 1),
        ("winequality-red.csv", (1599, 12), 0, "density", 0.9978),
        ("nist/Pontius.csv", (40, 2), 0, "y", 0.11019),
    ],
)
def test_public_tables(data, name, shape, categories, column, first):
    frame = open_table(data / name).frame()
    assert (frame.shape, frame.dtypes.count(pl.String), frame[column][0]) == (shape, categories, first)


@pytest.mark.parametrize(
    ("above", "row"),
    [
        (["How old are you?,Rate us,Again?", ",".join(['"{""ImportId"":""QID1""}"'] * 3)], "{n},{n},{yes}"),
        (["How old are you?,Comments,Again?"], "{n},text {n},{yes}"),
        (["Have you been here?,Do you like it?,Will you return?"], "{yes},{yes},{yes}"),
    ],
)
def test_the_further_header_rows_of_a_survey(read, above, row):
    rows = [row.format(n=n, yes=["Yes", "No"][n % 2]) for n in range(30)]
    table = read("\n".join(["Q1,Q2,Q3", *above, *rows]))
    assert values(table)["Q3"] == ["Yes", "No"] * 15 and "Skipped line 2" in said(table)


@pytest.mark.parametrize("second", ["\nyear,total", ",\nyear,total", "\n\nBy year\nyear,total,share"])
@pytest.mark.parametrize(("n_rows", "memory_limit"), [(20, None), (120, None), (20, 700), (21, 700)])
def test_a_second_table_is_left_out(read, second, n_rows, memory_limit):
    first = "x,y\n" + "".join(f"{n},0.5\n" for n in range(n_rows))
    text = f"{first}{second}\n" + f"2020,7{',1' * ('share' in second)}\n" * 12
    table = read(text, memory_limit=memory_limit)
    line = n_rows + 2 + second.count("\n")
    assert values(table) == values(read(first, "first.csv")) and f"--header-row {line}" in said(table)
    assert values(read(text, "second.csv", header_row=line))["total"] == [7] * 12


def test_a_blank_line_alone_does_not_end_the_table(read):
    rows = [f"Rome,{n}" for n in range(30)]
    assert read("\n".join(["city,n", *rows, "", "Oslo,NA", "", "city,n", *rows])).n_rows == 61
    assert read("\n\n".join(["city,n", *rows, "Oslo,refused", *rows])).n_rows == 61


@pytest.mark.parametrize(
    "text", ['"x" "y"\n"7" 1 2\n"3" 4 5\n', '"x","y"\n"7",1,2\n"3",4,5\n', ",x,y\n7,1,2\n3,4,5\n"]
)
def test_row_labels_are_marked(read, text):
    assert [each.is_index for each in read(text).readings.values()] == [True, False, False]


def test_text_that_starts_as_compressed_data_does(read):
    assert values(read("term,n\nx^2,1\nx^3,2\n"))["term"] == ["x^2", "x^3"]


@pytest.mark.parametrize("labels", [("✓", "✗"), ("α", "β"), ("°C", "°F"), ("\x1b[2J", "b")])
def test_valid_utf_8_is_utf_8(read, labels):
    table = read("x,n\n" + "".join(f"{labels[n % 2]},{n}.2500\n" for n in range(60)))
    assert values(table)["x"][:2] == list(labels) and table.notices == ()


def test_a_guessed_encoding_is_named_when_a_column_is_not_found(read):
    rows = "".join(f"{n},{n}\n" for n in range(60))
    assert list(read(f"Temp (°C),y\n{rows}".encode("cp1252")).columns) == ["Temp (°C)", "y"]
    with pytest.raises(FoldwiseError, match=r"read as cp\d+.*--encoding"):
        read(f"面積,価格\n{rows}".encode("shift_jis")).find("価格")


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        *(("utf-8", labels) for labels in (["✓", "✗"], ["α", "β"], ["°C", "°F"], ["£", "±"])),
        *(("cp949", labels) for labels in (["서울", "north"], ["남", "여"], ["예", "아니오"])),
        *(
            ("cp1252", labels)
            for labels in (["°C", "°F"], ["low 2°C", "high 9°C"], ["Größe", "Straße"], ["£", "½"])
        ),
        ("utf-16", ["😀", "똠방각하"]),
    ],
    ids=ascii,
)
def test_a_few_labels_in_every_row_tell_the_encoding(read, encoding, labels):
    table = read("".join(f"{label},1\n" for label in ["label", *labels * 60]).encode(encoding), header_row=1)
    assert values(table)["label"] == labels * 60
    assert ("--encoding" in said(table)) == encoding.startswith("cp")


@pytest.mark.parametrize("cells", [["Class 1", "Class 2", "Class 1"], ["Class 1"]])
def test_a_models_only_column_is_not_cut_at_spaces(read, cells):
    assert values(read("\n".join(["room", *cells]), like=[Column("room", "category")])) == {"room": cells}


@pytest.mark.parametrize("memory_limit", [None, 900])
def test_rows_are_numbered_as_predict_numbers_them(tmp_path, memory_limit):
    rows = [f"{n},{n}" if n % 7 else "," for n in range(1, 61)]
    (tmp_path / "a.csv").write_text("\n".join(["n,y", *rows[:20], "n,y", "", *rows[20:28]]))
    (tmp_path / "b.csv").write_text("\n".join(["n,y", *rows[28:]]))
    table = open_table(tmp_path, memory_limit=memory_limit)
    numbers = Selection.of(table).row_numbers()
    assert numbers.tolist() == values(table)["n"]
    predicted = open_table(tmp_path, like=[Column("n", "number")])
    assert predicted.frame()["n"].gather(numbers - 1).to_list() == numbers.tolist()


@pytest.mark.parametrize("memory_limit", [None, 100_000])
@pytest.mark.parametrize("row", [0, 150])
@pytest.mark.parametrize("piece", ["word ", 'a "line",\n'])
def test_a_cell_past_the_limit_of_the_csv_module(read, piece, row, memory_limit):
    notes = [f"note {n}" for n in range(160)]
    notes[row] = piece * (140_000 // len(piece)) + "end"
    table = pl.DataFrame({"n": np.arange(160.0), "note": notes, "y": np.arange(160.0) % 2})
    assert read(table.write_csv(), memory_limit=memory_limit).frame().equals(table)
    assert csv.field_size_limit() == 131_072
