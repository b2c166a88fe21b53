"""Check the numbers that set up a simulation."""

import math
from numbers import Integral, Real
from typing import Any

from foldwise.core.errors import FoldwiseError


def check_range(name: str, value: Any, least: int, most: float = math.inf, whole: bool = True) -> float:
    """The value as a plain Python number."""
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (is_number and least <= value <= most and value < math.inf):
        span = f"from {least:,} to {most:,}" if most < math.inf else f"of {least:,} or more"
        raise FoldwiseError(f"{name} is {value!r}. Give a {'whole ' * whole}number {span}.")
    return int(value) if whole else float(value)
