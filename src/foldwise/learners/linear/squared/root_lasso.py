"""The lasso and elastic net from a triangular factor, for the few fits that inner products cannot settle.

Faint penalties on high powers of one column need it, as in the exactness tests.
"""

import numpy as np
from scipy import linalg

from foldwise.core.arrays import Floats
from foldwise.learners.linear.squared.moments import EPSILON, triangle


def lasso_from_root(root: Floats, l1: Floats, l2: Floats, guess: Floats) -> Floats | None:
    """Minimise |Ru - t|^2/2 + sum(l1 |u| + l2 u^2/2), where `root` is [R, t], with columns of norm 1.

    Returns a solution (terms,) that meets the KKT conditions, or None. The signs of `guess` are tried first.
    """
    if l2.any():
        root = np.vstack([root, np.sqrt(l2)[:, None] * np.eye(len(l2), len(l2) + 1)])
    solution = _with_signs(root, l1, np.sign(guess))
    return _with_signs(root, l1, _optimal_signs(root, l1)) if solution is None else solution


def _optimal_signs(root: Floats, l1: Floats) -> Floats:
    """The dual is a projection onto a polytope, which reduces to non-negative least squares."""
    from scipy.optimize import nnls

    root = triangle(root)
    design, cross = root[:, :-1], root[:, -1] @ root[:, :-1]
    system = np.block([[-design, design], [cross - l1, -cross - l1]])
    try:
        parts = nnls(system, np.append(np.zeros(len(root)), 1.0), maxiter=200 * len(l1))[0]
    except RuntimeError:  # it ran out of iterations; the KKT check will turn these signs down
        return np.zeros(len(l1))
    return np.asarray(np.sign(parts[: len(l1)] - parts[len(l1) :]))


def _with_signs(root: Floats, l1: Floats, sign: Floats) -> Floats | None:
    """The optimum, if these are its signs."""
    design, residual, solution = root[:, :-1], root[:, -1], np.zeros(len(l1))
    if (active := np.flatnonzero(sign)).size:
        basis, upper = linalg.qr(design[:, active], mode="economic", check_finite=False)
        if not upper.diagonal().all():
            return None
        half = residual @ basis - linalg.solve_triangular(upper, (sign * l1)[active], trans="T")
        solution[active] = linalg.solve_triangular(upper, half)
        residual = residual - basis @ half
    beyond = (np.abs(residual @ design) - l1 * (1 + 1e-9))[sign == 0]
    signs_hold = np.all(sign * solution >= -1e-12 * np.abs(solution).max())
    return solution if signs_hold and np.all(beyond <= 100 * EPSILON) else None
