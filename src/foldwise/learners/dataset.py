"""Rows as arrays, held in memory or read again for each pass, behind one interface."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, Self, TypeVar

import numpy as np
import polars as pl

from foldwise.core.arrays import Array, Bools, Floats, Ints
from foldwise.core.folds import Layout
from foldwise.core.runner import Runner
from foldwise.data.selection import KeptRows, Selection, joined
from foldwise.data.variables import Inputs, Values
from foldwise.model.members import Predictor
from foldwise.model.target import Target
from foldwise.model.terms.term import weighted_sds
from foldwise.objectives.losses import Loss
from foldwise.objectives.response import Response

Summary = TypeVar("Summary")


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of a dataset, from position `start`. With a log target, y is the logarithm."""

    values: Values
    response: Response
    block: Ints
    start: int = 0

    @property
    def y(self) -> Array:
        return self.response.y

    @property
    def weight(self) -> Floats | None:
        return self.response.weight

    def take(self, rows: Array | slice, start: int = 0) -> Self:
        return type(self)(self.values.take(rows), self.response.take(rows), self.block[rows], start)

    def sd_of(self, columns: Floats) -> Floats:
        """The weighted standard deviation of each of these rows' (rows, n) columns."""
        return weighted_sds(columns, self.weight)


@dataclass(frozen=True)
class Reader:
    """From typed columns to arrays. `loss` is the run's, whose best constant is the baseline."""

    inputs: Inputs
    target: Target
    loss: Loss
    weight: str | None = None
    exposure: str | None = None
    unread: frozenset[str] = frozenset()

    @property
    def names(self) -> list[str]:
        columns = [name for name in self.inputs.places if name not in self.unread]
        return list(dict.fromkeys([*columns, self.target.name, *filter(None, (self.weight, self.exposure))]))

    def chunk(self, frame: pl.DataFrame, block: Ints | None = None, start: int = 0) -> Chunk:
        y = self.target.encode(frame[self.target.name])
        response = Response(
            np.log(y) if self.target.log else y,
            frame[self.weight].to_numpy() if self.weight else None,
            np.log(frame[self.exposure].to_numpy()) if self.exposure else None,
        )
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

    @property
    def n_rows(self) -> int:
        return self.layout.n_rows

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
        """The same rows, told what `sample` will be asked for."""
        if self.whole is not None:
            return self
        return replace(self, set_aside=SetAside(self.sample_mask(most, seed)))

    def sample(self, mask: Bools) -> tuple[Self, pl.DataFrame]:
        """Some rows in memory, and their typed columns."""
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

    def target_only(self) -> Self:
        """The same rows without their inputs, which is all that the baseline needs to read."""
        whole = self.whole
        if whole is not None:
            whole = replace(whole, values=Values(whole.values.numbers[:, :0], whole.values.codes[:, :0]))
        return replace(self, reader=replace(self.reader, inputs=Inputs((), ())), whole=whole, set_aside=None)

    def for_scoring(self, predictor: Predictor) -> Self:
        """The same rows, without reading the columns that the predictor ignores."""
        unread = set(self.reader.names) - predictor.columns(self.reader.inputs)
        return replace(self, reader=replace(self.reader, unread=frozenset(unread)), set_aside=None)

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
