"""The fitted predictors inside a model: linear ones, and scikit-learn estimators."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import Field
from threadpoolctl import threadpool_limits

from foldwise.core.arrays import Floats
from foldwise.core.errors import FoldwiseError
from foldwise.features.recipe import Recipe
from foldwise.features.variables import Inputs, Values
from foldwise.objectives.links import probabilities, scores_from_probabilities

# Rows are scored in pieces, since terms can far outnumber columns.
PIECE_ROWS = 10_000


@dataclass(frozen=True)
class Linear:
    """coef: (outputs, terms). intercept: (outputs,)."""

    recipe: Recipe
    coef: tuple[tuple[float, ...], ...]
    intercept: tuple[float, ...]

    def scores(self, values: Values) -> Floats:
        # Not a matrix product, whose rounding depends on how many rows come together.
        scores = np.tile(self.intercept, (len(values), 1))
        for term, weights in zip(self.recipe.matrix(values).T, np.array(self.coef).T, strict=True):
            scores += term[:, None] * weights
        return scores


@dataclass(frozen=True)
class Feed:
    """What an estimator is given: the recipe's terms over `scale`, or with no recipe the typed columns."""

    recipe: Recipe | None
    scale: tuple[float, ...] = ()
    inputs: Inputs | None = None

    def __call__(self, values: Values) -> Any:
        if self.recipe is not None:
            return self.recipe.matrix(values) / self.scale
        assert self.inputs is not None
        columns: dict[str, Any] = {
            variable.name: numbers
            for variable, numbers in zip(self.inputs.numbers, values.numbers.T, strict=True)
        }
        for variable, codes in zip(self.inputs.categories, values.codes.T, strict=True):
            # An UNKNOWN code indexes the last entry.
            levels = [np.nan if level is None else level for level in variable.levels or ()]
            columns[variable.name] = np.array([*levels, "(unseen)"], object)[codes]
        try:
            import pandas as pd
        except ImportError:
            return pl.DataFrame({name: column.tolist() for name, column in columns.items()}, strict=False)
        return pd.DataFrame(columns)


@dataclass(frozen=True)
class Foreign:
    """A fitted scikit-learn estimator. `slope` and `shift` turn its margins, if any, into log-odds."""

    feed: Feed
    n_classes: int
    # Stored apart from the JSON, in scikit-learn's own form.
    estimator: Annotated[Any, Field(exclude=True)] = None
    slope: float = 1.0
    shift: tuple[float, ...] = (0.0,)

    def scores(self, values: Values) -> Floats:
        try:
            # Boosting's threads meet after every tree, which takes seconds when the cores are shared.
            with threadpool_limits(1, user_api="openmp"):
                scores = estimator_scores(self.estimator, self.feed(values), self.n_classes)
        except ValueError as error:
            raise FoldwiseError(
                f"The model's {type(self.estimator).__name__} refused the rows: {error}. "
                "Mend them, or fit an estimator that accepts such values."
            ) from error
        return np.asarray(self.slope * scores + self.shift)


def gives_margins(estimator: Any, n_classes: int) -> bool:
    return n_classes > 0 and not hasattr(estimator, "predict_proba")


def estimator_scores(estimator: Any, X: Any, n_classes: int) -> Floats:
    """(rows, outputs) from an estimator fitted to class numbers, though perhaps not to all of them."""
    if not n_classes:
        return np.asarray(estimator.predict(X), float).reshape(-1, 1)
    known = np.asarray(estimator.classes_, int)
    if not gives_margins(estimator, n_classes):
        probability = np.zeros((len(X), n_classes))
        probability[:, known] = estimator.predict_proba(X)
        return scores_from_probabilities(probability)
    if hasattr(estimator, "decision_function"):
        margins = np.asarray(estimator.decision_function(X), float)
    else:
        margins = (np.asarray(estimator.predict(X))[:, None] == known).astype(float)
    margins = np.column_stack([-margins, margins]) / 2 if margins.ndim == 1 else margins
    scores = np.tile(margins.min(axis=1, keepdims=True) - 1, n_classes)
    scores[:, known] = margins
    return np.asarray(scores[:, 1:] - scores[:, :1] if n_classes == 2 else scores)


@dataclass(frozen=True)
class Predictor:
    """One member, or the fold models of an ensemble. Of two classes, a score above `cut` is positive."""

    members: tuple[Linear | Foreign, ...]
    for_classes: bool
    cut: float = 0.0

    @property
    def threshold(self) -> float:
        return float(probabilities(np.array([[self.cut]]))[0, 1])

    def scores(self, values: Values) -> Floats:
        """(rows, outputs): the members' mean prediction, or the scores of their mean probabilities."""
        pieces = (values.take(slice(at, at + PIECE_ROWS)) for at in range(0, max(len(values), 1), PIECE_ROWS))
        return np.concatenate([self._averaged(piece) for piece in pieces])

    def _averaged(self, values: Values) -> Floats:
        scores = [member.scores(values) for member in self.members]
        if len(scores) == 1:
            return scores[0]
        if self.for_classes:
            return scores_from_probabilities(np.mean([probabilities(each) for each in scores], axis=0))
        return np.asarray(np.mean(scores, axis=0))
