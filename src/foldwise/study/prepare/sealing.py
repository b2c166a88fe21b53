"""Set the test rows apart: a share of the table, or a file of their own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from foldwise.core.arrays import Bools
from foldwise.core.columns import Column
from foldwise.core.errors import user_error
from foldwise.core.folds import Layout, hold_out
from foldwise.core.messages import Message
from foldwise.core.runner import Runner
from foldwise.data import Table, open_table
from foldwise.data.selection import Selection
from foldwise.model.outcomes import Outcome
from foldwise.model.prediction import require_columns
from foldwise.study.plan import Plan
from foldwise.study.prepare.roles import Roles
from foldwise.study.prepare.target import layout_of
from foldwise.study.prepare.usable import usable_rows
from foldwise.study.prepare.validation import FEWEST_UNITS, share_to_seal


@dataclass(frozen=True)
class Subset:
    """The training or the test rows, and the table that they are in."""

    table: Table
    rows: Selection
    layout: Layout

    def take(self, mask: Bools) -> Self:
        return type(self)(self.table, self.rows.take(mask), self.layout.take(mask))


def seal(everything: Subset, plan: Plan, notices: list[str]) -> tuple[Subset, Subset | None]:
    """The training rows, and the sealed rows if the plan seals any."""
    source = everything.table.name
    if not (share := share_to_seal(plan, everything.layout, source, notices)):
        return everything, None
    train, test = map(everything.take, hold_out(everything.layout, share, plan.seed))
    if train.rows.n_rows < FEWEST_UNITS - 1:
        raise user_error(
            "test-size-leaves-too-few",
            "--test-size {share:g} leaves {count:row|rows} of {source} to train on. "
            "Give a smaller share, or more rows.",
            share=share,
            count=train.rows.n_rows,
            source=source,
        )
    if unused := everything.rows.n_rows - train.rows.n_rows - test.rows.n_rows:
        notices.append(
            Message(
                "rows-left-unused",
                "Left {count:row|rows} unused, to keep both groups and times apart.",
                count=unused,
            )
        )
    return train, test


def read_test_file(
    plan: Plan,
    roles: Roles,
    outcome: Outcome,
    inputs: Sequence[Column],
    train: Selection,
    runner: Runner,
    notices: list[str],
) -> Subset:
    special = *roles.special.values(), *outcome.observed_columns
    like = list({column.name: column for column in (*roles.by, *special, *inputs)}.values())
    table = open_table(
        plan.test, plan.reading, memory_limit=runner.memory_bytes, like=like, fewest_parts=runner.fewest_parts
    )
    require_columns(table, [column.name for column in like])
    rows = usable_rows(table, roles, plan.log_target, notices)
    layout = layout_of(rows, outcome, roles.group, roles.time)
    names = [column.name for column in outcome.observed_columns]
    is_known = np.concatenate([outcome.is_known(outcome.observed(frame)) for frame in rows.frames(names)])
    if not is_known.all():
        strangers = rows.take(~is_known).frame(names[-1:]).to_series().unique().sort()
        raise user_error(
            "test-file-new-labels",
            "{name!r} of {source} holds {labels:list}, which the training rows do not. "
            "Mend the labels, or move some of those rows to the training file.",
            name=strangers.name,
            source=table.name,
            labels=strangers.to_list(),
        )
    notices += _overlaps(roles, train, rows, table.name)
    notices += [
        Message("notice-of-file", "{source}: {notice}", source=table.name, notice=notice.message)
        for notice in table.notices
    ]
    return Subset(table, rows, layout)


def _overlaps(roles: Roles, train: Selection, test: Selection, source: str) -> Iterator[Message]:
    if roles.group is not None:
        trained, tested = (each.frame([roles.group.name]).to_series() for each in (train, test))
        if count := tested.is_in(trained.implode()).sum():
            yield Message(
                "test-file-shares-groups",
                "{count:row|rows} of {source} belong to groups that are also trained on, so the test score "
                "may flatter.",
                count=count,
                source=source,
            )
    if roles.time is not None:
        trained, tested = (each.frame([roles.time.name]).to_series() for each in (train, test))
        if count := (tested <= trained.max()).sum():
            yield Message(
                "test-file-not-later",
                "{count:row|rows} of {source} are not later than the training rows, so the test score "
                "may flatter.",
                count=count,
                source=source,
            )
