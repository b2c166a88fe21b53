"""Take unpenalised terms out of a least-squares problem, as centring takes out the intercept.

The other terms and y are replaced by their residuals on the forced terms (the Frisch-Waugh-Lovell theorem),
so the solvers need know nothing of them.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class ForcedFit:
    """For each set, the regressions of every term and y on the forced terms.

    coef: (sets, forced, terms + 1).
    residual: (sets, terms + 1, terms + 1) the residuals' inner products, or a root of them.
    rank: (sets,) of the forced terms.
    trusted: (sets,) False where only rooted moments can tell that rank.
    """

    terms: Ints
    coef: Floats
    residual: Floats
    rank: Floats
    trusted: Bools

    @classmethod
    def of(cls, terms: Ints, spread: Floats, rooted: bool, inverse_norm: Floats, noise: Floats) -> Self:
        """inverse_norm: (sets, forced). noise: (sets, 1) the least singular value that counts."""
        scaled = spread[:, :, terms] * inverse_norm[:, None]
        if rooted:
            basis, values, turn = np.linalg.svd(scaled, full_matrices=False)
            directions = turn.mT
        else:
            squares, directions = np.linalg.eigh(scaled[:, terms] * inverse_norm[:, :, None])
            values = np.sqrt(np.maximum(squares, 0.0))
        kept = values > noise
        whiten = directions / np.where(kept, values, np.inf)[:, None]
        along = (basis * kept[:, None]).mT @ spread if rooted else (scaled @ whiten).mT
        residual = spread - (basis if rooted else along.mT) @ along
        residual[:, :, terms] = 0.0
        rank = kept.sum(axis=1)
        trusted = rooted | (rank == np.count_nonzero(inverse_norm, axis=1))
        return cls(terms, inverse_norm[:, :, None] * (whiten @ along), residual, rank, trusted)

    def carried(self, sizes: Floats) -> Floats:
        """(sets, terms + 1) the sizes that rounding is relative to, with the forced terms' share added."""
        return np.asarray(sizes + (sizes[:, None, self.terms] @ np.abs(self.coef))[:, 0])

    def fill_in(self, coef: Floats) -> None:
        """Give (sets, strengths, terms) coefficients the forced terms' values, which the others settle."""
        coef[:, :, self.terms] = self.coef[:, None, :, -1] - coef @ self.coef[:, :, :-1].mT
