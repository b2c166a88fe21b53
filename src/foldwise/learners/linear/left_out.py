"""Leave-one-out scores that need the fit without the row, where an engine gives only the row's score."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints, Matrix
from foldwise.core.splits import Splits
from foldwise.learners.linear.problem import Clipping, Problem, RowsInMemory

ROWS_AT_ONCE = 64


def rows_beyond_the_rest(problem: Problem) -> Ints:
    """The rows that holding changes once they are left out: at most two for each input."""
    batch, holding = problem.rows.whole, problem.holding
    if holding is None or not holding.terms.any():
        return np.zeros(0, int)
    assert batch is not None
    splits = enumerate(batch.block.tolist())
    return np.flatnonzero([holding.outside(batch.X[row : row + 1], split)[0] for row, split in splits])


def refit_problems(problem: Problem, rows: Ints) -> Iterator[tuple[Ints, Problem]]:
    """The rows in groups, each with a problem whose split i leaves out the group's row i."""
    batch = problem.rows.whole
    assert batch is not None
    # A group leaves some rows over, so that its splits are not themselves taken for leave-one-out.
    step = min(ROWS_AT_ONCE, len(batch.y) - 1)
    for some in (rows[start : start + step] for start in range(0, len(rows), step)):
        block = np.full(len(batch.y), len(some))
        block[some] = np.arange(len(some))
        valid = np.eye(len(some), len(some) + 1, dtype=bool)
        renumbered = _Renumbered(problem, [*batch.block[some].tolist(), problem.splits.full])
        yield (
            some,
            Problem(
                RowsInMemory(replace(batch, block=block)),
                Splits(block, 1.0 - valid, valid),
                problem.loss,
                problem.term_map and renumbered.term_map,
                jobs=problem.jobs,
                holding=problem.holding and renumbered,
            ),
        )


@dataclass(frozen=True)
class _Renumbered:
    """A problem's term map and holding, for splits that are some of its own."""

    problem: Problem
    splits: list[int]

    def term_map(self, split: int) -> Matrix:
        assert self.problem.term_map is not None
        return self.problem.term_map(self.splits[split])

    @property
    def terms(self) -> Bools:
        return self._holding.terms

    def outside(self, X: Floats, split: int) -> Bools:
        return self._holding.outside(X, self.splits[split])

    def rows(self, X: Floats, split: int) -> Matrix:
        return self._holding.rows(X, self.splits[split])

    @property
    def _holding(self) -> Clipping:
        assert self.problem.holding is not None
        return self.problem.holding
