"""What candidates and findings are called."""

from dataclasses import replace

from foldwise.core.messages import Message
from foldwise.objectives.links import IDENTITY
from foldwise.objectives.losses import NUMBER_LOSSES, default_loss
from foldwise.report.results import Finding, Tried
from foldwise.report.words import brief, shorten

# These describe the terms, and are part of the model's name.
_DESIGN_PARAMS = ("roots", "pools_rare")


def model_name(tried: Tried) -> str:
    """As in "lasso, degree 2" or "ridge, poisson loss"."""
    name = _family_and_terms(tried)
    loss = NUMBER_LOSSES.get(tried.loss or "")
    if loss is None or loss.link == IDENTITY or tried.model == "baseline":
        return name
    return Message("model-with-loss", "{model}, {loss} loss", model=name, loss=loss.name)


def _family_and_terms(tried: Tried) -> str:
    """Another library's estimator keeps the name that it was given."""
    if tried.model == "ols" and tried.loss not in (None, default_loss(0).name):
        tried = replace(tried, model="unpenalised")
    if tried.model == "additive":
        if tried.degree > 1:
            return Message("model-name-additive-pairs", "additive model with pairs")
        return Message("model-name-additive", "additive model")
    names = {
        "baseline": Message("model-name-baseline", "a constant"),
        "ols": Message("model-name-ols", "least squares"),
        "unpenalised": Message("model-name-unpenalised", "unpenalised fit"),
        "ridge": Message("model-name-ridge", "ridge"),
        "lasso": Message("model-name-lasso", "lasso"),
        "bridge": Message("model-name-bridge", "bridge"),
        "elasticnet": Message("model-name-elasticnet", "elastic net"),
        "logistic": Message("model-name-logistic", "logistic regression"),
        "logistic-l1": Message("model-name-logistic-l1", "L1 logistic"),
        "logistic-l2": Message("model-name-logistic-l2", "L2 logistic"),
        "svm": Message("model-name-svm", "linear SVM"),
        "svm-rbf": Message("model-name-svm-rbf", "RBF-kernel SVM"),
        "boosting": Message("model-name-boosting", "gradient boosting"),
    }
    name = names.get(tried.model, tried.model)
    if tried.degree > 1:
        name = Message("model-of-degree", "{model}, degree {degree}", model=name, degree=tried.degree)
    if tried.params.get("roots"):
        name = Message("model-with-roots", "{model} with roots", model=name)
    return name


def details(tried: Tried) -> str:
    """As in "alpha 0.01; 14 terms"."""
    settings = ", ".join(
        f"{name} {_value(value)}" for name, value in tried.params.items() if name not in _DESIGN_PARAMS
    )
    return "; ".join(filter(None, [shorten(settings, 60), _terms(tried)]))


def _terms(tried: Tried) -> str:
    if tried.terms is None or tried.model == "baseline":
        return ""
    # A curve has many terms, which its penalty ties together, so their number says little.
    if tried.model == "additive" and tried.complexity is not None:
        return Message("model-freedom", "{n} degrees of freedom", n=brief(tried.complexity, 2))
    return Message("model-terms", "{n:term|terms}", n=tried.terms)


def _value(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    # A share just short of 1, as l1_ratio can be, is not the same model as 1.
    return brief(value, 6 if 0.999 < value < 1 else 3)


def model_in_full(tried: Tried) -> str:
    """As in "lasso, degree 2 (alpha 0.01; 14 terms)"."""
    return shorten(model_name(tried), 50) + (f" ({inside})" if (inside := details(tried)) else "")


def model_in_brief(tried: Tried) -> str:
    """As in "lasso, degree 2 (14 terms)". Settings stand in where the terms are not known."""
    return f"{model_name(tried)} ({terms})" if (terms := _terms(tried)) else model_in_full(tried)


def finding_label(finding: Finding) -> str:
    labels = {
        "leak": Message("label-leak", "Leak"),
        "no-signal": Message("label-no-signal", "No signal"),
        "identifier": Message("label-identifier", "Identifier"),
        "drift": Message("label-drift", "Drift"),
        "not-converged": Message("label-not-converged", "Not converged"),
        "duplicates": Message("label-duplicates", "Duplicates"),
        "heavy-tails": Message("label-heavy-tails", "Heavy tails"),
        "autocorrelation": Message("label-autocorrelation", "Time pattern"),
        "subgroup": Message("label-subgroup", "Subgroup"),
        "miscalibrated": Message("label-miscalibrated", "Miscalibrated"),
        "overdispersion": Message("label-overdispersion", "Overdispersion"),
        "outliers": Message("label-outliers", "Outliers"),
        "underfit": Message("label-underfit", "Underfit"),
        "overfit": Message("label-overfit", "Overfit"),
        "imbalance": Message("label-imbalance", "Imbalance"),
        "more-data": Message("label-more-data", "More data"),
        "unstable": Message("label-unstable", "Unstable"),
        "separable": Message("label-separable", "Separable"),
        "grid-edge": Message("label-grid-edge", "Grid edge"),
        "redundant": Message("label-redundant", "Redundant"),
    }
    return labels.get(finding.code, finding.code)
