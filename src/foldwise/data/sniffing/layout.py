"""Find the table in a text file's first lines."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import mode
from typing import TextIO

from foldwise.core.columns import Reading
from foldwise.core.messages import Message
from foldwise.data import limits
from foldwise.data.sniffing.body import Body
from foldwise.data.sniffing.header import SAMPLE_ROWS, Row, find_header, is_filled
from foldwise.data.sniffing.records import RowShape, records
from foldwise.data.sniffing.separator import find_separator, named_separator
from foldwise.data.sniffing.text import SAMPLE_BYTES, read_lines, refuse_other_formats
from foldwise.data.source import Notice, column_names


@dataclass(frozen=True)
class TextLayout:
    grid: RowShape
    body: Body
    # Where the data starts: a value of the stream's `tell`, and its line.
    position: int
    line: int
    line_length: int
    notices: list[Notice]


def find_layout(name: str, stream: TextIO, reading: Reading, expected: Collection[str]) -> TextLayout:
    above = max((reading.header_row or 1) - 1, 0)
    sample = _first_lines(read_lines(name, stream), above)
    refuse_other_formats(name, "".join(sample))
    # Excel reads, and some programs write, the separator on a line of its own.
    stated = re.fullmatch(r'"?sep=(.)"?\n', sample[0]) if sample else None
    given = reading.separator or (stated[1] if stated else None)
    separator = named_separator(given) if given else find_separator("".join(sample[above:]), expected)
    stream.seek(0)
    lines, rows, last = [], [], 0
    for first, last, row in records(name, read_lines(name, stream), separator, 1):
        limits.check_width(name, len(row))
        lines.append(first)
        rows.append([] if stated and first == 1 else row)
        if last >= len(sample):
            break
    lines.append(last + 1)
    header = find_header(name, rows, lines, reading.header_row, expected)
    below = rows[header.body :]
    end, _ = Body(header.cells, False, header.typed).second_table(below) or (None, None)
    is_quoted = all(text.startswith('"') for text in sample[lines[header.body] - 1 :] if text.strip())
    cells, required, notices = _shape(
        header.cells, list(filter(is_filled, below[:end])), separator, is_quoted
    )
    names, renamed = column_names(cells)
    return TextLayout(
        RowShape(name, separator, tuple(names), required),
        Body(tuple(cells) if header.cells else None, bool(expected), header.typed),
        _position(name, stream, lines[header.body]),
        lines[header.body],
        sum(map(len, sample)) // len(sample),
        [*header.notices, *notices, *renamed],
    )


def _first_lines(lines: Iterator[str], above: int) -> list[str]:
    """The lines `above` the header and a sample after them: fewer when they are long, more when blank."""
    sample = list(islice(lines, min(above, SAMPLE_BYTES)))
    size = filled = 0
    for line in lines:
        sample.append(line)
        size, filled = size + len(line), filled + bool(line.strip(" \t\n,;|"))
        if (
            filled >= SAMPLE_ROWS
            or (size > 200_000 and filled > 10)
            or (size > SAMPLE_BYTES and len(sample) > 2)
        ):
            break
    return sample


def _position(name: str, stream: TextIO, line: int) -> int:
    stream.seek(0)
    if stream.read(1) != "\ufeff":
        stream.seek(0)
    for _ in islice(read_lines(name, stream), line - 1):
        pass
    return stream.tell()


def _shape(
    header: Row | None, body: Sequence[Row], separator: str, is_quoted: bool
) -> tuple[list[str], int, list[Notice]]:
    """A header cell for each column, and how many cells a row must have.

    is_quoted: whether each row starts with a quote.
    """

    def reach(row: Row) -> int:
        return max((place for place, cell in enumerate(row, 1) if cell.strip()), default=0)

    usual = mode(map(len, body)) if body else 0
    if header is None:
        return [""] * usual, max(reach(row[:usual]) for row in body), []
    cells, labels = [cell.strip() for cell in header], [row[0] for row in body]
    one_more = all(len(row) == len(cells) + 1 for row in body) and any(row[-1].strip() for row in body)
    # With commas, an unquoted decimal comma would look the same, unless the labels count the rows,
    # or are numbers in quotes as R writes them.
    counted = labels in ([str(row + start) for row in range(len(body))] for start in (0, 1))
    counted = counted or (is_quoted and all(map(str.isdecimal, labels)))
    if one_more and len(set(labels)) == len(labels) > 1 and (separator != "," or counted):
        notice = Notice(
            Message(
                "row-labels",
                "The header is one name short, so the first column was read as row labels, column_1.",
            )
        )
        return ["", *cells], usual, [notice]
    width = max([reach(cells), *map(len, body)])
    return cells[:width], max(reach(cells), min(len(cells), max(map(reach, body), default=0))), []
