"""Hand weights to a scikit-learn estimator, however it is nested."""

from collections.abc import Mapping, Sequence
from inspect import Parameter, signature
from typing import Any

from sklearn import config_context, get_config
from sklearn.calibration import CalibratedClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from foldwise.core.arrays import Array, Floats
from foldwise.core.messages import Message


def fit_weighted(estimator: Any, X: Any, y: Array, weight: Floats | None) -> None:
    """Where the user has routed the weights, they follow that route. Otherwise they go to the predictor."""
    if weight is None:
        estimator.fit(X, y)
    elif get_config()["enable_metadata_routing"] and _requests_weights(estimator):
        estimator.fit(X, y, sample_weight=weight)
    else:
        with config_context(enable_metadata_routing=False):
            estimator.fit(X, y, **dict.fromkeys(_weight_keywords(estimator), weight))


def number_class_weights(estimator: Any, classes: Sequence[Any]) -> None:
    """Turn the keys of every `class_weight` from the user's labels into the class numbers that y holds."""
    for name, weights in estimator.get_params().items():
        if name.rpartition("__")[2] == "class_weight" and isinstance(weights, Mapping):
            given = {_class_number(label, classes): weight for label, weight in weights.items()}
            estimator.set_params(**{name: {number: given.get(number, 1) for number in range(len(classes))}})


def _class_number(label: Any, classes: Sequence[Any]) -> int:
    for number, known in enumerate(classes):
        if known == label or str(known) == str(label):
            return number
    raise ValueError(
        Message(
            "class-weight-unknown-class",
            "class_weight names {label!r}, which is not one of the classes {classes:list}.",
            label=label,
            classes=list(classes),
        )
    )


def _requests_weights(estimator: Any) -> bool:
    try:
        return bool(get_routing_for_object(estimator).consumes("fit", ["sample_weight"]))
    except NotImplementedError:  # Some estimators, such as AdaBoost, have no routing.
        return False


def _weight_keywords(estimator: Any) -> set[str]:
    """The keywords of `fit` that carry the weights, without metadata routing."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return {f"{name}__{keyword}" for keyword in _weight_keywords(last)}
    inner = getattr(estimator, "regressor", None)
    inner = getattr(estimator, "estimator", None) if inner is None else inner
    if isinstance(estimator, CalibratedClassifierCV) and inner is not None:
        # It passes on its own sample_weight only to an estimator that takes it under that name.
        return {"sample_weight", *_weight_keywords(inner)}
    if has_fit_parameter(estimator, "sample_weight"):
        return {"sample_weight"}
    if any(each.kind is Parameter.VAR_KEYWORD for each in signature(estimator.fit).parameters.values()):
        if inner is not None:  # A search, a selector or a transformed target passes its keywords on.
            return _weight_keywords(inner)
        if hasattr(estimator, "estimators") or hasattr(estimator, "regressor"):  # Votes, stacks and defaults.
            return {"sample_weight"}
    raise TypeError(
        Message(
            "estimator-takes-no-weights",
            "{name} cannot be fitted with weights",
            name=type(estimator).__name__,
        )
    )
