"""Excel workbooks. They are always read whole."""

import io
import re
import zipfile
import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Literal

import fastexcel
import polars as pl

from foldwise.core.columns import Column, Reading, folded
from foldwise.core.errors import FoldwiseError, suggestion
from foldwise.core.messages import Message
from foldwise.data import limits
from foldwise.data.files import File
from foldwise.data.sniffing.body import Body, Skipped
from foldwise.data.sniffing.header import SAMPLE_ROWS, find_header
from foldwise.data.source import Loaded, Notice, Source, column_names, corner
from foldwise.data.typing.evidence import gather

_Dtype = Literal["float", "duration"] | None
_Load = Callable[[Collection[str], _Dtype], pl.DataFrame]
# Excel keeps a time of day as a moment on this day.
_DAY_ZERO = "1899-12-31 "
_DAMAGE = (
    fastexcel.FastExcelError,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    OSError,
    ValueError,
)


def read_workbook(file: File, reading: Reading, like: Sequence[Column]) -> Source:
    content = file.whole()
    try:
        _check_size(file.name, content)
        try:
            return _read(file.name, fastexcel.read_excel(content), reading, like)
        except (fastexcel.CalamineError, fastexcel.CalamineCellError):
            return _read(file.name, fastexcel.read_excel(_errors_as_missing(content)), reading, like)
    except FoldwiseError:
        raise
    except _DAMAGE as error:
        raise FoldwiseError(
            Message(
                "damaged-workbook",
                "{name} is not an .xlsx workbook, or is damaged or cut off. "
                "Save it again from Excel, or unpack it if it is a zip file.",
                name=file.name,
            )
        ) from error


def _errors_as_missing(content: bytes) -> bytes:
    """The reader stops at error cells such as #NAME? and #SPILL!, but takes #N/A for a missing value."""
    mended = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(mended, "w") as new:
        for member in old.namelist():
            new.writestr(
                member, re.sub(rb"(<(?:\w+:)?v>)#[A-Z][A-Z_/0]+[!?]?<", rb"\1#N/A<", old.read(member))
            )
    return mended.getvalue()


def _check_size(name: str, content: bytes) -> None:
    """A sheet is laid out as a full rectangle, so one far-off cell can ask for more memory than there is."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        limits.check_unpacked(name, sum(member.file_size for member in archive.infolist()))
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
            if height * width > limits.MAX_SHEET_CELLS:
                raise FoldwiseError(
                    Message(
                        "sheet-too-large",
                        "A sheet of {name} spans {rows:,} rows and {columns:,} columns, and the limit is "
                        "{most:,} cells. Clear the cells outside the table, or save it as CSV.",
                        name=name,
                        rows=height,
                        columns=width,
                        most=limits.MAX_SHEET_CELLS,
                    )
                )


def _sheet(name: str, book: fastexcel.ExcelReader, wanted: str | None) -> fastexcel.ExcelSheet:
    """The sheet with that name or number, or else the first visible one that holds a table."""

    def load(title: str) -> fastexcel.ExcelSheet:
        return book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")

    titles = book.sheet_names
    if wanted is None:
        tables = (sheet for sheet in map(load, titles) if sheet.visible == "visible" and sheet.height > 1)
        first = next(tables, None)
        if first and first.width == 1:
            # One column of text ahead of a wider sheet is a cover page.
            first = next((sheet for sheet in tables if sheet.width > 1), first)
        return first or load(titles[0])
    matches = [title for title in titles if folded(title) == folded(wanted)]
    matches += [title for number, title in enumerate(titles, 1) if str(number) == wanted]
    if not matches:
        raise FoldwiseError(
            Message(
                "no-such-sheet",
                "{name} has no sheet {sheet!r}. {hint}",
                name=name,
                sheet=wanted,
                hint=suggestion(wanted, titles),
            )
        )
    return load(matches[0])


def _read(name: str, book: fastexcel.ExcelReader, reading: Reading, like: Sequence[Column]) -> Source:
    if not book.sheet_names:
        raise FoldwiseError(Message("no-sheet", "{name} has no sheet. Save it again from Excel.", name=name))
    sheet = _sheet(name, book, reading.sheet)
    text, expected = sheet.to_polars(), [column.name for column in like]
    rows = text.head(min(text.height, SAMPLE_ROWS + (reading.header_row or 0))).fill_null("").rows()
    header = find_header(name, rows, range(1, len(rows) + 1), reading.header_row, expected)
    given = header.cells or [""] * text.width
    names, renamed = column_names(given)
    body, skipped, text = Body(header.cells, bool(like), header.typed), Skipped(), text.slice(header.body)
    if body.may_end_in(text) and (second := body.second_table(text.fill_null("").rows())):
        text, skipped.second_table = text.head(second[0]), header.body + second[1] + 1
    load = partial(_load, book, sheet.name, header.body, text.height)
    timed = _durations(text, load, dict(zip(text.columns, names, strict=True)), like)
    cells = pl.DataFrame(dict(zip(names, _columns(text, load), strict=True)) | timed)
    [(cells, _)] = body.without_footer([(body.rows(cells, skipped.rows), None)], skipped.rows)
    notices = [*header.notices, *renamed, *skipped.notices()]
    if reading.sheet is None and (others := [title for title in book.sheet_names if title != sheet.name]):
        notice = Message(
            "other-sheets",
            "Read the sheet {sheet!r}. For {others:list}, use --sheet.",
            sheet=sheet.name,
            others=others,
        )
        notices.insert(0, Notice(notice))
    evidence = gather(cells, reading.missing)
    for each in timed:
        evidence[each].tally["duration"] = cells.height
    unnamed = frozenset(name for name, cell in zip(names, given, strict=True) if not cell.strip())
    return Source(name, evidence, [Loaded(cells)], notices, unnamed=unnamed, index=corner(given, names))


def _load(
    book: fastexcel.ExcelReader, title: str, start: int, n_rows: int, names: Collection[str], dtype: _Dtype
) -> pl.DataFrame:
    """Some columns of the table's rows, as that type or else as the one that their cells share."""
    if not names:
        return pl.DataFrame()
    return book.load_sheet(
        title,
        header_row=None,
        skip_rows=start,
        n_rows=n_rows,
        schema_sample_rows=n_rows,
        dtypes=dtype,
        use_columns=lambda column: column.name in names,
    ).to_polars()


def _columns(text: pl.DataFrame, load: _Load) -> list[pl.Series]:
    """Columns of numbers as numbers, and the others as text."""
    shown = text.cast(pl.Float64, strict=False)
    with_numbers = {column.name for column in shown.get_columns() if column.count()}
    stored = load({name for name in with_numbers if shown[name].count() == text[name].count()}, None)
    numeric = {name for name, dtype in stored.schema.items() if dtype.is_numeric()}
    mixed, columns = with_numbers - numeric, []
    exact = load(mixed, "float")
    for cells in text.get_columns():
        name = cells.name
        if name in mixed:
            # As text, a number among words comes rounded to nine decimals.
            cells = exact[name].cast(pl.String).zip_with((shown[name] != exact[name]).fill_null(False), cells)
        columns.append(
            stored[name] if name in numeric else cells.str.replace(f"^{_DAY_ZERO}([0-9:.]+)$", "${1}")
        )
    return columns


def _durations(
    text: pl.DataFrame, load: _Load, names: Mapping[str, str], like: Sequence[Column]
) -> dict[str, pl.Series]:
    """The columns formatted as durations, under their `names`, and written as 36:15:00."""
    # As text, a duration of over a day comes as a date in 1900, and that is how a format-1 model knows it.
    dated = {
        folded(each.name)
        for each in like
        if each.kind == "date" or any(level.startswith("1900-") for level in each.levels)
    }
    early = {
        cells.name for cells in text.get_columns() if cells.str.contains(f"^(?:{_DAY_ZERO}|190[0-9]-)").any()
    }
    timed = {key for key in early if folded(names[key]) not in dated and _holds_durations(key, load)}
    seconds = (pl.first().dt.total_milliseconds() / 1000).round().cast(pl.Int64)
    parts = (seconds.abs() // 3600, seconds.abs() // 60 % 60, seconds.abs() % 60)
    sign = pl.when(seconds < 0).then(pl.lit("-")).otherwise(pl.lit(""))
    clock = sign + pl.concat_str((part.cast(pl.String).str.zfill(2) for part in parts), separator=":")
    return {
        names[lengths.name]: lengths.to_frame().select(clock).to_series().fill_null(text[lengths.name])
        for lengths in load(timed, "duration").get_columns()
    }


def _holds_durations(name: str, load: _Load) -> bool:
    try:
        return load({name}, None).dtypes == [pl.Duration]
    except fastexcel.UnsupportedColumnTypeCombinationError:
        # Every other type of cell can share a column with words.
        return True
