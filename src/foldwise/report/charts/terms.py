"""What the model rests on: its coefficients, their paths, and how often each term survives."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

import numpy as np

from foldwise.core.messages import Message
from foldwise.report.charts import parts
from foldwise.report.drawing.plot import Axis, Plot, Rule, Series, bars
from foldwise.report.drawing.style import BLUE, COLOURS, DASHES, ORANGE, PALE
from foldwise.report.layout import Exhibit
from foldwise.report.results import CoefficientPaths, Results, ValidationCurve
from foldwise.report.words import part_of, percent

MOST_TERMS, MOST_NAMED = 15, 5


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
    return parts.by_rows(Axis(_per_sd()), names, marks)


def _per_sd() -> Message:
    return Message("axis-per-sd", "per standard deviation")


def _paths(paths: CoefficientPaths, curve: ValidationCurve) -> Plot:
    axis, x = parts.setting_axis(curve.setting, curve.values)
    others = [Series(x, path, PALE, width=0.8) for path in paths.per_sd.T[MOST_NAMED:]]
    named = [
        Series(x, paths.per_sd[:, at], COLOURS[at], label, dash=DASHES[at % 3])
        for at, label in enumerate(parts.legend_names(paths.terms[:MOST_NAMED]))
    ]
    # Collinear terms can grow without bound as the penalty vanishes, and would flatten the choice's.
    reach = 3 * np.abs(paths.per_sd[curve.chosen]).max() or np.inf
    y = Axis(_per_sd(), within=(-reach, reach))
    return Plot(axis, y, [*others, *named, parts.choice_at(x[curve.chosen])])


def _survival(survival: Mapping[str, float]) -> Plot:
    x = Axis(Message("axis-resamples", "share of resamples"), limits=(0, 1), form=percent, least_step=0.5)
    return parts.by_rows(x, list(survival), [bars(list(survival.values()), [BLUE] * len(survival))])
