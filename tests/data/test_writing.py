"""Writing predictions."""

import csv

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from foldwise.core.errors import FoldwiseError
from foldwise.core.folder import atomic_write
from foldwise.data import write_table

BATCH = pl.DataFrame({"id": ["007", "서울, 중구", None], "prediction": [0.1 + 0.2, -3.0, 1e-300]})


def test_files_read_back_equal(tmp_path):
    both = pl.concat([BATCH, BATCH])
    write_table(iter([BATCH, BATCH]), tmp_path / "new" / "out.csv")
    write_table(iter([BATCH, BATCH]), tmp_path / "out.parquet")
    assert_frame_equal(pl.read_csv(tmp_path / "new" / "out.csv"), both, check_exact=True)
    assert_frame_equal(pl.read_parquet(tmp_path / "out.parquet"), both, check_exact=True)


def test_formulas_are_defused_and_numbers_are_not(capsys):
    formulas, harmless = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\tx"], ["-3", "+1.5e3", "-", "a=b"]
    write_table([pl.DataFrame({"=name": formulas + harmless, "x": -3.0})], None)
    header, *rows = csv.reader(capsys.readouterr().out.splitlines())
    assert header == ["'=name", "x"]
    assert rows == [[cell, "-3.0"] for cell in [f"'{formula}" for formula in formulas] + harmless]


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
@pytest.mark.parametrize("failure", [FoldwiseError("bad row"), KeyboardInterrupt()])
def test_a_failure_midway_leaves_the_earlier_file(tmp_path, name, failure):
    def batches():
        yield BATCH
        raise failure

    (tmp_path / name).write_text("earlier")
    with pytest.raises(type(failure)):
        write_table(batches(), tmp_path / name)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "earlier")]


def test_refusals(tmp_path):
    with pytest.raises(FoldwiseError, match=r"\.csv or \.parquet"):
        write_table([BATCH], tmp_path / "out.xlsx")
    with pytest.raises(FoldwiseError, match="not a regular file"), atomic_write(tmp_path):
        pass
    with pytest.raises(FoldwiseError, match="No space"), atomic_write(tmp_path / "out.csv"):
        raise OSError(28, "No space left on device")
    assert not list(tmp_path.iterdir())
