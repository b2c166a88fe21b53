"""The fit to all the rows, which guides the fit to every split."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import scipy.sparse

from foldwise.core.arrays import Floats
from foldwise.core.threads import map_threads
from foldwise.learners.linear.fits import PathFit
from foldwise.learners.linear.problem import Path, Problem
from foldwise.learners.svm.path import Guide, solve_path
from foldwise.learners.svm.problem import MarginFit, squares_of
from foldwise.learners.svm.training import Training
from foldwise.learners.svm.working_set import rows_in_doubt

N_STRENGTHS = 15
# A row whose margin is this far above 1 is surely no support vector.
CLEAR_OF_MARGIN = 1e-4


@dataclass(frozen=True)
class FullFit:
    """paths: the class that each output tells from the rest -> its solutions along the grid.

    Folds of dense rows need only a guess at the margins, so the solutions then keep those roughly, and
    no duals.
    """

    training: Training
    grid: Floats
    paths: dict[int, list[MarginFit]]
    complexity: Floats

    @classmethod
    def of(cls, problem: Problem, path: Path) -> Self:
        training = Training.of(problem, path, problem.splits.full)
        grid = _default_grid(training, path.n_strengths) if path.strengths is None else path.strengths
        positives = [1] if path.loss.outputs == 1 else range(path.loss.outputs)
        keeps_rows = problem.splits.leave_one_out or scipy.sparse.issparse(training.terms)
        solve = partial(_sharp_path, training, grid, keeps_rows)
        paths, ranks = zip(*map_threads(solve, positives, problem.jobs), strict=True)
        return cls(training, grid, dict(zip(positives, paths, strict=True)), np.sum(ranks, axis=0))

    def path_fit(self) -> PathFit:
        return self.training.path_fit(list(self.paths.values()))

    def refit(self, own: Training) -> PathFit:
        """The path on some of the rows, with terms of their own."""
        places = np.searchsorted(self.training.rows, own.rows)
        size = rows_in_doubt(own.terms.shape[0], len(self.training.rows) - len(places))
        guides = {positive: Guide(full, places, size) for positive, full in self.paths.items()}
        return own.path_fit(solve_path(own.hinge(k), self.grid, guide) for k, guide in guides.items())

    def refit_without(self, place: int) -> PathFit:
        """The path on the same terms less one row. Only a support vector can change the coefficients."""
        own, kept = self.training.without(place), np.delete(np.arange(len(self.training.rows)), place)
        paths = []
        for positive, full in self.paths.items():
            unmoved = np.array([each.margin[place] > 1 + CLEAR_OF_MARGIN for each in full])
            paths.append(solve_path(own.hinge(positive), self.grid, Guide(full, kept, unmoved=unmoved)))
        return own.path_fit(paths)


def _default_grid(training: Training, count: int | None) -> Floats:
    """From where every row lies inside the margin to where the penalty has all but ceased to matter."""
    total = training.weight.sum()
    squares = squares_of(training.split_terms.terms) @ training.weight / total
    squares = squares[squares > 0] if squares.any() else np.ones(1)
    strongest = 2 / (total * squares.sum())
    weakest = 1000 / (len(squares) * np.exp(np.log(squares).mean()) * min(total / 10, 1.0))
    return np.geomspace(strongest, weakest, count or N_STRENGTHS)


def _sharp_path(
    training: Training, grid: Floats, keeps_rows: bool, positive: int
) -> tuple[list[MarginFit], Floats]:
    unit, solutions, ranks = training.hinge(positive), [], np.zeros(len(grid))
    for place, solution in enumerate(solve_path(unit, grid)):
        if solution.dual.any():
            hinge = unit.times(grid[place])
            solution, ranks[place] = hinge.sharpened(solution)
            solution = hinge.with_middle_intercept(solution)
        if not keeps_rows:
            solution = replace(solution, margin=solution.margin.astype(np.float32), dual=np.zeros(0))
        solutions.append(solution)
    return solutions, ranks
