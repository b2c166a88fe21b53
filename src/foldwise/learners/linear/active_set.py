"""Active-set methods for a quadratic plus an L1 penalty, on a Cholesky factor that is updated.

In order: the factor; one quadratic; Newton steps for many models; a path from inner products; and a path on
dense wide terms. They share a module because their kernels call one another (see `kernel`).

The active terms are `order[:size]`. `factor[:size, :size]` holds the lower triangle L, with
L L' = (matrix + diag(ridge))[active, active]. Its diagonal is stored inverted, since solves divide by it.
A term comes or goes at a cost of size^2. The caller keeps the factor, so that it can serve many penalties.
"""

from typing import NamedTuple

import numpy as np

from foldwise.core.arrays import Array, Bools, Floats, Ints
from foldwise.learners.kernel import kernel, subkernel

NO_TERM = -1
EPSILON = float(np.finfo(float).eps)

# With a unit diagonal, a term whose pivot is below this is a combination of the terms before it.
DEPENDENT = 1e-12

# A pivot below this share of its diagonal entry marks a combination of the active terms.
NEARLY_DEPENDENT = 1e-9
# Added to a Hessian's diagonal in proportion, so that collinear terms factorise. It moves no optimum.
NEWTON_DAMPING, LEAST_CURVATURE = 1e-12, 1e-20
# A path's largest KKT residual, relative to the norms of the term, of y and of the fit's parts.
TOLERANCE = 1e-12
SMALLEST_TRUSTED_PIVOT = 1e-8


@subkernel
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@subkernel
def add_multiple(target: Floats, multiple: float, source: Floats) -> None:
    for i in range(len(target)):
        target[i] += multiple * source[i]


# The factor.


@subkernel
def solve_lower(factor: Floats, vector: Floats, start: int, size: int) -> None:
    """Forward substitution in place, for a vector whose entries before `start` are already solved."""
    for i in range(start, size):
        total = 0.0
        for j in range(i):
            total += factor[i, j] * vector[j]
        vector[i] = (vector[i] - total) * factor[i, i]


@subkernel
def solve_upper(factor: Floats, vector: Floats, size: int) -> None:
    """Back substitution in place, with the factor's transpose."""
    for i in range(size - 1, -1, -1):
        value = vector[i] * factor[i, i]
        vector[i] = value
        for j in range(i):
            vector[j] -= value * factor[i, j]


@subkernel
def _solve_four(matrix: Floats, terms: Ints, new: Ints, factor: Floats, size: int, rows: Floats) -> None:
    """`solve_lower` for the inner products of four new terms, which share each load of the factor."""
    for j in range(size):
        term, a, b, c, d = terms[j], 0.0, 0.0, 0.0, 0.0
        for k in range(j):
            entry = factor[j, k]
            a += entry * rows[0, k]
            b += entry * rows[1, k]
            c += entry * rows[2, k]
            d += entry * rows[3, k]
        rows[0, j] = (matrix[new[0], term] - a) * factor[j, j]
        rows[1, j] = (matrix[new[1], term] - b) * factor[j, j]
        rows[2, j] = (matrix[new[2], term] - c) * factor[j, j]
        rows[3, j] = (matrix[new[3], term] - d) * factor[j, j]


@subkernel
def append_term(matrix: Floats, ridge: Floats, terms: Ints, size: int, solved: int, factor: Floats) -> bool:
    """Add `terms[size]` to the factor of `matrix + diag(ridge)`. Its row may come solved up to `solved`.

    False if the term is dependent. Its row is then left solved.
    """
    row, term = factor[size], terms[size]
    for j in range(solved, size):
        row[j] = matrix[term, np.uintp(terms[j])]
    solve_lower(factor, row, solved, size)
    pivot = matrix[term, term] + ridge[term]
    for j in range(size):
        pivot -= row[j] * row[j]
    row[size] = 1.0 / np.sqrt(max(pivot, DEPENDENT))
    return bool(pivot > DEPENDENT)


@subkernel
def renew_factor(matrix: Floats, ridge: Floats, terms: Ints, size: int, factor: Floats) -> int:
    """Append each of `terms[:size]` in turn. Returns how many it covers: it stops at a dependent one."""
    solved = 0
    for i in range(size):
        if i % 4 == 0:
            solved = i if i + 4 <= size else 0
            _solve_four(matrix, terms, terms[i:], factor, solved, factor[i:])
        if not append_term(matrix, ridge, terms, i, solved, factor):
            return i
    return size


@subkernel
def factorise(matrix: Floats, ridge: Floats, factor: Floats, terms: Ints, size: int) -> bool:
    """The whole factor at once, by LAPACK. False if rounding has left the matrix indefinite."""
    if size == 0:
        return True
    active = np.empty((size, size))
    for i in range(size):
        for j in range(i + 1):
            active[i, j] = matrix[terms[i], np.uintp(terms[j])]
        active[i, i] += ridge[terms[i]]
    try:
        lower = np.linalg.cholesky(active)
    except Exception:
        return False
    for i in range(size):
        for j in range(i):
            factor[i, j] = lower[i, j]
        factor[i, i] = 1 / lower[i, i]
    return True


@subkernel
def rank_one(factor: Floats, start: int, size: int, vector: Floats, sign: float) -> bool:
    """Add sign x vector vector' from row `start` on, by rotations. False if the factor is lost."""
    cosine, sine, done = np.empty(size), np.empty(size), start
    for i in range(start, size):
        if (i - start) % 4 == 0:
            done = i if i + 4 <= size else start
            if done > start:
                # Each rotation of a row waits for the one before, so four rows take turns.
                a, b, c, d = vector[i], vector[i + 1], vector[i + 2], vector[i + 3]
                for j in range(np.uintp(start), np.uintp(done)):
                    factor[i, j], a = _rotated(factor[i, j], a, cosine[j], sine[j], sign)
                    factor[i + 1, j], b = _rotated(factor[i + 1, j], b, cosine[j], sine[j], sign)
                    factor[i + 2, j], c = _rotated(factor[i + 2, j], c, cosine[j], sine[j], sign)
                    factor[i + 3, j], d = _rotated(factor[i + 3, j], d, cosine[j], sine[j], sign)
                vector[i], vector[i + 1], vector[i + 2], vector[i + 3] = a, b, c, d
        rest = vector[i]
        for j in range(np.uintp(done), np.uintp(i)):
            factor[i, j], rest = _rotated(factor[i, j], rest, cosine[j], sine[j], sign)
        tangent = rest * factor[i, i]
        squared = 1 + sign * tangent * tangent
        if not squared > 1e-8:
            return False
        cosine[i] = 1 / np.sqrt(squared)
        sine[i] = tangent * cosine[i]
        factor[i, i] *= cosine[i]
    return True


@subkernel
def _rotated(entry: float, rest: float, cosine: float, sine: float, sign: float) -> tuple[float, float]:
    return cosine * entry + sign * sine * rest, cosine * rest - sine * entry


@subkernel
def remove_term(factor: Floats, terms: Ints, place: int, size: int, work: Floats) -> None:
    """Take `terms[place]` out of the list and of the factor."""
    for i in range(place, size - 1):
        terms[i], work[i] = terms[i + 1], factor[i + 1, place]
        for j in range(place):
            factor[i, j] = factor[i + 1, j]
        target, source = factor[i, place : i + 1], factor[i + 1, place + 1 : i + 2]
        for j in range(len(target)):
            target[j] = source[j]
    rank_one(factor, place, size - 1, work, 1.0)


# One quadratic.


@subkernel
def _admit(
    hessian: Floats,
    ridge: Floats,
    l1: Floats,
    slope: Floats,
    sign: Floats,
    factor: Floats,
    order: Ints,
    size: int,
) -> int:
    """Make active the terms whose slope beats their penalty, the steepest first; return the new size."""
    before, count, solved = size, 0, 0
    excess, waiting, columns = np.empty(len(l1)), np.empty(len(l1), np.intp), np.empty((4, len(l1)))
    for j in range(len(l1)):
        excess[j], at = abs(slope[j]) - l1[j] * (1 + 1e-10), count
        if sign[j] == 0 and excess[j] > 0:
            while at > 0 and excess[waiting[at - 1]] < excess[j]:
                waiting[at], at = waiting[at - 1], at - 1
            waiting[at], count = j, count + 1
    for at in range(count):
        if at % 4 == 0:
            solved = size if at + 4 <= count else 0
            _solve_four(hessian, order, waiting[at:], factor, solved, columns)
        new, column = waiting[at], columns[at % 4]
        for i in range(solved, size):
            column[i] = hessian[new, order[i]]
        solve_lower(factor, column, solved, size)
        diagonal = hessian[new, new] + ridge[new]
        pivot = diagonal - dot(column[:size], column[:size])
        # A copy of a term that has just entered waits: its slope is about to vanish.
        if size == before or pivot > NEARLY_DEPENDENT * diagonal:
            for i in range(size):
                factor[size, i] = column[i]
            factor[size, size], order[size] = 1 / np.sqrt(max(pivot, ridge[new])), new
            sign[new] = -1.0 if slope[new] > 0 else 1.0
            slope[new] += l1[new] * sign[new]
            size += 1
    return size


@subkernel
def _pass_on(hessian: Floats, size: int, sign: Floats, moved: Floats, slope: Floats) -> None:
    """Add the effect of `moved` to the inactive terms' slopes, through the fewer rows, and clear it."""
    n = len(moved)
    effect = np.zeros(n)
    for j in range(n):
        if 2 * size < n and moved[j] != 0:
            add_multiple(effect, moved[j], hessian[j])
        elif 2 * size >= n and sign[j] == 0:
            effect[j] = dot(moved, hessian[j])
    for j in range(n):
        slope[j] += effect[j] if sign[j] == 0 else 0.0
        moved[j] = 0.0


@subkernel
def minimise_quadratic(
    hessian: Floats,
    ridge: Floats,
    l1: Floats,
    slope: Floats,
    x: Floats,
    factor: Floats,
    order: Ints,
    size: int,
) -> tuple[int, bool]:
    """Move x to the minimum of a quadratic plus l1'|x|; return the new size, and whether it was reached.

    `slope` is the quadratic's gradient at x, and is used up. x is zero outside the active terms, which
    include all that have no L1 penalty.
    """
    n = len(x)
    sign, step, moved = np.zeros(n), np.empty(n), np.zeros(n)
    for j in order[:size]:
        sign[j] = -1.0 if x[j] < 0 else 1.0
        slope[j] += l1[j] * sign[j]
    for _ in range(100 + 10 * n):
        for i in range(size):
            step[i] = -slope[order[i]]
        solve_lower(factor, step, 0, size)
        solve_upper(factor, step, size)
        length, blocker = 1.0, -1
        for i in range(size):
            j = order[i]
            if l1[j] > 0 and step[i] * sign[j] < 0 and abs(x[j]) <= length * abs(step[i]):
                length, blocker = abs(x[j] / step[i]), i
        for i in range(size):
            j = order[i]
            change = -x[j] if i == blocker else length * step[i]
            x[j] += change
            moved[j] += change
            slope[j] *= 1 - length
        if blocker >= 0:
            j = order[blocker]
            # `_pass_on` adds all of `moved`, of which this slope already holds a part.
            slope[j] -= l1[j] * sign[j] + dot(moved, hessian[j])
            sign[j] = 0.0
            remove_term(factor, order, blocker, size, step)
            size -= 1
            continue
        _pass_on(hessian, size, sign, moved, slope)
        grown = _admit(hessian, ridge, l1, slope, sign, factor, order, size)
        if grown == size:
            return size, True
        size = grown
    return size, False


# Newton steps for many models. The first axis of each array runs over the models.


@kernel
def newton_targets(
    hessians: Floats, ridges: Floats, factors: Floats, orders: Ints, sizes: Ints, l1s: Floats, l2s: Floats,
    targets: Floats, which: Ints, points: Floats, gradients: Floats,
) -> Floats:  # fmt: skip
    """Move some models' targets to the minima of their penalised quadratics, which are taken about `points`.

    A size of -1 asks for a new factor. Returns the Newton decrements, which are infinite where it failed.
    """
    n = points.shape[1]
    decrements, away, slope = np.empty(len(which)), np.empty(n), np.empty(n)
    for i in range(len(which)):
        m = which[i]
        l1, l2, ridge, hessian = l1s[m], l2s[m], ridges[m], hessians[m]
        point, x, order, size = points[m], targets[m], orders[m], sizes[m]
        if size < 0:
            size, damping = 0, NEWTON_DAMPING
            for j in range(n):
                if x[j] != 0 or l1[j] == 0:
                    order[size] = j
                    size += 1
            while damping < 1e6:
                for j in range(n):
                    ridge[j] = l2[j] + damping * (abs(hessian[j, j]) + LEAST_CURVATURE)
                if factorise(hessian, ridge, factors[m], order, size):
                    break
                damping *= 100
        for j in range(n):
            if l1[j] == 0:
                x[j] = point[j]
            away[j] = x[j] - point[j]
            slope[j] = gradients[m, j] + l2[j] * point[j] + ridge[j] * away[j]
        for j in range(n):
            if away[j] != 0:
                add_multiple(slope, away[j], hessian[j])
        sizes[m], solved = minimise_quadratic(hessian, ridge, l1, slope, x, factors[m], order, size)
        decrement = 0.0
        for j in range(n):
            decrement -= (gradients[m, j] + l2[j] * point[j]) * (x[j] - point[j])
            decrement -= l1[j] * (abs(x[j]) - abs(point[j]))
        decrements[i] = abs(decrement) if solved else np.inf
    return decrements


@kernel
def update_hessians(
    hessians: Floats, factors: Floats, orders: Ints, sizes: Ints, which: Ints, steps: Floats, changes: Floats
) -> None:
    """Apply BFGS to some models, each with its step and its gradient's change. A zero step does nothing."""
    for i in range(len(which)):
        m = which[i]
        sizes[m] = _bfgs(hessians[m], factors[m], orders[m], sizes[m], steps[i], changes[i])


@subkernel
def _bfgs(hessian: Floats, factor: Floats, order: Ints, size: int, step: Floats, change: Floats) -> int:
    """The BFGS update that makes hessian @ step the gradient's change. Returns the factor's size, or -1."""
    n = len(step)
    expected, scale = np.zeros(n), 0.0
    for j in range(n):
        if step[j] != 0:
            add_multiple(expected, step[j], hessian[j])
            scale += hessian[j, j] * step[j] * step[j]
    seen, assumed = dot(step, change), dot(step, expected)
    if not min(seen, assumed) > 1e-8 * scale + 1e-24:
        return size
    for j in range(n):
        row, gain, loss = hessian[j], change[j] / seen, expected[j] / assumed
        for k in range(n):
            row[k] += gain * change[k] - loss * expected[k]
    for vector, curvature, sign in ((change, seen, 1.0), (expected, assumed, -1.0)):
        for i in range(size):
            step[i] = vector[order[i]] / np.sqrt(curvature)
        if not rank_one(factor, 0, size, step, sign):
            return -1
    return size


# A path from inner products.


@kernel
def lasso_path(
    gram: Floats, l1: Floats, l2: Floats | None, alphas: Floats, solutions: Floats, certified: Bools,
    factor: Floats, work: Floats, active: Ints,
) -> None:  # fmt: skip
    """Minimise u'Gu/2 - c'u + alpha sum(l1 |u| + l2 u^2/2), for each falling alpha.

    gram: (terms + 1, terms + 1) with a unit diagonal; the last row holds c.
    l1, l2: (terms,). With None for l2, numba compiles no code for it.
    solutions: (strengths, terms), zeros to be filled.
    certified: (strengths,), filled with whether the optimality conditions hold beyond rounding.
        The first few strengths may come solved and certified.
    factor (terms, terms), work (9, terms) of zeros, active (terms,): room to work in.

    Unlike `minimise_quadratic`, it carries its half-solved equations from one alpha to the next.
    """
    n_terms = len(l1)
    cross, sign, ridge, slope, excess, earlier = gram[n_terms], work[0], work[1], work[2], work[3], work[4]
    # The active terms' optimum is the back substitution of `half_fit - alpha * half_penalty`.
    half_fit, half_penalty, move, spare = work[5], work[6], work[7], work[8]
    size = known = 0
    for s in range(len(alphas)):
        if certified[s]:
            continue
        alpha, u = alphas[s], solutions[s]
        if l2 is not None:
            for j in range(n_terms):
                ridge[j] = alpha * l2[j]
            kept = renew_factor(gram, ridge, active, size, factor)
            for i in range(kept, size):
                sign[active[i]] = 0.0
            size, known = kept, 0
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
                if l2 is not None and leaving != NO_TERM and entering == NO_TERM:
                    _fill_slopes(gram, u, active, size, slope)
                    if _cross_zero(u, move, sign, slope, ridge, l1, alpha, active, size):
                        known = 0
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
                        if append_term(gram, ridge, active, size, 0, factor):
                            size, entering = size + 1, NO_TERM
                    continue
                length = _fill_slopes(gram, u, active, size, slope)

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
                if append_term(gram, ridge, active, size, 0, factor):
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


@subkernel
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


@subkernel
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


@subkernel
def _fill_slopes(gram: Floats, u: Floats, active: Ints, size: int, slope: Floats) -> float:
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


# A path on dense wide terms. Those that are non-zero, or nearly so, sit in a pool with their inner products.
# The pool is solved exactly, and a safe screen of the other terms certifies the result or refills the pool.

# The largest KKT residual as a share of the L1 penalty, beside what rounding leaves of the term times y.
WIDE_TOLERANCE, ROUNDING = 1e-9, 1e-14
WIDE_DAMPING = 1e-13
MOST_ROUNDS, LARGEST_POOL = 100, 6_000
# Zero terms whose gradients reach these shares of the penalty may soon enter.
JOINS_POOL, STAYS_POOLED = 0.96, 0.92
# A factor of more terms than this is kept while its ridge is within this ratio of the true one. Each
# further digit then costs a solve, so the tolerance is looser.
CHEAP_FACTOR, STALE, STALE_TOLERANCE = 120, 1.22, 3e-5
BYTE = 127


class Screen(NamedTuple):
    """Proven bounds on the terms' correlations: their inner products with the dual point.

    The dual point is the weighted residuals over the L1 penalty. A bound loosens as that point moves. Where
    it passes 1, a copy of the term in one byte a value tightens it, and only then is the term itself read.

    terms, rough: (terms, rows); `rough * step` lies within the distance `error` of the term.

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


class Pool(NamedTuple):
    """Slot i holds `term[i]`, if any, with its values (rows,), inner products, coefficient and slope.

    factor, order: of the active slots.
    """

    term: Ints
    values: Floats
    gram: Floats
    x: Floats
    slope: Floats
    factor: Floats
    order: Ints


def screen_of(terms: Floats) -> Screen:
    n_terms, n_rows = terms.shape
    # Padded with zeros to whole vector registers.
    rough = np.zeros((n_terms, -(-n_rows // 64) * 64), np.int8)
    step, error, norm, bound, correlation = np.zeros((5, n_terms))
    screen = Screen(terms, rough, step, error, norm, bound, correlation, np.zeros(n_rows))
    _round_terms(screen)
    return screen


def dense_lasso_path(terms: Floats, y: Floats, share: Floats, l1: Floats, l2: Floats) -> tuple[Ints, Floats]:
    """Minimise sum(share * residual^2) / 2 + l1 |w|_1 + l2 / 2 |w|^2, along falling penalties.

    terms: (terms, rows). Returns the terms ever used, and their certified coefficients (strengths, used).
    It stops short where it cannot certify, or where the non-zero terms far outnumber the rows.
    """
    n_terms, n_rows = terms.shape
    # Room costs nothing until it is written to.
    slots = min(n_terms, 3 * n_rows + 400, LARGEST_POOL)
    (gram, factor), (x, slope) = np.empty((2, slots, slots)), np.zeros((2, slots))
    term, order = np.full((2, slots), NO_TERM)
    pool = Pool(term, np.empty((slots, n_rows)), gram, x, slope, factor, order)
    # The first slot is read even before it holds a term.
    pool.values[0] = gram[0, 0] = 0.0
    place, coef = np.full(n_terms, NO_TERM), np.zeros((n_terms, len(l1)))
    done = _pooled_path(screen_of(terms), pool, y, share, l1, l2, place, coef)
    used = np.flatnonzero(place != NO_TERM)
    return used, np.ascontiguousarray(coef[place[used], :done].T)


@kernel
def _pooled_path(
    screen: Screen, pool: Pool, y: Floats, share: Floats, l1: Floats, l2: Floats, place: Ints, coef: Floats
) -> int:
    """Fill in each used term's `place` in `coef`, and its path there. Returns the strengths solved."""
    terms, norm, bound = screen.terms, screen.norm, screen.bound
    term, values, gram, x, slope, factor, order = pool
    n_terms, n_rows = terms.shape
    waiting, dual = np.empty(n_terms, np.intp), np.empty(n_rows)
    noise, factored_l2 = ROUNDING * np.sqrt(dot(share * y, share * y)), np.inf
    slots, size, n_used = 1, 0, 0
    for s in range(len(l1)):
        allowed_ratio = STALE if size > CHEAP_FACTOR else 1.0
        renew = factored_l2 > l2[s] * allowed_ratio
        if renew:
            # A ridge from a little further along the path serves the strengths on both sides of it.
            factored_l2 = max(l2[-1], l2[s] / allowed_ratio)
        missing = l2[s] - factored_l2
        tolerance = WIDE_TOLERANCE if missing == 0 else STALE_TOLERANCE
        for round_ in range(MOST_ROUNDS + 1):
            ridge, kinks, gradient = np.empty(slots), np.empty(slots), np.empty(slots)
            for i in range(slots):
                ridge[i], gradient[i] = factored_l2 + WIDE_DAMPING * gram[i, i], slope[i] + l2[s] * x[i]
                kinks[i] = np.inf if term[i] == NO_TERM else l1[s]
            if renew and round_ == 0 and not factorise(gram, ridge, factor, order, size):
                return s
            size, reached = _refine(
                gram, ridge, missing, tolerance, kinks, gradient, x[:slots], factor, order, size
            )
            if not reached or round_ == MOST_ROUNDS or size > 2 * n_rows + 200:
                return s
            for r in range(n_rows):
                dual[r] = y[r]
            for i in order[:size]:
                add_multiple(dual, -x[i], values[i])
            for r in range(n_rows):
                dual[r] *= share[r] / l1[s]

            faults = count = 0
            for j in waiting[: move_dual(screen, dual, waiting)]:
                waiting[count] = j
                count += bound[j] > JOINS_POOL
                faults += bound[j] > 1 + tolerance + noise * norm[j] / l1[s]
            count = _keep_strongest(waiting, count, bound, 16 + size // 2)
            slots = _join_pool(terms, share, dual, waiting[:count], pool, slots)
            if slots < 0:
                return s

            is_active = np.zeros(slots, np.bool_)
            for i in order[:size]:
                is_active[i] = True
            for i in range(slots):
                j, correlation = term[i], slope[i]
                slope[i] = -correlation * l1[s]
                if j != NO_TERM:
                    miss = abs(slope[i] + l2[s] * x[i] + l1[s] * np.sign(x[i])) - l1[s] * (x[i] == 0)
                    faults += miss > tolerance * l1[s] + noise * norm[j]
                    bound[j] = -np.inf
                    if not is_active[i] and abs(correlation) < STAYS_POOLED:
                        term[i], bound[j] = NO_TERM, abs(correlation)
            if not faults:
                break
        for i in order[:size]:
            if place[term[i]] == NO_TERM:
                place[term[i]] = n_used
                n_used += 1
            coef[place[term[i]], s] = x[i]
    return len(l1)


@subkernel
def _refine(
    gram: Floats, ridge: Floats, missing: float, tolerance: float, l1: Floats, gradient: Floats, x: Floats,
    factor: Floats, order: Ints, size: int,
) -> tuple[int, bool]:  # fmt: skip
    """`minimise_quadratic` with a factor whose ridge lacks `missing`, by iterative refinement."""
    for _ in range(MOST_ROUNDS):
        before, settled = x.copy(), True
        size, reached = minimise_quadratic(gram, ridge, l1, gradient, x, factor, order, size)
        for i in range(len(x)):
            error = missing * (x[i] - before[i])
            gradient[i] += error - (np.copysign(l1[i], x[i]) if x[i] != 0 else 0.0)
            settled &= abs(error) <= tolerance / 2 * l1[i]
        if settled or not reached:
            break
    return size, reached


@subkernel
def _keep_strongest(waiting: Ints, count: int, bound: Floats, most: int) -> int:
    """Move the terms with the largest bounds, up to `most`, to the front; return how many."""
    for front in range(most if count > most else 0):
        best = front
        for at in range(front, count):
            if bound[waiting[at]] > bound[waiting[best]]:
                best = at
        waiting[front], waiting[best] = waiting[best], waiting[front]
    return min(count, most)


@subkernel
def _join_pool(terms: Floats, share: Floats, dual: Floats, new: Ints, pool: Pool, slots: int) -> int:
    """Put the new terms into empty slots, and every slot's correlation into `slope`, all in one pass.

    Returns how many slots have been used by now, or -1 if there are too few.
    """
    term, values, gram, _, slope = pool[:5]
    weighted, places, i = np.empty((len(new) + 1, len(share))), np.empty(len(new), np.intp), 0
    for k in range(len(new)):
        while term[i] != NO_TERM:
            i += 1
            if i == len(term):
                return -1
        term[i], places[k], slots = new[k], i, max(slots, i + 1)
        for r in range(len(share)):
            values[i, r], weighted[k, r] = terms[new[k], r], share[r] * terms[new[k], r]
    for r in range(len(share)):
        weighted[-1, r] = dual[r]
    products = np.dot(values[:slots], weighted.T)
    for i in range(slots):
        slope[i] = products[i, -1]
        for k in range(len(new)):
            gram[i, places[k]] = gram[places[k], i] = products[i, k]
    return slots


@subkernel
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


@subkernel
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
