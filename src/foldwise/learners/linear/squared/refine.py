"""Polish the least-squares fit of all the rows to the last digits that the data determine.

Residuals are summed in double-double arithmetic: a value is a pair of doubles, the second holding what the
first rounded away.
"""

import math
from functools import partial

import numpy as np

from foldwise.core.arrays import Array, Floats
from foldwise.learners.kernel import exact_kernel
from foldwise.learners.linear.problem import Batch, Path, PathFit, Problem, once_per_problem
from foldwise.learners.linear.squared.moments import kernel_inputs
from foldwise.learners.linear.squared.solve import factor_full
from foldwise.learners.linear.squared.sums import reduce_dense

MOST_PASSES = 5
# Each pass gains several digits, so after a relative correction this small there is nothing left to gain.
SETTLED = 1e-11

SPLITTER = 2.0**27 + 1


def _sums(coef: Floats, intercept: float, mean: Floats, batch: Batch) -> Floats:
    return residual_sums(*kernel_inputs(batch.X, batch.y, batch.weight), coef, intercept, mean)


def _stacked(first: Floats, second: Floats) -> Floats:
    return np.vstack([first, second])


@once_per_problem
def _refined(problem: Problem) -> dict[tuple[bool, bool, bytes], tuple[Floats, Floats]]:
    """Coefficients and intercept, by the settings on which least squares depends."""
    return {}


def refine_least_squares(problem: Problem, path: Path, full: PathFit) -> None:
    """Correct the path's last fit, which has no penalty, in place.

    Streamed rows are read again only if they are ill-conditioned.
    """
    equations, live, factored = factor_full(problem, path)
    if factored is None or (problem.rows.whole is None and equations.root is None):
        return
    coef, intercept = full.coef[-1, 0], full.intercept[-1]
    known = _refined(problem)
    weights = path.penalty.term_weights(len(coef))
    if (key := (path.standardize, path.fit_intercept, weights.tobytes())) not in known:
        inverse_norm, mean, last_size = equations.inverse_norm[0, live], equations.mean[0], np.inf
        for _ in range(MOST_PASSES):
            parts = reduce_dense(problem, partial(_sums, coef, intercept[0], mean), _stacked)
            sums = np.array([math.fsum(column) for column in parts.T.tolist()])
            scaled_step = factored.newton_step(sums[live] * inverse_norm)
            step, size = scaled_step * inverse_norm, np.abs(scaled_step).max()
            if not size < last_size:
                break
            coef[live] += step
            if path.fit_intercept:
                intercept += sums[-1] / equations.weight[0] - mean[live] @ step
            if (np.abs(step) <= SETTLED * np.abs(coef[live])).all():
                break
            last_size = size / 2
        known[key] = coef.copy(), intercept.copy()
    coef[:], intercept[:] = known[key]


@exact_kernel
def _add(a: float, b: float) -> tuple[float, float]:
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


@exact_kernel
def _multiply(a: float, b: float) -> tuple[float, float]:
    a_high, b_high = SPLITTER * a - (SPLITTER * a - a), SPLITTER * b - (SPLITTER * b - b)
    a_low, b_low, product = a - a_high, b - b_high, a * b
    return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low


@exact_kernel
def residual_sums(
    X: Array, y: Floats, weight: Floats, coef: Floats, intercept: float, mean: Floats
) -> Floats:
    """(2, columns + 1) high and low parts of the sums of `weight * residual * [X - mean, 1]`."""
    n_columns = len(coef)
    sums = np.zeros((2, n_columns + 1))
    for row in range(len(y)):
        high, low = _add(y[row], -intercept)
        for j in range(n_columns):
            product, product_low = _multiply(np.float64(X[row, j]), coef[j])
            high, lost = _add(high, -product)
            low += lost - product_low
        high, low = _add(high, low)
        high, lost = _multiply(high, weight[row])
        low = lost + low * weight[row]
        for j in range(n_columns + 1):
            gap, gap_low = _add(np.float64(X[row, j]), -mean[j]) if j < n_columns else (1.0, 0.0)
            product, product_low = _multiply(gap, high)
            sums[0, j], lost = _add(sums[0, j], product)
            sums[1, j] += lost + (product_low + (gap * low + gap_low * high))
    return sums
