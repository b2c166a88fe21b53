"""How the model was chosen: the candidates, and the curves along penalty and degree."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from foldwise.assess.results import Curve, Results, Tried
from foldwise.metrics.definitions import Metric
from foldwise.report import marks
from foldwise.report.canvas import BLUE, GREY, INK, RED
from foldwise.report.layout import Exhibit
from foldwise.report.naming import model_name

MOST_CANDIDATES = 20
# The close view of the curve reaches this many standard errors from the best score.
CLOSE_VIEW = 8


def exhibits(results: Results) -> Iterator[Exhibit]:
    metric, curve = results.metric, results.penalty_curve
    if rivals := _rivals(results):
        yield Exhibit(
            "candidates",
            "Each candidate at its best, against the choice",
            "A dot right of the line scored better than the choice on the same folds; "
            "where its 95% interval crosses the line, the difference may be luck.",
            partial(_candidates, rivals, metric),
            marks.rows_height(len(rivals) + 1),
        )
    if curve is not None and _is_drawable(curve):
        yield Exhibit(
            "cv-curve",
            "The cross-validated score, close up",
            f"Models get richer to the right and {_better(metric)} is better; "
            "the band is one standard error of the folds to either side.",
            partial(_cv_curve, curve, metric),
        )
    for name, each in (("penalty", curve), ("degree", results.degree_curve)):
        if each is not None and _is_drawable(each):
            along = name if each.setting in ("alpha", "C", "degree") else "setting"
            yield Exhibit(
                f"{name}-curve",
                f"Training against held-out rows, by {along}",
                "Where both scores are poor the model is too simple; where the training score goes on "
                "improving and the held-out score does not, it is learning noise.",
                partial(_complexity, each, metric),
            )


def _better(metric: Metric) -> str:
    return "higher" if metric.higher_is_better else "lower"


def _is_drawable(curve: Curve) -> bool:
    return int(np.isfinite(curve.held_out).sum()) > 1


def _rivals(results: Results) -> list[Tried]:
    """The best first. The constant is left to the table, where it cannot flatten the others."""
    rivals = [
        tried
        for tried in results.candidates
        if tried.gain.value is not None and tried.model != "baseline" and tried != results.choice
    ]
    return sorted(rivals, key=lambda tried: -(tried.gain.value or 0.0))[:MOST_CANDIDATES]


def _candidates(rivals: list[Tried], metric: Metric, axes: Axes) -> None:
    rows = marks.row_axis(axes, [model_name(tried) for tried in rivals])
    gain, low, high = marks.ends([tried.gain for tried in rivals])
    axes.hlines(rows, low, high, color=BLUE)
    marks.mark_choice(axes, 0.0, "the choice")
    # One hopeless candidate must not squeeze the rest into a single line.
    sizes = np.nanmax(np.abs([gain, low, high]), axis=0)
    edge = -8 * float(np.median(sizes[: (len(sizes) + 1) // 2]))
    beyond = (gain < edge) & (edge < 0)
    axes.plot(gain[~beyond], rows[~beyond], "o", color=BLUE)
    if beyond.any():
        axes.plot(
            np.full(beyond.sum(), edge), rows[beyond], "<", color=RED, label="worse than the scale shows"
        )
        right = np.nanmax([*high, *gain, 0.0])
        axes.set_xlim(edge * 1.05, right + (right - edge) / 20)
    axes.set_xlabel(f"gain in {metric.label}")


def _cv_curve(curve: Curve, metric: Metric, axes: Axes) -> None:
    best, chosen = curve.held_out[[curve.best, curve.chosen]]
    error = (curve.high[curve.best] - curve.low[curve.best]) / 2
    close = np.flatnonzero(np.abs(curve.held_out - best) <= np.fmax(CLOSE_VIEW * error, abs(chosen - best)))
    start, stop = max(close.min(initial=curve.chosen) - 1, 0), close.max(initial=curve.chosen) + 2
    shown = slice(start, stop)
    x = marks.setting_axis(axes, curve.setting, curve.values[shown])
    axes.fill_between(x, curve.low[shown], curve.high[shown], color=BLUE, alpha=0.15, linewidth=0)
    axes.plot(x, curve.held_out[shown], color=BLUE, label="mean of the folds")
    axes.plot(
        x[curve.best - start], best, "D", color="white", markeredgecolor=GREY, markersize=8, label="best"
    )
    axes.plot(x[curve.chosen - start], chosen, "o", color=INK, label="chosen")
    axes.set_ylabel(metric.label)


def _complexity(curve: Curve, metric: Metric, axes: Axes) -> None:
    x = marks.setting_axis(axes, curve.setting, curve.values)
    marks.held_out_and_training(axes, x, curve.held_out, curve.training)
    marks.mark_choice(axes, x[curve.chosen])
    axes.set_ylabel(f"{metric.label} ({_better(metric)} is better)")
    if not metric.higher_is_better:
        marks.loss_axis(axes, curve.held_out)
    elif np.nanmin(curve.held_out) < -1 < curve.held_out[curve.chosen]:
        axes.set_ylim(-1, 1)
    marks.mark_sides(axes, x, curve.best)
