"""Dense rows that are centred and scaled as they are read, so that no split needs a copy of X."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.learners.kernel import kernel


@dataclass(frozen=True)
class ScaledRows:
    """The (terms, rows) matrix `((X[rows] - origin) * factor).T`, with a few of a sparse array's operations.

    X: C-ordered. squared: each deviation from the origin is squared before the factor multiplies it.
    """

    X: Floats
    rows: Ints
    origin: Floats
    factor: Floats
    squared: bool = False

    # This makes numpy leave `coef @ terms` to `__rmatmul__`.
    __array_ufunc__ = None

    @classmethod
    def of(cls, X: Floats) -> Self:
        """All the rows of X, as they are."""
        # Read-only and writable arrays would each compile the kernels.
        X = np.ascontiguousarray(X, float).view()
        X.flags.writeable = False
        return cls(X, np.arange(len(X)), np.zeros(X.shape[1]), np.ones(X.shape[1]))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.origin), len(self.rows)

    def __getitem__(self, at: tuple[slice, Ints]) -> Self:
        """`terms[:, some]` takes some of the rows."""
        return replace(self, rows=self.rows[at[1]])

    def __matmul__(self, by_row: Floats) -> Floats:
        return self.factor * _term_sums(self.X, self.rows, self.origin, self.squared, by_row)

    def __rmatmul__(self, coef: Floats) -> Floats:
        return _row_sums(self.X, self.rows, self.origin, self.squared, coef * self.factor)

    def squares(self) -> Self:
        return replace(self, factor=self.factor**2, squared=True)

    def toarray(self) -> Floats:
        assert not self.squared
        values = self.X.take(self.rows, axis=0)
        values -= self.origin
        values *= self.factor
        return values.T


@kernel
def _term_sums(X: Floats, rows: Ints, origin: Floats, squared: bool, by_row: Floats) -> Floats:
    sums = np.zeros(len(origin))
    for i in range(len(rows)):
        row, weight = np.uintp(rows[i]), by_row[i]
        if weight != 0:
            for j in range(len(origin)):
                deviation = X[row, j] - origin[j]
                sums[j] += weight * (deviation * deviation if squared else deviation)
    return sums


@kernel
def _row_sums(X: Floats, rows: Ints, origin: Floats, squared: bool, coef: Floats) -> Floats:
    sums = np.empty(len(rows))
    for i in range(len(rows)):
        row, total = np.uintp(rows[i]), 0.0
        for j in range(len(origin)):
            deviation = X[row, j] - origin[j]
            total += coef[j] * (deviation * deviation if squared else deviation)
        sums[i] = total
    return sums
