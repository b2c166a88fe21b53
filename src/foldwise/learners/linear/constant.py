"""The baseline: the best constant, fitted to each split like any other model."""

from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.learners.linear.fits import Fits, PathFit
from foldwise.learners.linear.problem import Batch, Problem
from foldwise.objectives.losses import Loss
from foldwise.objectives.response import Response

# Rows are summed in pieces of about this many numbers, since each row has a sum for every class.
PIECE_SIZE = 2_000_000


def batch_totals(n_blocks: int, loss: Loss, batch: Batch) -> Floats:
    """(blocks, 1 + sums) each block's weight, and then its totals of the loss's `constant_sums`."""
    step = PIECE_SIZE // loss.outputs
    pieces = (slice(start, start + step) for start in range(0, max(len(batch.y), 1), step))
    return reduce(add, (_totals(n_blocks, loss, batch.response.take(at), batch.block[at]) for at in pieces))


def known_totals(loss: Loss, totals: Floats) -> dict[Any, Floats]:
    """An entry for `Problem.shared`, from a caller who has added up `batch_totals` in a pass of its own."""
    return {("block_totals", loss): totals}


def block_totals(problem: Problem, loss: Loss | None = None) -> Floats:
    """(blocks, sums) the totals of `constant_sums`, for the problem's own loss unless another is given."""
    return _cached_totals(problem, loss or problem.loss)[:, 1:]


def block_weights(problem: Problem) -> Floats:
    return _cached_totals(problem, problem.loss)[:, 0]


def split_weights(problem: Problem) -> Floats:
    """(splits,) the weight of each split's held-out rows."""
    weight, valid = block_weights(problem), problem.splits.valid
    return np.asarray(weight if valid is None else valid @ weight)


def fit_constant(problem: Problem) -> Fits:
    splits = problem.splits
    with np.errstate(divide="ignore", invalid="ignore"):  # Training rows that weigh nothing have no constant.
        constants = problem.loss.best_constant(splits.over_training(block_totals(problem)))

    def fit(split: int) -> PathFit:
        no_coef = np.zeros((1, constants.shape[1], 0))
        return PathFit(no_coef, constants[split][None], np.ones(1, bool), used=np.zeros(0, int))

    if splits.leave_one_out:
        return Fits(np.zeros(1), fit(-1), np.zeros(1), left_out=constants[splits.block][:, None])
    return Fits(np.zeros(1), fit(-1), np.zeros(1), [fit(split) for split in range(len(splits))])


def _cached_totals(problem: Problem, loss: Loss) -> Floats:
    key = ("block_totals", loss)
    if key not in problem.shared:
        problem.shared[key] = problem.rows.reduce(partial(batch_totals, problem.splits.n_blocks, loss), add)
    return np.asarray(problem.shared[key])


def _totals(n_blocks: int, loss: Loss, response: Response, block: Ints) -> Floats:
    columns = (response.weights, *loss.constant_sums(response).T)
    return np.column_stack([np.bincount(block, column, n_blocks) for column in columns])
