"""How far a cross-validated loss is from the truth, measured by cross-validating inside each fold.

This is the estimate of Bates, Hastie and Tibshirani, with a control variate that lets a few repeats do.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.splits import Splits


@dataclass(frozen=True)
class Repeat:
    """One dealing of the rows into folds.

    fold, outer: (rows,) each row's fold, and its loss under the fit without that fold.
    inner: (rows, folds) each row's loss under the fit without both its own fold and the column's.
    """

    fold: Ints
    outer: Floats
    inner: Floats


def nested_splits(fold: Ints) -> Splits:
    """Leave out each fold, and then each pair of folds."""
    folds = np.arange(int(fold.max()) + 1)
    valid = np.array([np.isin(folds, out) for size in (1, 2) for out in combinations(folds, size)])
    return Splits(fold, (~valid).astype(float), valid)


def repeat_of(splits: Splits, losses: Sequence[Floats]) -> Repeat:
    """losses: for each of `nested_splits`, those of its held-out rows in row order."""
    fold = splits.block
    outer, inner = np.empty(len(fold)), np.zeros((len(fold), splits.n_blocks))
    for split, held in enumerate(losses):
        rows, out = splits.valid_rows(split), np.flatnonzero(splits.valid_blocks(split))
        if len(out) == 1:
            outer[rows] = held
        else:
            inner[rows, out.sum() - fold[rows]] = held
    return Repeat(fold, outer, inner)


def variance_factor(losses: Floats, repeats: Sequence[Repeat]) -> float:
    """The mean squared error of the mean of (rows,) held-out losses, over that of independent losses.

    Most of the noise in the estimate comes from which rows share a fold. Losses that stay fixed have the same
    noise and a factor of exactly 1, so only the excess over theirs is averaged.
    """
    k, spread = repeats[0].inner.shape[1], losses.var(ddof=1)
    excess = np.mean(
        [
            _squared_miss(each.fold, each.outer, each.inner.sum(axis=0))
            - _squared_miss(each.fold, losses, losses.sum() - np.bincount(each.fold, losses))
            for each in repeats
        ]
    )
    return float(np.clip(1 + excess * (k - 1) / k * len(losses) / spread, 1, k))


def _squared_miss(fold: Ints, outer: Floats, inner_totals: Floats) -> float:
    """How far the inner estimates miss their outer folds' mean losses, beyond those means' own noise."""
    size = np.bincount(fold)
    mean = np.bincount(fold, outer) / size
    noise = np.bincount(fold, np.square(outer - mean[fold])) / (size - 1) / size
    return float(np.mean(np.square(inner_totals / (len(fold) - size) - mean) - noise))
