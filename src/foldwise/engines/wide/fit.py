"""Fit a path to every split, each on its own."""

import threading
from dataclasses import replace

import numpy as np

from foldwise.core.arrays import Bools, Floats
from foldwise.core.threads import map_threads
from foldwise.engines.fits import Fits
from foldwise.engines.problem import Path, Problem
from foldwise.engines.split_terms import Design, design_of, terms_of
from foldwise.engines.wide.grids import default_strengths
from foldwise.engines.wide.solve import solve
from foldwise.solvers.columns.ridge import left_out_residuals


def fit_wide(problem: Problem, path: Path) -> Fits:
    """Ridge, elastic net, bridge or logistic paths. Leave-one-out is always exact.

    `complexity` is the trace of the hat matrix over the non-zero terms. Where those are too many to
    factorise, it is an estimate that takes the terms to be uncorrelated.
    """
    splits, rooms = problem.splits, threading.local()
    design = design_of(problem, path, splits.full)
    strengths = path.strengths
    if strengths is None:
        strengths = default_strengths(design, path)
    path = replace(path, strengths=np.asarray(strengths, float))

    def fit(split: int) -> Fits:
        if split == splits.full:
            return solve(design, path, problem.n_classes, measure=True)
        if not hasattr(rooms, "mine"):
            rooms.mine = np.empty(design.terms.size) if isinstance(design.terms, np.ndarray) else None
        return solve(design_of(problem, path, split, rooms.mine), path, problem.n_classes)

    def left_out(split: int) -> tuple[Floats, Bools]:
        without = fit(split).full
        row = terms_of(problem, split, splits.valid_rows(split)) @ np.ones(1)
        scores = without.coef @ (row if without.used is None else row[without.used]) + without.intercept
        return scores, without.converged

    if splits.leave_one_out:
        if (shortcut := _ridge_left_out(problem, path, design)) is not None:
            return replace(fit(splits.full), left_out=shortcut)
        scores, converged = zip(*map_threads(left_out, splits.block, problem.jobs), strict=True)
        return replace(
            fit(splits.full), left_out=np.array(scores), left_out_converged=np.all(converged, axis=0)
        )
    full, *folds = map_threads(fit, [splits.full, *range(len(splits))], problem.jobs)
    return replace(full, folds=[each.full for each in folds])


def _ridge_left_out(problem: Problem, path: Path, design: Design) -> Floats | None:
    """Every left-out score from the one fit, where leaving out a row changes neither terms nor penalty."""
    if (
        path.model != "ridge"
        or path.standardize
        or problem.term_map is not None
        or not isinstance(design.terms, np.ndarray)
        or len(design.loss.y) < len(problem.splits)
    ):
        return None
    assert path.strengths is not None
    loss, alphas = design.loss, path.strengths / design.total
    residuals = left_out_residuals(design.terms, loss.y, loss.share, alphas, path.fit_intercept)
    return None if residuals is None else (design.y_offset + loss.y[:, None] - residuals)[:, :, None]
