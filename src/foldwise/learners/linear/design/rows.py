"""A dataset's rows as the matrix that a solver takes: held in memory, or made afresh in each pass."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Protocol, TypeVar

from foldwise.core.arrays import Floats, Ints
from foldwise.core.splits import Splits
from foldwise.data.variables import Values
from foldwise.learners.dataset import Chunk, Dataset
from foldwise.learners.linear.design.preparation import Preparation
from foldwise.learners.linear.problem import Batch, Problem, Rows, RowsInMemory

Summary = TypeVar("Summary")


def problem_of(data: Dataset, splits: Splits, preparation: Preparation, approximate: bool = False) -> Problem:
    basis = preparation.basis
    cells = data.n_rows * (basis.stored_per_row if basis.is_mostly_zeros else basis.n_columns)
    rows: Rows = BasisRows(data, basis, splits.block)
    is_small = basis.is_mostly_zeros or 8 * cells <= data.runner.memory_bytes
    needs_all = splits.leave_one_out or basis.n_columns > data.n_rows
    if data.whole is not None and (is_small or needs_all or data.whole.response.duration is not None):
        rows = RowsInMemory(Batch(basis(data.whole.values), data.whole.response, splits.block))
    term_map = None if preparation.is_plain else preparation.term_map
    totals = data.target_sums(splits).totals
    return Problem(rows, splits, data.outcome.loss, term_map, approximate, data.jobs_for(cells), totals)


class Columns(Protocol):
    """What turns values into a solver's X, as a `Basis` does."""

    @property
    def n_columns(self) -> int: ...

    def matrix(self, values: Values) -> Floats: ...


@dataclass(frozen=True)
class BasisRows:
    """The basis, made afresh piece by piece in each pass."""

    data: Dataset
    basis: Columns
    block: Ints
    whole: None = None

    @property
    def n_columns(self) -> int:
        return self.basis.n_columns

    def reduce(
        self, summarise: Callable[[Batch], Summary], merge: Callable[[Summary, Summary], Summary]
    ) -> Summary:
        # With fewer than ten rows a column, merging the blocks' moments would cost more than making them.
        width = max(self.n_columns, 1)
        most_rows = max(self.data.runner.memory_bytes // (80 * width), 10 * width, 1_000)
        return self.data.reduce(
            partial(_in_pieces, self.basis, most_rows, summarise, merge), merge, self.block
        )


def _in_pieces(
    basis: Columns,
    most_rows: int,
    summarise: Callable[[Batch], Summary],
    merge: Callable[[Summary, Summary], Summary],
    chunk: Chunk,
) -> Summary:
    starts = range(0, len(chunk.y), most_rows)
    pieces = (chunk.take(slice(start, start + most_rows), chunk.start + start) for start in starts)
    return reduce(merge, (summarise(_batch(basis, piece)) for piece in pieces))


def _batch(basis: Columns, chunk: Chunk) -> Batch:
    return Batch(basis.matrix(chunk.values), chunk.response, chunk.block, chunk.start)
