"""Write batches as CSV or Parquet, without holding them all."""

import csv
import io
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import polars as pl

from foldwise.core.errors import user_error
from foldwise.core.folder import SCRATCH, atomic_write

_FORMULA = r"^(?:\s*[=@]|\s*[+-].|[\t\r])"
_NUMBER = r"^\s*[+-](?:[0-9][0-9.,]*|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?%?\s*$"


def write_table(batches: Iterable[pl.DataFrame], destination: Path | None) -> None:
    """To a .csv or .parquet file, which appears whole or not at all; for None, CSV on standard output."""
    if destination is None:
        sys.stdout.writelines(csv_text(batches))
        return
    suffix = destination.suffix.lower()
    if suffix not in (".csv", ".parquet"):
        raise user_error(
            "unknown-output-format",
            "Cannot tell how to write {path}. End its name with .csv or .parquet.",
            path=destination,
        )
    with atomic_write(destination) as file:
        if suffix == ".csv":
            file.writelines(text.encode() for text in csv_text(batches))
        else:
            _write_parquet(batches, file, destination.parent)


def written_names(path: Path) -> list[str]:
    """The column names, if `write_table` could have written the file."""
    try:
        with path.open("rb") as file:
            if path.suffix.lower() == ".parquet":
                return list(pl.read_parquet_schema(file))
            head = file.read(1 << 20).decode("utf-8-sig", errors="replace")
            return next(csv.reader(io.StringIO(head, newline="")), [])
    except (pl.exceptions.PolarsError, csv.Error):
        return []


def _defused(text: pl.Expr) -> pl.Expr:
    """A leading apostrophe makes a spreadsheet show text that it would otherwise run."""
    return pl.when(text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)).then("'" + text).otherwise(text)


def csv_text(batches: Iterable[pl.DataFrame]) -> Iterator[str]:
    for number, batch in enumerate(batches):
        if number == 0:
            names = pl.DataFrame({"name": batch.columns}).select(_defused(pl.col("name")))
            yield names.transpose().write_csv(include_header=False)
        columns = [
            _defused(pl.nth(place).cast(pl.String))
            if dtype in (pl.String, pl.Categorical, pl.Enum)
            else pl.nth(place)
            for place, dtype in enumerate(batch.dtypes)
        ]
        yield batch.select(column.alias(str(place)) for place, column in enumerate(columns)).write_csv(
            include_header=False
        )


def _write_parquet(batches: Iterable[pl.DataFrame], file: BinaryIO, beside: Path) -> None:
    """polars has no stable way to append to a Parquet file, so each batch waits on disk."""
    with tempfile.TemporaryDirectory(prefix=SCRATCH, dir=beside) as folder:
        parts: list[Path] = []
        try:
            for batch in batches:
                parts.append(Path(folder, str(len(parts))))
                batch.write_parquet(parts[-1], compression="lz4", statistics=False)
            whole = pl.scan_parquet(parts, glob=False, hive_partitioning=False) if parts else pl.LazyFrame()
            whole.sink_parquet(file)
        except pl.exceptions.ComputeError as error:
            raise OSError(str(error)) from error
