"""Some rows of one or more tables, to be read whenever they are needed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from foldwise.core.arrays import Array, Bools, Ints
from foldwise.data import Part, Table


@dataclass(frozen=True)
class KeptRows:
    """The kept rows of one part, at a bit a row. It pickles, so that a worker can read it."""

    part: Part
    bits: Array
    n_rows: int

    @classmethod
    def of(cls, part: Part, keep: Bools) -> Self:
        return cls(part, np.packbits(keep), int(np.count_nonzero(keep)))

    @property
    def keep(self) -> Bools:
        return np.unpackbits(self.bits, count=self.part.n_rows).view(bool)

    def frames(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        left = self.keep
        for frame in self.part.read(names):
            keep, left = left[: frame.height], left[frame.height :]
            if keep.all():
                yield frame
            elif keep.any():
                yield frame.filter(keep) if frame.width else frame.head(int(keep.sum()))


@dataclass(frozen=True)
class Selection:
    pieces: tuple[KeptRows, ...]
    streamed: bool

    @classmethod
    def of(cls, table: Table) -> Self:
        return cls(
            tuple(KeptRows.of(part, np.ones(part.n_rows, bool)) for part in table.parts), table.streamed
        )

    @property
    def n_rows(self) -> int:
        return sum(piece.n_rows for piece in self.pieces)

    def __add__(self, other: Self) -> Self:
        return type(self)(self.pieces + other.pieces, self.streamed or other.streamed)

    def take(self, mask: Bools) -> Self:
        """mask: (rows of this selection,)."""
        pieces, start = [], 0
        for piece in self.pieces:
            keep = piece.keep
            keep[keep.copy()], start = mask[start : start + piece.n_rows], start + piece.n_rows
            pieces.append(KeptRows.of(piece.part, keep))
        return type(self)(tuple(piece for piece in pieces if piece.n_rows), self.streamed)

    def frames(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        for piece in self.pieces:
            yield from piece.frames(names)

    def frame(self, names: Sequence[str]) -> pl.DataFrame:
        return joined(list(self.frames(names)))

    def head(self, names: Sequence[str], count: int) -> pl.DataFrame:
        """The first rows, without reading the rest."""
        frames, n_rows = [], 0
        for frame in self.frames(names):
            frames.append(frame.head(count - n_rows))
            if (n_rows := n_rows + frame.height) >= count:
                break
        return joined(frames)

    def row_numbers(self) -> Ints:
        """Each row's place among its table's data rows, counted from 1."""
        return np.concatenate([piece.part.row_numbers()[piece.keep] for piece in self.pieces])


def joined(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    return frames[0] if len(frames) == 1 else pl.concat(frames, rechunk=True)
