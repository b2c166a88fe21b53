"""Excel workbooks. They are always read whole."""

import io
import re
import zipfile
import zlib
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta

import polars as pl
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from foldwise.core.columns import Column, Reading, folded
from foldwise.core.errors import FoldwiseError, suggestion, user_error
from foldwise.core.messages import Message
from foldwise.data.files import File, check_unpacked
from foldwise.data.formats.body import Body, Skipped
from foldwise.data.formats.header import SAMPLE_ROWS, find_header
from foldwise.data.source import Loaded, Notice, Source, column_names, corner
from foldwise.data.typing.evidence import gather

MAX_SHEET_CELLS = 100_000_000
_DAY_ZERO = datetime(1899, 12, 31)
_DAMAGE = (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, ValueError)


def read_workbook(file: File, reading: Reading, like: Sequence[Column]) -> Source:
    content = file.whole()
    try:
        if content.startswith(b"PK"):
            _check_size(file.name, content)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheet = _sheet(file.name, book, reading.sheet)
    except FoldwiseError:
        raise
    except _DAMAGE as error:
        raise user_error(
            "damaged-workbook",
            "{name} is not an Excel workbook, or is damaged, cut off or protected by a password. "
            "Save it again from Excel, or unpack it if it is a zip file.",
            name=file.name,
        ) from error
    source = _table(file.name, sheet.to_python(skip_empty_area=False, empty_as_none=True), reading, like)
    if reading.sheet is None and (others := [title for title in book.sheet_names if title != sheet.name]):
        notice = Message(
            "other-sheets",
            "Read the sheet {sheet!r}. For {others:list}, use --sheet.",
            sheet=sheet.name,
            others=others,
        )
        source.notices.insert(0, Notice(notice))
    return source


def _check_size(name: str, content: bytes) -> None:
    """A sheet is laid out as a full rectangle, so one far-off cell can ask for more memory than there is."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_unpacked(name, sum(member.file_size for member in archive.infolist()))
        for member in archive.namelist():
            if "worksheets/" not in member or not member.endswith(".xml"):
                continue
            height, letters, tail = 0, b"A", b""
            with archive.open(member) as sheet:
                while block := sheet.read(1 << 22):
                    # Only cells that hold something: formatting alone takes no room.
                    places = re.findall(rb'c r="([A-Z]+)([0-9]{1,12})"[^>/]*>', tail + block)
                    height = max(height, *(int(row) for _, row in places), 0)
                    letters = max({letters, *(column for column, _ in places)}, key=lambda it: (len(it), it))
                    tail = block[-200:]
            width = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters[:9])))
            if height * width > MAX_SHEET_CELLS:
                raise user_error(
                    "sheet-too-large",
                    "A sheet of {name} spans {rows:,} rows and {columns:,} columns, and the limit is "
                    "{most:,} cells. Clear the cells outside the table, or save it as CSV.",
                    name=name,
                    rows=height,
                    columns=width,
                    most=MAX_SHEET_CELLS,
                )


def _sheet(name: str, book: CalamineWorkbook, wanted: str | None) -> CalamineSheet:
    """The sheet with that name or number, or else the first visible one that holds a table."""

    def load(title: str) -> CalamineSheet:
        return book.get_sheet_by_name(title, load_merged_cells=False)

    titles = book.sheet_names
    if not titles:
        raise user_error("no-sheet", "{name} has no sheet. Save it again from Excel.", name=name)
    if wanted is None:
        visible = (each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible)
        tables = (sheet for sheet in map(load, visible) if sheet.height > 1)
        first = next(tables, None)
        if first and first.width == 1:
            # One column of text ahead of a wider sheet is a cover page.
            first = next((sheet for sheet in tables if sheet.width > 1), first)
        return first or load(titles[0])
    matches = [title for title in titles if folded(title) == folded(wanted)]
    matches += [title for number, title in enumerate(titles, 1) if str(number) == wanted]
    if not matches:
        raise user_error(
            "no-such-sheet",
            "{name} has no sheet {sheet!r}. {hint}",
            name=name,
            sheet=wanted,
            hint=suggestion(wanted, titles),
        )
    return load(matches[0])


def _table(name: str, rows: Sequence[Sequence[object]], reading: Reading, like: Sequence[Column]) -> Source:
    # Empty columns to the left of the table are not counted.
    margin = min(
        (next((at for at, cell in enumerate(row) if cell is not None), len(row)) for row in rows), default=0
    )
    first = [
        [_text(cell) for cell in row[margin:]] for row in rows[: SAMPLE_ROWS + (reading.header_row or 0)]
    ]
    expected = [column.name for column in like]
    header = find_header(name, first, range(1, len(first) + 1), reading.header_row, expected)
    given = header.cells or [""] * len(first[0])
    names, renamed = column_names(given)
    body, skipped, rows = Body(header.cells, bool(like), header.typed), Skipped(), rows[header.body :]
    if any(row.count(None) == len(row) for row in rows) and (
        second := body.second_table([[_text(cell) for cell in row[margin:]] for row in rows])
    ):
        rows, skipped.second_table = rows[: second[0]], header.body + second[1] + 1
    # A format-1 model knows a duration of over a day as a date in 1900.
    dated = {
        folded(each.name)
        for each in like
        if each.kind == "date" or any(level.startswith("1900-") for level in each.levels)
    }
    columns, timed = {}, []
    for place, column in enumerate(names, margin):
        values = [row[place] for row in rows]
        if folded(column) in dated:
            values = [
                _DAY_ZERO + cell if isinstance(cell, timedelta) and cell.days else cell for cell in values
            ]
        kinds = set(map(type, values)) - {type(None)}
        if kinds and kinds <= {int, float}:
            columns[column] = pl.Series(values, dtype=pl.Float64, strict=False)
        else:
            columns[column] = pl.Series([_text(cell) or None for cell in values], dtype=pl.String)
        timed += [column] if timedelta in kinds else []
    [(cells, _)] = body.without_footer([(body.rows(pl.DataFrame(columns), skipped), None)], skipped.rows)
    evidence = gather(cells, reading.missing)
    for column in timed:
        evidence[column].tally["duration"] = cells.height
    unnamed = frozenset(name for name, cell in zip(names, given, strict=True) if not cell.strip())
    notices = [*header.notices, *renamed, *skipped.notices()]
    return Source(
        name,
        evidence,
        [Loaded(cells)],
        notices,
        unnamed=unnamed,
        index=corner(given, names),
        empty_rows=skipped.empty_rows,
    )


def _text(cell: object) -> str:
    """A cell as a text file would hold it. An error such as #NAME? arrives as an empty cell."""
    match cell:
        case None:
            return ""
        case float() if cell.is_integer():
            return str(int(cell))
        case datetime() | time():
            return str(cell).removesuffix("000")
        case date():
            return f"{cell} 00:00:00"
        case timedelta():
            minutes, seconds = divmod(round(abs(cell.total_seconds())), 60)
            return f"{'-' if cell.days < 0 else ''}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return str(cell)
