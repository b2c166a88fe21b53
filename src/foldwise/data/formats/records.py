"""Cut lines of text into cells: find the separator, and refuse rows that do not fit the table."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib.util import find_spec, module_from_spec
from itertools import chain
from typing import Any

import polars as pl

from foldwise.core.columns import folded
from foldwise.core.errors import user_error
from foldwise.core.messages import Message
from foldwise.data.formats.body import Body
from foldwise.data.formats.header import is_filled
from foldwise.data.formats.text import MAX_LINE
from foldwise.data.typing.evidence import tag_cells

# Columns aligned by any run of white space, or by wider gaps when cells hold single spaces.
SPACES, GAPS = "spaces", "gaps"
# For a file of one column: a character that text does not hold.
NONE = "\x1f"
ALIGNED_CELL = {
    SPACES: re.compile(r'"(?:[^"]|"")*"(?!\S)|[^ \t\n]+'),
    GAPS: re.compile(r'"(?:[^"]|"")*"(?! ?\S)|[^ \t\n]+(?: [^ \t\n]+)*'),
}
_SEPARATORS = "\t;|,"
_QUOTED = re.compile(r'(?<![^\s,;|])"(?:[^"]|"")*+"')
_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": SPACES, " ": SPACES}


def _own_csv_module() -> Any:
    """The csv module's limit on a cell is global, so a second instance of its reader gets the higher one."""
    spec = find_spec("_csv")
    assert spec and spec.loader
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(MAX_LINE)
    return module


csv = _own_csv_module()


def named_separator(given: str) -> str:
    separator = _NAMES.get(given.lower(), given)
    if separator != SPACES and (len(separator) != 1 or separator in '"\r\n\0' or not separator.isascii()):
        raise user_error(
            "bad-separator",
            "--separator cannot be {given!r}. Give one character, 'tab' or 'space'.",
            given=given,
        )
    return separator


def _agreeing(counts: Sequence[int]) -> list[int]:
    """The lines that share the commonest count above zero; the larger count wins a tie."""
    tally = Counter(count for count in counts if count > 0)
    usual = max(tally, key=lambda count: (tally[count], count), default=-1)
    return [line for line, count in enumerate(counts) if count == usual]


def find_separator(text: str, expected: Collection[str]) -> str:
    """`expected` holds the names that a model looks for. One of them alone is a whole header."""
    lines = [line for line in _QUOTED.sub('""', text).split("\n") if line.strip()]
    if not lines or folded(lines[0]) in map(folded, expected) or _is_one_column(lines):
        return NONE
    marks = [mark for mark in _SEPARATORS if any(mark in line for line in lines)]
    if len(marks) == 1 and len({line.count(marks[0]) for line in lines}) == 1:
        return marks[0]
    import clevercsv  # Slow to import, and most files leave it nothing to choose.

    dialect = clevercsv.Detector().detect(text, list(_SEPARATORS))
    separator = (dialect and dialect.delimiter) or NONE
    # No dialect has aligned columns, or a single column of text that holds a comma here and there.
    table = _agreeing([line.count(separator) for line in lines])
    below_notes = len(table) > 1 and table[0] + len(table) == len(lines)
    is_table = separator in lines[0] or len(table) * 2 >= len(lines) or below_notes
    return _alignment(lines, table) or (separator if is_table else NONE)


def _is_one_column(lines: list[str]) -> bool:
    """One name above cells such as 1,5 or 1 234, which only seem to hold a separator."""
    if any(mark in lines[0] for mark in _SEPARATORS) or len(ALIGNED_CELL[GAPS].findall(lines[0])) > 1:
        return False
    cells = [line.strip() for line in lines[1:]]
    spaced = " " in lines[0].strip() and all(" " in cell for cell in cells)
    return not spaced and not tag_cells(pl.Series(cells, dtype=pl.String))["word"].any()


def _alignment(lines: list[str], table: list[int]) -> str | None:
    """SPACES or GAPS, if white space explains more lines than the separator, which explains `table`."""
    if len(table) == len(lines):
        return None
    if sum(bool(re.search(r"[;|]|\D,|,\D", lines[line])) for line in table) * 2 > len(lines):
        return None
    cells = {way: [pattern.findall(line) for line in lines] for way, pattern in ALIGNED_CELL.items()}
    agreeing = {way: _agreeing([len(row) - 1 for row in rows]) for way, rows in cells.items()}
    way = max(agreeing, key=lambda way: len(agreeing[way]))
    if len(agreeing[way]) <= max(len(table), (len(lines) - 1) / 2):
        return None
    row = cells[way][agreeing[way][-1]]
    if len(table) * 2 > len(lines) and lines[table[-1]].count("\t") + 1 >= len(row):
        return None
    # Single spaces between words alone are a column of text, such as people's names.
    has_value = '""' in row or tag_cells(pl.Series(row))["number"].any()
    return way if has_value or len(agreeing[GAPS]) * 2 > len(lines) else None


def records(
    name: str, lines: Iterable[str], separator: str, line: int
) -> Iterator[tuple[int, int, list[str]]]:
    """Each row's first line, last line and cells. `lines` keep their ends, and start at number `line`."""
    if separator in ALIGNED_CELL:
        for number, text in enumerate(lines, line):
            cells = ALIGNED_CELL[separator].findall(text)
            yield number, number, [_unquoted(cell) for cell in cells]
        return
    taken: list[str] = []

    def noted() -> Iterator[str]:
        for text in lines:
            taken.append(text)
            yield text
        # Only a row with an open quote asks for more after the last line.
        taken.append("")

    try:
        for cells in csv.reader(noted(), delimiter=separator, skipinitialspace=True):
            if len(taken) > 1:
                # A stray quote would swallow the rows below it without a word.
                closed = [re.sub(f'" +(?=[{re.escape(separator)}\n])', '"', text) for text in taken]
                list(csv.reader(closed, delimiter=separator, skipinitialspace=True, strict=True))
            yield line, line + len(taken) - 1, cells
            line += len(taken)
            taken.clear()
    except csv.Error as error:
        raise user_error(
            "open-quote",
            "Line {line:,} of {name} opens a quote that is not closed where a cell ends, or holds a cell "
            "of over {most:,} characters. Mend it, or copy a cut-off file again.",
            line=line,
            name=name,
            most=MAX_LINE,
        ) from error


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


@dataclass(frozen=True)
class RowShape:
    """The shape that every row must have."""

    name: str
    separator: str
    names: tuple[str, ...]
    # Rows may leave out the columns after this many, which have no name.
    required: int

    def cut(self, text: str, more: Iterable[str], line: int, body: Body) -> tuple[pl.DataFrame, int, bool]:
        """The rows that start in `text`, the next line's number, and whether a second table starts there.

        A quoted cell may run into `more`.
        """
        lines = pl.Series([text.removesuffix("\n")]).str.split("\n").explode().fill_null("")
        schema = dict.fromkeys(self.names, pl.String)
        if self._is_regular(lines, quoted='"' in text):
            # polars would take text that starts with x^ for compressed data, so a line goes in front.
            content = b"-\n" + text.encode()
            cells = pl.read_csv(
                content, has_header=False, skip_lines=1, separator=self.separator, schema=schema
            )
            if not body.may_end_in(cells):
                return cells, line + len(lines), False
        starts, found, last = [], [], line
        for first, last, row in records(self.name, chain(lines + "\n", more), self.separator, line):
            starts.append(first)
            found.append(row)
            if last >= line + len(lines) - 1:
                break
        end, heading = body.second_table(found) or (None, None)
        rows = [
            row if len(row) == len(self.names) else self._fitted(row, first)
            for first, row in zip(starts, found[:end], strict=False)
            # A blank line is no row, except in a single column, where it is a missing value.
            if len(row) > 1 or is_filled(row) or len(self.names) == 1
        ]
        return (
            pl.DataFrame(rows, schema, orient="row"),
            starts[heading] if heading else last + 1,
            bool(heading),
        )

    def _is_regular(self, lines: pl.Series, quoted: bool) -> bool:
        """Whether each line is one full row. polars is fast, but would pad a short row without a word."""
        if self.separator in ALIGNED_CELL or len(self.names) == 1 or lines[0].startswith("\ufeff"):
            return False
        if quoted:
            mark = f"\\x{ord(self.separator):02x}"
            cell = f'(?:"(?:[^"]|"")*"|[^"{mark}]*)'
            if not lines.str.contains(f"^{cell}(?:{mark}{cell})*$").all():
                return False
            lines = lines.str.replace_all('"[^"]*"', "")
        return (lines.str.count_matches(self.separator, literal=True) == len(self.names) - 1).all()

    def _fitted(self, row: Sequence[str], line: int) -> list[str]:
        width = len(self.names)
        if is_filled(row[width:]) or (len(row) < self.required and is_filled(row)):
            shown = (" " if self.separator in (*ALIGNED_CELL, NONE) else self.separator).join(row)
            if len(row) > width:
                cause = Message("quote-cells", "Quote cells that hold the separator.")
            else:
                cause = Message("may-be-cut-off", "The file may be cut off.")
            raise user_error(
                "ragged-row",
                "Line {line:,} of {name} has {cells:cell|cells} where the table has {required:,}: "
                "{shown!r}. {cause} Mend the line, or check --separator and --header-row.",
                line=line,
                name=self.name,
                cells=len(row),
                required=self.required,
                shown=shown[:60],
                cause=cause,
            )
        return [*row[:width], *[""] * (width - len(row))]
