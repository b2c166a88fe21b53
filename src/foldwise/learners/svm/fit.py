"""Fit the SVM to all the rows, and from that fit to every split or without each row."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import scipy.linalg
import scipy.sparse

from foldwise.core.arrays import Bools, Floats, Ints, Matrix
from foldwise.core.errors import user_error
from foldwise.core.threads import map_threads, one_blas_thread
from foldwise.learners.linear.problem import Fits, Path, PathFit, Problem
from foldwise.learners.linear.split_terms import SplitTerms, terms_of
from foldwise.learners.svm.path import MOST_TERMS, Guide, rows_in_doubt, solve_path
from foldwise.learners.svm.problem import MarginFit, SoftMargin, own_influence, squares_of
from foldwise.learners.svm.scaled_rows import ScaledRows
from foldwise.objectives.losses import Hinge

N_STRENGTHS = 15
# A row whose margin is this far above 1 is surely no support vector.
CLEAR_OF_MARGIN = 1e-4


@dataclass(frozen=True)
class Training:
    """rows: the row numbers that have weight in the split.

    terms: (terms, rows), `ScaledRows` or CSC. Where dense terms outnumber the rows, they are turned so that
        only as many as there are rows remain; `basis` (the split's terms, terms) turns coefficients back.
    """

    split_terms: SplitTerms
    rows: Ints
    y: Ints
    weight: Floats
    terms: Matrix
    basis: Floats | None
    has_intercept: bool
    is_balanced: bool

    @classmethod
    def of(cls, problem: Problem, path: Path, split: int) -> Self:
        split_terms = SplitTerms.in_place(problem, path, split)
        terms, rows, response, basis = split_terms.terms, split_terms.rows, split_terms.response, None
        if scipy.sparse.issparse(terms):
            terms = scipy.sparse.csc_array(terms)
        elif terms.shape[0] > len(rows):
            basis, turned = scipy.linalg.qr(terms.toarray(), mode="economic", check_finite=False)
            terms = ScaledRows.of(turned.T)
        is_balanced = isinstance(path.loss, Hinge) and path.loss.balanced
        return cls(
            split_terms, rows, response.y, response.weights, terms, basis, path.fit_intercept, is_balanced
        )

    def without(self, place: int) -> Self:
        """These terms less one row, for when leaving it out changes no scale."""
        kept = np.delete(np.arange(len(self.rows)), place)
        terms = self.terms[:, kept]
        return replace(self, rows=self.rows[kept], y=self.y[kept], weight=self.weight[kept], terms=terms)

    def hinge(self, positive: int) -> SoftMargin:
        """One class against the rest, at C = 1."""
        sign = np.where(self.y == positive, 1.0, -1.0)
        cost = self.weight
        if self.is_balanced:
            side = (sign > 0).astype(int)
            cost = cost * cost.sum() / (2 * np.bincount(side, cost)[side])
        return SoftMargin.of(self.terms, sign, cost, self.has_intercept)

    def path_fit(self, paths: Iterable[Iterable[MarginFit]]) -> PathFit:
        """From each output's solutions along the grid, whose rows' values it does not keep."""
        coef, intercept, converged = [], [], []
        for outputs in zip(*paths, strict=True):
            coef.append([each.coef for each in outputs])
            intercept.append([each.intercept for each in outputs])
            converged.append(all(each.converged for each in outputs))
        turned_back = np.array(coef) if self.basis is None else np.array(coef) @ self.basis.T
        return self.split_terms.in_own_units(turned_back, np.array(intercept), np.array(converged), None)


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


def fit_svm(problem: Problem, path: Path) -> Fits:
    """`complexity` is the rank of the rows on the margin, summed over the outputs."""
    if problem.rows.whole is None:
        raise user_error(
            "svm-needs-memory",
            "The SVM needs all its rows in memory. Raise --memory-limit, or leave out svm.",
        )
    splits = problem.splits
    # The matrices are small, and sums in one order give the same result for any number of jobs.
    with one_blas_thread():
        full = FullFit.of(problem, path)
        fits = Fits(full.grid, full.path_fit(), full.complexity)
        if not splits.leave_one_out:
            folds = map_threads(
                lambda i: full.refit(Training.of(problem, path, i)), range(len(splits)), problem.jobs
            )
            return replace(fits, folds=folds)
        if problem.approximate:
            scores = _approximately_left_out(problem, full, fits.full)
            solved = np.asarray(np.isfinite(scores).all(axis=(0, 2)))
            return replace(fits, left_out=scores, left_out_converged=solved)
        each = map_threads(partial(_left_out, problem, path, full), range(len(splits)), problem.jobs)
    scores, converged = (np.array(part) for part in zip(*each, strict=True))
    return replace(fits, left_out=scores, left_out_converged=np.asarray(converged.all(axis=0)))


def _scores(problem: Problem, fit: PathFit, split: int, rows: Ints | slice) -> Floats:
    """(rows, strengths, outputs)"""
    flat = terms_of(problem, split, rows).T @ fit.coef.reshape(fit.intercept.size, -1).T
    return np.asarray(flat.reshape(-1, *fit.intercept.shape) + fit.intercept)


def _left_out(problem: Problem, path: Path, full: FullFit, row: int) -> tuple[Floats, Bools]:
    split, rows = int(problem.splits.block[row]), full.training.rows
    place = np.flatnonzero(rows == row)
    # A scale that is learned without the row changes the penalty, and so the fit, whatever the row's margin.
    if path.standardize or problem.term_map is not None or not len(place) or len(rows) == 1:
        fit = full.refit(Training.of(problem, path, split))
    else:
        fit = full.refit_without(int(place[0]))
    return _scores(problem, fit, split, np.array([row]))[0], fit.converged


def _approximately_left_out(problem: Problem, full: FullFit, fit: PathFit) -> Floats:
    """The terms keep the scales of the full fit."""
    training = full.training
    if scipy.sparse.issparse(training.terms) and training.terms.shape[0] > MOST_TERMS:
        raise user_error(
            "svm-alo-too-wide",
            "Approximate leave-one-out for the SVM takes at most {most:,} sparse columns, and X has "
            "{columns:,}. Give a number of folds.",
            most=MOST_TERMS,
            columns=training.terms.shape[0],
        )
    scores = _scores(problem, fit, problem.splits.full, slice(None))
    for output, (positive, solutions) in enumerate(full.paths.items()):
        unit = training.hinge(positive)
        for place, solution in enumerate(solutions):
            if solution.dual.any():
                fall = own_influence(unit.times(full.grid[place]), solution)
                scores[training.rows, place, output] -= unit.sign * fall
    return scores
