"""What the target is, the loss that the run minimises for it, and what its splits must respect."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from foldwise.core.arrays import Ints
from foldwise.core.columns import Column
from foldwise.core.errors import FoldwiseError, user_error
from foldwise.core.folds import Layout
from foldwise.core.labels import class_code_notice, infer_task, positive_class, typed_label
from foldwise.core.messages import Message
from foldwise.data.selection import Selection
from foldwise.model.outcomes import Classes, Label, Number, Outcome
from foldwise.objectives.links import IDENTITY, LOG
from foldwise.objectives.losses import (
    NUMBER_LOSSES,
    LogLoss,
    NumberLoss,
    Poisson,
    Squared,
    TargetShape,
    loss_named,
)
from foldwise.study.plan import Plan
from foldwise.study.prepare.event import describe_event, event_conflict, rare_events
from foldwise.study.prepare.roles import Roles
from foldwise.study.prepare.screening import HEAD_ROWS, refuse_tiny

MOST_CLASSES = 100


def describe_target(rows: Selection, roles: Roles, plan: Plan, source: str, notices: list[str]) -> Outcome:
    if conflict := event_conflict(plan):
        raise FoldwiseError(conflict)
    column = roles.target
    counts = _distinct(rows, column)
    where = Message("the-target-of", "The target {name!r} of {source}", name=column.name, source=source)
    labels = sorted(counts)
    if len(counts) == 1:
        raise user_error(
            "target-constant",
            "{target} is constant: every row holds {labels:list}, so there is nothing to predict. "
            "Name another column, or give rows with other values.",
            target=where,
            labels=labels,
        )
    if roles.event is not None:
        return describe_event(column, roles.event, sorted(_distinct(rows, roles.event)), plan, source)
    # Claims of 0 or 1 are still counts where the user asks for a loss or gives an exposure.
    is_amount = column.kind == "number" and (plan.exposure is not None or not plan.chooses_loss)
    implied = "classification" if column.kind == "category" else "regression" if is_amount else None
    task = infer_task(counts, plan.task or implied, where)
    if task == "regression":
        if column.kind == "category":
            raise user_error(
                "categories-in-regression",
                "{target} holds categories, but regression needs numbers. To fit its labels as "
                "quantities, name it in --numbers.",
                target=where,
            )
        refuse_tiny(rows.head([column.name], HEAD_ROWS)[column.name])
        if plan.task is None and not is_amount and (notice := class_code_notice(column.name, counts)):
            notices.append(notice)
        return Number(column, Squared())
    if len(counts) > MOST_CLASSES:
        raise user_error(
            "target-too-many-classes",
            "{target} has more than {most} classes ({labels:list3}), which is the limit. "
            "Merge some, or name another column.",
            target=where,
            most=MOST_CLASSES,
            labels=list(counts),
        )
    if sorted(counts.values())[-2] < 2:
        raise user_error(
            "target-classes-too-small",
            "{target} needs two classes with at least 2 rows each; it has {labels:list}. Give more rows.",
            target=where,
            labels=labels,
        )
    if task == "binary" and positive_class(labels, [counts[label] for label in labels], plan.positive) == 0:
        labels.reverse()
    return Classes(column, LogLoss(len(labels)), tuple(labels))


def _distinct(rows: Selection, column: Column) -> dict[Label, int]:
    """Label -> rows; past the limit on classes, only some."""
    counts = Counter[Any]()
    for frame in rows.frames([column.name]):
        counted = frame[column.name].rename("value").value_counts().sort("value")
        counts.update(dict(counted.head(MOST_CLASSES + 1).iter_rows()))
        if len(counts) > MOST_CLASSES:
            break
    if column.kind == "category":
        return {typed_label(column, value): count for value, count in counts.items()}
    if all(value.is_integer() for value in counts):
        return {int(value): count for value, count in counts.items()}
    return dict(counts)


def layout_of(rows: Selection, outcome: Outcome, group: Column | None, time: Column | None) -> Layout:
    classes = rare_events(rows, outcome)
    if outcome.classes:
        classes = np.concatenate(
            [outcome.encode(frame[outcome.name]) for frame in rows.frames([outcome.name])]
        )
    names, when = (
        None if column is None else rows.frame([column.name]).to_series() for column in (group, time)
    )
    groups, times = (None if each is None else each.rank("dense").to_numpy() for each in (names, when))
    if classes is not None:
        return Layout(rows.n_rows, classes, groups, times, _is_reversed(outcome, classes))
    step = (
        _step(when)
        if when is not None and when.dtype.is_temporal() and outcome.task == "regression"
        else None
    )
    return Layout(rows.n_rows, None, groups, times, step=step)


def _step(dates: pl.Series) -> float | None:
    """The days between evenly spaced dates, up to a quarter. A few gaps, such as weekends, may be longer."""
    gaps = np.diff(dates.unique().sort().dt.epoch("us").to_numpy()) / 86_400e6
    step = float(np.median(gaps)) if len(gaps) else np.inf
    return step if step < 100 and np.mean(np.abs(gaps / step - 1) < 0.1) > 0.7 else None


def _is_reversed(outcome: Outcome, classes: Ints) -> bool:
    """Whether --positive turned two classes around. It must not change which rows are held out."""
    if len(outcome.classes) != 2:
        return False
    counts = {label: int(np.count_nonzero(classes == at)) for at, label in enumerate(outcome.classes)}
    labels = sorted(counts)
    return labels[positive_class(labels, [counts[label] for label in labels])] == outcome.classes[0]


def as_planned(
    outcome: Outcome, plan: Plan, exposure: Column | None, train: Selection, notices: list[str]
) -> Outcome:
    """A number, with the loss and the limits that the plan gives it."""
    if not isinstance(outcome, Number):
        return outcome
    loss = _loss(plan, outcome, train, notices)
    return replace(
        outcome,
        loss=loss,
        exposure=exposure,
        log=plan.log_target,
        aims_at_mean=outcome.metric(plan.metric or "rmse").name != "mae",
        floor=plan.may_vary_loss,
        capped=plan.chooses_loss and loss.link == IDENTITY,
    )


def _loss(plan: Plan, outcome: Outcome, train: Selection, notices: list[str]) -> NumberLoss:
    """Under `auto` this is the loss of the linear models, and the search may try a log link beside it."""
    loss: NumberLoss = Squared()
    if not plan.chooses_loss:
        loss = loss_named(plan.loss, power=plan.power)
    elif plan.exposure is not None:
        loss = Poisson()
    elif plan.scores_deviance and not plan.log_target:
        shape = TargetShape.of(train.frame([outcome.name]).to_series().to_numpy())
        loss = next((kind() for kind in NUMBER_LOSSES.values() if kind().suits(shape)), loss)
        notices.append(
            Message(
                "loss-for-deviance",
                "The deviance is that of the {loss} loss, which suits {name!r}. "
                "To choose another, use --loss.",
                loss=loss.name,
                name=outcome.name,
            )
        )
    _check_loss(loss, plan)
    return loss


def _check_loss(loss: NumberLoss, plan: Plan) -> None:
    if plan.power is not None and not hasattr(loss, "power"):
        raise user_error("power-unused", "--power needs --loss tweedie. Add that, or leave it out.")
    if plan.exposure is not None and loss.link != LOG:
        raise user_error(
            "exposure-needs-log-link",
            "--exposure needs a loss with a log link, and {loss} has none. Choose from {others:list}.",
            loss=loss.name,
            others=[name for name, kind in NUMBER_LOSSES.items() if kind.link == LOG],
        )
    if plan.log_target and loss.link == LOG:
        raise user_error(
            "log-target-and-log-link",
            "The {loss} loss already models the logarithm of the mean. Leave out --log-target.",
            loss=loss.name,
        )
