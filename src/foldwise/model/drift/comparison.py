"""The verdict on new rows: which columns moved, and whether the score has worsened."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from foldwise.core.errors import FoldwiseError
from foldwise.core.estimate import Estimate
from foldwise.core.messages import Message
from foldwise.metrics.definitions import metric_named
from foldwise.model.drift.columns import ColumnDrift, examine, gross_shift, holm, shown
from foldwise.model.drift.reference import CellCounts, Reference

# Of the 5% of clean tables that may raise an alarm, the rest is left to the score and to gross shifts.
LEVEL = 0.04
# A change that is small in itself still matters if it moves the mean score by this many SDs.
LARGE_EFFECT = 0.1
MOST_SHOWN = 10


@dataclass(frozen=True)
class Drift:
    """columns: every used column, the drifted ones first, and then by their effect on the predictions.

    Where the new rows hold the target, `now` is their score on the named `metric`, beside the `promised` one.
    """

    n_rows: int
    columns: tuple[ColumnDrift, ...]
    metric: str | None = None
    promised: Estimate | None = None
    now: Estimate | None = None

    @property
    def shifted(self) -> tuple[ColumnDrift, ...]:
        """The columns whose change is both beyond chance and large enough to matter."""
        return tuple(column for column in self.columns if column.drifted)

    @property
    def score_worsened(self) -> bool:
        """The score now is worse than the promised one, and their intervals do not meet."""
        if self.metric is None or self.promised is None or self.now is None:
            return False
        higher_is_better = metric_named(self.metric).higher_is_better
        lower, upper = (self.now, self.promised) if higher_is_better else (self.promised, self.now)
        return lower.high is not None and upper.low is not None and lower.high < upper.low

    @property
    def drifted(self) -> bool:
        return bool(self.shifted) or self.score_worsened

    def summary(self) -> dict[str, Any]:
        return {
            "drifted": self.drifted,
            "rows": self.n_rows,
            "metric": self.metric,
            "promised": self.promised and self.promised.as_dict(),
            "now": self.now and self.now.as_dict(),
            "score_worsened": self.score_worsened,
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
        """The score, and what to do."""
        lines = []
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

    def __str__(self) -> str:
        return "\n".join([self.headline, *(f"  {line}" for line in self.details), *self.closing])

    __repr__ = __str__


def compare(
    reference: Reference, tally: CellCounts, effects: Mapping[str, float], target: str | None = None
) -> Drift:
    """effects: the shift that each column causes in the mean score, in SDs of the training scores.

    target: the column that matters most. It gets half of the chance of a false alarm to itself.
    """
    if not tally.n_rows:
        raise FoldwiseError(
            Message(
                "drift-no-rows", "There are no new rows to compare with the training rows. Give at least one."
            )
        )
    examined = [examine(name, reference, column, tally.n_rows) for name, column in tally.columns.items()]
    p_values = np.array([found.p_value for found, _ in examined])
    adjusted = holm(p_values)
    if target is not None:
        is_target = np.array([found.name == target for found, _ in examined])
        adjusted = np.minimum(2 * np.where(is_target, p_values, adjusted), 1.0)
    columns = []
    for (found, large), p_value in zip(examined, adjusted.tolist(), strict=True):
        effect = float(effects.get(found.name, math.nan))
        drifted = p_value <= LEVEL and (large or abs(effect) >= LARGE_EFFECT)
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


def gross_shifts(reference: Reference, tally: CellCounts) -> list[Message]:
    """A sentence for each column that is so far from training that its units or its export are in doubt."""
    if not tally.n_rows:
        return []
    found = (gross_shift(name, reference, column, tally.n_rows) for name, column in tally.columns.items())
    return [sentence for sentence in found if sentence]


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
