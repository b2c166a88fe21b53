"""Which column plays which part."""

from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.columns import Column
from foldwise.core.errors import user_error
from foldwise.core.messages import Message
from foldwise.data import Table
from foldwise.data.selection import Selection
from foldwise.data.variables import FIRST_YEAR, LAST_YEAR, Inputs
from foldwise.study.plan import Plan

# The kinds of column that can play each part.
KINDS = {
    "target": ("number", "category"),
    "weight": ("number",),
    "group": ("number", "category", "date"),
    "time": ("number", "date"),
    "exposure": ("number",),
    "event": ("number", "category"),
}
# A column of years is told from so many of the first rows.
YEAR_ROWS = 20_000


@dataclass(frozen=True)
class Roles:
    """features: every column that may become an input, before ids and the like are set aside.

    forced: the names of those that every model must keep. by: the columns whose levels are scored apart.
    year: the name of the number that dates the rows, if any.
    """

    target: Column
    weight: Column | None
    group: Column | None
    time: Column | None
    exposure: Column | None
    event: Column | None
    features: tuple[Column, ...]
    forced: frozenset[str]
    by: tuple[Column, ...]
    year: str | None = None

    @property
    def special(self) -> dict[str, Column]:
        return {role: column for role in KINDS if (column := getattr(self, role)) is not None}


def assign_roles(table: Table, plan: Plan) -> Roles:
    special = {
        role: table.columns[table.find(name)] for role in KINDS if (name := getattr(plan, role)) is not None
    }
    wanted, dropped, forced, by = map(table.find_all, (plan.features, plan.drop, plan.force, plan.by))
    for role, column in special.items():
        _check_role(role, column, special["target"], table)
        for option, names in (("features", wanted), ("force", forced)):
            if column.name in names and role in ("target", "group", "event"):
                raise user_error(
                    "role-as-feature",
                    "{name!r} is named by --{role}, so it cannot be a feature. Take it out of --{option}.",
                    name=column.name,
                    role=role,
                    option=option,
                )
    if both := [name for name in forced if name in dropped]:
        raise user_error(
            "forced-and-dropped", "--force and --drop both name {names:list}. Keep one.", names=both
        )
    unnamed = table.columns.keys() - {column.name for role, column in special.items() if role != "time"}
    offered = {*(wanted or unnamed), *forced} - set(dropped)
    return Roles(
        special["target"],
        special.get("weight"),
        special.get("group"),
        special.get("time"),
        special.get("exposure"),
        special.get("event"),
        features=tuple(column for name, column in table.columns.items() if name in offered),
        forced=frozenset(forced),
        by=tuple(table.columns[name] for name in by),
    )


def with_year(roles: Roles, train: Selection, inputs: Inputs) -> Roles:
    """The latest year counts, since a row comes after what it tells of: a house is built, and then sold."""
    if not inputs.numbers:
        return roles
    head = train.head([each.column for each in inputs.numbers], YEAR_ROWS)
    numbers = inputs.values(head, unread=inputs.places.keys() - head.columns).numbers
    years = {each: own[~np.isnan(own)] for each, own in zip(inputs.numbers, numbers.T, strict=True)}
    means = {each: own.mean() for each, own in years.items() if len(own) and (each.part or _are_years(own))}
    latest = max(means, key=means.__getitem__, default=None)
    return roles if latest is None or latest.part else replace(roles, year=latest.column)


def _are_years(numbers: Floats) -> bool:
    """Whole, evenly spaced, and in the calendar's range."""
    if numbers.min() < FIRST_YEAR or numbers.max() > LAST_YEAR or (numbers % 1).any():
        return False
    return len(np.unique(np.diff(np.unique(numbers)))) == 1


def _check_role(role: str, column: Column, target: Column, table: Table) -> None:
    if column is target and role != "target":
        raise user_error(
            "target-in-two-roles",
            "{name!r} cannot be both the target and --{role}. Name another column.",
            name=target.name,
            role=role,
        )
    if column.kind in KINDS[role]:
        return
    reading = table.readings[column.name]
    if reading.stated:
        remedy = Message(
            "role-kind-stated", "Name another, or take it out of --categories, --numbers, --dates or --text."
        )
    else:
        remedy = reading.guess or Message(
            "role-kind-seen",
            "It holds cells such as {cell!r}. Name another, mend its values, or give its kind with "
            "--categories, --numbers or --dates.",
            cell=reading.example[:40],
        )
    raise user_error(
        "role-of-wrong-kind",
        "--{role} needs a {kinds} column, and {name!r} of {source} is a {kind} column. {remedy}",
        role=role,
        kinds=_kind_words(KINDS[role]),
        name=column.name,
        source=table.name,
        kind=_kind_words((column.kind,)),
        remedy=remedy,
    )


def _kind_words(kinds: tuple[str, ...]) -> Message:
    words = {
        "number": Message("role-kind-number", "number"),
        "category": Message("role-kind-category", "category"),
        "date": Message("role-kind-date", "date"),
        "text": Message("role-kind-text", "text"),
    }
    if len(kinds) == 1:
        return words[kinds[0]]
    return Message("role-kind-either", "{one} or {other}", one=words[kinds[0]], other=words[kinds[1]])
