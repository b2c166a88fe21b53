"""From a problem to its logistic fits."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.errors import FoldwiseError
from foldwise.core.threads import map_threads, one_blas_thread
from foldwise.engines.constant import block_totals
from foldwise.engines.fits import Fits, PathFit
from foldwise.engines.held_out import scorer
from foldwise.engines.newton.anchors import degrees_of_freedom
from foldwise.engines.newton.approximate import one_step_scores
from foldwise.engines.newton.design import Design
from foldwise.engines.newton.grid import SATURATED, default_strengths
from foldwise.engines.newton.passes import cuts
from foldwise.engines.newton.search import Outcome
from foldwise.engines.newton.stream import stream_full, stream_splits
from foldwise.engines.newton.walk import walk
from foldwise.engines.problem import Path, Problem
from foldwise.engines.squared.rounds import Round, plan_rounds

# The Hessians and factors of the splits that walk abreast take at most about this much.
ABREAST_BYTES = 2**30


def fit_logistic(problem: Problem, path: Path) -> Fits:
    # The products are too narrow for BLAS's own threads to pay; `problem.jobs` threads share the rows.
    with one_blas_thread():
        return _fit(problem, path)


def _fit(problem: Problem, path: Path) -> Fits:
    splits, ratio, streams = problem.splits, path.l1_ratio, problem.rows.whole is None
    if splits.leave_one_out and streams:
        raise FoldwiseError("Leave-one-out needs every row in memory. Use k folds, or raise --memory-limit.")
    first, *later = _rounds(problem, range(0 if splits.leave_one_out else len(splits))) or [_alone(problem)]
    design = _design(problem, first, path)
    strengths, enough = path.strengths, 0.0
    if strengths is None:
        strengths, enough = default_strengths(design, path), SATURATED * design.at_null.loss[-1]
    if streams:
        full = stream_full(design, strengths, ratio, enough)
        outcome = stream_splits(design, strengths[: len(full.loss)], ratio, full)
    else:
        outcome = walk(design, strengths, ratio, enough)
        full = Outcome(*(part[:, -1] for part in outcome))  # type: ignore[arg-type]
    strengths = strengths[: len(full.loss)]
    *folds, full_fit = _path_fits(design, outcome)
    complexity = degrees_of_freedom(design, full.coef, strengths, path)
    fits = Fits(strengths, full_fit, complexity, separable=bool(full.separable.any()))
    path = replace(path, strengths=strengths)
    if splits.leave_one_out:
        return _leave_one_out(problem, path, design, full, fits)
    return replace(fits, folds=[*folds, *chain.from_iterable(_branches(problem, path, design, full, later))])


def _leave_one_out(problem: Problem, path: Path, design: Design, full: Outcome, fits: Fits) -> Fits:
    batch, block = problem.rows.whole, problem.splits.block
    assert batch is not None
    if problem.approximate:
        scores, refit = one_step_scores(design, batch, full.coef, fits.strengths, path.l1_ratio)
        # No step leads to a fit that lacks a class.
        counted = np.ones(len(block), bool) if batch.weight is None else batch.weight > 0
        refit |= counted & (np.bincount(batch.y, counted)[batch.y] == 1)
    else:
        scores, refit = np.empty((len(block), *fits.full.intercept.shape)), np.ones(len(block), bool)
    rows, converged = np.flatnonzero(refit), np.ones(len(fits.strengths), bool)
    branches = _branches(problem, path, design, full, _rounds(problem, block[rows].tolist()))
    for row, fit in zip(rows, chain.from_iterable(branches), strict=True):
        scores[row] = scorer(problem, fit, block[row])(batch.X[row : row + 1])[0]
        converged &= fit.converged
    return replace(fits, left_out=scores, left_out_converged=converged)


def _branches(
    problem: Problem, path: Path, design: Design, full: Outcome, rounds: list[Round]
) -> Iterator[list[PathFit]]:
    """The fits of further rounds of splits, started from the full fit, which `design` has given."""
    strengths, streams = path.strengths, problem.rows.whole is None
    assert strengths is not None
    if not rounds:
        return
    gradient = None if streams else design.evaluate(full.coef, design.full(len(strengths))).gradient
    # A round's sums are used once, so none is kept.
    totals, alone = block_totals(problem), replace(problem, jobs=1)

    def fit(round_: Round) -> list[PathFit]:
        own = Design.of(
            replace(alone, shared={}), round_, _joined(totals, round_), path, design.passes.cutter.centre
        )
        if gradient is None:
            return _path_fits(own, stream_splits(own, strengths, path.l1_ratio, full))[:-1]
        guide = np.stack([full.coef, gradient], axis=1)
        return _path_fits(own, walk(own, strengths, path.l1_ratio, guide=guide))[:-1]

    jobs = 1 if streams else max(problem.jobs, 1)
    for some in cuts(range(len(rounds)), 4 * jobs):
        yield from map_threads(fit, rounds[some], jobs)


def _rounds(problem: Problem, wanted: Sequence[int]) -> list[Round]:
    """Cover the wanted splits; each round ends with the full fit."""
    n_columns, outputs = problem.rows.n_columns, problem.n_classes if problem.n_classes > 2 else 1
    most = max(ABREAST_BYTES // (16 * (outputs * (n_columns + 1)) ** 2), 2)
    groups = (wanted[some] for some in cuts(range(len(wanted)), most))
    rounds = chain.from_iterable(plan_rounds(problem.splits, group, n_columns) for group in groups)
    return [_with_full(problem, each.splits, each.joined, each.train) for each in rounds]


def _alone(problem: Problem) -> Round:
    return _with_full(problem, (), np.zeros(problem.splits.n_blocks, int), np.zeros((0, 1)))


def _with_full(problem: Problem, splits: tuple[int, ...], joined: Ints | None, train: Floats) -> Round:
    train = np.vstack([train, np.ones(train.shape[1])])
    return Round((*splits, problem.splits.full), joined, train, np.zeros_like(train))


def _joined(totals: Floats, round_: Round) -> Floats:
    if round_.joined is None:
        return totals
    return np.column_stack([np.bincount(round_.joined, column) for column in totals.T])


def _design(problem: Problem, round_: Round, path: Path) -> Design:
    return Design.of(problem, round_, _joined(block_totals(problem), round_), path)


def _path_fits(design: Design, outcome: Outcome) -> list[PathFit]:
    return design.path_fits(outcome.coef.swapaxes(0, 1), outcome.converged.T)
