"""What --event makes of the target: which label is the event, the horizon, and what cannot go with it."""

from dataclasses import replace

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.columns import Column
from foldwise.core.errors import user_error
from foldwise.core.labels import event_label
from foldwise.core.messages import Message
from foldwise.core.options import flag
from foldwise.data.selection import Selection
from foldwise.model.event import Event, check_horizon
from foldwise.model.outcomes import Classes, Label, Outcome
from foldwise.objectives.losses import LogLoss, Poisson
from foldwise.objectives.survival import Grid, durations, events
from foldwise.study.plan import Candidate, Plan

FEWEST_EVENTS = 2


def describe_event(duration: Column, column: Column, labels: list[Label], plan: Plan, source: str) -> Event:
    """labels: those of the event's `column`. The grid waits for the training rows."""
    where = Message("the-event-of", "The event column {name!r} of {source}", name=column.name, source=source)
    if duration.kind != "number":
        raise user_error(
            "duration-not-a-number",
            "With --event the target is a duration, and {name!r} of {source} holds categories. "
            "Name a column of numbers, such as the days until the event.",
            name=duration.name,
            source=source,
        )
    event = labels.pop(event_label(labels, plan.positive, column.name, where))
    ends = Classes(column, LogLoss(2), (*labels, event))
    return Event(duration, Poisson(), flag=ends)


def rare_events(rows: Selection, outcome: Outcome) -> Ints | None:
    """(rows,) 1 for an event, where most rows have none. They are then spread evenly over the splits."""
    if not isinstance(outcome, Event):
        return None
    is_event = events(_observed(rows, outcome))
    return is_event.astype(np.int8) if 0 < is_event.mean() < 0.5 else None


def _observed(rows: Selection, outcome: Event) -> Floats:
    return outcome.observed(rows.frame([column.name for column in outcome.observed_columns]))


def with_grid(outcome: Outcome, plan: Plan, train: Selection, notices: list[str]) -> Outcome:
    """An event, with the horizon and the grid that the training rows give it."""
    if not isinstance(outcome, Event):
        return outcome
    if train.streamed:
        raise user_error(
            "event-cannot-stream",
            "--event needs every row in memory, and this table would be streamed. Raise --memory-limit, "
            "and leave out --scheduler.",
        )
    y = _observed(train, outcome)
    if (count := int(events(y).sum())) < FEWEST_EVENTS:
        raise user_error(
            "too-few-events",
            "Column {name!r} marks {count:event|events} among the training rows, too few to learn from. "
            "Give more rows.",
            name=outcome.flag.name,
            count=count,
        )
    horizon = plan.horizon
    if horizon is None:
        horizon = float(np.median(durations(y)) or durations(y).mean())
        notices.append(
            Message(
                "horizon-is-median",
                "Risks are by {horizon:,.10g}, the median of {name!r}. To choose the time, use --horizon.",
                horizon=horizon,
                name=outcome.name,
            )
        )
    check_horizon(horizon, float(durations(y).max()), outcome.name)
    return replace(outcome, grid=Grid.of(y, horizon))


def event_conflict(plan: Plan) -> Message | None:
    if plan.event is None:
        if plan.horizon is None and plan.task != "survival":
            return None
        return Message(
            "option-needs-event",
            "{option} needs --event, which names the column that says whether each duration ended in the "
            "event.",
            option="--task survival" if plan.horizon is None else "--horizon",
        )
    options = [flag(name) for name in ("log_target", "exposure", "loss", "power") if name in plan.given]
    options += [f"--task {plan.task}"] * (plan.task not in (None, "survival"))
    options += [f"--folds {plan.folds}"] * (isinstance(plan.folds, str) and plan.group is None)
    options += [
        "Candidate" if isinstance(each, Candidate) else f"--models {each}"
        for each in plan.models
        if isinstance(each, Candidate) or each.lower() in ("bridge", "svm-rbf")
    ]
    if not options:
        return None
    return Message(
        "option-not-for-event",
        "{option} cannot go with --event, which fits Cox's model with a baseline for each fold. "
        "Leave it out.",
        option=options[0],
    )
