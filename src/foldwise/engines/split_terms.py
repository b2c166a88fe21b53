"""One split's training rows, prepared for the solvers that work on columns."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse

from foldwise.core.arrays import Bools, Floats, Ints, Matrix
from foldwise.engines.fits import PathFit
from foldwise.engines.problem import Path, Problem
from foldwise.engines.refusals import LARGEST, largest_sizes, no_training_weight, not_summable, refuse_tiny
from foldwise.objectives.response import Response
from foldwise.solvers.kernel import kernel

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
        batch, columns = problem.rows.whole, columns_of(problem)
        assert batch is not None
        weight = problem.splits.train_blocks(split)[batch.block] * batch.response.weights
        rows = np.flatnonzero(weight)
        if not len(rows):
            raise no_training_weight()
        response, share = replace(batch.response, weight=weight).take(rows), weight[rows] / weight.sum()
        if scipy.sparse.issparse(columns):
            terms, origin, factor = _sparse_terms(columns[:, rows], share, path)
            return cls(terms, rows, response, origin, factor)
        size = np.zeros(len(columns))
        if problem.term_map is not None:
            # A mapped term carries the rounding of the columns that it was summed from.
            term_map = problem.term_map(split)
            size = abs(term_map).T @ np.abs(columns[:, rows]).max(axis=1)
            columns = np.ascontiguousarray(term_map.T @ columns)
            columns.flags.writeable = False
        cells = len(columns) * len(rows)
        terms = (np.empty(cells) if room is None else room[:cells]).reshape(len(columns), len(rows))
        origin, factor = np.empty_like(size), np.empty_like(size)
        _dense_terms(columns, rows, share, size, path.standardize, path.fit_intercept, terms, origin, factor)
        return cls(terms, rows, response, origin, factor)

    @property
    def total_weight(self) -> float:
        return float(self.response.weights.sum())

    def in_own_units(self, coef: Floats, intercept: Floats, converged: Bools, used: Ints | None) -> PathFit:
        """From the solvers' coefficients (strengths, outputs, terms or len(used)), which it overwrites."""
        some = slice(None) if used is None else used
        coef *= self.factor[some]
        return PathFit(coef, intercept - coef @ self.origin[some], converged, used)


def columns_of(problem: Problem) -> Matrix:
    """X as float64 (columns, rows), C-ordered or CSR; made and checked once for all paths."""
    if "wide_columns" not in problem.shared:
        assert problem.rows.whole is not None
        X, sizes = problem.rows.whole.X, largest_sizes(problem.rows.whole)
        if not sizes.max() <= LARGEST:
            raise not_summable(problem.rows.whole)
        refuse_tiny(sizes)
        if scipy.sparse.issparse(X) and X.shape[0] * X.shape[1] > FEW_CELLS:
            columns = scipy.sparse.csr_array(X.T, dtype=float, copy=True)
            columns.sum_duplicates()
        else:
            dense = X.T.toarray() if scipy.sparse.issparse(X) else X.T
            columns = np.ascontiguousarray(dense, dtype=float).view()
            columns.flags.writeable = False
        problem.shared["wide_columns"] = columns
    return problem.shared["wide_columns"]


def terms_of(problem: Problem, split: int, rows: Ints | slice) -> Matrix:
    """(terms, rows) the split's terms in their own units."""
    columns = columns_of(problem)[:, rows]
    return columns if problem.term_map is None else problem.term_map(split).T @ columns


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


def _sparse_terms(terms: Matrix, share: Floats, path: Path) -> tuple[Matrix, Floats, Floats]:
    def weighted_sums(values: Floats) -> Floats:
        return np.asarray(scipy.sparse.csr_array((values, terms.indices, terms.indptr), terms.shape) @ share)

    counts, mean = np.diff(terms.indptr), terms @ share
    stored = np.where(counts == len(share), 1.0, np.minimum(weighted_sums(np.ones(terms.nnz)), 1.0))
    mean += weighted_sums(terms.data - np.repeat(mean, counts)) - (1 - stored) * mean
    spread = np.sqrt(weighted_sums((terms.data - np.repeat(mean, counts)) ** 2) + (1 - stored) * mean**2)
    varies = spread > ROUNDING * np.abs(mean)
    factor = np.where(varies, 1.0, 0.0 if path.fit_intercept else 1.0)
    if path.standardize:
        factor[varies] /= spread[varies]
    origin = np.where(path.fit_intercept & varies & (stored > 0.5), mean, 0.0)
    if origin.any():
        terms = terms - scipy.sparse.csr_array(origin[:, None]) @ scipy.sparse.csr_array(
            [np.ones_like(share)]
        )
    terms.data *= np.repeat(factor, np.diff(terms.indptr))
    return terms, origin, factor
