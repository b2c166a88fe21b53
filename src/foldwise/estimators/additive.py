"""Additive models: a curve for each number, an effect for each level, and a few pairs."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from narwhals.dependencies import is_into_dataframe
from pydantic import TypeAdapter
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, validate_data

from foldwise.core.arrays import Floats
from foldwise.core.columns import Column
from foldwise.core.errors import suggestion
from foldwise.core.messages import Message
from foldwise.core.threads import one_blas_thread
from foldwise.core.vectors import aligned
from foldwise.data import Table, open_table
from foldwise.data.variables import Inputs, Values, Variable, variables_of
from foldwise.estimators import parameters
from foldwise.estimators.inputs import as_foldwise_errors, begin_fit, checked_weights
from foldwise.estimators.mixins import LogOddsClassifier, MeanRegressor
from foldwise.learners.additive.fitting import fit_additive
from foldwise.learners.additive.learner import default_pairs
from foldwise.learners.additive.learning import Candidates
from foldwise.learners.additive.terms import AdditiveInputs
from foldwise.learners.directions import Directions
from foldwise.model.format.conversion import restored_term, stored_term
from foldwise.model.format.layout import StoredLinear
from foldwise.model.members import Linear
from foldwise.model.terms.pair import Pair
from foldwise.model.terms.recipe import Recipe
from foldwise.objectives.losses import LogLoss, Loss
from foldwise.objectives.response import Response

_FIT = ("_columns", "_inputs", "_member")
_COLUMNS: TypeAdapter[tuple[Column, ...] | None] = TypeAdapter(tuple[Column, ...] | None)
_INPUTS = TypeAdapter(Inputs)


class AdditiveEstimator(BaseEstimator):  # type: ignore[misc]
    """Subclasses say how to read y, and which loss it takes."""

    pairs: int | str
    random_state: Any
    increasing: Sequence[str | int] | None = None
    decreasing: Sequence[str | int] | None = None
    _columns: tuple[Column, ...] | None

    def _response(self, y: Any, n_rows: int, weight: Floats | None, exposure: Any) -> Response:
        raise NotImplementedError

    def _loss(self) -> Loss:
        raise NotImplementedError

    def _fit(self, X: Any, y: Any, weight: Any, exposure: Any = None) -> Self:
        begin_fit(self, y)
        X, y, weight, exposure = aligned(X=X, y=y, sample_weight=weight, exposure=exposure)
        values = self._values(X, fitting=True)
        response = self._response(y, len(values), checked_weights(weight, len(values)), exposure)
        asked = Candidates(self._loss(), self._most_pairs(), directions=self._directions())
        with one_blas_thread():
            path = fit_additive(
                AdditiveInputs(self._inputs), values, response, asked, parameters.seed(self.random_state)
            )
        self._member = path.member(0)
        terms = self._member.recipe.terms
        pairs = (term.columns(self._inputs) for term in terms if isinstance(term, Pair))
        self.pairs_ = [columns for columns in pairs if len(columns) == 2]
        self.degrees_of_freedom_, self.converged_ = float(path.complexity[0]), bool(path.converged[0])
        if not self.converged_:
            message = Message(
                "additive-not-converged",
                "{name} stopped short of its optimum. Look for a column that gives y away.",
                name=type(self).__name__,
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return self

    def _most_pairs(self) -> int:
        if isinstance(self.pairs, str) and self.pairs == "auto":
            return default_pairs(self._loss())
        remedy = Message("give-pairs", 'Give "auto", or a whole number of 0 or more.')
        parameters.require(
            parameters.is_whole(self.pairs) and int(self.pairs) >= 0, "pairs", self.pairs, remedy
        )
        return int(self.pairs)

    def _directions(self) -> Directions:
        names = [column.name for column in self._columns] if self._columns else list(self._inputs.places)

        def found(column: Any) -> str:
            if parameters.is_whole(column) and 0 <= column < len(names):
                return names[int(column)]
            parameters.require(
                column in names, "increasing, decreasing", column, suggestion(str(column), names)
            )
            return str(column)

        def listed(columns: Any) -> frozenset[str]:
            return frozenset(map(found, () if columns is None else np.array(columns, object, ndmin=1)))

        directions = Directions(listed(self.increasing), listed(self.decreasing))
        directions.check(self._inputs, self._loss().outputs)
        return directions

    def _scores(self, X: Any) -> Floats:
        check_is_fitted(self, "pairs_")
        scores = self._member.scores(self._values(X, fitting=False))
        return scores if is_classifier(self) else scores[:, 0]

    def _values(self, X: Any, fitting: bool) -> Values:
        """A table is typed as `fit` types it. An array holds numbers, with NaN for a gap."""
        if fitting:
            self._columns = None
        if not (is_into_dataframe(X) if fitting else self._columns is not None):
            with as_foldwise_errors("X"):
                X = validate_data(self, X, reset=fitting, dtype=np.float64, ensure_all_finite="allow-nan")
            if fitting:
                self._inputs = Inputs(tuple(Variable(f"x{at}") for at in range(X.shape[1])), ())
            return Values(X, np.empty((len(X), 0), np.int32))
        with as_foldwise_errors("X"):
            validate_data(self, X, reset=fitting, skip_check_array=True)
        if not is_into_dataframe(X):
            X = dict(zip((column.name for column in self._columns or ()), np.asarray(X).T, strict=True))
        table = open_table(X, like=self._columns or ())
        if fitting:
            self._learn_columns(table)
        return self._inputs.values(table.frame())

    def _learn_columns(self, table: Table) -> None:
        frame, numbers, categories, columns = table.frame(), [], [], []
        for column in table.columns.values():
            own_numbers, own_categories = variables_of(column)
            numbers += own_numbers
            categories += own_categories
            if column.kind == "category":
                column = replace(column, levels=tuple(frame[column.name].drop_nulls().unique().sort()))
            columns.append(column)
        levelled = (replace(each, levels=tuple(each.series(frame).unique().sort())) for each in categories)
        self._columns, self._inputs = tuple(columns), Inputs(tuple(numbers), tuple(levelled))

    def __getstate__(self) -> dict[str, Any]:
        """The fit is kept as plain data, so that a saved file names no private class."""
        state = {name: value for name, value in super().__getstate__().items() if name not in _FIT}
        if "pairs_" in state:
            member = self._member
            terms = tuple(map(stored_term, member.recipe.terms))
            stored = StoredLinear(terms=terms, coef=member.coef, intercept=member.intercept)
            state["_member"] = stored.model_dump(mode="json")
            state["_inputs"] = _INPUTS.dump_python(self._inputs, mode="json")
            state["_columns"] = _COLUMNS.dump_python(self._columns, mode="json")
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "pairs_" in state:
            self._columns = _COLUMNS.validate_python(state["_columns"])
            self._inputs = _INPUTS.validate_python(state["_inputs"])
            member = StoredLinear.model_validate(state["_member"])
            recipe = Recipe(tuple(restored_term(term, self._inputs) for term in member.terms))
            self._member = Linear(recipe, member.coef, member.intercept)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class AdditiveRegressor(MeanRegressor, AdditiveEstimator):
    """A curve for each number, an effect for each level, and at most `pairs` surfaces over two columns.

    Every penalty is set from the data. X is an array, or a table that may hold categories, dates and gaps.
    `loss` is "squared", or one with a log link: "poisson", "gamma", or "tweedie" with its `power`.
    `exposure` is the name or position of a column of X that holds the exposure, and is then no input.
    `increasing` and `decreasing` list the names or positions of inputs with which the prediction never falls,
    or never rises.
    After fitting, `pairs_` names the pairs, and `degrees_of_freedom_` is the effective number of parameters.
    """

    def __init__(
        self,
        loss: str = "squared",
        pairs: int | str = "auto",
        power: float = 1.5,
        *,
        exposure: str | int | None = None,
        increasing: Sequence[str | int] | None = None,
        decreasing: Sequence[str | int] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.loss = loss
        self.pairs = pairs
        self.power = power
        self.exposure = exposure
        self.increasing = increasing
        self.decreasing = decreasing
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None) -> Self:
        """A `sample_weight` of 3 counts as three rows. `exposure` is the time or size at risk."""
        X, exposure = self._split_exposure(X, exposure, fitting=True)
        self._fit(X, y, sample_weight, exposure)
        self.uses_exposure_ = exposure is not None
        return self


class AdditiveClassifier(LogOddsClassifier, AdditiveEstimator):
    """As `AdditiveRegressor`, for the log-odds of two classes or the logits of more."""

    def __init__(
        self,
        pairs: int | str = "auto",
        *,
        increasing: Sequence[str | int] | None = None,
        decreasing: Sequence[str | int] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.pairs = pairs
        self.increasing = increasing
        self.decreasing = decreasing
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A `sample_weight` of 3 counts as three copies of the row."""
        return self._fit(X, y, sample_weight)

    def _loss(self) -> Loss:
        return LogLoss(len(self.classes_))
