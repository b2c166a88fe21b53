"""exp and log1p on the ranges that the losses need, written so that a kernel's loop over them vectorises.

numba's own are scalar calls, and numpy's need a pass and an array each.
"""

import math

import numpy as np

from foldwise.solvers.kernel import kernel

# Beyond these, exp() would lead on to slow subnormal numbers, or overflow in a sum.
LEAST_EXPONENT, GREATEST_EXPONENT = -200.0, 200.0
LOG_2 = math.log(2)
EXP_SERIES = np.array([1 / math.factorial(power) for power in range(12, -1, -1)])
ATANH_SERIES = np.array([1 / power for power in range(33, 0, -2)])
EXPONENT_BIAS, FRACTION_BITS = 1023, 52


@kernel
def bounded_exp(x: float) -> float:
    """An x beyond the two bounds counts as the nearer one, and NaN as the least."""
    x = x if x > LEAST_EXPONENT else LEAST_EXPONENT
    x = x if x < GREATEST_EXPONENT else GREATEST_EXPONENT
    doublings = np.floor(x * (1 / LOG_2) + 0.5)
    rest, total = x - doublings * LOG_2, 0.0
    for i in range(len(EXP_SERIES)):
        total = total * rest + EXP_SERIES[i]
    power_of_two = np.int64((np.int32(doublings) + EXPONENT_BIAS) << FRACTION_BITS).view(np.float64)
    return float(total * power_of_two)


@kernel
def log1p_of_fraction(x: float) -> float:
    """For 0 <= x <= 1, as 2 atanh(x / (2 + x))."""
    ratio, total = x / (2 + x), 0.0
    square = ratio * ratio
    for i in range(len(ATANH_SERIES)):
        total = total * square + ATANH_SERIES[i]
    return 2 * ratio * total
