"""Intervals for mean losses and R2.

Losses are skewed to the right, and a sample that lacks its share of large ones looks both better and surer
than it should. So the upper end reaches further than the lower.
"""

from dataclasses import replace

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.estimate import Estimate
from foldwise.metrics import reasons
from foldwise.metrics.intervals import t_quantile
from foldwise.metrics.sample import Sample


def squared_error_scores(sample: Sample, squared_errors: Floats) -> dict[str, Estimate]:
    mse = mean_error(sample, squared_errors)
    value, low, high = (
        None if end is None else float(np.sqrt(end)) for end in (mse.value, mse.low, mse.high)
    )
    rmse = replace(mse, value=value, low=low, high=high)
    return {"rmse": rmse, "mse": mse}


def mean_error(sample: Sample, losses: Floats) -> Estimate:
    """For regression, whose losses have no bound."""
    mean = sample.mean(losses)
    if not np.isfinite(mean):
        return Estimate.undefined(reasons.overflow())
    half, skew = _spread(sample, _relative(losses, mean))
    return Estimate.of(
        mean, mean * np.exp(-half), mean * (1 + half * _reach(skew, sample.n_units)), sample.too_few
    )


def mean_surprise(sample: Sample, losses: Floats, usual: float, surprise: float, most: float) -> Estimate:
    """For the log-loss and the Brier score, which are at `most` some bound.

    The upper end is a score limit like Wilson's: a higher mean would come from more rows of unlikely classes,
    each losing about `surprise`, and those would raise the variance too. It holds where none was seen.
    Likewise the lower end allows for rows of the likeliest class, which lose about `usual`.
    """
    mean = sample.mean(losses)
    influence = _relative(losses, mean)
    half, skew = _spread(sample, influence)
    quantile = t_quantile(sample.n_units - 1)
    unseen = quantile**2 * sample.widening(influence) / sample.effective_rows
    lift = max(unseen * (surprise - mean), mean * half * quantile * skew * 1.5, 0.0) / 2
    high = np.minimum(mean + lift + np.hypot(lift, mean * half), most)
    low = np.minimum(mean * np.exp(-half), (mean + unseen * usual) / (1 + unseen))
    return Estimate.of(mean, low, high, sample.too_few)


def r_squared(sample: Sample, squared_errors: Floats, y: Floats) -> Estimate:
    if np.ptp(y) == 0:
        return Estimate.undefined(reasons.constant_target())
    return share_explained(sample, squared_errors, np.square(y - sample.mean(y)))


def share_explained(sample: Sample, squared_errors: Floats, spread: Floats) -> Estimate:
    """Through the logarithm of the ratio of the two mean losses, so that the upper end stays below 1."""
    error, variance = sample.mean(squared_errors), sample.mean(spread)
    if not (np.isfinite(error) and 0 < variance < np.inf):
        return Estimate.undefined(reasons.overflow())
    of_error = _relative(squared_errors, error)
    half, skew = _spread(sample, of_error - _relative(spread, variance))
    # A heavy tail of errors hides in the ratio, as it is also in the target, so it is looked for directly.
    sides = (max(skew, _spread(sample, of_error)[1]), -skew)
    worse, better = (max(np.exp(half), 1 + half * _reach(side, sample.n_units)) for side in sides)
    unexplained = error / variance
    return Estimate.of(1 - unexplained, 1 - unexplained * worse, 1 - unexplained / better, sample.too_few)


def _relative(values: Floats, mean: float) -> Floats:
    """The influence of each row on the logarithm of the mean."""
    return (values / mean - 1) / len(values) if mean > 0 else np.zeros(len(values))


def _spread(sample: Sample, influence: Floats) -> tuple[float, float]:
    """The half-width of a plain t-interval, and the skewness of the estimate."""
    totals, units = sample.deviations(influence), sample.effective_units
    variance = float(totals @ totals)
    if sample.n_units < 2:
        return np.nan, 0.0
    degrees = max(units - 1, 1.0)
    half = t_quantile(degrees) * np.sqrt(variance * (degrees + 1) / degrees * sample.widening(influence))
    return float(half), float(np.square(totals) @ totals / variance**1.5) if variance > 1e-30 else 0.0


def _reach(skew: float, n_units: int) -> float:
    """How many plain half-widths the end on the skewed side lies away.

    The linear term is Edgeworth's correction, rounded up. The square allows for a tail that is heavier than
    it looks; it acts in full on few units, or once their own skewness is twice that of squared normal errors.
    """
    skew = max(skew + 0.5 / n_units, 0.0)  # a few units understate their own skewness
    return float(1 + 1.5 * skew + 10 * skew**2 * min(skew * np.sqrt(n_units) / 5 + 8 / n_units, 1.0))
