"""The verdict on new rows: which columns moved, and whether the score has worsened."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np

from foldwise.core.errors import user_error
from foldwise.core.estimate import CONFIDENCE, Estimate
from foldwise.core.messages import Message
from foldwise.metrics.definitions import metric_named
from foldwise.model.drift.columns import ColumnDrift, examine, gross_shift, holm, shown
from foldwise.model.drift.reference import CellCounts, Reference

# Of the 5% of ordinary batches that may raise an alarm, these shares go to the columns, to observed against
# expected, and to the score. Without the target, the columns get twice theirs.
COLUMN_LEVEL, OUTCOME_LEVEL, SCORE_LEVEL = 0.02, 0.02, 0.01
# A change that is small in itself still matters if it moves the mean score by this many SDs.
LARGE_EFFECT = 0.1
MOST_SHOWN, MOST_INDICES = 10, 20


@dataclass(frozen=True)
class ObservedExpected:
    """The mean of a number, or the share of the class `label`, beside the mean of its predictions.

    low, high: between these, `observed` is ordinary. They are None where it cannot be tested.
    """

    label: str | None
    observed: float
    expected: float
    low: float | None = None
    high: float | None = None

    @property
    def drifted(self) -> bool:
        return self.low is not None and self.high is not None and not self.low <= self.observed <= self.high

    @property
    def message(self) -> Message:
        def worded(value: float) -> str:
            return shown(value) if self.label is None else f"{value:.1%}"

        if self.low is None or self.high is None:
            verdict = Message("drift-outcome-untested", "The gap could not be tested.")
        else:
            ends = {"low": worded(self.low), "high": worded(self.high)}
            verdict = (
                Message("drift-outcome-off", "That is outside the ordinary {low} to {high}.", **ends)
                if self.drifted
                else Message("drift-outcome-ordinary", "That is within the ordinary {low} to {high}.", **ends)
            )
        facts = {"observed": worded(self.observed), "expected": worded(self.expected), "verdict": verdict}
        if self.label is None:
            return Message(
                "drift-outcome-number",
                "The target's mean is {observed}, where {expected} was predicted. {verdict}",
                **facts,
            )
        return Message(
            "drift-outcome-class",
            "{observed} of the rows are {label!r}, where {expected} were predicted. {verdict}",
            label=self.label,
            **facts,
        )


@dataclass(frozen=True)
class Drift:
    """columns: every used column, the drifted ones first, and then by their effect on the predictions.

    Where the new rows hold the target, `now` is their score on the named `metric`, beside the `promised` one,
    and `outcomes` sets what was observed against what was expected.

    score_allowance: of a forecast, the share by which its loss may grow from one stretch of time to another.
    """

    n_rows: int
    columns: tuple[ColumnDrift, ...]
    metric: str | None = None
    promised: Estimate | None = None
    now: Estimate | None = None
    outcomes: tuple[ObservedExpected, ...] = ()
    score_allowance: float = 0.0

    @property
    def shifted(self) -> tuple[ColumnDrift, ...]:
        """The columns whose change is both beyond chance and large enough to matter."""
        return tuple(column for column in self.columns if column.drifted)

    @property
    def score_worsened(self) -> bool:
        """The difference from the promised score is beyond its margin, which is Zou and Donner's MOVER."""
        if self.metric is None or self.promised is None or self.now is None or self.promised.value is None:
            return False
        higher_is_better = metric_named(self.metric).higher_is_better
        lower, upper = (self.now, self.promised) if higher_is_better else (self.promised, self.now)
        if lower.value is None or lower.high is None or upper.value is None or upper.low is None:
            return False
        stretch = NormalDist().inv_cdf(1 - SCORE_LEVEL) / NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
        by_chance = stretch * math.hypot(lower.high - lower.value, upper.value - upper.low)
        loss = 1 - self.promised.value if higher_is_better else self.promised.value
        return upper.value - lower.value > math.hypot(by_chance, self.score_allowance * loss)

    @property
    def miscalibrated(self) -> bool:
        """What was observed is not what the model expected."""
        return any(outcome.drifted for outcome in self.outcomes)

    @property
    def drifted(self) -> bool:
        return bool(self.shifted) or self.score_worsened or self.miscalibrated

    def summary(self) -> dict[str, Any]:
        return {
            "drifted": self.drifted,
            "rows": self.n_rows,
            "metric": self.metric,
            "promised": self.promised and self.promised.as_dict(),
            "now": self.now and self.now.as_dict(),
            "score_worsened": self.score_worsened,
            "miscalibrated": self.miscalibrated,
            "outcomes": [vars(each) | {"drifted": each.drifted} for each in self.outcomes],
            "columns": [
                vars(each) | {"new_categories": list(each.new_categories), "message": str(each.message)}
                for each in self.columns
            ],
        }

    @property
    def headline(self) -> Message:
        if self.shifted:
            return Message(
                "drift-columns-moved",
                "Drift in {rows:new row|new rows}: {moved:,} of {columns:column|columns} moved.",
                rows=self.n_rows,
                moved=len(self.shifted),
                columns=len(self.columns),
            )
        if self.score_worsened:
            return Message(
                "drift-score-only",
                "Drift in {rows:new row|new rows}: the columns look as they did, but the score is worse.",
                rows=self.n_rows,
            )
        if self.miscalibrated:
            return Message(
                "drift-outcome-only",
                "Drift in {rows:new row|new rows}: the columns look as they did, but the outcomes are not as "
                "predicted.",
                rows=self.n_rows,
            )
        return Message(
            "drift-none",
            "No drift found in {rows:new row|new rows}: no column moved both beyond chance "
            "and enough to matter.",
            rows=self.n_rows,
        )

    @property
    def details(self) -> tuple[Message, ...]:
        """A line for each column that moved."""
        lines = [_detail(column) for column in self.shifted[:MOST_SHOWN]]
        if (rest := len(self.shifted) - MOST_SHOWN) > 0:
            lines.append(Message("drift-more-columns", "And {rest:more column|more columns}.", rest=rest))
        return tuple(lines)

    @property
    def closing(self) -> tuple[Message, ...]:
        """The stability indices, the outcomes, the score, and what to do."""
        # Of many classes, those that are off are enough.
        outcomes = [each for each in self.outcomes if each.drifted or len(self.outcomes) <= MOST_SHOWN]
        lines = [self._indices] if self.columns else []
        lines += [each.message for each in outcomes]
        if self.metric and self.promised and self.now:
            scores = {
                "metric": metric_named(self.metric).label,
                "now": _shown(self.now),
                "promised": _shown(self.promised),
            }
            lines.append(
                Message(
                    "drift-score-worse",
                    "{metric} is now {now}; {promised} was promised. That is worse beyond chance.",
                    **scores,
                )
                if self.score_worsened
                else Message("drift-score", "{metric} is now {now}; {promised} was promised.", **scores)
            )
        if self.drifted:
            lines.append(
                Message(
                    "drift-advice",
                    "Check how the new rows were made. If the change is real, fit again on recent rows.",
                )
            )
        return tuple(lines)

    @property
    def _indices(self) -> Message:
        ranked = sorted(self.columns, key=lambda column: -column.psi)
        indices = ", ".join(f"{column.name!r} {column.psi:.2f}" for column in ranked[:MOST_INDICES])
        if (rest := len(ranked) - MOST_INDICES) > 0:
            indices = Message("and-more", "{shown} and {rest:,} more", shown=indices, rest=rest)
        return Message("drift-indices", "Population stability index: {indices}.", indices=indices)

    def __str__(self) -> str:
        return "\n".join([self.headline, *(f"  {line}" for line in self.details), *self.closing])

    __repr__ = __str__


def compare(
    reference: Reference,
    tally: CellCounts,
    effects: Mapping[str, float],
    target: str | None = None,
    level: float = 2 * COLUMN_LEVEL,
) -> Drift:
    """effects: the shift that each column causes in the mean score, in SDs of the training scores.

    target: the column that matters most. It gets half of the chance of a false alarm to itself.
    level: the chance of any false alarm.
    """
    if not tally.n_rows:
        raise user_error(
            "drift-no-rows", "There are no new rows to compare with the training rows. Give at least one."
        )
    reference = reference.for_rows(tally)
    examined = [examine(name, reference, column, tally.n_rows) for name, column in tally.columns.items()]
    p_values = np.array([found.p_value for found, _ in examined])
    adjusted = holm(p_values)
    if target is not None:
        is_target = np.array([found.name == target for found, _ in examined])
        adjusted = np.minimum(2 * np.where(is_target, p_values, adjusted), 1.0)
    columns = []
    for (found, large), p_value in zip(examined, adjusted.tolist(), strict=True):
        effect = float(effects.get(found.name, math.nan))
        # What a trend or a season does to the predictions is what the model was fitted to do.
        matters = large or (abs(effect) >= LARGE_EFFECT and not reference.is_time(found.name))
        drifted = p_value <= level and matters
        if not drifted and (
            gross := gross_shift(found.name, reference, tally.columns[found.name], tally.n_rows)
        ):
            found, drifted = replace(found, message=gross), True
        columns.append(
            replace(found, drifted=drifted, p_value=p_value, effect=effect if math.isfinite(effect) else None)
        )
    columns.sort(
        key=lambda each: (not each.drifted, -abs(each.effect or 0), each.p_value, -(each.distance or 0))
    )
    return Drift(tally.n_rows, tuple(columns))


def _detail(column: ColumnDrift) -> Message:
    if not column.effect:
        return column.message
    return Message(
        "drift-effect",
        "{change} It moves the predictions by {effect:+,.2f} SD.",
        change=column.message,
        effect=column.effect,
    )


def _shown(estimate: Estimate) -> str:
    if estimate.value is None:
        return Message("drift-score-undefined", "undefined ({reason})", reason=estimate.reason)
    if estimate.low is None or estimate.high is None:
        return shown(estimate.value)
    value, low, high = map(shown, (estimate.value, estimate.low, estimate.high))
    return Message("drift-score-interval", "{value} ({low} to {high})", value=value, low=low, high=high)
