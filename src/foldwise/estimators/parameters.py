"""Check an estimator's parameters, and answer another library's keyword with the way to say it here."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import wraps
from inspect import signature
from numbers import Integral, Real
from typing import Any, ParamSpec

import numpy as np
from joblib import effective_n_jobs
from narwhals.dependencies import is_pandas_series

from foldwise.core.arrays import Array, Floats
from foldwise.core.errors import suggestion, user_error
from foldwise.core.messages import Message
from foldwise.estimators.inputs import InputTypeError
from foldwise.metrics.definitions import Metric, metric_named, ratio
from foldwise.objectives.losses import Loss, NumberLoss, loss_named

SCIKIT_LEARN_METRICS = {
    "neg_mean_squared_error": "mse",
    "neg_root_mean_squared_error": "rmse",
    "neg_mean_absolute_error": "mae",
    "neg_log_loss": "log-loss",
    "neg_brier_score": "brier",
    "roc_auc": "auc",
    "roc_auc_ovr": "auc",
}
# Other libraries' keywords, each with ours.
SYNONYMS = {
    **dict.fromkeys(["alphas", "lambda_", "lambdas"], "alpha"),
    "Cs": "C",
    **dict.fromkeys(["l1_ratios", "penalty"], "l1_ratio"),
    **dict.fromkeys(["penalty_factor", "P1", "P2"], "penalty_weights"),
    **dict.fromkeys(["normalize", "scale_predictors"], "standardize"),
    **dict.fromkeys(["family", "link"], "loss"),
    **dict.fromkeys(["folds", "nfolds", "n_splits"], "cv"),
    "seed": "random_state",
}
SOLVER_SETTINGS = ("tol", "max_iter", "solver", "warm_start", "precompute", "selection", "dual")

Arguments = ParamSpec("Arguments")


def require(holds: bool, name: str, value: object, remedy: Message) -> None:
    if not holds:
        raise user_error(
            "parameter-invalid",
            "{name}={value!r} is not valid. {remedy}",
            name=name,
            value=value,
            remedy=remedy,
        )


def one_of(choices: Sequence[str]) -> Message:
    return Message("give-one-of", "Give one of {choices:list}.", choices=list(choices))


def is_whole(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def positive(name: str, value: Any) -> float:
    valid = isinstance(value, Real) and 0 < float(value) < np.inf
    require(valid, name, value, Message("give-positive", "Give a number above 0."))
    return float(value)


def share(name: str, value: Any) -> float:
    valid = isinstance(value, Real) and 0 <= float(value) <= 1
    require(valid, name, value, Message("give-share", "Give a number from 0 to 1."))
    return float(value)


def flag(name: str, value: object) -> bool:
    require(isinstance(value, bool | np.bool_), name, value, Message("give-flag", "Give True or False."))
    return bool(value)


def strengths(name: str, value: Any, unpenalised: float | None) -> Floats | None:
    """None for "auto", shape () for a number, or (strengths,). `unpenalised` is the end that is allowed."""
    if isinstance(value, str) and value == "auto":
        return None
    if unpenalised is None:
        remedy = Message(
            "give-strengths", 'Give "auto", a finite number above 0, or a sequence of such numbers.'
        )
    else:
        remedy = Message(
            "give-strengths-or-none",
            'Give "auto", a finite number above 0 (or {end:g}, for no penalty), '
            "or a sequence of such numbers.",
            end=unpenalised,
        )
    given = _numbers(value)
    allowed = ((given > 0) & (given < np.inf)) | (given == unpenalised)
    require(given.ndim <= 1 and given.size > 0 and bool(allowed.all()), name, value, remedy)
    return given


def penalty_weights(value: Any, n_columns: int, names: Array | None) -> Floats | None:
    """(columns,). A pandas series that is indexed by the columns' names is matched to them by name."""
    if value is None:
        return None
    by_name = is_pandas_series(value) and names is not None and set(value.index) == set(names)
    given = _numbers(value.loc[names] if by_name else value, "biuf")
    remedy = Message(
        "give-penalty-weights",
        "Give a finite number of 0 or more for each column; X has {count:column|columns}.",
        count=n_columns,
    )
    require(given.shape == (n_columns,) and _are_weights(given), "penalty_weights", value, remedy)
    return given


def class_weights(value: Any, classes: Array, totals: Floats) -> Floats:
    """(classes,) each class's factor, given the total weight of its rows."""
    if isinstance(value, str) and value == "balanced":
        return np.nan_to_num(ratio(totals.sum() / np.count_nonzero(totals), totals))
    labels = classes.tolist()
    remedy = Message(
        "give-class-weight",
        'Give "balanced", or a dict from classes to weights of 0 or more. The classes are {classes:list}.',
        classes=labels,
    )
    require(isinstance(value, Mapping), "class_weight", value, remedy)
    factors = _numbers([value.get(label, 1.0) for label in labels])
    # Where every class is named, another key may be a class that these rows happen to lack.
    keys_fit = set(value) <= set(labels) or set(labels) <= set(value)
    require(
        keys_fit and factors.shape == totals.shape and _are_weights(factors), "class_weight", value, remedy
    )
    return factors


def metric(scoring: Any, loss: Loss) -> Metric:
    remedy = Message("give-metric-name", 'Give the name of a metric, such as "mae" or "auc".')
    require(isinstance(scoring, str), "scoring", scoring, remedy)
    if named := re.fullmatch(r"neg_mean_(\w+)_deviance", scoring):
        found = metric_named("deviance", loss_named(named[1]))
    else:
        # Of two classes, F1 is the positive's alone, which is not what scikit-learn calls a macro mean.
        is_macro = scoring == "f1_macro" and loss.outputs > 1
        name = "f1" if is_macro else SCIKIT_LEARN_METRICS.get(scoring, scoring)
        found = metric_named(name, loss if isinstance(loss, NumberLoss) else None)
    if isinstance(loss, NumberLoss):
        remedy = Message("give-number-metric", 'Give a metric for numbers, such as "mse".')
    else:
        remedy = Message("give-class-metric", 'Give a metric for classes, such as "accuracy".')
    require(found.for_classes != isinstance(loss, NumberLoss), "scoring", scoring, remedy)
    return found


def jobs(n_jobs: Any) -> int:
    if n_jobs is None:
        return 1
    remedy = Message("give-jobs", "Give a number of threads, or -1 for every core.")
    require(is_whole(n_jobs) and n_jobs != 0, "n_jobs", n_jobs, remedy)
    return int(effective_n_jobs(n_jobs))


def seed(random_state: Any) -> int:
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int((random_state or np.random.RandomState()).randint(2**31 - 1))
    remedy = Message("give-seed", "Give a whole number from 0 to 2**32 - 1, a RandomState or None.")
    require(is_whole(random_state) and 0 <= random_state < 2**32, "random_state", random_state, remedy)
    return int(random_state)


def _numbers(value: Any, kinds: str = "iuf") -> Floats:
    """As an array, which is empty unless the value holds only numbers."""
    try:
        given = np.asarray(value)
    except ValueError:  # The value is ragged.
        return np.zeros(0)
    return given.astype(float) if given.dtype.kind in kinds else np.zeros(0)


def _are_weights(values: Floats) -> bool:
    return bool(((values >= 0) & (values < np.inf)).all())


def with_spelling_hints(init: Callable[Arguments, None]) -> Callable[Arguments, None]:
    """Decorate an estimator's `__init__`, whose signature stays as scikit-learn needs it."""
    known = [name for name in signature(init).parameters if name != "self"]

    @wraps(init)
    def checked(*args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        for name in kwargs:
            if name not in known:
                raise InputTypeError(
                    Message(
                        "no-such-parameter",
                        "{estimator} has no parameter {name!r}. {hint}",
                        estimator=type(args[0]).__name__,
                        name=name,
                        hint=_hint(name, known),
                    )
                )
        init(*args, **kwargs)

    return checked


def _hint(name: str, known: Collection[str]) -> Message:
    strength, ours = "C" if "C" in known else "alpha", SYNONYMS.get(name, name)
    if ours == strength:
        return Message(
            "spelling-strength",
            "Write {ours}=, which takes a number for one fit, or a sequence to cross-validate.",
            ours=ours,
        )
    if ours in ("alpha", "C"):
        return Message(
            "spelling-other-strength",
            "Its penalty is set by {ours}=. "
            "A larger alpha is a stronger penalty, and a larger C a weaker one.",
            ours=strength,
        )
    if ours in known:
        return Message("spelling-synonym", "Its parameter for that is {ours}=.", ours=ours)
    if name in SOLVER_SETTINGS:
        return Message("spelling-solver", "Leave it out: each fit runs until it is certified as optimal.")
    return suggestion(name, known)
