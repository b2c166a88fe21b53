"""Lasso, elastic net and bridge paths for a stack of training sets.

They are solved from inner products. The few fits that those cannot settle, such as faint penalties on high
powers of one column, are solved again from a triangular factor.
"""

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from foldwise.core.arrays import Bools, Floats
from foldwise.learners.linear.active_set import lasso_path
from foldwise.learners.linear.coordinates import bridge_path, sweep_while_quick
from foldwise.learners.linear.problem import Path
from foldwise.learners.linear.squared.moments import EPSILON, triangle
from foldwise.learners.linear.squared.normal_equations import Equations, scaled_multiples

# With fewer terms, a factorisation costs less than the sweeps that could replace it.
SWEEP_TERMS = 150
# The least curvature, as a share of a term's own. It leaves a duplicate term no freedom, despite rounding.
LEAST_CURVATURE = 1e-10
MOST_STEPS = 100
RELATIVE_GAP = 1e-8


def elastic_net(equations: Equations, path: Path, alphas: Floats, out: Floats, certified: Bools) -> Floats:
    """Fill in the first strengths, and return the penalty's curvature (strengths, terms) in the first set."""
    unit, head = equations.to_penalised, slice(len(alphas))
    penalty = path.penalty
    l1_share, l2_share = (0.5, 0.0) if penalty.q == 1 else (penalty.l1_ratio, 1 - penalty.l1_ratio)
    size = scaled_multiples(equations, path, np.ones(1)) * unit * penalty.term_weights(unit.shape[1])
    l1, l2 = l1_share * size, l2_share * size * unit
    n_sets, n_terms = unit.shape
    factor, work, active = (
        np.empty((n_terms, n_terms)),
        np.zeros((n_sets, 9, n_terms)),
        np.empty(n_terms, int),
    )
    for i, gram in enumerate(equations.gram):
        results = alphas, out[i], certified[i]
        if l2_share and n_terms >= SWEEP_TERMS:
            sweep_while_quick(gram, l1[i], l2[i], *results)
        lasso_path(gram, l1[i], l2[i] if l2_share else None, *results, factor, work[i], active)
    if equations.root is not None:
        for i, s in np.argwhere(~certified[:, head]):
            again = lasso_from_root(equations.root[i], alphas[s] * l1[i], alphas[s] * l2[i], out[i, s])
            if again is not None:
                out[i, s], certified[i, s] = again, True
    return np.asarray(alphas[:, None] * l2[0])


def bridge(equations: Equations, path: Path, alphas: Floats, out: Floats, certified: Bools) -> Floats:
    """The same for the bridge."""
    q = float(path.penalty.q)
    weights = scaled_multiples(equations, path, alphas)[:, :, None] * (equations.to_penalised**q / 2)[:, None]
    curvature = np.zeros_like(weights)
    for i, gram in enumerate(equations.gram):
        bridge_path(gram, weights[i], q, out[i], certified[i], curvature[i])
    if equations.root is not None:
        for i, s in np.argwhere(~certified[:, : len(alphas)]):
            out[i, s], certified[i, s] = bridge_from_root(equations.root[i], weights[i, s], q, out[i, s])
    return np.asarray(curvature[0])


def hat_traces(gram: Floats, curvature: Floats, solution: Floats) -> Floats:
    """(strengths,) the trace of G (G + diag(curvature))^-1 over each solution's non-zero terms."""
    traces = np.count_nonzero(solution, axis=1).astype(float)
    for s in np.flatnonzero(traces if curvature.any() else []):
        terms = np.flatnonzero(solution[s])
        system = gram.take(terms, axis=0).take(terms, axis=1)
        ridge = np.maximum(curvature[s, terms], LEAST_CURVATURE * system.diagonal())
        system.flat[:: len(terms) + 1] += ridge
        factor, failed = lapack.dpotrf(system.T, lower=True, overwrite_a=True)
        if not failed:
            inverse = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0].T
            traces[s] -= ridge @ np.vecdot(inverse, inverse)
    return np.asarray(np.maximum(traces, 0.0))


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
