"""Find the dense terms whose gradient beats the penalty, while reading as little of them as is safe.

A term's *correlation*, as in least angle regression, is its inner product with the dual point: the weighted
residuals over the L1 penalty. Each term has a proven bound on it, which loosens as the dual point moves.
Where that passes 1, a copy of the term in one byte a value tightens it, and only where that is not enough
is the term itself read.
"""

from typing import NamedTuple

import numpy as np

from foldwise.core.arrays import Array, Floats, Ints
from foldwise.learners.kernel import kernel
from foldwise.learners.linear.linalg.vectors import dot

BYTE = 127


class Screen(NamedTuple):
    """terms, rough: (terms, rows); `rough * step` lies within the distance `error` of the term.

    norm, bound: (terms,). correlation: (terms,) current only where `move_dual` says so. dual: (rows,).
    """

    terms: Floats
    rough: Array
    step: Floats
    error: Floats
    norm: Floats
    bound: Floats
    correlation: Floats
    dual: Floats


def screen_of(terms: Floats) -> Screen:
    n_terms, n_rows = terms.shape
    # Padded with zeros to whole vector registers.
    rough = np.zeros((n_terms, -(-n_rows // 64) * 64), np.int8)
    step, error, norm, bound, correlation = np.zeros((5, n_terms))
    screen = Screen(terms, rough, step, error, norm, bound, correlation, np.zeros(n_rows))
    _round_terms(screen)
    return screen


@kernel
def _round(values: Floats, most: int, out: Array) -> tuple[float, float, float]:
    """Round to whole steps, up to `most` either way. Returns the step, the error's norm and the values'."""
    # Floats order as their bits do, and a maximum of integers vectorises.
    bits, largest, error, square = values.view(np.int64), 0, 0.0, 0.0
    for i in range(len(values)):
        largest = max(largest, bits[i] & 0x7FFFFFFFFFFFFFFF)
    step = max(float(np.int64(largest).view(np.float64)), 1e-300) / most
    per_step = 1 / step
    for i in range(len(values)):
        whole = np.rint(values[i] * per_step)
        out[i] = np.int32(whole)
        error += (values[i] - whole * step) ** 2
        square += values[i] * values[i]
    return step, np.sqrt(error), np.sqrt(square)


@kernel
def _round_terms(screen: Screen) -> None:
    terms, rough, step, error, norm = screen[:5]
    for j in range(len(terms)):
        step[j], error[j], norm[j] = _round(terms[j], BYTE, rough[j])


@kernel
def move_dual(screen: Screen, dual: Floats, read: Ints) -> int:
    """Bring the bounds up to date for a new dual point (rows,), and return how many terms it took reading.

    Those terms are listed at the front of `read`, and their correlations are exact. They include all
    above 1, but for those whose bound the caller has set to minus infinity.
    """
    terms, rough, step, error, norm, bound, correlation, last = screen
    moved, width = 0.0, rough.shape[1]
    for i in range(len(dual)):
        moved += (dual[i] - last[i]) ** 2
        last[i] = dual[i]
    moved, rough_dual = np.sqrt(moved), np.zeros(width, np.int16)
    dual_step, dual_error, length = _round(dual, min(2**15 - 1, (2**31 - 1) // (BYTE * width)), rough_dual)
    # Listing the doubtful terms first keeps unpredictable branches out of the loop that reads them.
    count = n_read = 0
    for j in range(len(terms)):
        bound[j] += norm[j] * moved
        read[count] = j
        count += bound[j] > 1
    for at in range(count):
        j, whole = read[at], np.int32(0)
        for i in range(width):
            whole = np.int32(whole + np.int32(rough[j, i]) * np.int32(rough_dual[i]))
        slack = error[j] * (length + dual_error) + norm[j] * dual_error
        bound[j] = abs(whole) * step[j] * dual_step + slack
        read[n_read] = j
        n_read += bound[j] > 1
    for j in read[:n_read]:
        exact = dot(terms[j], dual)
        correlation[j], bound[j] = exact, abs(exact)
    return n_read
