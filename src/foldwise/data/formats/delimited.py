"""Text files: CSV and its kin. Loading and streaming read the same blocks in the same way."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TextIO

import polars as pl

from foldwise.core.columns import Reading
from foldwise.data import limits
from foldwise.data.files import File
from foldwise.data.sniffing.body import HEADING_ROWS, Body, Skipped
from foldwise.data.sniffing.layout import find_layout
from foldwise.data.sniffing.records import RowShape
from foldwise.data.sniffing.separator import ALIGNED_CELL, NONE
from foldwise.data.sniffing.text import encoding_of, not_text, open_text, read_line, read_lines
from foldwise.data.source import Cells, Loaded, Source, corner
from foldwise.data.typing.evidence import CellEvidence, gather, merge

_LARGEST_BLOCK = 16 << 20
_MOST_LINES_ADDED = 100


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
                yield self.body.rows(cells, skipped.rows), run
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
        batch = limits.batch_rows(memory_limit, len(grid.names)) * layout.line_length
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
        elif not runs or (number % limits.BATCHES_PER_PART == 0 and not one_run):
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
    )
