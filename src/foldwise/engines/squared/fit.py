"""Fit a squared-loss path to every split."""

import numpy as np

from foldwise.engines.fits import Fits
from foldwise.engines.problem import Path, Problem
from foldwise.engines.squared.grids import default_strengths
from foldwise.engines.squared.leave_one_out import left_out_scores
from foldwise.engines.squared.refine import refine_least_squares
from foldwise.engines.squared.refit import fit_round, full_equations
from foldwise.engines.squared.sums import main_rounds


def fit_squared(problem: Problem, path: Path) -> Fits:
    """Fit a ridge, elastic net or bridge path to dense rows, from sums that later paths reuse."""
    if path.strengths is None:
        strengths = default_strengths(full_equations(problem, path), path)
    else:
        strengths = np.array(path.strengths, float)
    first, *others = main_rounds(problem)
    (full, *folds), complexity = fit_round(problem, first, path, strengths)
    for round_ in others:
        folds += fit_round(problem, round_, path, strengths)[0]
    if strengths[-1] == 0 and problem.term_map is None:
        refine_least_squares(problem, path, full)
    if problem.splits.leave_one_out:
        return Fits(strengths, full, complexity, (), *left_out_scores(problem, path, strengths, full))
    return Fits(strengths, full, complexity, folds)
