"""scikit-learn estimators as families: the user's candidates, two built in, and the boosting yardstick."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from foldwise.core.arrays import Floats
from foldwise.core.errors import FoldwiseError
from foldwise.core.labels import Task
from foldwise.workflow.plan import Candidate
from foldwise.workflow.search.families import ForeignFamily

YARDSTICK_TREES, YARDSTICK_LEAVES, YARDSTICK_TERMS = 100, 12, 60


def _boosting(task: Task, n_rows: int, **settings: Any) -> Any:
    kind = HistGradientBoostingRegressor if task == "regression" else HistGradientBoostingClassifier
    # Early stopping would hold out random rows, whatever their groups and times.
    return kind(early_stopping=False, min_samples_leaf=int(np.clip(n_rows // 15, 2, 20)), **settings)


def built_in(name: str, task: Task, n_rows: int) -> Candidate:
    if name == "boosting":
        grid = [
            {"max_leaf_nodes": [leaves], "max_iter": [trees]}
            for leaves, trees in ((4, 50), (8, 100), (31, 100))
        ]
        return Candidate(
            _boosting(task, n_rows), grid, name, lambda at: at["max_leaf_nodes"] * at["max_iter"]
        )
    if task == "regression":
        scaled = TransformedTargetRegressor(SVR(), transformer=StandardScaler())
        return Candidate(scaled, {"regressor__C": [0.1, 1.0, 10.0, 100.0]}, name, "regressor__C")
    return Candidate(SVC(decision_function_shape="ovr"), {"C": [0.1, 1.0, 10.0, 100.0]}, name, "C")


def yardstick(task: Task, n_rows: int, n_terms: int, seed: int) -> ForeignFamily:
    trees = YARDSTICK_TREES // (3 if task == "multiclass" else 1)
    rate = 0.1 * YARDSTICK_TREES / trees / (1.5 if task == "multiclass" else 1)
    estimator = _boosting(
        task,
        n_rows,
        max_iter=trees,
        learning_rate=rate,
        max_leaf_nodes=YARDSTICK_LEAVES,
        max_bins=63,
        l2_regularization=1.0,
    )
    if n_terms > YARDSTICK_TERMS:
        estimator = make_pipeline(
            SelectKBest(f_regression if task == "regression" else f_classif, k=YARDSTICK_TERMS), estimator
        )
    return foreign_family(Candidate(estimator, name="boosting"), task, seed, ())


def foreign_family(candidate: Candidate, task: Task, seed: int, taken: Sequence[str]) -> ForeignFamily:
    try:
        estimator = clone(candidate.estimator)
        grids = [candidate.grid] if isinstance(candidate.grid, Mapping) else candidate.grid
        lists = [
            {key: values if isinstance(values, str) else list(values) for key, values in grid.items()}
            for grid in grids
        ]
        settings = tuple(ParameterGrid(lists or [{}]))
        wrong_kind = is_classifier(estimator) if task == "regression" else is_regressor(estimator)
    except (TypeError, ValueError, AttributeError) as error:
        raise FoldwiseError(
            f"A Candidate needs a scikit-learn estimator and a grid of parameter -> list of values: {error}"
        ) from error
    is_pipeline = isinstance(estimator, Pipeline)
    stem = candidate.name or type(estimator[-1] if is_pipeline else estimator).__name__
    name = next(
        each for n in range(1, len(taken) + 2) if (each := stem if n == 1 else f"{stem}-{n}") not in taken
    )
    if wrong_kind:
        raise FoldwiseError(f"The candidate {name!r} does not suit a {task} target. Swap it, or set task=.")
    unseeded = [
        key for key, value in estimator.get_params().items() if key.endswith("random_state") and value is None
    ]
    estimator.set_params(**dict.fromkeys(unseeded, seed))
    raw = (
        is_pipeline and isinstance(estimator[0], ColumnTransformer)
        if candidate.raw is None
        else candidate.raw
    )
    return ForeignFamily(name, estimator, settings, _order(candidate, settings, name), raw)


def _order(candidate: Candidate, settings: Sequence[Mapping[str, Any]], name: str) -> Floats | None:
    stated = candidate.complexity
    if stated is None:
        return None
    if callable(stated):
        return np.array([float(stated(setting)) for setting in settings])
    key = stated.removeprefix("-")
    try:
        # None means "no limit" for parameters such as max_depth.
        values = np.array([np.inf if setting[key] is None else float(setting[key]) for setting in settings])
    except (KeyError, TypeError, ValueError):
        raise FoldwiseError(
            f"The complexity of {name!r} is {stated!r}, which is not a numeric parameter of its grid. "
            "Name one, or give a function of the settings."
        ) from None
    return values if key == stated else -values
