"""What a scorecard shows: the confusion matrix, the curves of a ranking, calibration and residuals."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from foldwise.assess.results import Results
from foldwise.core.messages import Message
from foldwise.metrics.curves import Curve, ThresholdCurves
from foldwise.metrics.definitions import metric_label, ratio
from foldwise.metrics.scorecard import Scorecard
from foldwise.report import marks
from foldwise.report.canvas import (
    BLUE,
    COLOURS,
    DASHES,
    FONT_SIZE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PALE,
    WASH,
    fitted,
    tick,
)
from foldwise.report.layout import Exhibit
from foldwise.report.words import count, part_of, sentences, shorten, told_apart

MOST_CLASSES_DRAWN = 25
MOST_CLASSES_COUNTED = 8
_SHADES = LinearSegmentedColormap.from_list("shades", ["white", BLUE])


def exhibits(card: Scorecard) -> Iterator[Exhibit]:
    if card.scatter is not None:
        n_shown = len(card.scatter.x)
        yield Exhibit(
            "predictions",
            part_of(Message("chart-predictions", "Actual against predicted"), n_shown, card.n_rows),
            Message(
                "chart-predictions-reading",
                "Each dot is a row. A perfect prediction lies on the dashed line.",
            ),
            partial(_scatter, card.scatter, False),
        )
        yield Exhibit(
            "residuals",
            part_of(Message("chart-residuals", "The error of each row"), n_shown, card.n_rows),
            Message(
                "chart-residuals-reading",
                "Errors should form an even band around zero. A curve means a missed pattern. "
                "A band that widens means that larger predictions have larger errors.",
            ),
            partial(_scatter, card.scatter, True),
        )
    if card.confusion:
        n_shown = min(len(card.classes), MOST_CLASSES_DRAWN)
        yield Exhibit(
            "confusion",
            part_of(Message("chart-confusion", "Confusion matrix"), n_shown, len(card.classes)),
            Message(
                "chart-confusion-reading",
                "Each row holds one actual class, shaded by the share that went to each prediction. "
                "The diagonal is right, and the rest is wrong.",
            ),
            partial(_confusion, card),
            max(170, 12.5 * n_shown),
        )
    if card.calibration:
        yield Exhibit(
            "calibration",
            Message("chart-calibration", "Can the probabilities be believed?"),
            _calibration_reading(card),
            partial(_calibration, card),
        )
    if card.roc:
        each = Message("chart-each-class", "Each line is one class against the rest.") * (
            len(card.classes) > 2
        )
        reading = Message(
            "chart-roc-reading",
            "The nearer the top left corner, the better the ranking. The dashed line is guessing.",
        )
        yield Exhibit("roc", Message("chart-roc", "ROC curve"), sentences(reading, each), partial(_roc, card))
        reading = Message(
            "chart-precision-recall-reading",
            "Moving right finds more of the class, with more false alarms. Higher is better.",
        )
        yield Exhibit(
            "precision-recall",
            Message("chart-precision-recall", "Precision against recall"),
            sentences(reading, each),
            partial(_precision_recall, card),
        )


def threshold_of(results: Results) -> float:
    return 0.5 if results.threshold is None else results.threshold.value


def decision_exhibits(card: Scorecard, threshold: float | None) -> Iterator[Exhibit]:
    if card.thresholds is not None and len(card.thresholds.threshold) > 1:
        yield Exhibit(
            "thresholds",
            Message("chart-thresholds", "What each threshold gives"),
            Message(
                "chart-thresholds-reading",
                "A higher threshold flags fewer rows: recall falls, and precision tends to rise.",
            ),
            partial(_thresholds, card.thresholds, threshold),
        )


def _calibration_reading(card: Scorecard) -> str:
    if len(card.classes) == 2:
        label = shorten(card.classes[1])
        grouping = Message(
            "chart-grouped-by", "Rows are grouped by their probability of {label!r}.", label=label
        )
    else:
        grouping = Message(
            "chart-grouped-by-likeliest", "Rows are grouped by the probability of their likeliest class."
        )
    reading = Message(
        "chart-calibration-reading",
        "Where a group's 95% interval meets the dashed line, it came true about as often as predicted.",
    )
    return sentences(grouping, reading)


def _predicted() -> Message:
    return Message("axis-predicted", "predicted")


def _actual() -> Message:
    return Message("axis-actual", "actual")


def _scatter(scatter: Curve, residuals: bool, axes: Axes) -> None:
    predicted, actual = np.array(scatter.x), np.array(scatter.y)
    opacity = 0.8 if len(actual) < 150 else 0.4
    axes.plot(predicted, actual - residuals * predicted, "o", color=BLUE, alpha=opacity, ms=4, mew=0)
    ends = np.array([predicted.min(), predicted.max()])
    axes.plot(ends, ends * (not residuals), "--", color=INK, linewidth=1)
    axes.set(
        xlabel=_predicted(), ylabel=Message("axis-residual", "actual − predicted") if residuals else _actual()
    )


def _confusion(card: Scorecard, axes: Axes) -> None:
    totals = np.sum(card.confusion, axis=1)
    kept = np.sort(np.argsort(-totals, kind="stable")[:MOST_CLASSES_DRAWN])
    counts = np.array(card.confusion)[np.ix_(kept, kept)]
    shares = np.nan_to_num(ratio(counts, totals[kept, None]))
    names, few = [card.classes[k] for k in kept], len(kept) <= 4
    places = marks.row_axis(axes, names, 95, wraps=False)
    # Many names do not fit side by side, so they are turned upright.
    room = 210 / len(kept) if few else 95
    axes.set_xticks(places, told_apart(names, lambda name: fitted(name, room)), color=INK)
    if not few:
        axes.tick_params("x", labelrotation=90)
        axes.tick_params(labelsize=min(FONT_SIZE, 200 / len(kept)))
    edges = np.arange(len(kept) + 1) - 0.5
    axes.pcolormesh(edges, edges, shares, cmap=_SHADES, vmin=0, vmax=1, edgecolors=WASH, linewidth=0.5)
    if len(kept) <= MOST_CLASSES_COUNTED:
        for (row, column), value in np.ndenumerate(counts):
            text = count(value) if few else tick(float(f"{value:.3g}"))
            colour = "white" if shares[row, column] > 0.7 else INK
            axes.text(column, row, text, ha="center", va="center", color=colour, size=12 if few else 8)
    axes.set(xlabel=_predicted(), ylabel=_actual(), ylim=edges[[-1, 0]])
    axes.grid(False)


def _class_curves(axes: Axes, curves: Mapping[str, Curve], steps: str = "default") -> None:
    named = len(curves) <= len(COLOURS)
    together = Message("legend-each-class", "each of {n:,} classes", n=len(curves))
    labels = marks.legend_names(list(curves)) if named else [together]
    for index, curve in enumerate(curves.values()):
        colour, dashes = (COLOURS[index], DASHES[index % 4]) if named else ((BLUE, 0.35), "-")
        # Steps hold each precision back to the recall before it, as average precision does.
        x, y = (0.0, *curve.x), (curve.y[0], *curve.y)
        (line,) = axes.plot(x, y, drawstyle=steps, color=colour, linestyle=dashes)
        if index < len(labels):
            line.set_label(labels[index])
    marks.unit_square(axes)


def _mark_decision(axes: Axes, card: Scorecard, x: float | None, y: float | None) -> None:
    if len(card.classes) == 2 and x is not None and y is not None:
        axes.plot(
            x, y, "o", color=INK, markersize=7, label=Message("legend-at-threshold", "at the threshold used")
        )


def _roc(card: Scorecard, axes: Axes) -> None:
    axes.plot([0, 1], [0, 1], "--", color=PALE, linewidth=1.2)
    _class_curves(axes, card.roc)
    specificity = card.metrics["specificity"].value
    _mark_decision(axes, card, None if specificity is None else 1 - specificity, card.metrics["recall"].value)
    axes.set(
        xlabel=Message("axis-false-alarms", "false alarms, as a share of the other rows"),
        ylabel=metric_label("recall"),
    )


def _precision_recall(card: Scorecard, axes: Axes) -> None:
    _class_curves(axes, card.precision_recall, "steps-pre")
    if len(card.classes) == 2:
        axes.axhline(
            card.baseline["precision"].value or 0,
            linestyle="--",
            color=GREY,
            lw=1,
            label=Message("legend-guessing", "guessing"),
        )
    _mark_decision(axes, card, card.metrics["recall"].value, card.metrics["precision"].value)
    axes.set(xlabel=metric_label("recall"), ylabel=metric_label("precision"))


def _thresholds(curves: ThresholdCurves, used: float | None, axes: Axes) -> None:
    x = curves.threshold
    axes.plot(x, curves.precision, color=BLUE, label=metric_label("precision"))
    axes.plot(x, curves.recall, "--", color=ORANGE, label=metric_label("recall"))
    for (name, values), colour in zip(curves.f_beta.items(), (GREEN, *COLOURS[3:]), strict=False):
        axes.plot(x, values, "-." if colour == GREEN else ":", color=colour, label=metric_label(name))
    axes.plot(
        x,
        curves.share_flagged,
        color=GREY,
        linewidth=1,
        label=Message("legend-share-flagged", "share flagged"),
    )
    if used is not None:
        marks.mark_choice(axes, used, Message("legend-threshold-used", "threshold used"))
    axes.set(xlabel=Message("axis-threshold", "threshold"), ylim=(-0.02, 1.02))


def _calibration(card: Scorecard, axes: Axes) -> None:
    predicted = [each.predicted for each in card.calibration]
    observed, low, high = marks.ends([each.observed for each in card.calibration])
    reach = np.nanmin([*predicted, *low, *observed]), np.nanmax([*predicted, *high, *observed])
    axes.plot(reach, reach, "--", color=GREY, linewidth=1)
    axes.vlines(predicted, low, high, color=BLUE, linewidth=1.2)
    axes.plot(predicted, observed, "o", color=BLUE)
    axes.set(
        xlabel=Message("axis-probability", "predicted probability"),
        ylabel=Message("axis-came-true", "share that came true"),
    )
