"""Scores for each level of some columns, and the levels that the predictions serve clearly worse.

A level's rate alone moves its loss, its recall and its false alarms, even under a perfect model. So each test
has two parts. The level must be clearly worse on one measure, and also on a second that its rate or its
spread would push the other way, or not at all.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Literal, get_args

import numpy as np

from foldwise.core.arrays import Array, Bools, Floats, Ints
from foldwise.core.errors import user_error
from foldwise.core.estimate import Estimate
from foldwise.core.labels import label_text, merge_labels
from foldwise.core.messages import Message
from foldwise.core.vectors import MISSING, as_codes
from foldwise.metrics import reasons
from foldwise.metrics.baselines import own_constant
from foldwise.metrics.calibration import FEWEST_EVENTS, CalibrationLine, calibration_line
from foldwise.metrics.definitions import constant_losses, log_losses, metric_named, ratio
from foldwise.metrics.intervals import t_quantile
from foldwise.metrics.measures import estimates, in_pieces
from foldwise.metrics.row_intervals import mean_loss, rate, ratio_of_means, share_explained, skewed_interval
from foldwise.metrics.sample import Predictions

# The names of a column's levels, and each row's place among them.
Levels = tuple[Sequence[str], Ints]

# What can be wrong with a level. An earlier kind in one level can cause a later kind in the others.
Kind = Literal["never-caught", "total", "bias", "slope", "ranking", "errors", "misses", "false-alarms"]

MOST_LEVELS = 100
# A column of more numbers than this is cut at its quartiles.
MOST_NUMBERS = 20
# Smaller levels are scored, but not tested.
FEWEST_ROWS = 20
# The chance of any false alarm, which Bonferroni's correction shares among the tests.
FALSE_ALARMS = 0.02
# On many rows any difference is beyond chance, so it must also be of this size: as a ratio, as an odds
# ratio, or as a share of the typical error.
NOTABLE_RATIO, NOTABLE_ODDS, NOTABLE_BIAS = 1.1, 1.5, 0.2
# A recall below this share of the other rows' is told whatever the level's rate.
NEXT_TO_NONE = 0.1
# The second part of a test is tried only after the first has passed, and at 1%. It is in 95% margins.
SECOND = t_quantile(tail=0.01) / t_quantile()


@dataclass(frozen=True)
class Subgroup:
    """gain: the share of the loss of the level's own constant that the predictions remove.

    rate, share_flagged: of two classes, the share of the rows that are positive, and that are flagged.
    """

    rows: int
    metrics: dict[str, Estimate]
    gain: Estimate
    calibration: CalibrationLine | None
    rate: Estimate | None
    share_flagged: Estimate | None


@dataclass(frozen=True)
class Fault:
    """own, others: the measure that `kind` names, in this level and on the other rows.

    label: the class that is missed or falsely flagged, or the metric of the errors.
    """

    level: str
    kind: Kind
    own: Estimate
    others: Estimate
    label: str | None = None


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
        raise user_error(
            "by-too-many-levels",
            "Column {column!r} has {levels:,} different values, too many to score one by one. "
            "Name a column with at most {most}.",
            column=column,
            levels=len(names),
            most=MOST_LEVELS,
        )
    missing: str = Message("level-missing", "(missing)")
    while missing in names:
        missing = f"({missing})"
    return [*names, missing], np.append(number, len(names))[codes]


def counted_levels(by: Mapping[str, Levels], weight: Floats | None) -> Mapping[str, Levels]:
    """Without the rows of no weight, as in `Predictions.counted`."""
    return (
        by if weight is None else {name: (levels, codes[weight > 0]) for name, (levels, codes) in by.items()}
    )


def subgroup_scores(
    rows: Predictions, by: Mapping[str, Levels], metric: str
) -> dict[str, dict[str, Subgroup]]:
    """Column -> level -> its scores. Levels that hold no row are left out."""
    return {
        column: {names[at]: _subgroup(rows.take(codes == at), metric) for at in np.unique(codes)}
        for column, (names, codes) in by.items()
    }


def _subgroup(rows: Predictions, metric: str) -> Subgroup:
    sample, binary = rows.sample, len(rows.classes) == 2
    return Subgroup(
        len(rows.y),
        estimates(rows),
        _gain(rows, metric),
        calibration_line(rows),
        rate(sample, rows.y == 1).estimate if binary else None,
        rate(sample, rows.decisions == 1).estimate if binary and rows.has_decisions else None,
    )


def _gain(rows: Predictions, metric: str) -> Estimate:
    if not np.ptp(rows.y):
        return Estimate.undefined(reasons.constant_target())
    if rows.classes and not rows.has_decisions:
        return Estimate.undefined(reasons.only_ranks())
    return share_explained(rows.sample, *_losses(rows, metric)).estimate


def _losses(rows: Predictions, metric: str) -> tuple[Floats, Floats]:
    """(rows,) the losses of the predictions, and those of the rows' own constant."""
    if not rows.classes:
        row_losses = metric_named(metric, rows.loss).row_losses
        assert row_losses is not None and rows.scores is not None
        return row_losses(rows.y, rows.scores), row_losses(rows.y, own_constant(rows, metric)[:, None])
    share = np.bincount(rows.y, rows.sample.weight, len(rows.classes)) / len(rows.y)
    if rows.scores is None or not rows.has_probabilities:
        return 1.0 * (rows.y != rows.decisions), 1.0 * (rows.y != share.argmax())
    return in_pieces(log_losses, rows.y, rows.scores), constant_losses(share, log_losses)[rows.y]


def subgroup_faults(
    rows: Predictions, by: Mapping[str, Levels], scores: Mapping[str, Mapping[str, Subgroup]], metric: str
) -> dict[str, tuple[Fault, ...]]:
    """Column -> the faults of the levels that have its gravest kind of fault, that kind first."""
    tested = {
        column: [level for level, each in levels.items() if _can_be_judged(each, len(rows.y))]
        for column, levels in scores.items()
    }
    # Calibration has two measures, each of which can be off in two ways. Each class can be missed.
    n_tests = sum(map(len, tested.values())) * (4 + max(len(rows.classes), 1))
    faults = {}
    for column, levels in tested.items():
        if levels:
            tests = _LevelTests(rows, *by[column], scores[column], metric, FALSE_ALARMS / n_tests)
            found = sorted((fault for level in levels for fault in tests.faults(level)), key=_gravity)
            blamed = {fault.level for fault in found if fault.kind == found[0].kind}
            faults[column] = tuple(fault for fault in found if fault.level in blamed)
    return faults


def _gravity(fault: Fault) -> tuple[int, float]:
    """Misses in one level mirror false alarms in another, so of those the wider gap comes first."""
    kind = "misses" if fault.kind == "false-alarms" else fault.kind
    return get_args(Kind).index(kind), -abs((fault.own.value or 0.0) - (fault.others.value or 0.0))


def _can_be_judged(subgroup: Subgroup, n_rows: int) -> bool:
    has_interval = any(each.low is not None for each in subgroup.metrics.values())
    return has_interval and FEWEST_ROWS <= subgroup.rows <= n_rows - FEWEST_ROWS


@dataclass(frozen=True)
class _LevelTests:
    """Tests the levels of one column. tail: how often the first part of a test may pass by chance."""

    rows: Predictions
    names: Sequence[str]
    codes: Ints
    scores: Mapping[str, Subgroup]
    metric: str
    tail: float

    def faults(self, level: str) -> Iterator[Fault]:
        inside = self.codes == self.names.index(level)
        units = min(int(np.count_nonzero(self.rows.sample.totals(side))) for side in (inside, ~inside))
        degrees = max(units - 1, 1)
        clear = t_quantile(degrees, self.tail) / t_quantile(degrees)
        yield from self._calibration(level, inside, clear)
        if not self.rows.classes:
            yield from self._errors(level, inside, clear)
        elif self.rows.has_decisions:
            yield from self._misses(level, inside, clear)
        else:
            yield from self._ranking(level, inside, clear)

    def _calibration(self, level: str, inside: Bools, clear: float) -> Iterator[Fault]:
        """The predictions are of the wrong size there, and more so than on the other rows."""
        line = self.scores[level].calibration
        checks: list[tuple[Kind, Estimate, float, float]] = []
        if line is not None:
            checks.append(("total", line.observed_over_expected, 1.0, NOTABLE_RATIO - 1))
            checks.append(("slope", line.slope, 1.0, NOTABLE_RATIO - 1))
        elif not self.rows.classes:
            typical = self.scores[level].metrics["rmse"].value or np.inf
            checks.append(("bias", _bias(self.rows.take(inside)), 0.0, NOTABLE_BIAS * typical))
        for kind, own, right, notable in checks:
            off = _apart(own, Estimate(right, right, right))
            if abs(off) > clear and abs((own.value or 0.0) - right) > notable:
                others = _size(self.rows.take(~inside), kind)
                if _apart(own, others) * np.sign(off) > SECOND:
                    yield Fault(level, kind, own, others)

    def _errors(self, level: str, inside: Bools, clear: float) -> Iterator[Fault]:
        """The errors are larger there, and also beside how far the predictions leave the level's constant.

        Where all of a level's values are larger, the two grow together.
        """
        errors, weight = self._scaled_errors, self.rows.sample.weight
        own, others = (
            mean_loss(self.rows.take(side).sample, errors[side]).estimate for side in (inside, ~inside)
        )
        if not (_apart(own, others) > clear and (own.value or 0.0) > NOTABLE_RATIO * (others.value or 0.0)):
            return
        by_level = ratio(np.bincount(self.codes, weight * errors), np.bincount(self.codes, weight))
        better, (losses, departures) = self._in_levels_below(by_level, level), self._row_losses
        signal_to_noise = (
            ratio_of_means(self.rows.take(side).sample, departures[side], losses[side]).estimate
            for side in (better, inside)
        )
        if _apart(*signal_to_noise) > SECOND:
            name = "deviance" if self.metric == "d2" else "rmse" if self.metric == "r2" else self.metric
            others = estimates(self.rows.take(~inside))[name]
            yield Fault(level, "errors", self.scores[level].metrics[name], others, name)

    def _misses(self, level: str, inside: Bools, clear: float) -> Iterator[Fault]:
        """More of a class is missed there, and a row that is not given the class more often has it.

        A lower rate would raise the first and lower the second. Of two classes, a miss of the negative
        one is a false alarm.
        """
        rows, sample, binary = self.rows, self.rows.sample, len(self.rows.classes) == 2
        for k in np.flatnonzero(np.bincount(rows.y[inside]) >= FEWEST_EVENTS).tolist():
            truly, named = rows.y == k, rows.decisions == k
            own, others = (rate(sample, named, truly & side).estimate for side in (inside, ~inside))
            found, usual = own.value or 0.0, others.value or 0.0
            if not (_apart(others, own) > clear and usual * (1 - found) > NOTABLE_ODDS * found * (1 - usual)):
                continue
            if binary and k == 1 and found < NEXT_TO_NONE * usual:
                yield Fault(level, "never-caught", own, others, rows.classes[1])
                continue
            missed, present = (
                np.bincount(self.codes, sample.weight * each) for each in (truly & ~named, truly)
            )
            better = self._in_levels_below(ratio(missed, present), level)
            overlooked = (rate(sample, truly, ~named & side).estimate for side in (inside, better))
            if _apart(*overlooked) > SECOND or _apart(self._recall_if_alike(inside, k), own) > SECOND:
                if binary and k == 0:
                    alarms = (each.map(lambda end: 1 - end) for each in (own, others))
                    yield Fault(level, "false-alarms", next(alarms), next(alarms), rows.classes[1])
                else:
                    yield Fault(level, "misses", own, others, rows.classes[k])

    def _recall_if_alike(self, inside: Bools, k: int) -> Estimate:
        """The level's recall of one of two classes, if it had the threshold that the other rows have."""
        rows = self.rows
        if len(rows.classes) != 2 or rows.scores is None:
            return Estimate(None)
        score = rows.numbers if k else -rows.numbers
        cut = np.quantile(score[~inside], np.mean(rows.decisions[~inside] != k), method="inverted_cdf")
        return rate(rows.sample, score > cut, inside & (rows.y == k)).estimate

    def _ranking(self, level: str, inside: Bools, clear: float) -> Iterator[Fault]:
        """For scores that only rank: they are clearly worse there, and not shown to beat guessing."""
        own = self.scores[level].metrics["auc"]
        if own.low is not None and own.low <= 0.5:
            others = estimates(self.rows.take(~inside))["auc"]
            if _apart(others, own) > clear:
                yield Fault(level, "ranking", own, others)

    @cached_property
    def _scaled_errors(self) -> Floats:
        """(rows,) losses. The deviance of a count grows with its mean, so Pearson's errors stand in."""
        rows = self.rows
        if rows.loss is None or not metric_named(self.metric).needs_loss:
            return np.asarray(self._row_losses[0])
        return np.nan_to_num(ratio(np.square(rows.y - rows.numbers), rows.loss.variance(rows.numbers)))

    @cached_property
    def _row_losses(self) -> Floats:
        """(2, rows) the predictions' losses, and their distance in that loss from the level's constant."""
        rows, constant = self.rows, np.empty(len(self.codes))
        for at in np.unique(self.codes):
            constant[self.codes == at] = own_constant(rows.take(self.codes == at), self.metric)
        row_losses = metric_named(self.metric, rows.loss).row_losses
        assert row_losses is not None
        return np.array(
            [row_losses(rows.y, rows.numbers[:, None]), row_losses(rows.numbers, constant[:, None])]
        )

    def _in_levels_below(self, by_level: Floats, level: str) -> Bools:
        """The rows of the levels that do better. A mix of higher and lower rates would be no fair match."""
        return np.asarray(by_level < by_level[self.names.index(level)])[self.codes]


def _bias(rows: Predictions) -> Estimate:
    """The mean of the truth less its prediction."""
    errors = rows.y - rows.numbers
    mean = rows.sample.mean(errors)
    return skewed_interval(rows.sample, mean, (errors - mean) / len(errors))


def _size(rows: Predictions, kind: Kind) -> Estimate:
    if kind == "bias":
        return _bias(rows)
    if (line := calibration_line(rows)) is None:
        return Estimate.undefined(rows.sample.too_few)
    return line.slope if kind == "slope" else line.observed_over_expected


def _apart(a: Estimate, b: Estimate) -> float:
    """a - b, in units of its 95% margin; NaN without intervals.

    The margin combines the two intervals' facing ends (Zou's MOVER), so it allows for whatever they do.
    """
    (of_a, a_low, a_high), (of_b, b_low, b_high) = np.array([[e.value, e.low, e.high] for e in (a, b)], float)
    facing = (of_a - a_low, b_high - of_b) if of_a > of_b else (a_high - of_a, of_b - b_low)
    with np.errstate(divide="ignore", invalid="ignore"):
        return float((of_a - of_b) / np.hypot(*facing))


def _span(least: float, most: float) -> str:
    if least == most:
        return label_text(least)
    return Message("level-span", "{least} to {most}", least=label_text(least), most=label_text(most))
