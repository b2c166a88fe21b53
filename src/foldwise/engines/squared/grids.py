"""Default grids of strengths, from the moments of all the rows."""

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.engines.problem import Path
from foldwise.solvers.gram.normal_equations import Equations

N_STRENGTHS = 100


def default_strengths(full: Equations, path: Path) -> Floats:
    """A geometric grid from next to no fit down to next to no penalty."""
    strongest, weakest = _ends(full, path)
    count = path.n_strengths or N_STRENGTHS
    return np.asarray(strongest * (weakest / strongest) ** (np.arange(count) / max(count - 1, 1)))


def _ends(full: Equations, path: Path) -> tuple[float, float]:
    live = full.to_coef[0] > 0
    if not live.any():
        return 1.0, 1e-3
    unit, cross = full.to_penalised[0, live], np.abs(full.gram[0, -1, :-1][live])
    total, weight = full.total[0], full.weight[0]
    if cross.max() < 1e-12:  # nothing to fit, so any grid serves
        cross = np.ones_like(cross)
    # With more terms than rows, the fit is saturated well before the penalty fades.
    depth = 1e-3 if weight > len(unit) else 1e-2
    if path.model == "elasticnet" and path.l1_ratio > 0:
        all_zero = (cross / unit).max() * total / weight / path.l1_ratio
        if path.l1_ratio == 1:
            return all_zero, all_zero * depth
        # The squared part does not follow y's units, so for a large y it is the one that holds the fit back.
        halving = total / weight / unit**2 / (1 - path.l1_ratio)
        return min(all_zero, 1e3 * halving.max()), min(all_zero, halving.min()) * depth
    q = path.q if path.model == "bridge" else 2.0
    if q <= 1:
        # The strength at which each term, alone, jumps away from zero.
        jumps = 2 * cross / (2 - q) * (2 * cross * (1 - q) / (2 - q)) ** (1 - q) * total / unit**q
        all_zero = jumps.max() * (1 + 1e-9)
        return all_zero, all_zero * depth ** (2 - q)
    if path.model == "elasticnet":
        total /= weight
    # A lone term is shrunk to a share s of its free size at the strength (1 - s) s^(1 - q) times this.
    halving = 2 / q * cross.max() ** (2 - q) * total / unit**q
    return halving.max() * 1e3 ** min(q - 1, 3), halving.min() * min(1e-6 * len(unit), 1e-3)
