"""Passes over the rows that sum losses, gradients and Hessians for many models at once.

Coefficients here are (models, outputs, columns + 1) and act on [X - centre, 1].
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import NamedTuple, Self

import numpy as np

from foldwise.core.arrays import Array, Floats, Ints
from foldwise.core.threads import map_threads
from foldwise.engines.problem import Batch, Problem, Rows
from foldwise.solvers.log_loss import pair_curvatures, residuals

# A centred copy is kept of rows with at most this many cells; more are centred piece by piece in each pass.
MOST_COPIED = 2**22
# A piece of rows, and its scores, should stay in the processor's cache.
PIECE_CELLS = 2**16
FEWEST_PIECE_ROWS = 256
# A pass of more multiplications than this is cut into stripes for threads, however many there are.
STRIPED_WORK, STRIPES = 2e7, 4


class Piece(NamedTuple):
    """Some rows, with Z = [X - centre, 1]."""

    Z: Floats
    y: Floats
    weight: Floats
    block: Array

    @classmethod
    def of(cls, batch: Batch, rows: slice | Ints, centre: Floats) -> Self:
        y = batch.y[rows].astype(float)
        Z = np.empty((len(y), len(centre) + 1))
        np.subtract(batch.X[rows], centre, out=Z[:, :-1])
        Z[:, -1] = 1
        weight = np.ones(len(y)) if batch.weight is None else batch.weight[rows].astype(float)
        return cls(Z, y, weight, batch.block[rows].astype(np.uint32))

    def scores(self, coef: Floats) -> Floats:
        return (coef.reshape(-1, coef.shape[2]) @ self.Z.T).reshape(*coef.shape[:2], -1)


@dataclass(frozen=True)
class Job:
    """What a pass sums: `add(piece, total)` adds a piece's part to an array of the given shape."""

    add: Callable[[Piece, Floats], None]
    shape: tuple[int, ...]
    piece_rows: int
    by_block: bool = False


@dataclass(frozen=True)
class Passes:
    rows: Rows
    centre: Floats
    copy: Piece | None
    jobs: int

    @classmethod
    def over(cls, problem: Problem, centre: Floats) -> Self:
        batch = problem.rows.whole
        if batch is None or batch.X.size > MOST_COPIED:
            return cls(problem.rows, centre, None, problem.jobs)
        copy = Piece.of(batch, np.argsort(batch.block, kind="stable"), centre)
        return cls(problem.rows, centre, copy, problem.jobs)

    def gradients(self, coef: Floats, counts: Floats) -> tuple[Floats, Floats, Floats]:
        """Each model's loss, weight of mistakes and gradient, when its blocks count `counts[model]` times."""
        shape = (len(coef), 2 + coef[0].size)
        rows = _piece_rows(max(coef.shape[2], 2 * len(coef) * coef.shape[1]))
        total = self._sum(Job(partial(_add_gradients, coef, counts), shape, rows), coef.size)
        return total[:, 0], total[:, 1], total[:, 2:].reshape(coef.shape)

    def hessians(self, coef: Floats, counts: Floats) -> Floats:
        """(models, pairs of classes, columns + 1, columns + 1) the parts of each model's Hessian."""
        shape = _hessian_shape(coef)
        job = Job(partial(_add_hessians, coef, counts), shape, _piece_rows(shape[2]))
        return self._sum(job, np.prod(shape))

    def block_hessians(self, coef: Floats, n_blocks: int) -> Floats:
        """(blocks, models, pairs of classes, columns + 1, columns + 1)."""
        shape = _hessian_shape(coef)
        job = Job(partial(_add_block_hessians, coef), (n_blocks, *shape), _piece_rows(shape[2]), True)
        return self._sum(job, np.prod(shape))

    def _sum(self, job: Job, work_per_row: float) -> Floats:
        batch = self.rows.whole
        if batch is None:
            return self.rows.reduce(partial(_of_batch, job, self.centre), add)
        n_rows = len(batch.y)
        if n_rows * work_per_row < STRIPED_WORK or np.prod(job.shape) * 100 > batch.X.size:
            return self._of_stripe(job, batch, slice(0, n_rows))
        stripes = list(_slices(slice(0, n_rows), -(-n_rows // STRIPES)))
        return reduce(add, map_threads(partial(self._of_stripe, job, batch), stripes, self.jobs))

    def _of_stripe(self, job: Job, batch: Batch, stripe: slice) -> Floats:
        if self.copy is None:
            return _of_batch(job, self.centre, batch, stripe)
        total = np.zeros(job.shape)
        Z, y, weight, block = self.copy
        for rows in _slices(stripe, job.piece_rows):
            job.add(Piece(Z[rows], y[rows], weight[rows], block[rows]), total)
        return total


def _piece_rows(width: int) -> int:
    return max(PIECE_CELLS // width, FEWEST_PIECE_ROWS)


def _slices(stripe: slice, step: int) -> Iterator[slice]:
    return (slice(start, min(start + step, stripe.stop)) for start in range(stripe.start, stripe.stop, step))


def _of_batch(job: Job, centre: Floats, batch: Batch, stripe: slice | None = None) -> Floats:
    total = np.zeros(job.shape)
    for stretch in _slices(stripe or slice(0, len(batch.y)), 16 * job.piece_rows):
        order = stretch.start + np.argsort(batch.block[stretch], kind="stable") if job.by_block else None
        for rows in _slices(stretch, job.piece_rows):
            taken = rows if order is None else order[rows.start - stretch.start : rows.stop - stretch.start]
            job.add(Piece.of(batch, taken, centre), total)
    return total


def _hessian_shape(coef: Floats) -> tuple[int, int, int, int]:
    count, outputs, width = coef.shape
    return count, max(outputs * (outputs - 1) // 2, 1), width, width


def _add_gradients(coef: Floats, counts: Floats, piece: Piece, total: Floats) -> None:
    scores = piece.scores(coef)
    total[:, :2] += residuals(scores, piece.y, piece.weight, piece.block, counts)
    total[:, 2:] += (scores.reshape(-1, len(piece.y)) @ piece.Z).reshape(len(coef), -1)


def _add_hessians(coef: Floats, counts: Floats, piece: Piece, total: Floats) -> None:
    weights = counts[:, piece.block] * piece.weight
    _add_grams(piece.Z, pair_curvatures(piece.scores(coef)) * weights[:, None], total)


def _add_block_hessians(coef: Floats, piece: Piece, total: Floats) -> None:
    curvatures = pair_curvatures(piece.scores(coef)) * piece.weight
    starts = [0, *(np.flatnonzero(piece.block[1:] != piece.block[:-1]) + 1)]
    for start, stop in zip(starts, [*starts[1:], None], strict=True):
        _add_grams(piece.Z[start:stop], curvatures[:, :, start:stop], total[piece.block[start]])


def _add_grams(Z: Floats, weights: Floats, total: Floats) -> None:
    """Add Z' diag(w) Z for each w of `weights` (models, pairs, rows)."""
    roots, grams = np.sqrt(weights).reshape(-1, len(Z), 1), total.reshape(-1, *total.shape[2:])
    for some in _slices(slice(0, len(roots)), max(PIECE_CELLS // Z.size, 1)):
        scaled = roots[some] * Z
        grams[some] += scaled.mT @ scaled
