"""How the model was chosen: the candidates, and the curves along complexity, penalty and degree."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from foldwise.assess.results import Curve, Results, Tried
from foldwise.core.messages import Message
from foldwise.metrics.definitions import Metric
from foldwise.report import marks
from foldwise.report.canvas import BLUE, GREY, INK, RED
from foldwise.report.layout import Exhibit
from foldwise.report.naming import model_name
from foldwise.report.words import sentences

MOST_CANDIDATES = 20
# The close view of the curve reaches this many standard errors from the best score.
CLOSE_VIEW = 8


def exhibits(results: Results) -> Iterator[Exhibit]:
    metric = results.metric
    if curve := _drawable(results.complexity_curve):
        yield Exhibit(
            "complexity-curve",
            Message("chart-complexity", "From the simplest model to the richest"),
            _u_shape_reading(),
            partial(_u_shape, curve, metric, True),
        )
    if rivals := _rivals(results):
        yield Exhibit(
            "candidates",
            Message("chart-candidates", "Each candidate at its best, against the choice"),
            Message(
                "chart-candidates-reading",
                "A dot right of the line scored better than the choice on the same folds. "
                "Where its 95% interval crosses the line, the difference may be chance.",
            ),
            partial(_candidates, rivals, metric),
            marks.rows_height([model_name(tried) for tried in rivals]),
        )
    if curve := _drawable(results.penalty_curve):
        # Another library's estimator may not say which of its settings is the simplest.
        is_ordered = results.choice.complexity is not None
        richer = Message("chart-richer-right", "Models get richer to the right.") if is_ordered else None
        yield Exhibit(
            "cv-curve",
            Message("chart-cv-curve", "The cross-validated score, near its best"),
            sentences(
                richer,
                Message(
                    "chart-cv-curve-reading", "The band is one standard error of the folds to either side."
                ),
            ),
            partial(_cv_curve, curve, metric),
        )
        yield Exhibit(
            "penalty-curve",
            Message("chart-penalty-curve", "Training against held-out rows, by penalty")
            if curve.setting in ("alpha", "C")
            else Message("chart-setting-curve", "Training against held-out rows, by setting"),
            _u_shape_reading(),
            partial(_u_shape, curve, metric, is_ordered),
        )
    if curve := _drawable(results.degree_curve):
        yield Exhibit(
            "degree-curve",
            Message("chart-degree-curve", "Training against held-out rows, by degree"),
            Message(
                "chart-degree-curve-reading",
                "A higher degree offers more terms. It is not always the richer model, "
                "since a penalty may keep only a few of them.",
            ),
            partial(_u_shape, curve, metric, False),
        )


def _u_shape_reading() -> Message:
    return Message(
        "chart-u-shape-reading",
        "Where both scores are poor, the model is too simple. Where the training score goes on improving "
        "and the held-out score does not, it is learning noise.",
    )


def _drawable(curve: Curve | None) -> Curve | None:
    return curve if curve is not None and np.isfinite(curve.held_out).sum() > 1 else None


def _score_label(metric: Metric) -> Message:
    if metric.higher_is_better:
        return Message("axis-higher-better", "{metric} (higher is better)", metric=metric.label)
    return Message("axis-lower-better", "{metric} (lower is better)", metric=metric.label)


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
    marks.mark_choice(axes, 0.0)
    # One hopeless candidate must not squeeze the rest into a single line.
    sizes = np.nanmax(np.abs([gain, low, high]), axis=0)
    edge = -8 * float(np.median(sizes[: (len(sizes) + 1) // 2]))
    beyond = (gain < edge) & (edge < 0)
    axes.plot(gain[~beyond], rows[~beyond], "o", color=BLUE)
    if beyond.any():
        label = Message("legend-beyond-scale", "worse than the scale shows")
        axes.plot(np.full(beyond.sum(), edge), rows[beyond], "<", color=RED, label=label)
        right = np.nanmax([*high, *gain, 0.0])
        axes.set_xlim(edge * 1.05, right + (right - edge) / 20)
    axes.set_xlabel(Message("axis-gain", "gain in {metric}", metric=metric.label))


def _cv_curve(curve: Curve, metric: Metric, axes: Axes) -> None:
    best, chosen = curve.held_out[[curve.best, curve.chosen]]
    error = (curve.high[curve.best] - curve.low[curve.best]) / 2
    close = np.flatnonzero(np.abs(curve.held_out - best) <= np.fmax(CLOSE_VIEW * error, abs(chosen - best)))
    start, stop = max(close.min(initial=curve.chosen) - 1, 0), close.max(initial=curve.chosen) + 2
    shown = slice(start, stop)
    x = marks.setting_axis(axes, curve.setting, curve.values[shown])
    axes.fill_between(x, curve.low[shown], curve.high[shown], color=BLUE, alpha=0.15, linewidth=0)
    axes.plot(x, curve.held_out[shown], color=BLUE, label=Message("legend-fold-mean", "mean of the folds"))
    label = Message("legend-best", "best")
    axes.plot(
        x[curve.best - start], best, "D", color="white", markeredgecolor=GREY, markersize=8, label=label
    )
    axes.plot(x[curve.chosen - start], chosen, "o", color=INK, label=marks.chosen())
    axes.set_ylabel(_score_label(metric))


def _u_shape(curve: Curve, metric: Metric, richer_to_right: bool, axes: Axes) -> None:
    x = marks.setting_axis(axes, curve.setting, curve.values)
    marks.held_out_and_training(axes, x, curve.held_out, curve.training)
    marks.mark_choice(axes, x[curve.chosen])
    axes.set_ylabel(_score_label(metric))
    if not metric.higher_is_better:
        marks.loss_axis(axes, curve.held_out)
    elif np.nanmin(curve.held_out) < -1 < curve.held_out[curve.chosen]:
        axes.set_ylim(-1, 1)
    if richer_to_right:
        marks.mark_sides(axes, x, curve.best)
