"""Sums over each block of rows, from which every split learns its own preparation."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.splits import Splits
from foldwise.features.variables import Values, root

# Beyond this skewness, a column that is never negative is also offered as its square root.
SKEWED = 1.0


@dataclass(frozen=True)
class Profile:
    """The first axis runs over blocks or, after `over_training`, over splits.

    origin: (numbers,) a rough centre, subtracted for accuracy alone.
    powers: (..., 4, numbers) weighted sums of (x - origin)^0 to ^3 over the values that are present.
    missing, roots, low, high: (..., numbers) the missing weight, the sum of roots, and the range.
    levels: (..., levels of every category in turn) their weights.
    """

    origin: Floats
    powers: Floats
    missing: Floats
    roots: Floats
    low: Floats
    high: Floats
    levels: Floats

    @classmethod
    def of(
        cls,
        values: Values,
        weight: Floats | None,
        block: Ints,
        n_blocks: int,
        origin: Floats,
        level_counts: Ints,
    ) -> Self:
        from scipy.sparse import csr_array

        weight = np.ones(len(block)) if weight is None else weight
        by_block = csr_array((weight, (block, np.arange(len(block)))), shape=(n_blocks, len(block)))
        present = ~np.isnan(values.numbers)
        shifted = np.where(present, values.numbers - origin, 0.0)
        squared = shifted * shifted
        powers = np.stack(
            [by_block @ part for part in (present, shifted, squared, squared * shifted)], axis=1
        )
        low, high = (np.full((n_blocks, len(origin)), end) for end in (np.inf, -np.inf))
        filled = np.flatnonzero(np.diff(by_block.indptr))
        ordered = values.numbers[by_block.indices]
        low[filled] = np.fmin(np.inf, np.fmin.reduceat(ordered, by_block.indptr[filled]))
        high[filled] = np.fmax(-np.inf, np.fmax.reduceat(ordered, by_block.indptr[filled]))
        levels = [
            np.bincount(block.astype(np.int64) * count + codes, weight, n_blocks * count).reshape(
                n_blocks, count
            )
            for codes, count in zip(values.codes.T, level_counts, strict=True)
        ]
        roots = by_block @ np.where(present, root(values.numbers), 0.0)
        return cls(
            origin,
            powers,
            by_block @ ~present,
            roots,
            low,
            high,
            np.hstack([np.zeros((n_blocks, 0)), *levels]),
        )

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.origin,
            self.powers + other.powers,
            self.missing + other.missing,
            self.roots + other.roots,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            self.levels + other.levels,
        )

    def over_training(self, splits: Splits) -> Self:
        """One entry for each split's training rows, and a last one for all the rows."""
        return type(self)(
            self.origin,
            splits.over_training(self.powers),
            splits.over_training(self.missing),
            splits.over_training(self.roots),
            splits.over_training(self.low, np.minimum, np.inf),
            splits.over_training(self.high, np.maximum, -np.inf),
            splits.over_training(self.levels),
        )

    def _average(self, sums: Floats) -> Floats:
        return np.asarray(sums / np.where(self.powers[:, 0] > 0, self.powers[:, 0], 1.0))

    @property
    def mean(self) -> Floats:
        return self.origin + self._average(self.powers[:, 1])

    @property
    def root_mean(self) -> Floats:
        return self._average(self.roots)

    @property
    def missing_share(self) -> Floats:
        return np.asarray(self.missing / (self.missing + self.powers[:, 0]))

    @property
    def varies(self) -> Bools:
        return self.high > self.low

    @property
    def variance(self) -> Floats:
        return self._average(self.powers[:, 2]) - self._average(self.powers[:, 1]) ** 2

    @property
    def many_valued(self) -> Bools:
        """More than two values: only then is the variance below (high - mean)(mean - low)."""
        shift = self._average(self.powers[:, 1])
        with np.errstate(invalid="ignore"):
            most = (self.high - self.origin - shift) * (shift - (self.low - self.origin))
        return np.asarray(self.varies & (self.variance < most * (1 - 1e-9)))

    @property
    def skewed(self) -> Bools:
        first, second, third = (self._average(self.powers[:, power]) for power in (1, 2, 3))
        central_third = third - 3 * first * second + 2 * first**3
        long_tailed = central_third > SKEWED * np.maximum(self.variance, 0.0) ** 1.5
        return np.asarray(self.many_valued & (self.low >= 0) & long_tailed)
