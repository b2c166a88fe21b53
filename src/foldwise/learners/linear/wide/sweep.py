"""Coordinate descent on a quadratic model, over dense or sparse columns."""

import numpy as np

from foldwise.core.arrays import Array, Floats, Matrix
from foldwise.learners.kernel import kernel
from foldwise.learners.linear.squared.bridge import best_alone
from foldwise.learners.linear.wide.objective import ScaledPenalty

DENSE = np.zeros(0, np.int32)


def sweep(
    terms: Matrix, weight: Floats, gradient: Floats, coef: Floats, penalty: ScaledPenalty, centre: bool
) -> tuple[Floats, float]:
    """Minimise over each of terms (terms, rows) in turn: the new coefficients and the intercept's move.

    `gradient` and `weight` (rows,) are the loss's first and second derivatives by the scores.
    """
    if isinstance(terms, np.ndarray):
        stored = terms.reshape(-1), DENSE, DENSE
    else:
        stored = terms.data, terms.indices, terms.indptr
    coef, weights = coef.copy(), penalty.weights[:, 0]
    parts = penalty.power * weights, penalty.ridge * weights, penalty.q
    shift = _sweep(*stored, weight.copy(), gradient.copy(), coef, *parts, centre)
    return coef, shift


@kernel
def coordinate_minimum(linear: float, curvature: float, power: float, q: float) -> float:
    """The w that minimises curvature / 2 * w^2 - linear * w + power * |w|^q."""
    if curvature <= 0 or linear == 0:
        return 0.0
    z, t = abs(linear) / curvature, power / curvature
    if q == 1 or t == 0:
        return float(np.sign(linear) * max(z - t, 0.0))
    return best_alone(linear / curvature, t, q, 0.0)


@kernel
def coordinate_moves(gradient: Floats, curvature: Floats, coef: Floats, power: float, q: float) -> Floats:
    """How far each coefficient lies from its own minimum under a bridge penalty, the others held still."""
    moves = np.empty(len(coef))
    for j in range(len(coef)):
        moves[j] = coordinate_minimum(curvature[j] * coef[j] - gradient[j], curvature[j], power, q) - coef[j]
    return moves


@kernel
def _sweep(
    values: Floats,
    rows: Array,
    starts: Array,
    weight: Floats,
    gradient: Floats,
    coef: Floats,
    power: Floats,
    ridge: Floats,
    q: float,
    centre: bool,
) -> float:
    # The intercept is held at its own minimum throughout, which centres each term without touching its zeros.
    n, dense, total, of_intercept = len(weight), len(starts) == 0, 0.0, 0.0
    for i in range(n):
        total += weight[i]
        of_intercept += gradient[i]
    for j in range(len(coef)):
        first, last = (j * n, j * n + n) if dense else (starts[j], starts[j + 1])
        term, at = values[first:last], rows[first:last]
        of_term, mass, square = 0.0, 0.0, 0.0
        for e in range(len(term)):
            row = np.uint64(e) if dense else np.uint64(at[e])
            of_term += term[e] * gradient[row]
            mass += term[e] * weight[row]
            square += term[e] * term[e] * weight[row]
        mean = mass / total if centre else 0.0
        curvature = max(square - mean * mass, 1e-12 * square)
        linear = curvature * coef[j] - of_term + mean * of_intercept
        move = coordinate_minimum(linear, curvature + ridge[j], power[j], q) - coef[j]
        if move != 0:
            coef[j] += move
            of_intercept += move * mass
            for e in range(len(term)):
                row = np.uint64(e) if dense else np.uint64(at[e])
                gradient[row] += move * term[e] * weight[row]
    return -of_intercept / total if centre else 0.0
