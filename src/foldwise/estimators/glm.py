"""Generalised linear models for counts, rates and costs."""

from contextlib import suppress
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from foldwise.assess.razor import Rule
from foldwise.core.arrays import Floats
from foldwise.core.errors import FoldwiseError
from foldwise.core.messages import Message
from foldwise.core.vectors import aligned
from foldwise.engines.problem import Batch, Path
from foldwise.estimators import parameters
from foldwise.estimators.base import PathEstimator
from foldwise.estimators.inputs import checked_column, checked_target, checked_weights
from foldwise.estimators.notices import Notice
from foldwise.estimators.spelling import with_spelling_hints
from foldwise.metrics.definitions import metric_named
from foldwise.objectives.links import LOG
from foldwise.objectives.loss import NumberLoss
from foldwise.objectives.losses import loss_named
from foldwise.objectives.response import Response


class GLM(RegressorMixin, PathEstimator):  # type: ignore[misc]
    """Minimises deviance/(2n) + alpha (r |w|_1 + (1-r)/2 |w|^2), where r is `l1_ratio`.

    Under a log link the mean is exposure x exp(score). `power` is the Tweedie loss's, and others ignore it.
    `alpha` is "auto" or a sequence, to choose by cross-validation, or a number, for one fit.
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
        return self._fit(X, y, sample_weight, groups, exposure)

    def predict(self, X: Any, exposure: Any = None) -> Floats:
        """(rows,) the expected values. A model that was fitted with an exposure needs one."""
        X, exposure = aligned(X=X, exposure=exposure)
        means = self._loss().link.mean(self._scores(X))
        if exposure is not None:
            return means * self._exposure(exposure, len(means))
        if self.uses_exposure_:
            raise FoldwiseError(
                Message(
                    "glm-needs-exposure",
                    "This GLM was fitted with an exposure, so it needs one for these rows too. "
                    "Pass exposure=, or exposure=1 for the rate.",
                )
            )
        return means

    def score(self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None) -> float:
        """D2: the share of the deviance that is explained, beside a constant that keeps the exposure."""
        X, y, weight, exposure = aligned(X=X, y=y, sample_weight=sample_weight, exposure=exposure)
        predicted, loss = self.predict(X, exposure), self._loss()
        response = self._checked_response(
            y, len(predicted), checked_weights(weight, len(predicted)), exposure
        )
        constant = loss.best_constant(loss.constant_sums(response).sum(axis=0))
        baseline = loss.link.mean(response.with_offset(np.tile(constant, len(response))))
        counted, d2 = response.weights > 0, metric_named("d2", loss)
        both = np.column_stack([predicted, baseline])[counted, :, None]
        return float(d2.from_loss(*d2.loss(response.y[counted], both, response.weights[counted])))

    def _loss(self) -> NumberLoss:
        return loss_named(self.loss, power=self.power)

    def _response(self, y: Any, n_rows: int, weight: Floats | None, exposure: Any) -> Response:
        response = self._checked_response(y, n_rows, weight, exposure)
        if self._loss().link == LOG and not response.weights @ response.y > 0:
            raise FoldwiseError(
                Message(
                    "glm-all-zero",
                    "Every y is 0, so under a log link there is no finite optimum. Give rows with y above 0.",
                )
            )
        return response

    def _checked_response(self, y: Any, n_rows: int, weight: Floats | None, exposure: Any) -> Response:
        y, loss = checked_target(y, n_rows), self._loss()
        for row in np.flatnonzero(loss.invalid(y))[:1]:
            raise FoldwiseError(
                Message(
                    "glm-invalid-target",
                    "y is {value:g} in row {row}. {requirement}",
                    value=y[row],
                    row=row,
                    requirement=loss.requirement(),
                )
            )
        if exposure is None:
            return Response(y, weight)
        exposure = self._exposure(exposure, n_rows)
        at_risk = exposure > 0
        for row in np.flatnonzero(~at_risk & (y > 0))[:1]:
            raise FoldwiseError(
                Message(
                    "glm-count-without-exposure",
                    "y is {value:g} in row {row}, where the exposure is 0. "
                    "Correct one of them, or drop the row.",
                    value=y[row],
                    row=row,
                )
            )
        if not at_risk.all():  # A row that was never at risk says nothing.
            weight = at_risk * (1.0 if weight is None else weight)
        return Response(y, weight, np.log(np.where(at_risk, exposure, 1.0)))

    def _exposure(self, exposure: Any, n_rows: int) -> Floats:
        if (loss := self._loss()).link != LOG:
            raise FoldwiseError(
                Message(
                    "glm-exposure-needs-log-link",
                    "An exposure needs a loss with a log link, which the {loss} loss lacks.",
                    loss=loss.name,
                )
            )
        exposure = np.full(n_rows, exposure) if np.isscalar(exposure) else exposure
        exposure = checked_column("exposure", exposure, n_rows, np.float64)
        for row in np.flatnonzero(exposure < 0)[:1]:
            raise FoldwiseError(
                Message(
                    "glm-negative-exposure",
                    "exposure is {value:g} in row {row}. An exposure must be 0 or more.",
                    value=exposure[row],
                    row=row,
                )
            )
        return np.asarray(exposure)

    def _describe(self, rows: Batch) -> list[Notice]:
        self.uses_exposure_ = rows.response.offset is not None
        return []

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        with suppress(FoldwiseError):  # Bad parameters are reported by `fit`.
            tags.target_tags.positive_only = bool(self._loss().invalid(np.array([-1.0]))[0])
        return tags
