"""Find the lines that make up a text file's table, and what parts their cells."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence

import polars as pl

from foldwise.core.columns import folded
from foldwise.core.errors import FoldwiseError
from foldwise.core.messages import Message
from foldwise.data.typing.evidence import tag_cells

# Columns aligned by any run of white space, or by wider gaps when cells hold single spaces.
SPACES, GAPS = "spaces", "gaps"
# For a file of one column: a character that text does not hold.
NONE = "\x1f"
ALIGNED_CELL = {
    SPACES: re.compile(r'"(?:[^"]|"")*"(?!\S)|[^ \t\n]+'),
    GAPS: re.compile(r'"(?:[^"]|"")*"(?! ?\S)|[^ \t\n]+(?: [^ \t\n]+)*'),
}
# In order of preference: a comma is the likeliest to be part of a cell.
_SEPARATORS = "\t;|,"
_QUOTED = re.compile(r'(?<![^\s,;|])"(?:[^"]|"")*+"')
_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": SPACES, " ": SPACES}


def named_separator(given: str) -> str:
    separator = _NAMES.get(given.lower(), given)
    if separator != SPACES and (len(separator) != 1 or separator in '"\r\n\0' or not separator.isascii()):
        raise FoldwiseError(
            Message(
                "bad-separator",
                "--separator cannot be {given!r}. Give one character, 'tab' or 'space'.",
                given=given,
            )
        )
    return separator


def _agreeing(counts: Sequence[int]) -> list[int]:
    """The lines that share the commonest count above zero; the larger count wins a tie."""
    tally = Counter(count for count in counts if count > 0)
    usual = max(tally, key=lambda count: (tally[count], count), default=-1)
    return [line for line, count in enumerate(counts) if count == usual]


def find_separator(text: str, expected: Collection[str]) -> str:
    """`expected` holds the names that a model looks for. One of them alone is a whole header."""
    lines = [line for line in _QUOTED.sub('""', text).split("\n") if line.strip()]
    if not lines or folded(lines[0]) in map(folded, expected) or _is_one_column(lines):
        return NONE
    table = max((_agreeing([line.count(mark) for line in lines]) for mark in _SEPARATORS), key=len)
    if aligned := _alignment(lines, table):
        return aligned
    below_notes = len(table) > 1 and table[0] + len(table) == len(lines)
    if not any(mark in lines[0] for mark in _SEPARATORS) and len(table) * 2 < len(lines) and not below_notes:
        return NONE
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    sample = "\n".join(re.sub(f"[^{_SEPARATORS}]+", "", lines[line]) for line in table[:10] + table[-10:])
    try:
        return sniffer.sniff(sample, _SEPARATORS).delimiter
    except csv.Error:
        return NONE


def _is_one_column(lines: list[str]) -> bool:
    """One name above cells such as 1,5 or 1 234, which only seem to hold a separator."""
    if any(mark in lines[0] for mark in _SEPARATORS) or len(ALIGNED_CELL[GAPS].findall(lines[0])) > 1:
        return False
    cells = [line.strip() for line in lines[1:]]
    spaced = " " in lines[0].strip() and all(" " in cell for cell in cells)
    return not spaced and not tag_cells(pl.Series(cells, dtype=pl.String))["word"].any()


def _alignment(lines: list[str], table: list[int]) -> str | None:
    """SPACES or GAPS, if white space explains more lines than the best separator, which explains `table`."""
    if len(table) == len(lines):
        return None
    if sum(bool(re.search(r"[;|]|\D,|,\D", lines[line])) for line in table) * 2 > len(lines):
        return None
    cells = {way: [pattern.findall(line) for line in lines] for way, pattern in ALIGNED_CELL.items()}
    agreeing = {way: _agreeing([len(row) - 1 for row in rows]) for way, rows in cells.items()}
    way = max(agreeing, key=lambda way: len(agreeing[way]))
    if len(agreeing[way]) <= max(len(table), (len(lines) - 1) / 2):
        return None
    row = cells[way][agreeing[way][-1]]
    if len(table) * 2 > len(lines) and lines[table[-1]].count("\t") + 1 >= len(row):
        return None
    # Single spaces between words alone are a column of text, such as people's names.
    has_value = '""' in row or tag_cells(pl.Series(row))["number"].any()
    return way if has_value or len(agreeing[GAPS]) * 2 > len(lines) else None
