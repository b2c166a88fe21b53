"""Which rows to act on: what each threshold gives, as a chart and as a slider."""

import math
from collections.abc import Iterator

from foldwise.core.messages import Message
from foldwise.metrics.curves import ThresholdCurves
from foldwise.metrics.definitions import metric_label
from foldwise.metrics.scorecard import Scorecard
from foldwise.report import score_grids, thresholds
from foldwise.report.drawing import axes
from foldwise.report.drawing.plot import BLUE, COLOURS, GREEN, GREY, ORANGE, Axis, Mark, Plot, Series
from foldwise.report.layout import Exhibit, Frame, Section, Slider
from foldwise.report.results import Results
from foldwise.report.words import brief, count, number, percent, sentences, shorten_all


def section(card: Scorecard, threshold: float | None, advice: str = "") -> Section:
    """threshold: the one in use, as a probability wherever the scores stand for probabilities."""
    title = Message("section-decisions", "Which rows to act on")
    rule = _rule_in_use(card, threshold)
    return Section(
        "decisions",
        title,
        list(filter(None, [sentences(rule, advice)])),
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
        if not results.threshold.met:
            origin = Message(
                "threshold-nearest",
                "No threshold gave {aim}, so this is the nearest.",
                aim=results.threshold.aim,
            )
    return section(results.test, thresholds.of_study(results), origin)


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
            "flagged": percent(flagged / (positives + negatives)),
            "precision": percent(hits / flagged if flagged else None),
            "recall": percent(hits / positives),
            "cost": number((miss_cost * misses + false_alarms) / (positives + negatives)),
        }

    in_use = frame(
        sentences(_rule_in_use(card, threshold), Message("slider-in-use", "This is the rule in use.")),
        hits,
        hits + false_alarms,
    )
    more: list[Frame] = []
    fewer: list[Frame] = []
    for at, cut in thresholds.stops(curves).items():
        flagged = curves.share_flagged[at] * (positives + negatives)
        stop = frame(thresholds.rule(cut, bool(card.calibration)), curves.recall[at] * positives, flagged)
        # The rule in use takes the place of the stop that flags as many rows.
        if not math.isclose(flagged, hits + false_alarms):
            (more if flagged > hits + false_alarms else fewer).append(stop)
    negative, positive = shorten_all(card.classes, 24)
    cost = Message(
        "slider-cost",
        "Cost for each row, if a false alarm costs 1 and a miss {ratio}",
        ratio=brief(miss_cost),
    )
    return Slider(
        Message("slider-title", "What another threshold would give"),
        [*more, in_use, *fewer],
        len(more),
        (Message("slider-flagged", "Flagged"), Message("slider-not-flagged", "Not flagged")),
        ((_truly(positive), ("hits", "misses")), (_truly(negative), ("false_alarms", "passed"))),
        (
            (Message("slider-share", "Share of all rows that are flagged"), "flagged"),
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


def _rule_in_use(card: Scorecard, threshold: float | None) -> Message | None:
    if card.thresholds is None or not card.confusion:
        return None
    if threshold is None:
        return Message("rule-of-labels", "The predicted labels say which rows are flagged.")
    return thresholds.exact_rule(card, threshold) or Message(
        "rule-of-folds",
        "The threshold is {value}. The decisions that were scored do not follow from it alone, "
        "as when each fold of a test sets its own.",
        value=brief(threshold, 4),
    )


def _truly(label: str) -> Message:
    return Message("slider-truly", "Truly {label!r}", label=label)
