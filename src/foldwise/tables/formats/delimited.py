"""Text files: CSV and its kin. Loading and streaming read the same blocks in the same way."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import polars as pl

from foldwise.core.columns import Reading
from foldwise.tables import limits
from foldwise.tables.files import File
from foldwise.tables.sniffing.body import Body, dropped_notices
from foldwise.tables.sniffing.layout import find_layout
from foldwise.tables.sniffing.records import Grid
from foldwise.tables.sniffing.separator import ALIGNED_CELL, NONE
from foldwise.tables.sniffing.text import encoding_of, not_text, open_text, read_line, read_lines
from foldwise.tables.source import Cells, Loaded, Source
from foldwise.tables.typing.evidence import Evidence, gather, merge

_LARGEST_BLOCK = 16 << 20


@dataclass(frozen=True)
class TextRun:
    """`n_rows` rows from `position`, a value of the text stream's `tell`, which is on line `line`."""

    file: File
    encoding: str
    grid: Grid
    body: Body
    block_size: int
    position: int
    line: int
    n_rows: int = 0

    def blocks(self, dropped: Counter[str]) -> Iterator[tuple[pl.DataFrame, "TextRun"]]:
        """Each block up to the file's end, with a run that starts at it."""
        name, run = self.file.name, self
        with open_text(self.file, self.encoding) as stream:
            stream.seek(self.position)
            while text := stream.read(self.block_size):
                text += read_line(name, stream)
                if "\0" in text:
                    raise not_text(name)
                cells, line = self.grid.cut(text, read_lines(name, stream), run.line)
                yield self.body.rows(cells, dropped), run
                run = replace(self, position=stream.tell(), line=line)

    def read(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        left = self.n_rows
        for cells, _ in self.blocks(Counter()):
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
    grid, header, block_size = layout.grid, layout.header, _LARGEST_BLOCK
    if memory_limit is not None:
        batch = limits.batch_rows(memory_limit, len(grid.names)) * layout.line_length
        block_size = max(1, min(block_size, batch, memory_limit // 10))
    first = TextRun(
        file, encoding, grid, Body(header, bool(expected)), block_size, layout.position, layout.line
    )
    dropped = Counter[str]()
    evidence = {name: Evidence() for name in grid.names}
    loaded: list[Cells] = []
    runs: list[TextRun] = []
    # A gzip file can only be read from its start, so it stays one run.
    one_run = file.packed
    for number, (cells, start) in enumerate(first.body.without_footer(first.blocks(dropped), dropped)):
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
        [*notices, *layout.notices, *dropped_notices(dropped)],
        decimal="." if grid.separator in (",", NONE, *ALIGNED_CELL) else None,
        unnamed=frozenset(name for place, name in enumerate(grid.names) if not (header and header[place])),
    )
