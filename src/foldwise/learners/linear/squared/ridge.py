"""A whole ridge path from one reduction of the inner products to tridiagonal form.

It spares the rest of an eigendecomposition for each split, which the `ridge-tall` benchmark row needs.
"""

import numpy as np
from scipy.linalg import lapack

from foldwise.core.arrays import Floats
from foldwise.learners.kernel import kernel
from foldwise.learners.linear.squared.normal_equations import CONDITION_LIMIT

LAPACK_BLOCK = 32


def ridge_path(
    gram: Floats, unit: Floats, reach: Floats, alphas: Floats, traces: Floats | None = None
) -> Floats | None:
    """(strengths, terms) minimisers of u'Gu - 2c'u + alpha |unit * u|^2; None if too ill-conditioned.

    gram: (terms + 1, terms + 1); the last row holds c.
    unit: (terms,) above zero.
    reach: (terms,) how much each term magnifies the rounding in its inner products.
    traces: (strengths,) if given, filled with the traces of the hat matrices.
    """
    size = len(unit)
    # With y in front, the reduction also turns c into a multiple of the first axis.
    bordered, noise = np.zeros((size + 1, size + 1)), float((reach / unit).max() ** 2)
    bordered[0, 1:], bordered[1:, 1:] = gram[-1, :-1] / unit, gram[:-1, :-1] / unit / unit[:, None]
    reflectors, diagonal, beside, scalars, _ = lapack.dsytrd(
        bordered.T, lower=1, lwork=LAPACK_BLOCK * (size + 1), overwrite_a=1
    )
    turned = np.empty((size + 1, len(alphas)))
    if not _solve_tridiagonal(diagonal, beside, alphas, noise, turned):
        return None
    if traces is not None:
        values = lapack.dsterf(diagonal[1:], beside[1:])[0] if size > 1 else diagonal[1:]
        traces[:] = (values / (values + alphas[:, None])).sum(axis=1)
    work = LAPACK_BLOCK * (len(alphas) + 130)
    solution = lapack.dormqr("R", "T", reflectors[1:, :-1], scalars, turned[1:].T, work, overwrite_c=1)[0]
    return np.asarray(solution / unit)


@kernel
def _solve_tridiagonal(diagonal: Floats, beside: Floats, alphas: Floats, noise: float, out: Floats) -> bool:
    """Solve (T + alpha) x = beside[0] e_1 for every alpha, unless the smallest leaves T ill-conditioned."""
    size, count = len(diagonal) - 1, len(alphas)
    largest, weakest = noise, np.inf
    for i in range(1, size + 1):
        largest = max(largest, diagonal[i])
    for s in range(count):
        weakest = min(weakest, alphas[s])
    # Every pivot of T - floor is positive exactly when every eigenvalue of T is above the floor.
    floor, pivot = largest / CONDITION_LIMIT - weakest, np.inf
    for i in range(1, size + 1):
        pivot = diagonal[i] - floor - beside[i - 1] * (beside[i - 1] / pivot)
        if not pivot > 0:
            return False
    # Eliminating from the last row up leaves each unknown a multiple of the one before.
    for s in range(count):
        out[size, s] = -beside[size - 1] / (diagonal[size] + alphas[s])
        out[0, s] = -1.0
    for i in range(size - 1, 0, -1):
        for s in range(count):
            out[i, s] = -beside[i - 1] / (diagonal[i] + alphas[s] + beside[i] * out[i + 1, s])
    for i in range(1, size + 1):
        for s in range(count):
            out[i, s] *= out[i - 1, s]
    return True
