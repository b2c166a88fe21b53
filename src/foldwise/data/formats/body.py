"""Drop the rows below a header that are not data."""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import polars as pl

from foldwise.core.columns import folded
from foldwise.core.messages import Message
from foldwise.data.formats.header import Row, is_filled
from foldwise.data.source import Notice
from foldwise.data.typing import missing

Place = TypeVar("Place")

TOTAL = re.compile(r"((grand |sub-?)?totals?|sum|summe|gesamt(summe)?|insgesamt|합 ?계|총 ?계|소 ?계|계):?")
_NOTE = re.compile(r"[*※].*|# .*|[^\W\d][^:]*: .+")
_FOOTER_ROWS = 10
_VALUE = re.compile(r"\W*\d")
# A second table's header lies at most this many rows below a blank one, since it may have a title.
HEADING_ROWS = 3


@dataclass
class Skipped:
    """Counts of the rows left out below the header, and the line where a second table starts."""

    rows: Counter[str] = field(default_factory=Counter)
    second_table: int | None = None
    n_kept: int = 0
    # For each empty row, the number of rows kept above it.
    empty_rows: list[int] = field(default_factory=list)

    def notices(self) -> list[Notice]:
        rows = self.rows
        counts = [
            Message("skipped-notes", "Skipped {count:closing note|closing notes}.", count=rows["note"]),
            Message("skipped-empty", "Skipped {count:empty row|empty rows}.", count=rows["empty"]),
            Message(
                "skipped-headers", "Skipped {count:repeated header|repeated headers}.", count=rows["header"]
            ),
            Message("skipped-totals", "Skipped {count:total row|total rows}.", count=rows["total"]),
        ]
        said = [message for message in counts if message.values["count"]]
        if self.second_table:
            said.append(
                Message(
                    "second-table",
                    "A second table starts on line {line}, and was left out. To read that one, use "
                    "--header-row {line}.",
                    line=self.second_table,
                )
            )
        return list(map(Notice, said))


@dataclass(frozen=True)
class Body:
    """With `keep_empty`, a row of blank cells is data, so that predictions line up with their rows."""

    header: Sequence[str] | None
    keep_empty: bool
    # The places of the columns of numbers or dates.
    typed: Sequence[int] = ()

    def second_table(self, rows: Sequence[Row]) -> tuple[int, int] | None:
        """The positions of the blank row that ends this table, and of the header of another one."""
        for gap in range(len(rows)) if self.typed else ():
            if not is_filled(rows[gap]):
                below = range(gap + 1, min(gap + 1 + HEADING_ROWS, len(rows)))
                heading = next((at for at in below if sum(map(bool, map(str.strip, rows[at]))) > 1), None)
                if heading and self._is_other_header(rows[heading]):
                    return gap, heading
        return None

    def _is_other_header(self, row: Row) -> bool:
        """Names, with no value among them, where this table has its numbers or dates."""
        cells, own = [folded(cell) for cell in row], [folded(cell) for cell in self.header or ()]
        if any(map(_VALUE.match, cells)) or [*filter(None, cells)] == [*filter(None, own)]:
            return False
        typed = [cells[place] for place in self.typed if place < len(cells)]
        return not typed or not missing.SPELLINGS.issuperset(typed)

    def may_end_in(self, cells: pl.DataFrame) -> bool:
        """A quick test, which spares most blocks the search for a second table."""
        return bool(self.typed and _empty_rows(cells))

    def rows(self, cells: pl.DataFrame, skipped: Skipped) -> pl.DataFrame:
        """Without empty rows and repeats of the header, which are noted in `skipped`."""
        if cells.width == 1:
            return cells
        empty = [] if self.keep_empty else _empty_rows(cells)
        repeats = _rows_equal_to(cells, self.header) if self.header else []
        skipped.rows.update({"empty": len(empty), "header": len(repeats)})
        skipped.empty_rows += [
            skipped.n_kept + row - at - bisect(repeats, row) for at, row in enumerate(empty)
        ]
        skipped.n_kept += cells.height - len(empty) - len(repeats)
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
            footer["note" if is_note else "total"] += 1
            last.pop()
        keep = last[-1] + 1 if last else 0
        # A spreadsheet leaves empty rows by the dozen. A single one is a row without values.
        if self.keep_empty and not footer and cells.height - keep == 1 and (cells.width > 1 or not keep):
            keep += 1
        dropped.update({"empty": cells.height - keep - footer.total(), **footer})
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
