"""The threshold slider. Every position is worded here, so the page's script only swaps texts."""

from collections.abc import Sequence
from dataclasses import dataclass

from foldwise.core.messages import Message
from foldwise.metrics.scorecard import Scorecard
from foldwise.report.words import brief, count, number, percent, shorten_all

Frame = dict[str, str]


@dataclass(frozen=True)
class Slider:
    """frames: the texts at each position, by key, from the lowest threshold up. start: the one in use.

    decisions, truths: the confusion matrix's columns, and its rows with the keys of their cells.
    measures: a label and its key.
    """

    title: str
    frames: Sequence[Frame]
    start: int
    decisions: Sequence[str]
    truths: Sequence[tuple[str, Sequence[str]]]
    measures: Sequence[tuple[str, str]]
    warning: str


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
