"""From the members' scores to one score, and on to a mean."""

from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.data.variables import Inputs, Values
from foldwise.model.members.foreign import Foreign
from foldwise.model.members.linear import Linear
from foldwise.objectives.links import IDENTITY, LOGIT, Link, probabilities, scores_from_probabilities

# Rows are scored in pieces, so that the terms' temporaries stay small.
PIECE_ROWS = 10_000


@dataclass(frozen=True)
class Predictor:
    """One member, or the fold models of an ensemble.

    link: the scale of the scores. It is the log link for a log target too.
    cut: of two classes, a score above it is positive.
    floor: no prediction is negative.
    ceiling: the highest score.
    """

    members: tuple[Linear | Foreign, ...]
    link: Link
    cut: float = 0.0
    floor: bool = False
    ceiling: float | None = None

    @property
    def for_classes(self) -> bool:
        return self.link == LOGIT

    @property
    def threshold(self) -> float:
        return float(probabilities(np.array([[self.cut]]))[0, 1])

    @property
    def limits(self) -> tuple[float, float]:
        """The range that the floor and the ceiling leave to the score."""
        low = 0.0 if self.floor and self.link == IDENTITY else -np.inf
        return low, np.inf if self.ceiling is None else self.ceiling

    def columns(self, inputs: Inputs) -> set[str]:
        """The table's columns that some member reads."""
        return set().union(*(member.columns(inputs) for member in self.members))

    def scores(self, values: Values) -> Floats:
        """(rows, outputs) within the limits: the members' mean score, or that of their mean probabilities."""
        pieces = (values.take(slice(at, at + PIECE_ROWS)) for at in range(0, max(len(values), 1), PIECE_ROWS))
        return np.concatenate([self._averaged(piece) for piece in pieces]).clip(*self.limits)

    def means(self, scores: Floats, exposure: Floats | None = None) -> Floats:
        """(rows, 1) numbers in the target's units, or (rows, classes) probabilities."""
        means = self.link.mean(scores)
        return means if exposure is None else means * exposure[:, None]

    def _averaged(self, values: Values) -> Floats:
        scores = [member.scores(values) for member in self.members]
        if len(scores) == 1:
            return scores[0]
        if self.for_classes:
            return scores_from_probabilities(np.mean([probabilities(each) for each in scores], axis=0))
        return np.asarray(np.mean(scores, axis=0))
