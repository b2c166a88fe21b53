"""Which rows can be used, and which values are refused."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import polars as pl

from foldwise.core.arrays import Bools
from foldwise.core.errors import FoldwiseError, user_error
from foldwise.core.messages import Message
from foldwise.data import Table
from foldwise.data.selection import Selection
from foldwise.learners.dataset import LARGEST_NUMBER
from foldwise.objectives.losses import NumberLoss
from foldwise.objectives.survival import negative_duration
from foldwise.study.prepare.roles import Roles

# A column, the rows of it that are refused, and the remedy.
Rule = tuple[pl.Series, Bools, Message]


def usable_rows(table: Table, roles: Roles, log_target: bool, notices: list[str]) -> Selection:
    """The rows that have a target and every other role's value, some weight and some exposure."""
    present = {role: column.name for role, column in roles.special.items() if column.name in table.columns}
    masks, start, lacking = [], 0, Counter[str]()
    for frame in table.batches(list(dict.fromkeys(present.values()))):
        columns = {role: frame[name] for role, name in present.items()}
        for rule in _rules(columns, log_target):
            _enforce(rule, table.name, start)
        keep = np.ones(frame.height, bool)
        for role, values in columns.items():
            unusable = values.fill_null(0.0) == 0 if role in ("weight", "exposure") else values.is_null()
            lacking[values.name] += int((unusable.to_numpy() & keep).sum())
            keep &= ~unusable.to_numpy()
        masks.append(keep)
        start += frame.height
    for name, count in (+lacking).items():
        about = {"count": count, "source": table.name, "name": name}
        if name in (present.get("weight"), present.get("exposure")):
            notices.append(
                Message(
                    "dropped-zero-rows",
                    "Dropped {count:row|rows} of {source} where {name!r} is 0 or missing.",
                    **about,
                )
            )
        else:
            notices.append(
                Message("dropped-rows", "Dropped {count:row|rows} of {source} with no {name!r}.", **about)
            )
    if lacking.total() == table.n_rows:
        raise user_error(
            "no-usable-row",
            "No row of {source} has a value in {names:list}. Name another column.",
            source=table.name,
            names=list(+lacking),
        )
    return Selection.of(table).take(np.concatenate(masks))


def refuse_invalid_targets(rows: Selection, target: str, loss: NumberLoss, source: str) -> None:
    start = 0
    for frame in rows.frames([target]):
        for at in np.flatnonzero(loss.invalid(frame[target].to_numpy()))[:1]:
            remedy = Message(
                "target-invalid-for-loss",
                "{requirement} Mend it, or choose another --loss.",
                requirement=loss.requirement(),
            )
            raise _refusal(target, source, frame[target][int(at)], rows.row_numbers()[start + at], remedy)
        start += frame.height


def _rules(columns: dict[str, pl.Series], log_target: bool) -> Iterator[Rule]:
    numbers = {
        role: (values, values.to_numpy())
        for role, values in columns.items()
        if values.dtype == pl.Float64 and role in ("target", "weight", "exposure")
    }
    too_large = Message("too-large", "That is too large to square and add up: rescale the column.")
    yield from ((column, np.abs(values) > LARGEST_NUMBER, too_large) for column, values in numbers.values())
    if "weight" in numbers:
        column, weight = numbers["weight"]
        remedy = Message("weight-below-zero", "Weights cannot be negative: mend it, or leave out --weight.")
        yield column, weight < 0, remedy
    if "target" not in numbers:
        return
    target, y = numbers["target"]
    if log_target:
        remedy = Message(
            "log-of-zero", "--log-target needs values above zero: mend it, or leave out the flag."
        )
        yield target, y <= 0, remedy
    if "event" in columns:
        yield target, y < 0, negative_duration()
    if "exposure" in numbers:
        column, exposure = numbers["exposure"]
        remedy = Message(
            "exposure-needed", "Every row needs an exposure of 0 or more: mend it, or drop the row."
        )
        yield column, ~(exposure >= 0) & ~np.isnan(y), remedy
        remedy = Message(
            "count-without-exposure",
            "That row's {target!r} is not 0, which is impossible with no exposure: mend one of the two.",
            target=target.name,
        )
        yield column, (exposure == 0) & (np.abs(y) > 0), remedy


def _enforce(rule: Rule, source: str, start: int) -> None:
    column, broken, remedy = rule
    for at in np.flatnonzero(broken)[:1].tolist():
        raise _refusal(column.name, source, column[at], start + at + 1, remedy)


def _refusal(name: str, source: str, value: float | None, row: int, remedy: Message) -> FoldwiseError:
    where = {"name": name, "source": source, "row": int(row), "remedy": remedy}
    if value is None:
        message = Message(
            "value-missing-in-row",
            "Column {name!r} of {source} is missing in data row {row:,}. {remedy}",
            **where,
        )
    else:
        message = Message(
            "value-refused-in-row",
            "Column {name!r} of {source} holds {value:g} in data row {row:,}. {remedy}",
            value=value,
            **where,
        )
    return FoldwiseError(message)
