"""Holding inputs at the edge of the training range, in the form that the engines work on."""

from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Bools, Floats
from foldwise.features.basis import Basis


@dataclass(frozen=True)
class Holding:
    """A split's held terms are made from `rows(X, split)`, and its other terms from X as it is.

    terms: (terms,) those that are held.
    low, high: (splits + 1, sources) each split's training range, in the basis's units.
    """

    terms: Bools
    basis: Basis
    low: Floats
    high: Floats

    def outside(self, X: Floats, split: int) -> Bools:
        """(rows,) the rows of the basis that holding changes. A split's training rows are never such."""
        sources = X[:, : len(self.basis.origin)]
        beyond = (sources < self.low[split]) | (sources > self.high[split])
        return np.asarray((beyond & ~self.basis.absent(X)).any(axis=1))

    def rows(self, X: Floats, split: int) -> Floats:
        """A copy of the rows of the basis, as they would be with every number inside the split's range."""
        held = np.array(X, float, order="F")
        sources = held[:, : len(self.basis.origin)]
        np.clip(sources, self.low[split], self.high[split], out=sources, where=~self.basis.absent(held))
        self.basis.multiply_out(held)
        return held
