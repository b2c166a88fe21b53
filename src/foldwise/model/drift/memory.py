"""How much a column's rows are worth as evidence of drift, when neighbours in time are alike."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from foldwise.core.arrays import Array, Ints
from foldwise.core.columns import Kind
from foldwise.core.folds import Layout
from foldwise.metrics.serial import effective_rows
from foldwise.model.drift.reference import Reference


def reference_for(frame: pl.DataFrame, kinds: Mapping[str, Kind], layout: Layout) -> Reference:
    """The summaries of some rows, with what their groups and their order in time make them worth."""
    n_groups = None if layout.groups is None else layout.n_units
    if layout.times is None:
        return Reference.of(frame, kinds, n_groups)
    order = np.unique(layout.times, return_inverse=True)[1]
    return Reference.of(frame, kinds, n_groups, {name: _worth(frame[name], order) for name in kinds})


def _worth(column: pl.Series, order: Ints) -> float:
    """From the memory of the values' ranks, or of their gaps if that is longer."""
    ranks = column.rank().fill_null(strategy="mean").fill_null(0)
    return min(_detrended_worth(each.to_numpy().astype(float), order) for each in (ranks, column.is_null()))


def _detrended_worth(series: Array, order: Ints) -> float:
    """A steady trend is drift and not memory, so it is taken out first."""
    line = np.column_stack([np.ones(len(order)), order - order.mean()])
    residuals = series - line @ np.linalg.lstsq(line, series)[0]
    if not residuals.std() > 1e-6 * series.std() > 0:
        return 1.0
    return effective_rows(residuals, order) / len(order)
