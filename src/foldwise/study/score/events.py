"""`fw.score` for times to an event: any model's risks by one horizon, or any ranking."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from foldwise.core.errors import user_error
from foldwise.core.labels import event_label, merge_labels
from foldwise.core.messages import Message
from foldwise.metrics.event_scorecard import event_scorecard
from foldwise.metrics.sample import Predictions
from foldwise.metrics.scorecard import Scorecard
from foldwise.objectives.survival import Grid, negative_duration, signed
from foldwise.study.score.columns import Given


@dataclass(frozen=True)
class EventQuestion:
    """column: the name of the event's. others: the arguments of `score` that have no meaning here."""

    column: str
    positive: Any
    horizon: Any
    scale: str | None
    others: list[Any]


def score_events(
    rows: Given, asked: EventQuestion, shared: dict[str, Any], notices: list[str]
) -> tuple[Scorecard, str]:
    """The card, and the event's label."""
    column, horizon, scale = asked.column, asked.horizon, asked.scale
    given = [rows.numbers(name) for name in ("score", "predicted") if name in rows.arrays]
    extras = any(each is not None for each in asked.others) or scale not in (None, "probability", "rank")
    if extras or len(given) > 1 or given[0].ndim > 1:
        raise user_error(
            "score-event-extras",
            "With an event, give one column of risks or ranks. Leave out thresholds, classes, costs, "
            "losses and exposures.",
        )
    (risk,), duration, (values, codes) = given, rows.numbers("truth"), rows.codes("event")
    if duration.min() < 0:
        problem = {"value": duration.min(), "remedy": negative_duration()}
        raise user_error("score-negative-duration", "truth holds {value:g}. {remedy}", **problem)
    labels, number = merge_labels(values, np.bincount(codes, minlength=len(values)))
    at = event_label(
        labels, asked.positive, column, Message("the-event-column", "The event column {name!r}", name=column)
    )
    are_risks = scale != "rank" and risk.min() >= 0 and risk.max() <= 1
    if scale == "probability" and not are_risks:
        raise user_error("score-bad-risks", 'Risks must lie from 0 to 1. For others, use the scale "rank".')
    if horizon is None:
        horizon = float(np.median(duration) or duration.mean() or 1.0)
        assumed = Message(
            "score-horizon-assumed",
            "The scores were taken for risks by {horizon:,.10g}, the median duration. If they are by another "
            "time, give it as the horizon.",
            horizon=horizon,
        )
        notices += [assumed] * bool(are_risks)
    elif not (isinstance(horizon, Real) and 0 < float(horizon) < math.inf):
        raise user_error("score-bad-horizon", "The horizon is {value!r}. Give a time above 0.", value=horizon)
    predictions = Predictions(
        signed(duration, number[codes] == at),
        risk[:, None],
        weight=shared["weight"],
        groups=shared["groups"],
        has_probabilities=bool(are_risks),
        grid=Grid((0.0, float(horizon)), (), float(horizon)),
    )
    card = event_scorecard(predictions, shared["by"])
    if (concordance := card.metrics["concordance"].value) is not None and concordance < 0.5:
        notices.append(
            Message(
                "score-concordance-below-half",
                "The concordance is below 0.5. A higher score must mean an earlier event, so turn predicted "
                "times or chances of survival round.",
            )
        )
    return card, labels[at]
