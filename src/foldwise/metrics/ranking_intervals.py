"""AUC and average precision, with their intervals."""

import numpy as np

from foldwise.core.arrays import Bools, Floats
from foldwise.core.estimate import Estimate
from foldwise.core.messages import Message
from foldwise.metrics import reasons
from foldwise.metrics.intervals import wilson
from foldwise.metrics.ranking import Sweep, sweep
from foldwise.metrics.rate_intervals import design_effect
from foldwise.metrics.sample import Measured, Sample, effective_count


def ranking_scores(sample: Sample, positive: Bools, score: Floats, whole: Sweep) -> dict[str, Measured]:
    """AUC and average precision. Scores from different folds' models are never ranked against each other."""
    n_rows = len(positive)
    parts = ranked_parts(sample, positive)
    if not parts:
        pooled = whole.positives > 0 and whole.negatives > 0
        reason = Message(
            "reason-no-fold-with-both", "no fold holds both classes, and ranking across folds is biased"
        )
        undefined = Measured(Estimate.undefined(reason if pooled else reasons.one_class()))
        return {"auc": undefined, "average-precision": undefined}
    values, influences, used = np.zeros(3), np.zeros((2, n_rows)), np.zeros(n_rows, bool)
    for rows, share in parts:
        swept = whole if sample.folds is None else sweep(positive[rows], score[rows], sample.weight[rows])
        cell = 2 * swept.entries(score[rows]) + positive[rows]
        values += share * np.array([swept.auc, swept.average_precision, _self_count(swept)])
        influences[0, rows] = _auc_influence(swept).ravel()[cell] * share
        influences[1, rows] = _precision_influence(swept).ravel()[cell] * share
        used[rows] = True
    sides = sorted((positive & used, ~positive & used), key=np.count_nonzero)
    area, precision, excess = np.clip(values, 0, 1)
    # In a perfect ranking no row has any influence, yet one more could undo it.
    step = 1 / effective_count(sample.weight * sides[0]) if area == 1 else 0.0
    return {
        "auc": Measured(_auc_interval(sample, area, influences[0], *sides), influences[0], step=step / 2),
        "average-precision": Measured(
            _precision_interval(sample, precision, excess, influences[1], positive & used),
            influences[1],
            min(excess, precision),
            step,
        ),
    }


def ranked_parts(sample: Sample, positive: Bools) -> list[tuple[Bools | slice, float]]:
    """The rows of each fold that holds both classes, and its share of those folds' weight."""
    if sample.folds is None:
        return [(slice(None), 1.0)] if positive.any() and not positive.all() else []
    sizes, positives = np.bincount(sample.folds), np.bincount(sample.folds, positive)
    usable = np.flatnonzero((positives > 0) & (positives < sizes))
    weights = np.bincount(sample.folds, sample.weight)[usable]
    return [(sample.folds == fold, w / weights.sum()) for fold, w in zip(usable, weights, strict=True)]


def _auc_influence(swept: Sweep) -> Floats:
    """(entries, 2) for a negative and for a positive row: DeLong's placements, centred."""
    above = (swept.hits - np.diff(swept.hits, prepend=0.0) / 2) / swept.positives
    below = 1 - (swept.false_alarms - np.diff(swept.false_alarms, prepend=0.0) / 2) / swept.negatives
    area = swept.auc
    return np.column_stack([(above - area) / swept.negatives, (below - area) / swept.positives])


def _precision_influence(swept: Sweep) -> Floats:
    """(entries, 2). A row moves the precision at every positive that scores no more than it does."""
    precision = swept.hits / swept.flagged
    leverage = np.diff(swept.hits, prepend=0.0) / swept.flagged
    influence = np.empty((len(leverage), 2))
    influence[::-1, 0] = -np.cumsum((leverage * precision)[::-1])
    influence[::-1, 1] = np.cumsum(leverage[::-1])
    influence[:, 1] += influence[:, 0] + precision - swept.average_precision
    influence /= swept.positives
    return influence


def _self_count(swept: Sweep) -> float:
    """About how much average precision gains because each positive row counts towards its own precision."""
    gains = (1 - swept.hits / swept.flagged) / np.maximum(swept.flagged, 1)
    return float(np.diff(swept.hits, prepend=0.0) @ gains / swept.positives)


def _auc_interval(sample: Sample, area: float, influence: Floats, rarer: Bools, commoner: Bools) -> Estimate:
    """Newcombe's score interval, which stays open at an AUC of 1, rescaled to DeLong's variance."""
    few, many = (effective_count(sample.weight * side) for side in (rarer, commoner))

    def variance(at: Floats) -> Floats:
        pairs = 1 + ((few + many) / 2 - 1) * ((1 - at) / (2 - at) + at / (1 + at))
        return at * (1 - at) * pairs / (few * many)

    plain = float(variance(np.array(area)))
    effect, quantile = design_effect(
        sample, influence * np.sqrt(few / max(few - 1, 1)), rarer, plain, (few - 1) * area * (1 - area)
    )
    inside, outside = np.array([area, area]), np.array([0.0, 1.0])
    for _ in range(34):
        middle = (inside + outside) / 2
        within = (middle - area) ** 2 <= quantile**2 * effect * variance(middle)
        inside, outside = np.where(within, middle, inside), np.where(within, outside, middle)
    low, high = outside if np.isfinite(quantile) else (np.nan, np.nan)
    return Estimate.of(area, low, high, sample.too_few)


def _precision_interval(
    sample: Sample, value: float, excess: float, influence: Floats, positive: Bools
) -> Estimate:
    """Wilson's interval on the positive rows, rescaled to the variance that the influence shows."""
    n = effective_count(sample.weight * positive)
    effect, quantile = design_effect(
        sample, influence, positive, value * (1 - value) / n, (n - 1) * value * (1 - value)
    )
    low, high = (
        wilson(max(value - excess, 0), n / effect, quantile)[0],
        wilson(value, n / effect, quantile)[1],
    )
    return Estimate.of(value, low, high, sample.too_few)
