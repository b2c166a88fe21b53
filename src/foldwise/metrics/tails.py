"""Signs that numbers vary more than an interval, or a model of counts, can allow for."""

from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.estimate import Estimate
from foldwise.metrics.definitions import METRICS, Deviances, metric_named
from foldwise.metrics.loss_intervals import mean_loss
from foldwise.metrics.predictions import Predictions
from foldwise.metrics.sample import Sample
from foldwise.objectives.losses import PowerLoss

# The kurtosis of Laplace errors. That of normal errors is 3.
HEAVY_KURTOSIS = 6.0
# Cochran's rule: a mean is near enough to normal once the rows outnumber 25 times their squared skewness.
COCHRAN_FACTOR = 25
TOP_ROWS = 0.01
# Counts are overdispersed when the whole interval of their dispersion lies above this.
NOTABLE_DISPERSION = 1.25


@dataclass(frozen=True)
class HeavyTails:
    """metrics: those whose intervals are unreliable, because a few rows carry much of their loss.

    steadier: the metric that depends least on such rows, unless none is steadier than the squared error.
    top_share: the share of the first metric's loss that lies in its worst 1% of the rows.
    """

    metrics: tuple[str, ...]
    steadier: str | None
    top_share: float


def heavy_tails(rows: Predictions) -> HeavyTails | None:
    assert rows.scores is not None
    kurtosis, heavy, top_share = {}, [], 0.0
    for name, metric in METRICS.items():
        if metric.for_classes or (metric.needs_loss and rows.loss is None):
            continue
        row_losses = metric_named(name, rows.loss).row_losses
        assert row_losses is not None
        losses = row_losses(rows.y, rows.scores)
        if not 0 < (mean := rows.sample.mean(losses)) < np.inf:
            continue
        losses /= mean
        kurtosis[name] = rows.sample.mean(np.square(losses))
        if kurtosis[name] > HEAVY_KURTOSIS and _breaks_cochrans_rule(rows.sample, losses):
            heavy.append(name)
            top_share = top_share or _top_share(rows.sample.weight * losses)
    if not heavy:
        return None
    steadiest = min(kurtosis, key=kurtosis.__getitem__)
    return HeavyTails(tuple(heavy), None if steadiest == heavy[0] else steadiest, top_share)


def dispersion(rows: Predictions) -> Estimate | None:
    """Pearson's: the mean squared error, each in units of the variance that the loss expects at its mean."""
    if rows.loss is None or np.isinf(Deviances(rows.loss)(rows.y, rows.numbers[:, None])).any():
        return None
    variance = rows.loss.variance(rows.numbers)
    if not (usable := variance > 0).any():
        return None
    rows = rows if usable.all() else rows.take(usable)
    return mean_loss(rows.sample, np.square(rows.y - rows.numbers) / variance[usable]).estimate


def is_overdispersed(rows: Predictions, dispersion: Estimate | None) -> bool:
    """Only a variance that equals the mean has no free scale, and so can be exceeded."""
    is_for_counts = isinstance(rows.loss, PowerLoss) and rows.loss.variance_power == 1
    return is_for_counts and dispersion is not None and (dispersion.low or 0.0) > NOTABLE_DISPERSION


def _breaks_cochrans_rule(sample: Sample, relative_losses: Floats) -> bool:
    totals = sample.totals(relative_losses - 1)
    return bool(COCHRAN_FACTOR * np.sum(totals**3) ** 2 > (totals @ totals) ** 3)


def _top_share(losses: Floats) -> float:
    count = int(np.ceil(TOP_ROWS * len(losses)))
    return float(np.partition(losses, -count)[-count:].sum() / losses.sum())
