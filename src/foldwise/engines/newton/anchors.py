"""Hessians all along a path from exact ones at a few models, and the degrees of freedom that they give."""

import numpy as np
from scipy.linalg import lapack

from foldwise.core.arrays import Floats, Ints
from foldwise.engines.newton.design import Design
from foldwise.engines.newton.search import Costs
from foldwise.engines.problem import Path

# Every model is an anchor while that takes fewer multiplications than this.
CHEAP = 2e8
FEWEST_ANCHORS, MOST_ANCHORS = 3, 12
# Lets collinear terms factorise, and counts what only rounding tells apart as no freedom.
RIDGE_FLOOR = 1e-10


def anchors(design: Design, coef: Floats) -> tuple[Ints, Floats]:
    """The full fit's models (in path order) to take Hessians at, and (models, anchors) their blend."""
    if len(coef) <= max(FEWEST_ANCHORS, CHEAP / Costs.of(design).hessian):
        return np.arange(len(coef)), np.eye(len(coef))
    steps = np.diff(coef, axis=0, prepend=design.null[-1:])
    squares = np.vecdot(steps @ design.full_gram, steps)
    travelled = np.cumsum(np.sqrt(np.maximum(squares, 0.0)))
    # The mean curvature of normal scores is about 1 / (4 fading), so little is left to interpolate.
    fading = np.sqrt(1 + np.pi / 2 * travelled**2)
    place = np.log(fading)
    count = int(min(FEWEST_ANCHORS + 3 * (place[-1] - place[0]), MOST_ANCHORS))
    chosen = np.unique(np.abs(place - np.linspace(place[0], place[-1], count)[:, None]).argmin(axis=1))
    blend = np.column_stack([np.interp(place, place[chosen], row) for row in np.eye(len(chosen))])
    return chosen, blend * fading[chosen] / fading[:, None]


def degrees_of_freedom(design: Design, coef: Floats, C: Floats, path: Path) -> Floats:
    """Of the full fit's models: the trace of H (H + ridge)^-1 over the active terms, less the intercepts'."""
    is_term = design.penalised[-1] > 0
    freedom: Floats = np.count_nonzero(coef[:, is_term], axis=1).astype(float)
    wanted = np.flatnonzero((freedom > 0) & ((path.l1_ratio < 1) | np.isinf(C)))
    if not len(wanted) or not path.needs_complexity:
        return freedom
    chosen, blend = anchors(design, coef[wanted])
    hessians = design.hessians(coef[wanted[chosen]], design.full(len(chosen)))
    for i, weights in zip(wanted, blend, strict=True):
        hessian = np.tensordot(weights[weights > 0], hessians[weights > 0], 1)
        active, root, ridge = inverse_root(design, hessian, coef[i], C[i], path.l1_ratio)
        freedom[i] = max((1 - ridge * np.vecdot(root, root))[is_term[active]].sum(), 0.0)
    return freedom


def inverse_root(
    design: Design, hessian: Floats, coef: Floats, C: float, l1_ratio: float
) -> tuple[Ints, Floats, Floats]:
    """The active coefficients, R with R R' = (hessian + diag(ridge))^-1 over them, and that ridge."""
    penalised, free = design.penalised[-1].reshape(design.outputs, -1), design.free[-1].copy()
    intercepts = np.flatnonzero(free & (penalised.ravel() == 0))
    if design.outputs > 1:  # moving every intercept together changes nothing, so one is held
        free[intercepts[:1]] = False
    active = np.flatnonzero(free & ((coef != 0) | (penalised.ravel() == 0) | (l1_ratio == 0)))
    matrix = hessian.take(active, axis=0).take(active, axis=1)
    ridge = (1 - l1_ratio) / (C * design.moments.weight[-1]) * penalised.ravel()[active] ** 2
    ridge += RIDGE_FLOOR * matrix.diagonal() + np.finfo(float).tiny
    matrix.flat[:: len(active) + 1] += ridge
    if not len(active):
        return active, matrix, ridge
    factor = lapack.dpotrf(matrix.T, overwrite_a=True)[0]
    return active, lapack.dtrtri(factor, overwrite_c=True)[0], ridge
