"""Ridge, the lasso, the elastic net and the bridge."""

from typing import Any

from sklearn.base import RegressorMixin

from foldwise.core.arrays import Floats
from foldwise.core.vectors import aligned
from foldwise.estimators import parameters
from foldwise.estimators.base import PathEstimator
from foldwise.estimators.inputs import checked_target
from foldwise.estimators.parameters import with_spelling_hints
from foldwise.learners.linear.problem import Path
from foldwise.learners.razor import Rule
from foldwise.objectives.response import Response


class PathRegressor(RegressorMixin, PathEstimator):  # type: ignore[misc]
    _default_scoring = "mse"

    @with_spelling_hints
    def __init__(
        self,
        alpha: Any = "auto",
        *,
        penalty_weights: Any = None,
        cv: Any = 10,
        rule: Rule = "min",
        scoring: str | None = None,
        standardize: bool = True,
        fit_intercept: bool = True,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.penalty_weights = penalty_weights
        self._share(cv, rule, scoring, standardize, fit_intercept, random_state, n_jobs)

    def _response(self, y: Any, n_rows: int, weight: Floats | None, exposure: None) -> Response:
        return Response(checked_target(y, n_rows), weight)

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

    def objective(self) -> Path:
        return Path.ridge()


class Lasso(PathRegressor):
    """Minimises RSS/(2n) + alpha |w|_1.

    `alpha` is "auto" or a sequence, to choose by cross-validation, or a number, for one fit.
    """

    def objective(self) -> Path:
        return Path.elastic_net(1.0)


class ElasticNet(PathRegressor):
    """Minimises RSS/(2n) + alpha (r |w|_1 + (1-r)/2 |w|^2), where r is `l1_ratio`.

    `alpha` is "auto" or a sequence, to choose by cross-validation, or a number, for one fit.
    """

    @with_spelling_hints
    def __init__(
        self,
        alpha: Any = "auto",
        l1_ratio: float = 0.5,
        *,
        penalty_weights: Any = None,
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
        self.penalty_weights = penalty_weights
        self._share(cv, rule, scoring, standardize, fit_intercept, random_state, n_jobs)

    def objective(self) -> Path:
        return Path.elastic_net(parameters.share("l1_ratio", self.l1_ratio))


class Bridge(PathRegressor):
    """Minimises RSS + alpha sum |w_j|^q. Below q = 1 the problem is not convex, and the optimum is local.

    `alpha` is "auto" or a sequence, to choose by cross-validation, or a number, for one fit.
    """

    @with_spelling_hints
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

    def objective(self) -> Path:
        return Path.bridge(parameters.positive("q", self.q))
