"""What each metric means, in everyday words."""

from foldwise.core.messages import Message
from foldwise.metrics.definitions import metric_label, metric_named
from foldwise.report.words import brief, capital


def meaning(metric: str) -> Message:
    """For any entry of a scorecard."""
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


def explained(metric: str) -> str:
    """As a sentence."""
    label = metric_label(metric)
    return capital(
        Message("metric-explained", "{metric} is {meaning}.", metric=label, meaning=meaning(metric))
    )
