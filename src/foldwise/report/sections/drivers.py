"""What drives the predictions: the columns first, and then the model's own terms."""

from foldwise.assess.results import Results
from foldwise.core.messages import Message
from foldwise.report.charts import terms
from foldwise.report.grid import MOST_LISTED, Grid
from foldwise.report.layout import Section
from foldwise.report.words import number, part_of, percent, sentences, series, shorten

MOST_INTERCEPTS = 25


def section(results: Results) -> Section:
    # Under any penalty but L1 every term survives, so that chart would be of another model.
    drops_terms = any(each.survival is not None for each in results.coefficients)
    exhibits = [each for each in terms.exhibits(results) if drops_terms or each.name != "stability"]
    return Section(
        "terms",
        Message("section-drivers", "What drives it"),
        [Message("drivers-not-causes", "These are patterns in the data. They do not show what causes what.")],
        exhibits=exhibits,
        grids=[_coefficients(results)],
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
    unit = Message(
        "grid-coefficients-note",
        "Each is the change in {unit} for one more of the term's own units.",
        unit=results.coefficient_unit,
    )
    title = part_of(Message("grid-coefficients", "Coefficients"), len(shown), len(results.coefficients))
    return Grid(title, header, rows, sentences(unit, _intercepts(results)), n_text=1 + by_class, folded=True)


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
