"""exp and log1p on the ranges that the losses need, written so that a kernel's loop over them vectorises.

numba's own are scalar calls, and numpy's need a pass and an array each. Both work in the precision of their
argument. A plain number would make the arithmetic double, so each is first cast to `real`.
"""

import math

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.learners.kernel import kernel

# Beyond these, exp() would lead on to slow subnormal numbers, or overflow in a sum.
GREATEST_EXPONENT, GREATEST_SINGLE_EXPONENT = 200.0, 50.0
LOG_2 = math.log(2)
# The highest power comes first, and single precision needs only the last few.
EXP_SERIES = np.array([1 / math.factorial(power) for power in range(12, -1, -1)])
ATANH_SERIES = np.array([1 / power for power in range(33, 0, -2)])
SINGLE_TERMS = 8


def floored_exp(x: Floats) -> Floats:
    """For arrays of x <= 0. It is never so small that a product of two such numbers is subnormal."""
    return np.exp(np.maximum(x, -30.0 if x.dtype == np.float32 else -GREATEST_EXPONENT))


@kernel
def bounded_exp(x: float) -> float:
    """An x beyond the two bounds counts as the nearer one, and NaN as the least."""
    real, is_single, total = type(x), np.finfo(type(x)).bits == 32, type(x)(0)
    bound = real(GREATEST_SINGLE_EXPONENT if is_single else GREATEST_EXPONENT)
    x = x if x > -bound else -bound
    x = x if x < bound else bound
    doublings = np.floor(x * real(1 / LOG_2) + real(0.5))
    rest = x - doublings * real(LOG_2)
    for i in range(len(EXP_SERIES) - SINGLE_TERMS if is_single else 0, len(EXP_SERIES)):
        total = total * rest + real(EXP_SERIES[i])
    # A power of two is its biased exponent, shifted past the bits of the fraction.
    if is_single:
        return total * real(np.int32((np.int32(doublings) + 127) << 23).view(np.float32))
    return total * real(np.int64((np.int32(doublings) + 1023) << 52).view(np.float64))


@kernel
def log1p_of_fraction(x: float) -> float:
    """For 0 <= x <= 1, as 2 atanh(x / (2 + x))."""
    real, is_single, total = type(x), np.finfo(type(x)).bits == 32, type(x)(0)
    ratio = x / (real(2) + x)
    square = ratio * ratio
    for i in range(len(ATANH_SERIES) - SINGLE_TERMS if is_single else 0, len(ATANH_SERIES)):
        total = total * square + real(ATANH_SERIES[i])
    return real(2) * ratio * total
