"""Generalised linear models for counts, rates and costs."""

from typing import Any, Self

from foldwise.estimators import parameters
from foldwise.estimators.base import PathEstimator
from foldwise.estimators.mixins import MeanRegressor
from foldwise.estimators.parameters import with_spelling_hints
from foldwise.learners.linear.problem import Batch, Path
from foldwise.learners.razor import Rule


class GLM(MeanRegressor, PathEstimator):
    """Minimises deviance/(2n) + alpha (r |w|_1 + (1-r)/2 |w|^2), where r is `l1_ratio`.

    Under a log link the mean is exposure x exp(score). `power` is the Tweedie loss's, and others ignore it.
    `alpha` is "auto" or a sequence, to choose by cross-validation, or a number, for one fit.
    `exposure` is the name or position of a column of X that holds the exposure, and is then no input.
    """

    _default_scoring = "deviance"

    @with_spelling_hints
    def __init__(
        self,
        loss: str = "poisson",
        alpha: Any = "auto",
        l1_ratio: float = 0.0,
        power: float = 1.5,
        *,
        exposure: str | int | None = None,
        penalty_weights: Any = None,
        cv: Any = 10,
        rule: Rule = "min",
        scoring: str | None = None,
        standardize: bool = True,
        fit_intercept: bool = True,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.loss = loss
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.power = power
        self.exposure = exposure
        self.penalty_weights = penalty_weights
        self._share(cv, rule, scoring, standardize, fit_intercept, random_state, n_jobs)

    def objective(self) -> Path:
        return Path.glm(self._loss(), parameters.share("l1_ratio", self.l1_ratio))

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, exposure: Any = None
    ) -> Self:
        """Fit to X (rows, columns) and y (rows,). `exposure` is each row's time or size at risk.

        A `sample_weight` of 3 counts as three copies of the row, in fitting, scaling and scoring alike.
        Rows that share a value of `groups` stay in one fold.
        """
        X, exposure = self._split_exposure(X, exposure, fitting=True)
        return self._fit(X, y, sample_weight, groups, exposure)

    def _describe(self, rows: Batch) -> None:
        self.uses_exposure_ = rows.response.offset is not None
