"""What a ranking of rows gives at every cut: the counts behind ROC, precision-recall and thresholds."""

from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Array, Floats


@dataclass(frozen=True)
class Sweep:
    """Entry i flags the rows that score `score[i]` or more. Scores are distinct and fall; ties go together."""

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

    def cut(self, entry: int) -> float:
        """A value that exactly the entry's rows score above: midway to the next score, or -inf for all."""
        if entry + 1 == len(self.score):
            return -np.inf
        above, below = self.score[entry : entry + 2]
        middle = (above + below) / 2
        return float(middle if middle < above else below)


def sweep(positive: Array, score: Floats, weight: Floats | None = None) -> Sweep:
    if weight is not None:
        positive, score, weight = positive[weight > 0], score[weight > 0], weight[weight > 0]
    order = np.argsort(score)[::-1]
    score, positive = score[order], positive[order].astype(bool)
    counts = 1.0 if weight is None else weight[order]
    last_of_tie = np.flatnonzero(np.append(score[1:] != score[:-1], True)[: len(score)])
    hits, false_alarms = np.cumsum(counts * positive), np.cumsum(counts * ~positive)
    return Sweep(score[last_of_tie], hits[last_of_tie], false_alarms[last_of_tie])


def auc(positive: Array, score: Floats, weight: Floats | None = None) -> float:
    """The chance that a positive row outranks a negative one, a tie counting half. NaN without both."""
    swept = sweep(positive, score, weight)
    if swept.positives == 0 or swept.negatives == 0:
        return np.nan
    area = np.trapezoid(np.append(0.0, swept.hits), np.append(0.0, swept.false_alarms))
    return float(area / (swept.positives * swept.negatives))


def average_precision(positive: Array, score: Floats, weight: Floats | None = None) -> float:
    """The precision at each positive row, averaged. NaN without a positive."""
    swept = sweep(positive, score, weight)
    if swept.positives == 0:
        return np.nan
    return float(np.diff(swept.hits, prepend=0.0) @ (swept.hits / swept.flagged) / swept.positives)
