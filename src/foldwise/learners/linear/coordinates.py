"""Coordinate descent under the penalty |w|^q, in which each step is exact even where that is not convex.

From inner products, sweeps pick the signs and zeros of a whole bridge path, and Newton steps finish. Under a
strong ridge, sweeps alone solve an elastic net. On dense or sparse columns, one sweep serves the general
solver of the wide engine.
"""

import numpy as np

from foldwise.core.arrays import Array, Bools, Floats, Ints
from foldwise.learners.kernel import kernel, subkernel

MOST_STEPS = 200
# The largest move of a certified coordinate, relative to the norms of the term, of y and of the fit's parts.
TOLERANCE = 1e-12
# With a unit diagonal, a term whose pivot is below this is a combination of the terms before it.
DEPENDENT = 1e-12
EPSILON = float(np.finfo(float).eps)


@subkernel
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
    u = np.zeros(n_terms)
    for s in range(n_strengths):
        for _ in range(MOST_STEPS + n_terms):
            # A step cut short at a zero goes on without that term, or the sweep would only bring it back.
            while _newton_step(gram, weights[s], q, u):
                pass
            slope, moved, length = _slopes(gram, u), 0.0, 0.0
            for j in range(n_terms):
                best = best_alone(u[j] + slope[j], weights[s, j], q, u[j])
                change, u[j] = best - u[j], best
                moved, length = max(moved, abs(change)), length + abs(best)
                if change != 0:
                    for other in range(n_terms):
                        slope[other] -= change * gram[j, other]
            if moved <= TOLERANCE * (1 + length):
                objective = gram[n_terms, n_terms]
                for j in range(n_terms):
                    objective += 2 * weights[s, j] * abs(u[j]) ** q - u[j] * (gram[n_terms, j] + slope[j])
                certified[s] = length < 10 or EPSILON * length * length <= 1e-8 * objective
                break
        for j in range(n_terms):
            solutions[s, j] = u[j]
            curvatures[s, j] = max(_curvature(u[j], weights[s, j], q), 0.0) if u[j] != 0 else 0.0


@subkernel
def _curvature(value: float, weight: float, q: float) -> float:
    return float(min(weight * q * (q - 1) * abs(value) ** (q - 2), 1e100))


@subkernel
def _newton_step(gram: Floats, weights: Floats, q: float, u: Floats) -> bool:
    """Move the non-zero coefficients downhill together. Below q = 2, one that would change sign stops at 0.

    Returns whether that happened and the step was cut short.
    """
    slope, active = _slopes(gram, u), np.flatnonzero(u)
    size, penalty = len(active), 0.0
    move, change, curvature = np.empty(size), np.empty(size), np.empty(size)
    for i in range(size):
        j = active[i]
        own = weights[j] * abs(u[j]) ** q
        penalty += own
        move[i], curvature[i] = slope[j] - q * own / u[j], _curvature(u[j], weights[j], q)
    if not _solve(gram, curvature, active, move):
        for i in range(size):
            curvature[i] = max(curvature[i], 10 * DEPENDENT)
        if not _solve(gram, curvature, active, move):
            return False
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


@subkernel
def _slopes(gram: Floats, u: Floats) -> Floats:
    """Each term's inner product with the residual."""
    slope = gram[len(u), : len(u)].copy()
    for j in np.flatnonzero(u):
        for other in range(len(u)):
            slope[other] -= u[j] * gram[j, other]
    return slope


@subkernel
def _solve(gram: Floats, diagonal: Floats, active: Ints, move: Floats) -> bool:
    """Solve the active terms' equations in place, by Cholesky. False if they are not positive definite."""
    size = len(active)
    lower = np.empty((size, size))
    for i in range(size):
        for j in range(i + 1):
            rest = gram[active[i], active[j]] + (diagonal[i] if i == j else 0.0)
            for k in range(j):
                rest -= lower[i, k] * lower[j, k]
            lower[i, j] = rest / lower[j, j] if j < i else np.sqrt(rest)
        if not rest > DEPENDENT:
            return False
    for i in range(size):
        for j in range(i):
            move[i] -= lower[i, j] * move[j]
        move[i] /= lower[i, i]
    for i in range(size - 1, -1, -1):
        move[i] /= lower[i, i]
        for j in range(i):
            move[j] -= lower[i, j] * move[i]
    return True


@kernel
def sweep_while_quick(
    gram: Floats, l1: Floats, l2: Floats, alphas: Floats, solutions: Floats, certified: Bools
) -> None:
    """Fill one set's first solutions, as `lasso_path` would, while sweeps cost less than a factor."""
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


@subkernel
def coordinate_minimum(linear: float, curvature: float, power: float, q: float) -> float:
    """The w that minimises curvature / 2 * w^2 - linear * w + power * |w|^q."""
    if curvature <= 0 or linear == 0:
        return 0.0
    z, t = abs(linear) / curvature, power / curvature
    if q == 1 or t == 0:
        return float(np.sign(linear) * max(z - t, 0.0))
    return best_alone(linear / curvature, t, q, 0.0)


@kernel
def coordinate_moves(gradient: Floats, curvature: Floats, coef: Floats, power: float, q: float) -> Floats:
    """How far each coefficient lies from its own minimum under a bridge penalty, the others held still."""
    moves = np.empty(len(coef))
    for j in range(len(coef)):
        moves[j] = coordinate_minimum(curvature[j] * coef[j] - gradient[j], curvature[j], power, q) - coef[j]
    return moves


@kernel
def sweep_columns(
    values: Floats, rows: Array, starts: Array, weight: Floats, gradient: Floats, coef: Floats, power: Floats,
    ridge: Floats, q: float, centre: bool,
) -> float:  # fmt: skip
    """Update `coef` and `gradient` in place, and return the intercept's move. Dense terms lack `starts`."""
    # The intercept is held at its own minimum throughout, which centres each term without touching its zeros.
    n, dense, total, of_intercept = len(weight), len(starts) == 0, 0.0, 0.0
    for i in range(n):
        total += weight[i]
        of_intercept += gradient[i]
    for j in range(len(coef)):
        first, last = (j * n, j * n + n) if dense else (starts[j], starts[j + 1])
        term, at = values[first:last], rows[first:last]
        of_term, mass, square = 0.0, 0.0, 0.0
        for e in range(len(term)):
            row = np.uint64(e) if dense else np.uint64(at[e])
            of_term += term[e] * gradient[row]
            mass += term[e] * weight[row]
            square += term[e] * term[e] * weight[row]
        mean = mass / total if centre else 0.0
        curvature = max(square - mean * mass, 1e-12 * square)
        linear = curvature * coef[j] - of_term + mean * of_intercept
        move = coordinate_minimum(linear, curvature + ridge[j], power[j], q) - coef[j]
        if move != 0:
            coef[j] += move
            of_intercept += move * mass
            for e in range(len(term)):
                row = np.uint64(e) if dense else np.uint64(at[e])
                gradient[row] += move * term[e] * weight[row]
    return -of_intercept / total if centre else 0.0
