"""Spot numbers that evidently stand for something else: -200 for "no value", or 45415 for a date."""

import re
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats
from foldwise.core.messages import listing
from foldwise.tables.source import Notice

_ROWS_SEEN, _CELLS_SEEN = 10_000, 2_000_000
_DATE_NAME = re.compile(r"(?<![a-z])(date|day|datum|timestamp)(?![a-z])|날짜|일자")
# Spreadsheets count days from the end of 1899. These are the years 1954 to 2064.
_SERIALS = 20_000, 60_000


def code_notices(batches: Iterable[pl.DataFrame]) -> list[Notice]:
    """Judged on the first rows of some number columns, so that a streamed file needs no pass for it."""
    head: list[pl.DataFrame] = []
    for batch in batches:
        wanted = min(_ROWS_SEEN, _CELLS_SEEN // batch.width) - sum(map(len, head))
        head.append(batch.head(wanted))
        if batch.height >= wanted:
            break
    names, values = head[0].columns, np.vstack([batch.to_numpy() for batch in head])
    return [*_missing_codes(names, values), *_date_serials(names, values)]


def _date_serials(names: list[str], values: Floats) -> list[Notice]:
    return [
        Notice(
            f"Column {name!r} looks like a spreadsheet's dates without their format, but was kept as "
            "numbers. To use its months and weekdays, format it as dates and save the file again.",
            name,
        )
        for name, column in zip(names, values.T, strict=True)
        if _DATE_NAME.search(re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())
        and _SERIALS[0] < np.fmin.reduce(column) <= np.fmax.reduce(column) < _SERIALS[1]
    ]


def _missing_codes(names: list[str], values: Floats) -> list[Notice]:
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


def _stands_apart(code: float, values: Floats) -> bool:
    others = values[np.isfinite(values) & (values != code)]
    if len(np.unique(others)) < 2:
        return False
    low, high = float(others.min()), float(others.max())
    return code < 0 <= low or max(low - code, code - high) > high - low
