"""Excel workbooks. They are always read whole."""

import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection
from typing import Literal

import fastexcel
import polars as pl

from foldwise.core.columns import Reading, folded
from foldwise.core.errors import FoldwiseError, suggestion
from foldwise.core.messages import listing
from foldwise.tables import limits
from foldwise.tables.files import File
from foldwise.tables.sniffing.body import Body, dropped_notices
from foldwise.tables.sniffing.header import SAMPLE_ROWS, find_header
from foldwise.tables.source import Loaded, Notice, Source, column_names
from foldwise.tables.typing.evidence import gather

_DAMAGE = (
    fastexcel.FastExcelError,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    OSError,
    ValueError,
)


def read_workbook(file: File, reading: Reading, expected: Collection[str]) -> Source:
    content = file.whole()
    try:
        _check_size(file.name, content)
        return _read(file.name, fastexcel.read_excel(content), reading, expected)
    except FoldwiseError:
        raise
    except _DAMAGE as error:
        raise FoldwiseError(
            f"{file.name} is not an .xlsx workbook, or is damaged or cut off. "
            "Save it again from Excel, or unpack it if it is a zip file."
        ) from error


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
                    f"A sheet of {name} spans {height:,} rows and {width:,} columns, and the limit is "
                    f"{limits.MAX_SHEET_CELLS:,} cells. Clear the cells outside the table, or save it as CSV."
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
        raise FoldwiseError(f"{name} has no sheet {wanted!r}. {suggestion(wanted, titles)}")
    return load(matches[0])


def _read(name: str, book: fastexcel.ExcelReader, reading: Reading, expected: Collection[str]) -> Source:
    if not book.sheet_names:
        raise FoldwiseError(f"{name} has no sheet. Save it again from Excel.")
    sheet = _sheet(name, book, reading.sheet)
    text = sheet.to_polars()
    rows = text.head(min(text.height, SAMPLE_ROWS + (reading.header_row or 0))).fill_null("").rows()
    header = find_header(name, rows, range(1, len(rows) + 1), reading.header_row, expected)
    given = header.cells or [""] * text.width
    names, renamed = column_names(given)
    dropped = Counter[str]()
    cells = pl.DataFrame(dict(zip(names, _columns(book, sheet.name, text, header.body), strict=True)))
    body = Body(header.cells, bool(expected))
    [(cells, _)] = body.without_footer([(body.rows(cells, dropped), None)], dropped)
    notices = [*header.notices, *renamed, *dropped_notices(dropped)]
    if reading.sheet is None and (others := [title for title in book.sheet_names if title != sheet.name]):
        notices.insert(0, Notice(f"Read the sheet {sheet.name!r}. For {listing(others)}, use --sheet."))
    unnamed = frozenset(name for name, cell in zip(names, given, strict=True) if not cell.strip())
    return Source(name, gather(cells, reading.missing), [Loaded(cells)], notices, unnamed=unnamed)


def _columns(book: fastexcel.ExcelReader, title: str, text: pl.DataFrame, body: int) -> list[pl.Series]:
    """Columns of numbers as numbers, and the others as text."""
    text = text.slice(body)
    shown = text.cast(pl.Float64, strict=False)
    with_numbers = {column.name for column in shown.get_columns() if column.count()}

    def load(dtypes: Literal["float"] | None) -> pl.DataFrame:
        return book.load_sheet(
            title,
            header_row=None,
            skip_rows=body,
            schema_sample_rows=None,
            dtypes=dtypes,
            use_columns=lambda column: column.name in with_numbers,
        ).to_polars()

    stored = load(None) if with_numbers else pl.DataFrame()
    numeric = {name for name, dtype in stored.schema.items() if dtype.is_numeric()}
    numeric = {name for name in numeric if shown[name].count() == text[name].count()}
    exact = load("float") if with_numbers - numeric else pl.DataFrame()
    mixed, columns = with_numbers - numeric, []
    for cells in text.get_columns():
        name = cells.name
        if name in mixed:
            # As text, a number among words comes rounded to nine decimals.
            cells = exact[name].cast(pl.String).zip_with((shown[name] != exact[name]).fill_null(False), cells)
        # Excel keeps a time of day as a moment on its day zero.
        columns.append(
            stored[name] if name in numeric else cells.str.replace(r"^1899-12-31 ([0-9:.]+)$", "${1}")
        )
    return columns
