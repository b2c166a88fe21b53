"""The degrees of freedom of the full fit's models."""

from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import lapack

from foldwise.core.arrays import Floats, Ints
from foldwise.engines.newton.anchors import anchors
from foldwise.engines.newton.training_sets import TrainingSets

# Lets collinear terms factorise, and counts what only rounding tells apart as no freedom.
RIDGE_FLOOR = 1e-10


class InverseHessian(NamedTuple):
    """root @ root.T = (hessian + diag(ridge))^-1, over the active coefficients of a model of the full fit."""

    active: Ints
    root: Floats
    ridge: Floats

    @classmethod
    def of(cls, sets: TrainingSets, hessian: Floats, coef: Floats, strength: float) -> Self:
        (l1,), (l2,) = sets.penalties(np.array([strength]), sets.full(1))
        is_active = sets.free[-1] & ((coef != 0) | (l1 == 0))
        if sets.outputs > 1:  # Moving every intercept together changes nothing, so one is held.
            is_active[np.flatnonzero(is_active & ~sets.is_term)[:1]] = False
        active = np.flatnonzero(is_active)
        matrix = hessian.take(active, axis=0).take(active, axis=1)
        ridge = l2[active] + RIDGE_FLOOR * matrix.diagonal() + np.finfo(float).tiny
        if not len(active):
            return cls(active, matrix, ridge)
        matrix.flat[:: len(active) + 1] += ridge
        factor = lapack.dpotrf(matrix.T, overwrite_a=True)[0]
        return cls(active, lapack.dtrtri(factor, overwrite_c=True)[0], ridge)


def degrees_of_freedom(sets: TrainingSets, coef: Floats, strengths: Floats) -> Floats:
    """The trace of H (H + ridge)^-1 over the active coefficients, less one for each intercept.

    Where every term has a pure L1 penalty, that is the number of non-zero coefficients.
    """
    path = sets.path
    freedom: Floats = np.count_nonzero(coef[:, sets.is_term], axis=1).astype(float)
    is_lasso = path.penalty.l1_ratio == 1 and sets.penalty_weights[sets.is_term].all()
    wanted = np.flatnonzero((freedom > 0) & ((strengths == path.strength.unpenalised) | (not is_lasso)))
    if not len(wanted) or not path.needs_complexity:
        return freedom
    chosen, blend = anchors(sets, coef[wanted])
    hessians = sets.hessians(coef[wanted[chosen]], sets.full(len(chosen)))
    for i, weights in zip(wanted, blend, strict=True):
        hessian = np.tensordot(weights[weights > 0], hessians[weights > 0], 1)
        active, root, ridge = InverseHessian.of(sets, hessian, coef[i], strengths[i])
        freedom[i] = max(sets.is_term[active].sum() - ridge @ np.vecdot(root, root), 0.0)
    return freedom
