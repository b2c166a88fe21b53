"""The model's own terms: their coefficients, intervals and paths, and how often each survives."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

import numpy as np

from foldwise.core.estimate import Estimate
from foldwise.core.messages import Message
from foldwise.report.drawing import axes
from foldwise.report.drawing.plot import BLUE, COLOURS, DASHES, ORANGE, PALE, Axis, Plot, Rule, Series, bars
from foldwise.report.layout import MOST_LISTED, Exhibit, Grid
from foldwise.report.results import CoefficientPaths, Results, ValidationCurve
from foldwise.report.words import number, part_of, percent, sentences, series, shorten_all, with_range

MOST_INTERCEPTS, MOST_UNFOLDED = 25, 25
MOST_TERMS, MOST_NAMED = 15, 5
# So many fit on one printed page.
MOST_COEFFICIENTS = 40


def inference_grid(results: Results) -> Grid:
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
    if results.task == "survival":
        ratio = Message("header-hazard-ratio", "Hazard ratio")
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


def coefficient_grid(results: Results) -> Grid:
    """Empty for an additive model, whose coefficients are the heights of its curves and not slopes."""
    shown = () if results.choice.model == "additive" else results.coefficients[:MOST_COEFFICIENTS]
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
    rest = Message("grid-coefficients-rest", "These are the largest; summary.json holds them all.")
    note = sentences(
        _unit(results), _intercepts(results), rest if len(shown) < len(results.coefficients) else None
    )
    return Grid(title, header, rows, note, n_text=1 + by_class, folded=True)


def _intercepts(results: Results) -> Message | None:
    if len(results.intercepts) == 1:
        return Message("the-intercept", "The intercept is {value}.", value=number(results.intercepts[0], 4))
    if not results.intercepts:
        return None
    each = (
        f"{number(value, 4)} ({label})"
        for value, label in zip(results.intercepts, shorten_all(results.classes), strict=True)
    )
    return Message("the-intercepts", "The intercepts are {values}.", values=series(each, MOST_INTERCEPTS))


def exhibits(results: Results) -> Iterator[Exhibit]:
    if leading := results.coefficients[:MOST_TERMS]:
        names = [each.term if each.label is None else f"{each.label}: {each.term}" for each in leading]
        yield Exhibit(
            "coefficients",
            part_of(
                Message("chart-coefficients", "The largest coefficients"),
                len(leading),
                len(results.coefficients),
            ),
            Message(
                "chart-coefficients-reading",
                "A bar is the change in {unit} for one standard deviation more of the term, "
                "with the other terms held fixed.",
                unit=results.coefficient_unit,
            ),
            _coefficients(names, [each.per_sd for each in leading]),
        )
    paths, curve = results.paths, results.penalty_curve
    if paths is not None and curve is not None and paths.terms and len(curve.values) > 1:
        yield Exhibit(
            "paths",
            part_of(Message("chart-paths", "Coefficient paths"), len(paths.terms), paths.n_terms),
            Message(
                "chart-paths-reading",
                "Each line is one term's coefficient, as the penalty weakens to the right. "
                "Those that leave zero first carry the clearest signal.",
            ),
            _paths(paths, curve),
        )
    if survival := results.diagnosis.survival:
        # The weightiest terms matter most; the likeliest to survive could all be at 100%.
        weighty = {each.term: each.survival for each in results.coefficients if each.survival is not None}
        shown = dict(islice((weighty or survival).items(), MOST_TERMS))
        yield Exhibit(
            "stability",
            Message("chart-stability", "How often the leading terms survive"),
            Message(
                "chart-stability-reading",
                "A bar is the share of resamples in which an L1 penalty keeps the term. "
                "A term with a short bar may be absent from the next sample's model.",
            ),
            _survival(shown),
        )


def _coefficients(names: Sequence[str], sizes: Sequence[float]) -> Plot:
    marks = (bars(sizes, [BLUE if size > 0 else ORANGE for size in sizes]), Rule("x", 0.0))
    return axes.by_rows(Axis(_per_sd()), names, marks)


def _per_sd() -> Message:
    return Message("axis-per-sd", "per standard deviation")


def _paths(paths: CoefficientPaths, curve: ValidationCurve) -> Plot:
    axis, x = axes.setting_axis(curve.setting, curve.values)
    others = [Series(x, path, PALE, width=0.8) for path in paths.per_sd.T[MOST_NAMED:]]
    named = [
        Series(x, paths.per_sd[:, at], COLOURS[at], label, dash=DASHES[at % 3])
        for at, label in enumerate(axes.legend_names(paths.terms[:MOST_NAMED]))
    ]
    # Collinear terms can grow without bound as the penalty vanishes, and would flatten the choice's.
    reach = 3 * np.abs(paths.per_sd[curve.chosen]).max() or np.inf
    y = Axis(_per_sd(), within=(-reach, reach))
    return Plot(axis, y, [*others, *named, axes.choice_at(x[curve.chosen])])


def _survival(survival: Mapping[str, float]) -> Plot:
    x = Axis(Message("axis-resamples", "share of resamples"), limits=(0, 1), form=percent, least_step=0.5)
    return axes.by_rows(x, list(survival), [bars(list(survival.values()), [BLUE] * len(survival))])
