"""Holding inputs at the edge of the training range, in the form that the engines work on."""

from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Bools, Floats, Matrix
from foldwise.learners.linear.design.basis import Basis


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

    def outside(self, X: Matrix, split: int) -> Bools:
        """(rows,) the rows of the basis that holding changes. A split's training rows are never such."""
        head = self.basis.dense_head(X)
        sources = head[:, : len(self.basis.origin)]
        beyond = (sources < self.low[split]) | (sources > self.high[split])
        return np.asarray((beyond & ~self.basis.absent(head)).any(axis=1))

    def rows(self, X: Matrix, split: int) -> Floats:
        """A copy of the rows of the basis, as they would be with every number inside the split's range."""
        held = np.array(X if isinstance(X, np.ndarray) else X.toarray(), float, order="F")
        sources = held[:, : len(self.basis.origin)]
        np.clip(sources, self.low[split], self.high[split], out=sources, where=~self.basis.absent(held))
        self.basis.multiply_out(held)
        return held
