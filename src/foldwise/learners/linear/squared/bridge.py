"""Bridge paths: exact coordinate steps pick signs and zeros, and Newton steps finish.

Where inner products are too ill-conditioned, the last steps are taken on a triangular factor.
"""

import numpy as np
from scipy import linalg

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.learners.kernel import kernel
from foldwise.learners.linear.active_set import DEPENDENT, ZERO, extend, solve_lower, solve_upper
from foldwise.learners.linear.squared.lasso import TOLERANCE, fill_slopes, list_non_zero
from foldwise.learners.linear.squared.moments import EPSILON

MOST_STEPS = 200

RELATIVE_GAP = 1e-8


@kernel
def bridge_path(
    gram: Floats, weights: Floats, q: float, solutions: Floats, certified: Bools, curvatures: Floats
) -> None:
    """Minimise u'Gu/2 - c'u + sum(weights |u|^q) for each row of weights, starting from the last answer.

    A solution is certified when no coordinate, minimised alone and globally, would move. For q > 1 that
    makes it the optimum, and below 1 a local one.

    gram: (terms + 1, terms + 1) with a unit diagonal; the last row holds c.
    weights: (strengths, terms), falling.
    solutions, certified, curvatures: to be filled; the last with the penalty's second derivatives.
    """
    n_strengths, n_terms = weights.shape
    factor, work, active = np.zeros((n_terms, n_terms)), np.zeros((5, n_terms)), np.zeros(n_terms, np.intp)
    u, slope, size = work[0], work[1], ZERO
    for s in range(n_strengths):
        for _ in range(MOST_STEPS + n_terms):
            # A step cut short at a zero goes on without that term, or the sweep would only bring it back.
            while _newton_step(gram, weights[s], q, u, active, size, factor, curvatures[s], work[2:]):
                size = list_non_zero(u, active)
            length = fill_slopes(gram, u, active, size, slope)
            moved = 0.0
            for j in range(n_terms):
                best = best_alone(u[j] + slope[j], weights[s, j], q, u[j])
                change, u[j] = best - u[j], best
                moved = max(moved, abs(change))
                if change != 0:
                    for other in range(n_terms):
                        slope[other] -= change * gram[j, other]
            size = list_non_zero(u, active)
            if moved <= TOLERANCE * (1 + length):
                objective = gram[n_terms, n_terms]
                for j in range(n_terms):
                    objective += 2 * weights[s, j] * abs(u[j]) ** q - u[j] * (gram[n_terms, j] + slope[j])
                certified[s] = length < 10 or EPSILON * length * length <= 1e-8 * objective
                break
        for j in range(n_terms):
            solutions[s, j] = u[j]
            curvatures[s, j] = max(_curvature(u[j], weights[s, j], q), 0.0) if u[j] != 0 else 0.0


@kernel
def _curvature(value: float, weight: float, q: float) -> float:
    return float(min(weight * q * (q - 1) * abs(value) ** (q - 2), 1e100))


@kernel
def best_alone(free: float, weight: float, q: float, guess: float) -> float:
    """The global minimiser of (t - free)^2/2 + weight |t|^q."""
    goal, rate = abs(free), weight * q
    if goal == 0 or (q < 1 and goal <= (2 * weight * (1 - q)) ** (1 / (2 - q)) * (2 - q) / (2 - 2 * q)):
        return 0.0
    ceiling = goal if q < 1 else min(goal, (goal / rate) ** (1 / (q - 1)))
    if ceiling < 1e-100:
        return 0.0
    # t + rate t^(q-1) is convex in log t, so Newton's method there comes down to the root without fail.
    t = abs(guess) if q > 1 and ceiling / 100 < abs(guess) < ceiling else ceiling
    for _ in range(MOST_STEPS):
        of_penalty = rate * t ** (q - 1)
        step = (t + of_penalty - goal) / (t + (q - 1) * of_penalty)
        t = min(t * np.exp(-step), ceiling)
        if abs(step) < 1e-9:
            break
    return t if free > 0 else -t


@kernel
def _newton_step(
    gram: Floats, weights: Floats, q: float, u: Floats, active: Ints, size: int, factor: Floats,
    curvature: Floats, work: Floats,
) -> bool:  # fmt: skip
    """Move the non-zero coefficients downhill together. Below q = 2, one that would change sign stops at 0.

    Returns whether that happened and the step was cut short.
    """
    slope, move, change = work[0], work[1], work[2]
    fill_slopes(gram, u, active, size, slope)
    penalty = 0.0
    for i in range(size):
        j = active[i]
        own = weights[j] * abs(u[j]) ** q
        penalty += own
        move[i], curvature[j] = slope[j] - q * own / u[j], _curvature(u[j], weights[j], q)
    if extend(gram, curvature, active, ZERO, size, factor) < size:
        for i in range(size):
            curvature[active[i]] = max(curvature[active[i]], 10 * DEPENDENT)
        if extend(gram, curvature, active, ZERO, size, factor) < size:
            return False
    solve_lower(factor, move, ZERO, size)
    solve_upper(factor, move, size)
    step, first_zero = 1.0, 1.0
    for i in range(size):
        if q < 2 and move[i] * u[active[i]] < 0:
            first_zero = min(first_zero, abs(u[active[i]] / move[i]) * (1 + TOLERANCE))
    for attempt in range(60):
        rise = -penalty
        for i in range(size):
            j = active[i]
            change[i] = step * move[i]
            if q < 2 and (u[j] + change[i]) * u[j] < 0:
                change[i] = -u[j]
            coupled = change[i] / 2 - slope[j]
            for k in range(i):
                coupled += gram[j, np.uintp(active[k])] * change[k]
            rise += change[i] * coupled + weights[j] * abs(u[j] + change[i]) ** q
        if rise <= 16 * EPSILON * penalty:
            stopped = False
            for i in range(size):
                u[active[i]] += change[i]
                stopped |= u[active[i]] == 0
            return stopped and step < 1
        reaches_zero = step > first_zero and (attempt >= 4 or step / 2 < first_zero)
        step = first_zero if reaches_zero else step / 2
    return False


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
