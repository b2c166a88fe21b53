"""Which levels of each category get a term, as each split's training rows decide."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.learners.linear.design.profile import Profile

# A category is rare when it falls short of both.
RARE_ROWS, RARE_SHARE = 10, 0.005


def rare_levels(learned: Profile, level_counts: Ints) -> Bools:
    """(splits + 1, levels) those that each split saw, but seldom."""
    total = learned.levels.sum(axis=1, keepdims=True) / max(len(level_counts), 1)
    return np.asarray((learned.levels > 0) & (learned.levels < np.minimum(RARE_ROWS, RARE_SHARE * total)))


@dataclass(frozen=True)
class Encoding:
    """levels: (levels, 2) every category and level in turn.

    shares, seen, used: (splits + 1, levels) each one's share of a split's training rows, whether the split
    saw it, and whether it gets a term.
    """

    levels: Ints
    shares: Floats
    seen: Bools
    used: Bools

    @classmethod
    def of(cls, learned: Profile, level_counts: Ints, pooled: Bools, referenced: Bools) -> Self:
        """pooled, referenced: (categories,) those whose rare levels get no term, and those with a reference.

        The reference is the first level seen, and has no term; where rare levels are pooled, they serve as
        one. A category of two levels always has a reference, since one term would mirror the other.
        """
        starts = np.cumsum(level_counts) - level_counts
        category = np.repeat(np.arange(len(level_counts)), level_counts)
        level = np.arange(len(category)) - starts[category]
        weights, seen = learned.levels, learned.levels > 0

        def in_category(cells: Floats | Bools) -> Floats:
            totals = np.add.reduceat(cells, starts, axis=1, dtype=float) if len(starts) else cells
            return np.asarray(totals[:, category], float)

        seen_before: Ints = np.cumsum(seen, axis=1) - seen
        is_first = seen_before == seen_before[:, starts[category]]
        rare = rare_levels(learned, level_counts) & pooled[category]
        has_reference = (in_category(seen) <= 2) | (referenced[category] & (in_category(rare) == 0))
        used = seen & ~rare & ~(is_first & has_reference)
        return cls(np.column_stack([category, level]), weights / in_category(weights), seen, used)

    def unseen(self, split: int, category: int) -> tuple[int, ...]:
        return tuple(self.levels[~self.seen[split] & (self.levels[:, 0] == category), 1].tolist())
