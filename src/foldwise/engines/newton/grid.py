"""The default grid of strengths."""

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.engines.problem import Path, Problem

N_STRENGTHS = 50
# The strongest L2 penalty leaves fewer degrees of freedom than this.
ALL_BUT_NULL = 0.009
# The weakest penalty, beside the steepest gradient (L1) or the least curvature (L2) of the null model's loss.
DEPTH = 1e-4


def default_strengths(
    problem: Problem, path: Path, gradient: Floats, curvature: Floats, total_weight: float
) -> Floats:
    """Geometric, from an all-but-null model to one that is next to unpenalised in every term."""
    count, ratio = path.n_strengths or N_STRENGTHS, path.penalty.l1_ratio
    weights = np.broadcast_to(path.penalty.term_weights(gradient.shape[-1]), gradient.shape)
    terms = (curvature > 0) & (weights > 0)
    if not terms.any():
        return np.asarray(path.strength.of_multiple(np.geomspace(1.0, DEPTH, count), total_weight))
    slope, curvature, weights = np.abs(gradient[terms]), curvature[terms], weights[terms]
    # With no signal at all, the gradient that rounding leaves must not set the scale.
    signal = (slope / np.sqrt(curvature)).max()
    if signal < 1e-9:
        signal, slope = 1e-3, 1e-3 * np.sqrt(curvature)
    # Each part of the penalty gives a first and a last inverse multiple; the stronger part decides.
    first = max(
        ratio / ((slope / weights).max() * (1 + 1e-9)),
        (1 - ratio) * ALL_BUT_NULL / (curvature / weights).sum(),
    )
    last = max(
        ratio / (signal * (np.sqrt(curvature) / weights).min()), (1 - ratio) / (curvature / weights).min()
    )
    return np.asarray(path.strength.of_multiple(1 / np.geomspace(first, last / DEPTH, count), total_weight))
