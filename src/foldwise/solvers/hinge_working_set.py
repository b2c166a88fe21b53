"""Solve for the rows near the margin alone, and check the answer against all the rows.

A row far inside the margin pulls with its whole cost, and one far outside it not at all.
"""

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.solvers.hinge import AIM, CERTIFIED, Hinge, Solution
from foldwise.solvers.hinge_interior import interior_point

# Fewer rows than this, beyond twice the terms, save nothing.
FEWEST_ROWS = 60
# The next working set is this much larger than the last one needed to be.
SPARE = 1.5
THINNING = 8


def solve_near_margin(hinge: Hinge, guess: Floats, size: int) -> tuple[Solution, int]:
    """The solution, and the size of working set to start a like problem with.

    guess: (rows,) the margins expected; any will do, but good ones save time.
    """
    first_distance, first_inside = np.abs(guess - 1), guess < 1
    size = max(size, 2 * hinge.terms.shape[0] + FEWEST_ROWS)
    working = _nearest(first_distance, size)
    while True:
        rows = np.flatnonzero(working)
        pulls = hinge.cost * ((guess < 1) & ~working)
        if len(rows) == len(guess) or _can_balance(hinge, rows, pulls):
            solution = _solve_rows(hinge, rows, pulls, guess[rows])
            misplaced = ((solution.margin < 1) != (guess < 1)) & ~working
            if (count := np.count_nonzero(misplaced)) == 0 or hinge.gap(solution) <= AIM:
                break
            if count <= len(rows) // 2:
                guess = solution.margin
                working |= misplaced | _nearest(np.abs(guess - 1), size // 2)
                continue
        # Too few rows let the solution run far off, which says nothing of where the margin lies.
        size = 2 * max(size, len(rows))
        working |= _nearest(np.abs(guess - 1), size)
    surprises = rows[(solution.margin[rows] < 1) != first_inside[rows]]
    needed = np.count_nonzero(first_distance <= first_distance[surprises].max(initial=0.0))
    return solution, int(SPARE * needed)


def solve_afresh(hinge: Hinge) -> tuple[Solution, int]:
    """With nothing to go on, guess from a sample of the rows."""
    n_terms, n_rows = hinge.terms.shape
    sample = np.random.default_rng(0).permutation(n_rows)[: n_rows // THINNING]
    sign = hinge.sign[sample]
    if min((sign > 0).sum(), (sign < 0).sum()) < 2 * n_terms + FEWEST_ROWS:
        return solve_near_margin(hinge, np.zeros(n_rows), n_rows)[0], 0
    rough, _ = solve_afresh(
        Hinge(hinge.terms[:, sample], sign, THINNING * hinge.cost[sample], hinge.has_intercept)
    )
    size = int(4 * np.sqrt(THINNING * n_terms * n_rows))
    return solve_near_margin(hinge, hinge.margins(rough.coef, rough.intercept), size)


def _nearest(distance: Floats, count: int) -> Bools:
    if 3 * count > 2 * len(distance):
        return np.ones(len(distance), bool)
    stride = max(count // 80, 1)  # a rough count will do
    return np.asarray(distance <= np.partition(distance[::stride], count // stride)[count // stride])


def _can_balance(hinge: Hinge, rows: Ints, pulls: Floats) -> bool:
    """With an intercept, the classes' duals must have equal sums, and the working rows need room for that."""
    cost = hinge.cost[rows]
    return not hinge.has_intercept or abs(2 * pulls @ hinge.sign + cost @ hinge.sign[rows]) < 0.9 * cost.sum()


def _solve_rows(hinge: Hinge, rows: Ints, pulls: Floats, guess: Floats) -> Solution:
    n_terms, pulling = hinge.terms.shape[0], float(pulls.sum())
    signed_pulls = hinge.sign * pulls
    pull = hinge.terms @ signed_pulls if pulling else np.zeros(n_terms)
    if hinge.has_intercept:
        pull = np.append(pull, signed_pulls.sum())
    block = hinge.signed_rows(rows)
    theta, dual, gap = interior_point(block, hinge.cost[rows], pull, n_terms, guess, pulling, AIM)
    coef, intercept = theta[:n_terms], float(theta[n_terms:].sum())
    pulls[rows] = dual
    converged = bool(gap <= CERTIFIED * pulls.sum() / 2)
    return Solution(coef, intercept, hinge.margins(coef, intercept), pulls, converged)
