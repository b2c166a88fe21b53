"""Spot numbers such as -200 or 9999 that evidently stand for "no value"."""

import re
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import polars as pl

from foldwise.core.errors import listing
from foldwise.tables.source import Notice

_ROWS_SEEN, _CELLS_SEEN = 10_000, 2_000_000


def code_notices(batches: Iterable[pl.DataFrame]) -> list[Notice]:
    """Judged on the first rows of some number columns, so that a streamed file needs no pass for it."""
    head: list[pl.DataFrame] = []
    for batch in batches:
        wanted = min(_ROWS_SEEN, _CELLS_SEEN // batch.width) - sum(map(len, head))
        head.append(batch.head(wanted))
        if batch.height >= wanted:
            break
    names, values = head[0].columns, np.vstack([batch.to_numpy() for batch in head])
    suspects = defaultdict(list)
    for extremes, pattern in (
        (np.fmin.reduce(values), r"-(99+|[1-9]00+)\.0"),
        (np.fmax.reduce(values), r"99+\.0"),
    ):
        for position, code in enumerate(extremes.tolist()):
            if re.fullmatch(pattern, repr(code)) and _stands_apart(code, values[:, position]):
                suspects[int(code)].append(names[position])
    return [
        Notice(
            f"In {listing(columns, 3)}, {code} looks like a code for no value, but was kept as a number. "
            f"If it is one, use --missing={code}.",
            columns[0] if len(columns) == 1 else None,
        )
        for code, columns in suspects.items()
    ]


def _stands_apart(code: float, values: np.ndarray) -> bool:
    others = values[np.isfinite(values) & (values != code)]
    if len(np.unique(others)) < 2:
        return False
    low, high = float(others.min()), float(others.max())
    return code < 0 <= low or max(low - code, code - high) > high - low
