"""What a ranking of rows gives at every cut: the counts behind ROC, precision-recall and thresholds."""

from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Array, Floats, Ints


@dataclass(frozen=True)
class Sweep:
    """Entry i flags the rows that score `score[i]` or more. Scores are distinct, and fall."""

    score: Floats
    hits: Floats
    false_alarms: Floats

    @property
    def flagged(self) -> Floats:
        return self.hits + self.false_alarms

    @property
    def positives(self) -> float:
        return float(self.hits[-1]) if len(self.hits) else 0.0

    @property
    def negatives(self) -> float:
        return float(self.false_alarms[-1]) if len(self.hits) else 0.0

    @property
    def auc(self) -> float:
        """The chance that a positive row outranks a negative one, a tie counting half. NaN without both."""
        if self.positives == 0 or self.negatives == 0:
            return np.nan
        area = np.trapezoid(np.append(0.0, self.hits), np.append(0.0, self.false_alarms))
        return float(area / (self.positives * self.negatives))

    @property
    def average_precision(self) -> float:
        """The precision at each positive row, averaged. NaN without a positive."""
        if self.positives == 0:
            return np.nan
        return float(np.diff(self.hits, prepend=0.0) @ (self.hits / self.flagged) / self.positives)

    def entries(self, score: Floats) -> Ints:
        """The entry of each of the swept rows' scores."""
        # Sorted keys search several times faster, as they stay in the cache.
        order, entry = np.argsort(score), np.empty(len(score), np.int64)
        entry[order] = np.searchsorted(self.score[::-1], score[order])
        return len(self.score) - 1 - entry

    def cut(self, entry: int) -> float:
        """A value that exactly the entry's rows score above: midway to the next score, or -inf for all."""
        if entry + 1 == len(self.score):
            return -np.inf
        above, below = self.score[entry : entry + 2]
        middle = (above + below) / 2
        return float(middle if middle < above else below)


def sweep(positive: Array, score: Floats, weight: Floats | None = None) -> Sweep:
    if weight is not None and not weight.all():
        positive, score, weight = positive[weight > 0], score[weight > 0], weight[weight > 0]
    order = np.argsort(score)[::-1]
    score, positive = score[order], positive[order].astype(bool)
    counts = 1.0 if weight is None else weight[order]
    last_of_tie = np.flatnonzero(np.append(score[1:] != score[:-1], True)[: len(score)])
    hits, false_alarms = np.cumsum(counts * positive), np.cumsum(counts * ~positive)
    return Sweep(score[last_of_tie], hits[last_of_tie], false_alarms[last_of_tie])


def auc(positive: Array, score: Floats, weight: Floats | None = None) -> float:
    return sweep(positive, score, weight).auc


def average_precision(positive: Array, score: Floats, weight: Floats | None = None) -> float:
    return sweep(positive, score, weight).average_precision
