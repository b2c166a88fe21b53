"""A streamed table equals the loaded one."""

import gzip
import pickle
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from foldwise.core.errors import FoldwiseError
from foldwise.data import open_table
from foldwise.data.formats import parquet
from foldwise.data.typing.evidence import gather

ROWS = [f'{row:04};{row % 9 + 1}.234;01/02/2024;"서울\n{"aA"[row % 3 == 0]}";{row}' for row in range(300)]
# What settles each column comes last.
TEXT = "\r\n".join(
    ["제목", "id;x;day;place;n", *ROWS, ";;;;", "9999;1,5;13/02/2024;NA;oops", "Total;;;;1", ""]
)


def assert_same(streamed, loaded):
    assert streamed.streamed and not loaded.streamed
    assert (streamed.columns, streamed.notices) == (loaded.columns, loaded.notices)
    assert_frame_equal(streamed.frame(), loaded.frame(), check_exact=True)
    for part in streamed.parts:
        sent = pickle.dumps(part)
        assert len(sent) < 5000
        rows = pl.concat(pickle.loads(sent).read(list(loaded.columns)))
        assert_frame_equal(rows, loaded.frame().slice(part.first_row, part.n_rows), check_exact=True)
    assert sum(part.n_rows for part in streamed.parts) == streamed.n_rows == loaded.n_rows


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp949", "gzip"])
def test_text(read, encoding):
    content = gzip.compress(TEXT.encode()) if encoding == "gzip" else TEXT.encode(encoding)
    streamed = read(content, memory_limit=12_000, as_text=["id"])
    assert_same(streamed, read(content))
    assert streamed.frame().row(0) == ("0000", 1234, datetime(2024, 2, 1), "서울\na", 0)
    assert (len(streamed.parts) > 1) == (encoding != "gzip")
    texts = list(streamed.text_batches(["id"]))
    assert [text.height for text in texts] == [batch.height for batch in streamed.batches(["x"])]
    assert texts[0]["id"][7] == "0007"


def test_parquet_parts(tmp_path):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"x": rng.normal(size=600), "c": rng.choice(["a", "A", "b"], 600), "id": range(600)})
    frame[5, "x"], frame[599, "id"] = np.nan, 2**60 + 1
    frame[:500].write_parquet(tmp_path / "1.parquet", row_group_size=70)
    frame[500:].write_parquet(tmp_path / "2.parquet")
    streamed = open_table(tmp_path, memory_limit=6000)
    assert_same(streamed, open_table(tmp_path))
    assert {batch.height for batch in streamed.batches()} == {25} and len(streamed.parts) == 4
    assert streamed.frame()["x"][5] is None and streamed.frame()["id"][-1] == str(2**60 + 1)
    assert not open_table(tmp_path, memory_limit=10**6).streamed


def test_numeric_parquet_opens_without_a_pass_and_still_refuses_infinity(tmp_path, monkeypatch):
    path = tmp_path / "big.parquet"
    pl.DataFrame(
        {"x": [*[0.5] * 49_999, np.inf], "n": range(50_000), "u": np.ones(50_000, "u8")}
    ).write_parquet(path)
    heights = []
    monkeypatch.setattr(
        parquet, "gather", lambda cells, codes: heights.append(len(cells)) or gather(cells, codes)
    )
    table = open_table(path, memory_limit=500_000)
    assert heights == [next(table.batches()).height]
    assert table.frame(["n"]).height == 50_000
    with pytest.raises(FoldwiseError, match=r"'x' of big.parquet .* row 50,000"):
        table.frame()


def test_a_file_that_changes_between_passes_is_refused(read):
    table = read(TEXT, memory_limit=12_000)
    table.paths[0].write_text(TEXT[:900])
    with pytest.raises(FoldwiseError, match="changed"):
        table.frame()
