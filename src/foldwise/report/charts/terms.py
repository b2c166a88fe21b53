"""What the model rests on: its coefficients, their paths, and how often each term survives."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import islice

import numpy as np
from matplotlib.axes import Axes

from foldwise.assess.results import Coefficient, CoefficientPaths, Curve, Results
from foldwise.report import marks
from foldwise.report.canvas import BLUE, COLOURS, DASHES, GREY, ORANGE, PALE
from foldwise.report.layout import Exhibit
from foldwise.report.words import part_of

MOST_TERMS = 15


def exhibits(results: Results) -> Iterator[Exhibit]:
    if leading := results.coefficients[:MOST_TERMS]:
        yield Exhibit(
            "coefficients",
            "The terms that weigh most" + part_of(len(leading), len(results.coefficients)),
            f"A bar is the change in {results.coefficient_unit} for one standard deviation more of the term, "
            "with the other terms held fixed; it shows association, not cause.",
            partial(_coefficients, leading),
            marks.rows_height(len(leading)),
        )
    paths, curve = results.paths, results.penalty_curve
    if paths is not None and curve is not None and paths.terms and len(curve.values) > 1:
        yield Exhibit(
            "paths",
            "Coefficient paths" + part_of(len(paths.terms), paths.n_terms),
            "Each line is one term's coefficient as the penalty eases to the right; "
            "those that leave zero first carry the clearest signal.",
            partial(_paths, paths, curve),
        )
    if survival := results.diagnosis.survival:
        # The weightiest terms matter most; the likeliest to survive could all be at 100%.
        weighty = {each.term: each.survival for each in results.coefficients if each.survival is not None}
        shown = dict(islice((weighty or survival).items(), MOST_TERMS))
        yield Exhibit(
            "stability",
            "How often the leading terms survive",
            "A bar is the share of resamples in which an L1 penalty keeps the term; "
            "a short one may be gone from the next sample's model.",
            partial(_survival, shown),
            marks.rows_height(len(shown)),
        )


def _coefficients(coefficients: Sequence[Coefficient], axes: Axes) -> None:
    names = [each.term if each.label is None else f"{each.label}: {each.term}" for each in coefficients]
    sizes = np.array([each.per_sd for each in coefficients])
    axes.barh(marks.row_axis(axes, names), sizes, 0.65, color=[BLUE if s > 0 else ORANGE for s in sizes])
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.set_xlabel("per standard deviation")


def _paths(paths: CoefficientPaths, curve: Curve, axes: Axes) -> None:
    x = marks.setting_axis(axes, curve.setting, curve.values)
    for index, (term, colour) in enumerate(zip(paths.terms, COLOURS[:5], strict=False)):
        label = marks.legend_name(term)
        axes.plot(x, paths.per_sd[:, index], color=colour, linestyle=DASHES[index % 3], label=label, zorder=3)
    if len(paths.terms) > 5:
        axes.plot(x, paths.per_sd[:, 5:], color=PALE, linewidth=0.8)
    marks.mark_choice(axes, x[curve.chosen])
    # Collinear terms can grow without bound as the penalty vanishes, and would flatten the choice's.
    reach = 3 * np.abs(paths.per_sd[curve.chosen]).max()
    if reach > 0:
        axes.set_ylim(*np.clip(axes.get_ylim(), -reach, reach))
    axes.set_ylabel("per standard deviation")


def _survival(survival: Mapping[str, float], axes: Axes) -> None:
    axes.barh(marks.row_axis(axes, list(survival)), list(survival.values()), 0.65, color=BLUE)
    axes.set(xlim=(0, 1), xlabel="share of resamples")
    marks.percent_axis(axes.xaxis)
