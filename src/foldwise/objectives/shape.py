"""What a numeric target looks like, which says which losses suit it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from foldwise.core.arrays import Floats

# The usual bound beyond which a distribution is called highly skewed.
HIGH_SKEWNESS = 1.0


@dataclass(frozen=True)
class TargetShape:
    """whole: every value is a whole number. skewness: of a sample of the values."""

    least: float
    most: float
    whole: bool
    skewness: float

    @classmethod
    def of(cls, y: Floats) -> Self:
        scaled = y / (np.abs(y).max() or 1.0)
        deviations = scaled - scaled.mean()
        skewness = float(np.mean(deviations**3) / deviations.std() ** 3) if np.ptp(y) else 0.0
        return cls(float(y.min()), float(y.max()), bool((y == np.round(y)).all()), skewness)

    @property
    def has_long_tail(self) -> bool:
        """The values are never negative, and most of them lie near the low end."""
        return self.least >= 0 and self.skewness > HIGH_SKEWNESS
