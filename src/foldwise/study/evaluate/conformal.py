"""Calibrate prediction intervals on out-of-fold errors.

This is cross-conformal prediction (Vovk, 2015) with errors scaled by their fitted size (Lei and others,
2018). With groups, each group counts once, as in Lee, Barber and Willett's hierarchical form.
"""

import numpy as np

from foldwise.core.arrays import Floats, Ints, weight_sums
from foldwise.metrics.sample import effective_count
from foldwise.model.ranges import LEVEL_ROUNDING, Ranges, Spread

# The rows are dealt into this many parts, and each is scored by a spread that was fitted to the others.
PARTS = 5
MOST_BINS, FEWEST_IN_BIN = 8, 50
# The tails are measured here, which makes a range at 90% about as likely to miss on either side.
TAIL = 0.05
# The levels that a model stores: every half per cent, and then more finely towards 1.
STORED_LEVELS = np.concatenate([np.arange(1, 200) / 200, [0.997, 0.998, 0.999, 0.9995, 0.9999]])


def calibrated_ranges(
    y: Floats, predicted: Floats, weight: Floats, groups: Ints | None, never_negative: bool, seed: int
) -> Ranges | None:
    """From (rows,) truths and their out-of-fold predictions. None where they are too few, or overflow."""
    unit = np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1]
    n_units = int(unit.max()) + 1
    if n_units < 2 or not np.isfinite(predicted).all():
        return None
    if groups is not None:
        weight = weight / np.bincount(unit, weight)[unit]
    part = np.random.default_rng(seed).permutation(n_units)[unit] % PARTS
    nonconformity = np.empty(len(y))
    for held in (part == number for number in np.unique(part)):
        spread = fitted_spread(y[~held], predicted[~held], weight[~held], never_negative)
        nonconformity[held] = spread.nonconformity(predicted[held], y[held])
    levels, multiples = conformal_quantiles(nonconformity, weight, effective_count(weight_sums(unit, weight)))
    return Ranges(fitted_spread(y, predicted, weight, never_negative), levels, multiples, never_negative)


def conformal_quantiles(
    nonconformity: Floats, weight: Floats, n_units: float
) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Levels, and the value that a new row stays within at each.

    Of n equal rows the k-th smallest value holds with a chance of k / (n + 1): the new row is one of n + 1.
    """
    order = np.argsort(nonconformity, kind="stable")
    levels = np.cumsum(weight[order]) / weight.sum() * n_units / (n_units + 1)
    ranks = np.searchsorted(levels, STORED_LEVELS - LEVEL_ROUNDING)
    ranks = np.unique(np.minimum(ranks, len(levels) - 1))
    return tuple(levels[ranks].tolist()), tuple(nonconformity[order][ranks].tolist())


def fitted_spread(y: Floats, predicted: Floats, weight: Floats, never_negative: bool) -> Spread:
    """A size is the squared mean root error in a bin of like predictions. A long tail barely moves it."""
    n_bins = int(np.clip(len(y) // FEWEST_IN_BIN, 1, MOST_BINS))
    edges = np.quantile(predicted, np.arange(1, n_bins) / n_bins, method="lower")
    bin_of = np.unique(np.searchsorted(edges, predicted), return_inverse=True)[1]

    def by_bin(values: Floats) -> Floats:
        return np.asarray(np.bincount(bin_of, weight * values) / np.bincount(bin_of, weight))

    sizes = by_bin(np.sqrt(np.abs(y - predicted))) ** 2
    # A bin without errors must still give a range that can grow.
    sizes = np.maximum(sizes, max(1e-3 * sizes.max(), 1e-15 * np.abs(y).max(), 1e-100))
    centres, distinct = np.unique(by_bin(predicted), return_index=True)
    knots = tuple(centres.tolist()), tuple(sizes[distinct].tolist())
    errors = (y - predicted) / Spread(*knots, 0.0, 1.0, 1.0).size(predicted)
    low, middle, high = np.quantile(errors, [TAIL, 0.5, 1 - TAIL], weights=weight, method="inverted_cdf")
    # On few rows a tail can be all but empty, and would then never stretch.
    shortest = max(0.1 * (high - low), 0.1)
    often_zero = np.flatnonzero((by_bin((y == 0).astype(float)) >= TAIL) & never_negative)
    zero_up_to = float(predicted[bin_of == often_zero[-1]].max()) if len(often_zero) else None
    below, above = (float(max(distance, shortest)) for distance in (middle - low, high - middle))
    return Spread(*knots, float(middle), below, above, zero_up_to)
