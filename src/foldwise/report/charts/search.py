"""How the model was chosen: the candidates, and the curves along complexity, penalty and degree."""

from collections.abc import Iterator

import numpy as np

from foldwise.core.messages import Message
from foldwise.metrics.definitions import Metric
from foldwise.report.charts import parts
from foldwise.report.drawing.plot import Axis, Mark, Plot, Series, band, dots, spans
from foldwise.report.drawing.style import BLUE, GREY, INK, RED
from foldwise.report.layout import Exhibit
from foldwise.report.naming import model_name
from foldwise.report.results import Results, Tried, ValidationCurve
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
            _u_shape(curve, metric, True),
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
            _candidates(rivals, metric),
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
            _cv_curve(curve, metric),
        )
        yield Exhibit(
            "penalty-curve",
            Message("chart-penalty-curve", "Training against held-out rows, by penalty")
            if curve.setting in ("alpha", "C")
            else Message("chart-setting-curve", "Training against held-out rows, by setting"),
            _u_shape_reading(),
            _u_shape(curve, metric, is_ordered),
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
            _u_shape(curve, metric, False),
        )


def _u_shape_reading() -> Message:
    return Message(
        "chart-u-shape-reading",
        "Where both scores are poor, the model is too simple. Where the training score goes on improving "
        "and the held-out score does not, it is learning noise.",
    )


def _drawable(curve: ValidationCurve | None) -> ValidationCurve | None:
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


def _candidates(rivals: list[Tried], metric: Metric) -> Plot:
    rows = np.arange(len(rivals))
    gain, low, high = parts.ends([tried.gain for tried in rivals])
    # One hopeless candidate must not squeeze the rest into a single line.
    sizes = np.nanmax(np.abs([gain, low, high]), axis=0)
    edge = -8 * float(np.median(sizes[: (len(sizes) + 1) // 2])) or -np.inf
    beyond = gain < edge
    marks: list[Mark] = [
        spans("x", rows, low, high),
        parts.choice_at(0.0),
        dots(gain[~beyond], rows[~beyond]),
    ]
    if beyond.any():
        label = Message("legend-beyond-scale", "worse than the scale shows")
        marks.append(dots(np.full(beyond.sum(), edge), rows[beyond], RED, label, "<"))
    x = Axis(Message("axis-gain", "gain in {metric}", metric=metric.label), within=(edge, np.inf))
    return parts.by_rows(x, [model_name(tried) for tried in rivals], marks)


def _cv_curve(curve: ValidationCurve, metric: Metric) -> Plot:
    best, chosen = curve.held_out[[curve.best, curve.chosen]]
    error = (curve.high[curve.best] - curve.low[curve.best]) / 2
    close = np.flatnonzero(np.abs(curve.held_out - best) <= np.fmax(CLOSE_VIEW * error, abs(chosen - best)))
    start, stop = max(close.min(initial=curve.chosen) - 1, 0), close.max(initial=curve.chosen) + 2
    shown = slice(start, stop)
    axis, x = parts.setting_axis(curve.setting, curve.values[shown])
    label = Message("legend-best", "best")
    marks = (
        band(x, curve.low[shown], curve.high[shown]),
        Series(x, curve.held_out[shown], BLUE, Message("legend-fold-mean", "mean of the folds")),
        Series(x[curve.best - start], best, GREY, label, dash=None, marker="D", size=8, hollow=True),
        dots(x[curve.chosen - start], chosen, INK, parts.chosen()),
    )
    return Plot(axis, Axis(_score_label(metric)), marks)


def _u_shape(curve: ValidationCurve, metric: Metric, richer_to_right: bool) -> Plot:
    axis, x = parts.setting_axis(curve.setting, curve.values)
    if metric.higher_is_better:
        lowest = -1.0 if curve.held_out[curve.chosen] > -1 else -np.inf
        y = Axis(_score_label(metric), within=(lowest, np.inf))
    else:
        y = parts.loss_axis(_score_label(metric), curve.held_out)
    lines = parts.held_out_and_training(x, curve.held_out, curve.training)
    plot = Plot(axis, y, [*lines, parts.choice_at(x[curve.chosen])])
    return parts.with_sides(plot, x, curve.best) if richer_to_right else plot
