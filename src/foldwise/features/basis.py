"""Columns that no split has to learn. Every split's terms are a linear map of them."""

from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Floats, Ints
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
        sources, flags, dummies, monomials = np.split(X, ends, axis=1)
        n_numbers = values.numbers.shape[1]
        np.subtract(values.numbers, self.origin[:n_numbers], out=sources[:, :n_numbers])
        sources[:, n_numbers:] = root(values.numbers[:, self.rooted]) - self.origin[n_numbers:]
        flags[:] = np.isnan(values.numbers[:, self.flagged])
        dummies[:] = values.codes[:, self.dummies[:, 0]] == self.dummies[:, 1]
        if len(self.flagged):
            absent = np.isnan(sources)
            sources[absent] = 0.0
        monomials[:] = 1.0
        for position, monomial in enumerate(self.monomials):
            for source, power in monomial:
                monomials[:, position] *= sources[:, source] ** power if power else ~absent[:, source]
        return X
