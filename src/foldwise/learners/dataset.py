"""Rows as arrays, held in memory or read again for each pass, behind one interface."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, Self, TypeVar

import numpy as np
import polars as pl

from foldwise.core.arrays import Array, Bools, Floats, Ints
from foldwise.core.columns import Column
from foldwise.core.errors import user_error
from foldwise.core.folds import Layout
from foldwise.core.runner import Runner
from foldwise.core.splits import Splits
from foldwise.data.selection import KeptRows, Selection, joined
from foldwise.data.variables import Inputs, Values
from foldwise.learners.profile import Profile, TargetSums, medians
from foldwise.model.outcomes import Outcome
from foldwise.model.terms.term import weighted_sds
from foldwise.objectives.response import Observed, Response

Summary = TypeVar("Summary")
# Below this many cells, threads cost more than they save.
FEWEST_CELLS_FOR_THREADS = 200_000
# Squares of larger numbers, summed over many rows, would overflow.
LARGEST_NUMBER = 1e100


@dataclass(frozen=True)
class Chunk(Observed):
    """Consecutive rows of a dataset, from position `start`. With a log target, y is the logarithm."""

    values: Values
    response: Response
    block: Ints
    start: int = 0

    def take(self, rows: Array | slice, start: int = 0) -> Self:
        return type(self)(self.values.take(rows), self.response.take(rows), self.block[rows], start)

    def sd_of(self, columns: Floats) -> Floats:
        """The weighted standard deviation of each of these rows' (rows, n) columns."""
        return weighted_sds(columns, self.weight)


@dataclass(frozen=True)
class Reader:
    """From typed columns to arrays. unread: input columns that nothing will look at."""

    outcome: Outcome
    columns: tuple[Column, ...]
    inputs: Inputs
    weight: str | None = None
    unread: frozenset[str] = frozenset()

    @property
    def names(self) -> list[str]:
        names = [name for name in self.inputs.places if name not in self.unread]
        exposure = self.outcome.exposure
        observed = (column.name for column in self.outcome.observed_columns)
        others = *observed, self.weight, exposure.name if exposure else None
        return list(dict.fromkeys([*names, *filter(None, others)]))

    def chunk(self, frame: pl.DataFrame, block: Ints | None = None, start: int = 0) -> Chunk:
        response = self.outcome.response(frame, frame[self.weight].to_numpy() if self.weight else None)
        block = np.zeros(frame.height, np.int8) if block is None else block
        return Chunk(self.inputs.values(frame, self.unread), response, block, start)


@dataclass
class SetAside:
    """Rows that the next pass over every column also brings back, which spares them a pass of their own."""

    mask: Bools
    frame: pl.DataFrame | None = None


@dataclass(frozen=True)
class Dataset:
    """`whole` holds every row, unless they stream."""

    rows: Selection
    reader: Reader
    layout: Layout
    runner: Runner
    whole: Chunk | None = None
    set_aside: SetAside | None = None
    _sums: dict[Splits, tuple[Profile, TargetSums]] = field(default_factory=dict)

    @property
    def outcome(self) -> Outcome:
        return self.reader.outcome

    @property
    def inputs(self) -> Inputs:
        return self.reader.inputs

    @property
    def in_memory(self) -> Chunk:
        assert self.whole is not None
        return self.whole

    @property
    def n_rows(self) -> int:
        return self.layout.n_rows

    def with_outcome(self, outcome: Outcome) -> Self:
        """For an outcome that makes the same response, and differs only in its predictions."""
        return replace(self, reader=replace(self.reader, outcome=outcome))

    def profile(self, splits: Splits) -> Profile:
        """What each split's training rows say about the inputs."""
        return self._summed(splits)[0]

    def target_sums(self, splits: Splits) -> TargetSums:
        return self._summed(splits)[1]

    def _summed(self, splits: Splits) -> tuple[Profile, TargetSums]:
        """One pass, which serves every learner."""
        if splits not in self._sums:
            first = self.whole or self.reader.chunk(self.rows.head(self.reader.names, 1_000))
            origin = medians(first.values.numbers[:1_000])
            summarise = partial(_block_sums, self.reader, origin, splits.n_blocks)
            inputs, target = self.reduce(summarise, _added_sums, splits.block)
            profile = inputs.over_training(splits)
            _refuse_huge(profile, self.inputs)
            self._sums[splits] = profile, target
        return self._sums[splits]

    def jobs_for(self, cells: int) -> int:
        """The threads for splits that work on so many cells. Streamed rows use the threads for reading."""
        return self.runner.jobs if self.whole is not None and cells >= FEWEST_CELLS_FOR_THREADS else 1

    def detached(self) -> Self:
        """Rows that are in memory, without the table behind them, so that they are cheap to send away."""
        return type(self)(Selection((), False), self.reader, self.layout, self.runner, self.in_memory)

    def loaded(self) -> Self:
        if self.whole is not None:
            return self
        return replace(self, whole=self.reader.chunk(self.frame()))

    def frame(self) -> pl.DataFrame:
        """Every row's typed columns."""
        if not self.rows.streamed:
            return self.rows.frame(self.reader.names)
        pieces = self._one_pass(partial(_piece_frame, self.reader.names), self.rows.pieces)
        return joined(list(pieces))

    def expecting_sample(self, most: int, seed: int) -> Self:
        """Streamed rows bring back this sample during their next pass, for `sample` to use later."""
        if self.whole is not None:
            return self
        return replace(self, set_aside=SetAside(self.sample_mask(most, seed)))

    def sample(self, mask: Bools) -> tuple[Self, pl.DataFrame]:
        """Some rows in memory, and their typed columns."""
        if self.whole is not None and mask.all():
            return self, self.frame()
        some, ready = self.take(mask), self.set_aside
        frame = ready.frame if ready is not None and np.array_equal(ready.mask, mask) else None
        frame = some.frame() if frame is None else frame
        return replace(some, whole=self.reader.chunk(frame)), frame

    def take(self, mask: Bools) -> Self:
        whole = None if self.whole is None else self.whole.take(mask)
        return type(self)(self.rows.take(mask), self.reader, self.layout.take(mask), self.runner, whole)

    def sample_mask(self, most: int, seed: int) -> Bools:
        mask = np.full(self.n_rows, self.n_rows <= most)
        if self.n_rows > most:
            mask[np.random.default_rng(seed).choice(self.n_rows, most, replace=False)] = True
        return mask

    def sample_in_blocks(self, splits: Splits, most: int, seed: int) -> Chunk:
        """At most so many rows in memory, each with its block."""
        mask = self.sample_mask(most, seed)
        return replace((self if mask.all() else self.take(mask)).loaded().in_memory, block=splits.block[mask])

    def reading_only(self, columns: Collection[str]) -> Self:
        """The same rows for scoring, without reading the other input columns."""
        unread = frozenset(self.inputs.places).difference(columns)
        return replace(self, reader=replace(self.reader, unread=unread), set_aside=None)

    def reduce(
        self,
        summarise: Callable[[Chunk], Summary],
        merge: Callable[[Summary, Summary], Summary],
        block: Ints | None = None,
    ) -> Summary:
        """One pass over the rows, whose blocks are given. Summaries merge in row order."""
        block = np.zeros(self.n_rows, np.int8) if block is None else block
        if self.whole is not None:
            return summarise(replace(self.whole, block=block))
        wanted = self.set_aside if self.set_aside is not None and self.set_aside.frame is None else None
        edges = accumulate((piece.n_rows for piece in self.rows.pieces), initial=0)
        tasks = (
            _Task(piece, block[start:stop], start, np.flatnonzero(wanted.mask[start:stop] if wanted else []))
            for piece, (start, stop) in zip(self.rows.pieces, pairwise(edges), strict=True)
        )
        total: Summary | None = None
        frames = []
        for summary, brought in self._one_pass(
            partial(_summarise_piece, self.reader, summarise, merge), tasks
        ):
            total = summary if total is None else merge(total, summary)
            frames += brought
        if wanted:
            wanted.frame = joined(frames)
        assert total is not None
        return total

    def _one_pass(self, work: Callable[[Any], Any], tasks: Iterable[Any]) -> Iterator[Any]:
        pieces = self.rows.pieces
        task_bytes = 8 * len(self.reader.names) * max(piece.part.n_rows for piece in pieces)
        return self.runner.one_pass(work, tasks, [piece.n_rows for piece in pieces], task_bytes)


@dataclass(frozen=True)
class _Task:
    """A piece with its rows' blocks, its first row's position, and the rows of it to bring back."""

    piece: KeptRows
    block: Ints
    start: int
    wanted: Ints


def _piece_frame(names: list[str], piece: KeptRows) -> pl.DataFrame:
    return joined(list(piece.frames(names)))


def _summarise_piece(
    reader: Reader,
    summarise: Callable[[Chunk], Summary],
    merge: Callable[[Summary, Summary], Summary],
    task: _Task,
) -> tuple[Summary, list[pl.DataFrame]]:
    total, done, brought = None, 0, []
    for frame in task.piece.frames(reader.names):
        end = done + frame.height
        summary = summarise(reader.chunk(frame, task.block[done:end], task.start + done))
        if len(wanted := task.wanted[(done <= task.wanted) & (task.wanted < end)]):
            brought.append(frame[wanted - done])
        total, done = summary if total is None else merge(total, summary), end
    assert total is not None
    return total, brought


def _block_sums(reader: Reader, origin: Floats, n_blocks: int, chunk: Chunk) -> tuple[Profile, TargetSums]:
    return (
        Profile.of(chunk.values, chunk.weight, chunk.block, n_blocks, origin, reader.inputs.level_counts),
        TargetSums.of(reader.outcome.loss, chunk.response, chunk.block, n_blocks),
    )


def _added_sums(
    earlier: tuple[Profile, TargetSums], later: tuple[Profile, TargetSums]
) -> tuple[Profile, TargetSums]:
    return earlier[0] + later[0], earlier[1] + later[1]


def _refuse_huge(profile: Profile, inputs: Inputs) -> None:
    for at in np.flatnonzero(np.maximum(profile.high[-1], -profile.low[-1]) > LARGEST_NUMBER)[:1]:
        raise user_error(
            "input-too-large",
            "Column {name!r} holds numbers beyond {largest:g}, too large to square and add up. "
            "Rescale it, or name the code with --missing.",
            name=inputs.numbers[at].name,
            largest=LARGEST_NUMBER,
        )
