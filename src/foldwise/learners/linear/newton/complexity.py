"""What the full fit's Hessians tell: its degrees of freedom, and each row's pull on its own score.

Along a path, Hessians are interpolated between exact ones at a few models, the anchors. Approximate
leave-one-out takes one Newton step from the full fit for each row (Rad and Maleki, 2020).
"""

import numpy as np
from scipy.linalg import lapack

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.learners.linear.newton.descent import StepCosts
from foldwise.learners.linear.newton.many_classes import has_many_classes
from foldwise.learners.linear.newton.row_losses import assemble
from foldwise.learners.linear.newton.training_sets import TrainingSets
from foldwise.learners.linear.problem import Batch

# Lets collinear terms factorise, and counts what only rounding tells apart as no freedom.
RIDGE_FLOOR = 1e-10
# Above this many coefficients, the trace for many classes is estimated.
MOST_EXACT = 400

# Every model is an anchor while that takes fewer multiplications than this.
CHEAP = 2e8
FEWEST_ANCHORS, MOST_ANCHORS = 3, 12

# One step says little of a row that all but decides its own score.
HIGH_LEVERAGE = 0.7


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


def anchors(sets: TrainingSets, coef: Floats) -> tuple[Ints, Floats]:
    """The full fit's models (in path order) to take Hessians at, and (models, anchors) their blend."""
    if len(coef) <= max(FEWEST_ANCHORS, CHEAP / StepCosts.of(sets).hessian):
        return np.arange(len(coef)), np.eye(len(coef))
    steps = np.diff(coef, axis=0, prepend=sets.null[-1:])
    travelled = np.cumsum(np.sqrt(np.maximum(sets.squared_lengths(steps), 0.0)))
    # Under the log-loss, normal scores have a mean curvature of about 1 / (4 decay), which leaves little to
    # interpolate. Under other losses the mean curvature stays as it is, and only moves between the rows.
    decay = np.sqrt(1 + np.pi / 2 * travelled**2) if sets.has_classes else np.ones(len(coef))
    place = np.log(decay) if sets.has_classes else travelled
    count = int(min(FEWEST_ANCHORS + 3 * (place[-1] - place[0]), MOST_ANCHORS))
    chosen = np.unique(np.abs(place - np.linspace(place[0], place[-1], count)[:, None]).argmin(axis=1))
    blend = np.column_stack([np.interp(place, place[chosen], row) for row in np.eye(len(chosen))])
    return chosen, blend * decay[chosen] / decay[:, None]


def one_step_scores(
    sets: TrainingSets, batch: Batch, coef: Floats, strengths: Floats
) -> tuple[Floats, Bools]:
    """Scores (rows, strengths, outputs) before any offset, and the rows that need a true refit."""
    n_rows, outputs, full = len(batch.y), sets.outputs, sets.full(1)
    left_out, doubtful = np.empty((n_rows, len(coef), outputs)), np.zeros(n_rows, bool)
    for i, model in enumerate(coef):
        active, l2 = active_and_ridge(sets, model, strengths[i])
        root, _ = inverse_root(sets.hessians(model[None], full)[0], active, l2)
        padded = np.zeros((len(model), len(root)))
        padded[active] = root
        # (outputs, active, columns + 1): a row's products with these give its part of the inverse Hessian.
        by_output = padded.reshape(outputs, sets.maps.n_terms, len(root)).mT
        roots = sets.maps.to_columns(by_output, sets.full(outputs))
        on_columns, start = sets.on_columns(model[None], full), 0
        for rows in sets.passes.cutter.cut(batch, range(n_rows), by_block=False):
            place = slice(start, start := start + len(rows))
            scores, weights = rows.scores(on_columns), rows.weights(sets.counts[-1:] / sets.loss_unit[-1])
            curvature = assemble((rows.losses.curvatures(scores)[0] * weights).T[:, :, None, None], outputs)
            rows.losses.differentiate(scores, weights)
            gradient = scores.T

            half = (rows.Z @ roots.mT).swapaxes(0, 1)
            variance = np.vecdot(half[:, :, None], half[:, None])
            leverage = curvature @ variance
            unsure = np.einsum("roo->r", leverage) > HIGH_LEVERAGE
            doubtful[place] |= unsure
            kept = np.eye(outputs) - leverage * ~unsure[:, None, None]
            step = gradient / kept if outputs == 1 else np.linalg.solve(kept, gradient)
            left_out[place, i] = rows.Z @ on_columns[0].T + np.matvec(variance, step[:, :, 0])
    return left_out, doubtful
