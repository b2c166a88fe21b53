"""Inner products with the residual in double-double arithmetic, for iterative refinement.

A value is a pair of doubles, the second holding what the first rounded away: about 32 digits everywhere.
"""

import numpy as np

from foldwise.core.arrays import Array, Floats
from foldwise.learners.kernel import exact_kernel

SPLITTER = 2.0**27 + 1


@exact_kernel
def _add(a: float, b: float) -> tuple[float, float]:
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


@exact_kernel
def _multiply(a: float, b: float) -> tuple[float, float]:
    a_high, b_high = SPLITTER * a - (SPLITTER * a - a), SPLITTER * b - (SPLITTER * b - b)
    a_low, b_low, product = a - a_high, b - b_high, a * b
    return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low


@exact_kernel
def residual_sums(
    X: Array, y: Floats, weight: Floats, coef: Floats, intercept: float, mean: Floats
) -> Floats:
    """(2, columns + 1) high and low parts of the sums of `weight * residual * [X - mean, 1]`."""
    n_columns = len(coef)
    sums = np.zeros((2, n_columns + 1))
    for row in range(len(y)):
        high, low = _add(y[row], -intercept)
        for j in range(n_columns):
            product, product_low = _multiply(np.float64(X[row, j]), coef[j])
            high, lost = _add(high, -product)
            low += lost - product_low
        high, low = _add(high, low)
        high, lost = _multiply(high, weight[row])
        low = lost + low * weight[row]
        for j in range(n_columns + 1):
            gap, gap_low = _add(np.float64(X[row, j]), -mean[j]) if j < n_columns else (1.0, 0.0)
            product, product_low = _multiply(gap, high)
            sums[0, j], lost = _add(sums[0, j], product)
            sums[1, j] += lost + (product_low + (gap * low + gap_low * high))
    return sums
