"""Cox's model, which has no estimator. Its paths are fitted a split at a time, as `fit --event` does."""

import numpy as np

from foldwise.core.splits import Splits
from foldwise.learners.linear.problem import Batch, Path, Problem, RowsInMemory
from foldwise.learners.linear.solve import fit_path
from foldwise.objectives.losses import Poisson
from foldwise.objectives.response import Response
from foldwise.objectives.survival import RiskSets, durations, events


class CoxSearch:
    """As much of an estimator as the benchmark reads. y is the duration, and negative where censored."""

    def __init__(self, strengths, l1_ratio, cv, n_jobs):
        self.path = Path.glm(Poisson(), l1_ratio, strengths, standardize=False, needs_complexity=False)
        self.cv, self.n_jobs = cv, n_jobs

    def fit(self, X, y):
        *folds, full = [self._fitted(X[train], y[train]) for train, _ in self.cv] + [self._fitted(X, y)]
        self.coef_path_, self.intercept_path_ = full.coef, full.intercept
        self.converged_ = all(fit.converged.all() for fit in (*folds, full))
        self.cv_losses_ = np.column_stack(
            [
                RiskSets(y[test]).partial_deviance(X[test] @ fit.coef[:, 0].T) / len(test)
                for fit, (_, test) in zip(folds, self.cv, strict=True)
            ]
        )
        return self

    def _fitted(self, X, y):
        splits, exposure = Splits.none(len(y)), RiskSets(y).exposures(np.zeros(len(y)))
        response = Response(1.0 * events(y), None, np.log(np.maximum(exposure, 1e-12)), durations(y))
        rows = RowsInMemory(Batch(X, response, splits.block))
        return fit_path(Problem(rows, splits, self.path.loss, jobs=self.n_jobs), self.path).full
