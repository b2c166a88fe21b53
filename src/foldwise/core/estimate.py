"""A number with its 95% interval, or the reason why there is none."""

import math
from dataclasses import dataclass
from typing import Self

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Estimate:
    """`value` lies between `low` and `high` at 95% confidence. What is undefined is None, with a `reason`."""

    value: float | None
    low: float | None = None
    high: float | None = None
    reason: str | None = None

    @classmethod
    def undefined(cls, reason: str) -> Self:
        return cls(None, reason=reason)

    @classmethod
    def of(cls, value: float, low: float, high: float, reason: str = "too few rows") -> Self:
        """Build from raw arithmetic: whatever is not finite becomes undefined, for the given reason."""
        if not math.isfinite(value):
            return cls.undefined(reason)
        if not (math.isfinite(low) and math.isfinite(high)):
            return cls(float(value), reason=f"no interval: {reason}")
        return cls(float(value), float(min(low, value)), float(max(high, value)))

    def as_dict(self) -> dict[str, float | str | None]:
        numbers: dict[str, float | str | None] = {"value": self.value, "low": self.low, "high": self.high}
        return numbers if self.reason is None else {**numbers, "reason": self.reason}
