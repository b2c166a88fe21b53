"""Approximate leave-one-out (Rad and Maleki, 2020): one Newton step from the full fit for each row."""

import numpy as np

from foldwise.core.arrays import Bools, Floats
from foldwise.learners.linear.newton.complexity import active_and_ridge, inverse_root
from foldwise.learners.linear.newton.log_loss import assemble
from foldwise.learners.linear.newton.training_sets import TrainingSets
from foldwise.learners.linear.problem import Batch

# One step says little of a row that all but decides its own score.
HIGH_LEVERAGE = 0.7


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
