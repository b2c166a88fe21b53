"""A threshold in words, with as many digits as give exactly the counts that were scored."""

import math

from foldwise.core.messages import Message
from foldwise.metrics.curves import ThresholdCurves
from foldwise.metrics.scorecard import Scorecard
from foldwise.report.results import Results
from foldwise.report.words import brief

# Scores nearer than this share of their size may differ by rounding alone, so no threshold parts them.
ROUNDING = 1e-13
# A probability of 0 comes back from its log-odds as less than this.
ALL_BUT_ZERO = 1e-300


def of_study(results: Results) -> float:
    return 0.5 if results.threshold is None else results.threshold.value


def rule(threshold: float, is_probability: bool = True) -> Message:
    if threshold == -math.inf:
        return Message("answer-flag-all", "Every row is flagged.")
    value = in_full(threshold)
    if is_probability:
        return Message("answer-flag-above", "A row is flagged above a probability of {value}.", value=value)
    return Message("rule-score-above", "A row is flagged above a score of {value}.", value=value)


def exact_rule(card: Scorecard, threshold: float) -> Message | None:
    """None where the decisions that were scored do not follow from this threshold."""
    if card.thresholds is None:
        return None
    (below, above), is_probability = card.thresholds.decided_between, bool(card.calibration)
    low, high = -math.inf if below is None else below, math.inf if above is None else above
    was_typed = float(f"{threshold:.6g}") == threshold
    if (cut := _shortest_between(low, high, threshold, 6 if was_typed else 3)) is not None:
        return rule(cut, is_probability)
    value = brief(threshold, 13)
    if low < high and math.isclose(threshold, high, rel_tol=2 * ROUNDING, abs_tol=ALL_BUT_ZERO):
        if is_probability:
            return Message(
                "rule-chance-from", "A row is flagged at a probability of {value} or more.", value=value
            )
        return Message("rule-score-from", "A row is flagged at a score of {value} or more.", value=value)
    if low < high and math.isclose(threshold, low, rel_tol=2 * ROUNDING):
        return rule(threshold, is_probability)
    return None


def stops(curves: ThresholdCurves) -> dict[int, float]:
    """Places on the curves, each with the shortest number that parts the rows there, or -inf for all rows."""
    gaps = zip(curves.next_lower, curves.threshold, strict=True)
    cuts = [_shortest_between(low, high, low / 2 + high / 2, 1) for low, high in gaps]
    return {0: -math.inf} | {at: cut for at, cut in enumerate(cuts) if cut is not None}


def in_full(threshold: float) -> str:
    return brief(threshold, 15)


def _shortest_between(low: float, high: float, value: float, fewest_digits: int) -> float | None:
    """The value, rounded as far as it can be while it stays clear of both ends."""
    margin = ROUNDING * abs(value) + ALL_BUT_ZERO
    rounded = (float(f"{value:.{digits}g}") for digits in range(fewest_digits, 16))
    return next((each for each in rounded if low + margin < each < high - margin), None)
