"""The scikit-learn estimators that can be asked for by name, and the boosting yardstick."""

from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from foldwise.model.target import Target
from foldwise.objectives.links import LOG
from foldwise.objectives.loss import Loss
from foldwise.workflow.plan import Candidate

YARDSTICK_TREES, YARDSTICK_LEAVES, YARDSTICK_TERMS = 100, 12, 60


def boosting(target: Target, loss: Loss, n_rows: int) -> Candidate:
    sizes = ((4, 50), (8, 100), (31, 100))
    grid = [{"max_leaf_nodes": [leaves], "max_iter": [trees]} for leaves, trees in sizes]
    return Candidate(
        _trees(target, loss, n_rows), grid, complexity=lambda at: at["max_leaf_nodes"] * at["max_iter"]
    )


def kernel_svm(target: Target) -> Candidate:
    strengths = [0.1, 1.0, 10.0, 100.0]
    if target.classes:
        return Candidate(SVC(decision_function_shape="ovr"), {"C": strengths}, complexity="C")
    scaled = TransformedTargetRegressor(SVR(), transformer=StandardScaler())
    return Candidate(scaled, {"regressor__C": strengths}, complexity="regressor__C")


def yardstick(target: Target, loss: Loss, n_rows: int, n_terms: int) -> Candidate:
    trees = YARDSTICK_TREES // (3 if loss.outputs > 1 else 1)
    estimator = _trees(
        target,
        loss,
        n_rows,
        max_iter=trees,
        learning_rate=0.1 * YARDSTICK_TREES / trees / (1.5 if loss.outputs > 1 else 1),
        max_leaf_nodes=YARDSTICK_LEAVES,
        max_bins=63,
        l2_regularization=1.0,
    )
    if n_terms > YARDSTICK_TERMS:
        screen = SelectKBest(f_classif if target.classes else f_regression, k=YARDSTICK_TERMS)
        estimator = make_pipeline(screen, estimator)
    return Candidate(estimator)


def _trees(target: Target, loss: Loss, n_rows: int, **settings: Any) -> Any:
    # Early stopping would hold out random rows, whatever their groups and times.
    settings |= {"early_stopping": False, "min_samples_leaf": int(np.clip(n_rows // 15, 2, 20))}
    if target.classes:
        return HistGradientBoostingClassifier(**settings)
    # Poisson's is the one loss of scikit-learn's with a log link that takes any target of 0 or more.
    return HistGradientBoostingRegressor(loss="poisson" if loss.link == LOG else "squared_error", **settings)
