"""The one definition of each metric.

Predictions are *scores* of shape (rows, ..., outputs): one output for a number or for the log-odds of the
positive class, and otherwise one logit for each class. Axes in between hold candidates. An undefined
value is NaN here, and becomes an undefined `Estimate` before anyone sees it.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.arrays import Array, Floats, Ints
from foldwise.core.errors import suggestion, user_error
from foldwise.core.messages import Message
from foldwise.objectives.links import log_probabilities, probabilities, scores_from_probabilities
from foldwise.objectives.losses import NumberLoss
from foldwise.objectives.response import per_row

# From the truth and the scores, each row's loss.
RowLosses = Callable[[Array, Floats], Floats]

# As in scikit-learn, a probability counts as at least machine epsilon, so one sure mistake stays finite.
WORST_LOG_LOSS = float(-np.log(np.finfo(float).eps))


@dataclass(frozen=True)
class Sweep:
    """Entry i flags the rows that score `score[i]` or more. Scores are distinct, and fall."""

    score: Floats
    hits: Floats
    false_alarms: Floats

    @property
    def flagged(self) -> Floats:
        return self.hits + self.false_alarms

    @property
    def positives(self) -> float:
        return float(self.hits[-1]) if len(self.hits) else 0.0

    @property
    def negatives(self) -> float:
        return float(self.false_alarms[-1]) if len(self.hits) else 0.0

    @property
    def auc(self) -> float:
        """The chance that a positive row outranks a negative one, a tie counting half. NaN without both."""
        if self.positives == 0 or self.negatives == 0:
            return np.nan
        area = np.trapezoid(np.append(0.0, self.hits), np.append(0.0, self.false_alarms))
        return float(area / (self.positives * self.negatives))

    @property
    def average_precision(self) -> float:
        """The precision at each positive row, averaged. NaN without a positive."""
        if self.positives == 0:
            return np.nan
        return float(np.diff(self.hits, prepend=0.0) @ (self.hits / self.flagged) / self.positives)

    def entries(self, score: Floats) -> Ints:
        """The entry of each of the swept rows' scores."""
        # Sorted keys search several times faster, as they stay in the cache.
        order, entry = np.argsort(score), np.empty(len(score), np.int64)
        entry[order] = np.searchsorted(self.score[::-1], score[order])
        return len(self.score) - 1 - entry

    def cut(self, entry: int) -> float:
        """A value that exactly the entry's rows score above: midway to the next score, or -inf for all."""
        if entry + 1 == len(self.score):
            return -np.inf
        above, below = self.score[entry : entry + 2]
        middle = (above + below) / 2
        return float(middle if middle < above else below)


def sweep(positive: Array, score: Floats, weight: Floats | None = None) -> Sweep:
    if weight is not None and not weight.all():
        positive, score, weight = positive[weight > 0], score[weight > 0], weight[weight > 0]
    order = np.argsort(score)[::-1]
    score, positive = score[order], positive[order].astype(bool)
    counts = 1.0 if weight is None else weight[order]
    last_of_tie = np.flatnonzero(np.append(score[1:] != score[:-1], True)[: len(score)])
    hits, false_alarms = np.cumsum(counts * positive), np.cumsum(counts * ~positive)
    return Sweep(score[last_of_tie], hits[last_of_tie], false_alarms[last_of_tie])


def auc(positive: Array, score: Floats, weight: Floats | None = None) -> float:
    return sweep(positive, score, weight).auc


def average_precision(positive: Array, score: Floats, weight: Floats | None = None) -> float:
    return sweep(positive, score, weight).average_precision


def decide(scores: Floats, cut: float | Floats = 0.0) -> Ints:
    """Class numbers. With one output, a row is positive when its score is above `cut`."""
    if scores.shape[-1] == 1:
        return (scores[..., 0] > cut).astype(np.int8)
    return np.asarray(scores.argmax(axis=-1))


def squared_errors(y: Array, scores: Floats) -> Floats:
    return np.asarray(np.square(scores - per_row(y, scores))[..., 0])


def squared_deviations(y: Floats, weight: Floats | None) -> Floats:
    """(rows,) the squared errors of the mean, which are exactly zero where y does not vary."""
    return np.square(y - np.average(y, weights=weight)) if np.ptp(y) else np.zeros(len(y))


def absolute_errors(y: Array, scores: Floats) -> Floats:
    return np.asarray(np.abs(scores - per_row(y, scores))[..., 0])


@dataclass(frozen=True)
class Deviances:
    """Each row's deviance, for predictions in the target's own units, exposure included."""

    loss: NumberLoss

    def __call__(self, y: Array, predicted: Floats) -> Floats:
        """Infinite where the loss does not allow the prediction, as for a negative count."""
        with np.errstate(divide="ignore", invalid="ignore"):
            deviances = self.loss.deviance(per_row(y, predicted), predicted)
            is_outside = np.isnan(deviances) | np.isnan(self.loss.link.score(predicted))
        return np.where(is_outside, np.inf, deviances)[..., 0]


def log_losses(y: Array, scores: Floats) -> Floats:
    if scores.shape[-1] == 1:
        against = scores * per_row(1.0 - 2.0 * y, scores)
        losses = np.maximum(against, 0.0) + np.log1p(np.exp(-np.abs(against)))
    else:
        losses = -np.take_along_axis(log_probabilities(scores), per_row(y, scores).astype(int), axis=-1)
    return np.asarray(np.minimum(losses[..., 0], WORST_LOG_LOSS))


def brier_losses(y: Array, scores: Floats) -> Floats:
    """For two classes the squared error of the positive's probability; else summed over the classes."""
    probability = probabilities(scores)
    errors = np.square(probability - (per_row(y, scores) == np.arange(probability.shape[-1])))
    return np.asarray(errors[..., 1] if scores.shape[-1] == 1 else errors.sum(axis=-1))


def constant_losses(share: Floats, row_losses: RowLosses) -> Floats:
    """(classes,) what a row of each class loses when the classes' shares are predicted."""
    return row_losses(np.arange(len(share)), np.tile(scores_from_probabilities(share), (len(share), 1)))


def mistakes(y: Array, scores: Floats) -> Floats:
    decided = decide(scores)
    return np.asarray(decided != per_row(y, decided), dtype=float)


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
    D2 is a view of the mean deviance in the same way. Rates are compared through one minus the rate.
    """

    name: str
    for_classes: bool
    higher_is_better: bool = False
    needs_probabilities: bool = False
    row_losses: RowLosses | None = None
    ranking: Callable[[Array, Floats, Floats | None], float] | None = None
    beta: float | None = None
    needs_loss: bool = False

    @property
    def label(self) -> Message:
        return metric_label(self.name)

    @property
    def is_share_explained(self) -> bool:
        """Whether it is one minus the ratio of the loss to the baseline's, as R2 and D2 are."""
        return self.higher_is_better and not self.for_classes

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

    def from_loss(self, loss: Array | float, baseline_loss: float = np.nan) -> Floats:
        """The metric in its natural sign and units.

        baseline_loss: for R2 the target's variance, and for D2 the mean deviance of the best constant.
        """
        if self.name == "rmse":
            return np.asarray(np.sqrt(loss))
        if self.is_share_explained:
            return 1.0 - ratio(loss, baseline_loss)
        return np.asarray(1.0 - loss if self.is_rate else loss)


METRICS = {
    metric.name: metric
    for metric in (
        Metric("rmse", False, row_losses=squared_errors),
        Metric("mse", False, row_losses=squared_errors),
        Metric("mae", False, row_losses=absolute_errors),
        Metric("r2", False, higher_is_better=True, row_losses=squared_errors),
        Metric("deviance", False, row_losses=squared_errors, needs_loss=True),
        Metric("d2", False, higher_is_better=True, row_losses=squared_errors, needs_loss=True),
        Metric("log-loss", True, needs_probabilities=True, row_losses=log_losses),
        Metric("brier", True, needs_probabilities=True, row_losses=brier_losses),
        Metric("auc", True, higher_is_better=True, ranking=auc),
        Metric("average-precision", True, higher_is_better=True, ranking=average_precision),
        Metric("accuracy", True, higher_is_better=True, row_losses=mistakes),
    )
}

# Of times to an event. It is tested and watched, but no model is chosen by it.
CONCORDANCE = Metric("concordance", False, higher_is_better=True)


def metric_named(name: str, loss: NumberLoss | None = None) -> Metric:
    """Look a metric up; `f<beta>` works for any positive beta.

    loss: whose deviance `deviance` and `d2` measure. Without one it is the squared error.
    """
    key = name.strip().lower().replace("_", "-")
    if key == CONCORDANCE.name:
        return CONCORDANCE
    if key in METRICS:
        metric = METRICS[key]
        return replace(metric, row_losses=Deviances(loss)) if loss and metric.needs_loss else metric
    if re.fullmatch(r"f\d{0,6}\.?\d{1,6}", key) and (beta := float(key[1:])) > 0:
        return Metric(f"f{beta:g}", True, higher_is_better=True, beta=beta)
    hint = suggestion(key, [*METRICS, "f1", "f2", "f0.5"])
    raise user_error("no-such-metric", "There is no metric {name!r}. {hint}", name=name, hint=hint)


def metric_label(name: str) -> Message:
    """What any entry of a scorecard is called."""
    labels = {
        "rmse": Message("metric-rmse", "RMSE"),
        "mse": Message("metric-mse", "MSE"),
        "mse-of-the-log": Message("mse-of-the-log", "MSE of the log"),
        "mae": Message("metric-mae", "MAE"),
        "r2": Message("metric-r2", "R²"),
        "deviance": Message("metric-deviance", "deviance"),
        "d2": Message("metric-d2", "D²"),
        "log-loss": Message("metric-log-loss", "log-loss"),
        "brier": Message("metric-brier", "Brier score"),
        "auc": Message("metric-auc", "AUC"),
        "average-precision": Message("metric-average-precision", "average precision"),
        "concordance": Message("metric-concordance", "concordance"),
        "gini": Message("metric-gini", "Gini"),
        "ks": Message("metric-ks", "KS distance"),
        "accuracy": Message("metric-accuracy", "accuracy"),
        "balanced-accuracy": Message("metric-balanced-accuracy", "balanced accuracy"),
        "precision": Message("metric-precision", "precision"),
        "recall": Message("metric-recall", "recall"),
        "specificity": Message("metric-specificity", "specificity"),
    }
    return labels.get(name) or Message("metric-f-beta", "F{beta:g}", beta=float(name.removeprefix("f")))
