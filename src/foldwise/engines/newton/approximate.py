"""Approximate leave-one-out: one Newton step from the full fit, on its active terms, for each row."""

import numpy as np

from foldwise.core.arrays import Bools, Floats
from foldwise.engines.newton.anchors import inverse_root
from foldwise.engines.newton.design import Design
from foldwise.engines.problem import Batch
from foldwise.solvers.newton.log_loss import assemble, pair_curvatures, residuals

# One step says little of a row that all but decides its own score.
HIGH_LEVERAGE = 0.7


def one_step_scores(
    design: Design, batch: Batch, coef: Floats, strengths: Floats, l1_ratio: float
) -> tuple[Floats, Bools]:
    """Scores (rows, strengths, outputs) from the full fit's `coef`, and the rows that need a true refit."""
    n_rows, outputs, full = len(batch.y), design.outputs, design.full(1)
    left_out, doubtful = np.empty((n_rows, len(coef), outputs)), np.zeros(n_rows, bool)
    for i, model in enumerate(coef):
        active, root, _ = inverse_root(
            design, design.hessians(model[None], full)[0], model, strengths[i], l1_ratio
        )
        padded = np.zeros((len(model), len(active)))
        padded[active] = root
        # (outputs, active, columns + 1): a row's products with these give its part of the inverse Hessian.
        by_output = padded.reshape(outputs, design.maps.n_terms, len(active)).mT
        roots = design.maps.to_columns(by_output, design.full(outputs))
        on_columns, start = design.on_columns(model[None], full), 0
        for piece in design.passes.cutter.pieces(batch, range(n_rows), by_block=False):
            rows = slice(start, start := start + len(piece.y))
            scores, share = piece.scores(on_columns), piece.weight / design.moments.weight[-1]
            left_out[rows, i] = scores[0].T
            curvature = assemble((pair_curvatures(scores)[0] * share).T[:, :, None, None], outputs)
            residuals(scores, piece.y, piece.weight, piece.block, design.counts[-1:])
            half = (piece.Z @ roots.mT).swapaxes(0, 1)
            reach = np.vecdot(half[:, :, None], half[:, None])
            hat = curvature @ reach
            unsure = np.einsum("roo->r", hat) > HIGH_LEVERAGE
            doubtful[rows] |= unsure
            kept = np.eye(outputs) - hat * ~unsure[:, None, None]
            pull = scores.T / kept if outputs == 1 else np.linalg.solve(kept, scores.T)
            left_out[rows, i] += np.matvec(reach, pull[:, :, 0])
    return left_out, doubtful
