"""How well the predictions score, overall and in each subgroup."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from foldwise.core.arrays import Ints
from foldwise.core.messages import Message
from foldwise.metrics.curves import RankingCurve
from foldwise.metrics.definitions import metric_label, ratio
from foldwise.metrics.scorecard import Scorecard
from foldwise.model.ranges import Ranges
from foldwise.report import answers, everyday, score_grids
from foldwise.report.drawing import axes
from foldwise.report.drawing.axes import text_width
from foldwise.report.drawing.plot import (
    BLUE,
    COLOURS,
    DASHES,
    GREY,
    INK,
    PALE,
    WHITE,
    Axis,
    Mark,
    Plot,
    Rule,
    Series,
    Text,
    cells,
    dots,
    spans,
    tick,
    tint,
)
from foldwise.report.layout import Exhibit, Grid, Section
from foldwise.report.naming import prediction_text
from foldwise.report.results import Results
from foldwise.report.sections import survival
from foldwise.report.words import (
    count,
    from_to,
    part_of,
    percent,
    percent_with_range,
    sentences,
    series,
    shorten,
    shorten_all,
)

MOST_CLASSES_DRAWN = 25
MOST_CLASSES_COUNTED = 8
# Up to this many classes, the matrix shows the confused pairs at a glance.
FEW_CLASSES, MOST_CONFUSED = 4, 10


def accuracy(card: Scorecard, leading: str | None = None) -> Section:
    return Section(
        "test",
        Message("section-test", "How well it predicts"),
        exhibits=list(exhibits(card)),
        grids=[
            score_grids.metric_grid(card, leading),
            survival.risk_grid(card.risks),
            confused_grid(card),
            score_grids.class_grid(card),
            score_grids.calibration_grid(card),
        ],
    )


def test(results: Results) -> Section:
    said = [Message("test-source", "These scores come from {rows}.", rows=results.test_description)]
    if results.test_method == "nested-cv":
        said.append(
            Message(
                "test-nested",
                "Each row was predicted by a model that was prepared, tuned and chosen without it.",
            )
        )
    else:
        said.append(Message("test-sealed", "Nothing was learned or chosen from them."))
        if results.refit_all:
            said.append(
                Message(
                    "test-before-refit",
                    "The saved model was then refitted on every row, so the scores are of "
                    "the model before that.",
                )
            )
    paragraphs = list(filter(None, [sentences(*said), answers.required(results)]))
    section = accuracy(results.test, results.metric.name)
    return replace(
        section,
        paragraphs=paragraphs,
        grids=[*section.grids, _coverage(results), survival.trend_grid(results.trends)],
    )


def range_grid(results: Results, ranges: Ranges | None) -> Grid | None:
    """The model's own range at the 10th, 50th and 90th percentile of its predictions for the test rows."""
    scatter, level = results.test.scatter, next(iter(results.interval_coverage), None)
    if ranges is None or scatter is None or level is None or not ranges.reaches(level):
        return None
    predicted = np.quantile(scatter.x, [0.1, 0.5, 0.9], method="nearest")
    text = partial(prediction_text, results)
    names = (
        Message("range-low", "A low one"),
        Message("range-middling", "A middling one"),
        Message("range-high", "A high one"),
    )
    rows = [
        (name, text(each), from_to(text(low), text(high)))
        for name, each, (low, high) in zip(names, predicted, ranges.around(predicted, level), strict=True)
    ]
    header = (
        "",
        Message("header-predicted", "Predicted {target}", target=shorten(results.target)),
        Message("header-range", "{level} range of the true value", level=percent(level)),
    )
    note: str = Message(
        "grid-ranges-note",
        "A tenth of the predictions are under the low one, and a tenth over the high one. "
        "Such ranges held the true value for {held} of the test rows.",
        held=percent(results.interval_coverage[level].value),
    )
    title = Message("grid-ranges", "How far off may one prediction be?")
    if columns := ranges.spread.steps:
        varies = Message(
            "grid-ranges-vary",
            "A row's own range is wider or narrower by its {columns}.",
            columns=series(shorten_all((each.variable for each in columns), 30)),
        )
        note = sentences(note, varies)
    return Grid(title, header, rows, note)


def _coverage(results: Results) -> Grid:
    rows = [(percent(level), percent_with_range(held)) for level, held in results.interval_coverage.items()]
    header = (
        Message("header-promised", "Share asked for"),
        Message("header-covered", "Share of test rows inside"),
    )
    note = Message(
        "grid-coverage-note", "`predict --interval` gives each row a range that should hold its true value."
    )
    in_time = Message("grid-coverage-in-time", "If the data changes, later rows may fall inside less often.")
    title = Message("grid-coverage", "Do the ranges of single predictions hold?")
    return Grid(title, header, rows, sentences(note, in_time if "time" in results.columns.values() else None))


def subgroups(card: Scorecard) -> Section:
    reading = Message(
        "subgroups-reading",
        "A small subgroup has a wide interval, so compare the intervals and not only the scores.",
    )
    return Section(
        "subgroups",
        Message("section-subgroups", "Does it hold for every subgroup?"),
        [sentences(everyday.subgroups(card), reading)],
        grids=list(score_grids.subgroup_grids(card)),
    )


def exhibits(card: Scorecard) -> Iterator[Exhibit]:
    yield from survival.exhibits(card.risks)
    if card.scatter is not None:
        n_shown = len(card.scatter.x)
        yield Exhibit(
            "predictions",
            part_of(Message("chart-predictions", "Actual against predicted"), n_shown, card.n_rows),
            Message(
                "chart-predictions-reading",
                "Each dot is a row. A perfect prediction lies on the dashed line.",
            ),
            _scatter(card.scatter, False),
        )
        yield Exhibit(
            "residuals",
            part_of(Message("chart-residuals", "The error of each row"), n_shown, card.n_rows),
            Message(
                "chart-residuals-reading",
                "Errors should form an even band around zero. A curve means a missed pattern. "
                "A band that widens means that larger predictions have larger errors.",
            ),
            _scatter(card.scatter, True),
        )
    if card.confusion:
        n_shown = min(len(card.classes), MOST_CLASSES_DRAWN)
        yield Exhibit(
            "confusion",
            part_of(Message("chart-confusion", "Confusion matrix"), n_shown, len(card.classes)),
            sentences(
                Message(
                    "chart-confusion-reading",
                    "Each row holds one actual class, shaded by the share that went to each prediction. "
                    "The diagonal is right, and the rest is wrong.",
                ),
                Message("chart-confusion-part", "It holds the most confused classes, and then the commonest.")
                if n_shown < len(card.classes)
                else None,
            ),
            _confusion(card),
        )
    if card.calibration:
        yield Exhibit(
            "calibration",
            Message("chart-calibration", "Can the probabilities be believed?"),
            _calibration_reading(card),
            _calibration(card),
        )
    if card.roc:
        each = Message("chart-each-class", "Each line is one class against the rest.") * (
            len(card.classes) > 2
        )
        reading = Message(
            "chart-roc-reading",
            "The nearer the top left corner, the better the ranking. The dashed line is guessing.",
        )
        yield Exhibit("roc", Message("chart-roc", "ROC curve"), sentences(reading, each), _roc(card))
        reading = Message(
            "chart-precision-recall-reading",
            "Moving right finds more of the class, with more false alarms. Higher is better.",
        )
        yield Exhibit(
            "precision-recall",
            Message("chart-precision-recall", "Precision against recall"),
            sentences(reading, each),
            _precision_recall(card),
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


def _scatter(scatter: RankingCurve, residuals: bool) -> Plot:
    predicted, actual = np.array(scatter.x), np.array(scatter.y)
    ends, opacity = np.array([predicted.min(), predicted.max()]), 0.8 if len(actual) < 150 else 0.4
    marks = (
        Series(predicted, actual - residuals * predicted, dash=None, marker="o", size=4, opacity=opacity),
        Series(ends, ends * (not residuals), INK, dash="dashed", width=1),
    )
    label = Message("axis-residual", "actual − predicted") if residuals else _actual()
    return Plot(Axis(_predicted()), Axis(label), marks)


def _confused_pairs(card: Scorecard) -> Ints:
    """(pairs, 2) an actual class and its wrong prediction, the worst first.

    A mistake counts by its rows times their share of the class. By rows alone a large class would hide
    a small one that is always wrong, and by share alone a single row would lead.
    """
    counts = np.array(card.confusion)
    harm = np.nan_to_num(counts * ratio(counts, counts.sum(axis=1, keepdims=True)))
    np.fill_diagonal(harm, 0.0)
    return np.argwhere(harm > 0)[np.argsort(-harm[harm > 0], kind="stable")[:MOST_CONFUSED]]


def confused_grid(card: Scorecard) -> Grid:
    """Empty unless there are many classes."""
    pairs = _confused_pairs(card) if len(card.confusion) > FEW_CLASSES else ()
    rows = []
    for actual, predicted in pairs:
        mistaken, of_class = card.confusion[actual][predicted], sum(card.confusion[actual])
        rows.append(
            (card.classes[actual], card.classes[predicted], count(mistaken), percent(mistaken / of_class))
        )
    header = (
        Message("header-actual-class", "Actual class"),
        Message("header-taken-for", "Taken for"),
        Message("header-rows", "Rows"),
        Message("header-share-of-class", "Share of the class"),
    )
    return Grid(Message("grid-confused", "The most confused pairs"), header, rows, n_text=2)


def _confusion(card: Scorecard) -> Plot:
    totals = np.sum(card.confusion, axis=1)
    confused_first = dict.fromkeys([*_confused_pairs(card).ravel(), *np.argsort(-totals, kind="stable")])
    kept = np.sort(list(confused_first)[:MOST_CLASSES_DRAWN])
    counts = np.array(card.confusion)[np.ix_(kept, kept)]
    shares = np.nan_to_num(ratio(counts, totals[kept, None]))
    names, few = [card.classes[k] for k in kept], len(kept) <= FEW_CLASSES
    marks: list[Mark] = [cells([[tint(BLUE, 0.04 + 0.96 * share) for share in row] for row in shares])]
    if len(kept) <= MOST_CLASSES_COUNTED:
        for (row, column), value in np.ndenumerate(counts):
            text = count(value) if few else tick(float(f"{value:.3g}"))
            marks.append(
                Text(column, row, text, WHITE if shares[row, column] > 0.7 else INK, 12 if few else 8)
            )
    # Names that do not fit side by side are turned upright.
    upright = not few and max(map(text_width, names)) > 210 / len(kept)
    beside = axes.fitted_apart(names, 95)
    below = beside if upright else axes.fitted_apart(names, 210 / len(kept))
    x = replace(axes.named_axis(below, _predicted()), upright=upright)
    return Plot(x, axes.named_axis(beside, _actual(), downwards=True), marks, max(170, 12.5 * len(kept)))


def _class_curves(curves: Mapping[str, RankingCurve], in_steps: bool = False) -> Iterator[Series]:
    named = len(curves) <= len(COLOURS)
    together = Message("legend-each-class", "each of {n:,} classes", n=len(curves))
    labels = axes.legend_names(list(curves))
    for at, curve in enumerate(curves.values()):
        x, y = np.array([0.0, *curve.x]), np.array([curve.y[0], *curve.y])
        if in_steps:
            # Steps hold each precision back to the recall before it, as average precision does.
            x, y = np.repeat(x, 2)[:-1], np.repeat(y, 2)[1:]
        if named:
            yield Series(x, y, COLOURS[at], labels[at], dash=DASHES[at % 4])
        else:
            yield Series(x, y, BLUE, "" if at else together, opacity=0.35)


def _decision(card: Scorecard, x: float | None, y: float | None) -> Iterator[Series]:
    if len(card.classes) == 2 and x is not None and y is not None:
        yield dots(x, y, INK, Message("legend-at-threshold", "at the threshold used"), size=7)


def _roc(card: Scorecard) -> Plot:
    specificity, recall = card.metrics["specificity"].value, card.metrics["recall"].value
    marks = (
        Series([0, 1], [0, 1], PALE, dash="dashed", width=1.2),
        *_class_curves(card.roc),
        *_decision(card, None if specificity is None else 1 - specificity, recall),
    )
    x = axes.share_axis(Message("axis-false-alarms", "false alarms, as a share of the other rows"))
    return Plot(x, axes.share_axis(metric_label("recall")), marks)


def _precision_recall(card: Scorecard) -> Plot:
    marks: list[Mark] = [*_class_curves(card.precision_recall, in_steps=True)]
    if len(card.classes) == 2:
        label = Message("legend-guessing", "guessing")
        marks.append(Rule("y", card.baseline["precision"].value or 0, GREY, label, "dashed"))
    marks += _decision(card, card.metrics["recall"].value, card.metrics["precision"].value)
    return Plot(axes.share_axis(metric_label("recall")), axes.share_axis(metric_label("precision")), marks)


def _calibration(card: Scorecard) -> Plot:
    predicted = [each.predicted for each in card.calibration]
    observed, low, high = axes.ends([each.observed for each in card.calibration])
    reach = np.nanmin([*predicted, *low, *observed]), np.nanmax([*predicted, *high, *observed])
    return Plot(
        Axis(Message("axis-probability", "predicted probability")),
        Axis(Message("axis-came-true", "share that came true")),
        [
            Series(reach, reach, GREY, dash="dashed", width=1),
            spans("y", predicted, low, high),
            dots(predicted, observed),
        ],
    )
