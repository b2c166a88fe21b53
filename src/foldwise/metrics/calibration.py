"""Whether predictions can be taken at face value: their calibration, dispersion and heavy tails."""

from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Array, Bools, Floats
from foldwise.core.estimate import Estimate, too_few_rows
from foldwise.core.messages import Message
from foldwise.metrics import reasons
from foldwise.metrics.definitions import (
    METRICS,
    WORST_LOG_LOSS,
    Deviances,
    class_rankings,
    decide,
    metric_named,
)
from foldwise.metrics.intervals import t_quantile
from foldwise.metrics.measures import in_pieces
from foldwise.metrics.row_intervals import mean_loss, rate_interval, ratio_of_means, symmetric_interval
from foldwise.metrics.sample import Predictions, Sample
from foldwise.objectives.links import LOG, probabilities
from foldwise.objectives.losses import LogLoss, Loss, PowerLoss

# No fitted model is calibrated exactly, so a slope or a ratio this near to 1 is never called wrong.
TOLERANCE = 0.05
# Each end of each of the two intervals is stretched until it errs this often.
FALSE_ALARMS = 0.005
# A slope needs this many rows of each outcome.
FEWEST_EVENTS = 5
MOST_STEPS = 30

# The kurtosis of Laplace errors. That of normal errors is 3.
HEAVY_KURTOSIS = 6.0
# Cochran's rule: a mean is near enough to normal once the rows outnumber 25 times their squared skewness.
COCHRAN_FACTOR = 25
TOP_ROWS = 0.01
# Counts are overdispersed when the whole interval of their dispersion lies above this.
NOTABLE_DISPERSION = 1.25


@dataclass(frozen=True)
class CalibrationLine:
    """Both are 1 for calibrated predictions. Above two classes, they are of the likeliest class.

    slope: Cox's, on the link's scale. Below 1 the predictions are too extreme, and above 1 too timid.
    observed_over_expected: the total that came true, over the total that was predicted.
    """

    slope: Estimate
    observed_over_expected: Estimate
    miscalibrated: bool


def calibration_line(rows: Predictions) -> CalibrationLine | None:
    """Of probabilities, and of numbers under a log link."""
    if not rows.classes:
        return _of_numbers(rows)
    if rows.scores is None or not rows.has_probabilities:
        return None
    return _of_probabilities(rows.sample, *stated_odds(rows))


def stated_odds(rows: Predictions) -> tuple[Bools, Floats]:
    """(rows,) whether an event came true, and its log-odds: the positive class, or else the likeliest."""
    assert rows.scores is not None
    if len(rows.classes) == 2:
        return rows.y == 1, rows.numbers
    log_odds = in_pieces(lambda scores: class_rankings(scores).max(axis=1), rows.scores)
    return rows.y == decide(rows.scores), log_odds


def _of_probabilities(sample: Sample, came_true: Bools, log_odds: Floats) -> CalibrationLine:
    log_odds = np.clip(log_odds, -WORST_LOG_LOSS, WORST_LOG_LOSS)
    chance = probabilities(log_odds[:, None])[:, 1]
    observed, expected = min(sample.mean(came_true), 1.0), sample.mean(chance)
    influence = (came_true - observed / expected * chance) / len(chance)
    ratio = rate_interval(sample, observed, influence).map(lambda end: end / expected)
    if came_true.all() or not came_true.any():
        return _line(Estimate.undefined(reasons.one_class()), ratio)
    if min(came_true.sum(), (~came_true).sum()) < FEWEST_EVENTS:
        return _line(Estimate.undefined(too_few_rows()), ratio)
    return _line(_slope(sample, LogLoss(), came_true, log_odds, np.zeros(len(chance))), ratio)


def _of_numbers(rows: Predictions) -> CalibrationLine | None:
    """For losses with a log link. The slope is that of the rate, so the exposure takes no credit for it."""
    if rows.loss is None or rows.loss.link.name != LOG.name:
        return None
    usable = (rows.numbers > 0) & (True if rows.exposure is None else rows.exposure > 0)
    if not usable.any() or rows.numbers.min() < 0 or not rows.y.any():
        return None
    ratio = ratio_of_means(rows.sample, rows.y, rows.numbers).estimate
    rows = rows if usable.all() else rows.take(usable)
    offset = np.zeros(len(rows.y)) if rows.exposure is None else np.log(rows.exposure)
    assert rows.loss is not None
    return _line(_slope(rows.sample, rows.loss, rows.y, np.log(rows.numbers) - offset, offset), ratio)


def _line(slope: Estimate, ratio: Estimate) -> CalibrationLine:
    return CalibrationLine(slope, ratio, _is_far_from_one(slope) or _is_far_from_one(ratio))


def _is_far_from_one(estimate: Estimate) -> bool:
    value, low, high = estimate.value, estimate.low, estimate.high
    if value is None or low is None or high is None:
        return False
    stretch = t_quantile(tail=FALSE_ALARMS) / t_quantile()
    return value - stretch * (value - low) > 1 + TOLERANCE or value + stretch * (high - value) < 1 - TOLERANCE


def _slope(sample: Sample, loss: Loss, y: Array, score: Floats, offset: Floats) -> Estimate:
    """The truth regressed on the score under the loss, with a sandwich interval (MacKinnon and White's HC3).

    Scores are centred within folds: a fold's model leans away from the fold's own mean, which is no slope.
    """
    fold = np.zeros(len(y), int) if sample.folds is None else sample.folds
    centre = (np.bincount(fold, sample.weight * score) / np.bincount(fold, sample.weight))[fold]
    if np.ptp(score - centre) < 1e-9:
        return Estimate.undefined(Message("reason-flat-predictions", "the predictions do not vary"))
    terms, offset = np.column_stack([np.ones(len(y)), score - centre]), offset + centre

    def scores_at(line: Floats) -> Floats:
        return np.asarray(offset + terms @ line)[:, None]

    # From a flat line no probability starts out saturated, where Newton's method would have no curvature.
    line = np.zeros(2)
    mean_loss = sample.mean(loss.value(y, scores_at(line)))
    for _ in range(MOST_STEPS):
        scores = scores_at(line)
        gradient, curvature = loss.gradient(y, scores)[:, 0], sample.weight * loss.curvature(y, scores)[:, 0]
        hessian = terms.T @ (curvature[:, None] * terms)
        if not np.linalg.det(hessian) > 1e-12 * hessian[0, 0] * hessian[1, 1]:
            break
        inverse = np.linalg.inv(hessian)
        step = inverse @ (terms.T @ (sample.weight * gradient))
        if (np.abs(step) < 1e-7 * (1 + np.abs(line))).all():
            leverage = curvature * np.einsum("ij,ij->i", terms @ inverse, terms)
            influence = -gradient * (terms @ inverse[1]) / np.maximum(1 - leverage, 1e-3)
            return symmetric_interval(sample, float(line[1] - step[1]), influence)
        for _ in range(MOST_STEPS):
            if (reached := sample.mean(loss.value(y, scores_at(line - step)))) <= mean_loss * (1 + 1e-12):
                break
            step /= 2
        line, mean_loss = line - step, reached
    return Estimate.undefined(Message("reason-no-slope", "no finite slope fits these rows"))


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
