"""The one definition of each metric.

Predictions are *scores* of shape (rows, ..., outputs): one output for a number or for the log-odds of the
positive class, and otherwise one logit for each class. Axes in between hold candidates. An undefined
value is NaN here, and becomes an undefined `Estimate` before anyone sees it.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Array, Floats, Ints
from foldwise.core.errors import FoldwiseError, suggestion
from foldwise.metrics.ranking import auc, average_precision
from foldwise.objectives.links import log_probabilities, probabilities, scores_from_probabilities

# As in scikit-learn, a probability counts as at least machine epsilon, so one sure mistake stays finite.
WORST_LOG_LOSS = float(-np.log(np.finfo(float).eps))


def _per_row(values: Array, like: Array) -> Array:
    return values.reshape(-1, *[1] * (like.ndim - 1))


def decide(scores: Floats, cut: float | Floats = 0.0) -> Ints:
    """Class numbers. With one output, a row is positive when its score is above `cut`."""
    if scores.shape[-1] == 1:
        return (scores[..., 0] > cut).astype(np.int8)
    return np.asarray(scores.argmax(axis=-1))


def squared_errors(y: Array, scores: Floats) -> Floats:
    return np.asarray(np.square(scores - _per_row(y, scores))[..., 0])


def absolute_errors(y: Array, scores: Floats) -> Floats:
    return np.asarray(np.abs(scores - _per_row(y, scores))[..., 0])


def log_losses(y: Array, scores: Floats) -> Floats:
    if scores.shape[-1] == 1:
        against = scores * _per_row(1.0 - 2.0 * y, scores)
        losses = np.maximum(against, 0.0) + np.log1p(np.exp(-np.abs(against)))
    else:
        losses = -np.take_along_axis(log_probabilities(scores), _per_row(y, scores).astype(int), axis=-1)
    return np.asarray(np.minimum(losses[..., 0], WORST_LOG_LOSS))


def brier_losses(y: Array, scores: Floats) -> Floats:
    """For two classes the squared error of the positive's probability; else summed over the classes."""
    probability = probabilities(scores)
    errors = np.square(probability - (_per_row(y, scores) == np.arange(probability.shape[-1])))
    return np.asarray(errors[..., 1] if scores.shape[-1] == 1 else errors.sum(axis=-1))


def constant_losses(share: Floats, row_losses: Callable[[Array, Floats], Floats]) -> Floats:
    """(classes,) what a row of each class loses when the classes' shares are predicted."""
    return row_losses(np.arange(len(share)), np.tile(scores_from_probabilities(share), (len(share), 1)))


def mistakes(y: Array, scores: Floats) -> Floats:
    decided = decide(scores)
    return np.asarray(decided != _per_row(y, decided), dtype=float)


def ratio(top: Array | float, bottom: Array | float) -> Floats:
    """top / bottom, and NaN where there is nothing to divide by."""
    return np.asarray(top / np.where(np.asarray(bottom) > 0, bottom, np.nan))


def confusion(y: Array, decided: Array, n_classes: int, weight: Floats | None = None) -> Floats:
    """(true class, predicted class) counts."""
    cells = np.bincount(y.astype(np.int64) * n_classes + decided, weight, minlength=n_classes**2)
    return cells.reshape(n_classes, n_classes).astype(float)


def f_beta(hits: Array | float, flagged: Array | float, positives: Array | float, beta: float) -> Floats:
    """Undefined only when nothing is positive and nothing is flagged."""
    return ratio((1 + beta**2) * hits, beta**2 * positives + flagged)


def class_f_beta(counts: Floats, beta: float) -> Floats:
    """(..., classes) from confusion counts of shape (..., classes, classes)."""
    return f_beta(np.diagonal(counts, axis1=-2, axis2=-1), counts.sum(axis=-2), counts.sum(axis=-1), beta)


def defined_mean(values: Floats) -> Floats:
    """The mean over the last axis of the values that are defined."""
    return ratio(np.nansum(values, axis=-1), np.isfinite(values).sum(axis=-1))


def class_rankings(scores: Floats) -> Floats:
    """(rows, classes) each class's log-odds against the rest, which never round to a tie as 1.0 does."""
    others = [np.logaddexp.reduce(np.delete(scores, k, axis=1), axis=1) for k in range(scores.shape[1])]
    return np.asarray(scores - np.column_stack(others))


@dataclass(frozen=True)
class Metric:
    """A metric, and the non-negative loss through which candidates are compared on it.

    RMSE and R2 are views of the mean squared error, so that they stay right when a fold holds one row.
    Rates are compared through one minus the rate.
    """

    name: str
    label: str
    for_classes: bool
    higher_is_better: bool = False
    needs_probabilities: bool = False
    row_losses: Callable[[Array, Floats], Floats] | None = None
    ranking: Callable[[Array, Floats, Floats | None], float] | None = None
    beta: float | None = None

    @property
    def is_rate(self) -> bool:
        return self.for_classes and self.higher_is_better

    @property
    def is_squared(self) -> bool:
        return self.row_losses is squared_errors

    def loss(self, y: Array, scores: Floats, weight: Floats | None = None) -> Floats:
        """(candidates,) from scores of shape (rows, candidates, outputs). Above two classes, a macro mean."""
        if self.row_losses is None:
            return np.array([1.0 - self._rate(y, scores[:, i], weight) for i in range(scores.shape[1])])
        weight = np.ones(len(y)) if weight is None else weight
        return ratio(weight @ self.row_losses(y, scores), weight.sum())

    def _rate(self, y: Array, scores: Floats, weight: Floats | None) -> float:
        outputs = scores.shape[1]
        if self.ranking is None:
            assert self.beta is not None
            each = class_f_beta(confusion(y, decide(scores), max(outputs, 2), weight), self.beta)
            return float(each[1] if outputs == 1 else defined_mean(each))
        if outputs == 1:
            return self.ranking(y == 1, scores[:, 0], weight)
        ranks = class_rankings(scores)
        return float(
            defined_mean(np.array([self.ranking(y == k, ranks[:, k], weight) for k in range(outputs)]))
        )

    def from_loss(self, loss: Array | float, target_variance: float = np.nan) -> Floats:
        """The metric in its natural sign and units. Only R2 needs the target's variance."""
        if self.name == "rmse":
            return np.asarray(np.sqrt(loss))
        if self.name == "r2":
            return 1.0 - ratio(loss, target_variance)
        return np.asarray(1.0 - loss if self.is_rate else loss)


METRICS = {
    metric.name: metric
    for metric in (
        Metric("rmse", "RMSE", False, row_losses=squared_errors),
        Metric("mse", "MSE", False, row_losses=squared_errors),
        Metric("mae", "MAE", False, row_losses=absolute_errors),
        Metric("r2", "R²", False, higher_is_better=True, row_losses=squared_errors),
        Metric("log-loss", "log-loss", True, needs_probabilities=True, row_losses=log_losses),
        Metric("brier", "Brier score", True, needs_probabilities=True, row_losses=brier_losses),
        Metric("auc", "AUC", True, higher_is_better=True, ranking=auc),
        Metric("average-precision", "average precision", True, True, ranking=average_precision),
        Metric("accuracy", "accuracy", True, higher_is_better=True, row_losses=mistakes),
    )
}


def metric_named(name: str) -> Metric:
    """Look a metric up; `f<beta>` works for any positive beta."""
    key = name.strip().lower().replace("_", "-")
    if key in METRICS:
        return METRICS[key]
    if re.fullmatch(r"f\d{0,6}\.?\d{1,6}", key) and (beta := float(key[1:])) > 0:
        return Metric(f"f{beta:g}", f"F{beta:g}", True, higher_is_better=True, beta=beta)
    raise FoldwiseError(f"There is no metric {name!r}. {suggestion(key, [*METRICS, 'f1', 'f2', 'f0.5'])}")
