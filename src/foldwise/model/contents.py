"""Everything that a model consists of. This is also the layout of its file."""

from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Array, Floats
from foldwise.core.columns import Column
from foldwise.core.errors import FoldwiseError
from foldwise.core.estimate import Estimate
from foldwise.features.variables import Inputs
from foldwise.metrics.definitions import decide
from foldwise.model.members import Predictor
from foldwise.model.reference import Reference
from foldwise.model.target import Target
from foldwise.objectives.links import probabilities


@dataclass(frozen=True)
class Promise:
    """The test score, and the columns through which new rows are weighed and grouped to compare with it."""

    metric: str
    score: Estimate
    weight: Column | None = None
    group: Column | None = None


@dataclass(frozen=True)
class Contents:
    """score_sd: the spread of the training rows' scores, in which drift's effects are measured."""

    name: str
    target: Target
    columns: tuple[Column, ...]
    inputs: Inputs
    predictor: Predictor
    promise: Promise
    reference: Reference
    score_sd: float

    @property
    def threshold(self) -> float | None:
        return self.predictor.threshold if self.target.task == "binary" else None

    def predictions(self, scores: Floats) -> Array:
        if self.target.task == "regression":
            return self.target.in_own_units(scores)[:, 0]
        return np.array(self.target.classes)[decide(scores, self.predictor.cut)]

    def sorted_probabilities(self, scores: Floats) -> Floats:
        if self.target.task == "regression":
            raise FoldwiseError(
                f"This model predicts the number {self.target.name!r}, so it has no probabilities."
            )
        return probabilities(scores)[:, np.argsort(np.array(self.target.classes))]
