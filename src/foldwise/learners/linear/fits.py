"""What a linear engine returns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class PathFit:
    """One split's models along a path, in the terms' own units: scores are `terms @ coef + intercept`.

    There is one output for regression and for two classes, and otherwise one for each class.

    coef: (strengths, outputs, terms), or (strengths, outputs, len(used)).
    intercept: (strengths, outputs).
    converged: (strengths,) whether the optimality certificate was met.
    used: for wide problems, the only terms that are ever non-zero.
    """

    coef: Floats
    intercept: Floats
    converged: Bools
    used: Ints | None = None

    def all_coef(self, n_terms: int) -> Floats:
        if self.used is None:
            return self.coef
        coef = np.zeros((*self.coef.shape[:2], n_terms))
        coef[:, :, self.used] = self.coef
        return coef


@dataclass(frozen=True)
class Fits:
    """A path fitted to every split and to all the rows.

    complexity: (strengths,) effective degrees of freedom of the full fit, not counting intercepts.
    folds: one for each split; empty under leave-one-out, where `left_out` stands in.
    left_out: (rows, strengths, outputs) each row's score from the fit without it, before any offset.
    left_out_converged: (strengths,) whether all those fits met their certificate; None means yes.
    separable: the unpenalised terms have no finite optimum: they tell the classes apart without error, or
        they single out rows whose counts are all zero.
    """

    strengths: Floats
    full: PathFit
    complexity: Floats
    folds: Sequence[PathFit] = ()
    left_out: Floats | None = None
    left_out_converged: Bools | None = None
    separable: bool = False
