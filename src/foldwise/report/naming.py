"""What candidates, metrics and baselines are called."""

import re

from foldwise.assess.results import Tried
from foldwise.core.errors import plural
from foldwise.metrics.definitions import METRICS
from foldwise.report.words import brief, shorten

_MODELS = {
    "baseline": "a constant",
    "ols": "least squares",
    "elasticnet": "elastic net",
    "logistic-l1": "L1 logistic",
    "logistic-l2": "L2 logistic",
    "svm": "linear SVM",
    "svm-rbf": "RBF-kernel SVM",
    "boosting": "gradient boosting",
}


def model_name(tried: Tried) -> str:
    """As in "lasso, degree 2"."""
    degree = f", degree {tried.degree}" if tried.degree > 1 else ""
    return (
        _MODELS.get(tried.model, tried.model) + degree + (" with roots" if tried.params.get("roots") else "")
    )


def settings(tried: Tried) -> str:
    return ", ".join(
        f"{name} {_value(value)}"
        for name, value in tried.params.items()
        if name not in ("roots", "pools_rare")
    )


def details(tried: Tried) -> str:
    """As in "alpha 0.01; 14 terms"."""
    terms = plural(tried.terms, "term") if tried.terms is not None and tried.model != "baseline" else ""
    return "; ".join(filter(None, [shorten(settings(tried), 60), terms]))


def _value(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    # A share just short of 1, as l1_ratio can be, is not the same model as 1.
    return brief(value, 6 if 0.999 < value < 1 else 3)


def model_in_full(tried: Tried) -> str:
    """As in "lasso, degree 2 (alpha 0.01; 14 terms)"."""
    return shorten(model_name(tried), 50) + (f" ({inside})" if (inside := details(tried)) else "")


def metric_label(name: str) -> str:
    """For any entry of a scorecard, and for the losses of the diagnosis."""
    if name in METRICS:
        return METRICS[name].label
    return name.capitalize() if re.fullmatch(r"f\d.*", name) else name.replace("-", " ")


def constant_name(metric: str, n_classes: int) -> str:
    """The constant prediction that scores best on that metric, to follow "for"."""
    if not n_classes:
        return "always predicting the " + ("median" if metric == "mae" else "mean")
    if metric in ("log-loss", "brier"):
        return "predicting the class shares"
    if metric in ("auc", "average-precision"):
        return "a constant"
    return (
        "flagging everyone"
        if n_classes == 2 and metric != "accuracy"
        else "always naming the commonest class"
    )
