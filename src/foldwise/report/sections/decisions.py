"""Which rows to act on: what each threshold gives, as a chart and as a slider."""

from collections.abc import Iterator
from dataclasses import replace

from foldwise.core.messages import Message
from foldwise.metrics.curves import ThresholdCurves
from foldwise.metrics.definitions import metric_label
from foldwise.metrics.scorecard import Scorecard
from foldwise.report import answers, score_grids
from foldwise.report.drawing import axes
from foldwise.report.drawing.plot import (
    BLUE,
    COLOURS,
    GREEN,
    GREY,
    ORANGE,
    Axis,
    Mark,
    Plot,
    Series,
)
from foldwise.report.layout import Exhibit, Frame, Section, Slider
from foldwise.report.results import Results
from foldwise.report.words import (
    brief,
    count,
    number,
    percent,
    sentences,
    shorten_all,
)


def section(card: Scorecard, threshold: float | None = None) -> Section:
    return Section(
        "decisions",
        Message("section-decisions", "Which rows to act on"),
        slider=threshold_slider(card, threshold),
        exhibits=list(exhibits(card, threshold)),
        grids=[score_grids.gains_grid(card), score_grids.cost_grid(card)],
    )


def of_study(results: Results) -> Section:
    if results.threshold is None:
        origin = Message(
            "threshold-not-set",
            "To set the threshold for your purpose, use --cost-ratio, --flag-share, "
            "--min-recall or --min-precision.",
        )
    else:
        origin = Message("threshold-set", "The threshold was set for {aim}.", aim=results.threshold.aim)
    found = section(results.test, threshold_of(results))
    return replace(found, paragraphs=[sentences(answers.threshold(results), origin)])


def threshold_of(results: Results) -> float:
    return 0.5 if results.threshold is None else results.threshold.value


def exhibits(card: Scorecard, threshold: float | None) -> Iterator[Exhibit]:
    if card.thresholds is not None and len(card.thresholds.threshold) > 1:
        yield Exhibit(
            "thresholds",
            Message("chart-thresholds", "What each threshold gives"),
            Message(
                "chart-thresholds-reading",
                "A higher threshold flags fewer rows: recall falls, and precision tends to rise.",
            ),
            _thresholds(card.thresholds, threshold),
        )


def _thresholds(curves: ThresholdCurves, used: float | None) -> Plot:
    x = curves.threshold
    marks: list[Mark] = [
        Series(x, curves.precision, BLUE, metric_label("precision")),
        Series(x, curves.recall, ORANGE, metric_label("recall"), dash="dashed"),
    ]
    for (name, values), colour in zip(curves.f_beta.items(), (GREEN, *COLOURS[3:]), strict=False):
        dash = "dashdot" if colour == GREEN else "dotted"
        marks.append(Series(x, values, colour, metric_label(name), dash=dash))
    label = Message("legend-share-flagged", "share flagged")
    marks.append(Series(x, curves.share_flagged, GREY, label, width=1))
    if used is not None:
        marks.append(axes.choice_at(used, Message("legend-threshold-used", "threshold used")))
    return Plot(Axis(Message("axis-threshold", "threshold")), axes.share_axis(""), marks)


def threshold_slider(card: Scorecard, threshold: float | None) -> Slider | None:
    curves = card.thresholds
    if curves is None or not card.confusion or len(curves.threshold) < 2:
        return None
    (passed, false_alarms), (misses, hits) = card.confusion
    positives, negatives = misses + hits, passed + false_alarms
    miss_cost = 1.0 if card.costs is None else card.costs.ratio

    def frame(rule: str, hits: float, flagged: float) -> Frame:
        # Counts come back from shares, so their rounding error is removed.
        hits, false_alarms = round(hits, 6), round(flagged - hits, 6)
        misses, passed = round(positives - hits, 6), round(negatives - false_alarms, 6)
        return {
            "rule": rule,
            "hits": count(hits),
            "misses": count(misses),
            "false_alarms": count(false_alarms),
            "passed": count(passed),
            "precision": percent(hits / flagged if flagged else None),
            "recall": percent(hits / positives),
            "cost": number((miss_cost * misses + false_alarms) / (positives + negatives)),
        }

    flagged = [share * (positives + negatives) for share in curves.share_flagged]
    frames = [
        frame(
            Message("slider-rule", "Flag rows at {threshold} or above.", threshold=number(at)),
            recall * positives,
            n,
        )
        for at, recall, n in zip(curves.threshold, curves.recall, flagged, strict=True)
    ]
    start = sum(round(n - hits - false_alarms, 6) > 0 for n in flagged)
    frames.insert(start, frame(_rule_in_use(threshold), hits, hits + false_alarms))
    negative, positive = shorten_all(card.classes, 24)
    cost = Message(
        "slider-cost",
        "Cost for each row, if a false alarm costs 1 and a miss {ratio}",
        ratio=brief(miss_cost),
    )
    return Slider(
        Message("slider-title", "What another threshold would give"),
        frames,
        start,
        (Message("slider-flagged", "Flagged"), Message("slider-not-flagged", "Not flagged")),
        ((_truly(positive), ("hits", "misses")), (_truly(negative), ("false_alarms", "passed"))),
        (
            (
                Message("slider-precision", "Precision: flagged rows that are {label!r}", label=positive),
                "precision",
            ),
            (Message("slider-recall", "Recall: {label!r} rows that are flagged", label=positive), "recall"),
            (cost, "cost"),
        ),
        Message(
            "slider-warning",
            "A threshold that you pick by looking at these rows is no longer tested: on new rows it will "
            "tend to do worse than it does here.",
        ),
    )


def _rule_in_use(threshold: float | None) -> Message:
    if threshold is None:
        return Message("slider-in-use", "This is the threshold in use.")
    return Message(
        "slider-rule-in-use",
        "Flag rows above {threshold}. This is the threshold in use.",
        threshold=number(threshold),
    )


def _truly(label: str) -> Message:
    return Message("slider-truly", "Truly {label!r}", label=label)
