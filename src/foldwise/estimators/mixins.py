"""How estimators read their targets, and how their scores become predictions."""

from contextlib import suppress
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_into_dataframe
from scipy.sparse import issparse
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_array

from foldwise.core.arrays import Array, Floats, weight_sums
from foldwise.core.errors import FoldwiseError, suggestion, user_error
from foldwise.core.messages import Message
from foldwise.core.vectors import aligned
from foldwise.estimators import parameters
from foldwise.estimators.inputs import (
    as_foldwise_errors,
    checked_column,
    checked_target,
    checked_weights,
    coded,
)
from foldwise.metrics.definitions import decide, metric_named
from foldwise.objectives.links import LOG, log_probabilities
from foldwise.objectives.losses import NumberLoss, loss_named
from foldwise.objectives.response import Response


class MeanRegressor(RegressorMixin):  # type: ignore[misc]
    """Predicts a mean through the link of a named loss."""

    loss: str
    power: float
    # The column of X that holds the exposure. The default serves estimators saved in format 2.
    exposure: str | int | None = None
    uses_exposure_: bool

    def predict(self, X: Any, exposure: Any = None) -> Floats:
        """(rows,) the expected values. A model that was fitted with an exposure needs one.

        An `exposure` that is given here takes the place of the one in X, so 1 gives the rates.
        """
        X, exposure = self._split_exposure(X, exposure)
        return self._means(*aligned(X=X, exposure=exposure))

    def _means(self, X: Any, exposure: Any) -> Floats:
        means = self._loss().link.mean(self._scores(X))
        if exposure is not None:
            return means * self._exposure(exposure, len(means))
        if self.uses_exposure_:
            raise user_error(
                "glm-needs-exposure",
                "This {name} was fitted with an exposure, so it needs one for these rows too. "
                "Pass exposure=, or exposure=1 for the rate. For scikit-learn's scorers, put the "
                "exposure in X, and name its column in {name}(exposure=...).",
                name=type(self).__name__,
            )
        return means

    def score(self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None) -> float:
        """D2: the share of the deviance that is explained, beside a constant that keeps the exposure."""
        X, exposure = self._split_exposure(X, exposure)
        X, y, weight, exposure = aligned(X=X, y=y, sample_weight=sample_weight, exposure=exposure)
        predicted, loss = self._means(X, exposure), self._loss()
        response = self._checked_response(
            y, len(predicted), checked_weights(weight, len(predicted)), exposure
        )
        constant = loss.constant_for(response)
        baseline = loss.link.mean(response.with_offset(np.tile(constant, len(response))))
        counted, d2 = response.weights > 0, metric_named("d2", loss)
        both = np.column_stack([predicted, baseline])[counted, :, None]
        return float(d2.from_loss(*d2.loss(response.y[counted], both, response.weights[counted])))

    def _split_exposure(self, X: Any, given: Any, *, fitting: bool = False) -> tuple[Any, Any]:
        """X without its exposure column, and the exposure."""
        if isinstance(given, str):
            raise user_error(
                "exposure-name-in-call",
                "To take the exposure from the column {column!r} of X, write {name}(exposure={column!r}).",
                column=given,
                name=type(self).__name__,
            )
        if self.exposure is None:
            return X, given
        if fitting and given is not None:
            raise user_error(
                "exposure-given-twice",
                "exposure={column!r} already names a column of X as the exposure. Pass none to fit.",
                column=self.exposure,
            )
        X, own = _take_column(X, self.exposure)
        return X, own if given is None else given

    def _loss(self) -> NumberLoss:
        return loss_named(self.loss, power=self.power)

    def _response(self, y: Any, n_rows: int, weight: Floats | None, exposure: Any) -> Response:
        response = self._checked_response(y, n_rows, weight, exposure)
        if self._loss().link == LOG and not response.weights @ response.y > 0:
            raise user_error(
                "glm-all-zero",
                "Every y is 0, so under a log link there is no finite optimum. Give rows with y above 0.",
            )
        return response

    def _checked_response(self, y: Any, n_rows: int, weight: Floats | None, exposure: Any) -> Response:
        y, loss = checked_target(y, n_rows), self._loss()
        for row in np.flatnonzero(loss.invalid(y))[:1]:
            raise user_error(
                "glm-invalid-target",
                "y is {value:g} in row {row}. {requirement}",
                value=y[row],
                row=row,
                requirement=loss.requirement(),
            )
        if exposure is None:
            return Response(y, weight)
        exposure = self._exposure(exposure, n_rows)
        at_risk = exposure > 0
        for row in np.flatnonzero(~at_risk & (y > 0))[:1]:
            raise user_error(
                "glm-count-without-exposure",
                "y is {value:g} in row {row}, where the exposure is 0. Correct one of them, or drop the row.",
                value=y[row],
                row=row,
            )
        if not at_risk.all():  # A row that was never at risk says nothing.
            weight = at_risk * (1.0 if weight is None else weight)
        return Response(y, weight, np.log(np.where(at_risk, exposure, 1.0)))

    def _exposure(self, exposure: Any, n_rows: int) -> Floats:
        if (loss := self._loss()).link != LOG:
            raise user_error(
                "glm-exposure-needs-log-link",
                "An exposure needs a loss with a log link, which the {loss} loss lacks.",
                loss=loss.name,
            )
        exposure = np.full(n_rows, exposure) if np.isscalar(exposure) else exposure
        exposure = checked_column("exposure", exposure, n_rows, np.float64)
        for row in np.flatnonzero(exposure < 0)[:1]:
            raise user_error(
                "glm-negative-exposure",
                "exposure is {value:g} in row {row}. An exposure must be 0 or more.",
                value=exposure[row],
                row=row,
            )
        return np.asarray(exposure)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        with suppress(FoldwiseError):  # Bad parameters are reported by `fit`.
            tags.target_tags.positive_only = bool(self._loss().invalid(np.array([-1.0]))[0])
        return tags


def _take_column(X: Any, column: Any) -> tuple[Any, Array]:
    """The other columns of X, and the one with this name or position."""
    with as_foldwise_errors("X"):
        if is_table := is_into_dataframe(X):
            X = nw.from_native(X, eager_only=True)
        else:
            X = check_array(X, accept_sparse=("csr", "csc"), dtype=None, ensure_all_finite=False)
    names, positions = X.columns if is_table else [], range(X.shape[1])
    at = names.index(column) if isinstance(column, str) and column in names else column
    if isinstance(column, str) and is_table:
        remedy = suggestion(column, map(str, names))
    else:
        remedy = Message(
            "give-exposure-column",
            "Give the name of a column of X, or a position from 0 to {last}.",
            last=X.shape[1] - 1,
        )
    parameters.require(parameters.is_whole(at) and at in positions, "exposure", column, remedy)
    others, taken = X[:, [each for each in positions if each != at]], X[:, [int(at)]]
    if is_table:
        return others.to_native(), taken.to_numpy()[:, 0]
    return others, (taken.toarray() if issparse(taken) else taken)[:, 0]


class ScoreClassifier(ClassifierMixin):  # type: ignore[misc]
    """Predicts the class that scores highest."""

    # The default of estimators that have no such parameter.
    class_weight: Any = None

    def _response(self, y: Any, n_rows: int, weight: Floats | None, exposure: None) -> Response:
        labels = checked_column("y", y, n_rows)
        self.classes_, codes = coded("y", labels)
        if labels.dtype.kind == "f" and (fractions := labels[labels % 1 != 0]).size:
            raise user_error(
                "classifier-continuous-y",
                "Unknown label type: y is continuous, with values such as {value:g}. "
                "Give class labels, or predict numbers with Ridge or Lasso.",
                value=fractions[0],
            )
        if self.class_weight is not None:
            factors = parameters.class_weights(self.class_weight, self.classes_, weight_sums(codes, weight))
            weight = factors[codes] * (1.0 if weight is None else weight)
        present = self.classes_[np.bincount(codes, weight) > 0]
        if len(present) < 2:
            raise user_error(
                "classifier-one-class",
                "y has only one class, {classes:list}. Give rows of at least 2 classes.",
                classes=present.tolist(),
            )
        return Response(codes, weight)

    def decision_function(self, X: Any) -> Floats:
        """(rows,) scores for `classes_[1]` where there are two classes, and otherwise (rows, classes)."""
        scores = self._scores(X)
        return np.asarray(scores[:, 0] if scores.shape[1] == 1 else scores)

    def predict(self, X: Any) -> Array:
        """(rows,) the predicted classes."""
        decided = decide(self._scores(X))
        return np.asarray(self.classes_[decided])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy on these rows."""
        return float(super().score(*aligned(X=X, y=y, sample_weight=sample_weight)))


class LogOddsClassifier(ScoreClassifier):
    """Its scores are log-odds, or one logit for each class."""

    def predict_log_proba(self, X: Any) -> Floats:
        """(rows, classes) in the order of `classes_`."""
        return log_probabilities(self._scores(X))

    def predict_proba(self, X: Any) -> Floats:
        """(rows, classes) in the order of `classes_`."""
        return np.exp(self.predict_log_proba(X))
