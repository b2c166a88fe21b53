"""A time to an event: observed and predicted curves, and whether the hazards are proportional."""

from collections.abc import Iterator, Sequence

import numpy as np

from foldwise.core.messages import Message
from foldwise.metrics.curves import Risks
from foldwise.report.drawing.plot import BLUE, GREEN, GREY, ORANGE, RED, Axis, Mark, Plot, Rule, Series
from foldwise.report.explanation import Trend
from foldwise.report.layout import Exhibit, Grid
from foldwise.report.words import (
    brief,
    count,
    number,
    percent,
    percent_with_range,
    sentences,
    series,
    shorten_all,
)

# The chance that any column is wrongly said to change, which Bonferroni's correction shares among them.
FALSE_ALARMS = 0.05


def exhibits(risks: Risks | None) -> Iterator[Exhibit]:
    if risks is None:
        return
    observed = Message(
        "chart-survival-reading",
        "Rows are grouped by their predicted risk. Each solid line is Kaplan and Meier's estimate of the "
        "share that is still free of the event. The further apart the lines, the better the model tells "
        "rows apart.",
    )
    predicted = Message(
        "chart-survival-predicted", "The dashed line of the same colour is what was predicted."
    )
    yield Exhibit(
        "survival",
        Message("chart-survival", "Who stays free of the event?"),
        sentences(observed, predicted if risks.overall.predicted_curve else None),
        _curves(risks),
    )


def _curves(risks: Risks) -> Plot:
    marks: list[Mark] = []
    colours = (BLUE, GREEN, ORANGE, RED) if len(risks.groups) > 2 else (BLUE, RED)
    for group, name, colour in zip(risks.groups, _names(risks), colours, strict=False):
        x, y = group.observed_curve.x, group.observed_curve.y
        marks.append(Series(np.repeat(x, 2)[1:], np.repeat(y, 2)[:-1], colour, name, width=1.4))
        if curve := group.predicted_curve:
            marks.append(Series(curve.x, curve.y, colour, dash="dashed", width=1.1))
    marks.append(Rule("x", risks.horizon, GREY, Message("legend-horizon", "horizon"), "dotted"))
    free = Axis(Message("axis-free-of-event", "free of the event"), limits=(0, 1), form=percent)
    return Plot(Axis(Message("axis-duration", "duration"), margins=(0, 0.02)), free, marks)


def _names(risks: Risks) -> list[Message]:
    if len(risks.groups) == 1:
        return [_everyone()]
    between = [Message("risk-lower", "lower risk"), Message("risk-higher", "higher risk")]
    if len(risks.groups) < 4:
        between = [Message("risk-middling", "middling risk")] * (len(risks.groups) - 2)
    return [Message("risk-lowest", "lowest risk"), *between, Message("risk-highest", "highest risk")]


def _everyone() -> Message:
    return Message("risk-everyone", "all rows")


def risk_grid(risks: Risks | None) -> Grid:
    if risks is None:
        return Grid("", (), ())
    has_risks = risks.overall.predicted is not None
    groups = {**dict(zip(_names(risks), risks.groups, strict=True)), _everyone(): risks.overall}
    rows = [
        (
            name,
            count(each.rows),
            count(each.events),
            *[percent(each.predicted)] * has_risks,
            percent_with_range(each.observed),
        )
        for name, each in groups.items()
    ]
    header = (
        Message("header-risk-group", "Group"),
        Message("header-rows", "Rows"),
        Message("header-events", "Events"),
        *[Message("header-predicted-risk", "Predicted")] * has_risks,
        Message("header-observed-risk", "Observed"),
    )
    title = Message("grid-risks", "The risk of the event by {horizon}", horizon=brief(risks.horizon, 7))
    note = Message(
        "grid-risks-note",
        "The observed risk is Kaplan and Meier's, which allows for rows that were not followed that long. "
        "Events are counted over the whole follow-up.",
    )
    return Grid(title, header, rows, note)


def trend_grid(trends: Sequence[Trend]) -> Grid:
    rows = [
        (
            each.column,
            percent(each.early),
            percent(each.late),
            number(each.p, 2) if each.p >= 0.001 else "< 0.001",
        )
        for each in trends
    ]
    header = (
        Message("header-column", "Column"),
        Message("header-early", "Early"),
        Message("header-late", "Late"),
        Message("header-p-value", "p-value"),
    )
    reading = Message(
        "grid-trends-note",
        "The model takes each effect to be the same at all times. These are its sizes on held-out rows, "
        "after a quarter and after three quarters of the events, as a share of its size in the model.",
    )
    changing = shorten_all(each.column for each in trends if each.p < FALSE_ALARMS / len(trends))
    found = Message("trends-none", "No effect is shown to change.")
    if changing:
        found = Message(
            "trends-changing",
            "These effects change with time: {columns}. Their hazard ratios are averages over the "
            "follow-up, so check the predicted risks against the observed ones at your horizon.",
            columns=series(changing, 6),
        )
    return Grid(
        Message("grid-trends", "Are the hazards proportional?"), header, rows, sentences(reading, found)
    )
