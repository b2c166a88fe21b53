"""Logistic regression and the linear support vector machine."""

from dataclasses import replace
from typing import Any

import numpy as np

from foldwise.estimators import parameters
from foldwise.estimators.base import PathEstimator
from foldwise.estimators.mixins import LogOddsClassifier, ScoreClassifier
from foldwise.estimators.parameters import with_spelling_hints
from foldwise.learners.linear.problem import Batch, Path
from foldwise.learners.razor import Rule
from foldwise.objectives.losses import ClassLoss

# A row whose score is this near to the margin lies on it.
ON_MARGIN = 1e-6


class PathClassifier(ScoreClassifier, PathEstimator):
    def _fitted_objective(self) -> Path:
        path = self.objective()
        assert isinstance(path.loss, ClassLoss)
        return replace(path, loss=replace(path.loss, n_classes=len(self.classes_)))


class Logistic(LogOddsClassifier, PathClassifier):
    """Minimises C sum(log-loss) + r |w|_1 + (1-r)/2 |w|^2, with r = `l1_ratio`; multinomial above 2 classes.

    `C` is "auto" or a sequence, to choose by cross-validation, or a number, for one fit. `inf` is no penalty.
    """

    _default_scoring = "log-loss"

    @with_spelling_hints
    def __init__(
        self,
        C: Any = "auto",
        l1_ratio: float = 0.0,
        *,
        penalty_weights: Any = None,
        class_weight: Any = None,
        cv: Any = 10,
        rule: Rule = "min",
        scoring: str | None = None,
        standardize: bool = True,
        fit_intercept: bool = True,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.l1_ratio = l1_ratio
        self.penalty_weights = penalty_weights
        self.class_weight = class_weight
        self._share(cv, rule, scoring, standardize, fit_intercept, random_state, n_jobs)

    def objective(self) -> Path:
        return Path.logistic(l1_ratio=parameters.share("l1_ratio", self.l1_ratio))


class SVM(PathClassifier):
    """Minimises |w|^2/2 + C sum(hinge); one-vs-rest above two classes.

    `C` is "auto" or a sequence, to choose by cross-validation, or a number, for one fit. `support_` numbers
    the rows on or inside a margin, `support_vectors_` holds them, and `margin_` is the distance from the
    boundary to either edge of the margin, 1 / |coef_|.
    """

    _default_scoring = "accuracy"

    @with_spelling_hints
    def __init__(
        self,
        C: Any = "auto",
        *,
        class_weight: Any = None,
        cv: Any = 10,
        rule: Rule = "min",
        scoring: str | None = None,
        standardize: bool = True,
        fit_intercept: bool = True,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.class_weight = class_weight
        self._share(cv, rule, scoring, standardize, fit_intercept, random_state, n_jobs)

    def objective(self) -> Path:
        return Path.svm()

    def _describe(self, rows: Batch) -> None:
        sides = np.where(rows.y[:, None] == np.arange(len(self.classes_))[-len(self.coef_) :], 1.0, -1.0)
        supports = (sides * (rows.X @ self.coef_.T + self.intercept_) <= 1 + ON_MARGIN).any(axis=1)
        self.support_ = np.flatnonzero(supports if rows.weight is None else supports & (rows.weight > 0))
        self.support_vectors_ = rows.X[self.support_]
        with np.errstate(divide="ignore"):
            margins = 1 / np.linalg.norm(self.coef_, axis=1)
        self.margin_ = float(margins[0]) if len(margins) == 1 else margins
