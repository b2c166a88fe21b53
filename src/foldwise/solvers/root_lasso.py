"""The lasso and elastic net from a triangular factor, for the few fits that inner products cannot settle."""

import numpy as np
from scipy import linalg

from foldwise.core.arrays import Floats
from foldwise.solvers.moments import EPSILON


def lasso_from_root(root: Floats, l1: Floats, l2: Floats) -> tuple[Floats, bool]:
    """Minimise |Ru - t|^2/2 + sum(l1 |u| + l2 u^2/2), where `root` is [R, t], with columns of norm 1.

    Returns the solution (terms,) and whether it meets the KKT conditions. The dual problem is a projection
    onto a polytope, which Lawson and Hanson reduce to non-negative least squares.
    """
    from scipy.optimize import nnls

    design, target = root[:, :-1], root[:, -1]
    if l2.any():
        design, target = np.vstack([design, np.diag(np.sqrt(l2))]), np.append(target, np.zeros(len(l2)))
    cross = target @ design
    slack = np.concatenate([cross - l1, -cross - l1])
    goal = np.append(np.zeros(len(target)), 1.0)
    solution = np.zeros(len(l1))
    try:
        parts = nnls(np.vstack([np.hstack([-design, design]), slack]), goal, maxiter=100 * len(slack))[0]
    except RuntimeError:  # it ran out of iterations
        return solution, False
    sign = np.sign(parts[: len(l1)] - parts[len(l1) :])
    residual = target
    if (active := np.flatnonzero(sign)).size:
        basis, triangle = linalg.qr(design[:, active], mode="economic")
        half = target @ basis - linalg.solve_triangular(triangle, (sign * l1)[active], trans="T")
        solution[active] = linalg.solve_triangular(triangle, half)
        residual = target - basis @ half
    beyond = np.abs(residual @ design) - l1
    signs_hold = np.all(sign * solution >= -np.sqrt(EPSILON) * np.abs(solution).max())
    return solution, bool(signs_hold and np.all(beyond[sign == 0] <= 1e-6 * l1[sign == 0] + 100 * EPSILON))
