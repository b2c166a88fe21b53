"""Which column plays which part, which rows can be used, and what the target is."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from foldwise.core.columns import Column
from foldwise.core.errors import FoldwiseError, plural
from foldwise.core.folds import Layout
from foldwise.core.labels import infer_task, positive_class
from foldwise.core.messages import listing
from foldwise.model.target import Label, Target
from foldwise.tables import Table
from foldwise.workflow.plan import Plan
from foldwise.workflow.prepare.selection import Selection

MOST_CLASSES = 100
# Squares of larger numbers, summed over many rows, would overflow.
LARGEST_NUMBER = 1e100


@dataclass(frozen=True)
class Roles:
    """features: every column that may become an input, before ids and the like are set aside."""

    target: Column
    weight: Column | None
    group: Column | None
    time: Column | None
    features: tuple[Column, ...]

    @property
    def special(self) -> dict[str, Column]:
        roles = {"target": self.target, "weight": self.weight, "group": self.group, "time": self.time}
        return {role: column for role, column in roles.items() if column is not None}


def assign_roles(table: Table, plan: Plan) -> Roles:
    asked = {"target": plan.target, "weight": plan.weight, "group": plan.group, "time": plan.time}
    special = {role: table.columns[table.find(name)] for role, name in asked.items() if name is not None}
    target = special["target"]
    wanted, dropped = table.find_all(plan.features), table.find_all(plan.drop)
    for role, column in special.items():
        if column is target and role != "target":
            raise FoldwiseError(
                f"{target.name!r} cannot be both the target and --{role}. Name another column."
            )
        if column.name in wanted and role in ("target", "group"):
            raise FoldwiseError(
                f"{column.name!r} is the {role}, so it cannot be a feature. Take it out of --features."
            )
    for role, kinds in (
        ("target", ("number", "category")),
        ("weight", ("number",)),
        ("time", ("number", "date")),
    ):
        if role in special and special[role].kind not in kinds:
            raise FoldwiseError(
                f"--{role} needs a {' or '.join(kinds)} column, and {special[role].name!r} of {table.name} "
                f"is a {special[role].kind} column. Name another, or mend its values."
            )
    offered = set(wanted or table.columns.keys() - {column.name for column in special.values()}) - set(
        dropped
    )
    features = tuple(column for name, column in table.columns.items() if name in offered)
    return Roles(target, special.get("weight"), special.get("group"), special.get("time"), features)


def usable_rows(table: Table, roles: Roles, log_target: bool, notices: list[str]) -> Selection:
    """The rows that have a target and every other role's value, and some weight."""
    present = {role: column.name for role, column in roles.special.items() if column.name in table.columns}
    masks, start, lacking = [], 0, Counter[str]()
    for frame in table.batches(list(present.values())):
        keep = np.ones(frame.height, bool)
        for role, name in present.items():
            values = frame[name]
            _check_values(role, values, log_target, f"of {table.name}", start)
            unusable = values.is_null() if role != "weight" else values.fill_null(0.0) == 0
            lacking[name] += int((unusable.to_numpy() & keep).sum())
            keep &= ~unusable.to_numpy()
        masks.append(keep)
        start += frame.height
    notices += [
        f"Dropped {plural(count, 'row')} of {table.name} with no {name!r}."
        for name, count in lacking.items()
        if count
    ]
    if lacking.total() == table.n_rows:
        raise FoldwiseError(
            f"No row of {table.name} has a value in {listing(+lacking)}. Name another column."
        )
    return Selection.of(table).take(np.concatenate(masks))


def _check_values(role: str, values: pl.Series, log_target: bool, where: str, start: int) -> None:
    if values.dtype != pl.Float64 or role not in ("target", "weight"):
        return
    rules = [(values.abs() > LARGEST_NUMBER, "That is too large to square and add up: rescale the column.")]
    if role == "weight":
        rules.append((values < 0, "Weights cannot be negative: mend it, or leave out --weight."))
    elif log_target:
        rules.append((values <= 0, "--log-target needs values above zero: mend it, or leave out the flag."))
    for broken, remedy in rules:
        for row in broken.arg_true().head(1):
            raise FoldwiseError(
                f"Column {values.name!r} {where} holds {values[row]:g} in data row {start + row + 1:,}. "
                f"{remedy}"
            )


def describe_target(rows: Selection, column: Column, plan: Plan, source: str) -> Target:
    counts = _distinct(rows, column)
    where = f"The target {column.name!r} of {source}"
    if len(counts) == 1:
        raise FoldwiseError(
            f"{where} is constant: every row holds {listing(counts)}, so there is nothing to predict. "
            "Name another column, or give rows with other values."
        )
    task = infer_task(counts, plan.task, where)
    if task == "regression":
        return Target(column, task, log=plan.log_target)
    if plan.log_target:
        raise FoldwiseError(f"--log-target is for numbers, and {column.name!r} holds classes. Leave it out.")
    if len(counts) > MOST_CLASSES:
        raise FoldwiseError(
            f"{where} has more than {MOST_CLASSES} classes ({listing(counts, 3)}), which is the limit. "
            "Merge some, or name another column."
        )
    labels = sorted(counts)
    if sorted(counts.values())[-2] < 2:
        raise FoldwiseError(
            f"{where} needs two classes with at least 2 rows each; it has {listing(labels)}. Give more rows."
        )
    if task == "binary" and positive_class(labels, [counts[label] for label in labels], plan.positive) == 0:
        labels.reverse()
    return Target(column, task, tuple(labels))


def _distinct(rows: Selection, column: Column) -> dict[Label, int]:
    """Label -> rows; past the limit on classes, only some."""
    counts = Counter[Any]()
    for frame in rows.frames([column.name]):
        counted = frame[column.name].rename("value").value_counts().sort("value")
        counts.update(dict(counted.head(MOST_CLASSES + 1).iter_rows()))
        if len(counts) > MOST_CLASSES:
            break
    if column.boolean:
        return {value == "True": count for value, count in counts.items()}
    if column.kind == "number" and all(value.is_integer() for value in counts):
        return {int(value): count for value, count in counts.items()}
    return dict(counts)


def layout_of(rows: Selection, target: Target, group: Column | None, time: Column | None) -> Layout:
    classes = None
    if target.classes:
        classes = np.concatenate([target.encode(frame[target.name]) for frame in rows.frames([target.name])])
    groups, times = (
        None if column is None else rows.frame([column.name])[column.name].rank("dense").to_numpy()
        for column in (group, time)
    )
    return Layout(rows.n_rows, classes, groups, times)
