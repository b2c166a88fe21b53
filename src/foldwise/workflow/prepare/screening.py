"""Choose the inputs from the training rows: set aside ids, constants and free text, and list levels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from foldwise.core.columns import Column
from foldwise.core.errors import FoldwiseError
from foldwise.core.messages import listing
from foldwise.features.variables import DATE_PARTS, Inputs, Variable
from foldwise.workflow.prepare.selection import Selection

HEAD_ROWS = 20_000
MOST_LEVELS = 1_000
# Below this many distinct values, a column that never repeats may just belong to a small table.
FEWEST_ID_VALUES = 20
IDENTIFIER, REPEATED_IDENTIFIER = "an identifier", "a repeated identifier"
_ID_WORD = re.compile(r"(^|[\W_])(p?id|uu?id|guid|key)$|^id[\W_]|#$|(번호|아이디)$", re.IGNORECASE)
_CAMEL_ID = re.compile(r"[a-z](ID|Id)$")
_ENTITY = re.compile(
    r"(subject|patient|participant|customer|user|person|client|account)[\W_]?(id|no|number)?", re.IGNORECASE
)
_COUNTER = re.compile(
    r"index|idx|row|rownames|order|no\.?|nr|number|instant|unnamed: 0|column_1", re.IGNORECASE
)


@dataclass(frozen=True)
class Screened:
    """columns: the ones in use, with their levels. repeated_ids: kept or not, they look like groups."""

    columns: tuple[Column, ...]
    inputs: Inputs
    set_aside: dict[str, str]
    repeated_ids: tuple[str, ...]


def screen(rows: Selection, features: Sequence[Column], named: bool) -> Screened:
    """named: the user listed these columns, so only what cannot be used at all is set aside."""
    head = rows.head([column.name for column in features], HEAD_ROWS)
    is_whole_table = head.height == rows.n_rows
    set_aside, repeated = {}, []
    for column in features:
        values = head[column.name]
        if is_whole_table and _is_constant(values):
            set_aside[column.name] = "empty" if values.null_count() == len(values) else "constant"
        elif not named and (reason := _unfit(column, values)):
            if reason == REPEATED_IDENTIFIER:
                repeated.append(column.name)
            # A repeated code such as a shop's is a fair category; as a number it would mean nothing.
            if reason != REPEATED_IDENTIFIER or column.kind == "number" or _is_free_text(values):
                set_aside[column.name] = reason
    columns, inputs, crowded = gather_levels(
        rows, [column for column in features if column.name not in set_aside]
    )
    if crowded and named:
        raise FoldwiseError(
            f"Column {crowded[0]!r} has more than {MOST_LEVELS:,} categories, which is the limit. "
            "Merge some, or take it out of --features."
        )
    set_aside |= dict.fromkeys(crowded, f"more than {MOST_LEVELS:,} categories")
    if not columns:
        reasons = listing(f"{name}: {why}" for name, why in set_aside.items())
        raise FoldwiseError(
            f"No column is left to predict from{f' ({reasons})' if reasons else ''}. "
            "Add some, or name them with --features."
        )
    return Screened(columns, inputs, set_aside, tuple(repeated))


def gather_levels(
    rows: Selection, columns: Sequence[Column], most: int = MOST_LEVELS
) -> tuple[tuple[Column, ...], Inputs, list[str]]:
    """The columns with their levels, their variables, and the names of those left out for too many levels."""
    numbers = [
        Variable(c.name, None if c.kind == "number" else "year") for c in columns if c.kind != "category"
    ]
    found: dict[Variable, set[str | None]] = {
        Variable(column.name, part): set()
        for column in columns
        for part in {"number": (), "category": (None,), "date": DATE_PARTS[1:]}[column.kind]
    }
    if found:
        for frame in rows.frames(list(dict.fromkeys(variable.column for variable in found))):
            for variable, levels in found.items():
                if len(levels) <= most:
                    levels.update(variable.series(frame).unique().head(most + 1))
    crowded = [variable.column for variable, levels in found.items() if len(levels) > most]
    categories = [
        replace(variable, levels=tuple(sorted(levels, key=lambda level: (level is None, level))))
        for variable, levels in found.items()
        if variable.column not in crowded and (variable.part is None or len(levels - {None}) > 1)
    ]
    levels_of = {
        each.column: tuple(filter(None, each.levels or ())) for each in categories if each.part is None
    }
    kept = tuple(replace(c, levels=levels_of.get(c.name, ())) for c in columns if c.name not in crowded)
    return kept, Inputs(tuple(numbers), tuple(categories)), crowded


def _is_constant(values: pl.Series) -> bool:
    nulls = values.null_count()
    return nulls == len(values) or (nulls == 0 and values.min() == values.max())


def _is_free_text(values: pl.Series) -> bool:
    distinct = values.drop_nulls().n_unique()
    return distinct >= FEWEST_ID_VALUES and distinct > 0.5 * values.count()


def _unfit(column: Column, values: pl.Series) -> str | None:
    name = column.name.strip()
    named_as_id = bool(_ID_WORD.search(name) or _CAMEL_ID.search(name) or _ENTITY.fullmatch(name))
    if column.kind == "date" or not (named_as_id or column.kind == "category" or _COUNTER.fullmatch(name)):
        return None
    present = values.drop_nulls()
    distinct = present.n_unique()
    if column.kind == "number":
        numbers = present.to_numpy()
        if not (numbers == np.round(numbers)).all() or distinct < 5:
            return None
        if not named_as_id:
            return IDENTIFIER if (np.diff(numbers) > 0).all() else None
    if named_as_id and distinct >= 5:
        return IDENTIFIER if distinct > 0.95 * len(present) else REPEATED_IDENTIFIER
    if column.kind == "category" and _is_free_text(values):
        has_spaces = present.str.contains(" ").sum() > len(present) / 2
        return IDENTIFIER if distinct == len(present) and not has_spaces else "free text"
    return None
