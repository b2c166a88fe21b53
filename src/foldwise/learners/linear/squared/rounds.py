"""Which splits share one pass over the rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.splits import Splits

# A pass may always hold this many blocks' moments, and more while they fit in the given bytes.
FEWEST_BLOCKS = 24
MOST_BLOCKS = 128
PASS_BYTES = 2**25


@dataclass(frozen=True)
class SharedPass:
    """Some splits, and the coarsest blocks that serve them: blocks that they all treat alike are joined.

    splits: the splits' numbers.
    joined: (blocks,) each block's coarse block; None where they are the same.
    train, valid: (len(splits), coarse blocks).
    """

    splits: tuple[int, ...]
    joined: Ints | None
    train: Floats
    valid: Floats


def plan_rounds(splits: Splits, wanted: Sequence[int], n_columns: int) -> list[SharedPass]:
    """Cover the wanted splits in order. K-fold and time-ordered splits need just one round."""
    room = min(max(FEWEST_BLOCKS, PASS_BYTES // (8 * (n_columns + 2) ** 2)), MOST_BLOCKS)
    if splits.train is None:
        return [_leaving_out(splits, wanted[i : i + room]) for i in range(0, len(wanted), room)]
    rounds = []
    members: list[int] = []
    joined = np.zeros(splits.n_blocks, np.intp)
    for split in wanted:
        role = (2 * splits.train_blocks(split) + _valid(splits, split)).astype(np.intp)
        finer = np.unique(joined * (role.max() + 1) + role, return_inverse=True)[1]
        if members and finer.max() >= room:
            rounds.append(_general(splits, members, joined))
            members, finer = [], np.unique(role, return_inverse=True)[1]
        members.append(split)
        joined = finer
    return [*rounds, _general(splits, members, joined)]


def _leaving_out(splits: Splits, members: Sequence[int]) -> SharedPass:
    left_out = [split for split in members if split != splits.full]
    joined, blocks = None, np.arange(splits.n_blocks)
    if len(left_out) < splits.n_blocks:
        joined, blocks = np.full(splits.n_blocks, len(left_out)), np.array([*left_out, -1])
        joined[left_out] = np.arange(len(left_out))
    valid = (np.array(members)[:, None] == blocks).astype(float)
    return SharedPass(tuple(members), joined, 1.0 - valid, valid)


def _general(splits: Splits, members: Sequence[int], joined: Ints) -> SharedPass:
    examples = np.unique(joined, return_index=True)[1]
    train = np.array([splits.train_blocks(split)[examples] for split in members], float)
    return SharedPass(
        tuple(members), joined, train, np.array([_valid(splits, split)[examples] for split in members])
    )


def _valid(splits: Splits, split: int) -> Floats:
    return np.zeros(splits.n_blocks) if split == splits.full else splits.valid_blocks(split).astype(float)
