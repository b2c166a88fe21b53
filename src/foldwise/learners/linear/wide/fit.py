"""Fit a path to every split, each on its own."""

import threading
from dataclasses import replace

import numpy as np

from foldwise.core.arrays import Bools, Floats
from foldwise.core.threads import map_threads
from foldwise.learners.linear.fits import Fits
from foldwise.learners.linear.problem import Path, Problem
from foldwise.learners.linear.split_terms import SplitTerms, terms_of
from foldwise.learners.linear.wide.ridge import left_out_residuals
from foldwise.learners.linear.wide.solve import default_grid, descent_of, solve
from foldwise.objectives.losses import Squared


def fit_wide(problem: Problem, path: Path) -> Fits:
    """A path of any smooth loss. Leave-one-out is always exact.

    `complexity` is the trace of the hat matrix over the non-zero terms. Where those are too many to
    factorise, it is an estimate that takes the terms to be uncorrelated.
    """
    splits, rooms = problem.splits, threading.local()
    whole = SplitTerms.of(problem, path, splits.full)
    strengths = default_grid(whole, path) if path.strengths is None else np.asarray(path.strengths, float)
    path = replace(path, strengths=strengths)

    def fit(split: int) -> Fits:
        if split == splits.full:
            return solve(whole, path, path.measures_complexity)
        if not hasattr(rooms, "mine"):
            rooms.mine = np.empty(whole.terms.size) if isinstance(whole.terms, np.ndarray) else None
        return solve(SplitTerms.of(problem, path, split, rooms.mine), path)

    def left_out(split: int) -> tuple[Floats, Bools]:
        without = fit(split).full
        row = terms_of(problem, split, splits.valid_rows(split)) @ np.ones(1)
        scores = without.coef @ (row if without.used is None else row[without.used]) + without.intercept
        return scores, without.converged

    if splits.leave_one_out:
        if (shortcut := _ridge_left_out(problem, path, whole)) is not None:
            return replace(fit(splits.full), left_out=shortcut)
        scores, converged = zip(*map_threads(left_out, splits.block, problem.jobs), strict=True)
        return replace(
            fit(splits.full), left_out=np.array(scores), left_out_converged=np.all(converged, axis=0)
        )
    full, *folds = map_threads(fit, [splits.full, *range(len(splits))], problem.jobs)
    return replace(full, folds=[each.full for each in folds])


def _ridge_left_out(problem: Problem, path: Path, whole: SplitTerms) -> Floats | None:
    """Every left-out score from the one fit, where leaving out a row changes neither terms nor penalty."""
    is_ridge = isinstance(path.loss, Squared) and path.penalty.is_ridge and path.penalty.weights is None
    is_fixed = path.strength.beside_sum and not path.standardize and problem.term_map is None
    is_dense = isinstance(whole.terms, np.ndarray)
    if not (is_ridge and is_fixed and is_dense) or len(whole.rows) < len(problem.splits):
        return None
    descent, level = descent_of(whole, path)
    y, alphas = descent.loss.response.y, path.strength.multiple(path.strengths, whole.total_weight)
    residuals = left_out_residuals(whole.terms, y, descent.loss.share, alphas, path.fit_intercept)
    return None if residuals is None else (level + y[:, None] - residuals)[:, :, None]
