"""One problem, stated so that every library solves the same thing."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import foldwise as fw
from benchmarks.speed.cox import CoxSearch

# The variance of each loss with a log link is this power of its mean.
POWERS = {"poisson": 1.0, "tweedie": 1.5, "gamma": 2.0}


@dataclass(frozen=True)
class Case:
    """Minimise the mean loss + strength (r |w|_1 + (1-r)/2 |w|^2), for each of the falling strengths.

    The columns are already scaled, and no side scales them again.

    loss: squared, logistic, hinge, cox, or a key of `POWERS`. folds: (rows,) each row's fold.
    """

    X: Any
    y: np.ndarray
    loss: str
    l1_ratio: float
    strengths: np.ndarray
    folds: np.ndarray

    @property
    def Cs(self):
        return 1 / (len(self.y) * self.strengths)

    @property
    def is_ridge(self):
        return self.loss == "squared" and self.l1_ratio == 0

    @property
    def n_classes(self):
        return self.y.max() + 1 if self.loss in ("logistic", "hinge") else 0

    def pairs(self):
        held_out = (self.folds == fold for fold in range(self.folds.max() + 1))
        return [(np.flatnonzero(~rows), np.flatnonzero(rows)) for rows in held_out]

    def estimator(self, cv=None, n_jobs=1):
        if cv is None:
            cv = "loo" if self.folds.max() + 1 == len(self.y) else self.pairs()
        if self.loss == "cox":
            return CoxSearch(self.strengths, self.l1_ratio, cv, n_jobs)
        shared = {"cv": cv, "standardize": False, "n_jobs": n_jobs}
        if self.loss == "hinge":
            return fw.SVM(self.Cs, **shared)
        if self.loss == "logistic":
            return fw.Logistic(self.Cs, self.l1_ratio, **shared)
        if self.loss in POWERS:
            return fw.GLM(self.loss, self.strengths, self.l1_ratio, POWERS["tweedie"], **shared)
        if self.is_ridge:
            return fw.Ridge(len(self.y) * self.strengths, **shared)
        if self.l1_ratio == 1:
            return fw.Lasso(self.strengths, **shared)
        return fw.ElasticNet(self.strengths, self.l1_ratio, **shared)

    def on_rows(self, rows):
        """What foldwise solves in a fold: C and ridge's alpha weigh against a sum of losses, not a mean."""
        is_summed = self.is_ridge or self.n_classes
        strengths = self.strengths * (len(self.y) / len(rows) if is_summed else 1)
        return replace(self, X=self.X[rows], y=self.y[rows], strengths=strengths, folds=self.folds[rows])


@dataclass(frozen=True)
class Answer:
    """A path on all the rows. coef: (strengths, outputs, columns). intercept: (strengths, outputs)."""

    coef: np.ndarray
    intercept: np.ndarray

    @classmethod
    def of(cls, coef, intercept):
        intercept = np.reshape(intercept, (len(coef), -1))
        return cls(np.reshape(coef, (*intercept.shape, -1)), intercept)
