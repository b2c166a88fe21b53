"""Rows as arrays, held in memory or read again for each pass, behind one interface."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Self, TypeVar

import numpy as np
import polars as pl

from foldwise.core.arrays import Array, Bools, Floats, Ints
from foldwise.core.folds import Layout
from foldwise.features.variables import Inputs, Values
from foldwise.model.target import Target
from foldwise.workflow.runner import Runner
from foldwise.workflow.selection import Piece, Selection

Summary = TypeVar("Summary")


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of a dataset, from position `start`. With a log target, y is the logarithm."""

    values: Values
    y: Array
    weight: Floats | None
    block: Ints
    start: int = 0

    def take(self, rows: Array | slice, start: int = 0) -> Self:
        weight = None if self.weight is None else self.weight[rows]
        return type(self)(self.values.take(rows), self.y[rows], weight, self.block[rows], start)


@dataclass(frozen=True)
class Reader:
    inputs: Inputs
    target: Target
    weight: str | None

    @property
    def names(self) -> list[str]:
        columns = [variable.column for variable in (*self.inputs.numbers, *self.inputs.categories)]
        return list(dict.fromkeys([*columns, self.target.name, *([self.weight] if self.weight else [])]))

    def chunk(self, frame: pl.DataFrame, block: Ints | None = None, start: int = 0) -> Chunk:
        y = self.target.encode(frame[self.target.name])
        return Chunk(
            self.inputs.values(frame),
            np.log(y) if self.target.log else y,
            frame[self.weight].to_numpy() if self.weight else None,
            np.zeros(frame.height, np.int8) if block is None else block,
            start,
        )


@dataclass(frozen=True)
class Dataset:
    """`whole` holds every row, unless they stream."""

    rows: Selection
    reader: Reader
    layout: Layout
    runner: Runner
    whole: Chunk | None = None

    @property
    def n_rows(self) -> int:
        return self.layout.n_rows

    def loaded(self) -> Self:
        if self.whole is not None:
            return self
        return replace(self, whole=self.reader.chunk(self.rows.frame(self.reader.names)))

    def take(self, mask: Bools) -> Self:
        whole = None if self.whole is None else self.whole.take(mask)
        return replace(self, rows=self.rows.take(mask), layout=self.layout.take(mask), whole=whole)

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
        return replace(self, reader=replace(self.reader, inputs=Inputs((), ())), whole=whole)

    def target_sd(self) -> float:
        weight, mean, variance = np.array(self.target_only().reduce(_target_moments, add)).T
        return float(
            np.sqrt(np.average(variance + (mean - np.average(mean, weights=weight)) ** 2, weights=weight))
        )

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
        starts = np.cumsum([0, *(piece.n_rows for piece in self.rows.pieces)]).tolist()
        tasks = [
            (piece, block[start : start + piece.n_rows], start)
            for piece, start in zip(self.rows.pieces, starts, strict=False)
        ]
        work = partial(_summarise_piece, self.reader, summarise, merge)
        return reduce(merge, self.runner.one_pass(work, tasks, [piece.n_rows for piece in self.rows.pieces]))


def _target_moments(chunk: Chunk) -> list[tuple[float, float, float]]:
    mean, weight = np.average(chunk.y, weights=chunk.weight, returned=True)
    return [(float(weight), float(mean), float(np.average(np.square(chunk.y - mean), weights=chunk.weight)))]


def _summarise_piece(
    reader: Reader,
    summarise: Callable[[Chunk], Summary],
    merge: Callable[[Summary, Summary], Summary],
    task: tuple[Piece, Ints, int],
) -> Summary:
    piece, block, start = task
    total, done = None, 0
    for frame in piece.frames(reader.names):
        summary = summarise(reader.chunk(frame, block[done : done + frame.height], start + done))
        total, done = summary if total is None else merge(total, summary), done + frame.height
    assert total is not None
    return total
