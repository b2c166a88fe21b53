"""Typed columns as plain arrays of numbers and category codes. Nothing here is learned."""

import re
from collections.abc import Callable, Collection, Container, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self, TypeVar

import numpy as np
import polars as pl

from foldwise.core.arrays import Array, Floats, Ints
from foldwise.core.columns import Column
from foldwise.data.text import Texts, Vocabulary
from foldwise.data.typing.missing import as_gaps, code_names
from foldwise.data.typing.numbers import TIME_OF_DAY

Part = Literal["year", "month", "weekday", "hour", "code", "season"]
DATE_PARTS: tuple[Part, ...] = ("year", "month", "weekday", "hour")
DAYS_A_YEAR = 365.2425
# Whole numbers between these may be years.
FIRST_YEAR, LAST_YEAR = 1800.0, 2100.0
UNKNOWN = -1
# Up to this many rows, a dict finds their codes sooner than polars can start.
FEW_ROWS = 32
# Whether a variable is a category, and its position among the inputs' numbers or categories.
Place = tuple[bool, int]
# Each row's places on an axis, and its weight on each, both (entries, rows).
Located = tuple[Ints, Floats]
Where = TypeVar("Where")
# Among the levels of a number's missing codes, the one for rows that hold a real number.
NO_CODE = "none"
_YEAR = re.compile(r"((fiscal|calendar|financial)[ _]?)?(year|yr|fy)|연도|년도|년", re.IGNORECASE)
_DATE_FORMATS = {"month": "%b", "weekday": "%a", "hour": "%H"}


@dataclass(frozen=True)
class Variable:
    """A column, or one part of it. A date's year with its fraction is a number. Other parts are categories.

    levels: None for a number. Among a category's levels, None stands for a missing value.
    missing_codes: they are gaps in the number, and the levels of its part `code`.
    period: the number at which a time of day is back at 0.
    is_time: `--time` names it. is_year: it dates the rows. Only fitting asks, so neither is saved.
    """

    column: str
    part: Part | None = None
    levels: tuple[str | None, ...] | None = None
    missing_codes: tuple[float, ...] = ()
    period: float | None = None
    is_time: bool = field(default=False, compare=False)
    is_year: bool = field(default=False, compare=False)

    @cached_property
    def is_trend(self) -> bool:
        """A number that counts time, whose effect goes on past the last row."""
        is_named = self.part is None and self.levels is None and bool(_YEAR.fullmatch(self.column.strip()))
        return self.part == "year" or self.is_time or self.is_year or is_named

    @property
    def name(self) -> str:
        return self.column if self.part is None else f"{self.column} ({self.part})"

    def level_name(self, code: int) -> str:
        level = (self.levels or ())[code]
        return f"{self.name} is missing" if level is None else f"{self.name} = {level}"

    def series(self, frame: pl.DataFrame) -> pl.Series:
        column = frame.get_column(self.column)
        if self.part is None:
            return as_gaps(column, self.missing_codes)
        if self.part == "code":
            return code_names(column, self.missing_codes).fill_null(NO_CODE).set(column.is_null(), None)
        if self.period:
            return column.floor().cast(pl.Int64, strict=False).cast(pl.String).str.zfill(2)
        if self.part == "year":
            return 1970 + column.dt.epoch("us") / (86_400e6 * DAYS_A_YEAR)
        return column.dt.strftime(_DATE_FORMATS[self.part])

    def codes(self, frame: pl.DataFrame) -> Ints:
        series = self.series(frame)
        if len(series) > FEW_ROWS:
            return codes_of(series, self.levels or ())
        return np.array([self._codes.get(level, UNKNOWN) for level in series.to_list()], np.int32)

    @cached_property
    def _codes(self) -> dict[str | None, int]:
        return {level: code for code, level in enumerate(self.levels or ())}


def variables_of(column: Column) -> tuple[list[Variable], list[Variable]]:
    """The numbers that a column gives, and the categories, whose levels are yet to be found."""
    name = column.name
    if column.kind == "text":
        return [], []
    if column.kind == "category":
        return [], [Variable(name)]
    if column.kind == "date":
        return [Variable(name, "year")], [Variable(name, part) for part in DATE_PARTS[1:]]
    if column.unit == TIME_OF_DAY:
        return [Variable(name, period=24.0)], [Variable(name, "hour", period=24.0)]
    codes = [Variable(name, "code", missing_codes=column.codes)] if column.codes else []
    return [Variable(name, missing_codes=column.codes)], codes


def tells_apart(category: Variable, levels: Collection[str | None]) -> bool:
    """Whether a category with these levels says more than its column's number, with its gaps, does."""
    known = NO_CODE if category.part == "code" else None
    return category.part is None or len(set(levels) - {known}) > 1


@dataclass(frozen=True, kw_only=True)
class Text(Variable):
    vocabulary: Vocabulary


@dataclass(frozen=True)
class Values:
    """numbers: (rows, numeric variables), NaN where missing. codes: (rows, categories), or UNKNOWN."""

    numbers: Floats
    codes: Ints
    texts: tuple[Texts, ...] = ()
    _located: dict[Any, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: Array | slice) -> Self:
        return type(self)(self.numbers[rows], self.codes[rows], tuple(each.take(rows) for each in self.texts))

    def on(self, axis: Callable[["Values"], Where]) -> Where:
        """Where the rows lie on an axis, or in some trees. It is worked out once for all who ask."""
        if axis not in self._located:
            self._located[axis] = axis(self)
        where: Where = self._located[axis]
        return where

    def afresh(self) -> Self:
        """The same arrays, for work whose located rows need not be kept afterwards."""
        return type(self)(self.numbers, self.codes, self.texts)


@dataclass(frozen=True)
class Inputs:
    """The variables that a model reads, in the order of `Values`."""

    numbers: tuple[Variable, ...]
    categories: tuple[Variable, ...]
    texts: tuple[Text, ...] = ()

    @property
    def level_counts(self) -> Ints:
        return np.array([len(each.levels or ()) for each in self.categories], int)

    @cached_property
    def places(self) -> dict[str, tuple[list[int], list[int]]]:
        """Column -> the positions of its numbers, and of its categories. A date has several, a text none."""
        places: dict[str, tuple[list[int], list[int]]] = {}
        for kind, variables in enumerate((self.numbers, self.categories)):
            for position, each in enumerate(variables):
                places.setdefault(each.column, ([], []))[kind].append(position)
        return places | {each.column: ([], []) for each in self.texts}

    @cached_property
    def positions(self) -> dict[tuple[bool, str], int]:
        """Of each variable among its kind, by whether it is a category and by its name."""
        kinds = (False, self.numbers), (True, self.categories)
        return {(kind, each.name): at for kind, variables in kinds for at, each in enumerate(variables)}

    @property
    def time(self) -> int | None:
        """The position of the number that orders the rows."""
        return next((at for at, each in enumerate(self.numbers) if each.is_time), None)

    def timed_by(self, time: Column | None, year: str | None) -> Self:
        named = time and time.name
        numbers = (
            replace(each, is_time=each.column == named, is_year=each.column == year)
            if each.column in (named, year)
            else each
            for each in self.numbers
        )
        return replace(self, numbers=tuple(numbers))

    def at(self, place: Place) -> Variable:
        return (self.categories if place[0] else self.numbers)[place[1]]

    def without_codes(self, frame: pl.DataFrame) -> pl.DataFrame:
        """With gaps for missing codes, for summaries of the columns."""
        coded = [each.series(frame) for each in self.numbers if each.missing_codes]
        return frame.with_columns(coded) if coded else frame

    def values(self, frame: pl.DataFrame, unread: Container[str] = ()) -> Values:
        """unread: columns that the frame lacks because nothing will look at them. They come out as zeros."""
        numbers = np.empty((frame.height, len(self.numbers)), order="F")
        for position, each in enumerate(self.numbers):
            numbers[:, position] = 0.0 if each.column in unread else each.series(frame).to_numpy()
        codes = np.zeros((frame.height, len(self.categories)), np.int32, order="F")
        for position, each in enumerate(self.categories):
            if each.column not in unread:
                codes[:, position] = each.codes(frame)
        blank = pl.repeat(None, frame.height, dtype=pl.String, eager=True) if self.texts else None
        texts = (
            Texts.of(frame.get_column(each.column, default=blank), each.vocabulary) for each in self.texts
        )
        return Values(numbers, codes, tuple(texts))


def codes_of(texts: pl.Series, levels: Sequence[str | None]) -> Ints:
    """Each text's position among the levels."""
    named = {level: code for code, level in enumerate(levels) if level is not None}
    codes = (
        texts.replace_strict(named, default=UNKNOWN, return_dtype=pl.Int32).to_numpy() if named else UNKNOWN
    )
    return np.where(texts.is_null().to_numpy(), levels.index(None) if None in levels else UNKNOWN, codes)
