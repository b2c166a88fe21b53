"""The baseline: the best constant, fitted to each split like any other model."""

from functools import partial
from operator import add

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.engines.fits import ABSENT_CLASS_SCORE, Fits, PathFit
from foldwise.engines.problem import Batch, Problem


def block_totals(problem: Problem) -> Floats:
    """(blocks, classes) the weight of each class; for regression (blocks, 2), the weight and the sum of y."""
    if "block_totals" not in problem.shared:
        summarise = partial(batch_totals, problem.splits.n_blocks, problem.n_classes)
        problem.shared["block_totals"] = problem.rows.reduce(summarise, add)
    return np.asarray(problem.shared["block_totals"])


def split_weights(problem: Problem) -> Floats:
    """(splits,) the weight of each split's held-out rows."""
    totals, valid = block_totals(problem), problem.splits.valid
    weight = totals.sum(axis=1) if problem.n_classes else totals[:, 0]
    return np.asarray(weight if valid is None else valid @ weight)


def fit_constant(problem: Problem) -> Fits:
    splits = problem.splits
    constants = _constants(splits.over_training(block_totals(problem)), problem.n_classes)

    def fit(split: int) -> PathFit:
        no_coef = np.zeros((1, constants.shape[1], 0))
        return PathFit(no_coef, constants[split][None], np.ones(1, bool), used=np.zeros(0, int))

    if splits.leave_one_out:
        return Fits(np.zeros(1), fit(-1), np.zeros(1), left_out=constants[splits.block][:, None])
    return Fits(np.zeros(1), fit(-1), np.zeros(1), [fit(split) for split in range(len(splits))])


def batch_totals(n_blocks: int, n_classes: int, batch: Batch) -> Floats:
    weight = np.ones(len(batch.y)) if batch.weight is None else batch.weight
    if not n_classes:
        return np.column_stack(
            [np.bincount(batch.block, part, n_blocks) for part in (weight, weight * batch.y)]
        )
    cells = batch.block.astype(np.int64) * n_classes + batch.y
    return np.bincount(cells, weight, n_blocks * n_classes).reshape(n_blocks, n_classes).astype(float)


def _constants(totals: Floats, n_classes: int) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        if not n_classes:
            return totals[:, 1:] / totals[:, :1]
        logits = np.maximum(np.log(totals / totals.sum(axis=1, keepdims=True)), ABSENT_CLASS_SCORE)
    return np.asarray(logits[:, 1:] - logits[:, :1] if n_classes == 2 else logits)
