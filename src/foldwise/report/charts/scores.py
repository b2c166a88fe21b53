"""What a scorecard shows: the confusion matrix, the curves of a ranking, calibration and residuals."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from foldwise.metrics.curves import Curve, ThresholdCurves
from foldwise.metrics.definitions import ratio
from foldwise.metrics.scorecard import Scorecard
from foldwise.report import marks
from foldwise.report.canvas import BLUE, COLOURS, DASHES, GREEN, GREY, INK, ORANGE, PALE, WASH, fitted, tick
from foldwise.report.layout import Exhibit
from foldwise.report.naming import metric_label
from foldwise.report.words import count, shorten

MOST_CLASSES_DRAWN = 25
MOST_CLASSES_COUNTED = 8
_SHADES = LinearSegmentedColormap.from_list("shades", ["white", BLUE])


def exhibits(card: Scorecard, threshold: float | None = None) -> Iterator[Exhibit]:
    if card.scatter is not None:
        some = f" ({len(card.scatter.x):,} of {card.n_rows:,} rows)" * (len(card.scatter.x) < card.n_rows)
        yield Exhibit(
            "predictions",
            "Actual against predicted" + some,
            "Each dot is a row that the model never saw; a perfect prediction lies on the dashed line.",
            partial(_scatter, card.scatter, False),
        )
        yield Exhibit(
            "residuals",
            "Residuals" + some,
            "Errors should form an even band around zero; a bend means a missed pattern, "
            "and a funnel means that their size depends on the prediction.",
            partial(_scatter, card.scatter, True),
        )
    n_classes = len(card.classes)
    if card.confusion:
        shown = min(n_classes, MOST_CLASSES_DRAWN)
        yield Exhibit(
            "confusion",
            "Confusion matrix" + f" ({shown} commonest of {n_classes:,} classes)" * (shown < n_classes),
            "Each row holds one actual class, shaded by the share that went to each prediction; "
            "the diagonal is right and the rest is wrong.",
            partial(_confusion, card),
            max(170, 12.5 * shown),
        )
    each = "" if n_classes == 2 else ", for each class against the rest"
    if card.roc:
        yield Exhibit(
            "roc",
            "ROC curve",
            f"The nearer the top left corner, the better the ranking{each}; the dashed line is guessing.",
            partial(_roc, card),
        )
        yield Exhibit(
            "precision-recall",
            "Precision against recall",
            f"Moving right finds more of the class, with more false alarms{each}; higher is better.",
            partial(_precision_recall, card),
        )
    if card.thresholds is not None and len(card.thresholds.threshold) > 1:
        yield Exhibit(
            "thresholds",
            "What each threshold gives",
            "A higher threshold flags fewer rows: recall falls, and precision tends to rise.",
            partial(_thresholds, card.thresholds, threshold),
        )
    if card.calibration:
        of = repr(shorten(card.classes[1])) if n_classes == 2 else "the likeliest class"
        yield Exhibit(
            "calibration",
            "Can the probabilities be believed?",
            f"Rows are grouped by their probability of {of}; "
            "where a group's 95% interval meets the dashed line, it came true about as often as predicted.",
            partial(_calibration, card),
        )


def _scatter(scatter: Curve, residuals: bool, axes: Axes) -> None:
    predicted, actual = np.array(scatter.x), np.array(scatter.y)
    opacity = 0.8 if len(actual) < 150 else 0.4
    axes.plot(predicted, actual - residuals * predicted, "o", color=BLUE, alpha=opacity, ms=4, mew=0)
    ends = np.array([predicted.min(), predicted.max()])
    axes.plot(ends, ends * (not residuals), "--", color=INK, linewidth=1)
    axes.set(xlabel="predicted", ylabel="actual − predicted" if residuals else "actual")


def _confusion(card: Scorecard, axes: Axes) -> None:
    totals = np.sum(card.confusion, axis=1)
    kept = np.sort(np.argsort(-totals, kind="stable")[:MOST_CLASSES_DRAWN])
    counts = np.array(card.confusion)[np.ix_(kept, kept)]
    shares = np.nan_to_num(ratio(counts, totals[kept, None]))
    names, few = [card.classes[k] for k in kept], len(kept) <= 4
    # Many names do not fit side by side, so the columns refer to the rows by number.
    places = marks.row_axis(axes, names if few else [f"{name}  {k}" for k, name in enumerate(names, 1)], 95)
    step = 1 if len(kept) <= 14 else 2
    columns = [fitted(name, 210 / len(kept)) if few else str(k) for k, name in enumerate(names, 1)]
    axes.set_xticks(places[::step], columns[::step], color=INK)
    edges = np.arange(len(kept) + 1) - 0.5
    axes.pcolormesh(edges, edges, shares, cmap=_SHADES, vmin=0, vmax=1, edgecolors=WASH, linewidth=0.5)
    if len(kept) <= MOST_CLASSES_COUNTED:
        for (row, column), value in np.ndenumerate(counts):
            text = count(value) if few else tick(float(f"{value:.3g}"))
            colour = "white" if shares[row, column] > 0.7 else INK
            axes.text(column, row, text, ha="center", va="center", color=colour, size=12 if few else 8)
    axes.set(xlabel="predicted", ylabel="actual", ylim=edges[[-1, 0]])
    axes.grid(False)


def _class_curves(axes: Axes, curves: Mapping[str, Curve], steps: str = "default") -> None:
    named = len(curves) <= len(COLOURS)
    for index, (label, curve) in enumerate(curves.items()):
        colour, dashes = (COLOURS[index], DASHES[index % 4]) if named else ((BLUE, 0.35), "-")
        # Steps hold each precision back to the recall before it, as average precision does.
        x, y = (0.0, *curve.x), (curve.y[0], *curve.y)
        (line,) = axes.plot(x, y, drawstyle=steps, color=colour, linestyle=dashes)
        if named or index == 0:
            line.set_label(marks.legend_name(label) if named else f"each of {len(curves):,} classes")
    marks.unit_square(axes)


def _mark_decision(axes: Axes, card: Scorecard, x: float | None, y: float | None) -> None:
    if len(card.classes) == 2 and x is not None and y is not None:
        axes.plot(x, y, "o", color=INK, markersize=7, label="at the threshold used")


def _roc(card: Scorecard, axes: Axes) -> None:
    axes.plot([0, 1], [0, 1], "--", color=PALE, linewidth=1.2)
    _class_curves(axes, card.roc)
    specificity = card.metrics["specificity"].value
    _mark_decision(axes, card, None if specificity is None else 1 - specificity, card.metrics["recall"].value)
    axes.set(xlabel="false alarms, as a share of the other rows", ylabel="recall")


def _precision_recall(card: Scorecard, axes: Axes) -> None:
    _class_curves(axes, card.precision_recall, "steps-pre")
    if len(card.classes) == 2:
        axes.axhline(
            card.baseline["precision"].value or 0, linestyle="--", color=GREY, lw=1, label="guessing"
        )
    _mark_decision(axes, card, card.metrics["recall"].value, card.metrics["precision"].value)
    axes.set(xlabel="recall", ylabel="precision")


def _thresholds(curves: ThresholdCurves, used: float | None, axes: Axes) -> None:
    x = curves.threshold
    axes.plot(x, curves.precision, color=BLUE, label="precision")
    axes.plot(x, curves.recall, "--", color=ORANGE, label="recall")
    for (name, values), colour in zip(curves.f_beta.items(), (GREEN, *COLOURS[3:]), strict=False):
        axes.plot(x, values, "-." if colour == GREEN else ":", color=colour, label=metric_label(name))
    axes.plot(x, curves.share_flagged, color=GREY, linewidth=1, label="share flagged")
    if used is not None:
        marks.mark_choice(axes, used, "threshold used")
    axes.set(xlabel="threshold", ylim=(-0.02, 1.02))


def _calibration(card: Scorecard, axes: Axes) -> None:
    predicted = [each.predicted for each in card.calibration]
    observed, low, high = marks.ends([each.observed for each in card.calibration])
    reach = np.nanmin([*predicted, *low, *observed]), np.nanmax([*predicted, *high, *observed])
    axes.plot(reach, reach, "--", color=GREY, linewidth=1)
    axes.vlines(predicted, low, high, color=BLUE, linewidth=1.2)
    axes.plot(predicted, observed, "o", color=BLUE)
    axes.set(xlabel="predicted probability", ylabel="share that came true")
