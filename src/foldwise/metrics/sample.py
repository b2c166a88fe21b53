"""Predictions beside their truth, and how their rows were drawn: with weights, in groups, folds or time.

How the rows were drawn decides how much a statistic of them varies from sample to sample.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import scipy  # It loads scipy.fft on first use.
from scipy.special import chdtri, ndtri

from foldwise.core.arrays import Array, Bools, Floats, Ints
from foldwise.core.errors import user_error
from foldwise.core.estimate import Estimate, too_few_rows
from foldwise.core.messages import Message
from foldwise.metrics.definitions import decide
from foldwise.metrics.intervals import overlap_factor, t_quantile
from foldwise.objectives.losses import NumberLoss
from foldwise.objectives.survival import Grid

# How correlated the rows of a group are taken to be where they cannot show it, as when none is wrong.
PRIOR_CORRELATION = 0.25
FEWEST_GROUPS = 3

PER_ROW = ("y", "scores", "decided", "weight", "groups", "folds", "times", "exposure")

FEWEST_WAVES = 3
# Andrews and Monahan's bound on the coefficient that prewhitens a series.
MOST_MEMORY = 0.97
# Each of the two tests for autocorrelation raises a false alarm this often.
FALSE_ALARMS = 0.01
# Autocorrelation is worth a word once the rows count for less than this share of their number.
NOTABLE_SHARE = 2 / 3


def effective_count(weights: Floats) -> float:
    """Kish's count: as many equal weights would give a mean of the same variance."""
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0


@dataclass(frozen=True)
class Measured:
    """An estimate with its (rows,) influence, from which averages and differences get their intervals.

    bias: how much too high the value is expected to be. The interval's lower end already allows for it.
    step: how far a rate moves when one row changes sides.
    """

    estimate: Estimate
    influence: Floats = field(default_factory=lambda: np.zeros(0))
    bias: float = 0.0
    step: float = 0.0


@dataclass(frozen=True)
class Sample:
    """A *unit* is what is drawn independently: a group, or else a row.

    A statistic's *influence* is (rows,): its error is about the weighted sum of these, which is zero here.

    weight: (rows,) positive, with mean 1, so that no interval depends on the weights' scale.
    groups, folds, times: (rows,) numbered from 0 without gaps, or None.
    overlap: the factor on a variance for models that share training rows, where it has been measured.
    strata, sealed_share: the (rows,) classes and the share of its table, for a stratified draw of rows.
    """

    weight: Floats
    groups: Ints | None = None
    folds: Ints | None = None
    times: Ints | None = None
    overlap: float = 1.0
    strata: Ints | None = None
    sealed_share: float = 1.0

    @classmethod
    def of(
        cls,
        n_rows: int,
        weight: Floats | None,
        groups: Array | None,
        folds: Array | None,
        times: Array | None = None,
    ) -> Self:
        groups, folds, times = (
            None if a is None else np.unique(a, return_inverse=True)[1] for a in (groups, folds, times)
        )
        weight = np.ones(n_rows) if weight is None else weight / weight.mean()
        # One fold or one time shows nothing of how folds or times differ.
        folds, times = (a if a is not None and a.any() else None for a in (folds, times))
        return cls(weight, groups, folds, times)

    @cached_property
    def n_units(self) -> int:
        return len(self.weight) if self.groups is None else int(self.groups.max()) + 1

    @cached_property
    def effective_units(self) -> float:
        return effective_count(self.totals(1.0))

    @property
    def effective_rows(self) -> float:
        """As many independent rows would tell as much about a rare event."""
        rows = effective_count(self.weight)
        return rows / (1 + PRIOR_CORRELATION * (rows / self.effective_units - 1))

    @property
    def shows_spread(self) -> bool:
        """Two groups differ by one number, which may be next to nothing by chance."""
        return self.n_units >= (2 if self.groups is None else FEWEST_GROUPS)

    @property
    def too_few(self) -> Message:
        return too_few_rows() if self.groups is None else Message("reason-too-few-groups", "too few groups")

    def mean(self, values: Array) -> float:
        return float(self.weight @ values / len(values))

    def totals(self, values: Array | float) -> Floats:
        """(units,) weighted sums."""
        weighted = self.weight * values
        return np.asarray(weighted if self.groups is None else np.bincount(self.groups, weighted))

    def deviations(self, influence: Floats) -> Floats:
        """(units,) whose squares add up to a statistic's variance.

        A stratified draw has the mix of classes of its whole table, and that mix varies less than the draw's
        size suggests. A class of few rows hides some of its own spread, so less is taken off for it.
        """
        totals = self.totals(influence)
        if self.strata is None:
            return totals
        counts = np.maximum(np.bincount(self.strata), 1)
        kept = np.sqrt(self.sealed_share + (1 - self.sealed_share) / counts)
        totals -= ((1 - kept) * np.bincount(self.strata, totals) / counts)[self.strata]
        return totals

    def variance(self, influence: Floats) -> float:
        deviations = self.deviations(influence)
        return float(deviations @ deviations)

    def widening(self, influence: Floats) -> float:
        """The factor, at least 1, on a variance for units that are not independent after all."""
        return max(self._for_folds(influence), self._for_times(influence))

    def _for_times(self, influence: Floats) -> float:
        """It turns a normal interval into the t-interval on the long-run variance, where that is wider."""
        if self.times is None or not (variance := self.variance(influence)) > 0:
            return 1.0
        long_run, degrees = long_run_variance(np.bincount(self.times, self.weight * influence))
        return long_run / variance * (t_quantile(degrees) / t_quantile()) ** 2

    def _for_folds(self, influence: Floats) -> float:
        """It allows for the models' shared training rows, and is never less than the folds' own spread."""
        if self.folds is None:
            return self.overlap
        by_fold, variance = np.bincount(self.folds, self.weight * influence), self.variance(influence)
        k = len(by_fold)
        least = max(overlap_factor(k), self.overlap)
        if k == self.n_units or variance == 0:
            return least
        spread = by_fold @ by_fold * k / (k - 1) * (t_quantile(k - 1) / t_quantile()) ** 2
        return max(least, float(spread / variance))


@dataclass(frozen=True, eq=False)
class Predictions:
    """Of rows that the model never saw.

    y: (rows,) numbers, or class numbers into `classes`; of two classes, 1 is the positive.
    scores: (rows, outputs) as in `definitions`, or None where only labels were predicted. Numbers are in the
        target's own units, exposure included.
    decided: (rows,) predicted class numbers; by default the likeliest class.
    groups: (rows,) codes of rows that were drawn together.
    folds: (rows,) the outer fold that predicted each row, under nested cross-validation.
    times: (rows,) anything that sorts, where rows that are near in time may have like errors.
    loss, exposure: for numbers, whose deviance to measure, and the (rows,) size at risk, which may be zero.
    overlap: for numbers, the factor on the variance of a mean over folds, where refits have measured it.
    sealed_share: the share of a table that these rows are, where they were drawn from it class by class.
        It has no effect on numbers, groups or times.
    betas: which F-scores to measure.
    has_probabilities: False where the scores only rank.
    grid: only for times to an event, whose truth and scores `metrics.survival` describes.
    """

    y: Array
    scores: Floats | None
    classes: Sequence[str] = ()
    decided: Ints | None = None
    weight: Floats | None = None
    groups: Ints | None = None
    folds: Ints | None = None
    times: Array | None = None
    loss: NumberLoss | None = None
    exposure: Floats | None = None
    overlap: float | None = None
    sealed_share: float = 1.0
    betas: Sequence[float] = (1.0,)
    has_probabilities: bool = True
    grid: Grid | None = None

    def take(self, rows: Bools) -> Self:
        parts = {name: getattr(self, name) for name in PER_ROW}
        return replace(self, **{name: part[rows] for name, part in parts.items() if part is not None})

    def counted(self) -> Self:
        """Without the rows of no weight, and with y in the type that the metrics work on."""
        kept = self if self.weight is None or self.weight.all() else self.take(self.weight > 0)
        if not len(kept.y):
            raise user_error(
                "score-no-row", "There is no row to score. Give at least one, with a weight above zero."
            )
        kind = np.min_scalar_type(-len(self.classes)) if self.classes else np.dtype(float)
        return replace(kept, y=np.asarray(kept.y, kind))

    @cached_property
    def sample(self) -> Sample:
        sample = Sample.of(len(self.y), self.weight, self.groups, self.folds, self.times)
        if self.classes and self.sealed_share < 1 and self.groups is None and self.times is None:
            return replace(sample, strata=self.y, sealed_share=self.sealed_share)
        return sample

    @property
    def has_decisions(self) -> bool:
        """Scores that only rank name no class until they have a threshold."""
        return bool(self.classes) and (self.decided is not None or self.has_probabilities)

    @cached_property
    def decisions(self) -> Ints:
        if self.decided is not None:
            return self.decided
        assert self.scores is not None
        return decide(self.scores)

    @property
    def numbers(self) -> Floats:
        """(rows,) the predicted numbers, or of two classes the positive's scores."""
        assert self.scores is not None
        return self.scores[:, 0]

    @property
    def main_metric(self) -> str:
        """The metric that makes the most of these predictions."""
        if self.grid and self.scores is not None:
            return "deviance" if self.scores.shape[1] > 1 else "concordance"
        if not self.classes:
            return "rmse" if self.loss is None else "deviance"
        if self.scores is None:
            return "accuracy"
        return "log-loss" if self.has_probabilities else "auc"


@dataclass(frozen=True)
class Autocorrelation:
    """lag_one: the correlation of each time's total with the next time's.

    effective_rows: as many independent rows would give a mean of the same variance.
    is_clear: the loss of rows is large, and beyond chance.
    """

    lag_one: float
    effective_rows: float
    is_clear: bool


def long_run_variance(series: Array) -> tuple[float, int]:
    """The variance of the sum of a series of two or more values, and its degrees of freedom.

    It comes from the series' slowest cosine waves: the equal-weighted cosine estimate of Lazarus, Lewis,
    Stock and Watson (2018), whose ratio follows Student's t with one degree of freedom a wave. The waves are
    prewhitened for an AR(1) memory, after Andrews and Monahan (1992).
    """
    n = len(series)
    waves = min(max(int(0.4 * n ** (2 / 3)), FEWEST_WAVES), n - 1)
    power = np.square(scipy.fft.dct(series, norm="ortho")[1 : waves + 1])
    # Under a strong memory even these waves fall short of the slowest, by as much as an AR(1) series' would.
    memory = float(np.clip(_lag_one(series), 0.0, MOST_MEMORY))
    shortfall = 1 + 2 * memory * (1 - np.cos(np.pi * np.arange(1, waves + 1) / n)) / (1 - memory) ** 2
    return float(n * np.mean(power * shortfall)), waves


def autocorrelation(
    values: Floats, times: Array | None = None, weight: Floats | None = None
) -> Autocorrelation:
    """Of (rows,) values at the given times, or else in their own order. Rows of one time are added up.

    The waves' estimate is noisy, and lag one misses a long memory, so the larger factor counts.
    """
    n_rows = len(values)
    deviations = (values - np.average(values, weights=weight)) * (1.0 if weight is None else weight)
    deviations = deviations / (np.abs(deviations).max() or 1.0)
    series = deviations
    if times is not None:
        series = np.bincount(np.unique(times, return_inverse=True)[1], deviations).astype(float)
    if len(series) < 2 or not np.ptp(values) or not series @ series > 0:
        return Autocorrelation(0.0, float(n_rows), False)
    independent = float(deviations @ deviations)
    lag_one = _lag_one(series)
    variance, waves = long_run_variance(series)
    autoregressive = float(series @ series) * (1 + lag_one) / (1 - lag_one)
    factor = float(np.clip(max(variance, autoregressive) / independent, 1, n_rows))
    is_beyond_chance = lag_one * np.sqrt(len(series)) > ndtri(
        1 - FALSE_ALARMS
    ) or waves * variance / independent > chdtri(waves, FALSE_ALARMS)
    return Autocorrelation(lag_one, n_rows / factor, bool(is_beyond_chance and 1 / factor < NOTABLE_SHARE))


def effective_rows(values: Floats, times: Array | None = None) -> float:
    """As many independent rows would give a mean of the same variance. It lies from 1 to the rows' number."""
    return autocorrelation(values, times).effective_rows


def _lag_one(series: Array) -> float:
    """Of a series whose mean is zero."""
    return float(series[1:] @ series[:-1] / (series @ series or 1.0))
