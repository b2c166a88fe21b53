"""Parquet files. Their stored types spare most columns a pass over the data."""

import base64
import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import polars as pl

from foldwise.core.columns import Reading, folded
from foldwise.core.errors import user_error
from foldwise.data.files import File, check_unpacked, reading_errors
from foldwise.data.formats.frames import read_frame, stored_index
from foldwise.data.source import (
    BATCHES_PER_PART,
    Cells,
    Source,
    batch_rows,
    check_width,
    column_names,
    folded_names,
)
from foldwise.data.typing.dates import offset_minutes, on_clock
from foldwise.data.typing.evidence import (
    CellEvidence,
    gather,
    is_stored_number,
    is_unusable,
    may_be_long,
    merge,
)
from foldwise.data.typing.numbers import EXACT_BELOW

# Each read decodes the pages at its two ends in vain, so reads are longer than batches.
_BATCHES_PER_READ = 4
# pandas stores a period as its number since 1970. Each is read as the day on which it starts.
_PERIODS = {
    "period[D]": (1, "d"),
    "period[M]": (1, "mo"),
    "period[Q-DEC]": (3, "mo"),
    "period[Y-DEC]": (1, "y"),
}


def _pandas_metadata(file: File) -> tuple[dict[str, Any], frozenset[str]]:
    """What pandas noted about each column, and the columns that were its index."""
    try:
        metadata = json.loads(pl.read_parquet_metadata(file.content)["pandas"])
        return {column["field_name"]: column for column in metadata["columns"]}, stored_index(metadata)
    except (ValueError, KeyError, TypeError):
        return {}, frozenset()


def _allow_offsets(file: File) -> None:
    """polars panics at a zone such as +05:30, unless this switch of its own is set."""
    with suppress(ValueError):
        schema = base64.b64decode(pl.read_parquet_metadata(file.content).get("ARROW:schema", ""))
        if re.search(rb"[+-][0-9]{2}:(?!00)[0-9]{2}\0", schema):
            os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"


def _rewritten(column: pl.Expr, dtype: pl.DataType, pandas_type: str) -> pl.Expr | None:
    """How to read a column whose stored type will not do. Raw bytes stand for what cannot be read."""
    if pandas_type in _PERIODS:
        step, unit = _PERIODS[pandas_type]
        return pl.lit(date(1970, 1, 1)).dt.offset_by((column.to_physical() * step).cast(pl.String) + unit)
    if is_unusable(dtype) or pandas_type.startswith("period"):
        return pl.repeat(b"", pl.len())
    if isinstance(dtype, pl.Datetime) and dtype.time_zone and offset_minutes(dtype.time_zone):
        utc = column.to_physical().cast(pl.Datetime(dtype.time_unit))
        return on_clock(utc, dtype.time_zone).dt.to_string("%F %T%.f") + dtype.time_zone
    return None


@contextmanager
def _scan(file: File) -> Iterator[pl.LazyFrame]:
    with reading_errors(file.name):
        file.check_unchanged()
    try:
        _allow_offsets(file)
        yield pl.scan_parquet(file.content, glob=False, hive_partitioning=False)
    except FileNotFoundError:
        with reading_errors(file.name):
            raise
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise user_error(
            "damaged-parquet",
            "{name} is a damaged or cut-off Parquet file, or has a column of a type that cannot be read. "
            "Copy it again, or write it with plain numbers, text and dates.",
            name=file.name,
        ) from error


def _shape(file: File) -> tuple[int, pl.Schema]:
    with _scan(file) as scan:
        schema = scan.collect_schema()
        check_width(file.name, len(schema))
        return scan.select(pl.len()).collect().item(), schema


def loaded_size(file: File) -> int:
    n_rows, schema = _shape(file)
    return n_rows * sum(8 if dtype.is_numeric() else 32 for dtype in schema.values())


@dataclass(frozen=True)
class ParquetRun:
    file: File
    places: Mapping[str, int]
    rewritten: Mapping[str, pl.Expr]
    start: int
    n_rows: int
    batch_rows: int

    def read(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        end = self.start + self.n_rows
        columns = [self.rewritten.get(name, pl.nth(self.places[name])).alias(name) for name in names]
        step = self.batch_rows * _BATCHES_PER_READ
        for start in range(self.start, end, step):
            height = min(step, end - start)
            with _scan(self.file) as scan:
                cells = scan.slice(start, height).select(columns).collect()
            yield from (cells if names else pl.DataFrame(height=height)).iter_slices(self.batch_rows)


def read_parquet(file: File, reading: Reading, memory_limit: int | None) -> Source:
    """Stream the file if there is a `memory_limit`, and otherwise load it."""
    n_rows, schema = _shape(file)
    if isinstance(file.content, bytes):
        check_unpacked(file.name, loaded_size(file))
    names, notices = column_names(schema.names())
    noted, index = _pandas_metadata(file)
    places, rewritten, coded = {name: place for place, name in enumerate(names)}, {}, set()
    for name, (stored, dtype) in zip(names, schema.items(), strict=True):
        note = noted.get(stored, {})
        if (column := _rewritten(pl.nth(places[name]), dtype, str(note.get("numpy_type")))) is not None:
            rewritten[name] = column
        if note.get("pandas_type") == "categorical":
            coded.add(name)
    whole = ParquetRun(file, places, rewritten, 0, n_rows, max(n_rows, 1))
    if memory_limit is None or not names or not n_rows:
        source = read_frame(file.name, next(whole.read(names), pl.DataFrame()), reading.missing, coded)
        return replace(source, notices=notices, index=index)
    batch = batch_rows(memory_limit, len(names))
    step = batch * BATCHES_PER_PART
    runs: list[Cells] = [
        replace(whole, start=start, n_rows=min(step, n_rows - start), batch_rows=batch)
        for start in range(0, n_rows, step)
    ]
    first = next(replace(whole, n_rows=min(batch, n_rows), batch_rows=batch).read(names))
    evidence, unknown = gather(first, reading.missing), []
    stated = folded_names((*reading.categories, *reading.dates))
    for name, dtype in first.schema.items():
        tally = evidence[name].tally
        is_plain = is_stored_number(dtype) and 2 * tally["numeric-date"] < tally["number"]
        if (
            is_plain
            and name not in coded
            and folded(name) not in stated
            and not (may_be_long(dtype) and _is_long(file, places[name]))
        ):
            tally["number"] = n_rows
        else:
            unknown.append(name)
            evidence[name] = CellEvidence(Counter(coded=name in coded))
    for run in runs if unknown else ():
        for cells in run.read(unknown):
            merge(evidence, gather(cells, reading.missing))
    return Source(file.name, evidence, runs, notices, index=index)


def _is_long(file: File, place: int) -> bool:
    """The file's statistics usually answer this without any data being read."""
    with _scan(file) as scan:
        column = pl.col("values")
        beyond = (column >= EXACT_BELOW) | (column <= -EXACT_BELOW)
        return not scan.select(values=pl.nth(place)).filter(beyond).head(1).collect().is_empty()
