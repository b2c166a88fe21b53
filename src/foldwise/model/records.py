"""Rows that come as dicts, as a service gets them. A few ordinary ones skip the slow reader."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from foldwise.core.columns import Column
from foldwise.core.errors import user_error
from foldwise.data.variables import FEW_ROWS
from foldwise.model.drift.reference import NumberSummary, Reference
from foldwise.model.members.predictor import Predictor
from foldwise.model.prediction import ScoredRows

Record = Mapping[str, Any]


def as_records(rows: Any) -> Sequence[Record] | None:
    """One row as a dict of cells, or a list of such dicts. None for anything else."""
    if isinstance(rows, Mapping):
        is_row = rows and all(isinstance(cell, str) or not hasattr(cell, "__len__") for cell in rows.values())
        return [rows] if is_row else None
    is_list = isinstance(rows, list | tuple) and rows and all(isinstance(row, Mapping) for row in rows)
    return rows if is_list else None


def as_columns(records: Sequence[Record], needed: Sequence[Column]) -> dict[str, list[Any]]:
    names = dict.fromkeys(name for record in records for name in record)
    for name in (column.name for column in needed if column.name in names):
        for number in (at for at, record in enumerate(records, 1) if name not in record):
            raise user_error(
                "record-lacks-key",
                "Row {row:,} lacks {name!r}, which other rows have. For a missing value, give None.",
                row=number,
                name=name,
            )
    return {name: [record.get(name) for record in records] for name in names}


class RecordScorer:
    """Scores rows that need no reading and no notice: typed already, and like the training rows."""

    def __init__(
        self, predictor: Predictor, reference: Reference, ranges: Mapping[str, tuple[float, float]]
    ) -> None:
        self._predictor = predictor
        self._levels = {column.name: frozenset(column.levels) for column in predictor.columns}
        self._had_gaps = {name for name, summary in reference.columns.items() if summary.missing}
        self._ranges = {
            column.name: ranges[column.name]
            for column in predictor.needed
            if column.name in ranges and not (column.missing or column.percent or column.unit)
        }
        if exposure := predictor.outcome.exposure:
            self._had_gaps.discard(exposure.name)
            summary = reference.columns.get(exposure.name)
            if isinstance(summary, NumberSummary) and not (exposure.missing or exposure.unit):
                self._ranges.setdefault(exposure.name, (summary.edges[0], summary.edges[-1]))

    def scored(self, records: Sequence[Record]) -> ScoredRows | None:
        """None where the rows must go through the reader."""
        predictor, columns = self._predictor, []
        if len(records) > FEW_ROWS:
            return None
        for column in predictor.needed:
            cells = [record.get(column.name, ...) for record in records]
            if not all(self._is_ordinary(column, cell) for cell in cells):
                return None
            columns.append(
                pl.Series(column.name, cells, pl.Float64 if column.kind == "number" else pl.String)
            )
        frame, exposure = pl.DataFrame(columns), predictor.outcome.exposure
        values = predictor.inputs.values(frame)
        scores, free = predictor.limited_and_free(values)
        if (scores != free).any():
            return None
        return ScoredRows(frame, values, scores, frame[exposure.name].to_numpy() if exposure else None, free)

    def _is_ordinary(self, column: Column, cell: Any) -> bool:
        if cell is None:
            return column.kind in ("number", "category") and column.name in self._had_gaps
        if column.kind == "category":
            return isinstance(cell, str) and cell in self._levels[column.name]
        if type(cell) not in (int, float) or column.name not in self._ranges:
            return False
        low, high = self._ranges[column.name]
        return bool(low <= cell <= high)
