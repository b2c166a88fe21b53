"""A Cholesky factor that follows a changing matrix, at a cost of size^2 for each change.

`factor[:size, :size]` holds the lower triangle L, with L L' = (matrix + diag(ridge))[active, active] for
active = terms[:size]. Its diagonal is stored inverted, since solves only divide by it.
"""

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.learners.kernel import kernel

# With a unit diagonal, a term whose pivot is below this is a combination of the terms before it.
DEPENDENT = 1e-12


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
