"""Scores for each level of some columns, and the level that is clearly worse than the other rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from foldwise.core.arrays import Array, Ints
from foldwise.core.errors import FoldwiseError
from foldwise.core.estimate import Estimate
from foldwise.core.labels import label_text, merge_labels
from foldwise.core.messages import Message
from foldwise.core.vectors import MISSING, as_codes
from foldwise.metrics.definitions import metric_named
from foldwise.metrics.intervals import t_quantile
from foldwise.metrics.measures import estimates, measures
from foldwise.metrics.sample import Predictions

# The names of a column's levels, and each row's place among them.
Levels = tuple[Sequence[str], Ints]

MOST_LEVELS = 100
# A column of more numbers than this is cut at its quartiles.
MOST_NUMBERS = 20
# Smaller levels are scored, but not tested.
FEWEST_ROWS = 20
FALSE_ALARMS = 0.04
# On many rows any difference is beyond chance, so the loss must also be this many times that of the others.
NOTABLE_RATIO = 1.1


@dataclass(frozen=True)
class Subgroup:
    rows: int
    metrics: dict[str, Estimate]


@dataclass(frozen=True)
class WorseSubgroup:
    """own, others: the metric in this level, and on all other rows. compared: how many levels were tested."""

    column: str
    level: str
    metric: str
    own: Estimate
    others: Estimate
    compared: int


def levels_of(column: str, values: Any) -> Levels:
    """Spellings of one label are one level, many numbers fall in quarters, and gaps are a level too."""
    distinct, codes = as_codes(column, values, allow_missing=True)
    present = codes != MISSING
    if len(distinct) > MOST_NUMBERS and all(isinstance(value, Real) for value in distinct):
        numbers = np.array(distinct, float)
        cuts = np.quantile(numbers[codes[present]], [0.25, 0.5, 0.75], method="lower")
        quarter = np.unique(np.searchsorted(cuts, numbers), return_inverse=True)[1]
        names = [
            _span(numbers[quarter == at].min(), numbers[quarter == at].max()) for at in np.unique(quarter)
        ]
        number: Array = quarter
    else:
        names, number = merge_labels(distinct, np.bincount(codes[present], minlength=len(distinct)))
    if len(names) > MOST_LEVELS:
        raise FoldwiseError(
            Message(
                "by-too-many-levels",
                "Column {column!r} has {levels:,} different values, too many to score one by one. "
                "Name a column with at most {most}.",
                column=column,
                levels=len(names),
                most=MOST_LEVELS,
            )
        )
    missing: str = Message("level-missing", "(missing)")
    while missing in names:
        missing = f"({missing})"
    return [*names, missing], np.append(number, len(names))[codes]


def subgroup_scores(rows: Predictions, by: Mapping[str, Levels]) -> dict[str, dict[str, Subgroup]]:
    """Column -> level -> its scores. Levels that hold no row are left out."""
    return {
        column: {
            names[at]: Subgroup(int(size), estimates(rows.take(codes == at)))
            for at, size in enumerate(np.bincount(codes))
            if size
        }
        for column, (names, codes) in by.items()
    }


def worse_subgroup(
    rows: Predictions, by: Mapping[str, Levels], scores: Mapping[str, Mapping[str, Subgroup]], metric: str
) -> WorseSubgroup | None:
    """The level that is most clearly worse than all other rows, with Bonferroni's correction.

    The margin combines the two intervals' facing ends (Zou's MOVER), so it allows for whatever they do.
    One side may lack its share of large losses, so the margin is at least what all the rows' spread implies.
    """
    tested = [
        (column, level, subgroup.metrics[metric])
        for column, levels in scores.items()
        for level, subgroup in levels.items()
        if FEWEST_ROWS <= subgroup.rows <= len(rows.y) - FEWEST_ROWS
        and subgroup.metrics[metric].low is not None
    ]
    overall, overall_low, overall_high = _as_loss(_estimate(rows, metric), metric)
    worst, clearest = None, 1.0
    for column, level, own in tested:
        loss, low, _ = _as_loss(own, metric)
        if loss <= overall:
            continue
        names, codes = by[column]
        is_inside = codes == list(names).index(level)
        inside, outside = rows.take(is_inside), rows.take(~is_inside)
        others = _estimate(outside, metric)
        usual, _, high = _as_loss(others, metric)
        share = rows.sample.mean(is_inside)
        if_alike = (overall_high - overall_low) / 2 / np.sqrt(share * (1 - share))
        degrees = max(min(inside.sample.effective_units, outside.sample.effective_units) - 1, 1)
        stretch = t_quantile(degrees, FALSE_ALARMS / len(tested)) / t_quantile(degrees)
        margin = stretch * np.maximum(np.hypot(loss - low, high - usual), if_alike)
        if loss > NOTABLE_RATIO * usual and loss - usual > clearest * margin > 0:
            worst = WorseSubgroup(column, level, metric, own, others, len(tested))
            clearest = (loss - usual) / margin
    return worst


def _estimate(rows: Predictions, metric: str) -> Estimate:
    with np.errstate(over="ignore", invalid="ignore"):  # What overflows is reported as undefined.
        return next(measured.estimate for name, measured in measures(rows) if name == metric)


def _as_loss(estimate: Estimate, metric: str) -> tuple[float, float, float]:
    """The value and its lower and upper ends, on a scale where 0 is perfect and more is worse."""
    value, low, high = np.array([estimate.value, estimate.low, estimate.high], float)
    return (1 - value, 1 - high, 1 - low) if metric_named(metric).higher_is_better else (value, low, high)


def _span(least: float, most: float) -> str:
    if least == most:
        return label_text(least)
    return Message("level-span", "{least} to {most}", least=label_text(least), most=label_text(most))
