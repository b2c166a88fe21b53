"""95% intervals for statistics of scored rows, each built on the statistic's influence (see `Sample`).

Losses are skewed to the right, and a sample that lacks its share of large ones looks both better and surer
than it should. So the end on the skewed side lies further away than the other.
Rates, F-scores and rankings get score intervals like Wilson's, on an effective count of rows.
"""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from foldwise.core.arrays import Bools, Floats
from foldwise.core.estimate import Estimate
from foldwise.core.messages import Message
from foldwise.metrics import reasons
from foldwise.metrics.definitions import Sweep, f_beta, squared_deviations, sweep
from foldwise.metrics.intervals import TAIL, t_quantile, wilson
from foldwise.metrics.sample import PRIOR_CORRELATION, Measured, Sample, effective_count

FEWEST_DEGREES = 3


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


def rate(sample: Sample, hit: Bools, among: Bools | None = None, if_none: Message | None = None) -> Measured:
    """The weighted share of the rows `among`, or else of all rows, that are `hit`."""
    among = np.ones(len(hit), bool) if among is None else among
    total = float(sample.weight @ among)
    if total == 0:
        return Measured(Estimate.undefined(if_none or sample.too_few))
    value = min(float(sample.weight @ (hit & among)) / total, 1.0)
    influence = among * (hit - value) / total
    n = effective_count(sample.weight * among)
    return Measured(rate_interval(sample, value, influence, among, n), influence, step=1 / n)


def rate_interval(
    sample: Sample, value: float, influence: Floats, among: Bools | None = None, trials: float | None = None
) -> Estimate:
    """Wilson's interval on Kish's count of the rows `among`, rescaled to the variance of the influence."""
    among = np.ones(len(influence), bool) if among is None else among
    n = trials or effective_count(sample.weight * among)
    effect, quantile = design_effect(
        sample, influence, among, value * (1 - value) / n, n * value * (1 - value)
    )
    return Estimate.of(value, *wilson(value, n / effect, quantile), sample.too_few)


def f_score(sample: Sample, positive: Bools, flagged: Bools, beta: float) -> Measured:
    """F-beta is a rate of hits against errors, once errors are counted in units of their typical cost."""
    hit, among = positive & flagged, positive | flagged
    hits, positives, flags = (float(sample.weight @ rows) for rows in (hit, positive, flagged))
    value = float(f_beta(hits, flags, positives, beta))
    if np.isnan(value):
        reason = Message("reason-nothing-flagged", "no row is positive and none is flagged")
        return Measured(Estimate.undefined(reason))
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
    effect, quantile = design_effect(sample, influence, among, plain, n * share * (1 - share))
    low, high = (gain * end / (gain * end + cost * (1 - end)) for end in wilson(share, n / effect, quantile))
    return Measured(Estimate.of(value, low, high, sample.too_few), influence, step=slope / n)


class Average:
    """The mean over classes of a metric, where it is defined. Ends combine as in Zou's MOVER."""

    def __init__(self, sample: Sample, classes: Iterable[Measured] = ()) -> None:
        self._sample = sample
        self._estimates: list[Estimate] = []
        self._biases: list[float] = []
        self._step = 0.0
        self._influence, self._separate = np.zeros(len(sample.weight)), 0.0
        for measured in classes:
            self.add(measured)

    def add(self, measured: Measured) -> None:
        self._estimates.append(measured.estimate)
        if measured.estimate.value is not None:
            self._biases.append(measured.bias)
            self._step = max(self._step, measured.step)
            self._influence += measured.influence
            self._separate += self._sample.variance(measured.influence)

    @property
    def measured(self) -> Measured:
        defined = max(len(self._biases), 1)
        return Measured(self._estimate(), self._influence / defined, step=self._step / defined)

    def _estimate(self) -> Estimate:
        defined = [(e.value, e.low, e.high) for e in self._estimates if e.value is not None]
        if not defined:
            return self._estimates[0]
        values, lows, highs = np.array(defined, float).T
        together = self._sample.variance(self._influence) / self._separate if self._separate > 1e-25 else 1.0
        # A few groups can make the classes' errors seem to cancel by chance, so that is only partly believed.
        doubt = 4 / (self._sample.n_units + 4)
        scale = np.sqrt(together + doubt * max(1 - together, 0)) / len(values)
        # The classes' errors partly cancel in a mean, but their biases do not.
        unbiased = values - self._biases
        low = max(unbiased.mean() - scale * math.dist(unbiased, lows), lows.mean())
        high = min(values.mean() + scale * math.dist(highs, values), highs.mean())
        if (variance := self._sample.variance(self._influence)) > 1e-25 and 0 < (mean := values.mean()) < 1:
            # With few errors in each class, the mean itself is nearer to a rate than the combined ends allow.
            as_rate = wilson(mean, mean * (1 - mean) * len(values) ** 2 / variance, t_quantile())
            low, high = np.minimum(low, as_rate[0]), np.maximum(high, as_rate[1])
        estimate = Estimate.of(values.mean(), low, high, self._sample.too_few)
        if len(defined) == len(self._estimates) or estimate.reason:
            return estimate
        return replace(estimate, reason=reasons.some_classes(len(defined), len(self._estimates)))


def design_effect(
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
        if np.count_nonzero(sizes) < 2 or not sample.shows_spread:
            return 1.0, np.nan
        expected += PRIOR_CORRELATION * (effective_count(sample.weight * among) / units - 1)
        degrees = max(math.sqrt(np.count_nonzero(sizes) * units) - 1, FEWEST_DEGREES)
        observed = max(observed * units / max(units - 1, 0.5), 1.0)
    quantile = t_quantile(degrees)
    if sample.groups is None and (rows := int(np.count_nonzero(among))) > (
        kish := effective_count(sample.weight * among)
    ):
        # Korn and Graubard's adjustment, for the degrees of freedom that uneven weights take away.
        quantile *= t_quantile(max(kish - 1, FEWEST_DEGREES)) / t_quantile(max(rows - 1, FEWEST_DEGREES))
    effect = (evidence * observed + expected) / (evidence + 1)
    return effect * sample.widening(influence), quantile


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


def ks_distance(sample: Sample, positive: Bools, score: Floats, swept: Sweep) -> Measured:
    """The largest gap between the classes' distributions of scores. Folds are pooled, as for the ROC curve.

    The interval is that of the gap at the best cut. Chance alone gives some gap at the best of all cuts, so
    the interval reaches 0 unless the gap passes Smirnov's bound.
    """
    if not (swept.positives and swept.negatives):
        return Measured(Estimate.undefined(reasons.one_class()))
    gaps = swept.hits / swept.positives - swept.false_alarms / swept.negatives
    best = np.abs(gaps).argmax()
    right = ((score >= swept.score[best]) == (gaps[best] >= 0)) == positive
    # The gap is recall plus specificity, less 1. Their ends combine by Zou's MOVER.
    rates = [rate(sample, right, side) for side in (positive, ~positive)]
    values, lows, highs = np.array([[e.value, e.low, e.high] for e in (r.estimate for r in rates)], float).T
    value, influence = abs(gaps[best]), rates[0].influence + rates[1].influence
    apart = sum(sample.variance(each.influence) for each in rates)
    scale = np.sqrt(sample.variance(influence) / apart) if apart > 1e-25 else 1.0
    below, above = (scale * math.dist(values, ends) for ends in (lows, highs))
    smirnov = below * np.sqrt(-2 * np.log(TAIL)) / t_quantile()
    low, high = 0.0 if value < smirnov else value - below, np.minimum(value + above, 1.0)
    return Measured(Estimate.of(value, low, high, sample.too_few), influence, step=max(r.step for r in rates))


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
