"""A scorecard as tables of text, for the page and the terminal alike."""

from foldwise.core.errors import plural
from foldwise.metrics.scorecard import Scorecard
from foldwise.report.grid import Grid
from foldwise.report.naming import metric_label
from foldwise.report.words import capital, count, number, part_of, shorten, value_and_range, with_range

MOST_CLASSES_LISTED = 100


def subject(card: Scorecard) -> str:
    rows = plural(card.n_rows, "row")
    if len(card.classes) == 2:
        return f"{rows}; the positive class is {shorten(card.classes[1])}"
    return f"{rows} in {len(card.classes):,} classes" if card.classes else rows


def metric_row(card: Scorecard, name: str) -> tuple[str, str, str, str]:
    """Label, value, interval and what a constant scores."""
    return (
        capital(metric_label(name)),
        *value_and_range(card.metrics[name]),
        number(card.baseline[name].value),
    )


def metric_grid(card: Scorecard, leading: str | None = None) -> Grid:
    names = sorted(card.metrics, key=lambda name: name != leading)
    rows = [metric_row(card, name) for name in names]
    note = "The last column is the best that a constant prediction scores on each metric."
    note += " Rates other than accuracy are means over the classes." * (len(card.classes) > 2)
    header = ("Metric", "Score", "95% interval", "Constant")
    return Grid("Every metric", header, rows, note, marked=0 if leading in card.metrics else None)


def class_grid(card: Scorecard) -> Grid:
    """Empty unless there are more than two classes."""
    labels = card.classes[:MOST_CLASSES_LISTED] if len(card.per_class) > 2 else ()
    skipped = ("specificity", "average-precision")
    names = [name for name in card.per_class[labels[0]] if name not in skipped] if labels else []
    rows = [
        (label, count(sum(actual)), *(with_range(card.per_class[label][name]) for name in names))
        for label, actual in zip(labels, card.confusion, strict=False)
    ]
    title = "Each class against the rest" + part_of(len(labels), len(card.classes))
    return Grid(title, ("Class", "Rows", *(capital(metric_label(name)) for name in names)), rows)


def confusion_grid(card: Scorecard) -> Grid:
    names = [shorten(label, 16) for label in card.classes]
    rows = [(name, *map(count, row)) for name, row in zip(names, card.confusion, strict=False)]
    return Grid("Confusion matrix", ("Actual \\ predicted", *names), rows)
