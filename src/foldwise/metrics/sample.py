"""How the scored rows were drawn, and so how much a statistic of them varies from sample to sample."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from foldwise.core.arrays import Array, Floats, Ints
from foldwise.core.estimate import Estimate, too_few_rows
from foldwise.core.messages import Message
from foldwise.metrics.intervals import overlap_factor, t_quantile
from foldwise.metrics.reasons import too_few_groups
from foldwise.metrics.serial import long_run_variance

# How correlated the rows of a group are taken to be where they cannot show it, as when none is wrong.
PRIOR_CORRELATION = 0.25
FEWEST_GROUPS = 3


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
        return too_few_rows() if self.groups is None else too_few_groups()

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
