"""Intervals for rates and F-beta, and for their means over classes: Wilson's, on an effective count."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from foldwise.core.arrays import Bools, Floats
from foldwise.core.estimate import Estimate
from foldwise.core.messages import Message
from foldwise.metrics import reasons
from foldwise.metrics.definitions import f_beta
from foldwise.metrics.intervals import t_quantile, wilson
from foldwise.metrics.sample import PRIOR_CORRELATION, Measured, Sample, effective_count

FEWEST_DEGREES = 3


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
