"""A Cholesky factor of some terms' inner products, in the top left corner of a square work array.

The factor is lower triangular, and its diagonal is stored inverted, since solves only divide by it.
"""

from typing import cast

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.solvers.kernel import kernel

# A term with less than this share of its sum of squares outside the others' span depends on them.
DEPENDENT = 1e-12
# numba would compile a kernel once more for an argument that is a literal 0.
ZERO = cast(int, np.intp(0))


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
def factorise(gram: Floats, diagonal: Floats, terms: Ints, start: int, size: int, factor: Floats) -> int:
    """Extend the factor of `gram + diag(diagonal)` over `terms[:start]` to `terms[:size]`.

    Returns how many terms it covers: it stops at one that is dependent, whose row is left solved.
    """
    for i in range(start, size):
        source = gram[terms[i]]
        for j in range(i + 1):
            factor[i, j] = source[np.uintp(terms[j])]
        factor[i, i] += diagonal[terms[i]]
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
def remove_term(factor: Floats, position: int, size: int, spare: Floats) -> None:
    """Close the gap that a term leaves, by rotations. `spare` is (2, size) work space."""
    cosine, sine = spare[0], spare[1]
    for i in range(position, size - 1):
        for j in range(position):
            factor[i, j] = factor[i + 1, j]
        carried = factor[i + 1, position]
        for j in range(position, i):
            entry = factor[i + 1, j + 1]
            factor[i, j] = cosine[j] * carried + sine[j] * entry
            carried = cosine[j] * entry - sine[j] * carried
        last = 1.0 / factor[i + 1, i + 1]
        factor[i, i] = 1.0 / np.sqrt(carried * carried + last * last)
        cosine[i], sine[i] = carried * factor[i, i], last * factor[i, i]


@kernel
def fill_slopes(gram: Floats, u: Floats, active: Ints, size: int, slope: Floats) -> float:
    """Fill `slope` with each term's inner product with the residual, and return the L1 norm of u."""
    n_terms, length = len(u), 0.0
    for j in range(n_terms):
        slope[j] = gram[n_terms, j]
    for i in range(0, size - 3, 4):
        a, b, c, d = active[i], active[i + 1], active[i + 2], active[i + 3]
        u_a, u_b, u_c, u_d = u[a], u[b], u[c], u[d]
        for j in range(n_terms):
            slope[j] -= u_a * gram[a, j] + u_b * gram[b, j] + u_c * gram[c, j] + u_d * gram[d, j]
    for i in range(size - size % 4, size):
        a, u_a = active[i], u[active[i]]
        for j in range(n_terms):
            slope[j] -= u_a * gram[a, j]
    for j in range(n_terms):
        length += abs(u[j])
    return length


@kernel
def list_non_zero(values: Floats, terms: Ints) -> int:
    """Write the positions of the non-zero values into `terms`, and return how many there are."""
    size = 0
    for j in range(len(values)):
        if values[j] != 0:
            terms[size] = j
            size += 1
    return size


@kernel
def hat_traces(gram: Floats, curvature: Floats, solution: Floats) -> Floats:
    """(strengths,) the trace of G (G + diag(curvature))^-1 over each solution's non-zero terms."""
    n_strengths, n_terms = solution.shape
    factor, inverse = np.zeros((n_terms, n_terms)), np.zeros((4, n_terms))
    terms, traces = np.zeros(n_terms, np.intp), np.zeros(n_strengths)
    for s in range(n_strengths):
        size = list_non_zero(solution[s], terms)
        done = factorise(gram, curvature[s], terms, ZERO, size, factor)
        while done < size:  # a dependent term adds no freedom
            size -= 1
            terms[done] = terms[size]
            done = factorise(gram, curvature[s], terms, done, size, factor)
        traces[s] = size
        # Four rows of the factor's inverse at a time.
        for first in range(0, size, 4):
            last = min(first + 4, size)
            for row in range(4):
                for j in range(last):
                    inverse[row, j] = j == first + row
            for i in range(last - 1, -1, -1):
                scale = factor[i, i]
                a, b = inverse[0, i] * scale, inverse[1, i] * scale
                c, d = inverse[2, i] * scale, inverse[3, i] * scale
                traces[s] -= curvature[s, terms[i]] * (a * a + b * b + c * c + d * d)
                for j in range(i):
                    entry = factor[i, j]
                    inverse[0, j] -= a * entry
                    inverse[1, j] -= b * entry
                    inverse[2, j] -= c * entry
                    inverse[3, j] -= d * entry
    return traces
