"""Predictions beside their truth, with all that is known of how the rows were drawn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from foldwise.core.arrays import Array, Bools, Floats, Ints
from foldwise.core.errors import FoldwiseError
from foldwise.core.messages import Message
from foldwise.metrics.definitions import decide
from foldwise.metrics.sample import Sample
from foldwise.objectives.losses import NumberLoss

PER_ROW = ("y", "scores", "decided", "weight", "groups", "folds", "times", "exposure")


@dataclass(frozen=True, eq=False)
class Predictions:
    """Of rows that the model never saw.

    y: (rows,) numbers, or class numbers into `classes`; of two classes, 1 is the positive.
    scores: (rows, outputs) as in `definitions`, or None where only labels were predicted. Numbers are in the
        target's own units, exposure included.
    decided: (rows,) predicted class numbers; by default the likeliest class.
    groups: (rows,) codes of rows that were drawn together.
    folds: (rows,) the outer fold that predicted each row, under nested cross-validation.
    times: (rows,) anything that sorts, where rows that are near in time may have like errors.
    loss, exposure: for numbers, whose deviance to measure, and the (rows,) size at risk, which may be zero.
    overlap: for numbers, the factor on the variance of a mean over folds, where refits have measured it.
    sealed_share: the share of a table that these rows are, where they were drawn from it class by class.
        It has no effect on numbers, groups or times.
    betas: which F-scores to measure.
    has_probabilities: False where the scores only rank.
    """

    y: Array
    scores: Floats | None
    classes: Sequence[str] = ()
    decided: Ints | None = None
    weight: Floats | None = None
    groups: Ints | None = None
    folds: Ints | None = None
    times: Array | None = None
    loss: NumberLoss | None = None
    exposure: Floats | None = None
    overlap: float | None = None
    sealed_share: float = 1.0
    betas: Sequence[float] = (1.0,)
    has_probabilities: bool = True

    def take(self, rows: Bools) -> Self:
        parts = {name: getattr(self, name) for name in PER_ROW}
        return replace(self, **{name: part[rows] for name, part in parts.items() if part is not None})

    def counted(self) -> Self:
        """Without the rows of no weight, and with y in the type that the metrics work on."""
        kept = self if self.weight is None or self.weight.all() else self.take(self.weight > 0)
        if not len(kept.y):
            raise FoldwiseError(
                Message(
                    "score-no-row", "There is no row to score. Give at least one, with a weight above zero."
                )
            )
        kind = np.min_scalar_type(-len(self.classes)) if self.classes else np.dtype(float)
        return replace(kept, y=np.asarray(kept.y, kind))

    @cached_property
    def sample(self) -> Sample:
        sample = Sample.of(len(self.y), self.weight, self.groups, self.folds, self.times)
        if self.classes and self.sealed_share < 1 and self.groups is None and self.times is None:
            return replace(sample, strata=self.y, sealed_share=self.sealed_share)
        return sample

    @cached_property
    def decisions(self) -> Ints:
        if self.decided is not None:
            return self.decided
        assert self.scores is not None
        return decide(self.scores)

    @property
    def numbers(self) -> Floats:
        """(rows,) the predicted numbers, or of two classes the positive's scores."""
        assert self.scores is not None
        return self.scores[:, 0]

    @property
    def main_metric(self) -> str:
        """The metric that makes the most of these predictions."""
        if not self.classes:
            return "rmse" if self.loss is None else "deviance"
        if self.scores is None:
            return "accuracy"
        return "log-loss" if self.has_probabilities else "auc"
