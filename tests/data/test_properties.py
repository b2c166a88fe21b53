"""A random table reads back equal in any dialect, and random damage never gives a traceback."""

import csv
import gzip
import io
import random
from datetime import datetime, timedelta

import polars as pl
import pytest
import xlsxwriter

from foldwise.core.errors import FoldwiseError

WESTERN = ["red", "Köln", "New York", "a, b", "x;y", 'say "hi"', "p|q", "two\nlines", "l'été"]
KOREAN = ["서울", "부산 중구", "똠방", "a, b", "대구"]


def random_table(rng, words):
    """The first row settles each column's date order and decimal mark."""
    height, start = rng.randint(3, 40), datetime(2021, 3, 25)
    kinds = {
        "amount": (1234.5, lambda: round(rng.uniform(-9, 9) * 10 ** rng.randint(0, 6), rng.randint(0, 4))),
        "count": (7.0, lambda: float(rng.randint(0, 999))),
        "label": (words[1], lambda: rng.choice(words)),
        "day": (start, lambda: start + timedelta(rng.randint(-900, 900))),
    }
    table = {"row": [float(row) for row in range(height)]}
    for number in range(rng.randint(1, 6)):
        kind = rng.choice(list(kinds))
        first, draw = kinds[kind]
        table[f"{kind} {number}"] = [
            first,
            *(None if rng.random() < 0.1 else draw() for _ in range(height - 1)),
        ]
    return pl.DataFrame(table)


def as_text(rng, table, encodings):
    # Aligned columns have one line for each row.
    one_line_cells = "two\nlines" not in {cell for row in table.rows() for cell in row}
    separator, decimal = rng.choice(",;\t|" + " " * one_line_cells), rng.choice(".,")
    group = rng.choice(["", "'", {".": ",", ",": "."}[decimal]])
    dates = rng.choice(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y", "%Y-%m-%dT%H:%M:%S"])
    absent = rng.choice(["?", "#N/A", "NULL"] + [""] * 3 * (separator != " "))

    def spelled(value):
        if isinstance(value, float):
            return f"{value:,}".removesuffix(".0").translate({ord(","): group, ord("."): decimal})
        return value.strftime(dates) if isinstance(value, datetime) else value or absent

    rows = [table.columns, *([spelled(value) for value in row] for row in table.rows())]
    if rng.random() < 0.3:
        rows = [["Quarterly report"], [], *rows, []]
    buffer, quoting = io.StringIO(), rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(buffer, delimiter=separator, quoting=quoting, lineterminator="\n").writerows(rows)
    content = buffer.getvalue().replace("\n", rng.choice(["\n", "\r\n", "\r"])).encode(rng.choice(encodings))
    return gzip.compress(content, mtime=0) if rng.random() < 0.2 else content


def as_workbook(table):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"default_date_format": "yyyy-mm-dd"}) as book:
        book.set_properties({"created": datetime(2020, 1, 1)})
        sheet = book.add_worksheet()
        for number, row in enumerate([table.columns, *table.rows()]):
            sheet.write_row(number, 0, row)
    return buffer.getvalue()


def saved(rng):
    words, encoding = rng.choice([(WESTERN, "cp1252"), (KOREAN, "cp949")])
    table, way = random_table(rng, words), rng.random()
    if way < 0.1:
        table.write_parquet(buffer := io.BytesIO())
        return table, buffer.getvalue()
    return table, as_workbook(table) if way < 0.2 else as_text(
        rng, table, [encoding, "utf-8", "utf-8-sig", "utf-16"]
    )


@pytest.mark.parametrize("seed", range(60))
def test_a_random_table_reads_back_equal(read, seed):
    rng = random.Random(seed)
    table, content = saved(rng)
    frame = read(content, memory_limit=rng.choice([None, None, 3000])).frame()
    assert (frame.schema, frame.rows()) == (table.schema, table.rows())


@pytest.mark.parametrize("seed", range(80))
def test_random_damage_gives_a_table_or_a_clear_error(read, seed):
    rng = random.Random(seed)
    content = bytearray(saved(rng)[1])
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(content) + 1)
        patch = rng.choice([b"", b'"', b"\n", b",", b";", b"\t", b" ", b"inf", rng.randbytes(1)])
        content[start : start + rng.choice([0, 1, 1, 1, 20, len(content)])] = patch
    try:
        table = read(bytes(content), memory_limit=rng.choice([None, None, 3000]))
        frame = table.frame()
    except FoldwiseError as error:
        assert "data.csv" in str(error)
    else:
        assert frame.shape == (table.n_rows, len(table.columns))
        assert all(column.is_finite().all() for column in frame if column.dtype == pl.Float64)
