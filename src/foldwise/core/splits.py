"""Which rows train and which validate."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from foldwise.core.arrays import Array, Bools, Floats, Ints
from foldwise.core.errors import user_error


@dataclass(frozen=True, eq=False)
class Splits:
    """Rows fall into blocks, and each split trains on some blocks and validates on others.

    Sums over a block (moments, gradients, counts) are therefore made once and shared by every split.
    Without `train` and `valid`, split i validates block i and trains on all the others, which covers
    k-fold and leave-one-out. Split number `len(splits)`, also called `full`, trains on every block.

    block: (rows,) in 0 .. n_blocks - 1; no block is empty.
    train: (splits, blocks), how many times the block counts in training.
    valid: (splits, blocks).
    with_full: the fit to every block is wanted too. Without it, a slow learner saves itself that fit.
    """

    block: Ints
    train: Floats | None = None
    valid: Bools | None = None
    with_full: bool = True

    @classmethod
    def none(cls, n_rows: int) -> Self:
        """No validation: only the full fit."""
        return cls(np.zeros(n_rows, np.int8), np.zeros((0, 1)), np.zeros((0, 1), bool))

    @classmethod
    def each_row(cls, n_rows: int) -> Self:
        return cls(np.arange(n_rows))

    @classmethod
    def from_pairs(cls, pairs: Iterable[tuple[Array, Array]], n_rows: int) -> Self:
        """From (training rows, validation rows) pairs; rows that always go together form a block."""
        rows = np.arange(n_rows)
        roles = []
        for number, pair in enumerate(pairs, 1):
            if not all(len(side) for side in pair):
                raise user_error(
                    "split-side-empty",
                    "Split {number} has no rows on one side. Use fewer folds.",
                    number=number,
                )
            role = 2 * np.bincount(rows[np.asarray(pair[0])], minlength=n_rows).astype(np.int32)
            role[np.asarray(pair[1])] += 1
            roles.append(role)
        if not roles:
            raise user_error(
                "cv-no-split", "cv holds no split. Give a number of folds, or (train, test) index pairs."
            )
        if all(role.min() >= 1 and role.max() <= 2 for role in roles):
            held_out = [np.flatnonzero(role == 1) for role in roles]
            block = np.full(n_rows, -1)
            for number, some in enumerate(held_out):
                block[some] = number
            if sum(map(len, held_out)) == n_rows and block.min() >= 0:
                return cls(block)
        patterns, block = np.unique(roles, axis=1, return_inverse=True)
        return cls(block.ravel(), (patterns // 2).astype(float), patterns % 2 == 1)

    @cached_property
    def n_blocks(self) -> int:
        return int(self.block.max()) + 1

    def __len__(self) -> int:
        return self.n_blocks if self.train is None else len(self.train)

    @property
    def full(self) -> int:
        return len(self)

    @property
    def fits(self) -> range:
        """The numbers of the splits that are to be fitted."""
        return range(len(self) + self.with_full)

    def without_full(self) -> Self:
        return replace(self, with_full=False)

    @property
    def leave_one_out(self) -> bool:
        """Each split leaves out one row: split i, the row whose block is i."""
        return self.train is None and self.n_blocks == len(self.block)

    @property
    def repeats(self) -> float:
        """How many times a row is held out, on average over those that ever are."""
        if self.valid is None or not self.valid.any():
            return 1.0
        times = self.valid.sum(axis=0)[self.block]
        return float(times[times > 0].mean())

    def train_blocks(self, split: int) -> Floats:
        """(blocks,) how many times each block counts in the split's training rows."""
        if split == self.full:
            return np.ones(self.n_blocks)
        if self.train is None:
            return np.where(np.arange(self.n_blocks) == split, 0.0, 1.0)
        return np.asarray(self.train[split])

    def valid_blocks(self, split: int) -> Bools:
        return np.asarray(np.arange(self.n_blocks) == split if self.valid is None else self.valid[split])

    def held_out_totals(self, by_block: Floats) -> Floats:
        """(splits,) from (blocks,)."""
        return by_block if self.valid is None else np.asarray(self.valid @ by_block)

    def with_fold_models(self) -> "Splits":
        """The same splits spelled out, since solvers keep no fold models for plain leave-one-out."""
        if not self.leave_one_out:
            return self
        return Splits(self.block, 1 - np.eye(len(self)), np.eye(len(self), dtype=bool))

    def only(self, numbers: Sequence[int]) -> "Splits":
        """Some of the splits, on the same blocks."""
        train, valid = (np.array(list(map(side, numbers))) for side in (self.train_blocks, self.valid_blocks))
        return Splits(self.block, train, valid)

    def restricted(self, rows: Bools) -> "Splits":
        """The same splits on some of the rows. A split left with no rows on one side goes."""
        kept, block = np.unique(self.block[rows], return_inverse=True)
        if self.train is None or self.valid is None:
            return Splits(block)
        train, valid = self.train[:, kept], self.valid[:, kept]
        whole = train.any(axis=1) & valid.any(axis=1)
        return Splits(block, train[whole], valid[whole])

    def over_training(self, values: Floats, combine: np.ufunc = np.add, empty: float = 0.0) -> Floats:
        """Combine (blocks, ...) values over each split's training blocks, and then all: (splits + 1, ...)."""
        if self.train is not None:
            counts = np.array([self.train_blocks(split) for split in range(len(self) + 1)], float)
            if combine is np.add:
                return np.tensordot(counts, values, axes=1)
            # A block that trains twice moves no least or greatest value.
            return np.array([combine.reduce(values[each > 0], initial=empty) for each in counts], float)
        # The blocks before with the blocks after: taking one block off the total would lose digits.
        padding = np.full((1, *values.shape[1:]), empty)
        before = combine.accumulate(np.concatenate([padding, values]))
        after = combine.accumulate(np.concatenate([padding, padding, values[:0:-1]]))[::-1]
        return np.asarray(combine(before, after))

    def train_rows(self, split: int) -> Ints:
        """Row numbers, repeated as often as they count."""
        return np.repeat(np.arange(len(self.block)), self.train_blocks(split).astype(int)[self.block])

    def valid_rows(self, split: int) -> Ints:
        return np.flatnonzero(self.valid_blocks(split)[self.block])
