"""Find the header among a file's first rows, below any title or band."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_high

import numpy as np
import polars as pl

from foldwise.core.arrays import Bools
from foldwise.core.columns import folded
from foldwise.core.errors import FoldwiseError, plural
from foldwise.tables.evidence import tag_cells
from foldwise.tables.source import Notice

Row = Sequence[str]
# So many columns tell a header from data as well as thousands do.
_COLUMNS_SEEN = 200


@dataclass(frozen=True)
class Header:
    """`cells` is None when there is no header. `body` is the position of the first row after it."""

    cells: Row | None
    body: int
    notices: tuple[Notice, ...] = ()


def find_header(
    name: str, rows: Sequence[Row], lines: Sequence[int], header_row: int | None, expected: Collection[str]
) -> Header:
    """`lines` numbers the `rows`, and `expected` holds the names that a model looks for."""
    filled = [position for position, row in enumerate(rows) if any(map(str.strip, row))]
    if not filled:
        raise FoldwiseError(f"{name} is empty. Give a file with a header and some rows.")
    if header_row == 0:
        return Header(None, filled[0])
    if header_row is not None:
        for position in filled:
            if lines[position] == header_row:
                return Header(rows[position], position + 1)
        raise FoldwiseError(f"{name} has no header on line {header_row}. Check --header-row.")
    first, is_header = _locate(rows, filled, expected)
    notices = []
    if skipped := filled.index(first):
        notices.append(
            f"Skipped {plural(skipped, 'line')} above the table, which starts on line {lines[first]}. "
            "If that is wrong, use --header-row."
        )
    if not is_header and "column_" not in "".join(expected):
        notices.append(
            "Found no header, so the columns are named column_1, column_2 and so on. "
            f"If line {lines[first]} is one, use --header-row {lines[first]}."
        )
    elif is_header and not expected and sum(map(_is_whole, rows[first])) * 2 >= len(rows[first]):
        notices.append(f"Took line {lines[first]} as the header. If it is data, use --header-row 0.")
    return Header(rows[first] if is_header else None, first + is_header, tuple(map(Notice, notices)))


def _locate(rows: Sequence[Row], filled: list[int], expected: Collection[str]) -> tuple[int, bool]:
    """Where the table starts, and whether it does so with a header."""
    wanted = set(map(folded, expected))
    if wanted:
        hits = [len(wanted.intersection(map(folded, rows[position]))) for position in filled]
        if max(hits) * 2 > len(wanted):
            return filled[hits.index(max(hits))], True
    width = min(max(len(rows[position]) for position in filled), _COLUMNS_SEEN)
    padded = [[*rows[position][:width], *[""] * (width - len(rows[position]))] for position in filled]
    cells = np.array([[cell.strip() for cell in row] for row in padded], dtype=object)
    cells = cells[:, (cells != "").any(axis=0)]
    if not cells.size:
        return filled[0], True
    counts = (cells != "").sum(axis=1)
    # A blank corner is the mark of a header above row labels.
    reach = counts + ((cells[:, 0] == "") & (cells[:, -1] != ""))
    full = np.flatnonzero(reach * 2 > median_high(counts[len(counts) // 2 :].tolist()))
    cells, positions = cells[full], [filled[row] for row in full]
    value, word = _values_and_words(cells)
    if (
        wanted
        and all(name.startswith("column_") and name[7:].isdigit() for name in wanted)
        and len(cells) == 1
    ):
        return positions[0], False
    if len(cells) == 1:
        return positions[0], not value.any()
    lower = slice(len(cells) // 2, None)
    typed = value[lower].sum(axis=0) > 4 * word[lower].sum(axis=0)
    top = 0
    while _gives_way(top, cells, value, word, typed, positions):
        top += 1
    if word[top, typed].any() or _counts_up(cells[top:, typed]):
        return positions[top], True
    # Among words alone, a header is the row whose cells never come again.
    recurring = (cells[top + 1 :] == cells[top]).any(axis=0) & (cells[top] != "")
    repeated = (cells[top + 1 :] == cells[top]).all(axis=1).any() and not recurring.size > 1
    is_data = value[top, typed].any() or recurring.sum() * 2 > len(recurring) or repeated
    return positions[top], not is_data


def _values_and_words(cells: np.ndarray) -> tuple[Bools, Bools]:
    """Which cells hold a number or a date, and which a word. Missing cells hold neither."""
    text = pl.Series(cells.ravel().tolist(), dtype=pl.String)
    tags = tag_cells(text)
    value = (tags["number"] | tags["date"] | text.cast(pl.Float64, strict=False).is_infinite()).fill_null(
        False
    )
    return value.to_numpy().reshape(cells.shape), (tags["word"] & ~value).to_numpy().reshape(cells.shape)


def _gives_way(
    top: int, cells: np.ndarray, value: Bools, word: Bools, typed: Bools, positions: Sequence[int]
) -> bool:
    """Whether row `top` is a band or a note, because a better header follows it before the data does."""

    def names(row: int) -> int:
        return len(set(cells[row]) - {""})

    for row in range(top + 1, min(top + 12, len(cells) // 2 + 1, len(cells) - 1)):
        set_apart = positions[row] - positions[top] > row - top
        if typed.any():
            is_header = word[row, typed].any() and not value[row].any()
            fuller = (cells[row] != "").sum() > (cells[top] != "").sum()
            if is_header and value[row + 1, typed].any() and row == top + 1 and names(row) > names(top):
                return True
            # Notes further up count only if they cannot be the header of the rows in between.
            if (
                is_header
                and word[row, typed].all()
                and (fuller or (set_apart and names(row) >= names(top) > 1))
            ):
                return set(cells[row]) != set(cells[top])
    return False


def _is_whole(cell: str) -> bool:
    return cell.isascii() and cell.isdigit() and len(cell) < 10


def _counts_up(cells: np.ndarray) -> bool:
    """Whether the first row alone numbers its columns, by years or as 0, 1, 2."""

    def counts(row: Row) -> bool:
        if len(row) < 2 or not all(map(_is_whole, row)):
            return False
        start = int(row[0])
        known_start = 1900 <= start <= 2100 or (start == 0 and len(row) > 2) or (start == 1 and len(row) > 4)
        return known_start and all(int(right) - int(left) == 1 for left, right in pairwise(row))

    return counts(cells[0]) and not any(map(counts, cells[1:]))
