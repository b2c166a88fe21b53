"""Passes over the rows: each runs some jobs on every piece of them, in memory or streamed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from math import prod
from typing import Literal, NamedTuple

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.threads import map_threads
from foldwise.learners.linear.newton.row_losses import RowLosses, row_losses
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

    def copy(self, batch: Batch, precision: type) -> list[CentredRows]:
        """Pieces for many passes: sorted by block, and of one block each unless the blocks are small."""
        block = self._blocks(batch, slice(None))
        ranked, ends = np.argsort(block, kind="stable"), np.cumsum(np.bincount(block))
        runs = np.split(ranked, ends[:-1]) if len(block) > len(ends) * self.size / 2 else [ranked]
        pieces = (
            piece for run in runs if len(run) for piece in np.array_split(run, -(-len(run) // self.size))
        )
        return [self._piece(batch, piece, "F", precision) for piece in pieces]

    def _blocks(self, batch: Batch, rows: Ints | slice) -> Ints:
        return batch.block[rows] if self.joined is None else self.joined[batch.block[rows]]

    def _piece(self, batch: Batch, rows: Ints | slice, order: Order, precision: type) -> CentredRows:
        response, block = batch.response.take(rows), self._blocks(batch, rows).astype(np.intp)
        Z: Floats = np.empty((len(response), len(self.centre) + 1), precision, order)
        if order == "C" or batch.X.flags.f_contiguous:
            np.subtract(batch.X[rows], self.centre, out=Z[:, :-1])
        else:  # numpy transposes much faster in a plain copy than in arithmetic.
            Z[:, :-1] = batch.X[rows] - self.centre
        Z[:, -1] = 1
        return CentredRows(
            Z,
            row_losses(self.loss, response.y, precision),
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
            self._copy, self.precision = self.cutter.copy(batch, precision), precision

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

        is_small = self.n_rows * sum(job.work for job in jobs) < STRIPED_WORK
        # Each stripe holds totals of its own, which must stay small beside the rows.
        if is_small or 10 * STRIPES * sum(prod(job.shape) for job in jobs) > batch.X.size:
            return of_stripe(slice(None))
        stripes = cuts(every, -(-len(every) // STRIPES))
        return reduce(_add_each, map_threads(of_stripe, stripes, self.problem.jobs))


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
