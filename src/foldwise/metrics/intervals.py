"""95% intervals for cross-validated losses, and the two forms that every other interval builds on."""

import numpy as np
from scipy.special import stdtrit

from foldwise.core.arrays import Floats, Ints
from foldwise.core.estimate import CONFIDENCE, Estimate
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


def paired_interval(differences: Floats, weights: Floats) -> Estimate:
    """The mean of (splits,) differences between two candidates' losses on the same splits."""
    mean, error, k = _over_splits(differences, weights)
    half = t_quantile(k - 1) * error
    return Estimate.of(mean, mean - half, mean + half, reasons.one_split() if k else reasons.no_split())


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
