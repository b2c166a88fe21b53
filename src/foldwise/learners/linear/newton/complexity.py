"""The degrees of freedom of the full fit's models."""

import numpy as np
from scipy.linalg import lapack

from foldwise.core.arrays import Bools, Floats
from foldwise.learners.linear.newton.anchors import anchors
from foldwise.learners.linear.newton.many_classes import has_many_classes
from foldwise.learners.linear.newton.training_sets import TrainingSets

# Lets collinear terms factorise, and counts what only rounding tells apart as no freedom.
RIDGE_FLOOR = 1e-10
# Above this many coefficients, the trace for many classes is estimated.
MOST_EXACT = 400


def degrees_of_freedom(sets: TrainingSets, coef: Floats, strengths: Floats) -> Floats:
    """The trace of H (H + ridge)^-1 over the active coefficients, less one for each intercept.

    Where every term has a pure L1 penalty, that is the number of non-zero coefficients.
    """
    path = sets.path
    by_class = has_many_classes(path, sets.maps.n_terms) and coef.shape[1] > MOST_EXACT
    freedom: Floats = np.count_nonzero(coef[:, sets.is_term], axis=1).astype(float)
    is_lasso = path.penalty.l1_ratio == 1 and sets.penalty_weights[sets.is_term].all()
    wanted = np.flatnonzero((freedom > 0) & ((strengths == path.strength.unpenalised) | (not is_lasso)))
    if not len(wanted) or not path.needs_complexity:
        return freedom
    chosen, blend = anchors(sets, coef[wanted])
    hessians = sets.hessians(coef[wanted[chosen]], sets.full(len(chosen)), by_class)
    for i, weights in zip(wanted, blend, strict=True):
        hessian = np.tensordot(weights[weights > 0], hessians[weights > 0], 1)
        active, l2 = active_and_ridge(sets, coef[i], strengths[i], by_class)
        trace = _trace_by_class(hessian, active, l2) if by_class else _trace(hessian, active, l2)
        freedom[i] = max(trace - (active & ~sets.is_term).sum(), 0.0)
    return freedom


def active_and_ridge(
    sets: TrainingSets, coef: Floats, strength: float, by_class: bool = False
) -> tuple[Bools, Floats]:
    """Which coefficients of a model of the full fit are free to move, and the curvature of their penalty."""
    (l1,), (l2,) = sets.penalties(np.array([strength]), sets.full(1))
    active = sets.free[-1] & ((coef != 0) | (l1 == 0))
    if sets.outputs > 1 and not by_class:  # Moving every intercept together changes nothing, so one is held.
        active[np.flatnonzero(active & ~sets.is_term)[:1]] = False
    return active, l2


def inverse_root(hessian: Floats, active: Bools, l2: Floats) -> tuple[Floats, Floats]:
    """R with R R' = (hessian + diag(ridge))^-1 over the active coefficients, and that ridge."""
    matrix = hessian.compress(active, axis=0).compress(active, axis=1)
    ridge = l2[active] + RIDGE_FLOOR * matrix.diagonal() + np.finfo(float).tiny
    if not len(matrix):
        return matrix, ridge
    matrix.flat[:: len(matrix) + 1] += ridge
    factor = lapack.dpotrf(matrix.T, overwrite_a=True)[0]
    return lapack.dtrtri(factor, overwrite_c=True)[0], ridge


def _trace(hessian: Floats, active: Bools, l2: Floats) -> float:
    root, ridge = inverse_root(hessian, active, l2)
    return float(len(root) - ridge @ np.vecdot(root, root))


def _trace_by_class(blocks: Floats, active: Bools, l2: Floats) -> float:
    """An estimate from each class's own block. It is exact where all the classes are equally likely.

    There, one of a term's K directions is flat, and the others have K / (K - 1) times the block's curvature.
    """
    share, shape = 1 - 1 / len(blocks), (len(blocks), -1)
    traces = map(_trace, blocks / share, active.reshape(shape), l2.reshape(shape))
    intercepts = active.reshape(shape)[:, -1].sum()
    return float(share * (sum(traces) - intercepts) + intercepts)
