"""What candidates and findings are called, and what each metric means in everyday words."""

from dataclasses import replace

from foldwise.core.messages import Message
from foldwise.metrics.definitions import metric_label, metric_named
from foldwise.objectives.links import IDENTITY
from foldwise.objectives.losses import NUMBER_LOSSES, default_loss
from foldwise.report.results import Finding, Results, Tried
from foldwise.report.words import brief, capital, number, percent, shorten


def model_name(tried: Tried) -> str:
    """As in "lasso, degree 2" or "ridge on a log scale"."""
    name = _family_and_terms(tried)
    if tried.loss == "cox" and tried.model != "baseline":
        return Message("model-cox", "Cox, {model}", model=name)
    loss = NUMBER_LOSSES.get(tried.loss or "")
    if loss is None or loss.link == IDENTITY or tried.model == "baseline":
        return name
    return Message("model-on-log-scale", "{model} on a log scale", model=name)


def naive_names() -> dict[str, Message]:
    return {
        "last-value": Message("model-name-last-value", "repeating the last value"),
        "last-year": Message("model-name-last-year", "repeating last year"),
        "last-week": Message("model-name-last-week", "repeating last week"),
        "last-day": Message("model-name-last-day", "repeating the last day"),
    }


def _family_and_terms(tried: Tried) -> str:
    """Another library's estimator keeps the name that it was given."""
    if tried.model == "ols" and tried.loss not in (None, default_loss(0).name):
        tried = replace(tried, model="unpenalised")
    if tried.model == "additive":
        if bands := tried.params.get("bands"):
            return Message("model-name-bands", "table of at most {n} bands a column", n=bands)
        if tried.degree > 1:
            return Message("model-name-additive-pairs", "additive model with pairs")
        return Message("model-name-additive", "additive model")
    names = {
        "baseline": Message("model-name-baseline", "a constant"),
        **naive_names(),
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
        "mean": Message("model-name-mean", "mean of additive models on a plain and a log scale"),
        "boosting": Message("model-name-boosting", "boosted trees"),
    }
    name = names.get(tried.model, tried.model)
    if tried.degree > 1:
        name = Message("model-of-degree", "{model}, degree {degree}", model=name, degree=tried.degree)
    return name


def details(tried: Tried) -> str:
    """As in "alpha 0.01; 14 terms"."""
    settings = ", ".join(filter(None, (_setting(tried, name) for name in tried.params)))
    return "; ".join(filter(None, [shorten(settings, 60), _terms(tried)]))


def _setting(tried: Tried, name: str) -> str:
    """Empty where it would tell a reader nothing."""
    value = tried.params[name]
    if tried.model == "additive" and name == "multiple":
        return "" if value == 1 else Message("model-smoothing", "smoothing ×{times}", times=_value(value))
    if tried.model == "additive" and name == "pairs":
        return Message("model-pairs", "{n:pair|pairs}", n=value)
    return "" if name in ("rounds", "bands") else f"{name} {_value(value)}"


def _terms(tried: Tried) -> str:
    if tried.model == "boosting" and "rounds" in tried.params:
        return Message("model-rounds", "{n:,} rounds", n=tried.params["rounds"])
    if tried.terms is None or tried.model in ("baseline", *naive_names()):
        return ""
    # A curve has many terms, which its penalty ties together, so their number says little.
    if tried.model in ("additive", "mean") and tried.complexity is not None:
        return Message("model-freedom", "{n} degrees of freedom", n=brief(tried.complexity, 2))
    return Message("model-terms", "{n:term|terms}", n=tried.terms)


def _value(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    # A share just short of 1, as l1_ratio can be, is not the same model as 1.
    return brief(value, 6 if 0.999 < value < 1 else 3)


def prediction_text(results: Results, value: float) -> str:
    """A chance, or a number in three digits. It gets more where the typical error is finer than that."""
    if results.classes or results.test.risks:
        return percent(round(value, 4))
    error = results.test.metrics["mae"].value or 0.0
    digits = 3 + sum(abs(value) > error * 10**power for power in range(2, 6))
    return number(float(f"{value:.{digits}g}"), digits)


def model_in_full(tried: Tried) -> str:
    """As in "lasso, degree 2 (alpha 0.01; 14 terms)"."""
    return shorten(model_name(tried), 50) + (f" ({inside})" if (inside := details(tried)) else "")


def model_in_brief(tried: Tried) -> str:
    """As in "lasso, degree 2 (14 terms)". Settings stand in where the terms are not known."""
    return f"{model_name(tried)} ({terms})" if (terms := _terms(tried)) else model_in_full(tried)


def finding_label(finding: Finding) -> str:
    labels = {
        "leak": Message("label-leak", "Leak"),
        "censored": Message("label-censored", "Censored"),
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


def meaning(metric: str, of_event: bool = False) -> Message:
    """For any entry of a scorecard."""
    if of_event and metric == "deviance":
        return Message("means-event-deviance", "the error in saying when the event comes; 0 is perfect")
    meanings = {
        "rmse": Message("means-rmse", "the typical error, where large errors count more; 0 is perfect"),
        "mse": Message("means-mse", "the average of the squared errors; 0 is perfect"),
        "mae": Message("means-mae", "the average size of an error; 0 is perfect"),
        "r2": Message("means-r2", "the share of the variation that is explained; 1 is perfect"),
        "deviance": Message(
            "means-deviance", "the error, judged against the size of the value; 0 is perfect"
        ),
        "d2": Message("means-d2", "the share of a constant's error that is removed; 1 is perfect"),
        "log-loss": Message(
            "means-log-loss", "the error of the probabilities, where sure mistakes count most; 0 is perfect"
        ),
        "brier": Message("means-brier", "the squared error of the probabilities; 0 is perfect"),
        "auc": Message("means-auc", "how often a row of the class ranks above another row; 0.5 is chance"),
        "average-precision": Message(
            "means-average-precision", "precision, averaged over all thresholds; 1 is perfect"
        ),
        "concordance": Message(
            "means-concordance", "how often the row with the earlier event has the higher risk; 0.5 is chance"
        ),
        "gini": Message("means-gini", "twice the AUC, less 1; 0 is chance"),
        "ks": Message(
            "means-ks", "the widest gap between the two classes' shares above any cut; 0 is chance"
        ),
        "accuracy": Message("means-accuracy", "the share of rows that get the right class"),
        "balanced-accuracy": Message("means-balanced-accuracy", "accuracy, with each class counting equally"),
        "precision": Message("means-precision", "the share of flagged rows that truly are of the class"),
        "recall": Message("means-recall", "the share of the class's rows that are flagged"),
        "specificity": Message("means-specificity", "the share of the other rows that are not flagged"),
    }
    return meanings.get(metric) or _f_meaning(metric_named(metric).beta or 1.0)


def _f_meaning(beta: float) -> Message:
    if beta == 1:
        return Message("means-f1", "one score for few misses and few false alarms; 1 is perfect")
    if beta > 1:
        return Message(
            "means-f-recall",
            "a score in which a miss counts {times} times as much as a false alarm; 1 is perfect",
            times=brief(beta**2),
        )
    return Message(
        "means-f-precision",
        "a score in which a false alarm counts {times} times as much as a miss; 1 is perfect",
        times=brief(beta**-2),
    )


def error_name(loss: str) -> Message:
    """loss: the label of a loss of the diagnosis. The result needs no glossary."""
    if is_mse(loss):
        return Message("error-squared", "squared error")
    return Message("error-by-loss", "error ({metric})", metric=loss)


def is_mse(label: str) -> bool:
    return isinstance(label, Message) and label.code == metric_label("mse").code


def explained(metric: str, of_event: bool = False) -> str:
    """As a sentence."""
    label = metric_label(metric)
    return capital(
        Message("metric-explained", "{metric} is {meaning}.", metric=label, meaning=meaning(metric, of_event))
    )
