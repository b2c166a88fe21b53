"""A typed table, held in memory or read again in batches."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from foldwise.core.arrays import Ints
from foldwise.core.columns import Column, ColumnReading
from foldwise.core.errors import FoldwiseError, user_error
from foldwise.data.source import Cells, Names, Notice
from foldwise.data.typing.convert import Conversion, as_text, convert
from foldwise.data.typing.evidence import is_unusable
from foldwise.data.typing.missing import as_gaps


@dataclass(frozen=True)
class Part:
    """A run of a table's rows, numbered from 0. When streamed, it is small enough to send to a worker."""

    table_name: str
    first_row: int
    cells: Cells
    rules: Mapping[str, Conversion]
    # As in `Source`. `predict` keeps empty rows, so they count when rows are numbered.
    empty_rows: tuple[int, ...] = ()
    # All readable columns, when the table is in memory.
    typed: pl.DataFrame | None = None

    @property
    def n_rows(self) -> int:
        return self.cells.n_rows

    def row_numbers(self) -> Ints:
        """Each row's place among its table's rows, counted from 1."""
        rows = self.first_row + np.arange(self.n_rows)
        return rows + 1 + np.searchsorted(self.empty_rows, rows, side="right")

    def read(self, names: Sequence[str] | None = None) -> Iterator[pl.DataFrame]:
        """Typed batches of the named columns."""
        rules = [self.rules[name] for name in (self.rules if names is None else dict.fromkeys(names))]
        for rule in rules:
            if rule.problem:
                raise FoldwiseError(rule.problem)
        if not rules:
            yield pl.DataFrame(height=self.n_rows)
            return
        row, columns = self.first_row, [rule.column for rule in rules]
        for batch in self.converted(rules):
            self._refuse_infinite(batch, row)
            row += batch.height
            gaps = [as_gaps(batch[each.name], each.codes) for each in columns if each.codes_are_gaps]
            yield batch.with_columns(gaps) if gaps else batch

    def converted(self, rules: Sequence[Conversion]) -> Iterator[pl.DataFrame]:
        if self.typed is not None:
            yield self.typed[[rule.column.name for rule in rules]]
        else:
            for cells in self.cells.read([rule.source for rule in rules]):
                yield convert(cells, rules)

    def _refuse_infinite(self, batch: pl.DataFrame, first_row: int) -> None:
        for column in batch.get_columns():
            if column.dtype == pl.Float64 and not math.isfinite(column.sum()):
                for row in column.is_infinite().arg_true().head(1):
                    raise user_error(
                        "infinite-value",
                        "Column {name!r} of {table} holds an infinite value in data row {row:,}. "
                        "Mend it, or read it as missing with --missing={value}.",
                        name=column.name,
                        table=self.table_name,
                        row=first_row + row + 1,
                        value=column[row],
                    )


@dataclass(frozen=True)
class Table:
    """Numbers are Float64, categories String and dates Datetime("us"). Null is the only missing value.

    Dates carry no zone: they are on the clock of their column's `zone`.
    """

    name: str
    parts: Sequence[Part]
    notices: tuple[Notice, ...]
    paths: tuple[Path, ...]
    streamed: bool
    readings: Mapping[str, ColumnReading]
    # The text's encoding, where that is a guess.
    encoding: str | None = None

    @cached_property
    def columns(self) -> dict[str, Column]:
        return {name: rule.column for name, rule in self.parts[0].rules.items()}

    @property
    def n_rows(self) -> int:
        return self.parts[-1].first_row + self.parts[-1].n_rows

    def find(self, name: str) -> str:
        return Names(self.name, self.columns, self.encoding).find(name)

    def find_all(self, listed: Sequence[str]) -> list[str]:
        return Names(self.name, self.columns, self.encoding).find_all(listed)

    def batches(self, names: Sequence[str] | None = None) -> Iterator[pl.DataFrame]:
        found = None if names is None else [self.find(name) for name in names]
        for part in self.parts:
            yield from part.read(found)

    def frame(self, names: Sequence[str] | None = None) -> pl.DataFrame:
        """All rows of the named columns."""
        return pl.concat(self.batches(names))

    def text_batches(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        """The untouched text of columns that were opened `as_text`, cut as `batches` cuts."""
        sources = {found: self.parts[0].rules[found].source for found in map(self.find, names)}
        for part in self.parts:
            for cells in part.cells.read(list(sources.values())):
                for name, source in sources.items():
                    if is_unusable(cells[source].dtype):
                        raise FoldwiseError(part.rules[name].problem)
                text = {name: as_text(cells[source]).replace("", None) for name, source in sources.items()}
                yield pl.DataFrame(text) if text else pl.DataFrame(height=cells.height)
