"""Ridge, the lasso, the elastic net and the bridge."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from foldwise.assess.razor import Rule
from foldwise.core.arrays import Array, Floats
from foldwise.core.vectors import aligned
from foldwise.engines.problem import Path
from foldwise.estimators import parameters
from foldwise.estimators.base import PathEstimator
from foldwise.estimators.inputs import checked_column


class PathRegressor(RegressorMixin, PathEstimator):  # type: ignore[misc]
    _strength = "alpha"
    _unpenalised = 0.0
    _default_scoring = "mse"

    def __init__(
        self,
        alpha: Any = "auto",
        *,
        cv: Any = 10,
        rule: Rule = "min",
        scoring: str | None = None,
        standardize: bool = True,
        fit_intercept: bool = True,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self._share(cv, rule, scoring, standardize, fit_intercept, random_state, n_jobs)

    def _target(self, y: Any, n_rows: int, weight: Floats | None) -> tuple[Array, None]:
        return checked_column("y", y, n_rows, np.float64), None

    def predict(self, X: Any) -> Floats:
        """(rows,) the predicted numbers."""
        return self._scores(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R2 on these rows."""
        return float(super().score(*aligned(X=X, y=y, sample_weight=sample_weight)))


class Ridge(PathRegressor):
    """Minimises RSS + alpha |w|^2. `alpha=0` is least squares.

    `alpha` is "auto" or a sequence, to choose by cross-validation, or a number, for one fit.
    """

    def _path(self) -> Path:
        return Path.ridge()


class Lasso(PathRegressor):
    """Minimises RSS/(2n) + alpha |w|_1.

    `alpha` is "auto" or a sequence, to choose by cross-validation, or a number, for one fit.
    """

    def _path(self) -> Path:
        return Path.elastic_net(1.0)


class ElasticNet(PathRegressor):
    """Minimises RSS/(2n) + alpha (r |w|_1 + (1-r)/2 |w|^2), where r is `l1_ratio`.

    `alpha` is "auto" or a sequence, to choose by cross-validation, or a number, for one fit.
    """

    def __init__(
        self,
        alpha: Any = "auto",
        l1_ratio: float = 0.5,
        *,
        cv: Any = 10,
        rule: Rule = "min",
        scoring: str | None = None,
        standardize: bool = True,
        fit_intercept: bool = True,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self._share(cv, rule, scoring, standardize, fit_intercept, random_state, n_jobs)

    def _path(self) -> Path:
        return Path.elastic_net(parameters.share("l1_ratio", self.l1_ratio))


class Bridge(PathRegressor):
    """Minimises RSS + alpha sum |w_j|^q. Below q = 1 the problem is not convex, and the optimum is local.

    `alpha` is "auto" or a sequence, to choose by cross-validation, or a number, for one fit.
    """

    def __init__(
        self,
        alpha: Any = "auto",
        q: float = 1.5,
        *,
        cv: Any = 10,
        rule: Rule = "min",
        scoring: str | None = None,
        standardize: bool = True,
        fit_intercept: bool = True,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.q = q
        self._share(cv, rule, scoring, standardize, fit_intercept, random_state, n_jobs)

    def _path(self) -> Path:
        return Path.bridge(parameters.number("q", self.q, lambda q: 0 < q < np.inf, "a number above 0"))
