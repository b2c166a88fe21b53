"""Gamma loss, for positive amounts whose errors grow in proportion to their size."""

from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Array, Bools, Floats
from foldwise.core.messages import Message
from foldwise.objectives.loss import PowerLoss
from foldwise.objectives.shape import TargetShape


@dataclass(frozen=True)
class Gamma(PowerLoss):
    name = "gamma"

    @property
    def variance_power(self) -> float:
        return 2.0

    def suits(self, shape: TargetShape) -> bool:
        return shape.has_long_tail and shape.least > 0

    def invalid(self, y: Array) -> Bools:
        return np.asarray(y <= 0)

    def requirement(self) -> Message:
        return Message(
            "gamma-needs-positive",
            "The gamma loss needs values above 0. For amounts that can be 0, use the tweedie loss.",
        )

    def deviance(self, y: Array, mean: Floats) -> Floats:
        # A mean that has underflowed to 0 would give inf - inf.
        ratio = np.minimum(y / mean, np.finfo(float).max)
        return np.asarray(2 * np.maximum(ratio - 1 - np.log(ratio), 0.0))
