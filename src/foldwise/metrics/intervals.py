"""95% intervals for cross-validated losses, from the spread of the folds or by nested cross-validation.

Student's quantile and Wilson's interval, on which `row_intervals` builds too, come first.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import stdtrit

from foldwise.core.arrays import Floats, Ints
from foldwise.core.estimate import CONFIDENCE, Estimate
from foldwise.core.splits import Splits
from foldwise.metrics import reasons
from foldwise.metrics.definitions import Metric, brier_losses, constant_losses, log_losses

TAIL = (1 - CONFIDENCE) / 2


def t_quantile(degrees: float = np.inf, tail: float = TAIL) -> float:
    """How many standard errors an interval spans on each side; NaN without a degree of freedom."""
    return float(stdtrit(degrees, 1 - tail))


def wilson(rate: float, n: float, quantile: float) -> tuple[float, float]:
    """The rates from which `rate` lies within `quantile` standard errors, over n trials."""
    added = quantile**2 / n
    centre, half = rate + added / 2, np.sqrt(added * max(rate * (1 - rate), 0.0) + added**2 / 4)
    return float(np.maximum((centre - half) / (1 + added), 0)), float(
        np.minimum((centre + half) / (1 + added), 1)
    )


def standard_error(values: Floats, weights: Floats) -> Floats:
    """Of the weighted mean over the last axis; zero for a single split."""
    share = weights / weights.sum()
    deviations = values - (values @ share)[..., None]
    return np.asarray(np.sqrt(np.square(deviations) @ np.square(share) * len(share) / max(len(share) - 1, 1)))


def overlap_factor(n_splits: int) -> float:
    """Nadeau and Bengio's factor on the variance of a mean over splits whose training rows overlap."""
    return 1 + n_splits / max(n_splits - 1, 1)


def cv_interval(
    losses: Floats,
    weights: Floats,
    metric: Metric,
    n_rows: float,
    target_variance: float = np.nan,
    strata: Ints | None = None,
) -> Estimate:
    """The metric, from (splits,) losses and held-out weights. Undefined splits are left out.

    target_variance: the baseline's mean loss, which R2 and D2 need.
    strata: the count of each class, where the folds are stratified.
    """
    mean, error, k = _over_splits(losses, weights)
    if not k:
        return Estimate.undefined(reasons.no_split())
    if strata is not None and k < strata.sum():
        error = float(np.hypot(error, mean * _mix_error(strata[strata > 0], metric)))
    quantile = t_quantile(k - 1)
    if metric.is_rate:
        # Folds that happen to agree are no surer than the rows behind them.
        n = mean * (1 - mean) / error**2 if error > 1e-12 else n_rows / overlap_factor(k)
        ends = wilson(mean, float(np.clip(n, 1e-9, n_rows)), quantile)
    else:
        factor = np.exp(quantile * (error / mean if mean > 0 else 0.0))
        ends = (mean / factor, mean * factor)
    value = float(metric.from_loss(mean, target_variance))
    low, high = np.sort(metric.from_loss(np.array(ends), target_variance))
    return Estimate.of(
        value, low, high, reasons.one_split() if np.isfinite(value) else reasons.constant_target()
    )


def _mix_error(counts: Ints, metric: Metric) -> float:
    """The relative error of a mean loss that is due to the table's mix of classes.

    Stratified folds all have that mix, so their spread hides it. A rare class bears about the same share of
    a model's loss as of a constant's, which needs no pass over the rows. Brier's stands in for errors.
    """
    if metric.row_losses is None or len(counts) < 2:
        return 0.0
    share = counts / counts.sum()
    losses = constant_losses(share, log_losses if metric.row_losses is log_losses else brier_losses)
    return float(np.sqrt(share @ np.square(losses / (share @ losses) - 1) / counts.sum()))


def _over_splits(values: Floats, weights: Floats) -> tuple[float, float, int]:
    """The weighted mean, its corrected standard error, and the number of splits that count."""
    usable = np.isfinite(values) & (weights > 0)
    values, weights = values[usable], weights[usable]
    if not len(values):
        return np.nan, np.nan, 0
    error = standard_error(values, weights) * np.sqrt(overlap_factor(len(values)))
    return float(np.average(values, weights=weights)), float(error), len(values)


@dataclass(frozen=True)
class Repeat:
    """One dealing of the rows into folds.

    fold, outer: (rows,) each row's fold, and its loss under the fit without that fold.
    inner: (rows, folds) each row's loss under the fit without both its own fold and the column's.
    """

    fold: Ints
    outer: Floats
    inner: Floats


def nested_splits(fold: Ints) -> Splits:
    """Leave out each fold, and then each pair of folds."""
    folds = np.arange(int(fold.max()) + 1)
    valid = np.array([np.isin(folds, out) for size in (1, 2) for out in combinations(folds, size)])
    return Splits(fold, (~valid).astype(float), valid)


def repeat_of(splits: Splits, losses: Sequence[Floats]) -> Repeat:
    """losses: for each of `nested_splits`, those of its held-out rows in row order."""
    fold = splits.block
    outer, inner = np.empty(len(fold)), np.zeros((len(fold), splits.n_blocks))
    for split, held in enumerate(losses):
        rows, out = splits.valid_rows(split), np.flatnonzero(splits.valid_blocks(split))
        if len(out) == 1:
            outer[rows] = held
        else:
            inner[rows, out.sum() - fold[rows]] = held
    return Repeat(fold, outer, inner)


def variance_factor(losses: Floats, repeats: Sequence[Repeat]) -> float:
    """The mean squared error of the mean of (rows,) held-out losses, over that of independent losses.

    This is the estimate of Bates, Hastie and Tibshirani, with a control variate that lets a few repeats do.
    Most of the noise in the estimate comes from which rows share a fold. Losses that stay fixed have the same
    noise and a factor of exactly 1, so only the excess over theirs is averaged.
    """
    k, spread = repeats[0].inner.shape[1], losses.var(ddof=1)
    excess = np.mean(
        [
            _squared_miss(each.fold, each.outer, each.inner.sum(axis=0))
            - _squared_miss(each.fold, losses, losses.sum() - np.bincount(each.fold, losses))
            for each in repeats
        ]
    )
    return float(np.clip(1 + excess * (k - 1) / k * len(losses) / spread, 1, k))


def _squared_miss(fold: Ints, outer: Floats, inner_totals: Floats) -> float:
    """How far the inner estimates miss their outer folds' mean losses, beyond those means' own noise."""
    size = np.bincount(fold)
    mean = np.bincount(fold, outer) / size
    noise = np.bincount(fold, np.square(outer - mean[fold])) / (size - 1) / size
    return float(np.mean(np.square(inner_totals / (len(fold) - size) - mean) - noise))
