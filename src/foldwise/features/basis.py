"""Columns that no split has to learn. Every split's terms are a linear map of them."""

from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.features.expansion import Monomial
from foldwise.features.variables import Values, root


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

    def matrix(self, values: Values) -> Floats:
        """(rows, columns)."""
        X = np.empty((len(values), self.n_columns), order="F")
        ends = np.cumsum([len(self.origin), len(self.flagged), len(self.dummies)])
        sources, flags, dummies, _ = np.split(X, ends, axis=1)
        n_numbers = values.numbers.shape[1]
        np.subtract(values.numbers, self.origin[:n_numbers], out=sources[:, :n_numbers])
        sources[:, n_numbers:] = root(values.numbers[:, self.rooted]) - self.origin[n_numbers:]
        flags[:] = np.isnan(values.numbers[:, self.flagged])
        dummies[:] = values.codes[:, self.dummies[:, 0]] == self.dummies[:, 1]
        if len(self.flagged):
            sources[np.isnan(sources)] = 0.0
        self.multiply_out(X)
        return X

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
