"""The hinge loss on large sparse rows, by coordinate descent on the dual.

The intercept is the multiplier of the constraint that the classes' duals balance. It is found by the method
of multipliers, so it is not penalised.
"""

from dataclasses import replace

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.learners.kernel import kernel
from foldwise.learners.svm.problem import CERTIFIED, MarginFit, SoftMargin

# The work allowed, in passes over all the rows, and the work between two looks at the gap.
MOST_PASSES, PASSES_PER_CHECK = 3000, 10


def descend(hinge: SoftMargin, dual: Floats) -> MarginFit:
    """From the duals given, which must lie within their bounds. `hinge.terms` is CSC."""
    terms, dual, random = hinge.terms, dual.copy(), np.random.default_rng(0)
    norms = np.asarray(terms.multiply(terms).sum(axis=0))
    # Large enough to hold the balance, yet a small part of any one row's curvature.
    augmentation = hinge.has_intercept * 0.02 * (float(norms.mean()) or 1.0)
    starts, indices = terms.indptr.astype(np.int64), terms.indices.astype(np.int32, copy=False)
    rows = terms.data, indices, starts, norms, hinge.sign, hinge.cost
    coef, intercept = terms @ (hinge.sign * dual), 0.0
    active = np.arange(len(dual))
    for _ in range(MOST_PASSES // PASSES_PER_CHECK):
        for _ in range(min(PASSES_PER_CHECK * len(dual) // max(len(active), 1), 10 * PASSES_PER_CHECK)):
            random.shuffle(active)
            intercept = _sweep(*rows, active, augmentation, dual, coef, intercept)
        solution = MarginFit(coef, intercept, hinge.margins(coef, intercept), dual, False)
        if hinge.gap(solution) <= CERTIFIED:
            return replace(solution, converged=True)
        # Rows that are held at a bound by more than the worst violation rest until the next check.
        excess = solution.margin - 1
        held = np.where(dual == 0, excess, np.where(dual == hinge.cost, -excess, -np.abs(excess)))
        active = np.flatnonzero(held <= max(-held.min(), 0.0))
    return solution


@kernel
def _sweep(
    values: Floats,
    indices: Ints,
    starts: Ints,
    norms: Floats,
    sign: Floats,
    cost: Floats,
    order: Ints,
    augmentation: float,
    dual: Floats,
    coef: Floats,
    intercept: float,
) -> float:
    """Update `dual` and `coef` in place, and return the next intercept."""
    imbalance = 0.0
    for i in range(len(dual)):
        imbalance += sign[i] * dual[i]
    for i in order:
        score = intercept + augmentation * imbalance
        for k in range(starts[i], starts[i + 1]):
            score += values[np.uint64(k)] * coef[np.uint32(indices[np.uint64(k)])]
        moved = min(max(dual[i] + (1.0 - sign[i] * score) / (norms[i] + augmentation), 0.0), cost[i])
        change, dual[i] = sign[i] * (moved - dual[i]), moved
        if change != 0.0:
            imbalance += change
            for k in range(starts[i], starts[i + 1]):
                coef[np.uint32(indices[np.uint64(k)])] += change * values[np.uint64(k)]
    return intercept + augmentation * imbalance
