"""The way in: from whatever the user gave to a typed table."""

import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, chain
from pathlib import Path

import polars as pl

from foldwise.core.columns import Column, Reading
from foldwise.core.errors import FoldwiseError
from foldwise.core.messages import Message
from foldwise.data.files import File, find_files
from foldwise.data.formats import parquet
from foldwise.data.formats.delimited import read_text
from foldwise.data.formats.frames import read_frame
from foldwise.data.formats.workbook import read_workbook
from foldwise.data.source import Loaded, Source
from foldwise.data.table import Part, Table
from foldwise.data.typing.convert import Conversion, convert
from foldwise.data.typing.evidence import merge
from foldwise.data.typing.remarks import suspect_notices
from foldwise.data.typing.rules import decide

# The text, its cells and the typed columns are all held while a file loads.
_MEMORY_PER_BYTE = 4
_DETECT = Reading()


def open_table(
    source: object,
    reading: Reading = _DETECT,
    *,
    memory_limit: int | None = None,
    like: Sequence[Column] = (),
    as_text: Sequence[str] = (),
    fewest_parts: int = 0,
) -> Table:
    """Read and type a table.

    source: a path, a pattern, a folder, "-", a pandas, polars or Arrow table, or a dict of columns.
    memory_limit: in bytes. CSV and Parquet files that would take more are streamed.
    like: a model's columns. Those that are present take its names and types.
    as_text: the columns that `Table.text_batches` will be asked for, listed as for `Table.find_all`.
    fewest_parts: with a `memory_limit`, stream whatever the size, in about this many parts or more.
    """
    codes = chain(reading.missing, *(column.missing for column in like))
    reading = replace(reading, missing=tuple(dict.fromkeys(str(code).strip() for code in codes)))
    files, streamed = [], False
    if isinstance(source, str | os.PathLike):
        files = find_files(os.fspath(source))
        streamed = memory_limit is not None and _should_stream(files, 0 if fewest_parts else memory_limit)
        if memory_limit is not None and streamed and fewest_parts:
            memory_limit = _limit_for_parts(files, memory_limit, fewest_parts)
        sources = [_read(file, reading, like, memory_limit if streamed else None) for file in files]
        whole = sources[0] if len(files) == 1 else _joined(Path(source).name, sources)
    else:
        whole = read_frame(Message("the-table", "the table"), source, reading.missing)
    whole.runs = [run for run in whole.runs if run.n_rows]
    rules, readings, notices = decide(whole, reading, like)
    if not whole.runs or not rules:
        raise FoldwiseError(
            Message(
                "no-rows",
                "There are no rows of data in {table}. Give a table with a header and rows.",
                table=whole.name,
            )
        )
    by_name = {rule.column.name: rule for rule in rules}
    starts = accumulate((run.n_rows for run in whole.runs), initial=0)
    parts = [Part(whole.name, start, run, by_name) for start, run in zip(starts, whole.runs, strict=False)]
    paths = tuple(file.content for file in files if isinstance(file.content, Path))
    table = Table(whole.name, parts, (), paths, streamed, readings, whole.encoding)
    kept = [by_name[name].source for name in dict.fromkeys(table.find_all(as_text))]
    if not streamed:
        parts = [_loaded(parts, rules, kept)]
        for column in parts[0].typed.get_columns() if parts[0].typed is not None else ():
            readings[column.name] = replace(readings[column.name], n_missing=column.null_count())
    wanted = {column.name for column in like} or by_name
    numeric = [rule for rule in rules if rule.column.kind == "number" and not rule.problem]
    if numeric := [rule for rule in numeric if rule.column.name in wanted]:
        notices += suspect_notices(batch for part in parts for batch in part.converted(numeric))
    return replace(table, parts=tuple(parts), notices=(*whole.notices, *notices))


def _format(file: File) -> str:
    """Told by the first bytes, since a name may mislead and standard input has none."""
    start = file.head(8)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise FoldwiseError(
            Message(
                "old-workbook",
                "{name} is an old or password-protected workbook. Save it as .xlsx or CSV.",
                name=file.name,
            )
        )
    if start.startswith(b"PAR1") and (not start[4:].isascii() or min(start[4:], default=0) < 32):
        return "parquet"
    return "workbook" if start.startswith(b"PK\x03\x04") else "text"


def _should_stream(files: Sequence[File], memory_limit: int) -> bool:
    size = 0
    for file in files:
        kind = _format(file)
        if isinstance(file.content, bytes) or kind == "workbook" or (kind == "parquet" and file.packed):
            return False
        if size <= memory_limit:
            size += (
                parquet.loaded_size(file) if kind == "parquet" else _MEMORY_PER_BYTE * file.size(memory_limit)
            )
    return size > memory_limit


def _limit_for_parts(files: Sequence[File], memory_limit: int, n_parts: int) -> int:
    """A part holds a little less than the limit, as text or as numbers."""
    size = sum(
        parquet.loaded_size(file) if _format(file) == "parquet" else file.size(memory_limit * n_parts)
        for file in files
    )
    return min(memory_limit, size // n_parts + 1)


def _read(file: File, reading: Reading, like: Sequence[Column], memory_limit: int | None) -> Source:
    kind = _format(file)
    if kind == "workbook":
        return read_workbook(file, reading, like)
    if kind == "parquet":
        unpacked = File(file.name, file.whole()) if file.packed else file
        return parquet.read_parquet(unpacked, reading, memory_limit)
    return read_text(file, reading, [column.name for column in like], memory_limit)


def _joined(name: str, sources: Sequence[Source]) -> Source:
    first = sources[0]
    whole = replace(first, name=name, evidence={}, runs=[], notices=[])
    for source in sources:
        if odd := sorted(source.evidence.keys() ^ first.evidence.keys()):
            raise FoldwiseError(
                Message(
                    "not-parts",
                    "{first} and {second} are not parts of one table: only one has {names:list}. "
                    "Give one file, or a pattern that matches only the parts.",
                    first=first.name,
                    second=source.name,
                    names=odd,
                )
            )
        merge(whole.evidence, source.evidence)
        whole.runs += source.runs
        whole.notices += [notice for notice in source.notices if notice not in whole.notices]
        whole.decimal = whole.decimal if source.decimal == whole.decimal else None
    return whole


def _loaded(parts: Sequence[Part], rules: Sequence[Conversion], kept: Sequence[str]) -> Part:
    """One part that holds the typed columns, and the cells of the `kept` ones only."""
    frames = [part.cells.frame for part in parts if isinstance(part.cells, Loaded)]
    typed = pl.concat([convert(frame, rules) for frame in frames])
    cells = pl.DataFrame(height=sum(map(len, frames)))
    if kept:
        cells = pl.concat([frame[list(kept)] for frame in frames], how="vertical_relaxed")
    return replace(parts[0], cells=Loaded(cells), typed=typed)
