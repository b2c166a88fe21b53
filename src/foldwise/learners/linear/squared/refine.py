"""Polish the least-squares fit of all the rows to the last digits that the data determine."""

import math
from functools import partial

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.learners.linear.fits import PathFit
from foldwise.learners.linear.problem import Batch, Path, Problem
from foldwise.learners.linear.squared.block_moments import kernel_inputs
from foldwise.learners.linear.squared.refit import factor_full
from foldwise.learners.linear.squared.residual_sums import residual_sums
from foldwise.learners.linear.squared.sums import reduce_dense

MOST_PASSES = 5
# Each pass gains several digits, so after a relative correction this small there is nothing left to gain.
SETTLED = 1e-11


def _sums(coef: Floats, intercept: float, mean: Floats, batch: Batch) -> Floats:
    return residual_sums(*kernel_inputs(batch.X, batch.y, batch.weight), coef, intercept, mean)


def _stacked(first: Floats, second: Floats) -> Floats:
    return np.vstack([first, second])


def refine_least_squares(problem: Problem, path: Path, full: PathFit) -> None:
    """Correct the path's last fit, which has no penalty, in place.

    Streamed rows are read again only if they are ill-conditioned.
    """
    equations, live, factored = factor_full(problem, path)
    if factored is None or (problem.rows.whole is None and equations.root is None):
        return
    coef, intercept = full.coef[-1, 0], full.intercept[-1]
    known = problem.shared.setdefault("least squares", {})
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
