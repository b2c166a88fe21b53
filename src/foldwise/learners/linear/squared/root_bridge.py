"""Finish a bridge fit from a triangular factor, where inner products are too ill-conditioned to.

Faint penalties on high powers of one column need it, as in the exactness tests.
"""

import numpy as np
from scipy import linalg

from foldwise.core.arrays import Floats

MOST_STEPS = 100
RELATIVE_GAP = 1e-8


def bridge_from_root(root: Floats, weights: Floats, q: float, start: Floats) -> tuple[Floats, bool]:
    """Minimise |Ru - t|^2/2 + sum(weights |u|^q), where `root` is [R, t], by Newton steps solved with QR.

    Returns the solution (terms,) and whether it is certified: by the duality gap for q > 1, and below 1 by
    the decrease that a further step promises.
    """
    design, target, u = root[:, :-1], root[:, -1], start.copy()
    for _ in range(MOST_STEPS):
        active = np.flatnonzero(u)
        residual, own = target - design @ u, (weights * np.abs(u) ** q)[active]
        value = residual @ residual / 2 + own.sum()
        # A concave penalty is replaced by a convex one that touches it from above.
        root_curvature = np.sqrt(q * abs(q - 1) * own) / np.abs(u[active])
        basis, triangle = linalg.qr(np.vstack([design[:, active], np.diag(root_curvature)]), mode="economic")
        if not triangle.diagonal().all():
            break
        basis = basis[: len(target)]
        half = residual @ basis - linalg.solve_triangular(triangle, q * own / u[active], trans="T")
        gap = half @ half if q < 1 else value - _dual(design, target, weights, q, residual - basis @ half)
        if gap <= RELATIVE_GAP * value:
            return u, True
        move = np.zeros_like(u)
        move[active] = linalg.solve_triangular(triangle, half)
        trials = u + 0.5 ** np.arange(40)[:, None] * move
        if q < 1:
            trials *= trials * u > 0
        values = np.square(residual - (trials - u) @ design.T).sum(axis=1) / 2 + np.abs(trials) ** q @ weights
        if not values.min() < value:
            break
        u = trials[values.argmin()]
    return u, False


def _dual(design: Floats, target: Floats, weights: Floats, q: float, residual: Floats) -> float:
    """A lower bound on the objective, from any guess at the optimal residual."""
    live = weights > 0
    with np.errstate(over="ignore"):
        conjugate = (np.abs(residual @ design)[live] / (q * weights[live])) ** (q / (q - 1))
    return float(residual @ (target - residual / 2) - (q - 1) * weights[live] @ conjugate)
