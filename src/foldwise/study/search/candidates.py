"""A `Candidate`, checked and made into a learner. Only runs that need scikit-learn import this."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import ParameterGrid
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from foldwise.core.arrays import Floats
from foldwise.core.errors import user_error
from foldwise.learners.foreign.learner import ForeignLearner
from foldwise.model.outcomes import Outcome
from foldwise.study.plan import Candidate


def foreign_learner(candidate: Candidate, name: str, outcome: Outcome, seed: int) -> ForeignLearner:
    estimator, settings = _checked(candidate, name, outcome)
    parameters = estimator.get_params()
    unseeded = [key for key in parameters if key.endswith("random_state") and parameters[key] is None]
    estimator.set_params(**dict.fromkeys(unseeded, seed))
    return ForeignLearner(
        name, estimator, settings, _order(candidate, settings, name), candidate.is_raw, seed
    )


def kernel_svm(outcome: Outcome) -> Candidate:
    strengths = [0.1, 1.0, 10.0, 100.0]
    if outcome.classes:
        return Candidate(SVC(decision_function_shape="ovr"), {"C": strengths}, complexity="C")
    scaled = TransformedTargetRegressor(SVR(), transformer=StandardScaler())
    return Candidate(scaled, {"regressor__C": strengths}, complexity="regressor__C")


def _checked(candidate: Candidate, name: str, outcome: Outcome) -> tuple[Any, tuple[Mapping[str, Any], ...]]:
    """A copy of the estimator, and its settings."""
    try:
        estimator = clone(candidate.estimator)
        grids = [candidate.grid] if isinstance(candidate.grid, Mapping) else candidate.grid
        lists = [
            {key: values if isinstance(values, str) else list(values) for key, values in grid.items()}
            for grid in grids
        ]
        settings = tuple(ParameterGrid(lists or [{}]))
        is_wrong_kind = is_regressor(estimator) if outcome.classes else is_classifier(estimator)
    except (TypeError, ValueError, AttributeError) as error:
        raise user_error(
            "candidate-malformed",
            "A Candidate needs a scikit-learn estimator and a grid of parameter -> list of values: {error}",
            error=str(error),
        ) from error
    if is_wrong_kind:
        raise user_error(
            "candidate-of-wrong-kind",
            "The candidate {name!r} does not suit a {task} target. Swap it, or set task=.",
            name=name,
            task=outcome.task,
        )
    return estimator, settings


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
        raise user_error(
            "candidate-complexity",
            "The complexity of {name!r} is {stated!r}, which is not a numeric parameter of its grid. "
            "Name one, or give a function of the settings.",
            name=name,
            stated=stated,
        ) from None
    return values if key == stated else -values
