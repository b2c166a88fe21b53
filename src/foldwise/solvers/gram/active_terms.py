"""Sums over a solution's non-zero terms, from the terms' inner products."""

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.solvers.kernel import kernel
from foldwise.solvers.linalg.cholesky import extend
from foldwise.solvers.linalg.vectors import ZERO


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
        done = extend(gram, curvature[s], terms, ZERO, size, factor)
        while done < size:  # a dependent term adds no freedom
            size -= 1
            terms[done] = terms[size]
            done = extend(gram, curvature[s], terms, done, size, factor)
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
