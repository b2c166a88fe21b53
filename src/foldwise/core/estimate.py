"""A number with its 95% interval, or the reason why there is none."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from foldwise.core.messages import Message, in_english

CONFIDENCE = 0.95


def too_few_rows() -> Message:
    return Message("reason-too-few-rows", "too few rows")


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
    def of(cls, value: float, low: float, high: float, reason: str | None = None) -> Self:
        """Build from raw arithmetic: whatever is not finite becomes undefined, for the given reason."""
        if not math.isfinite(value):
            return cls.undefined(reason or too_few_rows())
        if not (math.isfinite(low) and math.isfinite(high)):
            why = Message("reason-no-interval", "no interval: {reason}", reason=reason or too_few_rows())
            return cls(float(value), reason=why)
        return cls(float(value), float(min(low, value)), float(max(high, value)))

    def map(self, change: Callable[[float], float]) -> Self:
        """The estimate of a rising or falling function of the value."""
        if self.value is None:
            return self
        if self.low is None or self.high is None:
            return replace(self, value=change(self.value))
        low, high = sorted([change(self.low), change(self.high)])
        return replace(self, value=change(self.value), low=low, high=high)

    def as_dict(self) -> dict[str, float | str | None]:
        numbers: dict[str, float | str | None] = {"value": self.value, "low": self.low, "high": self.high}
        return numbers if self.reason is None else {**numbers, "reason": in_english(self.reason)}
