"""How a model does where the truth is known: observed against expected, and how much its errors vary.

Each test allows for three things: the noise of the new rows, that of the rows behind the model and, for a
forecast, how much one stretch of time differs from another. Their margins add in squares, as in Zou and
Donner's MOVER. The last is the prediction interval of a random-effects model whose studies are the forward
folds (Higgins, Thompson and Spiegelhalter, 2009).
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import chdtri

from foldwise.core.arrays import Floats
from foldwise.metrics.definitions import Metric
from foldwise.metrics.intervals import t_quantile
from foldwise.metrics.measures import measures
from foldwise.metrics.row_intervals import skewed_interval
from foldwise.metrics.sample import Measured, Predictions
from foldwise.metrics.survival import as_counts
from foldwise.model.drift.comparison import OUTCOME_LEVEL, SCORE_LEVEL, ObservedExpected
from foldwise.model.drift.reference import PastErrors, PastOutcome
from foldwise.objectives.links import probabilities

# A gap matters once it is this share of what was expected, or of a typical error.
LARGE_RATIO, LARGE_GAP = 0.05, 0.1
# Folds are taken to differ only where their own noise would explain them less often than this.
HETEROGENEITY_LEVEL = 0.05


def past_errors(training: Predictions, folds: Sequence[Predictions], metric: Metric) -> PastErrors:
    """training: the model's predictions of its own rows. folds: of stretches of time, in order, if any."""
    training = training.counted()
    folds = [fold.counted() for fold in folds if fold.weight is None or fold.weight.any()]
    pairs = _outcomes(training)
    proportional = all(truth.min() >= 0 and training.sample.mean(predicted) > 0 for truth, predicted in pairs)
    later = folds[-_n_later(len(folds)) :]
    gaps = np.array([[_gap(fold, *pair, proportional) for pair in _outcomes(fold)] for fold in later])
    outcomes = tuple(
        PastOutcome(
            observed=training.sample.mean(truth),
            predicted=training.sample.mean(predicted),
            rmse=math.sqrt(training.sample.mean(np.square(truth - predicted))),
            gap_sd=_excess_sd(gaps[:, at], about_zero=True) if folds else 0.0,
        )
        for at, (truth, predicted) in enumerate(pairs)
    )
    log_losses = np.array([_log_loss(fold, metric) for fold in folds]).reshape(-1, 2)
    return PastErrors(outcomes, proportional, len(folds), _excess_sd(log_losses, about_zero=False))


def score(rows: Predictions, metric: Metric) -> Measured:
    with np.errstate(over="ignore", invalid="ignore"):  # What overflows is reported as undefined.
        return next(measured for name, measured in measures(rows) if name == metric.name)


def score_allowance(past: PastErrors | None) -> float:
    """The share by which the loss of one stretch of time may exceed another's, with nothing amiss."""
    if past is None or not past.log_loss_sd:
        return 0.0
    return math.expm1(t_quantile(past.n_folds - 1, SCORE_LEVEL) * math.sqrt(2) * past.log_loss_sd)


def observed_expected(
    rows: Predictions, past: PastErrors | None, n_training: int, testable: bool
) -> tuple[ObservedExpected, ...]:
    """For a number, the positive class, or each of several classes. Without `past`, no gap is expected."""
    pairs, sample = _outcomes(rows), rows.sample
    labels: Sequence[str | None] = [*rows.classes[-len(pairs) :]] if rows.classes else [None]
    tail = OUTCOME_LEVEL / 2 / len(pairs)
    found = []
    for at, (label, (truth, predicted)) in enumerate(zip(labels, pairs, strict=True)):
        observed, expected = sample.mean(truth), sample.mean(predicted)
        if not math.isfinite(observed + expected):
            continue
        usual, rmse, over_time = expected, 0.0, 0.0
        if past is not None:
            then = past.outcomes[at]
            growth = expected / then.predicted if past.proportional else 1.0
            # A model of the median, say, misses the mean by design.
            usual, rmse = expected + growth * (then.observed - then.predicted), abs(growth) * then.rmse
            if then.gap_sd:
                unit = abs(expected) if past.proportional else 1.0
                over_time = t_quantile(_n_later(past.n_folds), tail) * then.gap_sd * unit
        if rows.classes:
            rmse = math.sqrt(sample.mean(predicted * (1 - predicted)))
        errors = truth - predicted
        below, above = np.hypot(_margins(rows, errors, rmse, n_training, tail), over_time).tolist()
        if not (testable and math.isfinite(below + above)):
            found.append(ObservedExpected(label, observed, expected))
            continue
        least = min(LARGE_RATIO * abs(expected), LARGE_GAP * max(rmse, float(errors.std())))
        low, high = usual - max(below, least), usual + max(above, least)
        if rows.classes:
            low, high = max(low, 0.0), min(high, 1.0)
        found.append(ObservedExpected(label, observed, expected, low, high))
    return tuple(found)


def _n_later(n_folds: int) -> int:
    """The folds whose gaps count. The earliest third's models saw too little history to know the level."""
    return n_folds - n_folds // 3


def _margins(rows: Predictions, errors: Floats, rmse: float, n_training: int, tail: float) -> Floats:
    """How far by chance the mean error may lie below and above its usual value. NaN on too few rows.

    rmse: the least spread to assume, since rows that lack their share of large errors look too sure.
    """
    sample, n_rows = rows.sample, len(errors)
    influence = (errors - sample.mean(errors)) / n_rows
    variance = sample.variance(influence)
    unseen = max(rmse**2 / sample.effective_rows - variance, 0.0)
    # The model's own level was learned from rows as noisy as these.
    of_model = (variance + unseen) * n_rows / n_training
    interval = skewed_interval(sample, 0.0, influence, unseen + of_model)
    if interval.low is None or interval.high is None:
        return np.full(2, np.nan)
    degrees = max(sample.effective_units - 1, 1.0)
    stretch = t_quantile(degrees, tail) / t_quantile(degrees)
    return np.array([stretch * interval.high, -stretch * interval.low])


def _outcomes(rows: Predictions) -> list[tuple[Floats, Floats]]:
    """The truth and its prediction: of the number, of the positive class, or of each of several classes."""
    if not rows.classes:
        rows = as_counts(rows) if rows.grid else rows
        return [(rows.y, rows.numbers)]
    assert rows.scores is not None
    chances, first = probabilities(rows.scores), int(len(rows.classes) == 2)
    return [((rows.y == k).astype(float), chances[:, k]) for k in range(first, len(rows.classes))]


def _gap(rows: Predictions, truth: Floats, predicted: Floats, proportional: bool) -> tuple[float, float]:
    """The mean error, and its variance were the rows unrelated in time."""
    sample, errors = rows.sample, truth - predicted
    unit = sample.mean(predicted) if proportional else 1.0
    if not unit > 0:
        return math.nan, math.nan
    gap = sample.mean(errors)
    return gap / unit, sample.variance((errors - gap) / (len(errors) * unit))


def _log_loss(rows: Predictions, metric: Metric) -> tuple[float, float]:
    """The logarithm of the score as a loss, and its variance were the rows unrelated in time."""
    measured = score(rows, metric)
    value = measured.estimate.value
    if value is None or not (loss := 1 - value if metric.higher_is_better else value) > 0:
        return math.nan, math.nan
    return math.log(loss), rows.sample.variance(measured.influence / loss)


def _excess_sd(estimates: Floats, about_zero: bool) -> float:
    """The spread among (folds, 2) values with their variances, beyond what those variances explain."""
    values, variances = estimates[np.isfinite(estimates).all(axis=1)].T
    degrees = len(values) - (not about_zero)
    if degrees < 1:
        return 0.0
    total = float(np.square(values if about_zero else values - values.mean()).sum())
    noise = float(variances.mean())
    return math.sqrt(total / degrees - noise) if total > noise * chdtri(degrees, HETEROGENEITY_LEVEL) else 0.0
