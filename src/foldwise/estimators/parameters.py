"""Check an estimator's parameters, and put them in the engines' terms."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np
from joblib import effective_n_jobs

from foldwise.core.arrays import Floats
from foldwise.core.errors import FoldwiseError
from foldwise.metrics.definitions import Metric, metric_named

SCIKIT_LEARN_METRICS = {
    "neg_mean_squared_error": "mse",
    "neg_root_mean_squared_error": "rmse",
    "neg_mean_absolute_error": "mae",
    "neg_log_loss": "log-loss",
    "neg_brier_score": "brier",
    "roc_auc": "auc",
    "roc_auc_ovr": "auc",
}


def require(holds: bool, name: str, value: object, wanted: str) -> None:
    if not holds:
        raise FoldwiseError(f"{name}={value!r} is not valid. Give {wanted}.")


def is_whole(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def number(name: str, value: Any, allowed: Callable[[float], bool], wanted: str) -> float:
    require(isinstance(value, Real) and allowed(float(value)), name, value, wanted)
    return float(value)


def share(name: str, value: Any) -> float:
    return number(name, value, lambda x: 0 <= x <= 1, "a number from 0 to 1")


def flag(name: str, value: object) -> bool:
    require(isinstance(value, bool | np.bool_), name, value, "True or False")
    return bool(value)


def strengths(name: str, value: Any, unpenalised: float | None) -> Floats | None:
    """None for "auto", shape () for a number, or (strengths,). `unpenalised` is the end that is allowed."""
    if isinstance(value, str) and value == "auto":
        return None
    end = "" if unpenalised is None else f" (or {unpenalised:g}, for no penalty)"
    wanted = f'"auto", a finite number above 0{end}, or a sequence of such numbers'
    try:
        given = np.asarray(value)
    except ValueError:  # ragged
        given = np.zeros(0)
    require(given.dtype.kind in "iuf" and given.ndim <= 1 and given.size > 0, name, value, wanted)
    require(bool((((given > 0) & (given < np.inf)) | (given == unpenalised)).all()), name, value, wanted)
    return given.astype(float)


def metric(scoring: Any, n_classes: int) -> Metric:
    require(isinstance(scoring, str), "scoring", scoring, 'the name of a metric, such as "mae" or "auc"')
    # Of two classes, F1 is the positive's alone, which is not what scikit-learn calls a macro mean.
    is_macro = scoring == "f1_macro" and n_classes > 2
    found = metric_named("f1" if is_macro else SCIKIT_LEARN_METRICS.get(scoring, scoring))
    wanted = (
        'a metric for classes, such as "accuracy"' if n_classes else 'a metric for numbers, such as "mse"'
    )
    require(found.for_classes == (n_classes > 0), "scoring", scoring, wanted)
    return found


def jobs(n_jobs: Any) -> int:
    if n_jobs is None:
        return 1
    require(is_whole(n_jobs) and n_jobs != 0, "n_jobs", n_jobs, "a number of threads, or -1 for every core")
    return int(effective_n_jobs(n_jobs))


def seed(random_state: Any) -> int:
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int((random_state or np.random.RandomState()).randint(2**31 - 1))
    valid = is_whole(random_state) and 0 <= random_state < 2**32
    require(valid, "random_state", random_state, "a whole number from 0 to 2**32 - 1, a RandomState or None")
    return int(random_state)
