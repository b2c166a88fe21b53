"""Drop the rows below a header that are not data."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import polars as pl

from foldwise.core.columns import folded
from foldwise.core.errors import plural
from foldwise.tables.source import Notice

Place = TypeVar("Place")

TOTAL = re.compile(r"((grand |sub-?)?totals?|sum|summe|gesamt(summe)?|insgesamt|합 ?계|총 ?계|소 ?계|계):?")
_NOTE = re.compile(r"[*※].*|# .*|[^\W\d][^:]*: .+")
_FOOTER_ROWS = 10


@dataclass(frozen=True)
class Body:
    """With `keep_empty`, a row of blank cells is data, so that predictions line up with their rows."""

    header: Sequence[str] | None
    keep_empty: bool

    def rows(self, cells: pl.DataFrame, dropped: Counter[str]) -> pl.DataFrame:
        """Without empty rows and repeats of the header, which are counted in `dropped`."""
        if cells.width == 1:
            return cells
        empty = [] if self.keep_empty else _empty_rows(cells)
        repeats = _rows_equal_to(cells, self.header) if self.header else []
        dropped.update({"empty row": len(empty), "repeated header": len(repeats)})
        return cells.filter(~pl.int_range(pl.len()).is_in(empty + repeats)) if empty or repeats else cells

    def without_footer(
        self, blocks: Iterable[tuple[pl.DataFrame, Place]], dropped: Counter[str]
    ) -> Iterator[tuple[pl.DataFrame, Place]]:
        """The blocks, less the notes, totals and empty rows at the table's end."""
        held: list[tuple[pl.DataFrame, Place]] = []
        filled: list[int] = []
        for cells, place in blocks:
            held.append((cells, place))
            filled.append(cells.height - len(_empty_rows(cells)))
            while sum(filled[1:]) >= _FOOTER_ROWS:
                filled.pop(0)
                yield held.pop(0)
        keep = self._rows_above_footer(pl.concat(cells for cells, _ in held), dropped) if held else 0
        for cells, place in held:
            yield cells.head(max(keep, 0)), place
            keep -= cells.height

    def _rows_above_footer(self, cells: pl.DataFrame, dropped: Counter[str]) -> int:
        rows = pl.int_range(cells.height, eager=True)
        last: list[int] = rows.filter(~rows.is_in(_empty_rows(cells))).tail(_FOOTER_ROWS).to_list()
        tail = [[cell for cell in cells.row(row) if cell is not None and str(cell).strip()] for row in last]
        labels = [folded(str(row[0])) if row else "" for row in tail]
        footer = Counter[str]()
        while len(tail) > 2 and cells.width > 1:
            label, row = labels.pop(), tail.pop()
            is_note = len(row) == 1 and cells.width > 2 and _NOTE.fullmatch(label)
            # A label that other rows share is a category.
            if not is_note and (not TOTAL.fullmatch(label) or label in labels):
                break
            footer["closing note" if is_note else "total row"] += 1
            last.pop()
        keep = last[-1] + 1 if last else 0
        # A spreadsheet leaves empty rows by the dozen. A single one is a row without values.
        if self.keep_empty and not footer and cells.height - keep == 1 and (cells.width > 1 or not keep):
            keep += 1
        dropped.update({"empty row": cells.height - keep - footer.total(), **footer})
        return keep


def _empty_rows(cells: pl.DataFrame) -> list[int]:
    return _rows_equal_to(cells, [""] * cells.width)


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
    counts = [plural(count, what) for what, count in sorted(dropped.items()) if count]
    return [Notice(f"Skipped {' and '.join(counts)}.")] if counts else []
