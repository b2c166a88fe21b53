"""Tweedie loss, for costs: many zeros, and a long tail of positive amounts."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from foldwise.core.arrays import Array, Floats
from foldwise.core.errors import FoldwiseError
from foldwise.core.messages import Message
from foldwise.objectives.loss import PowerLoss
from foldwise.objectives.shape import TargetShape


@dataclass(frozen=True)
class Tweedie(PowerLoss):
    """The compound Poisson-gamma model. Its power lies between the Poisson's 1 and the gamma's 2."""

    name = "tweedie"
    power: float = 1.5

    def __post_init__(self) -> None:
        if not (isinstance(self.power, Real) and 1 < self.power < 2):
            raise FoldwiseError(
                Message(
                    "tweedie-power",
                    "The Tweedie power cannot be {power!r}. Give a number above 1 and below 2; "
                    "1 is the poisson loss, and 2 is the gamma loss.",
                    power=self.power,
                )
            )

    @property
    def variance_power(self) -> float:
        return self.power

    def suits(self, shape: TargetShape) -> bool:
        return shape.has_long_tail and shape.least == 0

    def deviance(self, y: Array, mean: Floats) -> Floats:
        low, high = 1 - self.power, 2 - self.power
        observed = y * np.where(y > 0, mean, 1.0) ** low
        return np.asarray(2 * np.maximum(y**high / (low * high) - observed / low + mean**high / high, 0.0))
