"""One split's training rows as soft-margin problems."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.linalg
import scipy.sparse

from foldwise.core.arrays import Floats, Ints, Matrix
from foldwise.engines.fits import PathFit
from foldwise.engines.problem import Path, Problem
from foldwise.engines.split_terms import SplitTerms
from foldwise.solvers.hinge.problem import MarginFit, SoftMargin


@dataclass(frozen=True)
class Training:
    """rows: the row numbers that have weight in the split.

    terms: (terms, rows), dense or CSC. Where dense terms outnumber the rows, they are turned so that only
        as many as there are rows remain; `basis` (the split's terms, terms) turns coefficients back.
    """

    split_terms: SplitTerms
    rows: Ints
    y: Ints
    weight: Floats
    terms: Matrix
    basis: Floats | None
    has_intercept: bool

    @classmethod
    def of(cls, problem: Problem, path: Path, split: int) -> Self:
        split_terms = SplitTerms.of(problem, path, split)
        terms, rows, response, basis = split_terms.terms, split_terms.rows, split_terms.response, None
        if scipy.sparse.issparse(terms):
            terms = scipy.sparse.csc_array(terms)
        elif len(terms) > len(rows):
            basis, terms = scipy.linalg.qr(terms, mode="economic", check_finite=False)
        return cls(split_terms, rows, response.y, response.weights, terms, basis, path.fit_intercept)

    def without(self, place: int) -> Self:
        """These terms less one row, for when leaving it out changes no scale."""
        kept = np.delete(np.arange(len(self.rows)), place)
        terms = self.terms.take(kept, axis=1) if isinstance(self.terms, np.ndarray) else self.terms[:, kept]
        return replace(self, rows=self.rows[kept], y=self.y[kept], weight=self.weight[kept], terms=terms)

    def hinge(self, positive: int) -> SoftMargin:
        """One class against the rest, at C = 1."""
        sign = np.where(self.y == positive, 1.0, -1.0)
        return SoftMargin.of(self.terms, sign, self.weight, self.has_intercept)

    def path_fit(self, paths: Sequence[Sequence[MarginFit]]) -> PathFit:
        """From each output's solutions along the grid."""
        by_strength = list(zip(*paths, strict=True))
        coef = np.array([[each.coef for each in outputs] for outputs in by_strength])
        return self.split_terms.in_own_units(
            coef if self.basis is None else coef @ self.basis.T,
            np.array([[each.intercept for each in outputs] for outputs in by_strength]),
            np.array([all(each.converged for each in outputs) for outputs in by_strength]),
            None,
        )
