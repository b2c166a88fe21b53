"""Choose the inputs from the training rows: set aside ids and constants, and list levels and tokens."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from foldwise.core.columns import Column, ColumnReading
from foldwise.core.errors import FoldwiseError, user_error
from foldwise.core.messages import Message
from foldwise.data.selection import Selection
from foldwise.data.variables import Inputs, Variable, tells_apart, variables_of
from foldwise.study.prepare.text import gather_tokens

HEAD_ROWS = 20_000
# Below this many distinct values, a column that never repeats may just belong to a small table.
FEWEST_ID_VALUES = 20
# Squares of smaller numbers, and their products with others, would vanish.
SMALLEST_NUMBER = 1e-100
_ID_WORD = re.compile(r"(^|[\W_])(p?id|uu?id|guid|key)$|^id[\W_]|#$|(번호|아이디)$", re.IGNORECASE)
_CAMEL_ID = re.compile(r"[a-z](ID|Id)$")
_ENTITY = re.compile(
    r"(subject|patient|participant|customer|user|person|client|account|firm|company)[\W_]?(id|no|number)?",
    re.IGNORECASE,
)
_COUNTER = re.compile(r"index|idx|row|order|no\.?|nr|number|instant|column_1", re.IGNORECASE)
# What pandas and R call row labels that they have read back from a file.
_ROW_LABELS = re.compile(r"unnamed: 0|row[._]?names|__index_level_\d+__|\.\.\.1", re.IGNORECASE)


@dataclass(frozen=True)
class Screened:
    """columns: the ones in use, with their levels. repeated_ids: kept or not, they look like groups."""

    columns: tuple[Column, ...]
    inputs: Inputs
    set_aside: dict[str, Message]
    repeated_ids: tuple[str, ...]

    @property
    def identifiers(self) -> tuple[str, ...]:
        return tuple(name for name, why in self.set_aside.items() if why.code == "aside-identifier")


def screen(
    rows: Selection,
    features: Sequence[Column],
    named: bool,
    keep: Collection[str],
    readings: Mapping[str, ColumnReading],
) -> Screened:
    """A column that the user asked for is set aside only if it cannot be used at all.

    named: the user listed every one of these columns. keep: the user asked for these by another flag.
    readings: the table's, which tell the columns whose kind was stated, and row labels.
    """
    head = rows.head([column.name for column in features], HEAD_ROWS)
    asked = {*(head.columns if named else keep), *(name for name, each in readings.items() if each.stated)}
    indexes = {name for name, each in readings.items() if each.is_index}
    set_aside, repeated = {}, []
    for column in features:
        name, values = column.name, head[column.name]
        if head.height == rows.n_rows and (reason := _why_useless(values)):
            set_aside[name] = reason
            continue
        if name not in asked and (reason := _why_unfit(column, values, name in indexes)):
            set_aside[name] = reason
        elif column.kind == "number":
            refuse_tiny(values)
        if not named and _is_repeated_id(column, head):
            repeated.append(name)
    columns, inputs = gather_levels(rows, [each for each in features if each.name not in set_aside])
    if not columns:
        raise FoldwiseError(_nothing_left(set_aside))
    return Screened(columns, inputs, set_aside, tuple(repeated))


def gather_levels(rows: Selection, columns: Sequence[Column]) -> tuple[tuple[Column, ...], Inputs]:
    """The columns with their levels, and their variables."""
    variables = [variables_of(column) for column in columns]
    numbers = [each for own, _ in variables for each in own]
    found: dict[Variable, set[str | None]] = {each: set() for _, own in variables for each in own}
    if found:
        for frame in rows.frames(list(dict.fromkeys(variable.column for variable in found))):
            for variable, levels in found.items():
                levels.update(variable.series(frame).unique())
    categories = [
        replace(variable, levels=tuple(sorted(levels, key=lambda level: (level is None, level))))
        for variable, levels in found.items()
        if tells_apart(variable, levels)
    ]
    levels_of = {
        each.column: tuple(filter(None, each.levels or ())) for each in categories if each.part is None
    }
    kept = tuple(c if c.kind == "number" else replace(c, levels=levels_of.get(c.name, ())) for c in columns)
    return kept, Inputs(tuple(numbers), tuple(categories), gather_tokens(rows, columns))


def refuse_tiny(values: pl.Series) -> None:
    """A column of numbers too small to square would pass for a constant."""
    largest = np.fmax.reduce(np.abs(values.to_numpy()), initial=0.0) if values.dtype == pl.Float64 else 0.0
    if 0 < largest < SMALLEST_NUMBER:
        raise user_error(
            "tiny-numbers",
            "Column {name!r} holds no number larger than {largest:.3g}, which is too small to square "
            "and add up. Rescale the column.",
            name=values.name,
            largest=largest,
        )


def _nothing_left(set_aside: Mapping[str, Message]) -> Message:
    if not set_aside:
        return Message("no-inputs", "No column is left to predict from. Add some, or drop fewer.")
    return Message(
        "all-set-aside",
        "No column is left to predict from ({reasons:list}). Add some, or name them with --features.",
        reasons=[f"{name}: {why}" for name, why in set_aside.items()],
    )


def _why_useless(values: pl.Series) -> Message | None:
    nulls = values.null_count()
    if nulls == len(values):
        return Message("aside-empty", "empty")
    return Message("aside-constant", "constant") if not nulls and values.min() == values.max() else None


def _why_unfit(column: Column, values: pl.Series, is_index: bool) -> Message | None:
    name = column.name.strip()
    named_as_id, holds_labels = is_named_as_id(name), is_index or _ROW_LABELS.fullmatch(name)
    is_category = column.kind == "category"
    if column.kind == "text" and not (named_as_id or holds_labels):
        return None
    if not (is_category or named_as_id or holds_labels or _COUNTER.fullmatch(name)):
        return None
    present = values.drop_nulls()
    if not _could_be_ids(present):
        return None
    identifier, distinct = Message("aside-identifier", "an identifier"), present.n_unique()
    if (named_as_id or holds_labels) and distinct > 0.95 * len(present):
        return identifier
    # A code that repeats, such as a shop's, may have an effect under any name.
    if (is_category and not _is_free_text(present)) or named_as_id:
        return None
    if not is_category:
        return identifier if (np.diff(present.to_numpy()) > 0).all() else None
    # Text comes this far only where no model that reads it is tried.
    has_spaces = present.str.contains(" ").sum() > len(present) / 2
    return (
        identifier
        if distinct > 0.95 * len(present) and not has_spaces
        else Message("aside-text", "free text")
    )


def is_named_as_id(name: str) -> bool:
    name = name.strip()
    return bool(_ID_WORD.search(name) or _CAMEL_ID.search(name) or _ENTITY.fullmatch(name))


def _could_be_ids(present: pl.Series) -> bool:
    """Labels or whole numbers, and more than a few of them."""
    is_whole = present.dtype == pl.Float64 and (present == present.floor()).all()
    return (is_whole or present.dtype == pl.String) and present.n_unique() >= 5


def _is_free_text(present: pl.Series) -> bool:
    distinct = present.n_unique()
    return distinct >= FEWEST_ID_VALUES and distinct > 0.5 * len(present)


def _is_repeated_id(column: Column, head: pl.DataFrame) -> bool:
    """Whether a column seems to name units, such as firms, that each have several rows."""
    named_as_id = is_named_as_id(column.name)
    if not (named_as_id or column.kind == "category"):
        return False
    present = head[column.name].drop_nulls()
    distinct = present.n_unique()
    if not _could_be_ids(present) or distinct > 0.95 * len(present):
        return False
    if named_as_id:
        return True
    # Months and times of day also come once in each period, but they are no units.
    if distinct <= 12 or present.str.contains(r"^[0-9]{1,2}[:.][0-9]{2}").all():
        return False
    # An ordinary category has few levels with many rows each, and units are the other way round.
    many_small = distinct >= FEWEST_ID_VALUES and 2 * distinct <= len(present) <= 10 * distinct
    return many_small or any(_is_panel(head[column.name], period) for period in head.get_columns())


def _is_panel(units: pl.Series, periods: pl.Series) -> bool:
    """Whether no unit comes twice in a period, and most units come in most periods."""
    if periods.dtype == pl.String or units.n_unique() * periods.n_unique() > 2 * len(units):
        return False
    return pl.DataFrame([units, periods]).is_unique().all()
