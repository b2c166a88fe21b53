"""Fit a path of any smooth loss to every split, each on its own."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.threads import map_threads
from foldwise.learners.linear.grids import JUDGES, default_strengths, has_turned_up
from foldwise.learners.linear.problem import Fits, Path, PathFit, Problem
from foldwise.learners.linear.split_terms import SplitTerms, terms_of
from foldwise.learners.linear.wide.descent import ColumnSolver
from foldwise.learners.linear.wide.methods import Segment, joined, solve_path
from foldwise.learners.linear.wide.objective import MeanLoss, ScaledPenalty
from foldwise.learners.linear.wide.ridge import left_out_residuals
from foldwise.objectives.losses import ABSENT_CLASS_SCORE, ClassLoss, Squared
from foldwise.objectives.response import Response


def fit_wide(problem: Problem, path: Path) -> Fits:
    """A path of any smooth loss. Leave-one-out is always exact.

    `complexity` is the trace of the hat matrix over the non-zero terms. Where those are too many to
    factorise, it is an estimate that takes the terms to be uncorrelated.
    """
    splits, rooms = problem.splits, threading.local()
    whole = SplitTerms.of(problem, path, splits.full)
    strengths = default_grid(whole, path) if path.strengths is None else np.asarray(path.strengths, float)
    ends_early = path.ends_early and len(splits) > 0 and not splits.leave_one_out
    path = replace(path, strengths=strengths)
    judges = _until_turned_up(problem, path) if ends_early else []
    if judges:
        path = replace(path, strengths=strengths[: len(judges[0])])

    def fit(split: int) -> Fits:
        if split == splits.full:
            return _fits(path, whole, list(_stretches(whole, path, path.measures_complexity)))
        if split < len(judges):
            return _fits(path, whole, judges[split])
        if not hasattr(rooms, "mine"):
            rooms.mine = np.empty(whole.terms.size) if isinstance(whole.terms, np.ndarray) else None
        return _fits(path, whole, list(_stretches(SplitTerms.of(problem, path, split, rooms.mine), path)))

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


def _until_turned_up(problem: Problem, path: Path) -> list[list[Segment]]:
    """The first few splits go down the path side by side, until their held-out losses have turned up."""
    assert path.strengths is not None
    walks = [_scored(problem, path, split) for split in range(min(len(problem.splits), JUDGES))]
    segments, losses = [], []
    for _ in path.strengths:
        solved, held_out = zip(*map_threads(next, walks, problem.jobs), strict=True)
        segments.append(solved)
        losses.append(held_out)
        if has_turned_up(np.array(losses)):
            break
    return [list(of_split) for of_split in zip(*segments, strict=True)]


def _scored(problem: Problem, path: Path, split: int) -> Iterator[tuple[Segment, float]]:
    """The split's fit at each strength, and the total of its held-out losses."""
    assert problem.rows.whole is not None
    rows = problem.splits.valid_rows(split)
    response, by_row = problem.rows.whole.response.take(rows), terms_of(problem, split, rows).T
    for segment in _stretches(SplitTerms.of(problem, path, split), path):
        scores = response.with_offset(by_row[:, segment.columns] @ segment.coef[0].T + segment.intercept)
        yield segment, float(response.weights @ path.loss.value(response.y, scores))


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


def default_grid(split: SplitTerms, path: Path) -> Floats:
    descent = descent_of(split, path)[0]
    response, start = descent.loss.response, descent.start(_unit_penalty(split, path))
    by_row = path.loss.curvature(response.y, response.with_offset(descent.constant().scores))
    by_output = descent.loss.share @ by_row
    # The loss is measured in units of its curvature, so that y's units cannot pass for a lack of signal.
    unit = by_output.max() or 1.0
    gradient, curvature = (split.terms @ start.loss.gradient).T, np.outer(by_output, descent.squares)
    strengths = default_strengths(path, gradient / unit, curvature / unit, split.total_weight)
    return np.asarray(path.strength.stronger(strengths, unit))


def descent_of(split: SplitTerms, path: Path) -> tuple[ColumnSolver, float]:
    """The solver's problem, and the level that was taken from y, which only the squared loss allows."""
    response, level = split.response, 0.0
    if isinstance(path.loss, Squared):
        y = response.y if response.offset is None else response.y - response.offset
        if path.fit_intercept:
            y, first = y - y[0], y[0]  # first, so that a constant y leaves exact zeros
            mean = response.weights @ y / split.total_weight
            y, level = y - mean, float(first + mean)
        response = Response(y, response.weight)
    return ColumnSolver(split.terms, MeanLoss(path.loss, response), path.fit_intercept), level


def _stretches(split: SplitTerms, path: Path, measure: bool = False) -> Iterator[Segment]:
    """The fit to the split's rows, in the terms' own units. `complexity` counts only if `measure` asks."""
    assert path.strengths is not None
    unit, multiples = _unit_penalty(split, path), path.strength.multiple(path.strengths, split.total_weight)
    penalties = [unit.times(multiple) for multiple in multiples.tolist()]
    descent, level = descent_of(split, path)
    if isinstance(path.loss, ClassLoss) and len(np.unique(split.response.y)) < path.loss.n_classes:
        solved = _with_absent_classes(descent, path.loss, penalties, measure)
    else:
        solved = solve_path(descent, penalties, measure)
    for each in solved:
        fit = split.in_own_units(each.coef, each.intercept + level, each.converged, each.used)
        yield replace(each, coef=fit.coef, intercept=fit.intercept)


def _fits(path: Path, whole: SplitTerms, segments: Sequence[Segment]) -> Fits:
    """One split's path, as `full`."""
    assert path.strengths is not None
    solved = joined(segments, whole.terms.shape[0])
    fit = PathFit(solved.coef, solved.intercept, solved.converged, solved.used)
    return Fits(path.strengths, fit, solved.complexity, separable=solved.separable)


def _unit_penalty(split: SplitTerms, path: Path) -> ScaledPenalty:
    penalty = path.penalty
    weights = np.tile(penalty.term_weights(split.terms.shape[0])[:, None], path.loss.outputs)
    if penalty.q == 2:
        return ScaledPenalty(float(penalty.l1_ratio), 1.0 - penalty.l1_ratio, 1.0, weights)
    return ScaledPenalty(0.5, 0.0, float(penalty.q), weights)


def _with_absent_classes(
    descent: ColumnSolver, loss: ClassLoss, penalties: list[ScaledPenalty], measure: bool
) -> Iterator[Segment]:
    """Fit the classes that the rows have, and give the others no probability."""
    response = descent.loss.response
    present, y = np.unique(response.y, return_inverse=True)
    if len(present) == 1:
        solved = (
            Segment.of_one(np.zeros((1, 0)), np.zeros(1), True, 0.0, np.zeros(0, int)) for _ in penalties
        )
        return (_among_all_classes(each, present, loss.n_classes) for each in solved)
    fewer = MeanLoss(replace(loss, n_classes=len(present)), replace(response, y=y))
    # Two classes of a multinomial take half of the log-odds each, which halves the ridge penalty.
    weights, share = penalties[0].weights[:, : fewer.loss.outputs], 0.5 if len(present) == 2 else 1.0
    penalties = [replace(each, ridge=each.ridge * share, weights=weights) for each in penalties]
    of_fewer = solve_path(ColumnSolver(descent.terms, fewer, descent.centre), penalties, measure)
    return (_among_all_classes(each, present, loss.n_classes) for each in of_fewer)


def _among_all_classes(solved: Segment, present: Ints, n_classes: int) -> Segment:
    coef, intercept = solved.coef, solved.intercept
    if n_classes == 2:
        return replace(solved, intercept=intercept + ABSENT_CLASS_SCORE * (1 if present[0] == 0 else -1))
    if len(present) == 2:
        coef, intercept = np.hstack([-coef, coef]) / 2, np.hstack([-intercept, intercept]) / 2
    all_coef = np.zeros((len(coef), n_classes, coef.shape[2]))
    all_intercepts = np.full((len(coef), n_classes), ABSENT_CLASS_SCORE)
    all_coef[:, present], all_intercepts[:, present] = coef, intercept
    return replace(solved, coef=all_coef, intercept=all_intercepts)
