"""Text files: CSV and its kin. Loading and streaming read the same blocks in the same way."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from statistics import mode
from typing import TextIO

import polars as pl

from foldwise.core.columns import Reading
from foldwise.core.messages import Message
from foldwise.data.files import File
from foldwise.data.formats.body import HEADING_ROWS, Body, Skipped
from foldwise.data.formats.header import SAMPLE_ROWS, Row, find_header, is_filled
from foldwise.data.formats.records import (
    ALIGNED_CELL,
    NONE,
    RowShape,
    find_separator,
    named_separator,
    records,
)
from foldwise.data.formats.text import (
    SAMPLE_BYTES,
    encoding_of,
    not_text,
    open_text,
    read_line,
    read_lines,
    refuse_other_formats,
)
from foldwise.data.source import (
    BATCHES_PER_PART,
    Cells,
    Loaded,
    Notice,
    Source,
    batch_rows,
    check_width,
    column_names,
    corner,
)
from foldwise.data.typing.evidence import CellEvidence, gather, merge

_LARGEST_BLOCK = 16 << 20
_MOST_LINES_ADDED = 100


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
        check_width(name, len(row))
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


@dataclass(frozen=True)
class TextRun:
    """`n_rows` rows from `position`, a value of the text stream's `tell`, which is on line `line`."""

    file: File
    encoding: str
    grid: RowShape
    body: Body
    block_size: int
    position: int
    line: int
    n_rows: int = 0

    def blocks(self, skipped: Skipped) -> Iterator[tuple[pl.DataFrame, "TextRun"]]:
        """Each block up to the table's end, with a run that starts at it."""
        name, run = self.file.name, self
        with open_text(self.file, self.encoding) as stream:
            stream.seek(self.position)
            while text := stream.read(self.block_size):
                text += self._rest_of_block(text, stream)
                if "\0" in text:
                    raise not_text(name)
                cells, line, has_ended = self.grid.cut(text, read_lines(name, stream), run.line, self.body)
                yield self.body.rows(cells, skipped), run
                if has_ended:
                    skipped.second_table = line
                    return
                run = replace(self, position=stream.tell(), line=line)

    def _rest_of_block(self, text: str, stream: TextIO) -> str:
        """The rest of the last line, and more if a blank line would be parted from a header below it."""
        *lines, started = text.rsplit("\n", HEADING_ROWS)[-HEADING_ROWS:]
        rest = [read_line(self.file.name, stream)]
        lines.append(started + rest[0])
        while self.body.typed and rest[-1] and len(rest) < _MOST_LINES_ADDED:
            if all(line.strip(" \t\n,;|") for line in lines[-HEADING_ROWS:]):
                break
            rest.append(read_line(self.file.name, stream))
            lines.append(rest[-1])
        return "".join(rest)

    def read(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        left = self.n_rows
        for cells, _ in self.blocks(Skipped()):
            if cells.height:
                yield from Loaded(cells.head(left)).read(names)
            left -= cells.height
            if left <= 0:
                return
        raise self.file.changed()


def read_text(file: File, reading: Reading, expected: Collection[str], memory_limit: int | None) -> Source:
    """Stream the file if there is a `memory_limit`, and otherwise load it."""
    if memory_limit is None:
        file = File(file.name, file.whole())
    encoding, notices = (
        (reading.encoding, []) if reading.encoding else encoding_of(file, memory_limit is None)
    )
    with open_text(file, encoding) as stream:
        layout = find_layout(file.name, stream, reading, expected)
    grid, header, block_size = layout.grid, layout.body.header, _LARGEST_BLOCK
    if memory_limit is not None:
        batch = batch_rows(memory_limit, len(grid.names)) * layout.line_length
        block_size = max(1, min(block_size, batch, memory_limit // 10))
    first = TextRun(file, encoding, grid, layout.body, block_size, layout.position, layout.line)
    skipped = Skipped()
    evidence = {name: CellEvidence() for name in grid.names}
    loaded: list[Cells] = []
    runs: list[TextRun] = []
    # A gzip file can only be read from its start, so it stays one run.
    one_run = file.packed
    for number, (cells, start) in enumerate(first.body.without_footer(first.blocks(skipped), skipped.rows)):
        merge(evidence, gather(cells, reading.missing))
        if memory_limit is None:
            loaded.append(Loaded(cells))
        elif not runs or (number % BATCHES_PER_PART == 0 and not one_run):
            runs.append(replace(start, n_rows=cells.height))
        else:
            runs[-1] = replace(runs[-1], n_rows=runs[-1].n_rows + cells.height)
    return Source(
        file.name,
        evidence,
        [*loaded, *runs],
        [*notices, *layout.notices, *skipped.notices()],
        decimal="." if grid.separator in (",", NONE, *ALIGNED_CELL) else None,
        unnamed=frozenset(name for place, name in enumerate(grid.names) if not (header and header[place])),
        index=corner(header, grid.names),
        encoding=encoding if notices else None,
        empty_rows=skipped.empty_rows,
    )
