"""What the model rests on: its coefficients, their paths, and how often each term survives."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import islice

import numpy as np
from matplotlib.axes import Axes

from foldwise.assess.results import CoefficientPaths, Curve, Results
from foldwise.core.messages import Message
from foldwise.report import marks
from foldwise.report.canvas import BLUE, COLOURS, DASHES, GREY, ORANGE, PALE
from foldwise.report.layout import Exhibit
from foldwise.report.words import part_of

MOST_TERMS = 15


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
            partial(_coefficients, names, [each.per_sd for each in leading]),
            marks.rows_height(names),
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
            partial(_paths, paths, curve),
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
            partial(_survival, shown),
            marks.rows_height(list(shown)),
        )


def _coefficients(names: Sequence[str], sizes: Sequence[float], axes: Axes) -> None:
    axes.barh(marks.row_axis(axes, names), sizes, 0.65, color=[BLUE if s > 0 else ORANGE for s in sizes])
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.set_xlabel(_per_sd())


def _per_sd() -> Message:
    return Message("axis-per-sd", "per standard deviation")


def _paths(paths: CoefficientPaths, curve: Curve, axes: Axes) -> None:
    x = marks.setting_axis(axes, curve.setting, curve.values)
    for index, (label, colour) in enumerate(zip(marks.legend_names(paths.terms[:5]), COLOURS, strict=False)):
        axes.plot(x, paths.per_sd[:, index], color=colour, linestyle=DASHES[index % 3], label=label, zorder=3)
    if len(paths.terms) > 5:
        axes.plot(x, paths.per_sd[:, 5:], color=PALE, linewidth=0.8)
    marks.mark_choice(axes, x[curve.chosen])
    # Collinear terms can grow without bound as the penalty vanishes, and would flatten the choice's.
    reach = 3 * np.abs(paths.per_sd[curve.chosen]).max()
    if reach > 0:
        axes.set_ylim(*np.clip(axes.get_ylim(), -reach, reach))
    axes.set_ylabel(_per_sd())


def _survival(survival: Mapping[str, float], axes: Axes) -> None:
    axes.barh(marks.row_axis(axes, list(survival)), list(survival.values()), 0.65, color=BLUE)
    axes.set(xlim=(0, 1), xlabel=Message("axis-resamples", "share of resamples"))
    marks.percent_axis(axes.xaxis)
