"""What drives the predictions: the columns first, and then the model's own terms."""

from foldwise.core.estimate import Estimate
from foldwise.core.messages import Message
from foldwise.report.charts import effects, terms
from foldwise.report.grid import MOST_LISTED, Grid
from foldwise.report.layout import Section
from foldwise.report.results import Results
from foldwise.report.words import (
    number,
    part_of,
    percent,
    sentences,
    series,
    shorten,
    shorten_all,
    with_range,
)

MOST_INTERCEPTS, MOST_UNFOLDED, MOST_SHARED = 25, 25, 4


def section(results: Results) -> Section:
    exhibits = list(effects.exhibits(results))
    if not results.effects:
        exhibits += [each for each in terms.exhibits(results) if each.name == "coefficients"]
    not_causes = Message(
        "drivers-not-causes", "These are patterns in the data. They do not show what causes what."
    )
    return Section(
        "terms",
        Message("section-drivers", "What drives it"),
        [sentences(not_causes, *_shared_credit(results))],
        exhibits=exhibits,
        grids=[_inference(results), _coefficients(results)],
    )


def _shared_credit(results: Results) -> list[Message]:
    if not results.shared_credit:
        return []
    sets = "; ".join(series(shorten_all(columns, 30)) for columns in results.shared_credit[:MOST_SHARED])
    return [
        Message(
            "drivers-shared-credit",
            "Columns that are closely related share the credit, so each may matter more or less "
            "than it seems: {sets}.",
            sets=sets,
        )
    ]


def _inference(results: Results) -> Grid:
    shown = results.inference[:MOST_LISTED]
    by_class = any(each.label is not None for each in shown)
    has_reference = any(each.reference is not None for each in shown)
    has_ratio = any(each.ratio is not None for each in shown)
    rows = [
        (
            each.term,
            *[each.reference or ""] * has_reference,
            *[
                Message(
                    "class-against", "{label} against {other}", label=each.label, other=each.reference_label
                )
            ]
            * by_class,
            _estimate(each.value, each.low, each.high),
            *[_estimate(each.ratio, each.ratio_low, each.ratio_high)] * has_ratio,
        )
        for each in shown
    ]
    ratio = (
        Message("header-odds-ratio", "Odds ratio")
        if results.classes
        else Message("header-rate-ratio", "Ratio of means")
    )
    header = (
        Message("header-term", "Term"),
        *[Message("header-reference", "Compared with")] * has_reference,
        *[Message("header-class", "Class")] * by_class,
        Message("header-coefficient", "Coefficient"),
        *[ratio] * has_ratio,
    )
    title = part_of(
        Message("grid-inference", "Effects with 95% intervals"), len(shown), len(results.inference)
    )
    note = sentences(_unit(results), results.inference_method)
    return Grid(title, header, rows, note, 1 + has_reference + by_class, folded=len(rows) > MOST_UNFOLDED)


def _estimate(value: float | None, low: float | None, high: float | None) -> str:
    return number(value) if low is None or high is None else with_range(Estimate(value, low, high))


def _unit(results: Results) -> Message:
    return Message(
        "grid-coefficients-note",
        "A coefficient is the change in {unit} for one more of the term's own units.",
        unit=results.coefficient_unit,
    )


def _coefficients(results: Results) -> Grid:
    shown = results.coefficients[:MOST_LISTED]
    by_class = any(each.label is not None for each in shown)
    resampled = any(each.survival is not None for each in shown)
    rows = [
        (
            each.term,
            *[each.label or ""] * by_class,
            number(each.value, 4),
            number(each.per_sd),
            *["" if each.survival is None else percent(each.survival)] * resampled,
        )
        for each in shown
    ]
    header = (
        Message("header-term", "Term"),
        *[Message("header-class", "Class")] * by_class,
        Message("header-per-unit", "Per unit"),
        Message("header-per-sd", "Per standard deviation"),
        *[Message("header-survives", "Survives")] * resampled,
    )
    title = part_of(Message("grid-coefficients", "Coefficients"), len(shown), len(results.coefficients))
    return Grid(
        title, header, rows, sentences(_unit(results), _intercepts(results)), n_text=1 + by_class, folded=True
    )


def _intercepts(results: Results) -> Message | None:
    if len(results.intercepts) == 1:
        return Message("the-intercept", "The intercept is {value}.", value=number(results.intercepts[0], 4))
    if not results.intercepts:
        return None
    each = (
        f"{number(value, 4)} ({shorten(label)})"
        for value, label in zip(results.intercepts, results.classes, strict=True)
    )
    return Message("the-intercepts", "The intercepts are {values}.", values=series(each, MOST_INTERCEPTS))
