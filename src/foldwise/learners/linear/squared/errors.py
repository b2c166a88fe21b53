"""Mean squared errors from the blocks' moments, without reading the rows again."""

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.learners.linear.fits import Fits
from foldwise.learners.linear.problem import Problem
from foldwise.learners.linear.squared.moments import Moments
from foldwise.learners.linear.squared.normal_equations import CONDITION_LIMIT
from foldwise.learners.linear.squared.sums import all_kept, main_rounds, round_moments, stacks, term_maps
from foldwise.metrics.definitions import ratio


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
