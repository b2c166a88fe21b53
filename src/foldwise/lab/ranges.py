"""Check the numbers that set up a simulation."""

import math
from numbers import Integral, Real
from typing import Any

from foldwise.core.errors import FoldwiseError
from foldwise.core.messages import Message


def check_range(name: str, value: Any, least: int, most: float = math.inf, whole: bool = True) -> float:
    """The value as a plain Python number."""
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if is_number and least <= value <= most and value < math.inf:
        return int(value) if whole else float(value)
    kind = Message("lab-whole-number", "a whole number") if whole else Message("lab-any-number", "a number")
    given = {"name": name, "value": value, "kind": kind, "least": least}
    if most == math.inf:
        raise FoldwiseError(
            Message("lab-too-low", "{name} is {value!r}. Give {kind} of {least:,} or more.", **given)
        )
    raise FoldwiseError(
        Message(
            "lab-out-of-range",
            "{name} is {value!r}. Give {kind} from {least:,} to {most:,}.",
            **given,
            most=most,
        )
    )
