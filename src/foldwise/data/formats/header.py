"""Find the header among a file's first rows, below any title or band."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_high

import numpy as np
import polars as pl

from foldwise.core.columns import folded
from foldwise.core.errors import user_error
from foldwise.core.messages import Message
from foldwise.data.source import Notice
from foldwise.data.typing.evidence import tag_cells
from foldwise.data.typing.numbers import CLOCK, split_unit

Row = Sequence[str]
SAMPLE_ROWS = 100
# So many columns tell a header from data as well as thousands do.
_COLUMNS_SEEN = 200
_LONGEST_PREAMBLE = 12
_MOST_FURTHER_HEADERS = 3


@dataclass(frozen=True)
class Header:
    """`cells` is None when there is no header. `body` is the position of the first row of data.

    `typed` holds the places of the columns of numbers or dates, by which a second table can be told.
    """

    cells: Row | None
    body: int
    notices: tuple[Notice, ...] = ()
    typed: tuple[int, ...] = ()


def is_filled(row: Row) -> bool:
    return any(map(str.strip, row))


def find_header(
    name: str, rows: Sequence[Row], lines: Sequence[int], header_row: int | None, expected: Collection[str]
) -> Header:
    """`lines` numbers the `rows`, and `expected` holds the names that a model looks for."""
    filled = [position for position, row in enumerate(rows) if is_filled(row)]
    if not filled:
        raise user_error("empty-file", "{name} is empty. Give a file with a header and some rows.", name=name)
    if header_row == 0:
        return Header(None, filled[0])
    if header_row is not None:
        filled = [position for position in filled if lines[position] >= header_row]
        if not filled or lines[filled[0]] != header_row:
            raise user_error(
                "no-header-on-line",
                "{name} has no header on line {line}. Check --header-row.",
                name=name,
                line=header_row,
            )
    sample = _Sample(rows, filled)
    numbered = bool(expected) and all(re.fullmatch(r"column_\d+", name) for name in expected)
    top, is_header = (0, True) if header_row else sample.locate(expected, numbered)
    first, notices = filled[top], []
    line = lines[first]
    if top:
        notices.append(
            Message(
                "skipped-preamble",
                "Skipped {count:line|lines} above the table, which starts on line {line}. "
                "If that is wrong, use --header-row.",
                count=top,
                line=line,
            )
        )
    if not is_header and not numbered:
        notices.append(
            Message(
                "no-header",
                "Found no header, so the columns are named column_1, column_2 and so on. "
                "If line {line} is one, use --header-row {line}.",
                line=line,
            )
        )
    elif is_header and not (expected or header_row) and sample.value[top].any():
        notices.append(
            Message(
                "header-of-values",
                "Took line {line} as the header. If it is data, use --header-row 0.",
                line=line,
            )
        )
    last = top
    while is_header and last - top < _MOST_FURTHER_HEADERS and sample.continues_header(last + 1):
        last += 1
        notices.append(
            Message(
                "skipped-subheader",
                "Skipped line {line}, which belongs to the header, as units or questions do: {cells:list3}.",
                line=lines[filled[last]],
                cells=[cell[:40] for cell in sample.cells[last] if cell],
            )
        )
    typed = sample.typed_above_gap(last + is_header)
    return Header(
        rows[first] if is_header else None, filled[last] + is_header, tuple(map(Notice, notices)), typed
    )


class _Sample:
    """The filled rows as arrays of shape (rows, columns): their cells, and which are values or words."""

    def __init__(self, rows: Sequence[Row], positions: Sequence[int]) -> None:
        self.positions = positions
        self.rows = [rows[position] for position in positions]
        # The last columns matter as much as the first: that is where a target often stands.
        width = max(map(len, self.rows))
        seen = [place for place in range(width) if min(place, width - 1 - place) < _COLUMNS_SEEN // 2]
        padded = [[row[place].strip() if place < len(row) else "" for place in seen] for row in self.rows]
        cells = np.array(padded, dtype=object)
        used = (cells != "").any(axis=0)
        used |= not used.any()
        self.cells, self.places = cells[:, used], np.array(seen)[used]
        text = pl.Series(self.cells.ravel().tolist(), dtype=pl.String)
        tags = tag_cells(text)
        dated = tags["date"] | (split_unit(text)["unit"] == CLOCK).fill_null(False)
        value = tags["number"] | dated | text.cast(pl.Float64, strict=False).is_infinite().fill_null(False)
        self.value, self.word, date = (
            mask.to_numpy().reshape(self.cells.shape).copy() for mask in (value, tags["word"] & ~value, dated)
        )
        # A lone date or time above numbers is a name.
        lone = date & (date.sum(axis=0) == 1) & (self.value.sum(axis=0) > 1)
        self.value[lone], self.word[lone] = False, True
        self.filled = (self.cells != "").sum(axis=1)
        # The columns of numbers or dates, judged on rows that lie below any header.
        lower = slice(max(len(cells) // 2, int(self.value.any(axis=1).argmax())), None)
        self.typed = self.value[lower].sum(axis=0) > 2 * self.word[lower].sum(axis=0)
        self.usual = median_high(self.filled[lower].tolist())

    def locate(self, expected: Collection[str], numbered: bool) -> tuple[int, bool]:
        """The row where the table starts, and whether that row is a header."""
        if wanted := set(map(folded, expected)):
            hits = [len(wanted.intersection(map(folded, row))) for row in self.rows]
            if max(hits) * 2 > len(wanted):
                return hits.index(max(hits)), True
        # A blank corner is the mark of a header above row labels.
        reach = self.filled + ((self.cells[:, 0] == "") & (self.cells[:, -1] != ""))
        starts = (reach * 2 > self.usual) | (self.value[:, self.typed].any(axis=1) & ~self.word.any(axis=1))
        top, *below = np.flatnonzero(starts).tolist() or [0]
        for row in below[:_LONGEST_PREAMBLE]:
            if self._is_better_header(row, top):
                top = row
        return top, self._is_header(top, numbered)

    def typed_above_gap(self, start: int) -> tuple[int, ...]:
        """The places of the columns of numbers or dates, in the rows from `start` to the next blank one."""
        gaps = np.flatnonzero(np.diff(self.positions[start:]) > 1)
        # Where blank lines are common, they do not mark the table's end.
        if len(gaps) > max(2, len(self.positions) / 4):
            return ()
        rows = slice(start, start + gaps[0] + 1 if len(gaps) else None)
        return tuple(self.places[self.value[rows].sum(axis=0) > 2 * self.word[rows].sum(axis=0)].tolist())

    def _names(self, row: int) -> set[str]:
        return set(self.cells[row]) - {""}

    def _is_better_header(self, row: int, top: int) -> bool:
        """Whether `top` is only a band or a note above the header in `row`."""
        words = self.word[row, self.typed]
        if self.value[row].any() or not words.any() or not self.value[row + 1 :].any():
            return False
        more_names = len(self._names(row)) - len(self._names(top))
        if self._recurs(row).any() or self._names(row) == self._names(top):
            return False
        if row == top + 1 and more_names > 0:
            return bool(words.sum() * 2 >= len(words))
        # Notes such as "Exported, 2024-05-01" are as wide as a table of two columns.
        set_apart = self.positions[row] - self.positions[row - 1] > 1
        is_note = self.cells[top, 0].endswith(":") or (self.filled[top] == 2 and self.value[top].sum() == 1)
        if set_apart or (is_note and row == top + 1):
            return bool(words.all() and more_names >= 0 and len(self._names(row)) > 1)
        data_between = self.value[top + 1 : row, self.typed].all(axis=1).any()
        return bool(words.all() and more_names > 0 and not data_between)

    def _recurs(self, row: int) -> np.ndarray:
        """(columns,) whether the row's word comes again below, other than in a copy of the row."""
        same = self.cells[row + 1 :] == self.cells[row]
        copies = same.all(axis=1) & (same.shape[1] > 1)
        return np.asarray(same[~copies].any(axis=0) & self.word[row])

    def _is_header(self, top: int, numbered: bool) -> bool:
        words, values = self.word[top, self.typed].sum(), self.value[top, self.typed].sum()
        recurs = self._recurs(top)
        if words:
            # One stray word in a row whose labels come again below does not make a header.
            return bool(words >= values or not recurs[~self.typed].any())
        if numbered:
            return False
        return self._counts_up(top) or not (values or recurs.sum() * 2 > len(recurs))

    def _counts_up(self, top: int) -> bool:
        """Whether that row alone numbers the columns, by years or as 0, 1, 2."""

        def counts(row: Row) -> bool:
            if len(row) < 2 or not all(re.fullmatch("[0-9]{1,6}", cell) for cell in row):
                return False
            start = int(row[0])
            usual_start = (
                1900 <= start <= 2100 or (start == 0 and len(row) > 2) or (start == 1 and len(row) > 4)
            )
            return usual_start and all(int(right) - int(left) == 1 for left, right in pairwise(row))

        first, *rest = self.cells[top:, self.typed]
        return bool(rest) and (counts(first) or counts(self.cells[top])) and not any(map(counts, rest))

    def continues_header(self, row: int) -> bool:
        """Whether a row under the header is a rule, or describes the columns and is no data."""
        if row + 1 >= len(self.cells) or self.cells.shape[1] == 1 or self.value[row].any():
            return False
        if all(re.fullmatch(r'[-=:+]{3,}|\{"ImportId".*', cell) for cell in self._names(row)):
            return True
        return not self._recurs(row).any() and (self._holds_units(row) or self._holds_questions(row))

    def _holds_questions(self, row: int) -> bool:
        """Words that are foreign to every column of numbers, of dates or of a few recurring labels."""
        below = self.cells[max(row + 1, len(self.cells) // 2) :]
        closed = self.typed | [1 < len(set(column)) <= len(column) / 3 for column in below.T]
        longest = np.array([max(map(len, column)) for column in below.T])
        is_longer = np.array([len(cell) for cell in self.cells[row]]) > longest
        stands_out = self.typed.any() or is_longer[closed].all()
        return bool(closed.sum() > 1 and self.word[row, closed].all() and stands_out)

    def _holds_units(self, row: int) -> bool:
        """Words such as kg or [m/s] under the names of number columns, and no label beside them."""
        labels = [cell for cell in self.cells[row, self.word[row] & ~self.typed] if cell[0] not in "[("]
        units = self.cells[row, self.word[row] & self.typed]
        # One plain word is likelier a slip in the first row of data.
        return len(units) > 2 if labels else len(units) > 1 or not all(map(str.isalpha, units))
