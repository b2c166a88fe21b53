"""What a pass can sum: losses, gradients and Hessians of many models at once.

`coef` is (models, outputs, columns + 1), and `counts` (models, blocks) says how much each block counts.
"""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from math import prod

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.engines.newton.passes import PIECE_CELLS, Job, Piece, cuts
from foldwise.solvers.newton.log_loss import count_pairs, pair_curvatures, residuals

# Where the models use less than this share of the columns, copying those out is quicker than reading all.
FEW_COLUMNS = 1 / 3


def gradients(coef: Floats, counts: Floats) -> Job:
    """(models, 2 + outputs x (columns + 1)): the loss, the weight of the mistakes, and the gradient."""
    used = np.flatnonzero(coef.any(axis=(0, 1)))
    columns = used if len(used) < FEW_COLUMNS * coef.shape[2] else slice(None)
    add = partial(_add_gradients, np.ascontiguousarray(coef[:, :, columns]), columns, counts)
    return Job(add, (len(coef), 2 + coef[0].size), 2 * coef.size)


def hessians(coef: Floats, counts: Floats) -> Job:
    """(models, pairs of classes, columns + 1, columns + 1): the parts that `assemble` takes."""
    shape = _hessian_shape(coef)
    return Job(partial(_add_hessians, coef, counts), shape, prod(shape))


def block_gradients(coef: Floats, n_blocks: int) -> Job:
    """(blocks, *coef.shape)."""
    return Job(partial(_add_block_gradients, coef), (n_blocks, *coef.shape), 2 * coef.size, by_block=True)


def block_hessians(coef: Floats, n_blocks: int) -> Job:
    """As `hessians`, with a first axis of blocks."""
    shape = _hessian_shape(coef)
    return Job(partial(_add_block_hessians, coef), (n_blocks, *shape), prod(shape), by_block=True)


def _hessian_shape(coef: Floats) -> tuple[int, int, int, int]:
    count, outputs, width = coef.shape
    return count, count_pairs(outputs), width, width


def _add_gradients(coef: Floats, columns: Ints | slice, counts: Floats, piece: Piece, total: Floats) -> None:
    for some in cuts(range(len(coef)), max(2 * PIECE_CELLS // (coef.shape[1] * len(piece.y)), 1)):
        scores = piece.scores(coef[some], columns)
        total[some, :2] += residuals(scores, piece.y, piece.weight, piece.block, counts[some])
        total[some, 2:] += (scores.reshape(-1, len(piece.y)) @ piece.Z).reshape(len(scores), -1)


def _add_block_gradients(coef: Floats, piece: Piece, total: Floats) -> None:
    scores = piece.scores(coef)
    residuals(scores, piece.y, piece.weight, piece.block, np.ones((len(coef), len(total))))
    for block, rows in _runs(piece):
        total[block] += (scores.reshape(-1, len(piece.y))[:, rows] @ piece.Z[rows]).reshape(coef.shape)


def _add_hessians(coef: Floats, counts: Floats, piece: Piece, total: Floats) -> None:
    for some in cuts(range(len(coef)), max(PIECE_CELLS // (total.shape[1] * len(piece.y)), 1)):
        weights = counts[some, None, piece.block] * piece.weight
        _add_grams(piece.Z, pair_curvatures(piece.scores(coef[some])) * weights, total[some])


def _add_block_hessians(coef: Floats, piece: Piece, total: Floats) -> None:
    curvatures = pair_curvatures(piece.scores(coef)) * piece.weight
    for block, rows in _runs(piece):
        _add_grams(piece.Z[rows], curvatures[:, :, rows], total[block])


def _runs(piece: Piece) -> Iterator[tuple[int, slice]]:
    """Each stretch of rows of one block."""
    changes = np.flatnonzero(piece.block[1:] != piece.block[:-1]) + 1
    edges = pairwise([0, *changes.tolist(), len(piece.y)])
    return ((piece.block[start], slice(start, stop)) for start, stop in edges)


def _add_grams(Z: Floats, weights: Floats, total: Floats) -> None:
    """Add Z' diag(w) Z for each w of `weights` (models, pairs, rows)."""
    roots, grams = np.sqrt(weights).reshape(-1, 1, len(Z)), total.reshape(-1, *total.shape[2:])
    step = max(PIECE_CELLS // Z.size, 1)
    for start in range(0, len(roots), step):
        scaled = roots[start : start + step] * Z.T
        grams[start : start + step] += scaled @ scaled.mT
