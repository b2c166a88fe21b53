"""A database's columns as the numbers and category codes that `predict` would read from them."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
from sqlglot import exp
from sqlglot.expressions import Expr as Expr

from foldwise.core.columns import Column, folded
from foldwise.data.typing import missing
from foldwise.data.typing.dates import parse_dates
from foldwise.data.typing.numbers import EXACT_BELOW, parse_numbers
from foldwise.data.variables import DAYS_A_YEAR, UNKNOWN, Variable
from foldwise.model.sql import formulas as f
from foldwise.model.sql.query import Query

DAY, HOUR = 86_400.0, 3_600.0
WEEK, YEAR_2100 = 7 * 86_400, 4_102_444_800
# For each part of a date, a time at which the SQL below gives 0, 1, 2 and so on.
_EXAMPLES = {
    "month": [datetime(1970, month, 1) for month in range(1, 13)],
    "weekday": [datetime(1970, 1, 1) + timedelta(days=day) for day in range(7)],
    "hour": [datetime(1970, 1, 1, hour) for hour in range(24)],
}
_TRUTHS = {"True": ("1", "1.0", "t", "y", "yes"), "False": ("0", "0.0", "f", "n", "no")}


class ColumnReader:
    """Each variable becomes a step of the query when it is first asked for."""

    def __init__(self, query: Query, columns: Iterable[Column]) -> None:
        self._query, self._dialect = query, query.dialect
        self._columns = {column.name: column for column in columns}
        self._steps: dict[tuple[str, str | None], Expr] = {}
        self._clocks: dict[str, Expr] = {}

    def read(self, variable: Variable) -> Expr:
        """A number, which is NULL where missing, or a category's code."""
        key, column = (variable.column, variable.part), self._columns[variable.column]
        if key not in self._steps:
            if variable.levels is not None:
                code = self._date_code(column, variable) if variable.part else self._code(column, variable)
                self._steps[key] = self._query.step("level", code)
            else:
                number = self._year(column) if variable.part else self._number(column)
                self._steps[key] = self._query.step("number", number)
        return self._steps[key]

    def _number(self, column: Column) -> Expr:
        number = self._dialect.snippet(self._dialect.number, self._query.stored(column.name))
        return _without(number, _numbers(column.missing, column))

    def _year(self, column: Column) -> Expr:
        return f.total([1970.0, f.quotient(self._seconds(column), DAY * DAYS_A_YEAR)])

    def _seconds(self, column: Column) -> Expr:
        """Since 1970, on the clock of the column's zone."""
        if column.name not in self._clocks:
            query, dialect, stored = self._query, self._dialect, self._query.stored(column.name)
            seconds = dialect.snippet(dialect.seconds, stored)
            if column.zone:
                utc = query.step("seconds", seconds)
                has_zone = query.step("has_zone", dialect.snippet(dialect.has_zone, stored))
                changes, last = utc_offsets(column.zone)
                offset = f.case([(f.binary(exp.LT, utc, end), before) for end, before in changes], last)
                seconds = f.total([utc, f.case([(has_zone, offset)], 0.0)])
            codes = parse_dates(pl.Series(column.missing, dtype=pl.String), bool(column.day_first))
            self._clocks[column.name] = query.step("seconds", _without(seconds, codes.dt.epoch("us") / 1e6))
        return self._clocks[column.name]

    def _date_code(self, column: Column, variable: Variable) -> Expr:
        seconds = self._seconds(column)
        if variable.part == "month":
            part = f.difference(self._dialect.snippet(self._dialect.month, _whole(seconds, DAY)), 1.0)
        else:
            unit, cycle = (DAY, 7) if variable.part == "weekday" else (HOUR, 24)
            part = f.difference(_whole(seconds, unit), f.product([cycle, _whole(seconds, unit * cycle)]))
        examples = pl.DataFrame({column.name: [*_EXAMPLES[str(variable.part)], None]})
        *codes, gap = variable.codes(examples).tolist()
        pairs = [(exp.convert(value), exp.convert(code)) for value, code in enumerate(codes)]
        return f.case(pairs, exp.convert(gap), of=part)

    def _code(self, column: Column, variable: Variable) -> Expr:
        """As in a file, a level matches exactly or else whatever its case, and outer spaces do not count."""
        levels = variable.levels or ()
        as_text = exp.Cast(this=self._query.stored(column.name), to=exp.DataType.build("text"))
        trimmed = exp.Trim(this=exp.Coalesce(this=as_text, expressions=[exp.convert("")]))
        text = self._query.step("text", trimmed)
        exact = {level: code for code, level in enumerate(levels) if level is not None}
        loose = _other_spellings(column, exact)
        otherwise: Expr = exp.convert(UNKNOWN)
        if None in levels:
            gaps = {*missing.SPELLINGS, *map(folded, column.missing), *_as_stored(column.missing, column)}
            is_gap = exp.Lower(this=text).isin(*sorted(gaps))
            otherwise = f.case([(is_gap, exp.convert(levels.index(None)))], otherwise)
        return _looked_up(text, exact, _looked_up(exp.Lower(this=text), loose, otherwise))


def _other_spellings(column: Column, codes: Mapping[str, int]) -> dict[str, int]:
    """In lower case. They include what a database makes of a level that it stores as a number or a truth."""
    spellings = {text: codes[level] for text, level in _as_stored(list(codes), column).items()}
    if column.boolean:
        spellings |= {text: code for level, code in codes.items() for text in _TRUTHS.get(level, ())}
    return spellings | {folded(level): code for level, code in reversed(list(codes.items()))}


def _as_stored(texts: Iterable[str], column: Column) -> dict[str, str]:
    """Such as 7 and 7.0 for the text 007, provided that no other text has the same value."""
    texts = list(texts)
    values = _numbers(texts, column).to_list()
    counts = Counter(values)
    return {
        spelling: text
        for text, value in zip(texts, values, strict=True)
        if value is not None and abs(value) < EXACT_BELOW and counts[value] == 1
        for spelling in (repr(value), repr(value).removesuffix(".0"))
    }


def _numbers(texts: Iterable[str], column: Column) -> pl.Series:
    return parse_numbers(pl.Series(list(texts), dtype=pl.String), column.decimal or ".")


def _without(value: Expr, codes: pl.Series) -> Expr:
    """NULL for the codes that the user named as missing."""
    for code in codes.filter(codes.is_finite()):
        value = exp.Nullif(this=value, expression=f.node(code))
    return value


def _whole(seconds: Expr, unit: float) -> Expr:
    return exp.Floor(this=f.quotient(seconds, unit))


def _looked_up(text: Expr, codes: Mapping[str, int], otherwise: Expr) -> Expr:
    return f.case([(exp.convert(level), exp.convert(code)) for level, code in codes.items()], otherwise, text)


def utc_offsets(zone: str) -> tuple[list[tuple[int, float]], float]:
    """In seconds, from 1970 to 2100: each moment of change with the offset before it, and the last offset."""
    clock = datetime.strptime(zone, "%z").tzinfo if zone[0] in "+-" else ZoneInfo(zone)

    def offset(moment: int) -> float:
        return (datetime.fromtimestamp(moment, clock).utcoffset() or timedelta()).total_seconds()

    def change_in(week: range) -> int:
        return week[bisect_left(week, True, key=lambda moment: offset(moment) != offset(week[0]))]

    weeks = (range(start, start + WEEK + 1) for start in range(0, YEAR_2100, WEEK))
    changes = [(change_in(week), offset(week[0])) for week in weeks if offset(week[0]) != offset(week[-1])]
    return changes, offset(YEAR_2100)
