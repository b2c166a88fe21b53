"""Large sparse terms, and every loop that reads their values. Those share a module for the sake of `_dot`.

Scores, and derivatives by them, have the shape (outputs, rows). An *entry* is a place among the flattened
(outputs, terms) coefficients. Terms are short, and so are read faster as written than vectorised.
"""

from typing import NamedTuple, Self

import numpy as np

from foldwise.core.arrays import Array, Floats, Ints, Matrix
from foldwise.learners.kernel import exact_kernel
from foldwise.learners.linear.squared.normal_equations import inverse_or_zero

# Unsigned places spare each read a test for a negative index.
ONE = np.uint64(1)
# Sweeps overshoot by up to this share, reached when there are as many non-zero terms as rows.
OVERSHOOT = 0.7
# Until a sweep has gained less than the one before, so many more like it are taken to be left.
UNKNOWN_RATE = 100.0


class SparseTerms(NamedTuple):
    """As in CSR, with a row of the matrix for each term."""

    values: Floats
    rows: Array
    starts: Array

    @classmethod
    def by_length(cls, terms: Matrix) -> tuple[Self, Ints]:
        """In this order, which is also returned, each loop ends where the processor predicts."""
        order = np.argsort(np.diff(terms.indptr), kind="stable")
        terms = terms[order]
        rows = terms.indices.astype(np.int32, copy=False).view(np.uint32)
        return cls(terms.data, rows, terms.indptr.astype(np.uint64)), order


@exact_kernel
def _dot(values: Floats, rows: Array, first: np.uint64, last: np.uint64, by_row: Floats) -> float:
    """Two sums take turns, so that neither waits for its own last addition.

    With an `if` statement for the last value, numba would count references to the arrays in every call.
    """
    even = odd = values.dtype.type(0)
    while first + ONE < last:
        even += values[first] * by_row[rows[first]]
        odd += values[first + ONE] * by_row[rows[first + ONE]]
        first += ONE + ONE
    return even + odd + (values[first] * by_row[rows[first]] if first < last else 0.0)


@exact_kernel
def add_terms(terms: SparseTerms, entries: Ints, coef: Floats, scores: Floats) -> None:
    """Add the effect of some entries' coefficients to the scores."""
    values, rows, starts = terms
    for at in range(len(entries)):
        if coef[at] != 0:
            (output, term), size = divmod(entries[at], len(starts) - 1), coef[at]
            for e in range(starts[term], starts[term + 1]):
                scores[np.uint64(output), rows[e]] += size * values[e]


@exact_kernel
def gradient_step(
    terms: SparseTerms, by_score: Floats, coef: Floats, weights: Floats, ridge: float, squares: Floats,
    own: float, step: Floats, move: Floats,
) -> float:  # fmt: skip
    """For one output under a ridge: each penalised term's slope, over its ridge plus `own` times its square.

    That step's effect is added to `move` while the term is at hand. Returns the sum of slope^2 / ridge.
    """
    (values, rows, starts), total = terms, 0.0
    for j in range(np.uint64(len(coef))):
        first, last, of_penalty, size = starts[j], starts[j + ONE], ridge * weights[j], 0.0
        if of_penalty > 0:
            slope = _dot(values, rows, first, last, by_score) + of_penalty * coef[j]
            size = slope * (1 / (of_penalty + own * squares[j]))
            total += slope * slope / of_penalty
            for e in range(first, last):
                move[rows[e]] += size * values[e]
        step[j] = size
    return total


class Screen:
    """Finds the entries that should leave zero, by their *steepness*: |slope| over the penalty's weight.

    If no row's gradient has moved by more than d, no slope has moved by more than d times the sum of its
    term's absolute values. An entry is read only once that allows it to be steep, and then from a copy in
    single precision, in which that sum is 1.

    drift: the sum of every d so far.
    base: (entries,) the size of each slope in the copy, less the drift when it was read. At minus infinity
        an entry is never read, and at plus infinity always.
    last: (entries,) the steepness when it was read.
    """

    def __init__(self, terms: SparseTerms, weights: Floats, gradient: Floats) -> None:
        self.terms = terms._replace(values=np.empty(len(terms.values), np.float32))
        sizes = _normalise(terms, self.terms.values)
        self.unit = float(np.abs(gradient).max()) or 1.0
        self.scale = np.resize(sizes, len(weights)) * inverse_or_zero(weights) * self.unit
        self.base, self.last = np.full((2, len(weights)), np.inf)
        self.gradient, self.drift = np.zeros(gradient.shape, np.float32), 0.0
        self._found = np.empty(len(weights), np.intp)

    def steep(self, gradient: Floats, floor: float) -> Ints:
        """The entries that pass `floor` under this gradient by the scores, or will if their trend goes on."""
        before, self.gradient = self.gradient, (gradient * (1 / self.unit)).astype(np.float32)
        self.drift += float(np.abs(self.gradient - before).max())
        state = self.scale, self.base, self.last, self.drift
        return self._found[: _read_doubtful(self.terms, *state, self.gradient, floor, self._found)].copy()


@exact_kernel
def _normalise(terms: SparseTerms, out: Floats) -> Floats:
    """Divide each term by the sum of its absolute values, and return those sums."""
    (values, _, starts), sums = terms, np.empty(len(terms.starts) - 1)
    for j in range(len(sums)):
        total = 1e-300
        for e in range(starts[j], starts[j + 1]):
            total += abs(values[e])
        sums[j], inverse = total, 1 / total
        for e in range(starts[j], starts[j + 1]):
            out[e] = values[e] * inverse
    return sums


@exact_kernel
def _read_doubtful(
    terms: SparseTerms, scale: Floats, base: Floats, last: Floats, drift: float, gradients: Array,
    floor: float, found: Ints,
) -> int:  # fmt: skip
    values, rows, starts = terms
    n_terms, n_found = np.uint64(len(starts) - 1), 0
    doubtful = np.empty(n_terms, np.uint32)
    for output in range(len(gradients)):
        gradient, first, count = gradients[output], np.uint64(output) * n_terms, np.uint64(0)
        # Listing them first keeps unpredictable branches out of the loop that reads them.
        for j in range(n_terms):
            doubtful[count] = j
            count += np.uint64((base[first + j] + drift) * scale[first + j] > floor)
        for k in range(count):
            term, at = doubtful[k], first + doubtful[k]
            slope = abs(_dot(values, rows, starts[term], starts[term + ONE], gradient))
            now, found[n_found] = slope * scale[at], at
            n_found += max(now, 2 * now - last[at]) > floor
            base[at], last[at] = slope - drift, now
    return n_found


class WeightedTerms:
    """Some terms side by side, so that they stream from the cache, times the root of each row's curvature.

    mass: each one's weighted sum. curvature: its weighted sum of squares, about its mean if there is an
        intercept.
    """

    def __init__(self, terms: SparseTerms, root: Floats, centre: bool) -> None:
        self.terms, self.root, self.size = terms, root, 0
        self.per_weight = centre / float(root @ root)
        # Room for all the terms costs nothing until it is written to.
        self.packed = SparseTerms(*map(np.empty_like, terms))
        self.mass, self.curvature = np.empty((2, len(terms.starts)))
        self.packed.starts[0] = 0

    def add(self, some: Ints) -> None:
        (values, rows, starts), end = self.packed, slice(self.size, None)
        room = SparseTerms(values, rows, starts[end])
        _weigh(self.terms, some, self.root, self.per_weight, room, self.mass[end], self.curvature[end])
        self.size += len(some)

    def sweep(
        self, weights: Floats, l1: float, l2: float, goal: float, most: int, coef: Floats, residual: Floats
    ) -> tuple[float, float, float]:
        """Lower |residual|^2 / 2 plus the penalty by coordinate descent, in place, for at most `most` sweeps.

        It stops once no more than `goal` seems left to gain. Returns what it gained, what seems left, and
        the intercept's move, which the residual does not include.
        """
        parts = self.packed, self.mass, self.curvature, self.per_weight, float(self.root @ residual)
        gain, left, level = _sweeps(*parts, weights, l1, l2, goal, most, coef, residual)
        return gain, left, -self.per_weight * level


@exact_kernel
def _weigh(
    terms: SparseTerms, some: Ints, root: Floats, per_weight: float, room: SparseTerms, mass: Floats,
    curvature: Floats,
) -> None:  # fmt: skip
    (values, rows, starts), (new_values, new_rows, new_starts) = terms, room
    for k in range(len(some)):
        end, total, square = new_starts[k], 0.0, 0.0
        for e in range(starts[some[k]], starts[some[k] + 1]):
            row, weight = rows[e], root[rows[e]]
            value = values[e] * weight
            new_values[end], new_rows[end] = value, row
            total += value * weight
            square += value * value
            end += ONE
        new_starts[k + 1], mass[k] = end, total
        curvature[k] = max(square - total * total * per_weight, 1e-12 * square) + 1e-300


@exact_kernel
def _sweeps(
    terms: SparseTerms, mass: Floats, curvature: Floats, per_weight: float, level: float, weights: Floats,
    l1: float, l2: float, goal: float, most: int, coef: Floats, residual: Floats,
) -> tuple[float, float, float]:  # fmt: skip
    """level: the intercept's slope, by which each term is centred without touching its zeros."""
    (values, rows, starts), total, before, left, n_active = terms, 0.0, 0.0, np.inf, 0
    for j in range(len(coef)):
        n_active += coef[j] != 0
    damping = 1 / (1 + OVERSHOOT * min(n_active / len(residual), 1.0))
    for _ in range(most):
        gain = 0.0
        for j in range(np.uint64(len(coef))):
            first, last, own, kink = starts[j], starts[j + ONE], curvature[j] * damping, l1 * weights[j]
            free = own * coef[j] + mass[j] * per_weight * level - _dot(values, rows, first, last, residual)
            own += l2 * weights[j]
            best = (free - min(max(free, -kink), kink)) * (1 / own)
            change, coef[j] = best - coef[j], best
            if change != 0:
                gain += own * change * change / 2
                level += change * mass[j]
                for e in range(first, last):
                    residual[rows[e]] += change * values[e]
        # Gains are taken to go on falling at the rate of the last two.
        left = gain * (max(gain / (before - gain), 1.0) if before > gain else UNKNOWN_RATE)
        total, before = total + gain, gain
        if left <= goal:
            break
    return total, left, level
