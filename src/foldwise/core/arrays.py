"""Names for the array types that pass between layers, and sums by place."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = NDArray[Any]
# A dense array or a scipy sparse one; scipy ships no types.
Matrix: TypeAlias = Any


def weight_sums(places: Ints, weights: Floats | None, size: int = 0) -> Floats:
    """The weight at each of at least `size` places. With no weights, each row counts once."""
    return np.asarray(np.bincount(places, weights, size), np.float64)
