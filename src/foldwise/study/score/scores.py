"""`fw.score`: every metric, with its interval and its baseline, for any model's predictions."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from foldwise.core.errors import suggestion, user_error
from foldwise.core.estimate import Estimate
from foldwise.core.labels import Task, find_label, infer_task, label_key
from foldwise.core.messages import Message
from foldwise.core.vectors import as_numbers, as_vector
from foldwise.metrics.scorecard import Scorecard, decision_summary, plain_estimates, scorecard
from foldwise.metrics.subgroups import levels_of
from foldwise.objectives.losses import NumberLoss
from foldwise.report.words import with_range
from foldwise.study.score.classes import (
    Scale,
    class_named,
    column_labels,
    for_other_class,
    read_labels,
    read_scores,
)
from foldwise.study.score.columns import Given, asked_loss, check_under, is_regression
from foldwise.study.score.events import EventQuestion, score_events


@dataclass(frozen=True, eq=False, repr=False)
class Scores(Mapping[str, Estimate]):
    """Metric name -> estimate. threshold: rows whose own score is this or more were flagged."""

    card: Scorecard
    task: Task
    positive: str | None = None
    threshold: float | None = None
    notices: tuple[str, ...] = ()

    def __getitem__(self, name: str) -> Estimate:
        key = str(name).strip().lower().replace("_", "-")
        if key not in self.card.metrics:
            raise KeyError(
                Message(
                    "score-no-such-metric",
                    "There is no {name!r} among these metrics. {hint}",
                    name=name,
                    hint=suggestion(key, self),
                )
            )
        return self.card.metrics[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.card.metrics)

    def __len__(self) -> int:
        return len(self.card.metrics)

    def __repr__(self) -> str:
        about = {"rows": self.card.n_rows, "task": self.task}
        title = Message("scores-title", "Scores of {rows:row|rows} ({task}), with 95% intervals", **about)
        if self.positive is not None:
            title = Message(
                "scores-title-positive",
                "Scores of {rows:row|rows} ({task}, positive {positive!r}), with 95% intervals",
                positive=self.positive,
                **about,
            )
        return "\n".join(
            [
                title,
                *(f"  {name:<18} {with_range(estimate)}" for name, estimate in self.items()),
                *self.notices,
            ]
        )

    def summary(self) -> dict[str, Any]:
        """Plain data, ready for JSON. The confusion counts are [true class][predicted class]."""
        card = self.card
        return {
            "task": self.task,
            "rows": card.n_rows,
            "classes": list(card.classes),
            "positive": self.positive,
            "threshold": self.threshold,
            "metrics": plain_estimates(card.metrics),
            "baseline": {name: estimate.value for name, estimate in card.baseline.items()},
            "per_class": {label: plain_estimates(metrics) for label, metrics in card.per_class.items()},
            "confusion": [list(row) for row in card.confusion],
            "share_flagged": card.share_flagged and card.share_flagged.as_dict(),
            "loss": card.loss,
            **decision_summary(card),
            "notices": list(map(str, self.notices)),
        }


def score(
    truth: Any,
    *,
    score: Any = None,
    predicted: Any = None,
    positive: Any = None,
    task: str | None = None,
    beta: float | Sequence[float] = (0.5, 1.0, 2.0),
    threshold: float | None = None,
    weight: Any = None,
    groups: Any = None,
    classes: Sequence[Any] | None = None,
    scale: Scale | None = None,
    loss: str | None = None,
    power: float | None = None,
    exposure: Any = None,
    event: Any = None,
    horizon: float | None = None,
    by: Any = None,
    cost_ratio: float | None = None,
    seed: int = 0,
) -> Scores:
    """Score predictions of rows that the model never saw. Rows with no truth are left out.

    score: for the positive class, or rows x classes. The columns follow `classes`, or else their own names,
        or else the sorted labels.
    predicted: labels or numbers. Beside `score`, they take the place of a threshold.
    scale: "probability", "log-odds" or "rank". By default scores from 0 to 1 are probabilities; others rank.
    threshold: rows that score this or more are flagged; by default 0.5, or 0 for scores of both signs.
    beta: which F-scores to give, beside F1.
    weight: a row's importance; only the ratios matter to the intervals.
    groups: rows that share a value were drawn together, as one patient's visits are.
    loss, power: for numbers, the loss whose `deviance` and `d2` to give, and Tweedie's power.
    exposure: each row's time or size at risk, which the predictions already include. The baseline is then a
        constant rate, and the loss is "poisson" unless another is named.
    event, horizon: the truth is a duration, and `event` says whether it ended in the event. The scores are
        then risks by the horizon, which defaults to the median duration.
    by: a column, a table or a dict of columns, whose levels are scored one by one.
    cost_ratio: how many false alarms a miss costs. It gives the costs, and the default threshold.
    """
    _check_settings(score, predicted, threshold, cost_ratio, seed)
    betas = sorted({1.0, *as_numbers("beta", np.atleast_1d(beta)).tolist()})
    if not 1e-4 <= betas[0] <= betas[-1] <= 1e4:
        raise user_error(
            "score-bad-beta", "beta is {beta!r}. Give positive numbers, such as 0.5 or 2.", beta=beta
        )
    number_loss = asked_loss(loss, power, exposure is not None)
    notices: list[str] = []
    by_columns = _named_columns(by)
    rows = Given(
        notices,
        truth=truth,
        score=score,
        predicted=predicted,
        weight=weight,
        groups=groups,
        exposure=exposure,
        event=event,
        **{f"by[{name!r}]": values for name, values in by_columns.items()},
    )
    shared: dict[str, Any] = {
        "weight": rows.amounts("weight"),
        "groups": rows.codes("groups")[1] if groups is not None else None,
        "by": {name: levels_of(name, rows.arrays[f"by[{name!r}]"][rows.known]) for name in by_columns},
        "seed": seed,
    }
    if event is not None:
        others = [threshold, classes, cost_ratio, number_loss, None if task == "survival" else task]
        asked = EventQuestion((_names_of(event) or ["event"])[0], positive, horizon, scale, others)
        card, label = score_events(rows, asked, shared, notices)
        return Scores(card, "survival", label, notices=tuple(notices))
    if horizon is not None or task == "survival":
        raise user_error(
            "score-needs-event", "A time to an event needs the event's column too. Give it as the event."
        )
    wants_classes = any(each is not None for each in (positive, classes, threshold, scale, cost_ratio))
    if number_loss is not None and (wants_classes or task not in (None, "regression")):
        raise user_error(
            "score-loss-for-classes", "A loss and an exposure are for numbers. Leave them out for classes."
        )
    if not is_regression(rows, "regression" if number_loss else task, wants_classes, notices):
        question = _ClassQuestion(positive, classes, task, scale, threshold, cost_ratio, _names_of(score))
        return _of_classes(rows, question, shared | {"betas": betas}, notices)
    if wants_classes or (score is not None and predicted is not None):
        raise user_error(
            "score-regression-extras",
            "Regression takes only the predicted numbers. Leave out the rest, or set the task.",
        )
    return _of_numbers(rows, number_loss, shared, notices)


@dataclass(frozen=True)
class _ClassQuestion:
    """The arguments of `score` that are for classes, and the names of the score columns."""

    positive: Any
    classes: Sequence[Any] | None
    task: str | None
    scale: Scale | None
    threshold: float | None
    cost_ratio: float | None
    names: list[str]


def _check_settings(score: Any, predicted: Any, threshold: Any, cost_ratio: Any, seed: Any) -> None:
    if score is None and predicted is None:
        raise user_error(
            "score-nothing",
            "There is nothing to score. Give score (probabilities or any ranking), or predicted.",
        )
    if threshold is not None and not (isinstance(threshold, Real) and math.isfinite(threshold)):
        raise user_error(
            "score-bad-threshold", "The threshold is {value!r}. Give a finite number.", value=threshold
        )
    if threshold is not None and predicted is not None:
        raise user_error(
            "score-threshold-and-predicted",
            "A threshold cuts scores, and predicted is already cut. Leave out one of them.",
        )
    if cost_ratio is not None and not (isinstance(cost_ratio, Real) and 1e-9 <= float(cost_ratio) <= 1e9):
        raise user_error(
            "score-bad-cost-ratio",
            "The cost ratio is {value!r}. Give a positive number: how many false alarms a miss costs.",
            value=cost_ratio,
        )
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise user_error("score-bad-seed", "seed is {seed!r}. Give a whole number, 0 or more.", seed=seed)


def _of_numbers(rows: Given, loss: NumberLoss | None, shared: dict[str, Any], notices: list[str]) -> Scores:
    name = "predicted" if "predicted" in rows.arrays else "score"
    numbers, exposure = rows.numbers(name), rows.amounts("exposure")
    if numbers.ndim > 1:
        raise user_error(
            "score-regression-columns",
            "Regression needs one number a row, and there are {columns}. Give one column.",
            columns=numbers.shape[1],
        )
    if loss is not None:
        check_under(loss, rows, name)
    card = scorecard(rows.numbers("truth"), numbers[:, None], loss=loss, exposure=exposure, **shared)
    return Scores(card, "regression", notices=tuple(notices))


def _of_classes(rows: Given, asked: _ClassQuestion, shared: dict[str, Any], notices: list[str]) -> Scores:
    true, columns, named = rows.codes("truth"), None, None
    if asked.classes is not None:
        columns = as_vector("classes", asked.classes).tolist()
    elif rows.has_matrix:
        columns = column_labels(asked.names, true[0], notices)
    if len(asked.names) == 1 and len(set(map(label_key, true[0]))) <= 2:
        named = class_named(asked.names[0], true[0])
    predicted = rows.codes("predicted") if "predicted" in rows.arrays else None
    labels = read_labels(
        true, predicted, columns, named if asked.positive is None else asked.positive, notices
    )
    task = infer_task(labels.classes, asked.task, "truth")
    if asked.cost_ratio is not None and task == "multiclass":
        raise user_error("score-cost-of-many", "A cost ratio needs two classes. Leave it out.")
    scores, scale, threshold, decided = None, None, None, labels.decided
    if "score" in rows.arrays:
        given = rows.numbers("score")
        if named is not None and find_label(labels.classes, named) == 0:
            given = for_other_class(given, asked.scale)
            notices.append(
                Message(
                    "score-turned-round",
                    "Column {column!r} is for {other!r}, so it was turned into scores for {positive!r}.",
                    column=asked.names[0],
                    other=labels.classes[0],
                    positive=labels.classes[1],
                )
            )
        scores, scale, cut_at, by_score = read_scores(
            given, labels, asked.scale, asked.threshold, asked.cost_ratio
        )
        if decided is None:
            threshold, decided = None if cut_at is None else float(cut_at), by_score
        if asked.scale is None and scale == "rank":
            notices.append(
                Message(
                    "score-only-ranks",
                    "The scores are not probabilities, so they only rank. "
                    'Log-odds need the scale "log-odds".',
                )
            )
    card = scorecard(
        labels.y,
        scores,
        classes=labels.classes,
        decided=decided,
        has_probabilities=scale != "rank",
        cost_ratio=asked.cost_ratio,
        **shared,
    )
    if task == "multiclass":
        return Scores(card, task, notices=tuple(notices))
    if not rows.has_matrix and named is None and (auc := card.metrics["auc"].value) is not None and auc < 0.5:
        notices.append(
            Message(
                "score-auc-below-half",
                "The AUC is below 0.5. If the scores are for {label!r}, name that class as positive.",
                label=labels.classes[0],
            )
        )
    return Scores(card, task, labels.classes[1], threshold, tuple(notices))


def _names_of(columns: Any) -> list[str]:
    """The names of a table's columns or of a series, where the caller gave any."""
    names = getattr(columns, "column_names", getattr(columns, "columns", [getattr(columns, "name", None)]))
    return (
        []
        if all(not name for name in names) or list(names) == list(range(len(names)))
        else list(map(str, names))
    )


def _named_columns(by: Any) -> dict[str, Any]:
    if by is None:
        return {}
    if isinstance(by, Mapping) or hasattr(by, "columns"):
        names = by if isinstance(by, Mapping) else getattr(by, "column_names", by.columns)
        return {str(name): by[name] for name in names}
    return {(_names_of(by) or ["by"])[0]: by}
