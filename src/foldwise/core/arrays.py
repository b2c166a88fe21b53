"""Names for the array types that pass between layers, sums by place, and standard scores."""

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


def standardise(numbers: Floats) -> Floats:
    """Each column with mean 0 and, if it varies, standard deviation 1. A gap is at the mean."""
    present = ~np.isnan(numbers)
    filled = np.where(present, numbers, 0.0)
    centred = np.where(present, filled - filled.sum(axis=0) / np.maximum(present.sum(axis=0), 1), 0.0)
    varies = np.fmax.reduce(numbers, axis=0) > np.fmin.reduce(numbers, axis=0)
    return np.asarray(centred * varies / np.where(varies, centred.std(axis=0), 1.0))
