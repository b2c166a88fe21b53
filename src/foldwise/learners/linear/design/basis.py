"""Columns that no split has to learn. Every split's terms are a linear map of them."""

from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints, Matrix
from foldwise.data.variables import Values, root
from foldwise.learners.linear.design.expansion import Monomial

# Up to this many dummies, or with more than this share of the cells filled, dense products are faster.
MOST_DENSE_DUMMIES, SPARSE_SHARE = 500, 0.2


@dataclass(frozen=True)
class Basis:
    """The columns are, in turn: sources, missing flags, dummies and monomials.

    A source is a number or, after all the numbers, the root of one; minus its origin, and 0 where missing.

    rooted, flagged: the numbers that have a root, and those that have a missing flag.
    origin: (sources,) rough centres. They cancel in the terms, and serve only accuracy.
    dummies: (dummies, 2) category and level.
    """

    rooted: Ints
    origin: Floats
    flagged: Ints
    dummies: Ints
    monomials: tuple[Monomial, ...]

    @property
    def n_columns(self) -> int:
        return len(self.origin) + len(self.flagged) + len(self.dummies) + len(self.monomials)

    @property
    def stored_per_row(self) -> int:
        """The most values of a row that are not zero."""
        return self.n_columns - len(self.dummies) + len(np.unique(self.dummies[:, 0]))

    @property
    def is_mostly_zeros(self) -> bool:
        """Its dummies are so many that the engines should be given `sparse_matrix`."""
        return len(self.dummies) > MOST_DENSE_DUMMIES and self.stored_per_row <= SPARSE_SHARE * self.n_columns

    def matrix(self, values: Values) -> Floats:
        """(rows, columns)."""
        X = np.empty((len(values), self.n_columns), order="F")
        ends = np.cumsum([len(self.origin), len(self.flagged), len(self.dummies)])
        sources, flags, dummies, _ = np.split(X, ends, axis=1)
        n_numbers = values.numbers.shape[1]
        np.subtract(values.numbers, self.origin[:n_numbers], out=sources[:, :n_numbers])
        sources[:, n_numbers:] = root(values.numbers[:, self.rooted]) - self.origin[n_numbers:]
        flags[:] = np.isnan(values.numbers[:, self.flagged])
        dummies[:] = 0.0
        dummies[self._ones(values)] = 1.0
        if len(self.flagged):
            sources[np.isnan(sources)] = 0.0
        self.multiply_out(X)
        return X

    def sparse_matrix(self, values: Values) -> Matrix:
        """The same as `matrix`, in CSR form. The dummies are never dense on the way."""
        from scipy import sparse

        others, first_dummy = replace(self, dummies=self.dummies[:0]).matrix(values), self._first_dummy
        ones = self._ones(values)
        dummies = sparse.coo_array((np.ones(len(ones[0])), ones), shape=(len(values), len(self.dummies)))
        before, after = map(sparse.coo_array, np.split(others, [first_dummy], axis=1))
        return sparse.hstack([before, dummies, after], format="csr")

    @property
    def _first_dummy(self) -> int:
        return len(self.origin) + len(self.flagged)

    def _ones(self, values: Values) -> tuple[Ints, Ints]:
        """The row and the dummy of each 1 among the dummies."""
        categories, levels = self.dummies.T
        # The last place is to spare, since an UNKNOWN code indexes it.
        places = max(levels.max(initial=0), values.codes.max(initial=0)) + 2
        dummy_of = np.full((values.codes.shape[1], places), -1, np.int32)
        dummy_of[categories, levels] = np.arange(len(levels))
        found = dummy_of[np.arange(len(dummy_of)), values.codes]
        return np.nonzero(found >= 0)[0], found[found >= 0]

    def dense_head(self, X: Matrix) -> Floats:
        """The sources and flags of rows of the basis."""
        head = X[:, : self._first_dummy]
        return head if isinstance(head, np.ndarray) else np.asarray(head.toarray())

    def absent(self, X: Floats) -> Bools:
        """(rows, sources) which are missing, read from the flags in rows of the basis."""
        n_sources = len(self.origin)
        absent = np.zeros((len(X), n_sources), bool, order="F")
        absent[:, self.flagged] = X[:, n_sources : n_sources + len(self.flagged)] != 0
        absent[:, n_sources - len(self.rooted) :] = absent[:, self.rooted]
        return absent

    def multiply_out(self, X: Floats) -> None:
        """Fill in the monomials of rows of the basis, from their sources and flags."""
        if not self.monomials:
            return
        absent, monomials = self.absent(X), X[:, -len(self.monomials) :]
        monomials[:] = 1.0
        for position, monomial in enumerate(self.monomials):
            for source, power in monomial:
                monomials[:, position] *= X[:, source] ** power if power else ~absent[:, source]
