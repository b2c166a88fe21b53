"""Passes over the rows, in memory or streamed, that sum the losses, gradients or Hessians of many models.

`coef` is (models, outputs, columns + 1), and `counts` (models, blocks) says how much each block counts.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import pairwise
from math import prod
from typing import Literal, NamedTuple

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.threads import in_callers_context, map_threads
from foldwise.learners.linear.newton.row_losses import (
    CoxLosses,
    RowLosses,
    class_probabilities,
    complements,
    count_pairs,
    row_losses,
)
from foldwise.learners.linear.problem import Batch, Problem
from foldwise.objectives.losses import Loss

# A centred copy is kept of rows with at most this many cells, or eight times as many in single precision.
# More are centred piece by piece in each pass.
MOST_COPIED = 2**22
# A piece of rows, and its scores, should stay in the processor's cache.
CACHED_CELLS = 88_000
FEWEST_PIECE_ROWS = 512
# Rows that are not copied are sorted by block this many pieces at a time.
SORTED_PIECES = 16
# A pass of more multiplications than this is cut into stripes. They do not depend on the number of threads,
# and so neither does the rounding.
STRIPED_WORK, STRIPES = 1e7, 4

Order = Literal["C", "F"]

# Where the models use less than this share of the columns, copying those out is quicker than reading all.
FEW_COLUMNS = 1 / 3


@dataclass(frozen=True)
class CentredRows:
    """A piece of the rows, with Z = [X - centre, 1]. Its arithmetic is done in the precision of Z.

    block: (rows,) or, where all the rows are of one block, (1,).
    """

    Z: Floats
    losses: RowLosses
    weight: Floats
    offset: Floats | None
    block: Ints

    def __len__(self) -> int:
        return len(self.Z)

    def scores(self, coef: Floats, columns: Ints | slice = slice(None)) -> Floats:
        """(models, outputs, rows) from coefficients (models, outputs, columns) on those columns of Z."""
        models, outputs, width = coef.shape
        flat = coef.reshape(models * outputs, width).astype(self.Z.dtype, copy=False)
        scores = (flat @ self.Z.T[columns]).reshape(models, outputs, -1)
        if self.offset is not None:
            scores += self.offset
        return scores

    def weights(self, counts: Floats) -> Floats:
        """(models, rows) from how much each block counts in each model, (models, blocks)."""
        return counts.astype(self.Z.dtype, copy=False).take(self.block, axis=1) * self.weight


class Job(NamedTuple):
    """`add(piece, total)` adds a piece's part to an array of the given shape.

    work: multiplications for each row. by_block: it is quicker on rows that are sorted by block.
    """

    add: Callable[[CentredRows, Floats], None]
    shape: tuple[int, ...]
    work: int
    by_block: bool = False


@dataclass(frozen=True)
class Cutter:
    """Cuts batches into pieces. `joined` renumbers the blocks, as in `Round`."""

    loss: Loss
    centre: Floats
    joined: Ints | None
    size: int

    def cut(self, batch: Batch, rows: range, by_block: bool) -> Iterator[CentredRows]:
        """Pieces for one pass, in the memory order of X."""
        order: Order = "F" if batch.X.flags.f_contiguous else "C"
        for stretch in cuts(rows, SORTED_PIECES * self.size):
            numbers = np.arange(stretch.start, stretch.stop)
            if by_block:
                numbers = numbers[np.argsort(self._blocks(batch, stretch), kind="stable")]
            for some in cuts(range(len(numbers)), self.size):
                as_they_lie = slice(stretch.start + some.start, stretch.start + some.stop)
                yield self._piece(batch, numbers[some] if by_block else as_they_lie, order, np.float64)

    def copy(self, batch: Batch, precision: type, jobs: int) -> list[CentredRows]:
        """Pieces for many passes: sorted by block, and of one block each unless the blocks are small."""
        block = self._blocks(batch, slice(None))
        ranked, ends = np.argsort(block, kind="stable"), np.cumsum(np.bincount(block))
        runs = np.split(ranked, ends[:-1]) if len(block) > len(ends) * self.size / 2 else [ranked]
        size = self.size * (2 if precision == np.float32 else 1)  # The cache holds twice as many.
        pieces = (piece for run in runs if len(run) for piece in np.array_split(run, -(-len(run) // size)))
        return map_threads(lambda piece: self._piece(batch, piece, "F", precision), pieces, jobs)

    def _blocks(self, batch: Batch, rows: Ints | slice) -> Ints:
        return batch.block[rows] if self.joined is None else self.joined[batch.block[rows]]

    def _piece(self, batch: Batch, rows: Ints | slice, order: Order, precision: type) -> CentredRows:
        if (duration := batch.response.duration) is not None:
            rows = np.argsort(-duration)
        response, block = batch.response.take(rows), self._blocks(batch, rows).astype(np.intp)
        Z: Floats = np.empty((len(response), len(self.centre) + 1), precision, order)
        if order == "C" or batch.X.flags.f_contiguous:
            np.subtract(batch.X[rows], self.centre, out=Z[:, :-1])
        else:  # numpy transposes much faster in a plain copy than in arithmetic.
            Z[:, :-1] = batch.X[rows] - self.centre
        Z[:, -1] = 1
        return CentredRows(
            Z,
            row_losses(self.loss, response.y, precision)
            if duration is None
            else CoxLosses(self.loss, response),
            response.weights.astype(precision),
            None if response.offset is None else response.offset.astype(precision),
            block[:1] if (block == block[0]).all() else block,
        )


class Passes:
    """precision: that of the copy which the passes read. Without a copy it is double."""

    def __init__(
        self, problem: Problem, loss: Loss, centre: Floats, joined: Ints | None, n_scores: int
    ) -> None:
        """`n_scores` says how many scores a pass will usually make for each row."""
        size = max(CACHED_CELLS // max(len(centre) + 1, n_scores), FEWEST_PIECE_ROWS)
        # A row's part in Cox's likelihood depends on all that outlast it, so the rows stay in one piece.
        if problem.rows.whole is not None and problem.rows.whole.response.duration is not None:
            size = len(problem.splits.block)
        self.problem, self.cutter = problem, Cutter(loss, centre, joined, size)
        self.precision: type = np.float64
        self._copy: list[CentredRows] = []

    @property
    def n_rows(self) -> int:
        return len(self.problem.splits.block)

    def keep_copy(self, precision: type) -> None:
        """Read from a copy in this precision from now on, if the rows are in memory and not too many."""
        batch = self.problem.rows.whole
        if batch is None or (self._copy and precision == self.precision):
            return
        self.drop_copy()
        if batch.X.size <= MOST_COPIED * (8 if precision == np.float32 else 1):
            self._copy, self.precision = self.cutter.copy(batch, precision, self.problem.jobs), precision

    def drop_copy(self) -> None:
        self._copy, self.precision = [], np.float64

    def run(self, *jobs: Job) -> list[Floats]:
        """Each job's total."""
        batch, copy = self.problem.rows.whole, self._copy
        if batch is None:
            return self.problem.rows.reduce(partial(_of_batch, jobs, self.cutter), _add_each)
        every = range(len(copy) or self.n_rows)

        def of_stripe(stripe: slice) -> list[Floats]:
            return _totals(jobs, copy[stripe]) if copy else _of_batch(jobs, self.cutter, batch, every[stripe])

        is_small = (
            self.n_rows <= self.cutter.size or self.n_rows * sum(job.work for job in jobs) < STRIPED_WORK
        )
        # Each stripe holds totals of its own, which must stay small beside the rows.
        if is_small or 4 * STRIPES * sum(prod(job.shape) for job in jobs) > batch.X.size:
            return of_stripe(slice(None))
        edges = (len(every) * stripe // STRIPES for stripe in range(STRIPES + 1))
        stripes = [slice(start, stop) for start, stop in pairwise(edges) if start < stop]
        if self.problem.jobs <= 1:
            return reduce(_add_each, map(of_stripe, stripes))
        # This thread takes stripes back from the far end, since waking it later would take as long as one.
        work = in_callers_context(of_stripe)
        handed = [self._threads.submit(work, stripe) for stripe in stripes]
        own = {at: of_stripe(stripes[at]) for at in reversed(range(len(stripes))) if handed[at].cancel()}
        return reduce(_add_each, (own.get(at) or each.result() for at, each in enumerate(handed)))

    @cached_property
    def _threads(self) -> ThreadPoolExecutor:
        """Kept, since a pass takes hardly longer than starting them would. They end with this object."""
        return ThreadPoolExecutor(self.problem.jobs - 1)


def cuts(whole: range, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, whole.stop)) for start in whole[::size])


def _of_batch(jobs: Sequence[Job], cutter: Cutter, batch: Batch, rows: range | None = None) -> list[Floats]:
    by_block = any(job.by_block for job in jobs)
    return _totals(jobs, cutter.cut(batch, rows or range(len(batch.y)), by_block))


def _totals(jobs: Sequence[Job], pieces: Iterable[CentredRows]) -> list[Floats]:
    totals = [np.zeros(job.shape) for job in jobs]
    for piece in pieces:
        for job, total in zip(jobs, totals, strict=True):
            job.add(piece, total)
    return totals


def _add_each(earlier: list[Floats], later: list[Floats]) -> list[Floats]:
    return [first + second for first, second in zip(earlier, later, strict=True)]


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
        total[some, 2:] += (rows.Z.T @ scores.reshape(-1, len(rows)).T).T.reshape(len(scores), -1)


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
    chance = class_probabilities(rows.scores(coef))
    values = terms.astype(rows.Z.dtype) @ rows.Z.T * np.sqrt(rows.weight)
    expected = values[chosen] * chance[0, classes]
    curved = expected * complements(chance)[0, classes]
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
