"""The minimum of a quadratic plus an L1 penalty, by an active-set method.

The active terms are order[:size], and `factor` is their Cholesky factor, as in `cholesky`. The caller keeps
it, so that one factor can serve many Newton steps and penalties.
"""

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.learners.kernel import kernel
from foldwise.learners.linear.linalg.cholesky import remove_term, solve_lower, solve_upper
from foldwise.learners.linear.linalg.vectors import add_multiple, dot

# A pivot below this share of its diagonal entry marks a combination of the active terms.
DEPENDENT = 1e-9


@kernel
def _admit(
    hessian: Floats,
    ridge: Floats,
    l1: Floats,
    slope: Floats,
    sign: Floats,
    factor: Floats,
    order: Ints,
    size: int,
) -> int:
    """Make active the terms whose slope beats their penalty, the steepest first; return the new size."""
    before, excess, column = size, np.empty(len(l1)), np.empty(len(l1))
    for j in range(len(l1)):
        excess[j] = abs(slope[j]) - l1[j] * (1 + 1e-10) if sign[j] == 0 else 0.0
    while True:
        new = 0
        for j in range(len(l1)):
            if excess[j] > excess[new]:
                new = j
        if not excess[new] > 0:
            return size
        excess[new] = 0.0
        for i in range(size):
            column[i] = hessian[new, order[i]]
        solve_lower(factor, column, 0, size)
        diagonal = hessian[new, new] + ridge[new]
        pivot = diagonal - dot(column[:size], column[:size])
        # A copy of a term that has just entered waits: its slope is about to vanish.
        if size == before or pivot > DEPENDENT * diagonal:
            for i in range(size):
                factor[size, i] = column[i]
            factor[size, size], order[size] = 1 / np.sqrt(max(pivot, ridge[new])), new
            sign[new] = -1.0 if slope[new] > 0 else 1.0
            slope[new] += l1[new] * sign[new]
            size += 1


@kernel
def _pass_on(hessian: Floats, size: int, sign: Floats, moved: Floats, slope: Floats) -> None:
    """Add the effect of `moved` to the inactive terms' slopes, through the fewer rows, and clear it."""
    n = len(moved)
    effect = np.zeros(n)
    for j in range(n):
        if 2 * size < n and moved[j] != 0:
            add_multiple(effect, moved[j], hessian[j])
        elif 2 * size >= n and sign[j] == 0:
            effect[j] = dot(hessian[j], moved)
    for j in range(n):
        slope[j] += effect[j] if sign[j] == 0 else 0.0
        moved[j] = 0.0


@kernel
def minimise_quadratic(
    hessian: Floats,
    ridge: Floats,
    l1: Floats,
    slope: Floats,
    x: Floats,
    factor: Floats,
    order: Ints,
    size: int,
) -> tuple[int, bool]:
    """Move x to the minimum of a quadratic plus l1'|x|; return the new size, and whether it was reached.

    `slope` is the quadratic's gradient at x, and is used up. x is zero outside the active terms, which
    include all that have no L1 penalty.
    """
    n = len(x)
    sign, step, moved = np.zeros(n), np.empty(n), np.zeros(n)
    for j in order[:size]:
        sign[j] = -1.0 if x[j] < 0 else 1.0
        slope[j] += l1[j] * sign[j]
    for _ in range(100 + 10 * n):
        for i in range(size):
            step[i] = -slope[order[i]]
        solve_lower(factor, step, 0, size)
        solve_upper(factor, step, size)
        length, blocker = 1.0, -1
        for i in range(size):
            j = order[i]
            if l1[j] > 0 and step[i] * sign[j] < 0 and abs(x[j]) <= length * abs(step[i]):
                length, blocker = abs(x[j] / step[i]), i
        for i in range(size):
            j = order[i]
            change = -x[j] if i == blocker else length * step[i]
            x[j] += change
            moved[j] += change
            slope[j] *= 1 - length
        if blocker >= 0:
            j = order[blocker]
            # `_pass_on` adds all of `moved`, of which this slope already holds a part.
            slope[j] -= l1[j] * sign[j] + dot(hessian[j], moved)
            sign[j] = 0.0
            remove_term(factor, order, blocker, size, step)
            size -= 1
            continue
        _pass_on(hessian, size, sign, moved, slope)
        grown = _admit(hessian, ridge, l1, slope, sign, factor, order, size)
        if grown == size:
            return size, True
        size = grown
    return size, False
