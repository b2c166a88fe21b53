"""One class against the rest along the grid, each fit started from what earlier ones suggest."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.learners.svm.descent import descend
from foldwise.learners.svm.problem import CERTIFIED, MarginFit, SoftMargin
from foldwise.learners.svm.working_set import solve_afresh, solve_near_margin
from foldwise.objectives.losses import ABSENT_CLASS_SCORE

# Sparse rows get a terms x terms matrix at once up to the first size, and up to the second if descent fails.
FEW_TERMS, MOST_TERMS = 500, 4000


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
