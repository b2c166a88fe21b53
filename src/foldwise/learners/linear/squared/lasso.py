"""Lasso and elastic net paths from inner products, by an active-set method.

Each solution solves its non-zero terms' equations directly, so correlated terms cost no extra sweeps. The few
fits that inner products cannot settle are solved again from a triangular factor.
"""

from typing import cast

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.learners.kernel import kernel
from foldwise.learners.linear.active_set import ZERO, extend, remove_term, solve_lower, solve_upper
from foldwise.learners.linear.squared.moments import EPSILON, triangle

# The least curvature, as a share of a term's own. It leaves a duplicate term no freedom, despite rounding.
LEAST_CURVATURE = 1e-10

# The largest KKT residual, relative to the norms of the term, of y and of the fit's parts.
TOLERANCE = 1e-12
SMALLEST_TRUSTED_PIVOT = 1e-8
NO_TERM = cast(int, np.intp(-1))

# With fewer terms, a factorisation costs less than the sweeps that could replace it.
SWEEP_TERMS = 150


@kernel
def fill_slopes(gram: Floats, u: Floats, active: Ints, size: int, slope: Floats) -> float:
    """Fill `slope` with each term's inner product with the residual, and return the L1 norm of u."""
    n_terms, length = len(u), 0.0
    for j in range(n_terms):
        slope[j] = gram[n_terms, j]
    for i in range(0, size - 3, 4):
        a, b, c, d = active[i], active[i + 1], active[i + 2], active[i + 3]
        u_a, u_b, u_c, u_d = u[a], u[b], u[c], u[d]
        for j in range(n_terms):
            slope[j] -= u_a * gram[a, j] + u_b * gram[b, j] + u_c * gram[c, j] + u_d * gram[d, j]
    for i in range(size - size % 4, size):
        a, u_a = active[i], u[active[i]]
        for j in range(n_terms):
            slope[j] -= u_a * gram[a, j]
    for j in range(n_terms):
        length += abs(u[j])
    return length


@kernel
def list_non_zero(values: Floats, terms: Ints) -> int:
    """Write the positions of the non-zero values into `terms`, and return how many there are."""
    size = 0
    for j in range(len(values)):
        if values[j] != 0:
            terms[size] = j
            size += 1
    return size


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


@kernel
def lasso_path(
    gram: Floats, l1: Floats, l2: Floats, alphas: Floats, solutions: Floats, certified: Bools
) -> None:
    """Minimise u'Gu/2 - c'u + alpha sum(l1 |u| + l2 u^2/2), for each falling alpha.

    gram: (terms + 1, terms + 1) with a unit diagonal; the last row holds c.
    l1, l2: (terms,).
    solutions: (strengths, terms), zeros to be filled.
    certified: (strengths,), filled with whether the optimality conditions hold beyond rounding.
        The first few strengths may come solved and certified.
    """
    n_terms = len(l1)
    factor, work, active = np.empty((n_terms, n_terms)), np.zeros((9, n_terms)), np.empty(n_terms, np.intp)
    cross, sign, ridge, slope, excess, earlier = gram[n_terms], work[0], work[1], work[2], work[3], work[4]
    # The active terms' optimum is the back substitution of `half_fit - alpha * half_penalty`.
    half_fit, half_penalty, move, spare = work[5], work[6], work[7], work[8]
    has_ridge = False
    for j in range(n_terms):
        has_ridge |= l2[j] > 0
    size = known = ZERO
    for s in range(len(alphas)):
        if certified[s]:
            continue
        alpha, u = alphas[s], solutions[s]
        if has_ridge:
            for j in range(n_terms):
                ridge[j] = alpha * l2[j]
            kept = extend(gram, ridge, active, ZERO, size, factor)
            for i in range(kept, size):
                sign[active[i]] = 0.0
            size, known = kept, ZERO
        # The slopes' trend foretells most entries, which saves solving once without them.
        guessing = s >= 2
        trend = (alpha - alphas[s - 1]) / (alphas[s - 1] - alphas[s - 2]) if guessing else 0.0
        for j in range(n_terms):
            u[j] = solutions[s - 1, j] if sign[j] != 0 else 0.0
            slope[j], earlier[j] = slope[j] + trend * (slope[j] - earlier[j]), slope[j]
        entering, length = NO_TERM, 0.0
        for _ in range(100 + 10 * n_terms):
            for i in range(known, size):
                half_fit[i], half_penalty[i] = cross[active[i]], sign[active[i]] * l1[active[i]]
            solve_lower(factor, half_fit, known, size)
            solve_lower(factor, half_penalty, known, size)
            known = size

            if not guessing:
                # Head for the active terms' optimum, or trade them for a term that lies in their span.
                for i in range(size):
                    own = half_fit[i] - alpha * half_penalty[i]
                    move[i] = own if entering == NO_TERM else -sign[entering] * factor[size, i]
                solve_upper(factor, move, size)
                step, leaving = (1.0 if entering == NO_TERM else np.inf), NO_TERM
                for i in range(size):
                    j = active[i]
                    if entering == NO_TERM:
                        move[i] -= u[j]
                    # Near ties go to the first term, here and below, so that rounding does not pick.
                    beyond = (step * abs(move[i]) - abs(u[j])) * (1 + ridge[j])
                    if beyond > (TOLERANCE if leaving >= 0 else -TOLERANCE) / 10 and sign[j] * move[i] < 0:
                        step, leaving = min(step, abs(u[j] / move[i])), i
                if step == np.inf:
                    break
                if has_ridge and leaving != NO_TERM and entering == NO_TERM:
                    fill_slopes(gram, u, active, size, slope)
                    if _cross_zero(u, move, sign, slope, ridge, l1, alpha, active, size):
                        known = ZERO
                        continue
                for i in range(size):
                    j = active[i]
                    u[j] = sign[j] * max(sign[j] * (u[j] + step * move[i]), 0.0)
                if leaving != NO_TERM:
                    u[active[leaving]] = sign[active[leaving]] = 0.0
                    remove_term(factor, active, leaving, size, spare)
                    size, known = size - 1, leaving
                    if entering != NO_TERM:
                        u[entering] += step * sign[entering]
                        active[size] = entering
                        if extend(gram, ridge, active, size, size + 1, factor) > size:
                            size, entering = size + 1, NO_TERM
                    continue
                length = fill_slopes(gram, u, active, size, slope)

            # Let in the terms whose slopes exceed the penalty most.
            tolerance, waiting, settled = TOLERANCE * (1 + length), 0, size
            for j in range(n_terms):
                excess[j] = abs(slope[j]) - alpha * l1[j] if sign[j] == 0 else 0.0
                waiting += excess[j] > tolerance
            for _ in range(min(waiting, 8 + size // 4)):
                j, most = NO_TERM, 0.0
                for other in range(n_terms):
                    if excess[other] > most + tolerance:
                        j, most = other, excess[other]
                active[size], excess[j], side = j, 0.0, 1.0 if slope[j] > 0 else -1.0
                if extend(gram, ridge, active, size, size + 1, factor) > size:
                    half_fit[size], half_penalty[size] = cross[j], side * l1[j]
                    solve_lower(factor, half_fit, size, size + 1)
                    solve_lower(factor, half_penalty, size, size + 1)
                    # The terms that have just entered may have met the need for this one.
                    if (
                        side * (half_fit[size] - alpha * half_penalty[size])
                        > tolerance * factor[size, size] / 2
                    ):
                        sign[j] = side
                        size = known = size + 1
                elif size == settled and not guessing:
                    entering, sign[j] = j, side
                    break
            if size == settled and entering == NO_TERM and not guessing:
                certified[s] = _certify(cross, l1, ridge, alpha, u, slope, length, factor, size)
                break
            guessing = False
        if entering != NO_TERM:
            sign[entering] = u[entering] = 0.0


@kernel
def _cross_zero(
    u: Floats, move: Floats, sign: Floats, slope: Floats, ridge: Floats, l1: Floats, alpha: float,
    active: Ints, size: int,
) -> bool:  # fmt: skip
    """Take the whole move, changing signs, if that clearly lowers the objective. It spares the factor."""
    gain = loss = 0.0
    for i in range(size):
        j = active[i]
        gain += move[i] * (slope[j] - ridge[j] * u[j] - alpha * l1[j] * sign[j]) / 2
        loss += 2 * alpha * l1[j] * max(-sign[j] * (u[j] + move[i]), 0.0)
    if not 0 < 2 * loss < gain:
        return False
    for i in range(size):
        j = active[i]
        u[j] += move[i]
        sign[j] = -sign[j] if sign[j] * u[j] < 0 else sign[j]
    return True


@kernel
def _certify(
    cross: Floats, l1: Floats, ridge: Floats, alpha: float, u: Floats, slope: Floats, length: float,
    factor: Floats, size: int,
) -> bool:  # fmt: skip
    """Whether the KKT conditions hold, and the inner products' rounding is too small to have faked that."""
    tolerance, rounding = TOLERANCE * (1 + length), EPSILON * (1 + length)
    objective, faults = cross[len(u)], 0
    for j in range(len(u)):
        bound = alpha * l1[j]
        objective += 2 * bound * abs(u[j]) + u[j] * (ridge[j] * u[j] - cross[j] - slope[j])
        of_penalty = ridge[j] * u[j] + (bound if u[j] > 0 else -bound)
        faults += (u[j] != 0) & (abs(slope[j] - of_penalty) > tolerance)
        beyond = abs(slope[j]) - bound
        faults += (u[j] == 0) & (bound > 0) & (beyond > min(tolerance, 1e-4 * bound - rounding))
    for i in range(size):
        faults += factor[i, i] ** 2 * SMALLEST_TRUSTED_PIVOT > 1
    return cross[len(u)] == 0 or (faults == 0 and EPSILON * length * length <= 1e-8 * objective)


@kernel
def sweep_while_quick(
    gram: Floats, l1: Floats, l2: Floats, alphas: Floats, solutions: Floats, certified: Bools
) -> None:
    """Fill one set's first solutions, as `lasso_path` would, until sweeps cost more than a factorisation."""
    n_terms = len(l1)
    u, slope = np.zeros(n_terms), gram[n_terms].copy()
    for s in range(len(alphas)):
        sweeps, size, residual = 0, 0, np.inf
        while residual > TOLERANCE:
            if sweeps > 10 + size // 6:
                return
            sweeps, size, residual = sweeps + 1, 0, 0.0
            for j in range(n_terms):
                free, curvature = u[j] + slope[j], 1 + alphas[s] * l2[j]
                best = np.copysign(max(abs(free) - alphas[s] * l1[j], 0.0), free) / curvature
                change, u[j] = best - u[j], best
                size += best != 0
                # No slope has moved by more than the sum of the changes since it was last put right.
                residual += abs(change)
                if change != 0:
                    for other in range(n_terms):
                        slope[other] -= change * gram[j, other]
        for j in range(n_terms):
            solutions[s, j] = u[j]
        certified[s] = True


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
