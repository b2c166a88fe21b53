"""Fit a path to every split, each on its own."""

from dataclasses import replace
from functools import partial

import numpy as np

from foldwise.core.arrays import Bools, Floats
from foldwise.core.threads import map_threads
from foldwise.engines.fits import Fits, PathFit
from foldwise.engines.problem import Path, Problem
from foldwise.engines.wide.design import design_of, terms_of
from foldwise.engines.wide.grids import default_strengths
from foldwise.engines.wide.solve import solve


def fit_wide(problem: Problem, path: Path) -> Fits:
    """Ridge, elastic net, bridge or logistic paths. Leave-one-out is always exact.

    `complexity` is the trace of the hat matrix over the non-zero terms. Where those are too many to
    factorise, it is an estimate that takes the terms to be uncorrelated.
    """
    splits, design = problem.splits, design_of(problem, path, problem.splits.full)
    strengths = path.strengths
    if strengths is None:
        strengths = default_strengths(design, path, problem.n_classes)
    path = replace(path, strengths=np.asarray(strengths, float))
    if splits.leave_one_out:
        fits = solve(design, path, problem.n_classes, measure=True)
        scores, converged = zip(
            *map_threads(partial(_left_out, problem, path), splits.block, problem.jobs), strict=True
        )
        return replace(fits, left_out=np.array(scores), left_out_converged=np.all(converged, axis=0))

    def fit(split: int) -> Fits:
        if split == splits.full:
            return solve(design, path, problem.n_classes, measure=True)
        return solve(design_of(problem, path, split), path, problem.n_classes)

    full, *folds = map_threads(fit, [splits.full, *range(len(splits))], problem.jobs)
    return replace(full, folds=[each.full for each in folds])


def _left_out(problem: Problem, path: Path, split: int) -> tuple[Floats, Bools]:
    """The (strengths, outputs) scores of the one row that the split leaves out."""
    fit: PathFit = solve(design_of(problem, path, split), path, problem.n_classes).full
    row = terms_of(problem, split, problem.splits.valid_rows(split)) @ np.ones(1)
    return fit.coef @ (row if fit.used is None else row[fit.used]) + fit.intercept, fit.converged
