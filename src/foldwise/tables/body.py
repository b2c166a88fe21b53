"""Drop the rows below a header that are not data."""

from collections import Counter
from collections.abc import Sequence

import polars as pl

from foldwise.core.errors import plural
from foldwise.tables.source import Notice


def data_rows(cells: pl.DataFrame, header: Sequence[str] | None, dropped: Counter[str]) -> pl.DataFrame:
    """Without empty rows and repeats of the header, which are counted in `dropped`."""
    empty = _rows_equal_to(cells, [""] * cells.width)
    if cells.width == 1:
        # In a single column an empty row is a missing value, and later rows must keep their places.
        empty.clear()
    repeats = _rows_equal_to(cells, header) if header and cells.width > 1 else []
    if not empty and not repeats:
        return cells
    dropped.update({"empty row": len(empty), "repeated header": len(repeats)})
    return cells.filter(~pl.int_range(pl.len()).is_in(empty + repeats))


def _rows_equal_to(cells: pl.DataFrame, row: Sequence[str]) -> list[int]:
    """Most rows differ in their first cell, so later columns are seldom looked at."""
    rows = pl.int_range(cells.height, eager=True)
    for position, cell in enumerate(row[: cells.width]):
        text = cells.to_series(position).gather(rows).cast(pl.String).str.strip_chars().fill_null("")
        rows = rows.filter(text == cell.strip())
        if rows.is_empty():
            break
    return rows.to_list()


def dropped_notices(dropped: Counter[str]) -> list[Notice]:
    return [Notice(f"Skipped {plural(count, what)}.") for what, count in sorted(dropped.items()) if count]
