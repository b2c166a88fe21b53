"""A path of linear models that is fitted to a matrix, ready to be cross-validated."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.splits import Splits
from foldwise.learners.linear.problem import Batch, Fits, Path, PathFit, Problem, Weights, block_weights
from foldwise.learners.linear.solve import fit_path, is_wide
from foldwise.learners.scores import Scored, ScorePath, Scorer, Selected
from foldwise.model.outcomes import Outcome, unnamed_outcome
from foldwise.objectives.losses import Squared

Summary = TypeVar("Summary")
DECADES_PER_WIDENING = 2
# A loss that fell by less than this share over the grid's last decade has levelled off.
LEVEL = 1e-3
# Dense rows are scored in pieces of about this many numbers, so that no large copy of X is made.
PIECE_SIZE = 200_000


@dataclass(frozen=True, eq=False)
class MatrixPath(ScorePath):
    """asked: the path as it was given. Only a grid that it left to the solver is widened."""

    outcome: Outcome
    splits: Splits
    problem: Problem
    asked: Path
    fits: Fits

    @classmethod
    def fit(cls, problem: Problem, path: Path) -> Self:
        return cls(unnamed_outcome(path.loss), problem.splits, problem, path, fit_path(problem, path))

    def __len__(self) -> int:
        return len(self.fits.strengths)

    def of_split(self, split: int) -> PathFit:
        return self.fits.full if split == self.splits.full else self.fits.folds[split]

    @property
    def converged(self) -> Bools:
        fits = self.fits
        left_out = [] if fits.left_out_converged is None else [fits.left_out_converged]
        return np.asarray(np.all([*(fit.converged for fit in (fits.full, *fits.folds)), *left_out], axis=0))

    def scorer(self, split: int, candidates: Selected) -> Scorer:
        return partial(_scores, self.of_split(split).on_columns(self.problem, split, candidates))

    def reduce(
        self, summarise: Callable[[Any], Summary], merge: Callable[[Summary, Summary], Summary]
    ) -> Summary:
        return self.problem.rows.reduce(summarise, merge)

    @property
    def split_weights(self) -> Floats:
        return self.splits.held_out_totals(block_weights(self.problem))

    @property
    def piece_rows(self) -> int:
        rows = self.problem.rows
        if rows.whole is not None and not isinstance(rows.whole.X, np.ndarray):
            return len(rows.whole.y)
        return max(PIECE_SIZE // max(rows.n_columns, self.fits.full.intercept.size), 64)

    @property
    def left_out(self) -> Scored | None:
        if self.fits.left_out is None:
            return None
        assert self.problem.rows.whole is not None
        rows = np.argsort(self.splits.block)
        return Scored.of(self.problem.rows.whole, rows, self.fits.left_out[rows])

    def squared_errors(self) -> Floats | None:
        if not isinstance(self.asked.loss, Squared) or is_wide(self.problem, self.asked):
            return None
        from foldwise.learners.linear.squared.fit import squared_errors

        errors = squared_errors(self.problem, self.fits)
        return None if errors is None else np.column_stack(errors)

    def widened(self, mean_losses: Floats) -> Self | None:
        grid = self.wider_grid(mean_losses) if self.asked.strengths is None else None
        if grid is None or not self.converged[-1]:
            return None
        return replace(self, fits=fit_path(self.problem, replace(self.asked, strengths=grid)))

    def wider_grid(self, mean: Floats) -> Floats | None:
        """The grid continued past the end at which the loss is least and still falling, if there is one."""
        grid = self.fits.strengths
        if len(grid) < 2 or np.isnan(mean).all():
            return None
        best = int(np.nanargmin(mean))
        at_weak_end = best == len(grid) - 1
        # Nothing lies beyond a model with no penalised terms left, or beyond one with no penalty.
        can_shrink = best == 0 and self.fits.complexity[0] > self.asked.penalty.n_forced + 0.01
        if not (at_weak_end or can_shrink) or not 0 < grid[best] < np.inf:
            return None
        with np.errstate(divide="ignore"):
            decades = np.log10(grid / grid[best])
        a_decade_back = int(np.argmin(np.where(decades == 0, np.inf, np.abs(np.abs(decades) - 1))))
        # Where classes are all but parted, the loss falls by a large share of next to nothing without end.
        scale = mean[0] if self.outcome.classes and at_weak_end else mean[best]
        if not mean[a_decade_back] - mean[best] > LEVEL * scale:
            return None
        step = -decades[best - 1 if at_weak_end else 1]
        if not np.isfinite(step):
            return None
        count = int(np.clip(np.ceil(DECADES_PER_WIDENING / abs(step)), 1, len(grid) // 2))
        beyond = grid[best] * np.logspace(0, np.sign(step) * DECADES_PER_WIDENING, count + 1)[1:]
        return np.concatenate([grid, beyond] if at_weak_end else [beyond[::-1], grid])


def _scores(weights: Weights, batch: Batch, rows: Ints) -> Floats:
    return weights(batch.X[rows])
