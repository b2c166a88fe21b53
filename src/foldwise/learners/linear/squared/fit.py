"""Fit a squared-loss path to every split, and score it from moments without reading the rows again.

Leave-one-out is exact: each row's score comes from the fit, scaler and term map that never saw it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints, Matrix
from foldwise.core.threads import map_threads
from foldwise.learners.linear.grids import default_strengths
from foldwise.learners.linear.problem import Batch, Fits, Path, PathFit, Problem
from foldwise.learners.linear.squared.moments import Moments
from foldwise.learners.linear.squared.normal_equations import (
    CONDITION_LIMIT,
    TermMoments,
    inverse_or_zero,
    scaled_multiples,
)
from foldwise.learners.linear.squared.refine import refine_least_squares
from foldwise.learners.linear.squared.ridge import Reduced
from foldwise.learners.linear.squared.solve import (
    equations_of,
    factor_full,
    fit_round,
    full_equations,
    solve,
)
from foldwise.learners.linear.squared.sums import (
    all_kept,
    main_rounds,
    plan_rounds,
    reduce_dense,
    round_moments,
    stacks,
    term_maps,
)
from foldwise.metrics.definitions import ratio

# A row is subtracted from the total only if it leaves this share of every column's sum of squares.
SMALLEST_REST = 0.1
# The hat-matrix identity divides by one minus the leverage.
HIGHEST_LEVERAGE = 0.999

# Scores (rows, strengths), and which rows they can be trusted for, from [X, y], weights and split numbers.
Shortcut = Callable[[Floats, Floats, Ints], tuple[Floats, Bools]]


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


def squared_errors(problem: Problem, fits: Fits) -> tuple[Floats, Floats] | None:
    """Held-out MSE (strengths, splits) and the full fit's training MSE (strengths,), both weighted.

    None under leave-one-out, and where rows in memory should be scored one by one: because their moments
    were too many to keep, or the fit is too nearly perfect for moments. Streamed rows then use rooted
    moments. A split with no weight gives NaN.
    """
    if problem.splits.leave_one_out or (problem.rows.whole is not None and not all_kept(problem)):
        return None
    by_split, errors = [*fits.folds, fits.full], []
    for round_ in main_rounds(problem):
        scored = np.where((np.array(round_.splits) == problem.splits.full)[:, None], 1.0, round_.valid)
        blocks = round_moments(problem, round_)
        for stack in stacks(len(round_.splits), problem.rows.n_columns):
            splits = round_.splits[stack]
            coef = np.array([by_split[split].coef[:, 0] for split in splits])
            intercept = np.array([by_split[split].intercept[:, 0] for split in splits])
            if (maps := term_maps(problem.term_map, splits)) is not None:
                coef = np.array([(term_map @ each.T).T for term_map, each in zip(maps, coef, strict=True)])
            while (error := _errors(blocks, scored[stack], coef, intercept)) is None:
                if problem.rows.whole is not None:
                    return None
                blocks = round_moments(problem, round_, rooted=True)
            errors.append(error)
    stacked = np.concatenate(errors)
    return stacked[1:].T, stacked[0]


def _errors(blocks: Moments, scored: Floats, coef: Floats, intercept: Floats) -> Floats | None:
    """(sets, strengths) from coefficients (sets, strengths, columns); None if too many digits cancel."""
    used = np.flatnonzero(scored.any(axis=0))
    if len(used) == 1:
        blocks, scored = blocks.take(slice(used[0], used[0] + 1)), scored[:, used]
    rows = blocks.pooled(scored)
    mix = np.concatenate([coef, np.full((*intercept.shape, 1), -1.0)], axis=2)
    bias = ((mix @ rows.centre[:, :, None])[:, :, 0] + intercept) + (mix @ rows.shift[:, :, None])[:, :, 0]
    half = mix @ (rows.spread.mT if rows.rooted else rows.spread)
    total = np.vecdot(half, half if rows.rooted else mix) + rows.weight[:, None] * bias**2
    if not rows.rooted:
        uncancelled = (np.square(mix) @ rows.spread.diagonal(0, 1, 2)[:, :, None])[:, :, 0]
        if (uncancelled > CONDITION_LIMIT * total).any():
            return None
    return ratio(total, rows.weight[:, None])


@dataclass(frozen=True)
class _Scored:
    """Some rows' scores, and for each row that needs a refit: its split, position and columns."""

    scores: list[Floats]
    refits: list[tuple[int, int, Floats]]

    def followed_by(self, later: "_Scored") -> "_Scored":
        return _Scored(self.scores + later.scores, self.refits + later.refits)


def left_out_scores(problem: Problem, path: Path, strengths: Floats, full: PathFit) -> tuple[Floats, Bools]:
    """Scores (rows, strengths, 1), and whether every fit at each strength met its certificate."""
    summarise = partial(_score_batch, _shortcut(problem, path, strengths, full), problem.jobs)
    scored = reduce_dense(problem, summarise, _Scored.followed_by)
    scores, converged = np.concatenate(scored.scores), np.ones(len(strengths), bool)
    rows = {split: (position, columns) for split, position, columns in scored.refits}
    for round_ in plan_rounds(problem.splits, list(rows), problem.rows.n_columns):
        for split, fit in zip(round_.splits, fit_round(problem, round_, path, strengths)[0], strict=True):
            position, columns = rows[split]
            terms = columns if problem.term_map is None else columns @ problem.term_map(split)
            scores[position] = fit.coef[:, 0] @ terms + fit.intercept[:, 0]
            converged &= fit.converged
    return scores[:, :, None], converged


def _shortcut(problem: Problem, path: Path, strengths: Floats, full: PathFit) -> Shortcut:
    total = round_moments(problem, main_rounds(problem)[0])
    # A penalty beside the mean loss follows the number of rows, and a standardised one follows their spread.
    is_plain_ridge = path.penalty.is_ridge and path.penalty.weights is None
    fixed_penalty = is_plain_ridge and path.strength.beside_sum and not path.standardize
    if problem.term_map is None and (fixed_penalty or not strengths.any()):
        equations, live, factored = factor_full(problem, path)
        if factored is not None:
            values = factored.svd[1][:, None]
            kept = values**2 / (values**2 + scaled_multiples(equations, path, strengths))
            inverse_norm = equations.inverse_norm[0, live]
            return _HatIdentity(
                total, path.fit_intercept, live, inverse_norm, factored, kept, full.coef[:, 0]
            )
    return partial(_subtract_each, total, problem.term_map, path, strengths)


def _score_batch(shortcut: Shortcut, jobs: int, batch: Batch) -> _Scored:
    def score(stack: slice) -> _Scored:
        rows, splits = np.column_stack([batch.X[stack], batch.y[stack]]), batch.block[stack]
        scores, trusted = shortcut(rows, batch.response.take(stack).weights, splits)
        doubtful = np.flatnonzero(~trusted).tolist()
        return _Scored(
            [scores], [(int(splits[i]), batch.start + stack.start + i, rows[i, :-1]) for i in doubtful]
        )

    # The identity holds a vector for each row, where a subtraction holds a matrix.
    pieces = stacks(len(batch.y), 10 if isinstance(shortcut, _HatIdentity) else batch.X.shape[1])
    return reduce(_Scored.followed_by, map_threads(score, pieces, min(jobs, len(pieces))), _Scored([], []))


@dataclass(frozen=True)
class _HatIdentity:
    """A left-out residual is the full fit's, over one minus the leverage, while the penalty stays put.

    kept: (rank, strengths) the share of each singular direction that the penalty leaves.
    coef: (strengths, columns) of the full fit.
    """

    total: Moments
    fit_intercept: bool
    live: Ints
    inverse_norm: Floats
    factored: Reduced
    kept: Floats
    coef: Floats

    def __call__(self, rows: Floats, weight: Floats, splits: Ints) -> tuple[Floats, Bools]:
        gaps = (rows - self.total.centre) - self.total.shift if self.fit_intercept else rows
        directions = self.factored.whitened(gaps[:, self.live] * self.inverse_norm) @ self.factored.svd[0]
        leverage = weight[:, None] * (directions**2 @ self.kept + self.fit_intercept / self.total.weight)
        residual = gaps[:, -1:] - gaps[:, :-1] @ self.coef.T
        scores = rows[:, -1:] - residual / (1 - np.minimum(leverage, HIGHEST_LEVERAGE))
        return scores, (leverage.max(axis=1) < HIGHEST_LEVERAGE) & _minor(self.total, rows, weight)[:, -1]


def _minor(total: Moments, rows: Floats, weight: Floats) -> Bools:
    """(rows, columns + 1) whether a row can be taken from a column's sums with few digits lost."""
    rest = (1 - weight / total.weight)[:, None]
    own = weight[:, None] * ((rows - total.centre) - total.shift) ** 2
    return np.asarray(
        (rest > SMALLEST_REST) & (own <= (1 - SMALLEST_REST) * rest * total.spread[0].diagonal())
    )


def _subtract_each(
    total: Moments, term_map: Callable[[int], Matrix] | None, path: Path, strengths: Floats,
    rows: Floats, weight: Floats, splits: Ints,
) -> tuple[Floats, Bools]:  # fmt: skip
    """Solve each row's own problem, whose moments are the total's less that row."""
    trusted = np.asarray(_minor(total, rows, weight).all(axis=1))
    scores = np.zeros((len(rows), len(strengths)))
    if trusted.any():
        maps, terms = term_maps(term_map, splits[trusted].tolist()), rows[trusted, :-1]
        if maps is not None:
            terms = np.array([columns @ each for columns, each in zip(terms, maps, strict=True)])
        without = TermMoments.of(total.without_each(rows[trusted], weight[trusted]), maps)
        solved = solve(equations_of(without, path), path, strengths)
        scores[trusted] = (solved.coef @ terms[:, :, None])[:, :, 0] + solved.intercept
        trusted[trusted.copy()] = solved.certified.all(axis=1)
    return scores, trusted
