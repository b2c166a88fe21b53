"""A dataset and its splits, ready for any family to be tried on through the engines' seam."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any, Protocol, TypeVar

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.errors import FoldwiseError
from foldwise.core.messages import Message
from foldwise.core.splits import Splits
from foldwise.data.variables import Values
from foldwise.learners.dataset import Chunk, Dataset
from foldwise.learners.linear.constant import batch_totals, known_totals
from foldwise.learners.linear.design.preparation import Design, Preparation
from foldwise.learners.linear.design.profile import Profile
from foldwise.learners.linear.problem import Batch, Problem, Rows, RowsInMemory
from foldwise.objectives.losses import Loss
from foldwise.study.prepare.usable import LARGEST_NUMBER

Summary = TypeVar("Summary")
# Below this many cells, threads cost more than they save.
FEWEST_CELLS_FOR_THREADS = 200_000


class Bench:
    def __init__(self, data: Dataset, splits: Splits, approximate: bool = False) -> None:
        self.data, self.splits, self.approximate = data, splits, approximate
        self.inputs, self.loss = data.reader.inputs, data.reader.loss
        # What one family has worked out on these rows and splits, for another to reuse.
        self.shared: dict[Any, Any] = {}
        self._prepared: dict[Design, tuple[Preparation, Problem]] = {}

    @cached_property
    def _sums(self) -> "_BlockSums":
        data = self.data
        first = (
            data.whole.values if data.whole else self.inputs.values(data.rows.head(data.reader.names, 1_000))
        )
        origin = _medians(first.numbers[:1_000])
        summarise = partial(_BlockSums.of, self.splits.n_blocks, self.loss, origin, self.inputs.level_counts)
        return data.reduce(summarise, _BlockSums.__add__, self.splits.block)

    def target_only(self) -> "Bench":
        """The baseline's bench. Streamed rows are not read again for sums that this bench needs anyway."""
        bench = Bench(self.data.target_only(), self.splits)
        if self.data.whole is None:
            bench._sums = replace(self._sums, inputs=self._sums.inputs.without_columns())
        return bench

    @cached_property
    def learned(self) -> Profile:
        """What each split's training rows say about the columns."""
        learned = self._sums.inputs.over_training(self.splits)
        for at in np.flatnonzero(np.maximum(learned.high[-1], -learned.low[-1]) > LARGEST_NUMBER)[:1]:
            raise FoldwiseError(
                Message(
                    "input-too-large",
                    "Column {name!r} holds numbers beyond {largest:g}, too large to square and add up. "
                    "Rescale it, or name the code with --missing.",
                    name=self.inputs.numbers[at].name,
                    largest=LARGEST_NUMBER,
                )
            )
        return learned

    @property
    def target_range(self) -> tuple[float, float]:
        """The least and the greatest y."""
        return self._sums.least, float(self._sums.most.max())

    @property
    def largest_targets(self) -> Floats:
        """(splits + 1,) the greatest y among each split's training rows."""
        return self.splits.over_training(self._sums.most, np.maximum, -np.inf)

    @property
    def target_sd(self) -> float:
        weight, mean, variance = np.array(self._sums.moments).T
        between_chunks = (mean - np.average(mean, weights=weight)) ** 2
        return float(np.sqrt(np.average(variance + between_chunks, weights=weight)))

    @property
    def total_weight(self) -> float:
        return sum(weight for weight, _, _ in self._sums.moments)

    def prepared(self, design: Design) -> tuple[Preparation, Problem]:
        if design not in self._prepared:
            preparation = Preparation(design, self.learned, self.inputs)
            ceilings = self.largest_targets if design.capped else None
            self._prepared[design] = preparation, replace(self._problem(preparation), ceilings=ceilings)
        return self._prepared[design]

    def _problem(self, preparation: Preparation) -> Problem:
        data, basis = self.data, preparation.basis
        is_sparse = basis.is_mostly_zeros
        cells = data.n_rows * (basis.stored_per_row if is_sparse else basis.n_columns)
        rows: Rows = BasisRows(data, basis, self.splits.block)
        if data.whole is not None and (
            is_sparse or 8 * cells <= data.runner.memory_bytes or self.needs_whole_rows(basis.n_columns)
        ):
            X = (basis.sparse_matrix if is_sparse else basis.matrix)(data.whole.values)
            rows = RowsInMemory(Batch(X, data.whole.response, self.splits.block))
        term_map = None if preparation.is_plain else preparation.term_map
        jobs, shared = self.jobs_for(cells), known_totals(self.loss, self._sums.totals)
        return Problem(
            rows, self.splits, self.loss, term_map, self.approximate, jobs, shared, preparation.holding
        )

    def jobs_for(self, cells: int) -> int:
        """The threads for splits that work on so many cells. Streamed rows use the threads for reading."""
        threaded = self.data.whole is not None and cells >= FEWEST_CELLS_FOR_THREADS
        return self.data.runner.jobs if threaded else 1

    def on_rows(self, mask: Bools) -> "Bench":
        """The same splits on some of the rows, held in memory."""
        return Bench(self.data.take(mask).loaded(), self.splits.restricted(mask))

    def needs_whole_rows(self, n_columns: int) -> bool:
        return self.splits.leave_one_out or n_columns > self.data.n_rows


def _medians(numbers: Floats) -> Floats:
    """Of each column's values that are present, or 0 where none is."""
    # Gaps sort last. numpy's nanmedian takes many times as long on a few rows of many columns.
    ordered, present = np.sort(numbers, axis=0), (~np.isnan(numbers)).sum(axis=0)
    middle = np.take_along_axis(ordered, np.array([(present - 1) // 2, present // 2]), axis=0)
    return np.asarray(np.where(present > 0, middle.mean(axis=0), 0.0))


@dataclass(frozen=True)
class _BlockSums:
    """All that one pass learns before any fit.

    totals: each block's sums for the best constant. moments: each chunk's weight, and mean and variance of y.
    least: of all y. most: each block's greatest y.
    """

    inputs: Profile
    totals: Floats
    moments: list[tuple[float, float, float]]
    least: float
    most: Floats

    @classmethod
    def of(cls, n_blocks: int, loss: Loss, origin: Floats, level_counts: Ints, chunk: Chunk) -> "_BlockSums":
        mean, weight = np.average(chunk.y, weights=chunk.weight, returned=True)
        variance = np.average(np.square(chunk.y - mean), weights=chunk.weight)
        most = np.full(n_blocks, -np.inf)
        np.maximum.at(most, chunk.block, chunk.y)
        return cls(
            Profile.of(chunk.values, chunk.weight, chunk.block, n_blocks, origin, level_counts),
            batch_totals(n_blocks, loss, Batch(chunk.values.numbers, chunk.response, chunk.block)),
            [(float(weight), float(mean), float(variance))],
            float(chunk.y.min()),
            most,
        )

    def __add__(self, other: "_BlockSums") -> "_BlockSums":
        return _BlockSums(
            self.inputs + other.inputs,
            self.totals + other.totals,
            self.moments + other.moments,
            min(self.least, other.least),
            np.maximum(self.most, other.most),
        )


class Columns(Protocol):
    """What turns values into the engines' X, as a `Basis` does."""

    @property
    def n_columns(self) -> int: ...

    def matrix(self, values: Values) -> Floats: ...


def _batch(basis: Columns, chunk: Chunk) -> Batch:
    return Batch(basis.matrix(chunk.values), chunk.response, chunk.block, chunk.start)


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
