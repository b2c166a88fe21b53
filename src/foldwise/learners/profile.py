"""Sums over each block of rows, from which every split learns about its columns and its target."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.splits import Splits
from foldwise.data.variables import Values
from foldwise.objectives.losses import Loss
from foldwise.objectives.response import Response

# Columns are summed in slabs of about this many cells, whose temporaries stay in the processor's cache.
SLAB_CELLS = 2**16
PIECE_SUMS = 2_000_000


@dataclass(frozen=True)
class Profile:
    """The first axis runs over blocks or, after `over_training`, over splits.

    origin: (numbers,) a rough centre, subtracted for accuracy alone.
    powers: (..., 3, numbers) weighted sums of (x - origin)^0 to ^2 over the values that are present.
    missing, low, high: (..., numbers) the missing weight, and the range.
    levels: (..., levels of every category in turn) their weights.
    """

    origin: Floats
    powers: Floats
    missing: Floats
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
        order = np.argsort(block, kind="stable")
        counts = np.bincount(block, minlength=n_blocks)
        filled = np.flatnonzero(counts)
        starts = (np.cumsum(counts) - counts)[filled]
        ordered_weight = None if weight is None else weight[order]
        sums = np.zeros((n_blocks, 6, len(origin)))
        sums[:, 4], sums[:, 5] = np.inf, -np.inf
        step = max(SLAB_CELLS // max(len(block), 1), 1)
        for slab in (slice(at, at + step) for at in range(0, len(origin), step)):
            ordered = values.numbers.T[slab].take(order, axis=1)
            sums[filled, :, slab] = _run_sums(ordered, origin[slab, None], ordered_weight, starts)
        levels = [
            np.bincount(block.astype(np.int64) * count + codes, weight, n_blocks * count).reshape(
                n_blocks, count
            )
            for codes, count in zip(values.codes.T, level_counts, strict=True)
        ]
        missing, low, high = sums[:, 3:].swapaxes(0, 1)
        return cls(origin, sums[:, :3], missing, low, high, np.hstack([np.zeros((n_blocks, 0)), *levels]))

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.origin,
            self.powers + other.powers,
            self.missing + other.missing,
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


def _run_sums(numbers: Floats, origin: Floats, weight: Floats | None, starts: Ints) -> Floats:
    """(runs, 6, columns): the three powers, missing, low and high of each run of rows.

    numbers: (columns, rows), which is overwritten.
    """

    def total(cells: Floats | Bools) -> Floats:
        return np.add.reduceat(cells if weight is None else cells * weight, starts, axis=1, dtype=float)

    sums = np.zeros((6, len(numbers), len(starts)))
    sums[4] = np.minimum.reduceat(numbers, starts, axis=1)
    sums[5] = np.fmax(-np.inf, np.fmax.reduceat(numbers, starts, axis=1))
    shifted = numbers - origin
    if np.isnan(sums[4]).any():
        absent = np.isnan(numbers)
        sums[4] = np.fmin(np.inf, np.fmin.reduceat(numbers, starts, axis=1))
        sums[0], sums[3] = total(~absent), total(absent)
        shifted[absent] = 0.0
    else:
        sums[0] = (
            np.diff(starts, append=numbers.shape[1]) if weight is None else np.add.reduceat(weight, starts)
        )
    sums[1] = total(shifted)
    sums[2] = total(np.square(shifted, out=numbers))
    return sums.transpose(2, 0, 1)


@dataclass(frozen=True)
class TargetSums:
    """totals: (blocks, 1 + sums) each block's weight, and its totals of the loss's `constant_sums`.
    moments: each piece's weight, and its mean and variance of y. least: of all y. most: (blocks,).
    """

    totals: Floats
    moments: list[tuple[float, float, float]]
    least: float
    most: Floats

    @classmethod
    def of(cls, loss: Loss, response: Response, block: Ints, n_blocks: int) -> Self:
        y = response.y
        mean, weight = np.average(y, weights=response.weight, returned=True)
        variance = np.average(np.square(y - mean), weights=response.weight)
        most = np.full(n_blocks, -np.inf)
        np.maximum.at(most, block, y)
        moments = [(float(weight), float(mean), float(variance))]
        return cls(totals_by_block(loss, response, block, n_blocks), moments, float(y.min()), most)

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.totals + other.totals,
            self.moments + other.moments,
            min(self.least, other.least),
            np.maximum(self.most, other.most),
        )

    @property
    def weight(self) -> float:
        return sum(weight for weight, _, _ in self.moments)

    @property
    def sd(self) -> float:
        weight, mean, variance = np.array(self.moments).T
        between_pieces = (mean - np.average(mean, weights=weight)) ** 2
        return float(np.sqrt(np.average(variance + between_pieces, weights=weight)))


def totals_by_block(loss: Loss, response: Response, block: Ints, n_blocks: int) -> Floats:
    """As `TargetSums.totals`. Rows are taken in pieces, since each has a sum for every class."""
    totals, step = [], PIECE_SUMS // loss.outputs
    for start in range(0, max(len(block), 1), step):
        piece, at = response.take(slice(start, start + step)), block[start : start + step]
        columns = (piece.weights, *loss.constant_sums(piece).T)
        totals.append(np.column_stack([np.bincount(at, column, n_blocks) for column in columns]))
    return np.asarray(np.sum(totals, axis=0))


def medians(numbers: Floats) -> Floats:
    """Of each column's values that are present, or 0 where none is."""
    # Gaps sort last. numpy's nanmedian takes many times as long on a few rows of many columns.
    ordered, present = np.sort(numbers, axis=0), (~np.isnan(numbers)).sum(axis=0)
    middle = np.take_along_axis(ordered, np.array([(present - 1) // 2, present // 2]), axis=0)
    return np.asarray(np.where(present > 0, middle.mean(axis=0), 0.0))
