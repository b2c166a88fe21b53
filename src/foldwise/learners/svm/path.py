"""One class against the rest along the grid, each fit started from what earlier ones suggest.

A row far inside the margin has its whole cost as its dual, and one far outside it a dual of zero. So only the
rows near the margin are solved for, and the answer is checked against all the rows.

Large sparse rows are solved by coordinate descent on the dual. There the intercept is the multiplier of the
constraint that the classes' duals balance, so it is not penalised.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import scipy.sparse

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.learners.kernel import kernel
from foldwise.learners.svm.interior import PIECE_ROWS, Subproblem, finish, iterates
from foldwise.learners.svm.problem import AIM, CERTIFIED, MarginFit, SoftMargin, reach
from foldwise.objectives.losses import ABSENT_CLASS_SCORE

# Sparse rows get a terms x terms matrix at once up to the first size, and up to the second if descent fails.
FEW_TERMS, MOST_TERMS = 500, 4000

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

# The work allowed, in passes over all the rows, and the work between two looks at the gap.
MOST_PASSES, PASSES_PER_CHECK = 3000, 10


@dataclass(frozen=True)
class Guide:
    """The full fit's solutions, for a split that has some of its rows.

    places: (the split's rows,) among the full fit's.
    size: how many rows are expected to cross the margin.
    unmoved: (strengths,) where the full fit is known to be optimal for the split too.
    """

    solutions: Sequence[MarginFit]
    places: Ints
    size: int = 0
    unmoved: Bools | None = None

    def margin(self, place: int) -> Floats:
        return self.solutions[place].margin[self.places].astype(float)

    def solution(self, place: int) -> MarginFit:
        full = self.solutions[place]
        return replace(full, margin=self.margin(place), dual=full.dual[self.places])


def solve_path(unit: SoftMargin, grid: Floats, guide: Guide | None = None) -> Iterator[MarginFit]:
    """A solution for each C. `unit` has C = 1."""
    if (unit.sign == unit.sign[0]).all():
        yield from [_one_sided(unit)] * len(grid)
        return
    recent: deque[MarginFit] = deque(maxlen=1 if guide else 2)
    size = guide.size if guide else 0
    for place, strength in enumerate(grid):
        hinge = unit.times(strength)
        if recent and (hard := _hard_margin(hinge, recent[-1])):
            solution = hard
        elif guide and guide.unmoved is not None and guide.unmoved[place]:
            solution = guide.solution(place)
        elif scipy.sparse.issparse(unit.terms) and unit.terms.shape[0] > FEW_TERMS:
            start = guide.solution(place) if guide else recent[-1] if recent else None
            solution = _by_descent(hinge, start)
        elif recent or guide:
            solution, size = solve_near_margin(hinge, _guess(grid, place, recent, guide), size)
        else:
            solution, size = solve_afresh(hinge)
        recent.append(hinge.with_middle_intercept(solution))
        yield recent[-1]


def _one_sided(unit: SoftMargin) -> MarginFit:
    n_terms, n_rows = unit.terms.shape
    sure = -ABSENT_CLASS_SCORE
    return MarginFit(np.zeros(n_terms), sure * unit.sign[0], np.full(n_rows, sure), np.zeros(n_rows), True)


def _hard_margin(hinge: SoftMargin, last: MarginFit) -> MarginFit | None:
    """Once no row violates the margin, a larger C changes nothing. Scaling clears what rounding left."""
    least = min(float(last.margin.min()), 1.0)
    if least < 1 - 1e-6:
        return None
    clear = MarginFit(last.coef / least, last.intercept / least, last.margin / least, last.dual, True)
    return clear if hinge.gap(clear) <= CERTIFIED else None


def _by_descent(hinge: SoftMargin, start: MarginFit | None) -> MarginFit:
    solution = descend(hinge, np.minimum(start.dual if start else 0.0, hinge.cost))
    if solution.converged or hinge.terms.shape[0] > MOST_TERMS:
        return solution
    return solve_near_margin(hinge, solution.margin, 0)[0]


def _guess(grid: Floats, place: int, recent: Sequence[MarginFit], guide: Guide | None) -> Floats:
    """The margins to expect at `grid[place]`, from the solutions just before it."""
    if guide:
        # A split differs from the full fit much as it did at the last C.
        return guide.margin(place) + (recent[-1].margin - guide.margin(place - 1) if recent else 0.0)
    if place < 2:
        return recent[-1].margin
    last, this = np.diff(np.log(grid[place - 2 : place + 1]))
    trend = recent[-1].margin - recent[-2].margin
    return np.asarray(recent[-1].margin + min(this / last, 1.0) * 0.7 * trend)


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


def descend(hinge: SoftMargin, dual: Floats) -> MarginFit:
    """From the duals given, which must lie within their bounds. `hinge.terms` is CSC."""
    terms, dual, random = hinge.terms, dual.copy(), np.random.default_rng(0)
    norms = np.asarray(terms.multiply(terms).sum(axis=0))
    # Large enough to hold the balance, yet a small part of any one row's curvature.
    augmentation = hinge.has_intercept * 0.02 * (float(norms.mean()) or 1.0)
    starts, indices = terms.indptr.astype(np.int64), terms.indices.astype(np.int32, copy=False)
    rows = terms.data, indices, starts, norms, hinge.sign, hinge.cost
    coef, intercept = terms @ (hinge.sign * dual), 0.0
    active = np.arange(len(dual))
    for _ in range(MOST_PASSES // PASSES_PER_CHECK):
        for _ in range(min(PASSES_PER_CHECK * len(dual) // max(len(active), 1), 10 * PASSES_PER_CHECK)):
            random.shuffle(active)
            intercept = _sweep(*rows, active, augmentation, dual, coef, intercept)
        solution = MarginFit(coef, intercept, hinge.margins(coef, intercept), dual, False)
        if hinge.gap(solution) <= CERTIFIED:
            return replace(solution, converged=True)
        # Rows that are held at a bound by more than the worst violation rest until the next check.
        excess = solution.margin - 1
        held = np.where(dual == 0, excess, np.where(dual == hinge.cost, -excess, -np.abs(excess)))
        active = np.flatnonzero(held <= max(-held.min(), 0.0))
    return solution


@kernel
def _sweep(
    values: Floats,
    indices: Ints,
    starts: Ints,
    norms: Floats,
    sign: Floats,
    cost: Floats,
    order: Ints,
    augmentation: float,
    dual: Floats,
    coef: Floats,
    intercept: float,
) -> float:
    """Update `dual` and `coef` in place, and return the next intercept."""
    imbalance = 0.0
    for i in range(len(dual)):
        imbalance += sign[i] * dual[i]
    for i in order:
        score = intercept + augmentation * imbalance
        for k in range(starts[i], starts[i + 1]):
            score += values[np.uint64(k)] * coef[np.uint32(indices[np.uint64(k)])]
        moved = min(max(dual[i] + (1.0 - sign[i] * score) / (norms[i] + augmentation), 0.0), cost[i])
        change, dual[i] = sign[i] * (moved - dual[i]), moved
        if change != 0.0:
            imbalance += change
            for k in range(starts[i], starts[i + 1]):
                coef[np.uint32(indices[np.uint64(k)])] += change * values[np.uint64(k)]
    return intercept + augmentation * imbalance
