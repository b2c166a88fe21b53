"""Fit every split, or leave out each row, exactly or approximately."""

from dataclasses import replace
from functools import partial

import numpy as np
import scipy.sparse

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.errors import FoldwiseError
from foldwise.core.messages import Message
from foldwise.core.threads import map_threads, one_blas_thread
from foldwise.learners.linear.fits import Fits, PathFit
from foldwise.learners.linear.problem import Path, Problem
from foldwise.learners.linear.split_terms import terms_of
from foldwise.learners.svm.full import FullFit
from foldwise.learners.svm.influence import own_influence
from foldwise.learners.svm.path import MOST_TERMS
from foldwise.learners.svm.training import Training


def fit_svm(problem: Problem, path: Path) -> Fits:
    """`complexity` is the rank of the rows on the margin, summed over the outputs."""
    if problem.rows.whole is None:
        raise FoldwiseError(
            Message(
                "svm-needs-memory",
                "The SVM needs all its rows in memory. Raise --memory-limit, or leave out svm.",
            )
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
        raise FoldwiseError(
            Message(
                "svm-alo-too-wide",
                "Approximate leave-one-out for the SVM takes at most {most:,} sparse columns, and X has "
                "{columns:,}. Give a number of folds.",
                most=MOST_TERMS,
                columns=training.terms.shape[0],
            )
        )
    scores = _scores(problem, fit, problem.splits.full, slice(None))
    for output, (positive, solutions) in enumerate(full.paths.items()):
        unit = training.hinge(positive)
        for place, solution in enumerate(solutions):
            if solution.dual.any():
                fall = own_influence(unit.times(full.grid[place]), solution)
                scores[training.rows, place, output] -= unit.sign * fall
    return scores
