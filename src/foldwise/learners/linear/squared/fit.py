"""Fit a squared-loss path to every split."""

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.learners.linear.fits import Fits
from foldwise.learners.linear.grids import default_strengths
from foldwise.learners.linear.problem import Path, Problem
from foldwise.learners.linear.squared.leave_one_out import left_out_scores
from foldwise.learners.linear.squared.normal_equations import inverse_or_zero
from foldwise.learners.linear.squared.refine import refine_least_squares
from foldwise.learners.linear.squared.refit import fit_round, full_equations
from foldwise.learners.linear.squared.sums import main_rounds


def fit_squared(problem: Problem, path: Path) -> Fits:
    """Fit a ridge, elastic net or bridge path from sums that later paths reuse."""
    strengths = _default_grid(problem, path) if path.strengths is None else np.array(path.strengths, float)
    first, *others = main_rounds(problem)
    (full, *folds), complexity = fit_round(problem, first, path, strengths)
    for round_ in others:
        folds += fit_round(problem, round_, path, strengths)[0]
    if strengths[-1] == 0 and problem.term_map is None:
        refine_least_squares(problem, path, full)
    if problem.splits.leave_one_out:
        return Fits(strengths, full, complexity, (), *left_out_scores(problem, path, strengths, full))
    return Fits(strengths, full, complexity, folds)


def _default_grid(problem: Problem, path: Path) -> Floats:
    full = full_equations(problem, path)
    plain = full if full.forced is None else full_equations(problem, path.weighted(None))
    correlation = full.gram[0, -1, :-1]
    if np.abs(correlation).max(initial=0.0) < 1e-12:  # nothing to fit, so any grid serves
        correlation = np.ones_like(correlation)
    gradient = correlation * full.total / full.weight * inverse_or_zero(full.to_penalised[0])
    curvature = plain.total / plain.weight * inverse_or_zero(plain.to_penalised[0]) ** 2
    return default_strengths(path, gradient, curvature, full.weight[0])
