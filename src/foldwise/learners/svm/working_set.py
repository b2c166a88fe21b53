"""Solve for the rows near the margin alone, and check the answer against all the rows.

A row far inside the margin has its whole cost as its dual, and one far outside it a dual of zero.
"""

from itertools import islice

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.learners.svm.interior import PIECE_ROWS, Subproblem, finish, iterates
from foldwise.learners.svm.problem import AIM, CERTIFIED, MarginFit, SoftMargin, reach

# Fewer rows than this, beyond twice the terms, save nothing.
FEWEST_ROWS = 60
# The next working set is this much larger than the last one needed to be.
SPARE = 1.5
# Once only this share of the duals are far from both their bounds, one row in this many goes on.
FEW_UNDECIDED, NARROWING = 0.3, 4
MOST_FIRST_STEPS = 30
# A first guess comes from one row in this many.
THINNING = 8
# A large working set starts from at most one row in this many, since its rows are copied.
LARGEST_START = 5


def solve_near_margin(hinge: SoftMargin, guess: Floats, size: int) -> tuple[MarginFit, int]:
    """The solution, and the size of working set to start a like problem with.

    guess: (rows,) the margins expected; any will do, but good ones save time.
    """
    first_distance, first_inside = np.abs(guess - 1) / hinge.reach, guess < 1
    size = min(size, max(len(guess) // LARGEST_START, PIECE_ROWS * 2))
    size = max(size, 2 * hinge.terms.shape[0] + FEWEST_ROWS)
    working = _nearest(first_distance, size)
    while True:
        rows, dual = np.flatnonzero(working), hinge.cost * ((guess < 1) & ~working)
        part = _part(hinge, rows, dual)
        if len(rows) == len(guess) or part.can_balance:
            theta, dual[rows], gap = _solve_part(part, guess[rows])
            coef, intercept = theta[: part.n_terms], float(theta[part.n_terms :].sum())
            solution = MarginFit(coef, intercept, hinge.margins(coef, intercept), dual, gap <= CERTIFIED)
            misplaced = ((solution.margin < 1) != (guess < 1)) & ~working
            if (count := np.count_nonzero(misplaced)) == 0 or hinge.gap(solution) <= AIM:
                break
            if count <= len(rows) // 2:
                guess = solution.margin
                working |= misplaced | _nearest(np.abs(guess - 1) / hinge.reach, size // 2)
                continue
        # Too few rows let the solution run far off, which says nothing of where the margin lies.
        size = 2 * max(size, len(rows))
        working |= _nearest(np.abs(guess - 1) / hinge.reach, size)
    surprises = rows[(solution.margin[rows] < 1) != first_inside[rows]]
    needed = np.count_nonzero(first_distance <= first_distance[surprises].max(initial=0.0))
    return solution, int(SPARE * needed)


def solve_afresh(hinge: SoftMargin) -> tuple[MarginFit, int]:
    """With nothing to go on, guess from a sample of the rows."""
    n_terms, n_rows = hinge.terms.shape
    sample = np.sort(np.random.default_rng(0).permutation(n_rows)[: n_rows // THINNING])
    sign = hinge.sign[sample]
    if min((sign > 0).sum(), (sign < 0).sum()) < n_terms + FEWEST_ROWS:
        return solve_near_margin(hinge, np.zeros(n_rows), n_rows)[0], 0
    rough, _ = solve_afresh(
        SoftMargin.of(hinge.terms[:, sample], sign, THINNING * hinge.cost[sample], hinge.has_intercept)
    )
    size = rows_in_doubt(n_terms, THINNING * n_rows)
    return solve_near_margin(hinge, hinge.margins(rough.coef, rough.intercept), size)


def rows_in_doubt(n_terms: int, n_changed: int) -> int:
    """About how many rows the margin sweeps over when that many rows come or go at random."""
    return int(4 * np.sqrt(n_terms * n_changed))


def _nearest(distance: Floats, count: int) -> Bools:
    if 3 * count > 2 * len(distance):
        return np.ones(len(distance), bool)
    stride = max(count // 80, 1)  # a rough count will do
    return np.asarray(distance <= np.partition(distance[::stride], count // stride)[count // stride])


def _part(hinge: SoftMargin, rows: Ints, fixed_duals: Floats) -> Subproblem:
    signed = hinge.sign * fixed_duals
    linear = hinge.terms @ signed
    linear = np.append(linear, signed.sum()) if hinge.has_intercept else linear
    return Subproblem(
        hinge.signed_rows(rows), hinge.cost[rows], hinge.terms.shape[0], linear, float(fixed_duals.sum())
    )


def _solve_part(part: Subproblem, guess: Floats) -> tuple[Floats, Floats, float]:
    """As `finish`. The first steps on many rows already tell which few matter, so go on with those alone."""
    steps, fewest = iterates(part, guess), 2 * part.n_terms + FEWEST_ROWS
    if len(guess) >= 2 * fewest:
        for theta, dual, _ in islice(steps, MOST_FIRST_STEPS):
            undecided = np.count_nonzero(np.abs(dual / part.cost - 0.5) < 0.4)
            if undecided < FEW_UNDECIDED * len(guess):
                if solved := _solve_few(part, theta @ part.rows, max(len(guess) // NARROWING, fewest)):
                    return solved
                break
    return finish(part, steps, AIM)


def _solve_few(part: Subproblem, margin: Floats, count: int) -> tuple[Floats, Floats, float] | None:
    """None if the rows nearest to the margin turn out not to be enough."""
    working = _nearest(np.abs(margin - 1) / reach(part.rows), count)
    for _ in range(2):
        rows, inside = np.flatnonzero(working), margin < 1
        dual = part.cost * (inside & ~working)
        if 3 * len(rows) > 2 * len(margin) or not (few := part.only(rows, dual)).can_balance:
            break
        theta, dual[rows], gap = _solve_part(few, margin[rows])
        margin = theta @ part.rows
        misplaced = ((margin < 1) != inside) & ~working
        if not misplaced.any():
            return theta, dual, gap
        if np.count_nonzero(misplaced) > len(rows) // 2:
            break
        working |= misplaced
    return None
