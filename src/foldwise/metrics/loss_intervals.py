"""Intervals for mean losses, their ratios and their differences.

Losses are skewed to the right, and a sample that lacks its share of large ones looks both better and surer
than it should. So the end on the skewed side lies further away than the other.
"""

import math

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.estimate import Estimate
from foldwise.metrics import reasons
from foldwise.metrics.definitions import squared_deviations
from foldwise.metrics.intervals import t_quantile
from foldwise.metrics.sample import Measured, Sample, effective_count


def squared_error_scores(sample: Sample, squared_errors: Floats) -> dict[str, Estimate]:
    mse = mean_loss(sample, squared_errors)
    return {"rmse": root(mse).estimate, "mse": mse.estimate}


def r_squared(sample: Sample, squared_errors: Floats, y: Floats) -> Estimate:
    return share_explained(sample, squared_errors, squared_deviations(y, sample.weight)).estimate


def root(measured: Measured) -> Measured:
    estimate = measured.estimate.map(math.sqrt)
    return Measured(estimate, measured.influence / (2 * (estimate.value or 1.0)))


def mean_loss(sample: Sample, losses: Floats) -> Measured:
    """For regression, whose losses have no bound."""
    mean = sample.mean(losses)
    if not np.isfinite(mean):
        return Measured(Estimate.undefined(reasons.overflow()))
    influence = _relative(losses, mean)
    # A few heavy rows may have like losses by chance, so Kish's count of rows sets a floor on the variance.
    least = len(losses) ** 2 * sample.mean(np.square(influence)) / effective_count(sample.weight)
    half, skewness = _spread(sample, influence, least)
    high = mean * (1 + half * _skewed_side(skewness, sample))
    return Measured(Estimate.of(mean, mean * np.exp(-half), high, sample.too_few), mean * influence)


def mean_bounded_loss(
    sample: Sample, losses: Floats, if_right: float, if_wrong: float, most: float
) -> Measured:
    """For the losses of classes, which are at `most` some bound.

    The upper end is a score limit like Wilson's: a higher mean would come from more rows of unlikely classes,
    each losing about `if_wrong`, and those would raise the variance too. It holds where none was seen.
    Likewise the lower end allows for rows of the likeliest class, which lose about `if_right`.
    """
    mean = sample.mean(losses)
    influence = _relative(losses, mean)
    half, skewness = _spread(sample, influence)
    quantile = t_quantile(sample.n_units - 1)
    unseen = quantile**2 * sample.widening(influence) / sample.effective_rows
    shift = max(unseen * (if_wrong - mean), mean * half * quantile * skewness * 1.5, 0.0) / 2
    high = np.minimum(mean + shift + np.hypot(shift, mean * half), most)
    low = np.minimum(mean * np.exp(-half), (mean + unseen * if_right) / (1 + unseen))
    return Measured(Estimate.of(mean, low, high, sample.too_few), mean * influence)


def share_explained(sample: Sample, losses: Floats, baseline_losses: Floats) -> Measured:
    """R2 or D2: one less the ratio of the mean losses, so that the upper end stays below 1."""
    if not baseline_losses.any():
        return Measured(Estimate.undefined(reasons.constant_target()))
    unexplained = ratio_of_means(sample, losses, baseline_losses)
    return Measured(unexplained.estimate.map(lambda end: 1 - end), -unexplained.influence)


def ratio_of_means(sample: Sample, top: Floats, bottom: Floats) -> Measured:
    """Of values that are never negative, through the logarithm of the ratio."""
    top_mean, bottom_mean = sample.mean(top), sample.mean(bottom)
    if not (np.isfinite(top_mean) and 0 < bottom_mean < np.inf):
        return Measured(Estimate.undefined(reasons.overflow()))
    of_top = _relative(top, top_mean)
    influence = of_top - _relative(bottom, bottom_mean)
    half, skewness = _spread(sample, influence)
    # A heavy tail that is on both sides of the ratio hides in it, so it is looked for in the top alone too.
    sides = (max(skewness, _spread(sample, of_top)[1]), -skewness)
    up, down = (max(np.exp(half), 1 + half * _skewed_side(side, sample)) for side in sides)
    ratio = top_mean / bottom_mean
    return Measured(Estimate.of(ratio, ratio / down, ratio * up, sample.too_few), ratio * influence)


def symmetric_interval(sample: Sample, value: float, influence: Floats) -> Estimate:
    half = _spread(sample, influence)[0]
    return Estimate.of(value, value - half, value + half, sample.too_few)


def skewed_interval(sample: Sample, value: float, influence: Floats, added_variance: float = 0.0) -> Estimate:
    """For a statistic of either sign, which may be skewed either way."""
    unit = np.abs(influence).max() or 1.0
    half, skewness = _spread(sample, influence / unit)
    half = np.hypot(half * unit, t_quantile() * np.sqrt(added_variance))
    # Hall's first-order correction for skewness, which here only ever widens.
    shift = half * skewness * (2 * t_quantile() ** 2 + 1) / (6 * t_quantile())
    return Estimate.of(value, value - half + min(shift, 0), value + half + max(shift, 0), sample.too_few)


def _relative(values: Floats, mean: float) -> Floats:
    """The influence of each row on the logarithm of the mean."""
    return (values / mean - 1) / len(values) if mean > 0 else np.zeros(len(values))


def _spread(sample: Sample, influence: Floats, least_variance: float = 0.0) -> tuple[float, float]:
    """The half-width of a t-interval on Kish's degrees of freedom, and the skewness of the estimate."""
    totals, units = sample.deviations(influence), sample.effective_units
    variance = float(totals @ totals)
    if not sample.shows_spread:
        return np.nan, 0.0
    degrees = max(units - 1, 1.0)
    widened = max(variance, least_variance) * sample.widening(influence)
    half = t_quantile(degrees) * np.sqrt(widened * (degrees + 1) / degrees)
    return float(half), float(np.square(totals) @ totals / variance**1.5) if variance > 1e-30 else 0.0


def _skewed_side(skewness: float, sample: Sample) -> float:
    """How many plain half-widths the end on the skewed side lies away.

    The linear term is Edgeworth's correction, rounded up. The square allows for a tail that is heavier than
    it looks; it acts in full on few units, or once their own skewness is twice that of squared normal errors.
    """
    units = sample.n_units
    skewness = max(skewness + 0.5 / units, 0.0)  # A few units understate their own skewness.
    return float(1 + 1.5 * skewness + 10 * skewness**2 * min(skewness * np.sqrt(units) / 5 + 8 / units, 1.0))
