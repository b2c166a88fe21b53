"""Prediction intervals for new rows, or the reason why a model has none."""

from foldwise.core.arrays import Floats
from foldwise.core.errors import FoldwiseError
from foldwise.core.messages import Message
from foldwise.model.contents import Contents
from foldwise.model.prediction import ScoredRows


class Intervals:
    """A request that cannot be met is refused when this is made, before any row is read."""

    def __init__(self, contents: Contents, level: float) -> None:
        if contents.predictor.for_classes:
            raise FoldwiseError(
                Message(
                    "interval-for-classes",
                    "An interval needs a model of a number, and {target!r} holds classes. "
                    "Their probabilities say how sure each prediction is.",
                    target=contents.target.name,
                )
            )
        if contents.intervals is None:
            raise FoldwiseError(
                Message(
                    "model-has-no-intervals",
                    "This model holds no intervals: an older foldwise saved it, or it had too few rows. "
                    "Fit again to get them.",
                )
            )
        contents.intervals.multiple(level)
        self._contents, self._ranges, self._level = contents, contents.intervals, level

    def __call__(self, rows: ScoredRows) -> Floats:
        """(rows, 2) the low and high ends."""
        predicted = self._contents.predictions(rows.scores, rows.exposure)
        return self._ranges.around(predicted, self._level, rows.exposure)

    def notices(self) -> list[Message]:
        if not self._contents.forward_in_time:
            return []
        return [
            Message(
                "interval-in-time",
                "The rows are in time order, so these intervals hold only as far as the model goes on "
                "erring as it did in the past. Their level is not promised.",
            )
        ]
