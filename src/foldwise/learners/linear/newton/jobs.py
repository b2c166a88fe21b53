"""What a pass can sum: losses, gradients and Hessians of many models at once.

`coef` is (models, outputs, columns + 1), and `counts` (models, blocks) says how much each block counts.
"""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from math import prod

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.learners.linear.newton.log_loss import class_probabilities, count_pairs
from foldwise.learners.linear.newton.passes import CACHED_CELLS, CentredRows, Job, cuts

# Where the models use less than this share of the columns, copying those out is quicker than reading all.
FEW_COLUMNS = 1 / 3


def gradients(coef: Floats, counts: Floats) -> Job:
    """(models, 2 + outputs x (columns + 1)): the loss, the weight of the mistakes, and the gradient."""
    used = np.flatnonzero(coef.any(axis=(0, 1)))
    columns = used if len(used) < FEW_COLUMNS * coef.shape[2] else slice(None)
    add = partial(_add_gradients, np.ascontiguousarray(coef[:, :, columns]), columns, counts)
    return Job(add, (len(coef), 2 + coef[0].size), 2 * coef.size)


def curvatures(coef: Floats, counts: Floats) -> Job:
    """(models, 1) for a loss with one output."""
    return Job(partial(_add_curvatures, coef, counts), (len(coef), 1), coef.size)


def hessians(coef: Floats, counts: Floats, by_class: bool) -> Job:
    """(models, parts, columns + 1, columns + 1), with the parts of `RowLosses.curvatures`."""
    shape = _hessian_shape(coef, by_class)
    return Job(partial(_add_hessians, coef, counts, by_class), shape, prod(shape))


def block_gradients(coef: Floats, n_blocks: int) -> Job:
    """(blocks, *coef.shape)."""
    return Job(partial(_add_block_gradients, coef), (n_blocks, *coef.shape), 2 * coef.size, by_block=True)


def block_hessians(coef: Floats, n_blocks: int, by_class: bool = False) -> Job:
    """As `hessians`, with a first axis of blocks."""
    shape = _hessian_shape(coef, by_class)
    return Job(partial(_add_block_hessians, coef, by_class), (n_blocks, *shape), prod(shape), by_block=True)


def working_set_sums(coef: Floats, terms: Floats, classes: Ints, chosen: Ints, counts: Floats) -> Job:
    """What one model's Hessian over some coefficients is made of, for each row of `counts`.

    terms: (terms, columns + 1). Coefficient a is that of the term chosen[a] in the class classes[a]. With x
    for a term's value and p for a class's probability, row a of the total holds p_a x_a p_b x_b for each
    coefficient b, and then p_a (1 - p_a) x_a x for each term.
    """
    shape = len(chosen), len(chosen) + len(terms)
    add = partial(_add_working_set_sums, coef, terms, classes, chosen, counts)
    return Job(add, (len(counts), *shape), prod(shape), by_block=True)


def _hessian_shape(coef: Floats, by_class: bool) -> tuple[int, int, int, int]:
    count, outputs, width = coef.shape
    return count, outputs if by_class else count_pairs(outputs), width, width


def _add_gradients(
    coef: Floats, columns: Ints | slice, counts: Floats, rows: CentredRows, total: Floats
) -> None:
    for some in cuts(range(len(coef)), max(2 * CACHED_CELLS // (coef.shape[1] * len(rows)), 1)):
        scores = rows.scores(coef[some], columns)
        loss, mistakes = rows.losses.differentiate(scores, rows.weights(counts[some]))
        total[some, 0] += loss
        total[some, 1] += mistakes
        total[some, 2:] += (scores.reshape(-1, len(rows)) @ rows.Z).reshape(len(scores), -1)


def _add_curvatures(coef: Floats, counts: Floats, rows: CentredRows, total: Floats) -> None:
    total += np.matvec(rows.losses.curvatures(rows.scores(coef)), rows.weights(counts))


def _add_block_gradients(coef: Floats, rows: CentredRows, total: Floats) -> None:
    scores = rows.scores(coef)
    rows.losses.differentiate(scores, np.tile(rows.weight, (len(coef), 1)))
    for block, run in _runs(rows):
        total[block] += (scores.reshape(-1, len(rows))[:, run] @ rows.Z[run]).reshape(coef.shape)


def _add_hessians(coef: Floats, counts: Floats, by_class: bool, rows: CentredRows, total: Floats) -> None:
    for some in cuts(range(len(coef)), max(CACHED_CELLS // (total.shape[1] * len(rows)), 1)):
        weights = (
            rows.losses.curvatures(rows.scores(coef[some]), by_class) * rows.weights(counts[some])[:, None]
        )
        _add_grams(rows.Z, weights, total[some])


def _add_block_hessians(coef: Floats, by_class: bool, rows: CentredRows, total: Floats) -> None:
    weights = rows.losses.curvatures(rows.scores(coef), by_class) * rows.weight
    for block, run in _runs(rows):
        _add_grams(rows.Z[run], weights[:, :, run], total[block])


def _add_working_set_sums(
    coef: Floats, terms: Floats, classes: Ints, chosen: Ints, counts: Floats, rows: CentredRows, total: Floats
) -> None:
    chance = class_probabilities(rows.scores(coef))[0][classes]
    values = terms.astype(rows.Z.dtype) @ rows.Z.T * np.sqrt(rows.weight)
    expected = values[chosen] * chance
    curved = expected * (1 - chance)
    weights = np.broadcast_to(counts.astype(values.dtype)[:, rows.block], (len(counts), len(rows)))
    for at in np.flatnonzero(weights.any(axis=1)):
        counted = np.flatnonzero(weights[at])
        rooted = expected[:, counted] * np.sqrt(weights[at, counted])
        total[at, :, : len(chosen)] += rooted @ rooted.T
        total[at, :, len(chosen) :] += curved[:, counted] * weights[at, counted] @ values[:, counted].T


def _runs(rows: CentredRows) -> Iterator[tuple[int, slice]]:
    """Each stretch of rows of one block."""
    changes = np.flatnonzero(rows.block[1:] != rows.block[:-1]) + 1
    edges = pairwise([0, *changes.tolist(), len(rows)])
    return ((rows.block[start], slice(start, stop)) for start, stop in edges)


def _add_grams(Z: Floats, weights: Floats, total: Floats) -> None:
    """Add Z' diag(w) Z for each w of `weights` (models, pairs, rows)."""
    roots, grams = np.sqrt(weights).reshape(-1, 1, len(Z)), total.reshape(-1, *total.shape[2:])
    for some in cuts(range(len(roots)), max(CACHED_CELLS // Z.size, 1)):
        scaled = roots[some] * Z.T
        grams[some] += scaled @ scaled.mT
