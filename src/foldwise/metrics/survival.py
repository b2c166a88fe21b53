"""Metrics of times to an event: Harrell's concordance, the Brier score at a horizon, and the deviance.

Here the first column of `Predictions.scores` is the risk by the horizon, and any others are the cumulative
hazards at the grid's times.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from foldwise.core.arrays import Array, Floats, Ints
from foldwise.core.estimate import Estimate
from foldwise.core.messages import Message
from foldwise.metrics import reasons
from foldwise.metrics.row_intervals import mean_loss, rate_interval
from foldwise.metrics.sample import Measured, Predictions, Sample, effective_count
from foldwise.objectives.losses import Poisson
from foldwise.objectives.survival import Grid, RiskSets, deviances, durations, events


def event_measures(rows: Predictions) -> Iterator[tuple[str, Measured]]:
    yield "concordance", concordance(rows.sample, rows.y, ranking(rows))
    yield "brier", brier(rows) if rows.has_probabilities else _undefined(reasons.only_ranks())
    if (hazards := curves(rows)) is None:
        yield "deviance", _undefined(Message("reason-one-horizon", "it needs the risks at every time"))
    else:
        yield "deviance", mean_loss(rows.sample, row_deviances(grid_of(rows), rows.y, hazards))


def grid_of(rows: Predictions) -> Grid:
    assert rows.grid is not None
    return rows.grid


def curves(rows: Predictions) -> Floats | None:
    """(rows, times) the cumulative hazards, where more than one risk was predicted."""
    assert rows.scores is not None
    return rows.scores[:, 1:] if rows.scores.shape[1] > 1 else None


def ranking(rows: Predictions) -> Floats:
    """Hazards never round to a tie, as risks near 1 do."""
    assert rows.scores is not None
    return rows.scores[:, -1]


def row_deviances(grid: Grid, y: Floats, hazards: Floats) -> Floats:
    failed, survived, stretch = grid.stretches(y)
    return deviances(failed, np.vecdot(survived, hazards), np.vecdot(stretch, hazards))


def concordance(sample: Sample, y: Floats, score: Floats) -> Measured:
    """Of the pairs whose first event is known, the share in which that row has the higher score.

    A tie in the scores counts half. Scores from different folds' models are never ranked against each other.
    """
    is_event, fold = events(y), np.zeros(len(y), int) if sample.folds is None else sample.folds
    # A row that was censored at the time of an event outlasted it.
    place = 2 * np.unique(durations(y), return_inverse=True)[1] + ~is_event
    rank, weight = np.unique(score, return_inverse=True)[1], sample.weight
    as_first = _later_rows(fold, place, rank, weight) * is_event
    as_second = _later_rows(fold, place.max() - place, rank.max() - rank, weight * is_event)
    lead, pairs = as_first + as_second
    if not (total := float(weight @ pairs)) > 0:
        return _undefined(Message("reason-no-pairs", "no row is known to outlast another's event"))
    somers = float(np.clip(weight @ lead / total, -1, 1))
    value, influence = (1 + somers) / 2, (lead - somers * pairs) / total
    estimate = rate_interval(sample, value, influence, is_event)
    return Measured(estimate, influence, step=0.5 / effective_count(weight * is_event))


def _later_rows(fold: Ints, place: Ints, rank: Ints, weight: Floats) -> Floats:
    """(2, rows) of the later rows in its fold: the lower ranks' weight less the higher ranks', and all.

    Two ranks first differ at one binary digit, so a sort for each digit counts every pair once.
    """
    span = int(place.max()) + 1

    def later(group: Array, counted: Floats) -> Floats:
        key = group.astype(np.int64) * span + place
        order = np.argsort(key)
        totals = np.append(0.0, np.cumsum(counted[order]))
        ends = np.searchsorted(key[order], [key - place + span - 1, key], side="right")
        return np.asarray(totals[ends[0]] - totals[ends[1]])

    digits = int(rank.max()).bit_length()
    rank = fold.astype(np.int64) << digits | rank
    lower = sum(
        (rank >> digit & 1) * later(rank >> digit + 1, weight * (~rank >> digit & 1))
        for digit in range(digits)
    )
    every = later(fold, weight)
    return np.array([2 * lower + later(rank, weight) - every, every])


class Censoring:
    """Rows whose state at the horizon is known, weighted to stand for those that were censored before it.

    The weights are one over the Kaplan-Meier chance of not being censored (Graf and others, 1999).
    """

    def __init__(self, sample: Sample, y: Floats, horizon: float) -> None:
        self.sample, self.had_event = sample, events(y) & (durations(y) <= horizon)
        self._is_lost = ~events(y) & (durations(y) < horizon)
        self._sets = sets = RiskSets(np.minimum(durations(y), horizon), sample.weight)
        # Of an event and a loss at one time, the event comes first.
        self._exposed = np.maximum(sets.at_risk(np.ones(len(y))) - sets.ending(~self._is_lost), 1e-300)
        self._hazard = sets.ending(self._is_lost) / self._exposed
        staying = np.append(1.0, np.cumprod(1 - self._hazard))[sets.place]
        self.weights: Floats = ~self._is_lost / staying
        self.reaches_horizon = not self._is_lost[sets.place == sets.place.max()].any()

    def values(self, known: Array) -> Floats:
        """(rows,) whose mean is the weighted mean, and whose spread allows for the weights being estimated.

        A lost row is credited with the mean of the rows that outlasted it, and they pay for it.
        """
        sets, weighted = self._sets, self.weights * known
        afterwards = (sets.at_risk(weighted) - sets.ending(weighted)) / self._exposed * (self._hazard > 0)
        paid = np.append(0.0, np.cumsum(afterwards * self._hazard))[sets.place + self._is_lost]
        return np.asarray(weighted + self._is_lost * afterwards[sets.place] - paid)

    def risk(self) -> Estimate:
        """One less the Kaplan-Meier estimate."""
        if not self.reaches_horizon:
            return Estimate.undefined(_too_short())
        values = self.values(self.had_event)
        risk = float(np.clip(self.sample.mean(values), 0, 1))
        return rate_interval(self.sample, risk, (values - risk) / len(values), ~self._is_lost)


def brier(rows: Predictions) -> Measured:
    censoring = Censoring(rows.sample, rows.y, grid_of(rows).horizon)
    if not censoring.reaches_horizon:
        return _undefined(_too_short())
    values = censoring.values(np.square(censoring.had_event - rows.numbers))
    score = float(np.clip(rows.sample.mean(values), 0, 1))
    influence = (values - score) / len(values)
    return Measured(rate_interval(rows.sample, score, influence, censoring.weights > 0), influence)


def as_counts(rows: Predictions) -> Predictions:
    """Each row's events beside the number that was expected, as predictions of a count.

    With whole curves, that is the hazard over the row's own follow-up, however short it is (Crowson, Atkinson
    and Therneau, 2016). Otherwise it is the risk by the horizon, and the events are weighted for censoring.
    """
    grid, counts = grid_of(rows), replace(rows, grid=None, loss=Poisson())
    if (hazards := curves(rows)) is None:
        censoring = Censoring(rows.sample, rows.y, grid.horizon)
        return replace(counts, y=censoring.weights * censoring.had_event)
    expected = np.vecdot(grid.weights(durations(rows.y)), hazards)
    observed = events(rows.y) & (durations(rows.y) <= grid.times[-1])
    return replace(counts, y=1.0 * observed, scores=expected[:, None], exposure=expected / hazards[:, -1])


def _too_short() -> Message:
    return Message("reason-short-follow-up", "no row was followed to the horizon")


def _undefined(reason: Message) -> Measured:
    return Measured(Estimate.undefined(reason))
