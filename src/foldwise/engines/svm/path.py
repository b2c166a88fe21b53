"""One class against the rest along the grid, each fit started from what earlier ones suggest."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.objectives.losses.logistic import ABSENT_CLASS_SCORE
from foldwise.solvers.hinge.descent import descend
from foldwise.solvers.hinge.problem import CERTIFIED, MarginFit, SoftMargin
from foldwise.solvers.hinge.working_set import solve_afresh, solve_near_margin

# Sparse rows get a terms x terms matrix at once up to the first size, and up to the second if descent fails.
FEW_TERMS, MOST_TERMS = 500, 4000


def solve_path(
    unit: SoftMargin,
    grid: Floats,
    guide: Sequence[MarginFit] = (),
    size: int = 0,
    unmoved: Bools | None = None,
) -> list[MarginFit]:
    """A solution for each C. `unit` has C = 1, and `guide` holds the full fit's solutions on these rows.

    size: how many rows are expected to cross the margin.
    unmoved: (strengths,) where the guide is known to be optimal here too.
    """
    if (unit.sign == unit.sign[0]).all():
        return [_one_sided(unit)] * len(grid)
    solved: list[MarginFit] = []
    for place, strength in enumerate(grid):
        hinge = unit.times(strength)
        if solved and (hard := _hard_margin(hinge, solved[-1])):
            solution = hard
        elif unmoved is not None and unmoved[place]:
            solution = guide[place]
        else:
            solution, size = _solve(hinge, grid, solved, guide, size)
        solved.append(hinge.with_middle_intercept(solution))
    return solved


def on_rows(solutions: Sequence[MarginFit], places: Ints) -> list[MarginFit]:
    return [replace(each, margin=each.margin[places], dual=each.dual[places]) for each in solutions]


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


def _solve(
    hinge: SoftMargin, grid: Floats, solved: Sequence[MarginFit], guide: Sequence[MarginFit], size: int
) -> tuple[MarginFit, int]:
    place, n_terms = len(solved), hinge.terms.shape[0]
    if isinstance(hinge.terms, np.ndarray) or n_terms <= FEW_TERMS:
        return (
            solve_near_margin(hinge, _guess(grid, solved, guide), size)
            if solved or guide
            else solve_afresh(hinge)
        )
    start = guide[place].dual if guide else solved[-1].dual if solved else np.zeros(len(hinge.sign))
    solution = descend(hinge, np.minimum(start, hinge.cost))
    if solution.converged or n_terms > MOST_TERMS:
        return solution, size
    return solve_near_margin(hinge, solution.margin, 0)


def _guess(grid: Floats, solved: Sequence[MarginFit], guide: Sequence[MarginFit]) -> Floats:
    """The margins to expect at the next C."""
    place = len(solved)
    if guide:
        # A split differs from the full fit much as it did at the last C.
        return guide[place].margin + (solved[-1].margin - guide[place - 1].margin if solved else 0.0)
    if place < 2:
        return solved[-1].margin
    last, this = np.diff(np.log(grid[place - 2 : place + 1]))
    return np.asarray(
        solved[-1].margin + min(this / last, 1.0) * 0.7 * (solved[-1].margin - solved[-2].margin)
    )
