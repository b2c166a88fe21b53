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
    absent = np.isnan(numbers)
    if absent.any():
        centred = np.where(absent, 0.0, numbers)
        centred -= centred.sum(axis=0) / np.maximum((~absent).sum(axis=0), 1)
        centred[absent] = 0.0
    else:
        centred = numbers - numbers.mean(axis=0)
    varies = np.fmax.reduce(numbers, axis=0) > np.fmin.reduce(numbers, axis=0)
    centred *= varies / np.where(varies, np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(numbers)), 1.0)
    return centred
