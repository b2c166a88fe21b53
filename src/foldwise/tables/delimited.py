"""Text files: CSV and its kin. Loading and streaming read the same blocks in the same way."""

import io
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from statistics import mode
from typing import TextIO

import polars as pl
from charset_normalizer import from_bytes

from foldwise.core.columns import Reading
from foldwise.core.errors import FoldwiseError
from foldwise.tables import limits
from foldwise.tables.body import data_rows, dropped_notices
from foldwise.tables.evidence import Evidence, gather, merge
from foldwise.tables.files import File
from foldwise.tables.header import Row, find_header
from foldwise.tables.records import Grid, records
from foldwise.tables.separator import ALIGNED_CELL, NONE, find_separator, named_separator
from foldwise.tables.source import Cells, Loaded, Notice, Source, column_names

_SAMPLE_BYTES = 4 << 20
_SAMPLE_LINES = 100
_LOADING_BLOCK = 16 << 20


@contextmanager
def _open_text(file: File, encoding: str) -> Iterator[TextIO]:
    with file.open() as stream:
        try:
            yield io.TextIOWrapper(stream, encoding)
        except UnicodeError as error:
            raise FoldwiseError(
                f"{file.name} holds bytes that are not {encoding} text. Name its encoding with --encoding, "
                "or copy the file again if it is cut off."
            ) from error
        except LookupError as error:
            if type(error) is not LookupError:
                raise
            raise FoldwiseError(f"There is no encoding {encoding!r}. Try utf-8, cp1252 or cp949.") from error


def _not_text(name: str) -> FoldwiseError:
    return FoldwiseError(
        f"{name} is not a text table, an .xlsx workbook or a Parquet file. "
        "Save it as one of these, or name its encoding with --encoding."
    )


def _encoding(name: str, content: bytes) -> str:
    match = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp949", "cp1252"]).best()
    if match is None:
        raise _not_text(name)
    return match.encoding


def _line(name: str, stream: TextIO) -> str:
    line = stream.readline(limits.MAX_LINE)
    if "\0" in line:
        raise _not_text(name)
    if len(line) == limits.MAX_LINE:
        raise FoldwiseError(
            f"{name} has a line of over {limits.MAX_LINE:,} characters. Give each row a line of its own."
        )
    return line


def _lines(name: str, stream: TextIO) -> Iterator[str]:
    """Unlike iterating over the stream, this leaves `tell` working."""
    return (line.removeprefix("\ufeff") for line in iter(partial(_line, name, stream), ""))


@dataclass(frozen=True)
class TextRun:
    """`n_rows` rows from `position`, a value of the text stream's `tell`, which is on line `line`."""

    file: File
    encoding: str
    grid: Grid
    header: Row | None
    block_size: int
    position: int
    line: int
    n_rows: int = 0

    def blocks(self, dropped: Counter[str]) -> Iterator[tuple[pl.DataFrame, "TextRun"]]:
        """Each block up to the file's end, with a run that starts at it."""
        with _open_text(self.file, self.encoding) as stream:
            stream.seek(self.position)
            run = self
            while text := stream.read(self.block_size):
                text += _line(self.file.name, stream)
                if "\0" in text:
                    raise _not_text(self.file.name)
                cells, line = self.grid.cut(text, _lines(self.file.name, stream), run.line)
                yield data_rows(cells, self.header, dropped), run
                run = replace(self, position=stream.tell(), line=line)

    def read(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        left = self.n_rows
        for cells, _ in self.blocks(Counter()):
            left -= cells.height
            if left < 0:
                break
            if cells.height:
                yield cells[list(names)] if names else pl.DataFrame(height=cells.height)
            if left == 0:
                return
        raise FoldwiseError(
            f"{self.file.name} changed while it was being read. Run again once it is complete."
        )


def read_text(file: File, reading: Reading, expected: Collection[str], memory_limit: int | None) -> Source:
    """Stream the file if there is a `memory_limit`, and otherwise load it."""
    if memory_limit is None:
        file = File(file.name, content := file.whole())
    elif len(content := file.head(_SAMPLE_BYTES)) == _SAMPLE_BYTES:
        # End on a whole character; in UTF-16 a zero byte follows the line feed.
        content = re.sub(rb"(?s)\A(.*[\r\n]\0?).+", rb"\1", content)
    run, notices = _locate(
        file, reading.encoding or _encoding(file.name, content), reading, expected, memory_limit
    )
    dropped = Counter[str]()
    evidence: dict[str, Evidence] = {name: Evidence() for name in run.grid.names}
    runs: list[Cells] = []
    starts: list[TextRun] = []
    # A gzip file can only be read from its start, so it stays one run.
    one_run = file.packed
    for number, (cells, start) in enumerate(run.blocks(dropped)):
        merge(evidence, gather(cells, reading.missing))
        if memory_limit is None:
            runs.append(Loaded(cells))
        elif not starts or (number % limits.BATCHES_PER_PART == 0 and not one_run):
            starts.append(replace(start, n_rows=cells.height))
        else:
            starts[-1] = replace(starts[-1], n_rows=starts[-1].n_rows + cells.height)
    names = run.grid.names
    return Source(
        file.name,
        evidence,
        [*runs, *starts],
        notices + dropped_notices(dropped),
        decimal="." if run.grid.separator in (",", NONE, *ALIGNED_CELL) else None,
        unnamed=frozenset(name for place, name in enumerate(names) if not (run.header and run.header[place])),
    )


def _locate(
    file: File, encoding: str, reading: Reading, expected: Collection[str], memory_limit: int | None
) -> tuple[TextRun, list[Notice]]:
    """Find the table in the file's first lines. The run starts at its first row of data."""
    name, n_lines = file.name, _SAMPLE_LINES + (reading.header_row or 0)
    with _open_text(file, encoding) as stream:
        sample = _head(_lines(name, stream), n_lines)
        # Excel reads, and some programs write, the separator on a line of its own.
        stated = re.fullmatch(r'"?sep=(.)"?\n', sample[0]) if sample else None
        given = reading.separator or (stated[1] if stated else None)
        above = max((reading.header_row or 1) - 1, 0)
        separator = named_separator(given) if given else find_separator("".join(sample[above:]))
        if sample and len(separator) == 1:
            limits.check_width(name, max(line.count(separator) for line in sample) + 1)
        stream.seek(0)
        lines, rows = [], []
        for first, last, row in records(name, _lines(name, stream), separator, 1):
            lines.append(first)
            rows.append([] if stated and first == 1 else row)
            if last >= len(sample):
                lines.append(last + 1)
                break
        header = find_header(name, rows, lines, reading.header_row, expected)
        cells, required, notices = _shape(header.cells, rows[header.body :], separator)
        limits.check_width(name, len(cells))
        names, renamed = column_names(cells)
        stream.seek(0)
        for _ in islice(_lines(name, stream), lines[header.body] - 1):
            pass
        position = stream.tell()
        if lines[header.body] == 1 and stream.read(1) == "\ufeff":
            position = stream.tell()
    block_size = _LOADING_BLOCK
    if memory_limit is not None:
        line_length = sum(map(len, sample)) // len(sample)
        block_size = max(
            1, min(limits.batch_rows(memory_limit, len(names)) * line_length, memory_limit // 10)
        )
    grid = Grid(name, separator, tuple(names), required)
    named = tuple(cells) if header.cells else None
    run = TextRun(file, encoding, grid, named, block_size, position, lines[header.body])
    return run, [*header.notices, *notices, *renamed]


def _head(lines: Iterator[str], most: int) -> list[str]:
    """The first lines: fewer when they are long, and more when they are blank."""
    sample: list[str] = []
    size = filled = 0
    for line in lines:
        sample.append(line)
        size, filled = size + len(line), filled + bool(line.strip())
        if filled >= most or size > _SAMPLE_BYTES or (size > 200_000 and filled > most - _SAMPLE_LINES + 10):
            break
    return sample


def _shape(header: Row | None, body: Sequence[Row], separator: str) -> tuple[list[str], int, list[Notice]]:
    """A header cell for each column, and how many cells a row must have."""
    body = [row for row in body if any(map(str.strip, row))]
    usual = mode(map(len, body)) if body else 0
    if header is None:
        used = max(place for row in body for place, cell in enumerate(row[:usual], 1) if cell.strip())
        return [""] * usual, used, []
    cells = [cell.strip() for cell in header]
    labels = [row[0] for row in body]
    one_more = (
        body and all(len(row) == len(cells) + 1 for row in body) and any(row[-1].strip() for row in body)
    )
    # With commas, an unquoted decimal comma would look the same, unless the labels count the rows.
    counted = labels in ([str(row + start) for row in range(len(body))] for start in (0, 1))
    if one_more and len(set(labels)) == len(labels) > 1 and (separator != "," or counted):
        notice = Notice("The header is one name short, so the first column was read as row labels, column_1.")
        return ["", *cells], usual, [notice]
    return cells, max(place for place, cell in enumerate(cells, 1) if cell), []
