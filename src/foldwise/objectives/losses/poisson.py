"""Poisson loss, for counts and rates."""

from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Array, Floats
from foldwise.objectives.loss import PowerLoss
from foldwise.objectives.shape import TargetShape

# Counts start near zero, which tells them from amounts that are rounded to whole numbers.
HIGHEST_LEAST_COUNT = 10


@dataclass(frozen=True)
class Poisson(PowerLoss):
    name = "poisson"

    @property
    def variance_power(self) -> float:
        return 1.0

    def suits(self, shape: TargetShape) -> bool:
        return shape.whole and shape.has_long_tail and shape.least <= HIGHEST_LEAST_COUNT

    def deviance(self, y: Array, mean: Floats) -> Floats:
        # y log(y / mean) tends to 0 with y, whatever the mean is.
        ratio = np.where(y > 0, y, 1.0) / np.where(y > 0, mean, 1.0)
        return np.asarray(2 * np.maximum(y * np.log(ratio) - (y - mean), 0.0))
