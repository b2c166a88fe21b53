"""Calibrate prediction intervals on out-of-fold errors.

This is cross-conformal prediction (Vovk, 2015) with errors scaled by their fitted size (Lei and others,
2018). Each row counts once, whatever its weight. With groups, each group counts once, as in Lee, Barber and
Willett's hierarchical form.

A size is the square of a mean root error, which a long tail barely moves. It is learned from the prediction,
and from those columns that then make the errors of other rows clearly likelier.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.folds import Layout
from foldwise.data.variables import Inputs, Values
from foldwise.model.ranges import LEVEL_ROUNDING, Ranges, Spread, Steps

# The rows are dealt into this many parts, and each is scored by a spread that was fitted to the others.
PARTS = 5
MOST_BINS, FEWEST_IN_BIN = 8, 50
# A cell's factor is drawn towards 1, as if it held this many more rows with ordinary errors.
PRIOR_ROWS = 10
# The prediction and the columns are fitted in turn, this many times.
SWEEPS = 3
# The tails are measured here, which makes a range at 90% about as likely to miss on either side.
TAIL = 0.05
# The levels that a model stores: every half per cent, and then more finely towards 1.
STORED_LEVELS = np.concatenate([np.arange(1, 200) / 200, [0.997, 0.998, 0.999, 0.9995, 0.9999]])
# A rating has at most as many values as a scale from 0 to 10.
MOST_GRADES = 11


@dataclass(frozen=True)
class Errors:
    """Out-of-fold rows. unit: each one's group, or else its own number. A unit's weights add up to 1."""

    y: Floats
    predicted: Floats
    values: Values
    unit: Ints
    weight: Floats

    def take(self, rows: Bools) -> Self:
        return type(self)(
            self.y[rows], self.predicted[rows], self.values.take(rows), self.unit[rows], self.weight[rows]
        )

    @property
    def roots(self) -> Floats:
        return np.asarray(np.sqrt(np.abs(self.y - self.predicted)))


def calibrated_ranges(
    y: Floats,
    predicted: Floats,
    inputs: Inputs,
    values: Values,
    layout: Layout,
    ends: tuple[float | None, float | None],
    seed: int,
) -> Ranges | None:
    """From (rows,) truths and their out-of-fold predictions. None where they are too few, or overflow.

    ends: those of the target's scale.
    """
    unit = np.arange(len(y)) if layout.groups is None else np.unique(layout.groups, return_inverse=True)[1]
    n_units = int(unit.max()) + 1
    if n_units < 2 or not np.isfinite(predicted).all():
        return None
    rows, starts_at_zero = Errors(y, predicted, values, unit, 1 / np.bincount(unit)[unit]), ends[0] == 0
    part = np.random.default_rng(seed).permutation(n_units)[unit] % PARTS
    # Errors near in time are alike, so there a column must help in another stretch of time.
    stretch = part if layout.times is None else layout.times.argsort().argsort() * PARTS // len(y)
    steps = helpful_steps(rows, inputs, stretch)
    nonconformity = np.empty(len(y))
    for held in (part == number for number in np.unique(part)):
        spread = fitted_spread(rows.take(~held), inputs, steps, starts_at_zero)
        noise = spread.noise(inputs, values.take(held))
        nonconformity[held] = spread.nonconformity(predicted[held], y[held], noise)
    levels, multiples = conformal_quantiles(nonconformity, rows.weight, n_units)
    return Ranges(fitted_spread(rows, inputs, steps, starts_at_zero), levels, multiples, *ends)


def ends_of_scale(y: Floats) -> tuple[float | None, float | None]:
    """The least and the greatest value, each where the target evidently stops there.

    A rating stops at both: it has few values, and unlike a small count it does not start at 0. Any other
    target stops where rows pile up. Had its tail gone on thinning as it does between its last two values,
    the chance that none of those rows went further would be under 1%.
    """
    values, counts = np.unique(y, return_counts=True)
    if len(values) < 2:
        return None, None
    is_rating = len(values) <= min(MOST_GRADES, len(y) / 10) and values[0] != 0
    last, before = counts[[0, -1]], counts[[1, -2]]
    stops = is_rating | (last * np.log(before / (before + last)) < np.log(0.01))
    return float(values[0]) if stops[0] else None, float(values[-1]) if stops[1] else None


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


def helpful_steps(rows: Errors, inputs: Inputs, part: Ints) -> list[Steps]:
    """Those that gain two standard errors on the held-out parts, each beside the ones that gained more."""
    relative = rows.roots / np.sqrt(fitted_spread(rows, inputs, (), False).size(rows.predicted))

    def tried(steps: Steps, relative: Floats) -> tuple[float, Floats]:
        """The least gain in the log-likelihood of exponential roots, and the roots that are then left."""
        cells, factors = steps.cells(inputs, rows.values), np.ones(len(relative))
        for held in (part == number for number in range(PARTS)):
            factors[held] = _root_factors(steps, cells, relative, rows.weight * ~held)[cells[held]]
        gains = np.bincount(rows.unit, rows.weight * (relative - relative / factors - np.log(factors)))
        return float(gains.mean() - 2 * gains.std() / np.sqrt(len(gains))), relative / factors

    alone = {steps: tried(steps, relative)[0] for steps in _possible_steps(inputs, rows.values)}
    helpful = []
    for steps in sorted((each for each in alone if alone[each] > 0), key=lambda each: -alone[each]):
        gain, left = tried(steps, relative)
        if gain > 0:
            helpful.append(steps)
            relative = left
    return helpful


def _possible_steps(inputs: Inputs, values: Values) -> Iterator[Steps]:
    # Among more columns than rows, some would seem to help by chance.
    if len(values) < max(2 * FEWEST_IN_BIN, len(inputs.places)):
        return
    for variable, numbers in zip(inputs.numbers, values.numbers.T, strict=True):
        if len(present := numbers[~np.isnan(numbers)]):
            # The greatest value is no edge, so that larger ones share its cell.
            edges = _edges(present)
            edges = np.minimum(edges, present[present < present.max()].max(initial=present.min()))
            yield Steps(variable.name, edges=tuple(np.unique(edges).tolist()))
    for variable, codes in zip(inputs.categories, values.codes.T, strict=True):
        common = np.flatnonzero(np.bincount(codes[codes >= 0]) >= PRIOR_ROWS)
        if len(common) and variable.levels:
            yield Steps(variable.name, levels=tuple(variable.levels[code] for code in common))


def _edges(numbers: Floats) -> Floats:
    n_bins = int(np.clip(len(numbers) // FEWEST_IN_BIN, 1, MOST_BINS))
    return np.asarray(np.quantile(numbers, np.arange(1, n_bins) / n_bins, method="lower"))


def _root_factors(steps: Steps, cells: Ints, relative: Floats, weight: Floats) -> Floats:
    totals, counts = (np.bincount(cells, each, steps.n_cells) for each in (weight * relative, weight))
    return np.asarray((totals + PRIOR_ROWS) / (counts + PRIOR_ROWS))


def fitted_spread(rows: Errors, inputs: Inputs, steps: Sequence[Steps], starts_at_zero: bool) -> Spread:
    y, predicted, weight, roots = rows.y, rows.predicted, rows.weight, rows.roots
    bin_of = np.unique(np.searchsorted(_edges(predicted), predicted), return_inverse=True)[1]
    cells = [each.cells(inputs, rows.values) for each in steps]

    def by_bin(values: Floats) -> Floats:
        return np.asarray(np.bincount(bin_of, weight * values) / np.bincount(bin_of, weight))

    def sizes_beside(noise: Floats) -> Floats:
        sizes = by_bin(roots / np.sqrt(noise)) ** 2
        # A bin without errors must still give a range that can grow.
        return np.maximum(sizes, max(1e-3 * sizes.max(), 1e-15 * np.abs(y).max(), 1e-100))

    noise, factors = np.ones(len(y)), [np.ones(each.n_cells) for each in steps]
    for at in [*range(len(steps))] * SWEEPS:
        sizes = sizes_beside(noise)[bin_of]
        noise /= factors[at][cells[at]]
        relative = roots / np.sqrt(noise * sizes)
        factors[at] = _root_factors(steps[at], cells[at], relative, weight) ** 2
        noise *= factors[at][cells[at]]
    centres, distinct = np.unique(by_bin(predicted), return_index=True)
    knots = tuple(centres.tolist()), tuple(sizes_beside(noise)[distinct].tolist())
    errors = (y - predicted) / (noise * Spread(*knots, 0.0, 1.0, 1.0).size(predicted))
    low, middle, high = np.quantile(errors, [TAIL, 0.5, 1 - TAIL], weights=weight, method="inverted_cdf")
    # On few rows a tail can be all but empty, and would then never stretch.
    shortest = max(0.1 * (high - low), 0.1)
    often_zero = np.flatnonzero((by_bin((y == 0).astype(float)) >= TAIL) & starts_at_zero)
    zero_up_to = float(predicted[bin_of == often_zero[-1]].max()) if len(often_zero) else None
    below, above = (float(max(distance, shortest)) for distance in (middle - low, high - middle))
    fitted = (replace(each, factors=tuple(own.tolist())) for each, own in zip(steps, factors, strict=True))
    return Spread(*knots, float(middle), below, above, zero_up_to, tuple(fitted))
