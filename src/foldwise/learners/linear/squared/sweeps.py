"""Coordinate descent for the start of an elastic net path, where a strong squared penalty makes it quick.

It spares a factorisation at each strength, which the `elasticnet-tall` benchmark row needs.
"""

import numpy as np

from foldwise.core.arrays import Bools, Floats
from foldwise.learners.kernel import kernel
from foldwise.learners.linear.squared.lasso import TOLERANCE

# With fewer terms, a factorisation costs less than the sweeps that could replace it.
SWEEP_TERMS = 150


@kernel
def sweep_while_quick(
    gram: Floats, l1: Floats, l2: Floats, alphas: Floats, solutions: Floats, certified: Bools
) -> None:
    """Fill one set's first solutions, as `lasso_path` would, until sweeps cost more than a factorisation."""
    n_terms = len(l1)
    u, slope = np.zeros(n_terms), gram[n_terms].copy()
    for s in range(len(alphas)):
        sweeps, size, residual = 0, 0, np.inf
        while residual > TOLERANCE:
            if sweeps > 10 + size // 6:
                return
            sweeps, size, residual = sweeps + 1, 0, 0.0
            for j in range(n_terms):
                free, curvature = u[j] + slope[j], 1 + alphas[s] * l2[j]
                best = np.copysign(max(abs(free) - alphas[s] * l1[j], 0.0), free) / curvature
                change, u[j] = best - u[j], best
                size += best != 0
                # No slope has moved by more than the sum of the changes since it was last put right.
                residual += abs(change)
                if change != 0:
                    for other in range(n_terms):
                        slope[other] -= change * gram[j, other]
        for j in range(n_terms):
            solutions[s, j] = u[j]
        certified[s] = True
