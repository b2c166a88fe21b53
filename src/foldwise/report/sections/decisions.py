"""Which rows to act on: what each threshold gives, as a chart and as a slider."""

import math
from collections.abc import Iterator
from dataclasses import replace

from foldwise.core.messages import Message
from foldwise.metrics.curves import ThresholdCurves
from foldwise.metrics.definitions import metric_label
from foldwise.metrics.scorecard import Scorecard
from foldwise.report import score_grids
from foldwise.report.drawing import axes
from foldwise.report.drawing.plot import BLUE, COLOURS, GREEN, GREY, ORANGE, Axis, Mark, Plot, Series
from foldwise.report.layout import Exhibit, Frame, Grid, Section, Slider
from foldwise.report.results import Results
from foldwise.report.words import brief, count, number, percent, sentences, shorten_all

# Scores nearer than this share of their size may differ by rounding alone, so no threshold parts them.
ROUNDING = 1e-13
# A probability of 0 comes back from its log-odds as less than this.
ALL_BUT_ZERO = 1e-300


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
        grids=[gains_grid(card), score_grids.cost_grid(card)],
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
    return section(results.test, threshold_of(results), origin)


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
    for at, cut in _stops(curves).items():
        flagged = curves.share_flagged[at] * (positives + negatives)
        stop = frame(_rule(card, cut), curves.recall[at] * positives, flagged)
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


def gains_grid(card: Scorecard) -> Grid:
    """With the threshold that flags each share."""
    grid, curves = score_grids.gains_grid(card), card.thresholds
    if curves is None:
        return grid
    stops, rows = _stops(curves), []
    for gain, (top, *measures) in zip(card.gains, grid.rows, strict=True):
        at = min(stops, key=lambda at: abs(curves.share_flagged[at] - gain.share))
        cut, flagged = stops[at], percent(curves.share_flagged[at])
        text = Message("gains-no-threshold", "none") if cut == -math.inf else _in_full(cut)
        if not math.isclose(curves.share_flagged[at], gain.share, rel_tol=0.05):
            text = Message(
                "gains-threshold-flags", "{threshold} (flags {share})", threshold=text, share=flagged
            )
        rows.append((top, text, *measures))
    header = (grid.header[0], Message("header-threshold", "Threshold"), *grid.header[1:])
    note = Message("grid-gains-threshold", "Each threshold comes as near to its share as these rows allow.")
    return replace(grid, header=header, rows=rows, note=sentences(grid.note, note))


def _stops(curves: ThresholdCurves) -> dict[int, float]:
    """Places on the curves, each with the shortest number that parts the rows there, or -inf for all rows."""
    gaps = zip(curves.next_lower, curves.threshold, strict=True)
    cuts = [_shortest_between(low, high, low / 2 + high / 2, 1) for low, high in gaps]
    return {0: -math.inf} | {at: cut for at, cut in enumerate(cuts) if cut is not None}


def _shortest_between(low: float, high: float, value: float, fewest_digits: int) -> float | None:
    """The value, rounded as far as it can be while it stays clear of both ends."""
    margin = ROUNDING * abs(value) + ALL_BUT_ZERO
    rounded = (float(f"{value:.{digits}g}") for digits in range(fewest_digits, 16))
    return next((each for each in rounded if low + margin < each < high - margin), None)


def _in_full(threshold: float) -> str:
    return brief(threshold, 15)


def _rule(card: Scorecard, threshold: float) -> Message:
    if threshold == -math.inf:
        return Message("answer-flag-all", "Every row is flagged.")
    if card.calibration:
        return Message(
            "answer-flag-above", "A row is flagged above a probability of {value}.", value=_in_full(threshold)
        )
    return Message(
        "rule-score-above", "A row is flagged above a score of {value}.", value=_in_full(threshold)
    )


def _rule_in_use(card: Scorecard, threshold: float | None) -> Message | None:
    """With as many digits as give the counts that were scored."""
    if card.thresholds is None or not card.confusion:
        return None
    if threshold is None:
        return Message("rule-of-labels", "The predicted labels say which rows are flagged.")
    below, above = card.thresholds.decided_between
    low, high = -math.inf if below is None else below, math.inf if above is None else above
    was_typed = float(f"{threshold:.6g}") == threshold
    if (cut := _shortest_between(low, high, threshold, 6 if was_typed else 3)) is not None:
        return _rule(card, cut)
    value = brief(threshold, 13)
    if low < high and math.isclose(threshold, high, rel_tol=2 * ROUNDING, abs_tol=ALL_BUT_ZERO):
        if card.calibration:
            return Message(
                "rule-chance-from", "A row is flagged at a probability of {value} or more.", value=value
            )
        return Message("rule-score-from", "A row is flagged at a score of {value} or more.", value=value)
    if low < high and math.isclose(threshold, low, rel_tol=2 * ROUNDING):
        return _rule(card, threshold)
    return Message(
        "rule-of-folds",
        "The threshold is {value}. The decisions that were scored do not follow from it alone, "
        "as when each fold of a test sets its own.",
        value=brief(threshold),
    )


def _truly(label: str) -> Message:
    return Message("slider-truly", "Truly {label!r}", label=label)
