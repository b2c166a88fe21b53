"""Intervals for rates, F-beta and the ranking metrics: score intervals, on the effective number of rows."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from foldwise.assess.intervals import t_quantile, wilson
from foldwise.assess.sample import Sample, effective_count
from foldwise.core.arrays import Bools, Floats
from foldwise.core.estimate import Estimate
from foldwise.core.metrics import f_beta
from foldwise.core.ranking import Sweep, sweep

# How correlated the rows of a group are taken to be where they cannot show it, as when none is wrong.
PRIOR_CORRELATION = 0.25


@dataclass(frozen=True)
class Measured:
    """An estimate with its (rows,) influence, from which averages over classes get their intervals."""

    estimate: Estimate
    influence: Floats = field(default_factory=lambda: np.zeros(0))


def rate(sample: Sample, hit: Bools, among: Bools, undefined: str) -> Measured:
    """The weighted share of the rows `among` that are `hit`."""
    total = float(sample.weight @ among)
    if total == 0:
        return Measured(Estimate.undefined(undefined))
    value = min(float(sample.weight @ (hit & among)) / total, 1.0)
    influence = among * (hit - value) / total
    n = effective_count(sample.weight * among)
    effect, quantile = _design(sample, influence, among, value * (1 - value) / n, n * value * (1 - value))
    return Measured(Estimate.of(value, *wilson(value, n / effect, quantile), sample.too_few), influence)


def f_score(sample: Sample, positive: Bools, flagged: Bools, beta: float) -> Measured:
    """F-beta is a rate of hits against errors, once errors are counted in units of their typical cost."""
    hit, among = positive & flagged, positive | flagged
    hits, positives, flags = (float(sample.weight @ rows) for rows in (hit, positive, flagged))
    value = float(f_beta(hits, flags, positives, beta))
    if np.isnan(value):
        return Measured(Estimate.undefined("no row is positive and none is flagged"))
    gain, costs = 1 + beta**2, np.array([beta**2, 1.0])
    errors = np.maximum([positives - hits, flags - hits], 0.0)
    unit = effective_count(sample.weight * among) / float(sample.weight @ among)
    # Half an error of each kind keeps the cost defined when there is no error.
    cost = (errors * unit + 0.5) @ costs**2 / ((errors * unit + 0.5) @ costs)
    trials = hits + errors @ costs / cost
    share, n = hits / trials, trials * unit
    influence = (gain * hit - value * (beta**2 * positive + flagged)) / (beta**2 * positives + flags)
    slope = gain * cost / (gain * share + cost * (1 - share)) ** 2
    plain = slope**2 * share * (1 - share) / n
    effect, quantile = _design(sample, influence, among, plain, n * share * (1 - share))
    low, high = (gain * end / (gain * end + cost * (1 - end)) for end in wilson(share, n / effect, quantile))
    return Measured(Estimate.of(value, low, high, sample.too_few), influence)


def ranking_scores(sample: Sample, positive: Bools, score: Floats, whole: Sweep) -> dict[str, Measured]:
    """AUC and average precision. Scores from different folds' models are never ranked against each other."""
    n_rows = len(positive)
    parts = ranked_parts(sample, positive)
    if not parts:
        pooled = whole.positives > 0 and whole.negatives > 0
        reason = "no fold holds both classes, and ranking across folds is biased"
        undefined = Measured(Estimate.undefined(reason if pooled else "it needs rows of both classes"))
        return {"auc": undefined, "average-precision": undefined}
    values, influences, used = np.zeros(2), np.zeros((2, n_rows)), np.zeros(n_rows, bool)
    for rows, share in parts:
        swept = whole if sample.folds is None else sweep(positive[rows], score[rows], sample.weight[rows])
        entry = swept.entries(score[rows])
        cell = 2 * entry + positive[rows]
        values += share * np.array([swept.auc, swept.average_precision])
        influences[0, rows] = (share * _auc_influence(swept)).ravel()[cell]
        influences[1, rows] = (share * _precision_influence(swept)).ravel()[cell]
        used[rows] = True
    sides = sorted((positive & used, ~positive & used), key=np.count_nonzero)
    area, precision = np.clip(values, 0, 1)
    return {
        "auc": Measured(_auc_interval(sample, area, influences[0], *sides), influences[0]),
        "average-precision": Measured(
            _precision_interval(sample, precision, influences[1], positive & used), influences[1]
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


class Average:
    """The mean over classes of a metric, where it is defined. Ends combine as in Zou's MOVER."""

    def __init__(self, sample: Sample, classes: Iterable[Measured] = ()) -> None:
        self._sample = sample
        self._estimates: list[Estimate] = []
        self._influence, self._separate = np.zeros(len(sample.weight)), 0.0
        for measured in classes:
            self.add(measured)

    def add(self, measured: Measured) -> None:
        self._estimates.append(measured.estimate)
        if measured.estimate.value is not None:
            self._influence += measured.influence
            self._separate += self._sample.variance(measured.influence)

    @property
    def estimate(self) -> Estimate:
        defined = [(e.value, e.low, e.high) for e in self._estimates if e.value is not None]
        if not defined:
            return self._estimates[0]
        values, lows, highs = np.array(defined, float).T
        together = self._sample.variance(self._influence) / self._separate if self._separate > 1e-25 else 1.0
        # A few groups can make the classes' errors seem to cancel by chance, so that is only partly believed.
        doubt = 4 / (self._sample.n_units + 4)
        scale = np.sqrt(together + doubt * max(1 - together, 0)) / len(values)
        low = max(values.mean() - scale * math.dist(values, lows), lows.mean())
        high = min(values.mean() + scale * math.dist(highs, values), highs.mean())
        estimate = Estimate.of(values.mean(), low, high, self._sample.too_few)
        if len(defined) == len(self._estimates) or estimate.reason:
            return estimate
        return replace(
            estimate, reason=f"over the {len(defined)} of {len(self._estimates)} classes that define it"
        )


def _design(
    sample: Sample, influence: Floats, among: Bools, plain: float, evidence: float
) -> tuple[float, float]:
    """How many times the `plain` variance of independent rows the real one is, and the quantile to use.

    The observed factor counts as `evidence` rows, against one for the factor expected beforehand.
    """
    observed = sample.variance(influence) / plain if plain > 1e-25 else 1.0
    expected, degrees = 1.0, np.inf
    if sample.groups is not None:
        sizes = sample.totals(among)
        units = effective_count(sizes)
        if sample.n_units < 2:
            return 1.0, np.nan
        expected += PRIOR_CORRELATION * (effective_count(sample.weight * among) / units - 1)
        degrees = max(int(np.count_nonzero(sizes)) - 1, 2)
        observed = max(observed * units / max(units - 1, 0.5), 1.0)
    effect = (evidence * observed + expected) / (evidence + 1)
    return effect * sample.widening(influence), t_quantile(degrees)


def _auc_influence(swept: Sweep) -> Floats:
    """(entries, 2) for a negative and for a positive row: DeLong's placements, centred."""
    above = (swept.hits - np.diff(swept.hits, prepend=0.0) / 2) / swept.positives
    below = 1 - (swept.false_alarms - np.diff(swept.false_alarms, prepend=0.0) / 2) / swept.negatives
    area = swept.auc
    return np.column_stack([(above - area) / swept.negatives, (below - area) / swept.positives])


def _precision_influence(swept: Sweep) -> Floats:
    """(entries, 2). A row moves the precision at every positive that scores no more than it does."""
    precision = swept.hits / swept.flagged
    pull = np.diff(swept.hits, prepend=0.0) / swept.flagged
    lowers, raises = (np.cumsum((pull * part)[::-1])[::-1] for part in (precision, 1 - precision))
    return np.column_stack([-lowers, raises + precision - swept.average_precision]) / swept.positives


def _auc_interval(sample: Sample, area: float, influence: Floats, rarer: Bools, commoner: Bools) -> Estimate:
    """Newcombe's score interval, which stays open at an AUC of 1, rescaled to DeLong's variance."""
    few, many = (effective_count(sample.weight * side) for side in (rarer, commoner))

    def variance(at: Floats) -> Floats:
        pairs = 1 + ((few + many) / 2 - 1) * ((1 - at) / (2 - at) + at / (1 + at))
        return at * (1 - at) * pairs / (few * many)

    plain = float(variance(np.array(area)))
    effect, quantile = _design(
        sample, influence * np.sqrt(few / max(few - 1, 1)), rarer, plain, (few - 1) * area * (1 - area)
    )
    inside, outside = np.array([area, area]), np.array([0.0, 1.0])
    for _ in range(34):
        middle = (inside + outside) / 2
        within = (middle - area) ** 2 <= quantile**2 * effect * variance(middle)
        inside, outside = np.where(within, middle, inside), np.where(within, outside, middle)
    low, high = outside if np.isfinite(quantile) else (np.nan, np.nan)
    return Estimate.of(area, low, high, sample.too_few)


def _precision_interval(sample: Sample, value: float, influence: Floats, positive: Bools) -> Estimate:
    """Wilson's interval on the positive rows, rescaled to the variance that the influence shows."""
    n = effective_count(sample.weight * positive)
    effect, quantile = _design(
        sample, influence, positive, value * (1 - value) / n, (n - 1) * value * (1 - value)
    )
    return Estimate.of(value, *wilson(value, n / effect, quantile), sample.too_few)
