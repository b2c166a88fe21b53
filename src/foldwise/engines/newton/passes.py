"""Passes over the rows: each runs some jobs on every piece of them, in memory or streamed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from math import prod
from typing import NamedTuple, Self

import numpy as np

from foldwise.core.arrays import Array, Floats, Ints
from foldwise.core.threads import map_threads
from foldwise.engines.problem import Batch, Problem
from foldwise.objectives.loss import Loss
from foldwise.solvers.kernel import kernel
from foldwise.solvers.newton.row_losses import RowLosses, row_losses

# A centred copy is kept of rows with at most this many cells; more are centred piece by piece in each pass.
MOST_COPIED = 2**22
# A piece of rows, and its scores, should stay in the processor's cache.
CACHED_CELLS = 2**16
FEWEST_PIECE_ROWS = 512
# Rows that are not copied are sorted by block this many pieces at a time.
SORTED_PIECES = 16
# A pass of more multiplications than this is cut into stripes. They do not depend on the number of threads,
# and so neither does the rounding.
STRIPED_WORK, STRIPES = 1e7, 4


@dataclass(frozen=True)
class CentredRows:
    """A piece of the rows, with Z = [X - centre, 1]."""

    Z: Floats
    losses: RowLosses
    weight: Floats
    offset: Floats | None
    block: Array

    def __len__(self) -> int:
        return len(self.Z)

    def scores(self, coef: Floats, columns: Ints | slice = slice(None)) -> Floats:
        """(models, outputs, rows) from coefficients (models, outputs, columns) on those columns of Z."""
        models, outputs, width = coef.shape
        scores = (coef.reshape(models * outputs, width) @ self.Z.T[columns]).reshape(models, outputs, -1)
        if self.offset is not None:
            scores += self.offset
        return scores

    def weights(self, counts: Floats) -> Floats:
        """(models, rows) from how much each block counts in each model, (models, blocks)."""
        return _row_weights(self.weight, self.block, counts)


@kernel
def _row_weights(weight: Floats, block: Array, counts: Floats) -> Floats:
    weights = np.empty((len(counts), len(weight)))
    for m in range(len(counts)):
        for i in range(len(weight)):
            weights[m, i] = weight[i] * counts[m, block[i]]
    return weights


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

    def cut(
        self, batch: Batch, rows: range, by_block: bool, order: str | None = None
    ) -> Iterator[CentredRows]:
        by_column = order == "F" or batch.X.flags.f_contiguous
        for stretch in cuts(rows, len(rows) if order else SORTED_PIECES * self.size):
            block = batch.block[stretch] if self.joined is None else self.joined[batch.block[stretch]]
            ranked = np.argsort(block, kind="stable") if by_block else None
            for some in cuts(range(len(block)), self.size):
                taken = some if ranked is None else ranked[some]
                response = batch.response.take(stretch).take(taken)
                Z = np.empty((len(response), len(self.centre) + 1), order="F" if by_column else "C")
                np.subtract(batch.X[stretch][taken], self.centre, out=Z[:, :-1])
                Z[:, -1] = 1
                losses, weight = row_losses(self.loss, response.y), response.weights.astype(float)
                yield CentredRows(Z, losses, weight, response.offset, block[taken].astype(np.uint32))


@dataclass(frozen=True)
class Passes:
    problem: Problem
    cutter: Cutter
    copy: list[CentredRows] | None

    @classmethod
    def over(cls, problem: Problem, loss: Loss, centre: Floats, joined: Ints | None, n_scores: int) -> Self:
        """`n_scores` says how many scores a pass will usually make for each row."""
        size = max(CACHED_CELLS // max(len(centre) + 1, 2 * n_scores), FEWEST_PIECE_ROWS)
        cutter, batch = Cutter(loss, centre, joined, size), problem.rows.whole
        if batch is None or batch.X.size > MOST_COPIED:
            return cls(problem, cutter, None)
        return cls(problem, cutter, list(cutter.cut(batch, range(len(batch.y)), True, "F")))

    @property
    def n_rows(self) -> int:
        return len(self.problem.splits.block)

    def run(self, *jobs: Job) -> list[Floats]:
        """Each job's total."""
        batch = self.problem.rows.whole
        if batch is None:
            return self.problem.rows.reduce(partial(_of_batch, jobs, self.cutter), _add_each)
        small = self.n_rows * sum(job.work for job in jobs) < STRIPED_WORK
        # Each stripe holds totals of its own, which must stay small beside the rows.
        if small or 10 * STRIPES * sum(prod(job.shape) for job in jobs) > batch.X.size:
            return _totals(jobs, self.copy) if self.copy else _of_batch(jobs, self.cutter, batch)
        every = range(len(self.copy) if self.copy else self.n_rows)

        def of_stripe(stripe: slice) -> list[Floats]:
            if self.copy:
                return _totals(jobs, self.copy[stripe])
            return _of_batch(jobs, self.cutter, batch, every[stripe])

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
