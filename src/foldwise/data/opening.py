"""The way in: from whatever the user gave to a typed table."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import accumulate, chain
from pathlib import Path

import polars as pl

from foldwise.core.columns import Column, Reading
from foldwise.core.errors import user_error
from foldwise.core.messages import Message
from foldwise.data.files import File, find_files
from foldwise.data.formats import parquet, statistical
from foldwise.data.formats.delimited import read_text
from foldwise.data.formats.frames import read_frame
from foldwise.data.formats.workbook import read_workbook
from foldwise.data.source import Loaded, Notice, Source, match_names
from foldwise.data.table import Part, Table
from foldwise.data.typing.convert import Conversion, convert
from foldwise.data.typing.evidence import merge
from foldwise.data.typing.missing import as_gaps, find_codes
from foldwise.data.typing.remarks import Remarks, about_codes, absurd_cell
from foldwise.data.typing.rules import decide

# The text, its cells and the typed columns are all held while a file loads.
_MEMORY_PER_BYTE = 4
# An ARFF file may open with pages of comments.
_FORMAT_BYTES = 1 << 18
_ROWS_SEEN, _CELLS_SEEN = 100_000, 2_000_000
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
        raise user_error(
            "no-rows",
            "There are no rows of data in {table}. Give a table with a header and rows.",
            table=whole.name,
        )
    by_name = {rule.column.name: rule for rule in rules}
    starts = accumulate((run.n_rows for run in whole.runs), initial=0)
    empty_rows = tuple(whole.empty_rows)
    parts = [
        Part(whole.name, start, run, by_name, empty_rows)
        for start, run in zip(starts, whole.runs, strict=False)
    ]
    paths = tuple(file.content for file in files if isinstance(file.content, Path))
    table = Table(whole.name, parts, (), paths, streamed, readings, whole.encoding)
    kept = [by_name[name].source for name in dict.fromkeys(table.find_all(as_text))]
    if not streamed:
        parts = [_loaded(parts, rules, kept)]
    numeric = [rule for rule in rules if rule.column.kind == "number" and not rule.problem]
    if like:
        wanted = {column.name for column in like}
        numeric = [rule for rule in numeric if rule.column.name in wanted]
    if numeric:
        stated = {name for name, each in readings.items() if each.stated}
        coded, said = _with_codes(numeric, parts, reading.roles, stated, is_learning=not like)
        parts, notices = [replace(part, rules=by_name | coded) for part in parts], notices + said
    for values in parts[0].typed.get_columns() if parts[0].typed is not None else ():
        n_missing = as_gaps(values, parts[0].rules[values.name].column.codes).null_count()
        readings[values.name] = replace(readings[values.name], n_missing=n_missing)
    return replace(table, parts=tuple(parts), notices=(*whole.notices, *notices))


def _with_codes(
    rules: Sequence[Conversion],
    parts: Sequence[Part],
    roles: Sequence[str],
    stated: Collection[str],
    is_learning: bool,
) -> tuple[dict[str, Conversion], list[Notice]]:
    """The rules of the columns that have missing codes, and notices on these and on absurd cells.

    Codes are sought in the first rows, so that a streamed file needs no pass for them. A model's are fixed.
    """
    n_rows, seen = min(_ROWS_SEEN, _CELLS_SEEN // len(rules)), list[pl.DataFrame]()
    for batch in (batch for part in parts for batch in part.converted(rules)):
        seen.append(batch)
        if sum(map(len, seen)) >= n_rows:
            break
    columns = {
        rule.column.name: as_gaps(values, rule.column.codes)
        for rule, values in zip(rules, pl.concat(seen).get_columns(), strict=True)
    }
    # A duration of 99 seconds, or 999 kg, was not typed as a code.
    plain = {rule.column.name for rule in rules if not rule.column.unit} - set(stated)
    evident, doubtful = find_codes(
        {name: columns[name].head(n_rows).to_numpy() for name in columns if name in plain}
    )
    with_role = set(match_names(roles, columns).values())
    coded, gathered, notices = {}, Remarks(), list[Notice]()
    for rule in rules:
        name = rule.column.name
        codes, others = evident.get(name, []), doubtful.get(name, [])
        if codes and is_learning:
            column = replace(rule.column, codes=tuple(codes), codes_are_gaps=name in with_role)
            coded[name] = replace(rule, column=column)
            gathered.said += about_codes(name, codes, others)
        else:
            gathered.said += about_codes(name, [], codes + others)
        notices += absurd_cell(as_gaps(columns[name], codes + others))
    return coded, notices + gathered.notices()


def _format(file: File) -> str:
    """Told by the first bytes, since a name may mislead and standard input has none."""
    start = file.head(_FORMAT_BYTES)
    if kind := statistical.format_of(start):
        return kind
    start = start[:8]
    if start.startswith(b"PAR1") and (not start[4:].isascii() or min(start[4:], default=0) < 32):
        return "parquet"
    return "workbook" if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")) else "text"


def _should_stream(files: Sequence[File], memory_limit: int) -> bool:
    size = 0
    for file in files:
        kind = _format(file)
        if (
            isinstance(file.content, bytes)
            or kind not in ("text", "parquet")
            or (kind == "parquet" and file.packed)
        ):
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
    if kind != "text":
        return statistical.read_statistical(file, kind, reading, like)
    return read_text(file, reading, [column.name for column in like], memory_limit)


def _joined(name: str, sources: Sequence[Source]) -> Source:
    first = sources[0]
    whole = replace(first, name=name, evidence={}, runs=[], notices=[], empty_rows=[])
    for source in sources:
        if odd := sorted(source.evidence.keys() ^ first.evidence.keys()):
            raise user_error(
                "not-parts",
                "{first} and {second} are not parts of one table: only one has {names:list}. "
                "Give one file, or a pattern that matches only the parts.",
                first=first.name,
                second=source.name,
                names=odd,
            )
        merge(whole.evidence, source.evidence)
        above, n_rows = (sum(run.n_rows for run in each.runs) for each in (whole, source))
        # `predict` drops the empty rows that end a file, unless there is just one.
        last = n_rows if source.empty_rows.count(n_rows) == 1 else n_rows - 1
        whole.empty_rows += [above + row for row in source.empty_rows if row <= last]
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
