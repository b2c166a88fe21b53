"""Half the squared error."""

from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Array, Floats
from foldwise.objectives.loss import NumberLoss
from foldwise.objectives.response import Response, per_row


@dataclass(frozen=True)
class Squared(NumberLoss):
    name = "squared"

    def deviance(self, y: Array, mean: Floats) -> Floats:
        return np.asarray(np.square(y - mean))

    def variance(self, mean: Floats) -> Floats:
        return np.ones_like(mean)

    def gradient(self, y: Array, scores: Floats) -> Floats:
        return np.asarray(scores - per_row(y, scores))

    def curvature(self, y: Array, scores: Floats) -> Floats:
        return np.ones_like(scores)

    def constant_sums(self, response: Response) -> Floats:
        y = response.y if response.offset is None else response.y - response.offset
        return np.column_stack([response.weights, response.weights * y])

    def best_constant(self, totals: Floats) -> Floats:
        return totals[..., 1:] / totals[..., :1]
