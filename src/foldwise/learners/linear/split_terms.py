"""One split's training rows, prepared for the solvers that work on columns."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse

from foldwise.core.arrays import Array, Bools, Floats, Ints, Matrix
from foldwise.learners.kernel import exact_kernel, kernel
from foldwise.learners.linear.problem import Path, PathFit, Problem, once_per_problem
from foldwise.learners.linear.refusals import (
    LARGEST,
    column_sizes,
    largest_sizes,
    no_training_weight,
    not_summable,
    refuse_tiny,
)
from foldwise.learners.svm.scaled_rows import ScaledRows
from foldwise.objectives.response import Response

# Sparse rows of no more cells than this are solved as dense ones, by direct methods.
FEW_CELLS = 250_000
# A term whose spread is below this share of its size varies by rounding alone.
ROUNDING = 4 * np.finfo(float).eps


@dataclass(frozen=True)
class SplitTerms:
    """The solvers see `(term - origin) * factor`; the factor of a term that does not vary is 0.

    terms: (terms, rows), C-ordered or CSR. With an intercept, dense terms are centred. Sparse ones are
        centred only where they are mostly non-zero, which leaves no mean larger than its spread.
    rows, response: the rows that have weight in the split, with that weight.
    """

    terms: Matrix
    rows: Ints
    response: Response
    origin: Floats
    factor: Floats

    @classmethod
    def of(cls, problem: Problem, path: Path, split: int, room: Floats | None = None) -> Self:
        """`room` is flat memory that dense terms may take, since fresh pages cost more than filling them."""
        rows, response, share = _training_rows(problem, split)
        columns = _columns(problem)
        size = np.zeros(columns.shape[0])
        if problem.term_map is not None:
            size = _summed_sizes(problem.term_map(split), columns[:, rows])
            columns = _by_term(problem.term_map(split).T @ columns)
        if scipy.sparse.issparse(columns):
            terms, origin, factor = _sparse_terms(columns, rows, share, size, path)
            return cls(terms, rows, response, origin, factor)
        cells = len(columns) * len(rows)
        terms = (np.empty(cells) if room is None else room[:cells]).reshape(len(columns), len(rows))
        origin, factor = np.empty_like(size), np.empty_like(size)
        _dense_terms(columns, rows, share, size, path.standardize, path.fit_intercept, terms, origin, factor)
        return cls(terms, rows, response, origin, factor)

    @classmethod
    def in_place(cls, problem: Problem, path: Path, split: int) -> Self:
        """As `of`, but dense terms are `ScaledRows`, which read X where it lies."""
        X = _checked(problem)
        if scipy.sparse.issparse(X):
            return cls.of(problem, path, split)
        rows, response, share = _training_rows(problem, split)
        if problem.term_map is None:
            terms, size = _scaled_rows(problem)[:, rows], np.zeros(X.shape[1])
        else:
            term_map = problem.term_map(split)
            terms, size = ScaledRows.of(X @ term_map)[:, rows], _summed_sizes(term_map, X[rows].T)
        deviations = replace(terms, origin=terms @ share)
        rest = deviations @ share
        mean, spread = (
            deviations.origin + rest,
            np.sqrt(np.maximum(deviations.squares() @ share - rest**2, 0)),
        )
        origin, factor = mean * path.fit_intercept, _factors(mean, spread, size, path)
        return cls(replace(terms, origin=origin, factor=factor), rows, response, origin, factor)

    @property
    def total_weight(self) -> float:
        return float(self.response.weights.sum())

    def in_own_units(self, coef: Floats, intercept: Floats, converged: Bools, used: Ints | None) -> PathFit:
        """From the solvers' coefficients (strengths, outputs, terms or len(used)), which it overwrites."""
        some = slice(None) if used is None else used
        coef *= self.factor[some]
        return PathFit(coef, intercept - coef @ self.origin[some], converged, used)


def terms_of(problem: Problem, split: int, rows: Ints | slice) -> Matrix:
    """(terms, rows) the split's terms in their own units."""
    columns = _checked(problem)[rows].T
    return columns if problem.term_map is None else problem.term_map(split).T @ columns


@once_per_problem
def _checked(problem: Problem) -> Matrix:
    """X, which is made dense if it is small."""
    assert problem.rows.whole is not None
    X, sizes = problem.rows.whole.X, largest_sizes(problem.rows.whole)
    if not sizes.max() <= LARGEST:
        raise not_summable(problem.rows.whole)
    refuse_tiny(sizes)
    return X.toarray() if scipy.sparse.issparse(X) and X.shape[0] * X.shape[1] <= FEW_CELLS else X


@once_per_problem
def _scaled_rows(problem: Problem) -> ScaledRows:
    return ScaledRows.of(_checked(problem))


@once_per_problem
def _columns(problem: Problem) -> Matrix:
    return _by_term(_checked(problem).T)


def _by_term(terms: Matrix) -> Matrix:
    """The same (terms, rows) values as float64: CSR, or C-ordered and read-only."""
    if scipy.sparse.issparse(terms):
        terms = scipy.sparse.csr_array(terms, dtype=float, copy=True)
        terms.sum_duplicates()
    else:
        terms = np.ascontiguousarray(terms, dtype=float).view()
        terms.flags.writeable = False
    return terms


def _training_rows(problem: Problem, split: int) -> tuple[Ints, Response, Floats]:
    """The rows that have weight in the split, their response, and their shares of the weight."""
    batch = problem.rows.whole
    assert batch is not None
    weight = problem.splits.train_blocks(split)[batch.block] * batch.response.weights
    rows = np.flatnonzero(weight)
    if not len(rows):
        raise no_training_weight()
    return rows, replace(batch.response, weight=weight).take(rows), weight[rows] / weight.sum()


def _summed_sizes(term_map: Matrix, columns: Matrix) -> Floats:
    """(terms,) the size of the columns that each term is summed from, whose rounding it carries."""
    return np.asarray(abs(term_map).T @ column_sizes(columns.T))


def _factors(mean: Floats, spread: Floats, size: Floats, path: Path) -> Floats:
    varies = spread > ROUNDING * np.maximum(np.abs(mean), size)
    factor = np.where(varies, 1.0, 0.0 if path.fit_intercept else 1.0)
    if path.standardize:
        factor[varies] /= spread[varies]
    return factor


@kernel
def _dense_terms(
    columns: Floats,
    rows: Ints,
    share: Floats,
    size: Floats,
    standardize: bool,
    centre: bool,
    terms: Floats,
    origin: Floats,
    factor: Floats,
) -> None:
    for j in range(len(columns)):
        column, term, rough, rest, variance = columns[j], terms[j], 0.0, 0.0, 0.0
        for i in range(len(rows)):
            term[i] = column[np.uint64(rows[i])]
        for i in range(len(rows)):
            rough += share[i] * term[i]
        origin[j] = rough if centre else 0.0
        for i in range(len(rows)):
            deviation = term[i] - rough
            rest += share[i] * deviation
            variance += share[i] * deviation * deviation
            term[i] -= origin[j]
        spread = np.sqrt(max(variance - rest * rest, 0.0))
        if spread <= ROUNDING * max(abs(rough), size[j]):
            factor[j] = 0.0 if centre else 1.0
        else:
            factor[j] = 1 / spread if standardize else 1.0
        rest, scale = rest if centre else 0.0, factor[j]
        origin[j] += rest
        for i in range(len(rows)):
            term[i] = (term[i] - rest) * scale


def _sparse_terms(
    columns: Matrix, rows: Ints, share: Floats, size: Floats, path: Path
) -> tuple[Matrix, Floats, Floats]:
    place, of_all = np.full(columns.shape[1], -1), np.zeros(columns.shape[1])
    place[rows], of_all[rows] = np.arange(len(rows)), share
    stored = columns.data, columns.indices, columns.indptr
    mean, spread, coverage = np.empty((3, len(size)))
    _sparse_moments(*stored, of_all, len(rows), mean, spread, coverage)
    factor = _factors(mean, spread, size, path)
    origin = np.where(path.fit_intercept & (factor > 0) & (coverage > 0.5), mean, 0.0)
    most = columns.nnz + np.count_nonzero(origin) * len(rows) + 1
    values, index = np.empty(most), np.int32 if most < 2**31 else np.int64
    new_rows, starts = np.empty(most, index), np.zeros(len(size) + 1, index)
    _fill_sparse(*stored, place, len(rows), origin, factor, values, new_rows, starts)
    return scipy.sparse.csr_array((values, new_rows, starts), (len(size), len(rows))), origin, factor


@exact_kernel
def _sparse_moments(
    values: Floats, rows: Array, starts: Array, share: Floats, n_rows: int, mean: Floats, spread: Floats,
    coverage: Floats,
) -> None:  # fmt: skip
    """coverage: the share of the weight that lies in a term's stored values. Other splits' rows have none."""
    for j in range(len(mean)):
        stored, rough, covered, count = range(np.uint64(starts[j]), np.uint64(starts[j + 1])), 0.0, 0.0, 0
        for e in stored:
            weight = share[np.uint64(rows[e])]
            rough, covered, count = rough + weight * values[e], covered + weight, count + (weight > 0)
        coverage[j] = 1.0 if count == n_rows else min(covered, 1.0)
        rest, variance = (coverage[j] - 1) * rough, (1 - coverage[j]) * rough * rough
        for e in stored:
            part = share[np.uint64(rows[e])] * (values[e] - rough)
            rest, variance = rest + part, variance + part * (values[e] - rough)
        mean[j], spread[j] = rough + rest, np.sqrt(max(variance - rest * rest, 0.0))


@exact_kernel
def _fill_sparse(
    values: Floats, rows: Array, starts: Array, place: Ints, n_rows: int, origin: Floats, factor: Floats,
    new_values: Floats, new_rows: Array, new_starts: Array,
) -> None:  # fmt: skip
    """place: each row's among those of the split, or -1. A term with an origin is stored in full."""
    end = np.uint64(0)
    for j in range(len(origin)):
        stored, shift, scale = range(np.uint64(starts[j]), np.uint64(starts[j + 1])), origin[j], factor[j]
        if shift == 0:
            for e in stored:
                row = place[np.uint64(rows[e])]
                new_values[end], new_rows[end] = values[e] * scale, row
                end += np.uint64(row >= 0)
        else:
            full = new_values[end:]
            for row in range(n_rows):
                new_values[end], new_rows[end] = -shift * scale, row
                end += np.uint64(1)
            for e in stored:
                if place[rows[e]] >= 0:
                    full[place[rows[e]]] = (values[e] - shift) * scale
        new_starts[j + 1] = end
