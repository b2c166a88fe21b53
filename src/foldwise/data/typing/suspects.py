"""Spot numbers that are not what they seem: -200 for no value, 1e30 for a slip."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats
from foldwise.core.messages import Message
from foldwise.data.source import Notice

_ROWS_SEEN, _CELLS_SEEN = 10_000, 2_000_000
# In a sum of squares, a cell this many times the usual size outweighs ten billion usual ones.
_ABSURD_RATIO = 1e5


def suspect_notices(batches: Iterable[pl.DataFrame]) -> list[Notice]:
    """Judged on the first batches of some number columns, so that a streamed file needs no pass for it."""
    seen: list[pl.DataFrame] = []
    for batch in batches:
        seen.append(batch)
        wanted = min(_ROWS_SEEN, _CELLS_SEEN // batch.width)
        if sum(map(len, seen)) >= wanted:
            break
    frame = pl.concat(seen)
    codes, notices = defaultdict(list), []
    for column, head in zip(frame.get_columns(), frame.head(wanted).to_numpy().T, strict=True):
        name, distinct = column.name, np.unique(head[np.isfinite(head)])
        found = list(_missing_codes(distinct))
        for code in found:
            codes[code].append(name)
        if not found and (row := _absurd_row(column, distinct)) is not None:
            notices.append(
                Notice(
                    Message(
                        "absurd-cell",
                        "Column {name!r} holds {value:g} in data row {row:,}, which is far beyond its "
                        "other values and can swamp the result. Mend it, or read it as missing with "
                        "--missing={value}.",
                        name=name,
                        value=column[row],
                        row=row + 1,
                    ),
                    name,
                )
            )
    for code, names in codes.items():
        notices.append(
            Notice(
                Message(
                    "missing-code",
                    "In {names:list3}, {code} looks like a code for no value, but was kept as a number. "
                    "If it is one, use --missing={code}.",
                    names=names,
                    code=code,
                ),
                names[0] if len(names) == 1 else None,
            )
        )
    return notices


def _missing_codes(distinct: Floats) -> Iterator[str]:
    """The lowest and the highest value, if they look like codes and stand apart from the others."""
    if len(distinct) < 3:
        return
    for code, others, pattern in (
        (distinct[0], distinct[1:], r"-(99+(\.9+)?|[1-9]00+)"),
        (distinct[-1], distinct[:-1], r"99+(\.9+)?"),
    ):
        low, high = float(others[0]), float(others[-1])
        stands_apart = code < 0 <= low or max(low - float(code), float(code) - high) > high - low
        if stands_apart and re.fullmatch(pattern, text := repr(float(code)).removesuffix(".0")):
            yield text


def _absurd_row(column: pl.Series, distinct: Floats) -> int | None:
    """The first row far beyond the middle nine tenths of the distinct values."""
    tail = max(1, len(distinct) // 20)
    if len(distinct) < 3 or not (usual := float(max(abs(distinct[tail]), abs(distinct[-1 - tail])))):
        return None
    sizes = np.abs(column.to_numpy())
    return next(map(int, np.flatnonzero((sizes > _ABSURD_RATIO * usual) & np.isfinite(sizes))), None)
