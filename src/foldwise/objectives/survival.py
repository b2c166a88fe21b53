"""The arithmetic of times to an event: risk sets, Breslow's baseline, and the grid on which it is kept.

One number holds a row's truth: its duration, with a minus sign where it was censored.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Self

import numpy as np

from foldwise.core.arrays import Array, Bools, Floats, Ints
from foldwise.core.messages import Message
from foldwise.objectives.links import from_logs
from foldwise.objectives.response import per_row

# The deviance parts the follow-up into at most so many stretches, and the grid parts each of those again.
MOST_STRETCHES, MOST_STEPS = 10, 3
# A step of the grid holds about twice this many events or more, and this many rows reach its end.
FEWEST_ROWS = 5


def signed(duration: Array, is_event: Array) -> Floats:
    return np.asarray(np.copysign(duration, is_event - 0.5))


def durations(y: Floats) -> Floats:
    return np.abs(y)


def events(y: Floats) -> Bools:
    """The sign bit also tells a row that was censored at time 0."""
    return ~np.signbit(y)


def negative_duration() -> Message:
    return Message("duration-below-zero", "A duration cannot be negative: mend it, or drop the row.")


class RiskSets:
    """Rows by their distinct `times`. place: (rows,) each row's time among those."""

    def __init__(self, y: Floats, weight: Floats | None = None) -> None:
        self.times, self.place, counts = np.unique(durations(y), return_inverse=True, return_counts=True)
        self.is_event, self.weight = events(y), np.ones(len(y)) if weight is None else weight / weight.mean()
        self._order, self._starts = np.argsort(self.place), np.cumsum(counts) - counts
        self.n_events = self.ending(self.is_event)

    def ending(self, values: Array) -> Floats:
        """(times, ...) weighted totals over the rows that end at each time."""
        return np.add.reduceat((values * per_row(self.weight, values))[self._order], self._starts)

    def at_risk(self, values: Array) -> Floats:
        """(times, ...) the same over the rows that last until each time, or longer."""
        return np.cumsum(self.ending(values)[::-1], axis=0)[::-1]

    def jumps(self, scores: Floats) -> Floats:
        """(times, ...) of Breslow's baseline hazard, under (rows, ...) log hazard ratios."""
        return per_row(self.n_events, scores) / self.at_risk(hazard_ratios(scores))

    def exposures(self, scores: Floats) -> Floats:
        """(rows, ...) the cumulative baseline hazard at each row's own time."""
        return np.cumsum(self.jumps(scores), axis=0)[self.place]

    def partial_deviance(self, scores: Floats) -> Floats:
        """(...) minus twice the logarithm of Cox's partial likelihood."""
        totals = np.log(self.at_risk(hazard_ratios(scores)))
        return np.asarray(2 * (self.n_events @ totals - (self.weight * self.is_event) @ scores))

    def until(self, steps: Floats, times: Floats) -> Floats:
        """The (self.times, ...) steps, added up to each of some other times."""
        totals = np.cumsum(np.insert(steps, 0, 0.0, axis=0), axis=0)
        return totals[np.searchsorted(self.times, times, side="right")]

    def kaplan_meier(self) -> Floats:
        """(times,) the share that is still free of the event after each."""
        return np.cumprod(np.maximum(1 - self.jumps(np.zeros(len(self.place))), 0.0), dtype=float)


def hazard_ratios(scores: Floats) -> Floats:
    """Never 0, so that every risk set has something to divide by."""
    return from_logs(np.maximum(scores, -150.0))


@dataclass(frozen=True)
class Grid:
    """The times at which a cumulative hazard is kept. It is straight between them.

    times: rising from 0 to the end of the follow-up. They are round numbers, and so no one's own time.
    cuts: those of them that end the stretches by which the deviance is measured.
    horizon: the time by which the risk is wanted.
    """

    times: tuple[float, ...]
    cuts: tuple[float, ...]
    horizon: float

    @classmethod
    def of(cls, y: Floats, horizon: float) -> Self:
        """With about as many events in each step. The horizon is one of the times, so its risk is exact."""
        ended, longest = np.sort(y[events(y)]), np.sort(durations(y))[-FEWEST_ROWS:]
        end = _roundest(longest[0], longest[-1]) or float(longest[-1])
        n_stretches = int(np.clip(len(ended) // (2 * FEWEST_ROWS), 1, MOST_STRETCHES))
        steps = int(np.clip(len(ended) // (2 * FEWEST_ROWS * MOST_STRETCHES), 1, MOST_STEPS))
        shares = (np.arange(1, n_stretches * steps)[:, None] + [-0.25, 0.25]) / (n_stretches * steps)
        inner = [min(_roundest(*np.quantile(ended, near)), end) for near in shares]
        cuts = np.unique([*inner[steps - 1 :: steps], end])
        cuts = cuts[np.diff(np.searchsorted(ended, cuts, side="right"), prepend=0) > 0]
        return cls(tuple(sorted({0.0, *inner, end, horizon})), tuple(cuts.tolist()), horizon)

    def baselines(self, sets: RiskSets, scores: Floats) -> Floats:
        """(models, times) Breslow's cumulative hazards, under the rows' (rows, models) log hazard ratios.

        A fold's rows may have no event in some stretch. Half an event there keeps every deviance finite.
        """
        times, cuts = np.array(self.times), np.array(self.cuts)
        is_empty = np.diff(sets.until(sets.n_events, cuts), prepend=0.0) == 0
        halves = (times[:, None] >= cuts) @ (0.5 * is_empty)
        hazards = sets.until(sets.jumps(scores), times)
        return np.asarray(hazards + halves[:, None] / (sets.weight @ hazard_ratios(scores))).T

    def weights(self, at: Floats) -> Floats:
        """(len(at), times) which turn the hazards on the grid into those at other times, or at its end."""
        return np.column_stack([np.interp(at, self.times, unit) for unit in np.eye(len(self.times))])

    def stretches(self, y: Floats) -> tuple[Bools, Floats, Floats]:
        """Which rows had the event in a stretch, and as `weights` the time survived and that stretch."""
        stretch: Ints = np.searchsorted(self.cuts, durations(y))
        failed = events(y) & (stretch < len(self.cuts))
        survived = np.where(failed[:, None], self._at_cuts[stretch], self.weights(durations(y)))
        return failed, survived, (self._at_cuts[stretch + failed] - survived) * failed[:, None]

    @cached_property
    def _at_cuts(self) -> Floats:
        """Nothing comes before the first stretch, not even an event at time 0."""
        return np.insert(self.weights(np.array(self.cuts)), 0, 0.0, axis=0)


def deviances(failed: Bools, survived: Floats, stretch: Floats) -> Floats:
    """Minus twice the log of the chance of what was seen, from the hazards of `Grid.stretches`.

    The Poisson deviance of the fit would not do: without censoring it is the same for the true model as for
    none, since each brings a baseline of its own.
    """
    chance = np.maximum(-np.expm1(-stretch), np.finfo(float).tiny)
    return np.asarray(2 * (survived - per_row(failed, chance) * np.log(chance)))


def _roundest(low: float, high: float) -> float:
    """The number of the fewest digits from `low` to `high`."""
    if not low < high:
        return float(high)
    steps = (size * 10.0**power for power in count(math.ceil(math.log10(high)), -1) for size in (5, 1))
    multiples = (float(f"{math.floor(high / step) * step:.15g}") for step in steps)
    return next(each for each in multiples if each >= low * (1 - 1e-12) and each > 0)
