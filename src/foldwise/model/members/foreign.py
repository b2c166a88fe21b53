"""A member that is a scikit-learn estimator."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from foldwise.core.arrays import Floats
from foldwise.core.errors import user_error
from foldwise.data.variables import Inputs, Values
from foldwise.model.terms.recipe import Recipe
from foldwise.objectives.links import scores_from_probabilities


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
        for variable, texts in zip(self.inputs.texts, values.texts, strict=True):
            columns[variable.name] = texts.cells.fill_null("").to_numpy()
        try:
            import pandas as pd
        except ImportError:
            return pl.DataFrame({name: column.tolist() for name, column in columns.items()}, strict=False)
        return pd.DataFrame(columns)


@dataclass(frozen=True)
class Foreign:
    """A fitted scikit-learn estimator. `slope` and `shift` turn its margins, if any, into log-odds.

    logs: it predicts means, and its score is their logarithm.
    """

    feed: Feed
    n_classes: int
    estimator: Any
    slope: float = 1.0
    shift: tuple[float, ...] = (0.0,)
    logs: bool = False

    def columns(self, inputs: Inputs) -> set[str]:
        """The table's columns that it may read."""
        return set(inputs.places)

    def rescaled(self, slope: float, shift: Floats) -> Self:
        shifted = slope * np.array(self.shift) + shift
        return replace(self, slope=slope * self.slope, shift=tuple(shifted.tolist()))

    def scores(self, values: Values) -> Floats:
        try:
            # Boosting's threads meet after every tree, which takes seconds when the cores are shared.
            with threadpool_limits(1, user_api="openmp"):
                return self.scores_of(self.feed(values))
        except ValueError as error:
            raise user_error(
                "estimator-refused-rows",
                "The model's {estimator} refused the rows: {cause}. "
                "Mend them, or fit an estimator that accepts such values.",
                estimator=type(self.estimator).__name__,
                cause=str(error),
            ) from error

    def scores_of(self, X: Any) -> Floats:
        """From what the feed gives."""
        scores = estimator_scores(self.estimator, X, self.n_classes)
        if self.logs:
            scores = np.log(np.maximum(scores, np.finfo(float).tiny))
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
