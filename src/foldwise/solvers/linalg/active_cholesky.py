"""A Cholesky factor that follows a changing matrix, and the L1-penalised quadratic that it solves.

`factor[:size, :size]` is upper triangular, with factor' factor = (hessian + diag(ridge))[active, active] for
active = order[:size]. Every change costs size^2, so a factor can serve many Newton steps and penalties.
"""

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.solvers.kernel import kernel

# A pivot below this share of its diagonal entry marks a combination of the active terms.
DEPENDENT = 1e-9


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


@kernel
def _forward(factor: Floats, size: int, vector: Floats) -> None:
    for i in range(size):
        vector[i] /= factor[i, i]
        add_multiple(vector[i + 1 : size], -vector[i], factor[i, i + 1 : size])


@kernel
def rank_one(factor: Floats, first: int, size: int, vector: Floats, sign: float) -> bool:
    """Add sign x vector vector' from row `first` on, using the vector up. False if the factor is lost."""
    for i in range(first, size):
        pivot = factor[i, i]
        squared = pivot * pivot + sign * vector[i] * vector[i]
        if not squared > 1e-8 * pivot * pivot:
            return False
        factor[i, i] = np.sqrt(squared)
        cosine, sine, secant = factor[i, i] / pivot, vector[i] / pivot, pivot / factor[i, i]
        row, rest = factor[i, i + 1 : size], vector[i + 1 : size]
        for j in range(len(row)):
            row[j] = (row[j] + sign * sine * rest[j]) * secant
            rest[j] = cosine * rest[j] - sine * row[j]
    return True


@kernel
def factorise(hessian: Floats, ridge: Floats, factor: Floats, order: Ints, size: int) -> bool:
    """False if rounding has left the matrix indefinite."""
    if size == 0:
        return True
    matrix = np.empty((size, size))
    for i in range(size):
        for j in range(size):
            matrix[i, j] = hessian[order[i], order[j]]
        matrix[i, i] += ridge[order[i]]
    try:
        lower = np.linalg.cholesky(matrix.T)
    except Exception:
        return False
    for i in range(size):
        for j in range(i, size):
            factor[i, j] = lower[j, i]
    return True


@kernel
def _drop(factor: Floats, order: Ints, size: int, place: int, work: Floats) -> None:
    for j in range(place, size - 1):
        work[j], order[j] = factor[place, j + 1], order[j + 1]
    for i in range(size - 1):
        start = max(i, place)
        target, source = factor[i, start : size - 1], factor[i + (i >= place), start + 1 : size]
        for j in range(len(target)):
            target[j] = source[j]
    rank_one(factor, place, size - 1, work, 1.0)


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
        _forward(factor, size, column)
        diagonal = hessian[new, new] + ridge[new]
        pivot = diagonal - dot(column[:size], column[:size])
        # A copy of a term that has just entered waits: its slope is about to vanish.
        if size == before or pivot > DEPENDENT * diagonal:
            for i in range(size):
                factor[i, size] = column[i]
            factor[size, size], order[size] = np.sqrt(max(pivot, ridge[new])), new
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
        _forward(factor, size, step)
        for i in range(size - 1, -1, -1):
            step[i] = (step[i] - dot(factor[i, i + 1 : size], step[i + 1 : size])) / factor[i, i]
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
            _drop(factor, order, size, blocker, step)
            size -= 1
            continue
        _pass_on(hessian, size, sign, moved, slope)
        grown = _admit(hessian, ridge, l1, slope, sign, factor, order, size)
        if grown == size:
            return size, True
        size = grown
    return size, False
