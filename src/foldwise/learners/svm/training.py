"""One split's training rows as soft-margin problems."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.linalg
import scipy.sparse

from foldwise.core.arrays import Floats, Ints, Matrix
from foldwise.learners.linear.fits import PathFit
from foldwise.learners.linear.problem import Path, Problem
from foldwise.learners.linear.split_terms import SplitTerms
from foldwise.learners.svm.problem import MarginFit, SoftMargin
from foldwise.learners.svm.scaled_rows import ScaledRows
from foldwise.objectives.losses import Hinge


@dataclass(frozen=True)
class Training:
    """rows: the row numbers that have weight in the split.

    terms: (terms, rows), `ScaledRows` or CSC. Where dense terms outnumber the rows, they are turned so that
        only as many as there are rows remain; `basis` (the split's terms, terms) turns coefficients back.
    """

    split_terms: SplitTerms
    rows: Ints
    y: Ints
    weight: Floats
    terms: Matrix
    basis: Floats | None
    has_intercept: bool
    is_balanced: bool

    @classmethod
    def of(cls, problem: Problem, path: Path, split: int) -> Self:
        split_terms = SplitTerms.in_place(problem, path, split)
        terms, rows, response, basis = split_terms.terms, split_terms.rows, split_terms.response, None
        if scipy.sparse.issparse(terms):
            terms = scipy.sparse.csc_array(terms)
        elif terms.shape[0] > len(rows):
            basis, turned = scipy.linalg.qr(terms.toarray(), mode="economic", check_finite=False)
            terms = ScaledRows.of(turned.T)
        is_balanced = isinstance(path.loss, Hinge) and path.loss.balanced
        return cls(
            split_terms, rows, response.y, response.weights, terms, basis, path.fit_intercept, is_balanced
        )

    def without(self, place: int) -> Self:
        """These terms less one row, for when leaving it out changes no scale."""
        kept = np.delete(np.arange(len(self.rows)), place)
        terms = self.terms[:, kept]
        return replace(self, rows=self.rows[kept], y=self.y[kept], weight=self.weight[kept], terms=terms)

    def hinge(self, positive: int) -> SoftMargin:
        """One class against the rest, at C = 1."""
        sign = np.where(self.y == positive, 1.0, -1.0)
        cost = self.weight
        if self.is_balanced:
            side = (sign > 0).astype(int)
            cost = cost * cost.sum() / (2 * np.bincount(side, cost)[side])
        return SoftMargin.of(self.terms, sign, cost, self.has_intercept)

    def path_fit(self, paths: Iterable[Iterable[MarginFit]]) -> PathFit:
        """From each output's solutions along the grid, whose rows' values it does not keep."""
        coef, intercept, converged = [], [], []
        for outputs in zip(*paths, strict=True):
            coef.append([each.coef for each in outputs])
            intercept.append([each.intercept for each in outputs])
            converged.append(all(each.converged for each in outputs))
        turned_back = np.array(coef) if self.basis is None else np.array(coef) @ self.basis.T
        return self.split_terms.in_own_units(turned_back, np.array(intercept), np.array(converged), None)
