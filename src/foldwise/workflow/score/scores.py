"""`fw.score`: every metric, with its interval and its baseline, for any model's predictions."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Number, Real
from typing import Any

import numpy as np

from foldwise.core.errors import FoldwiseError, plural, suggestion
from foldwise.core.estimate import Estimate
from foldwise.core.labels import Task, infer_task
from foldwise.core.vectors import as_numbers, as_vector
from foldwise.metrics.scorecard import Scorecard, scorecard
from foldwise.report.words import with_range
from foldwise.workflow.score.classes import Scale, column_labels, read_labels, read_scores
from foldwise.workflow.score.rows import FEW_VALUES, Given

NO_THRESHOLD = Estimate.undefined("the scores only rank, and no threshold was given")
OF_SCORES = ("auc", "average-precision", "log-loss", "brier")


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
            raise KeyError(f"There is no {name!r} among these {self.task} metrics. {suggestion(key, self)}")
        return self.card.metrics[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.card.metrics)

    def __len__(self) -> int:
        return len(self.card.metrics)

    def __repr__(self) -> str:
        about = self.task + ("" if self.positive is None else f", positive {self.positive!r}")
        lines = [f"Scores of {plural(self.card.n_rows, 'row')} ({about}), with 95% intervals"]
        return "\n".join(
            [
                *lines,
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
            "metrics": _plain(card.metrics),
            "baseline": {name: estimate.value for name, estimate in card.baseline.items()},
            "per_class": {label: _plain(metrics) for label, metrics in card.per_class.items()},
            "confusion": [list(row) for row in card.confusion],
            "share_flagged": card.share_flagged and card.share_flagged.as_dict(),
            "notices": list(self.notices),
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
    """
    if score is None and predicted is None:
        raise FoldwiseError(
            "There is nothing to score. Give score (probabilities or any ranking), or predicted."
        )
    if threshold is not None and not (isinstance(threshold, Real) and math.isfinite(threshold)):
        raise FoldwiseError(f"The threshold is {threshold!r}. Give a finite number.")
    if threshold is not None and predicted is not None:
        raise FoldwiseError("A threshold cuts scores, and predicted is already cut. Leave out one of them.")
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise FoldwiseError(f"seed is {seed!r}. Give a whole number, 0 or more.")
    betas = sorted({1.0, *as_numbers("beta", np.atleast_1d(beta)).tolist()})
    if not 1e-4 <= betas[0] <= betas[-1] <= 1e4:
        raise FoldwiseError(f"beta is {beta!r}. Give positive numbers, such as 0.5 or 2.")
    notices: list[str] = []
    rows = Given(notices, truth=truth, score=score, predicted=predicted, weight=weight, groups=groups)
    shared: dict[str, Any] = {
        "weight": rows.weights(),
        "groups": rows.codes("groups")[1] if groups is not None else None,
        "seed": seed,
    }

    wants_classes = any(each is not None for each in (positive, classes, threshold, scale))
    if _is_regression(rows, task, wants_classes, notices):
        if wants_classes or (score is not None and predicted is not None):
            raise FoldwiseError(
                "Regression takes only the predicted numbers. Leave out the rest, or set the task."
            )
        numbers = rows.numbers("score" if predicted is None else "predicted")
        if numbers.ndim > 1:
            raise FoldwiseError(
                f"Regression needs one number a row, and there are {numbers.shape[1]}. Give one column."
            )
        return Scores(
            scorecard(rows.numbers("truth"), numbers[:, None], **shared), "regression", notices=tuple(notices)
        )

    true = rows.codes("truth")
    columns = column_labels(score, true) if classes is None else as_vector("classes", classes).tolist()
    is_matrix = score is not None and rows.arrays["score"].ndim == 2
    labels = read_labels(
        true,
        None if predicted is None else rows.codes("predicted"),
        columns if is_matrix or classes is not None else None,
        positive,
        notices,
    )
    found = infer_task(labels.classes, task, "truth")
    scores, decided = None, labels.decided
    if score is not None:
        scores, read_as, threshold, by_score = read_scores(rows.numbers("score"), labels, scale, threshold)
        if scale is None and read_as == "rank":
            notices.append(
                'The scores are not probabilities, so they only rank. Log-odds need the scale "log-odds".'
            )
        scale, (threshold, decided) = read_as, (threshold, by_score) if decided is None else (None, decided)
    card = scorecard(
        labels.y,
        scores,
        classes=labels.classes,
        decided=decided,
        betas=betas,
        has_probabilities=scale != "rank",
        **shared,
    )
    if decided is None:
        metrics = {name: each if name in OF_SCORES else NO_THRESHOLD for name, each in card.metrics.items()}
        card = replace(card, metrics=metrics, per_class={}, confusion=(), share_flagged=None)
    if found == "multiclass":
        return Scores(card, found, notices=tuple(notices))
    if not is_matrix and (auc := card.metrics["auc"].value) is not None and auc < 0.5:
        notices.append(
            f"The AUC is below 0.5. If the scores are for {labels.classes[0]!r}, name that class as positive."
        )
    return Scores(
        card, found, labels.classes[1], None if threshold is None else float(threshold), tuple(notices)
    )


def _is_regression(rows: Given, task: str | None, wants_classes: bool, notices: list[str]) -> bool:
    true = rows.some_distinct("truth")
    if task is not None:
        return infer_task(true, task, "truth") == "regression"
    if wants_classes or ("score" in rows.arrays and rows.arrays["score"].ndim == 2):
        return False
    are_numbers = all(isinstance(value, Number | np.bool_) for value in true)
    if are_numbers and len(true) > FEW_VALUES:
        return True
    if "predicted" not in rows.arrays:
        return len(true) > 2 and are_numbers
    both = {*true, *rows.some_distinct("predicted")}
    if not all(isinstance(value, Number | np.bool_) for value in both):
        return are_numbers and len(true) > 2
    # One or two rows of a regression also hold few values, but seldom whole ones.
    if len(both) <= 2 and (len(true) == 2 or all(float(value).is_integer() for value in both)):
        return False
    if len(true) == 2 and len(both) > 2:
        notices.append(
            "The predictions are not labels, so they are scored as numbers. Probabilities go in score."
        )
    elif len(true) == len(both) <= FEW_VALUES and all(float(value).is_integer() for value in both):
        notices.append('The values are scored as numbers. If they are classes, set the task to "multiclass".')
    return True


def _plain(estimates: Mapping[str, Estimate]) -> dict[str, Any]:
    return {name: estimate.as_dict() for name, estimate in estimates.items()}
