"""The default grid of C."""

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.engines.newton.design import Design
from foldwise.engines.problem import Path

N_STRENGTHS = 50
# The strongest L2 penalty leaves fewer degrees of freedom than this.
ALL_BUT_NULL = 0.009
# The weakest penalty, beside the steepest slope (L1) or the least curvature (L2) of the null model's loss.
DEPTH = 1e-4
# The grid may end once the training loss is this share of the null model's.
SATURATED = 1e-3


def default_strengths(design: Design, path: Path) -> Floats:
    """Geometric, from an all-but-null model to one that is next to unpenalised in every term."""
    count, ratio = path.n_strengths or N_STRENGTHS, path.l1_ratio
    terms = design.free[-1] & (design.penalised[-1] > 0)
    if not terms.any():
        return np.geomspace(DEPTH, 1.0, count)
    scale, shares = design.penalised[-1, terms], design.shares[-1, -design.outputs :]
    variance = 1 - design.mean[-1] ** 2 * path.fit_intercept
    curvature = np.outer(shares * (1 - shares) if path.fit_intercept else shares * 0 + 0.25, variance)
    curvature = np.maximum(curvature.ravel()[terms], np.finfo(float).eps) / scale**2
    slope = np.abs(design.at_null.gradient[-1, terms]) / scale
    # With no signal at all, the slope that rounding leaves must not set the scale.
    signal = (slope / np.sqrt(curvature)).max()
    if signal < 1e-9:
        signal, slope = 1e-3, 1e-3 * np.sqrt(curvature)
    # Each part of the penalty gives a first and a last C; whichever part is the stronger decides.
    first = max(ratio / (slope.max() * (1 + 1e-9)), (1 - ratio) * ALL_BUT_NULL / curvature.sum())
    last = max(ratio / (signal * np.sqrt(curvature.min())), (1 - ratio) / curvature.min()) / DEPTH
    return np.asarray(np.geomspace(first, last, count) / design.moments.weight[-1])
