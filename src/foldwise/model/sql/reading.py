"""A database's columns as the numbers and category codes that `predict` would read from them.

A cell is a value, a gap, or unreadable. A row with an unreadable cell gets NULL for every result.
"""

import math
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import fields, replace
from datetime import datetime, timedelta
from functools import cache
from typing import TypeVar

import numpy as np
import polars as pl
from sqlglot.expressions import Expr

from foldwise.core.columns import USUAL_WIDTH, Column, folded, stop_variants
from foldwise.core.errors import user_error
from foldwise.core.messages import Message
from foldwise.data import open_table
from foldwise.data.typing import missing
from foldwise.data.typing.convert import TRUTH, TRUTH_AS_NUMBER, Conversion, convert
from foldwise.data.typing.dates import SHORT_YEAR, parse_dates
from foldwise.data.typing.numbers import EXACT_BELOW, OTHER_MARK, parse_numbers
from foldwise.data.variables import DAYS_A_YEAR, UNKNOWN, Variable
from foldwise.model.sql import dates
from foldwise.model.sql import formulas as f
from foldwise.model.sql.dates import DAY, HOUR
from foldwise.model.sql.dialects import DIALECTS
from foldwise.model.sql.query import Query

Key = TypeVar("Key")

# What stands for an unreadable cell, among numbers and among codes.
UNREADABLE_NUMBER, UNREADABLE_CODE = "1e308", -2
# What this module can read. A column that uses any other field, kind or part is refused.
_KNOWN_FIELDS = {
    *("name", "kind", "missing", "gap_words", "examples", "levels", "boolean", "integer"),
    *("decimal", "grouped", "percent", "unit", "day_first", "first_year", "zone", "codes", "codes_are_gaps"),
}
_KNOWN_PARTS = {"number": (None, "code"), "category": (None,), "date": ("year", "month", "weekday", "hour")}
# For each part of a date, a time at which the SQL below gives 0, 1, 2 and so on.
_CYCLES = {
    "month": [datetime(1970, month, 1) for month in range(1, 13)],
    "weekday": [datetime(1970, 1, 1) + timedelta(days=day) for day in range(7)],
    "hour": [datetime(1970, 1, 1, hour) for hour in range(24)],
}
_TRUTHS = {("true", "1"): ("true", "t", "yes", "y", "1"), ("false", "0"): ("false", "f", "no", "n", "0")}
# `predict` folds these and no database does: odd spaces, combining marks, Hangul jamo and the other width.
_FOLDED_AWAY = "\xa0\u0300-\u036f\u1100-\u11ff\u2000-\u200a\u202f\u2126\u212a\u212b\u3000\u3099\u309a"
_FOLDED_AWAY += "\uf900-\ufaff\uff01-\uff9f"
_AMOUNT = re.compile(r"(.*?)([0-9](?:[0-9.,'’\s]*[0-9])?)(.*)", re.DOTALL)


class ColumnReader:
    """Each variable becomes a step of the query when it is first asked for."""

    def __init__(self, query: Query, columns: Sequence[Column]) -> None:
        self._query, self._columns = query, {column.name: column for column in columns}
        self._steps: dict[tuple[str, str | None, bool], Expr] = {}
        self._values: dict[str, Expr] = {}
        self._namesakes = defaultdict(list)
        for name in self._columns:
            self._namesakes[query.dialect.name_key(query.dialect.column_name(name))].append(name)

    def read(self, variable: Variable) -> Expr:
        """A number, which is NULL where missing, or a category's code."""
        key = variable.column, variable.part, variable.levels is None
        if key not in self._steps:
            column = self._columns[variable.column]
            self._refuse_unknown(column, variable)
            self._steps[key] = self._variable(column, variable)
        return self._steps[key]

    def _refuse_unknown(self, column: Column, variable: Variable) -> None:
        dialect = self._query.dialect
        if len(names := self._namesakes[dialect.name_key(dialect.column_name(column.name))]) > 1:
            raise user_error(
                "sql-namesakes",
                "To {dialect}, the columns {names:list} have the same name. Rename one, and fit again.",
                dialect=dialect.name,
                names=names,
            )
        used = {each.name for each in fields(column) if getattr(column, each.name) != each.default}
        is_number = column.kind == "number"
        if (
            used - _KNOWN_FIELDS
            or variable.part not in _KNOWN_PARTS.get(column.kind, ())
            or (is_number and not variable.part and variable.levels is not None)
            or (column.unit and not (is_number and _read(column, [f"1 {column.unit}"]) == [1]))
        ):
            raise user_error(
                "sql-unknown-reading",
                "SQL cannot read column {name!r} as this model does. Store it as plain numbers, dates or "
                "labels and fit again, or leave it out with --drop.",
                name=column.name,
            )

    def _variable(self, column: Column, variable: Variable) -> Expr:
        query = self._query
        if column.kind == "category":
            return _code(query, column, variable)
        if column.name not in self._values:
            _refuse_misread_examples(column)
            self._values[column.name] = _value(query, column)
        value = self._values[column.name]
        if column.codes:
            return _coded(query, column, variable, value)
        if variable.part is None:
            return value
        if variable.part == "year":
            return query.step("year", f.total([1970.0, f.quotient(value, DAY * DAYS_A_YEAR)]))
        if variable.part == "month":
            part = f"{query.dialect.month.format(x=f'FLOOR({value} / {DAY})')} - 1"
        else:
            unit, cycle = (DAY, 7) if variable.part == "weekday" else (HOUR, 24)
            part = f"FLOOR({value} / {unit}) - {cycle} * FLOOR({value} / {unit * cycle})"
        *codes, gap = variable.codes(pl.DataFrame({column.name: [*_CYCLES[variable.part], None]})).tolist()
        return query.step("level", _looked_up(part, {str(at): code for at, code in enumerate(codes)}, gap))


def _value(query: Query, column: Column) -> Expr:
    """A number, or a date in seconds."""
    read = _date(query, column) if column.kind == "date" else _number(query, column)
    query.void_if(f"ABS({read}) >= {UNREADABLE_NUMBER}")
    codes = _read(replace(column, missing=()), column.missing)
    gaps = [str(f.node(each)) for code in codes if code is not None for each in _as_stored(code)]
    is_coded = f" AND {read} NOT IN ({', '.join(gaps)})" if gaps else ""
    return query.step("value", f"CASE WHEN ABS({read}) < {UNREADABLE_NUMBER}{is_coded} THEN {read} END")


def _coded(query: Query, column: Column, variable: Variable, value: Expr) -> Expr:
    """The number without its missing codes, or the level of its code."""
    stored = [each for code in column.codes for each in _as_stored(code)]
    texts = [str(f.node(each)) for each in stored]
    if variable.part is None:
        return query.step("number", f"CASE WHEN {value} NOT IN ({', '.join(texts)}) THEN {value} END")
    # No code is 0, so it stands for every real number.
    *codes, real, gap = variable.codes(pl.DataFrame({column.name: [*stored, 0.0, None]})).tolist()
    otherwise = f"CASE WHEN {value} IS NULL THEN {gap} ELSE {real} END"
    return query.step("level", _looked_up(value, dict(zip(texts, codes, strict=True)), otherwise))


def _date(query: Query, column: Column) -> Expr:
    lower = f"LOWER({_text(query, column)})"
    raw = query.first_step("text", _unless_guessed(query, column, _duckdb_misreads_dates(column), lower))
    seconds = dates.seconds(query, column, query.replaced(raw, _usual_width(column)))
    read = f"COALESCE({seconds}, {UNREADABLE_NUMBER})"
    return query.step("read", f"CASE WHEN {raw} NOT IN ({_gaps(query, column)}) THEN {read} END")


def _number(query: Query, column: Column) -> Expr:
    dialect, stored = query.dialect, query.stored(column.name)
    is_text, double = dialect.is_text.format(x=stored), dialect.as_double.format

    def from_text(text: Expr | str, plain: Expr | str) -> str:
        return (
            f"WHEN {dialect.is_number.format(x=plain)} THEN {double(x=plain)} "
            f"WHEN LOWER({text}) NOT IN ({_gaps(query, column)}) THEN {UNREADABLE_NUMBER} END"
        )

    affixes, separators = _affixes(column), _separators(column)
    if not (affixes or separators or _usual_width(column)):
        text = _text(query, column)
        formula = f"CASE WHEN NOT ({is_text}) THEN {double(x=stored)} {from_text(text, text)}"
        return query.first_step("read", formula)
    # DuckDB takes 1.234 for a fraction, whatever the file's other columns show.
    misread_types = ("DOUBLE",) if column.grouped and column.decimal == "," else ()
    typed = query.first_step("number", f"CASE WHEN NOT ({is_text}) THEN {double(x=stored)} END")
    written = f"CASE WHEN {is_text} THEN {_text(query, column)} END"
    raw = query.first_step("text", _unless_guessed(query, column, misread_types, written))
    plain = _plain(query, column, query.replaced(raw, _usual_width(column)), affixes, separators)
    return query.step("read", f"CASE WHEN {raw} IS NULL THEN {typed} {from_text(raw, plain)}")


def _affixes(column: Column) -> dict[tuple[str, str], float]:
    """What may stand before and after an amount, such as $ or kg, and the factor that it means."""
    seen = [_AMOUNT.fullmatch(cell.translate(str.maketrans(USUAL_WIDTH))) for cell in column.examples or ()]
    pairs = {(each[1].lstrip("+-"), each[3]) for each in seen if each}
    endings = [*["%"] * column.percent, *filter(None, [column.unit])]
    pairs |= {("", space + ending) for ending in endings for space in ("", " ")}
    pairs -= {("", "")}
    listed = sorted(pairs | {(f"-{before}", after) for before, after in pairs if before})
    factors = _read(column, [f"{before}1{after}" for before, after in listed])
    return {pair: by for pair, by in zip(listed, factors, strict=True) if by and abs(by) in (1, 0.01)}


def _separators(column: Column) -> list[str]:
    """What may stand between thousands. None at all, where every amount is plain."""
    amounts = [each[2] for cell in column.examples or () if (each := _AMOUNT.fullmatch(cell))]
    seen = {mark for amount in amounts for mark in re.findall("[^0-9]", amount)}
    if not (seen - {"."} or column.grouped or column.decimal == ","):
        return []
    return sorted(seen - {".", ","} | {OTHER_MARK[column.decimal or "."]})


def _plain(
    query: Query, column: Column, text: Expr, affixes: Mapping[tuple[str, str], float], separators: list[str]
) -> Expr:
    """An amount as the text of a plain number."""
    literal, length = query.dialect.literal, query.dialect.length.format(x=text)
    branches = []
    for before, after in sorted(affixes, key=lambda pair: -len("".join(pair))):
        size, factor = len(before) + len(after), affixes[before, after]
        fits = [f"{length} > {size}"]
        fits += [f"SUBSTR({text}, 1, {len(before)}) = {literal(before)}"] if before else []
        fits += [f"SUBSTR({text}, {length} - {len(after) - 1}) = {literal(after)}"] if after else []
        amount = f"SUBSTR({text}, {len(before) + 1}, {length} - {size})"
        # Moving the exponent, unlike dividing by 100, gives the very number that `predict` reads.
        pieces = [*["'-'"] * (factor < 0), amount, *["'e-2'"] * (abs(factor) < 1)]
        branches.append(f"WHEN {' AND '.join(fits)} THEN {query.dialect.joined(pieces)}")
    if branches:
        text = query.step("text", f"CASE {' '.join(branches)} ELSE {text} END")
    if not separators:
        return text
    groups = query.replaced(query.shape(text), {f"{each}999": "#" for each in separators})
    misplaced = ["%#9%", "%9999#%", "%.%#%", "%,%#%", *(f"%{each}%" for each in separators)]
    is_grouped = " AND ".join(
        [
            f"{groups} LIKE '%9#%' AND {text} NOT LIKE '0%' AND {text} NOT LIKE '-0%'",
            *(f"{groups} NOT LIKE {literal(pattern)}" for pattern in misplaced),
        ]
    )
    # Where training showed no such separator, 1,234 may be a fraction or thousands, and is left unreadable.
    known = [each for each in separators if column.grouped or each not in ".,"]
    joined = query.replaced(text, dict.fromkeys(known, ""))
    whole = " AND ".join(f"{joined} NOT LIKE {literal(f'%{each}%')}" for each in separators)
    digits = f"CASE WHEN NOT ({is_grouped}) THEN {text} WHEN {whole} THEN {joined} ELSE '' END"
    return query.step("text", f"REPLACE({digits}, ',', '.')")


def _code(query: Query, column: Column, variable: Variable) -> Expr:
    """A cell matches a level by its spelling or its value. Where SQL cannot tell, it is unreadable."""
    dialect, literal = query.dialect, query.dialect.literal
    levels = [level for level in variable.levels or () if level is not None]
    # A whole number with a full stop is found by its value.
    variants = [each for level in column.levels if not level.isdecimal() for each in stop_variants(level)]
    labels = [*levels, *variants, *(column.examples or ()), *column.missing]
    words = [word for spellings in _TRUTHS.values() for word in spellings] + list(TRUTH)
    codes = _read_codes(column, variable, [*labels, *map(folded, labels), *missing.SPELLINGS, *words])
    by_value = _codes_by_value(column, {cell: codes[cell] for cell in (*levels, *column.missing)})

    text = query.first_step("text", f"COALESCE({_text(query, column)}, '')")
    is_typed = f"NOT ({dialect.is_text.format(x=query.stored(column.name))})"
    typed = query.first_step("typed", f"CASE WHEN {is_typed} THEN 1 ELSE 0 END")
    # Some databases know the case of A to Z alone.
    letters = {letter for label in labels for letter in folded(label)}
    capitals = {capital: small for capital, small in _capitals().items() if letters.issuperset(small)}
    sigma = {"ς": "σ", "Σ": "σ"} if letters & {"ς", "σ"} else {}
    lower = f"LOWER({query.replaced(text, capitals | sigma)})"

    unsure = dialect.has_any.format(x=text, characters=literal(f"[{_FOLDED_AWAY}{',%$' * bool(by_value)}]"))
    code = f"CASE WHEN {typed} = 1 OR {unsure} THEN {UNREADABLE_CODE} ELSE {UNKNOWN} END"
    aliases = _looked_up(
        lower, {literal(cell): each for cell, each in _aliases(levels, codes).items()}, "NULL"
    )
    if by_value:
        is_number, double = dialect.is_number.format(x=text), dialect.as_double.format(x=text)
        value = query.step("number", f"CASE WHEN {is_number} THEN {double} END")
        code = f"CASE WHEN ABS({value}) < {EXACT_BELOW} THEN {UNKNOWN} ELSE {code} END"
        sure = {str(f.node(number)): each for number, each in by_value.items() if each != UNREADABLE_CODE}
        code = _looked_up(value, sure, code)
        if shared := [str(f.node(number)) for number, each in by_value.items() if each == UNREADABLE_CODE]:
            aliases = f"CASE WHEN {value} IN ({', '.join(shared)}) THEN {UNREADABLE_CODE} ELSE {aliases} END"

    def key(cell: str) -> str:
        return cell.lower().replace("ς", "σ")

    # A level that is a plain whole number is found by its value.
    spelled = {
        cell: each
        for cell, each in codes.items()
        if not (re.fullmatch("[0-9]+", cell) and by_value.get(float(cell)) == each)
    }
    loose = {key(cell): each for cell, each in spelled.items() if cell == folded(cell)}
    exact = {cell: each for cell, each in spelled.items() if loose.get(key(cell)) != each}
    loose = {cell: each for cell, each in loose.items() if each != UNKNOWN or cell not in words}
    code = _looked_up(lower, {literal(cell): each for cell, each in loose.items()}, code)
    code = _looked_up(text, {literal(cell): each for cell, each in exact.items()}, code)
    level = query.step(
        "level", code if aliases == "NULL" else f"COALESCE(CASE WHEN {typed} = 1 THEN {aliases} END, {code})"
    )
    query.void_if(f"{level} = {UNREADABLE_CODE}")
    return level


def _codes_by_value(column: Column, codes: Mapping[str, int]) -> dict[float, int]:
    """For labels that are numbers. A value that two of them share, as 1.1 and 1.10 do, is unreadable."""
    values = parse_numbers(pl.Series(list(codes), dtype=pl.String), column.decimal or ".")
    pairs = [pair for pair in zip(values, codes.values(), strict=True) if pair[0] is not None]
    pairs = [(value, code) for value, code in pairs if abs(value) < EXACT_BELOW]
    return _one_each((near, code) for value, code in pairs for near in _as_stored(value))


def _aliases(levels: Sequence[str], codes: Mapping[str, int]) -> dict[str, int]:
    """How a database shows a level that it stores as a truth or a time: Yes as true, 9:30 as 09:30:00."""
    pairs = []
    for level in levels:
        for shown, spellings in _TRUTHS.items():
            pairs += [(each, codes[level]) for each in shown if folded(level) in spellings]
        if re.fullmatch("[0-9]?[0-9]:[0-9][0-9](:[0-9][0-9])?", level):
            pairs.append((":".join(part.zfill(2) for part in [*level.split(":"), "0"][:3]), codes[level]))
    return _one_each(pairs) | {level: codes[level] for level in levels if level in ("0", "1")}


def _one_each(pairs: Iterable[tuple[Key, int]]) -> dict[Key, int]:
    codes: dict[Key, int] = {}
    for key, code in pairs:
        codes[key] = code if codes.get(key, code) == code else UNREADABLE_CODE
    return codes


@cache
def _capitals() -> dict[str, str]:
    letters = map(chr, range(0x80, 0x2100))
    return {letter: letter.lower() for letter in letters if letter.lower() != letter}


def _as_stored(value: float) -> list[float]:
    """The number, and what single precision makes of it: -999.9 is also -999.9000244140625, and back."""
    if not math.isfinite(value):
        return []
    if value.is_integer():
        return [value]
    widened, shown = float(np.float32(value)), float(str(np.float32(value)))
    return sorted({widened, shown}) if value in (widened, shown) else [value]


def _text(query: Query, column: Column) -> str:
    """The stored cell as text, without outer white space."""
    return query.dialect.trim.format(x=query.dialect.as_text.format(x=query.stored(column.name)))


def _unless_guessed(query: Query, column: Column, misread_types: Sequence[str], text: str) -> str:
    """The text, or an error if DuckDB holds the column as a type that its CSV reader gets wrong."""
    dialect, stored = query.dialect, query.stored(column.name)
    if dialect.name != "duckdb" or not misread_types:
        return text
    fault = Message(
        "sql-duckdb-guessed",
        "DuckDB may have misread column {name!r} when it guessed its type. Load it as VARCHAR.",
        name=column.name,
    )
    is_guessed = f"TYPEOF({stored}) IN ({dialect.listed(misread_types)})"
    return f"CASE WHEN {is_guessed} THEN ERROR({dialect.literal(fault)}) ELSE {text} END"


def _duckdb_misreads_dates(column: Column) -> tuple[str, ...]:
    """It takes 25/03/24 for 2025, and puts the day first unless a cell proves that wrong."""
    cells = pl.Series(column.examples or (), dtype=pl.String)
    in_order = cells.filter(cells.str.contains("^[0-9]{1,2}[-/.][0-9]"))
    is_unproven = len(in_order) and not column.day_first and not parse_dates(in_order, True).has_nulls()
    may_be_either = column.examples is None and column.day_first is not None
    return (
        ("DATE", "TIMESTAMP") if may_be_either or is_unproven or cells.str.contains(SHORT_YEAR).any() else ()
    )


def _usual_width(column: Column) -> dict[str, str]:
    """The full-width forms that training saw, and with one such digit all of them."""
    seen = {form for cell in column.examples or () for form in cell if form in USUAL_WIDTH}
    digits = {*"０１２３４５６７８９"}
    return {form: USUAL_WIDTH[form] for form in sorted(seen | digits if seen & digits else seen)}


def _gaps(query: Query, column: Column) -> str:
    """The spellings of a gap among numbers or dates, in lower case."""
    cells = column.examples or ()
    strays = [cell for cell, value in zip(cells, _read(column, cells), strict=True) if value is None]
    words = [*strays, *column.missing, *column.gap_words]
    # LOWER may change A to Z alone.
    spellings = {each for word in words for each in (word.lower(), word.encode().lower().decode())}
    return query.dialect.listed(missing.SPELLINGS | spellings)


def _looked_up(key: Expr | str, codes: Mapping[str, int], otherwise: object) -> str:
    branches = " ".join(f"WHEN {value} THEN {code}" for value, code in codes.items())
    return f"CASE {key} {branches} ELSE {otherwise} END" if codes else str(otherwise)


def _read(column: Column, cells: Sequence[str]) -> list[float | None]:
    """What `predict` makes of the cells, with dates in seconds. Asking it keeps the query in step."""
    if not cells:
        return []
    typed = convert(pl.DataFrame({"cell": cells}), [Conversion("cell", column, TRUTH_AS_NUMBER)]).to_series()
    return (typed.dt.epoch("us") / 1e6 if column.kind == "date" else typed).to_list()


def _read_codes(column: Column, variable: Variable, cells: Iterable[str]) -> dict[str, int]:
    distinct = sorted(set(cells))
    typed = open_table(pl.DataFrame({column.name: distinct}), like=[column]).frame()
    return dict(zip(distinct, variable.codes(typed).tolist(), strict=True))


def _refuse_misread_examples(column: Column) -> None:
    """Run the column's SQL on the spellings that training saw, in the SQLite that comes with Python."""
    if not (cells := column.examples):
        return
    query = Query("data", DIALECTS["sqlite"])
    sql = query.text({}, {"value": _value(query, column), "is_read": f.node(1.0)})
    with closing(sqlite3.connect(":memory:")) as database:
        database.create_function("FLOOR", 1, lambda x: None if x is None else float(math.floor(x)))
        database.execute(f"CREATE TABLE data ({query.dialect.quoted(column.name)})")
        database.executemany("INSERT INTO data VALUES (?)", [(cell,) for cell in cells])
        found = database.execute(sql).fetchall()
    for cell, right, (value, is_read) in zip(cells, _read(column, cells), found, strict=True):
        is_close = None not in (value, right) and math.isclose(value, right or 0, rel_tol=1e-14)
        if not is_read or not (is_close or value is right is None):
            raise user_error(
                "sql-unknown-format",
                "Column {name!r} was fitted on cells such as {cell!r}, which SQL cannot read. Write them "
                "as plain numbers or as dates such as 2024-03-25 and fit again, or use --drop.",
                name=column.name,
                cell=cell,
            )
