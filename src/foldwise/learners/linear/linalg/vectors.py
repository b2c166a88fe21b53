"""Operations on contiguous vectors for use inside kernels, where numpy's would allocate or call BLAS."""

from typing import cast

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.learners.kernel import kernel

# numba would compile a kernel once more for an argument that is a literal 0.
ZERO = cast(int, np.intp(0))


@kernel
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel
def add_multiple(target: Floats, multiple: float, source: Floats) -> None:
    for i in range(len(target)):
        target[i] += multiple * source[i]
