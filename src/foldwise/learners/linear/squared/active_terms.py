"""Sums over a solution's non-zero terms, from the terms' inner products."""

import numpy as np
from scipy.linalg import lapack

from foldwise.core.arrays import Floats, Ints
from foldwise.learners.kernel import kernel

# The least curvature, as a share of a term's own. It leaves a duplicate term no freedom, despite rounding.
LEAST_CURVATURE = 1e-10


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


def hat_traces(gram: Floats, curvature: Floats, solution: Floats) -> Floats:
    """(strengths,) the trace of G (G + diag(curvature))^-1 over each solution's non-zero terms."""
    traces = np.count_nonzero(solution, axis=1).astype(float)
    for s in np.flatnonzero(traces if curvature.any() else []):
        terms = np.flatnonzero(solution[s])
        system = gram.take(terms, axis=0).take(terms, axis=1)
        ridge = np.maximum(curvature[s, terms], LEAST_CURVATURE * system.diagonal())
        system.flat[:: len(terms) + 1] += ridge
        factor, failed = lapack.dpotrf(system.T, lower=True, overwrite_a=True)
        if not failed:
            inverse = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0].T
            traces[s] -= ridge @ np.vecdot(inverse, inverse)
    return np.asarray(np.maximum(traces, 0.0))
