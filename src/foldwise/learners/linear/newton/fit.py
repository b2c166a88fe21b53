"""From a problem to its fits under a smooth loss."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from foldwise.core.arrays import Bools, Floats
from foldwise.core.errors import user_error
from foldwise.core.threads import map_threads, one_blas_thread
from foldwise.learners.linear.grids import JUDGES, default_strengths
from foldwise.learners.linear.newton.complexity import degrees_of_freedom, one_step_scores
from foldwise.learners.linear.newton.descent import Solutions, Start
from foldwise.learners.linear.newton.many_classes import LARGEST_SET, has_many_classes
from foldwise.learners.linear.newton.passes import cuts
from foldwise.learners.linear.newton.training_sets import TrainingSets, is_infinite
from foldwise.learners.linear.newton.walk import stream_full, stream_splits, until_turned_up, walk
from foldwise.learners.linear.problem import Fits, Path, PathFit, Problem, block_totals
from foldwise.learners.linear.squared.sums import SharedPass, plan_rounds

# The Hessians and factors of the splits that are solved together take at most about this much.
ROUND_BYTES = 2**30
# For classes, a default grid ends once the training loss is this share of the null model's.
SATURATED = 1e-3


def fit_newton(problem: Problem, path: Path) -> Fits:
    # The products are too narrow for BLAS's own threads to pay; `problem.jobs` threads share the rows.
    with one_blas_thread():
        return _fit(problem, path)


def _fit(problem: Problem, path: Path) -> Fits:
    splits, streams = problem.splits, problem.rows.whole is None
    if splits.leave_one_out and streams:
        raise user_error(
            "newton-leave-one-out-streamed",
            "Leave-one-out needs every row in memory. Use k folds, or raise --memory-limit.",
        )
    wanted = range(0 if splits.leave_one_out else len(splits))
    first, *later = _rounds(problem, path, wanted) or [_alone(problem)]
    sets = TrainingSets.of(problem, first, path, block_totals(problem, path.loss))
    start, strengths, enough = Start.of(sets), path.strengths, -np.inf
    if strengths is None:
        strengths = _default_strengths(sets, start)
        enough = SATURATED * sets.at_null.loss[-1] if sets.has_classes else enough
    judges = min(len(first.splits) - 1, JUDGES) if path.ends_early else 0
    if streams:
        full = stream_full(sets, start, strengths, enough)
        solutions = stream_splits(sets, strengths[: len(full.loss)], full)
        solutions = until_turned_up(sets, solutions, judges) if judges else solutions
    else:
        solutions = walk(sets, start, strengths, enough, judges)
    full = solutions.at(slice(None), -1)
    strengths = strengths[: len(full.loss)]
    *folds, full_fit = sets.path_fits(solutions.coef, solutions.converged & ~start.unbounded)
    separable = bool(full.separable.any() or start.unbounded[-1])
    fits = Fits(strengths, full_fit, degrees_of_freedom(sets, full.coef, strengths), separable=separable)
    if splits.leave_one_out:
        return _leave_one_out(problem, sets, full, fits)
    return replace(fits, folds=[*folds, *_further_folds(problem, sets, strengths, full, later)])


def _default_strengths(sets: TrainingSets, start: Start) -> Floats:
    shape, scale = (sets.outputs, -1), sets.to_penalised[-1]
    variance = np.maximum(1 - sets.mean[-1] ** 2 * sets.path.fit_intercept, np.finfo(float).eps)
    curvature = np.outer(sets.null_curvatures[-1].diagonal(), variance / scale**2) * sets.free[-1].reshape(
        shape
    )
    gradient = start.evaluation.gradient[-1].reshape(shape) / scale
    weight = float(sets.moments.weight[-1])
    strengths = default_strengths(sets.path, gradient[:, :-1], curvature[:, :-1], weight)
    return np.asarray(sets.path.strength.stronger(strengths, sets.loss_unit[-1]))


def _leave_one_out(problem: Problem, sets: TrainingSets, full: Solutions, fits: Fits) -> Fits:
    batch, block = problem.rows.whole, problem.splits.block
    assert batch is not None
    if problem.approximate:
        scores, refit = one_step_scores(sets, batch, full.coef, fits.strengths)
        refit |= _is_last_of_its_kind(problem, sets.path)[block]
    else:
        scores, refit = np.empty((len(block), *fits.full.intercept.shape)), np.ones(len(block), bool)
    rows, converged = np.flatnonzero(refit), np.ones(len(fits.strengths), bool)
    rounds = _rounds(problem, sets.path, block[rows].tolist())
    for row, fit in zip(rows, _further_folds(problem, sets, fits.strengths, full, rounds), strict=True):
        scores[row] = fit.on_columns(problem, block[row])(batch.X[row : row + 1])[0]
        converged &= fit.converged
    return replace(fits, left_out=scores, left_out_converged=converged)


def _is_last_of_its_kind(problem: Problem, path: Path) -> Bools:
    """(blocks,) that hold the last of a class, or of the counts above 0. No Newton step removes those."""
    constants = path.loss.best_constant(problem.splits.over_training(block_totals(problem, path.loss)))
    infinite = is_infinite(path.loss, constants)
    return np.asarray((infinite[:-1] != infinite[-1]).any(axis=1))


def _further_folds(
    problem: Problem, first: TrainingSets, strengths: Floats, full: Solutions, rounds: list[SharedPass]
) -> Iterator[PathFit]:
    """The fits of further rounds of splits, started from the full fit, which the first round has given."""
    if not rounds:
        return
    totals, guide = block_totals(problem, first.path.loss), None
    if problem.rows.whole is not None:
        guide = np.stack([full.coef, first.evaluate(full.coef, first.full(len(strengths))).gradient], axis=1)

    def fit(round_: SharedPass) -> list[PathFit]:
        # A round's moments are used once, so none is kept.
        alone = replace(problem, jobs=1)
        sets = TrainingSets.of(alone, round_, first.path, totals, first.passes.cutter.centre)
        start = Start.of(sets)
        found = (
            stream_splits(sets, strengths, full)
            if guide is None
            else walk(sets, start, strengths, guide=guide)
        )
        return sets.path_fits(found.coef, found.converged & ~start.unbounded)[:-1]

    jobs = 1 if guide is None else max(problem.jobs, 1)
    for some in cuts(range(len(rounds)), 4 * jobs):
        yield from chain.from_iterable(map_threads(fit, rounds[some], jobs))


def _rounds(problem: Problem, path: Path, wanted: Sequence[int]) -> list[SharedPass]:
    """Cover the wanted splits; each round ends with the full fit."""
    n_columns = problem.rows.n_columns
    cells = (path.loss.outputs * (n_columns + 1)) ** 2
    if problem.rows.whole is not None and has_many_classes(path, n_columns + 1):
        cells = max(cells // path.loss.outputs, min(cells, 2 * LARGEST_SET**2) * path.penalty.is_sparse)
    most = max(ROUND_BYTES // (16 * cells), 2)
    groups = (wanted[some] for some in cuts(range(len(wanted)), most))
    rounds = chain.from_iterable(plan_rounds(problem.splits, group, n_columns) for group in groups)
    return [_with_full(problem, each) for each in rounds]


def _alone(problem: Problem) -> SharedPass:
    return _with_full(problem, SharedPass((), np.zeros(problem.splits.n_blocks, int), *np.zeros((2, 0, 1))))


def _with_full(problem: Problem, round_: SharedPass) -> SharedPass:
    every = np.ones(round_.train.shape[1])
    train, valid = np.vstack([round_.train, every]), np.vstack([round_.valid, 0 * every])
    return SharedPass((*round_.splits, problem.splits.full), round_.joined, train, valid)
