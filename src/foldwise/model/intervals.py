"""Prediction intervals for new rows, or the reason why a model has none."""

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.errors import user_error
from foldwise.core.messages import Message
from foldwise.model.members.predictor import Predictor
from foldwise.model.prediction import ScoredRows
from foldwise.model.ranges import Ranges, spanning


class Intervals:
    """A request that cannot be met is refused when this is made, before any row is read."""

    def __init__(self, predictor: Predictor, ranges: Ranges | None, level: float, in_time: bool) -> None:
        outcome, self._inputs = predictor.outcome, predictor.inputs
        if outcome.classes:
            raise user_error(
                "interval-for-classes",
                "An interval needs a model of a number, and {target!r} holds classes. "
                "Their probabilities say how sure each prediction is.",
                target=outcome.name,
            )
        if outcome.grid:
            raise user_error(
                "interval-for-event",
                "An interval needs a model of a number, and this one gives the risk of an event. "
                "To see how the risk grows, ask for several horizons in turn.",
            )
        if ranges is None:
            raise user_error(
                "model-has-no-intervals",
                "This model holds no intervals: an older foldwise saved it, or it had too few rows. "
                "Fit again to get them.",
            )
        ranges.multiple(level)
        self._outcome, self._ranges, self._level, self._in_time = outcome, ranges, level, in_time

    def __call__(self, rows: ScoredRows) -> Floats:
        """(rows, 2) the low and high ends."""
        ends, free = self._around(rows.scores, rows), np.maximum(rows.free, self._outcome.limits[0])
        # A limit that helps on average may still be wrong for the row in hand.
        if self._ranges.past_limits and (free != rows.scores).any():
            return spanning(ends, self._around(free, rows))
        return ends

    def _around(self, scores: Floats, rows: ScoredRows) -> Floats:
        predicted = self._outcome.predictions(scores, rows.exposure)
        noise = self._ranges.spread.noise(self._inputs, rows.values)
        return self._ranges.around(predicted, self._level, rows.exposure, noise)

    def notices(self) -> list[Message]:
        if not self._in_time:
            return []
        return [
            Message(
                "interval-in-time",
                "The rows are in time order, so these intervals hold only as far as the model goes on "
                "erring as it did in the past. Their level is not promised.",
            )
        ]
