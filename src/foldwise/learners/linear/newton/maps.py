"""Sparse linear maps, one for each split, between the columns of the rows and the split's terms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from foldwise.core.arrays import Floats, Ints, Matrix
from foldwise.learners.kernel import kernel


@dataclass(frozen=True)
class Maps:
    """Entry e of split s joins term terms[s, e] to column columns[s, e] with the weight values[s, e].

    The intercept is the last term and the ones are the last column; the two counts include them.
    """

    terms: Ints
    columns: Ints
    values: Floats
    n_terms: int
    n_columns: int

    @classmethod
    def of(cls, matrices: Sequence[Matrix] | None, n_splits: int, n_columns: int) -> Self:
        """From (columns, terms) sparse matrices; None means that the terms are the columns."""
        if matrices is None:
            same = np.tile(np.arange(n_columns + 1), (n_splits, 1))
            return cls(same, same, np.ones(same.shape), n_columns + 1, n_columns + 1)
        n_terms, shape = matrices[0].shape[1], (n_splits, max(each.nnz for each in matrices) + 1)
        terms, columns, values = np.full(shape, n_terms), np.full(shape, n_columns), np.zeros(shape)
        for split, matrix in enumerate(matrices):
            each, count = matrix.tocsc(), matrix.nnz
            terms[split, :count] = np.repeat(np.arange(n_terms), np.diff(each.indptr))
            columns[split, :count], values[split, :count] = each.indices, each.data
        values[:, -1] = 1.0
        return cls(terms, columns, values, n_terms + 1, n_columns + 1)

    def shifted(self, shift: Floats) -> Self:
        """With `shift` (splits, terms) added to the terms."""
        return replace(
            self,
            terms=np.hstack([self.terms, np.broadcast_to(np.arange(self.n_terms), shift.shape)]),
            columns=np.hstack([self.columns, np.full(shift.shape, self.n_columns - 1)]),
            values=np.hstack([self.values, shift]),
        )

    def scaled(self, factor: Floats) -> Self:
        """With the terms multiplied by `factor` (splits, terms)."""
        return replace(self, values=self.values * np.take_along_axis(factor, self.terms, axis=1))

    def to_columns(self, coef: Floats, splits: Ints) -> Floats:
        """Coefficients (models, n, terms) as they act on the columns."""
        out = np.zeros((*coef.shape[:2], self.n_columns))
        _add_mapped(np.ascontiguousarray(coef), splits, self.terms, self.columns, self.values, out)
        return out

    def to_terms(self, rows: Floats, splits: Ints) -> Floats:
        """Rows or gradients (models, n, columns) in terms."""
        out = np.zeros((*rows.shape[:2], self.n_terms))
        _add_mapped(np.ascontiguousarray(rows), splits, self.columns, self.terms, self.values, out)
        return out

    def both_sides(self, matrices: Floats, splits: Ints) -> Floats:
        """Symmetric matrices (models, n, columns, columns) in terms."""
        count, n = matrices.shape[:2]
        half = self.to_terms(matrices.reshape(count, -1, self.n_columns), splits)
        half = half.reshape(count, n, self.n_columns, -1).mT.reshape(count, -1, self.n_columns)
        return self.to_terms(half, splits).reshape(count, n, self.n_terms, self.n_terms)


@kernel
def _add_mapped(source: Floats, splits: Ints, origins: Ints, ends: Ints, values: Floats, out: Floats) -> None:
    for m in range(len(source)):
        origin, end, value = origins[splits[m]], ends[splits[m]], values[splits[m]]
        for k in range(source.shape[1]):
            for e in range(len(value)):
                out[m, k, np.uintp(end[e])] += value[e] * source[m, k, np.uintp(origin[e])]
