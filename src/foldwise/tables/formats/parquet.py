"""Parquet files. Their stored types spare most columns a pass over the data."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import polars as pl

from foldwise.core.errors import FoldwiseError
from foldwise.tables import limits
from foldwise.tables.files import File, reading_errors
from foldwise.tables.formats.frames import read_frame
from foldwise.tables.source import Cells, Source, column_names
from foldwise.tables.typing.evidence import Evidence, gather, is_stored_number, may_be_long, merge
from foldwise.tables.typing.numbers import EXACT_BELOW

# Each read decodes the pages at its two ends in vain, so reads are longer than batches.
_BATCHES_PER_READ = 4


@contextmanager
def _scan(file: File) -> Iterator[pl.LazyFrame]:
    with reading_errors(file.name):
        file.check_unchanged()
    try:
        yield pl.scan_parquet(file.content, glob=False, hive_partitioning=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise FoldwiseError(
            f"{file.name} is a damaged or cut-off Parquet file. Copy or write it again."
        ) from error


def _shape(file: File) -> tuple[int, pl.Schema]:
    with _scan(file) as scan:
        schema = scan.collect_schema()
        limits.check_width(file.name, len(schema))
        return scan.select(pl.len()).collect().item(), schema


def loaded_size(file: File) -> int:
    n_rows, schema = _shape(file)
    return n_rows * sum(8 if dtype.is_numeric() else 32 for dtype in schema.values())


@dataclass(frozen=True)
class ParquetRun:
    file: File
    places: dict[str, int]
    start: int
    n_rows: int
    batch_rows: int

    def read(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        end = self.start + self.n_rows
        columns = [pl.nth(self.places[name]).alias(name) for name in names]
        step = self.batch_rows * _BATCHES_PER_READ
        for start in range(self.start, end, step):
            height = min(step, end - start)
            with _scan(self.file) as scan:
                cells = scan.slice(start, height).select(columns).collect()
            yield from (cells if names else pl.DataFrame(height=height)).iter_slices(self.batch_rows)


def read_parquet(file: File, codes: Sequence[str], memory_limit: int | None) -> Source:
    """Stream the file if there is a `memory_limit`, and otherwise load it."""
    n_rows, schema = _shape(file)
    if isinstance(file.content, bytes):
        limits.check_unpacked(file.name, loaded_size(file))
    if memory_limit is None or not schema:
        with _scan(file) as scan:
            return read_frame(file.name, scan.collect(), codes)
    names, notices = column_names(schema.names())
    places = {name: place for place, name in enumerate(names)}
    batch = limits.batch_rows(memory_limit, len(names))
    step = batch * limits.BATCHES_PER_PART
    runs: list[Cells] = [
        ParquetRun(file, places, start, min(step, n_rows - start), batch) for start in range(0, n_rows, step)
    ]
    evidence = {name: Evidence() for name in names}
    unknown = []
    for name, dtype in zip(names, schema.values(), strict=True):
        if is_stored_number(dtype) and not (may_be_long(dtype) and _is_long(file, places[name])):
            evidence[name].tally = Counter(number=n_rows)
        else:
            unknown.append(name)
    for run in runs if unknown else ():
        for cells in run.read(unknown):
            merge(evidence, gather(cells, codes))
    return Source(file.name, evidence, runs, notices)


def _is_long(file: File, place: int) -> bool:
    """The file's statistics usually answer this without any data being read."""
    with _scan(file) as scan:
        column = pl.col("values")
        beyond = (column >= EXACT_BELOW) | (column <= -EXACT_BELOW)
        return not scan.select(values=pl.nth(place)).filter(beyond).head(1).collect().is_empty()
