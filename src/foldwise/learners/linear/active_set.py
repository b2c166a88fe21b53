"""The minimum of a quadratic plus an L1 penalty, by an active-set method on an updated Cholesky factor.

The active terms are `order[:size]`. `factor[:size, :size]` holds the lower triangle L, with
L L' = (matrix + diag(ridge))[active, active]. Its diagonal is stored inverted, since solves divide by it.
A term comes or goes at a cost of size^2. The caller keeps the factor, so that it can serve many penalties.
"""

from typing import cast

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.learners.kernel import kernel

# numba would compile a kernel once more for an argument that is a literal 0.
ZERO = cast(int, np.intp(0))

# With a unit diagonal, a term whose pivot is below this is a combination of the terms before it.
DEPENDENT = 1e-12

# A pivot below this share of its diagonal entry marks a combination of the active terms.
NEARLY_DEPENDENT = 1e-9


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
def solve_lower(factor: Floats, vector: Floats, start: int, size: int) -> None:
    """Forward substitution in place, for a vector whose entries before `start` are already solved."""
    for i in range(start, size):
        total = 0.0
        for j in range(i):
            total += factor[i, j] * vector[j]
        vector[i] = (vector[i] - total) * factor[i, i]


@kernel
def solve_upper(factor: Floats, vector: Floats, size: int) -> None:
    """Back substitution in place, with the factor's transpose."""
    for i in range(size - 1, -1, -1):
        value = vector[i] * factor[i, i]
        vector[i] = value
        for j in range(i):
            vector[j] -= value * factor[i, j]


@kernel
def extend(matrix: Floats, ridge: Floats, terms: Ints, start: int, size: int, factor: Floats) -> int:
    """Extend the factor of `matrix + diag(ridge)` over `terms[:start]` to `terms[:size]`.

    Returns how many terms it covers: it stops at one that is dependent, whose row is left solved.
    """
    for i in range(start, size):
        source = matrix[terms[i]]
        for j in range(i + 1):
            factor[i, j] = source[np.uintp(terms[j])]
        factor[i, i] += ridge[terms[i]]
    solved = 0
    for i in range(start, size):
        if (i - start) % 4 == 0:
            solved = i if i + 4 <= size else 0
            # Four rows share each load of an earlier row.
            for j in range(solved):
                a = b = c = d = 0.0
                for k in range(j):
                    entry = factor[j, k]
                    a += entry * factor[i, k]
                    b += entry * factor[i + 1, k]
                    c += entry * factor[i + 2, k]
                    d += entry * factor[i + 3, k]
                factor[i, j] = (factor[i, j] - a) * factor[j, j]
                factor[i + 1, j] = (factor[i + 1, j] - b) * factor[j, j]
                factor[i + 2, j] = (factor[i + 2, j] - c) * factor[j, j]
                factor[i + 3, j] = (factor[i + 3, j] - d) * factor[j, j]
        solve_lower(factor, factor[i], solved, i)
        pivot = factor[i, i]
        for j in range(i):
            pivot -= factor[i, j] * factor[i, j]
        if not pivot > DEPENDENT:
            return i
        factor[i, i] = 1.0 / np.sqrt(pivot)
    return size


@kernel
def factorise(matrix: Floats, ridge: Floats, factor: Floats, terms: Ints, size: int) -> bool:
    """The whole factor at once, by LAPACK. False if rounding has left the matrix indefinite."""
    if size == 0:
        return True
    active = np.empty((size, size))
    for i in range(size):
        for j in range(i + 1):
            active[i, j] = matrix[terms[i], np.uintp(terms[j])]
        active[i, i] += ridge[terms[i]]
    try:
        lower = np.linalg.cholesky(active)
    except Exception:
        return False
    for i in range(size):
        for j in range(i):
            factor[i, j] = lower[i, j]
        factor[i, i] = 1 / lower[i, i]
    return True


@kernel
def rank_one(factor: Floats, start: int, size: int, vector: Floats, sign: float) -> bool:
    """Add sign x vector vector' from row `start` on, by rotations. False if the factor is lost."""
    cosine, sine, done = np.empty(size), np.empty(size), start
    for i in range(start, size):
        if (i - start) % 4 == 0:
            done = i if i + 4 <= size else start
            if done > start:
                # Each rotation of a row waits for the one before, so four rows take turns.
                a, b, c, d = vector[i], vector[i + 1], vector[i + 2], vector[i + 3]
                for j in range(np.uintp(start), np.uintp(done)):
                    factor[i, j], a = _rotated(factor[i, j], a, cosine[j], sine[j], sign)
                    factor[i + 1, j], b = _rotated(factor[i + 1, j], b, cosine[j], sine[j], sign)
                    factor[i + 2, j], c = _rotated(factor[i + 2, j], c, cosine[j], sine[j], sign)
                    factor[i + 3, j], d = _rotated(factor[i + 3, j], d, cosine[j], sine[j], sign)
                vector[i], vector[i + 1], vector[i + 2], vector[i + 3] = a, b, c, d
        rest = vector[i]
        for j in range(np.uintp(done), np.uintp(i)):
            factor[i, j], rest = _rotated(factor[i, j], rest, cosine[j], sine[j], sign)
        tangent = rest * factor[i, i]
        squared = 1 + sign * tangent * tangent
        if not squared > 1e-8:
            return False
        cosine[i] = 1 / np.sqrt(squared)
        sine[i] = tangent * cosine[i]
        factor[i, i] *= cosine[i]
    return True


@kernel
def _rotated(entry: float, rest: float, cosine: float, sine: float, sign: float) -> tuple[float, float]:
    return cosine * entry + sign * sine * rest, cosine * rest - sine * entry


@kernel
def remove_term(factor: Floats, terms: Ints, place: int, size: int, work: Floats) -> None:
    """Take `terms[place]` out of the list and of the factor."""
    for i in range(place, size - 1):
        terms[i], work[i] = terms[i + 1], factor[i + 1, place]
        for j in range(place):
            factor[i, j] = factor[i + 1, j]
        target, source = factor[i, place : i + 1], factor[i + 1, place + 1 : i + 2]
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
        solve_lower(factor, column, 0, size)
        diagonal = hessian[new, new] + ridge[new]
        pivot = diagonal - dot(column[:size], column[:size])
        # A copy of a term that has just entered waits: its slope is about to vanish.
        if size == before or pivot > NEARLY_DEPENDENT * diagonal:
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
