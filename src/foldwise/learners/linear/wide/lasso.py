"""Lasso and elastic net paths on dense wide terms.

The few terms that are non-zero, or nearly so, sit in a pool with their inner products. An active-set method
solves the pool exactly, and a safe screen of the other terms certifies the result or refills the pool.

A term's *correlation* is its inner product with the dual point: the weighted residuals over the L1 penalty.
Each term has a proven bound on it, which loosens as the dual point moves. Where that passes 1, a copy of the
term in one byte a value tightens it, and only where that is not enough is the term itself read.
"""

from typing import NamedTuple

import numpy as np

from foldwise.core.arrays import Array, Floats, Ints
from foldwise.learners.kernel import kernel
from foldwise.learners.linear.active_set import ZERO, dot, factorise, minimise_quadratic

BYTE = 127

# The largest KKT residual as a share of the L1 penalty, beside what rounding leaves of the term times y.
TOLERANCE = 1e-9
ROUNDING = 1e-14
DAMPING = 1e-13
MOST_ROUNDS = 100
# Zero terms whose gradients reach these shares of the penalty may soon enter.
JOINS_POOL, STAYS_POOLED = 0.96, 0.92
EMPTY = -1
# A factor of more terms than this is kept while its ridge is within this ratio of the true one.
CHEAP_FACTOR, STALE = 120, 1.16


class Screen(NamedTuple):
    """terms, rough: (terms, rows); `rough * step` lies within the distance `error` of the term.

    norm, bound: (terms,). correlation: (terms,) current only where `move_dual` says so. dual: (rows,).
    """

    terms: Floats
    rough: Array
    step: Floats
    error: Floats
    norm: Floats
    bound: Floats
    correlation: Floats
    dual: Floats


def screen_of(terms: Floats) -> Screen:
    n_terms, n_rows = terms.shape
    # Padded with zeros to whole vector registers.
    rough = np.zeros((n_terms, -(-n_rows // 64) * 64), np.int8)
    step, error, norm, bound, correlation = np.zeros((5, n_terms))
    screen = Screen(terms, rough, step, error, norm, bound, correlation, np.zeros(n_rows))
    _round_terms(screen)
    return screen


@kernel
def _round(values: Floats, most: int, out: Array) -> tuple[float, float, float]:
    """Round to whole steps, up to `most` either way. Returns the step, the error's norm and the values'."""
    # Floats order as their bits do, and a maximum of integers vectorises.
    bits, largest, error, square = values.view(np.int64), 0, 0.0, 0.0
    for i in range(len(values)):
        largest = max(largest, bits[i] & 0x7FFFFFFFFFFFFFFF)
    step = max(float(np.int64(largest).view(np.float64)), 1e-300) / most
    per_step = 1 / step
    for i in range(len(values)):
        whole = np.rint(values[i] * per_step)
        out[i] = np.int32(whole)
        error += (values[i] - whole * step) ** 2
        square += values[i] * values[i]
    return step, np.sqrt(error), np.sqrt(square)


@kernel
def _round_terms(screen: Screen) -> None:
    terms, rough, step, error, norm = screen[:5]
    for j in range(len(terms)):
        step[j], error[j], norm[j] = _round(terms[j], BYTE, rough[j])


@kernel
def move_dual(screen: Screen, dual: Floats, read: Ints) -> int:
    """Bring the bounds up to date for a new dual point (rows,), and return how many terms it took reading.

    Those terms are listed at the front of `read`, and their correlations are exact. They include all
    above 1, but for those whose bound the caller has set to minus infinity.
    """
    terms, rough, step, error, norm, bound, correlation, last = screen
    moved, width = 0.0, rough.shape[1]
    for i in range(len(dual)):
        moved += (dual[i] - last[i]) ** 2
        last[i] = dual[i]
    moved, rough_dual = np.sqrt(moved), np.zeros(width, np.int16)
    dual_step, dual_error, length = _round(dual, min(2**15 - 1, (2**31 - 1) // (BYTE * width)), rough_dual)
    # Listing the doubtful terms first keeps unpredictable branches out of the loop that reads them.
    count = n_read = 0
    for j in range(len(terms)):
        bound[j] += norm[j] * moved
        read[count] = j
        count += bound[j] > 1
    for at in range(count):
        j, whole = read[at], np.int32(0)
        for i in range(width):
            whole = np.int32(whole + np.int32(rough[j, i]) * np.int32(rough_dual[i]))
        slack = error[j] * (length + dual_error) + norm[j] * dual_error
        bound[j] = abs(whole) * step[j] * dual_step + slack
        read[n_read] = j
        n_read += bound[j] > 1
    for j in read[:n_read]:
        exact = dot(terms[j], dual)
        correlation[j], bound[j] = exact, abs(exact)
    return n_read


def dense_lasso_path(terms: Floats, y: Floats, share: Floats, l1: Floats, l2: Floats) -> tuple[Ints, Floats]:
    """Minimise sum(share * residual^2) / 2 + l1 |w|_1 + l2 / 2 |w|^2, along falling penalties.

    terms: (terms, rows). Returns the terms ever used, and their certified coefficients (strengths, used).
    It stops short where it cannot certify, or where the non-zero terms far outnumber the rows.
    """
    used, coef = np.zeros(len(terms), np.intp), np.zeros((len(terms), len(l1)))
    done, n_used = _path(screen_of(terms), y, share, l1, l2, used, coef)
    order = np.argsort(used[:n_used])
    return used[order], np.ascontiguousarray(coef[order, :done].T)


@kernel
def _path(
    screen: Screen, y: Floats, share: Floats, l1: Floats, l2: Floats, used: Ints, coef: Floats
) -> tuple[int, int]:
    terms, norm, bound = screen.terms, screen.norm, screen.bound
    n_terms, n_rows = terms.shape
    # Slot i of the pool holds term pool[i] with the coefficient x[i]; `order[:size]` are the active slots.
    pool, order, x = np.full(32, EMPTY), np.zeros(32, np.intp), np.zeros(32)
    gram, factor, size, n_used = np.zeros((32, 32)), np.zeros((32, 32)), ZERO, 0
    place, waiting, dual = np.full(n_terms, EMPTY), np.zeros(n_terms, np.intp), np.zeros(n_rows)
    pooled, slope = np.zeros((32, n_rows)), np.zeros(32)
    noise = ROUNDING * np.sqrt(dot(share * y, share * y))
    factored_l2 = np.inf
    for s in range(len(l1)):
        allowed_ratio = STALE if size > CHEAP_FACTOR else 1.0
        renew = factored_l2 > l2[s] * allowed_ratio
        if renew:
            # A ridge from a little further along the path serves the strengths on both sides of it.
            factored_l2 = max(l2[-1], l2[s] / allowed_ratio)
        for round_ in range(MOST_ROUNDS + 1):
            ridge, kinks, gradient = np.zeros(len(pool)), np.full(len(pool), np.inf), np.zeros(len(pool))
            for i in range(len(pool)):
                if pool[i] != EMPTY:
                    ridge[i], kinks[i] = factored_l2 + DAMPING * gram[i, i], l1[s]
                    gradient[i] = slope[i] + l2[s] * x[i]
            if renew and round_ == 0 and not factorise(gram, ridge, factor, order, size):
                return s, n_used
            missing = l2[s] - factored_l2
            size, reached = _refine(gram, ridge, missing, kinks, gradient, x, factor, order, size)
            if not reached or round_ == MOST_ROUNDS or size > 2 * n_rows + 200:
                return s, n_used
            fitted = np.dot(x, pooled)
            for r in range(n_rows):
                dual[r] = share[r] * (y[r] - fitted[r]) / l1[s]

            faults, count, free = ZERO, ZERO, ZERO
            for j in waiting[: move_dual(screen, dual, waiting)]:
                waiting[count] = j
                count += bound[j] > JOINS_POOL
                faults += bound[j] > 1 + TOLERANCE + noise * norm[j] / l1[s]
            count = _keep_strongest(waiting, count, bound, 16 + size // 2)
            for j in pool:
                free += j == EMPTY
            if count > free:
                slots = len(pool) + count - free + max(32, len(pool) // 4)
                gram, factor = _widened(gram, slots, slots), _widened(factor, slots, slots)
                pool, order = _longer(pool, slots, EMPTY), _longer(order, slots, EMPTY)
                pooled, x = _widened(pooled, slots, n_rows), _longer(x, slots, 0)
            correlation = _join_pool(terms, share, dual, waiting[:count], pool, pooled, gram)

            slope, is_active = np.zeros(len(pool)), np.zeros(len(pool), np.bool_)
            for i in order[:size]:
                is_active[i] = True
            for i, j in enumerate(pool):
                if j != EMPTY:
                    slope[i], bound[j] = -correlation[i] * l1[s], -np.inf
                    miss = abs(slope[i] + l2[s] * x[i] + l1[s] * np.sign(x[i])) - l1[s] * (x[i] == 0)
                    faults += miss > TOLERANCE * l1[s] + noise * norm[j]
                    if not is_active[i] and abs(correlation[i]) < STAYS_POOLED:
                        pool[i], bound[j] = EMPTY, abs(correlation[i])
            if not faults:
                break
        for i in order[:size]:
            if place[pool[i]] == EMPTY:
                place[pool[i]], used[n_used] = n_used, pool[i]
                n_used += 1
            coef[place[pool[i]], s] = x[i]
    return len(l1), n_used


@kernel
def _refine(
    gram: Floats, ridge: Floats, missing: float, l1: Floats, gradient: Floats, x: Floats,
    factor: Floats, order: Ints, size: int,
) -> tuple[int, bool]:  # fmt: skip
    """`minimise_quadratic` with a factor whose ridge lacks `missing`, by iterative refinement."""
    for _ in range(MOST_ROUNDS):
        before, settled = x.copy(), True
        size, reached = minimise_quadratic(gram, ridge, l1, gradient, x, factor, order, size)
        for i in range(len(x)):
            error = missing * (x[i] - before[i])
            gradient[i] += error - (np.copysign(l1[i], x[i]) if x[i] != 0 else 0.0)
            settled &= abs(error) <= TOLERANCE / 2 * l1[i]
        if settled or not reached:
            break
    return size, reached


@kernel
def _keep_strongest(waiting: Ints, count: int, bound: Floats, most: int) -> int:
    """Move the terms with the largest bounds, up to `most`, to the front; return how many."""
    for front in range(most if count > most else 0):
        best = front
        for at in range(front, count):
            if bound[waiting[at]] > bound[waiting[best]]:
                best = at
        waiting[front], waiting[best] = waiting[best], waiting[front]
    return min(count, most)


@kernel
def _join_pool(
    terms: Floats, share: Floats, dual: Floats, new: Ints, pool: Ints, pooled: Floats, gram: Floats
) -> Floats:
    """Put the new terms into empty slots, and return every slot's correlation, all in one pass."""
    weighted, slots, i = np.empty((len(new) + 1, len(share))), np.empty(len(new), np.intp), 0
    for k, j in enumerate(new):
        while pool[i] != EMPTY:
            i += 1
        pool[i], slots[k] = j, i
        for r in range(len(share)):
            pooled[i, r], weighted[k, r] = terms[j, r], share[r] * terms[j, r]
    for r in range(len(share)):
        weighted[-1, r] = dual[r]
    products = np.dot(weighted, pooled.T)
    for i in range(len(pool)):
        for k in range(len(new)):
            gram[i, slots[k]] = gram[slots[k], i] = products[k, i]
    last: Floats = products[-1]
    return last


@kernel
def _widened(matrix: Floats, n_rows: int, n_columns: int) -> Floats:
    wider = np.zeros((n_rows, n_columns))
    for i in range(matrix.shape[0]):
        for j in range(matrix.shape[1]):
            wider[i, j] = matrix[i, j]
    return wider


@kernel
def _longer(vector: Array, size: int, filler: int) -> Array:
    longer = np.empty(size, vector.dtype)
    for i in range(size):
        longer[i] = vector[i] if i < len(vector) else filler
    return longer
