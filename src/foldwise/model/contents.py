"""Everything that a model consists of."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from foldwise.core.arrays import Array, Floats
from foldwise.core.columns import Column
from foldwise.core.errors import FoldwiseError
from foldwise.core.messages import Message
from foldwise.data.variables import Inputs
from foldwise.metrics.definitions import decide
from foldwise.model.drift.reference import ExpectedScore, Reference
from foldwise.model.members import Foreign, Linear, Predictor
from foldwise.model.names import PREDICTION, PROBABILITY_PREFIX
from foldwise.model.ranges import Ranges
from foldwise.model.target import Target
from foldwise.objectives.losses import NumberLoss


@dataclass(frozen=True)
class Contents:
    """columns: the input columns, which the exposure is not among.

    score_sd: the spread of the training rows' scores, in which drift's effects are measured.
    loss: the one whose deviance the promise is in, if any.
    exposure: the column that multiplies each row's mean.
    training_ranges: numeric columns' least and greatest values.
    intervals: the prediction intervals of a number, where they could be calibrated.
    forward_in_time: the model was validated on later rows than it was fitted to.
    """

    name: str
    target: Target
    columns: tuple[Column, ...]
    inputs: Inputs
    predictor: Predictor
    promise: ExpectedScore
    reference: Reference
    score_sd: float
    loss: NumberLoss | None = None
    exposure: Column | None = None
    training_ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    intervals: Ranges | None = None
    forward_in_time: bool = False

    @property
    def needed(self) -> tuple[Column, ...]:
        """The columns that new rows must have."""
        if self.exposure is None or any(column.name == self.exposure.name for column in self.columns):
            return self.columns
        return (*self.columns, self.exposure)

    @property
    def threshold(self) -> float | None:
        return self.predictor.threshold if self.target.task == "binary" else None

    @property
    def prediction_columns(self) -> list[str]:
        """The names under which `predict` and its SQL give a row's results."""
        return [PREDICTION, *(f"{PROBABILITY_PREFIX}{label}" for label in sorted(self.target.classes))]

    def linear_members(self) -> list[Linear]:
        """The members, for work that must look inside them."""
        for member in self.predictor.members:
            if isinstance(member, Foreign):
                raise FoldwiseError(
                    Message(
                        "model-is-opaque",
                        "This model is a {estimator}, which foldwise cannot look inside, so it has no "
                        "reasons and no SQL. Fit a linear or additive model for those.",
                        estimator=type(member.estimator).__name__,
                    )
                )
        return [member for member in self.predictor.members if isinstance(member, Linear)]

    def predictions(self, scores: Floats, exposure: Floats | None = None) -> Array:
        if not self.predictor.for_classes:
            return self.predictor.means(scores, exposure)[:, 0]
        return np.array(self.target.classes)[decide(scores, self.predictor.cut)]

    def sorted_probabilities(self, scores: Floats) -> Floats:
        if not self.predictor.for_classes:
            raise FoldwiseError(
                Message(
                    "no-probabilities",
                    "This model predicts the number {target!r}, so it has no probabilities.",
                    target=self.target.name,
                )
            )
        return self.predictor.means(scores)[:, np.argsort(np.array(self.target.classes))]
