"""The scores that fitted linear models give to rows: each split's model to the rows that it did not see."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from foldwise.core.arrays import Array, Bools, Floats, Ints, Matrix
from foldwise.learners.linear.fits import Fits, PathFit
from foldwise.learners.linear.problem import Batch, Clipping, Problem
from foldwise.objectives.response import Response

# Rows are scored in pieces of about this many numbers, so that no large copy of X is made.
PIECE_SIZE = 200_000

# (rows, candidates) losses, from y and scores.
RowLosses = Callable[[Array, Floats], Floats]


@dataclass(frozen=True)
class Scored:
    """Rows with their truth, and their scores of shape (rows, candidates, outputs), offset included."""

    rows: Ints
    response: Response
    scores: Floats

    @classmethod
    def of(cls, batch: Batch, rows: Ints, scores: Floats) -> Self:
        """Some rows of a batch, from scores that still lack the offset."""
        response = batch.response.take(rows)
        return cls(batch.start + rows, response, response.with_offset(scores))

    @classmethod
    def joined(cls, pieces: Sequence["Scored"]) -> Self:
        return cls(
            np.concatenate([piece.rows for piece in pieces]),
            Response.joined([piece.response for piece in pieces]),
            np.concatenate([piece.scores for piece in pieces]),
        )

    def take(self, at: Array | slice) -> Self:
        return type(self)(self.rows[at], self.response.take(at), self.scores[at])

    @property
    def y(self) -> Array:
        return self.response.y

    @property
    def weight(self) -> Floats | None:
        return self.response.weight

    @property
    def weights(self) -> Floats:
        return self.response.weights

    def loss_sum(self, row_losses: RowLosses) -> Floats:
        """(candidates,) weighted. A row of no weight adds nothing, even where its loss is infinite."""
        counted = self if self.weight is None or self.weight.all() else self.take(self.weight > 0)
        return np.asarray(counted.weights @ row_losses(counted.y, counted.scores))


@dataclass(frozen=True)
class HeldTerms:
    """How a split scores the rows beyond its training range.

    free, held: (columns, candidates x outputs) the coefficients that act on a row as it is, and as clipped.
    """

    holding: Clipping
    split: int
    free: Floats
    held: Floats

    def rescore(self, X: Floats, scores: Floats) -> None:
        # Adding a correction instead would lose every digit of a row that is very far out.
        if (outside := self.holding.outside(X, self.split)).any():
            scores[outside] = X[outside] @ self.free + self.holding.rows(X[outside], self.split) @ self.held


@dataclass(frozen=True)
class Scorer:
    """Some candidates of one split, as they act on the columns of X, and the blocks that they are to score.

    coef: (columns or len(used), candidates x outputs). intercept: (candidates, outputs).
    """

    coef: Floats
    intercept: Floats
    used: Ints | None
    blocks: Bools
    held: HeldTerms | None = None
    ceiling: float | None = None

    def __call__(self, X: Matrix) -> Floats:
        flat = np.asarray((X if self.used is None else X[:, self.used]) @ self.coef)
        if self.held is not None:
            self.held.rescore(X, flat)
        scores = np.asarray(flat.reshape(X.shape[0], *self.intercept.shape) + self.intercept)
        return scores if self.ceiling is None else np.minimum(scores, self.ceiling)

    def pieces(self, batch: Batch) -> Iterator[Scored]:
        rows = np.flatnonzero(self.blocks[batch.block])
        dense_width = batch.X.shape[1] if isinstance(batch.X, np.ndarray) else 0
        step = max(PIECE_SIZE // max(dense_width, self.coef.shape[1]), 64) if dense_width else len(batch.y)
        for start in range(0, len(rows), step):
            piece = rows[start : start + step]
            yield Scored.of(batch, piece, self(batch.X[piece]))


def scorer(problem: Problem, fit: PathFit, split: int, candidates: Ints | slice = slice(None)) -> Scorer:
    """For the full fit, the rows to score are all of them, and none lies beyond its range."""
    splits, holding, used = problem.splits, problem.holding, fit.used
    intercept = fit.intercept[candidates]
    coef = fit.coef[candidates].reshape(intercept.size, fit.coef.shape[2]).T
    blocks = np.ones(splits.n_blocks, bool) if split == splits.full else splits.valid_blocks(split)
    held = None
    if holding is not None and split != splits.full:
        is_held = (holding.terms if used is None else holding.terms[used])[:, None]
        if (coef * is_held).any():
            parts = (_on_columns(problem, split, coef * mask, used) for mask in (~is_held, is_held))
            held = HeldTerms(holding, split, *parts)
    if problem.term_map is not None and len(coef):
        coef, used = _on_columns(problem, split, coef, used), None
    ceiling = None if problem.ceilings is None else float(problem.ceilings[split])
    return Scorer(coef, intercept, used, blocks, held, ceiling)


def _on_columns(problem: Problem, split: int, coef: Floats, used: Ints | None) -> Floats:
    """Coefficients of terms, or of the used ones, as they act on all the columns."""
    if problem.term_map is not None:
        terms = problem.term_map(split)
        return np.asarray((terms if used is None else terms.tocsc()[:, used]) @ coef)
    spread = np.zeros((problem.rows.n_columns, coef.shape[1]))
    spread[slice(None) if used is None else used] = coef
    return spread


def fold_scorers(problem: Problem, fits: Fits, candidates: Ints | slice = slice(None)) -> list[Scorer]:
    return [scorer(problem, fit, split, candidates) for split, fit in enumerate(fits.folds)]


def gather(problem: Problem, scorers: Sequence[Scorer]) -> list[Scored]:
    """Each scorer's rows and scores, in one pass."""
    pieces = problem.rows.reduce(partial(_pieces, scorers), _extend_each)
    return [Scored.joined(of_scorer) for of_scorer in pieces]


def held_out_scores(problem: Problem, fits: Fits, candidates: Ints | slice = slice(None)) -> list[Scored]:
    """One `Scored` for each split; under leave-one-out, a single one with every row, in the splits' order."""
    if fits.left_out is None:
        return gather(problem, fold_scorers(problem, fits, candidates))
    assert problem.rows.whole is not None
    rows = np.argsort(problem.splits.block)
    return [Scored.of(problem.rows.whole, rows, fits.left_out[:, candidates][rows])]


def mean_losses(problem: Problem, scorers: Sequence[Scorer], row_losses: RowLosses) -> Floats:
    """(candidates, scorers) weighted mean losses, in one pass that keeps no row."""
    return mean_losses_of_each(problem, [(scorers, row_losses)])[0]


def mean_losses_of_each(
    problem: Problem, asked: Sequence[tuple[Sequence[Scorer], RowLosses]]
) -> list[Floats]:
    """Several `mean_losses`, which share their pass."""
    totals = problem.rows.reduce(partial(_each_loss_sums, asked), _add_each) if asked else []
    return [sums[:-1] / np.where(sums[-1] > 0, sums[-1], np.nan) for sums in totals]


def _pieces(scorers: Sequence[Scorer], batch: Batch) -> list[list[Scored]]:
    return [list(each.pieces(batch)) for each in scorers]


def _extend_each(earlier: list[list[Scored]], later: list[list[Scored]]) -> list[list[Scored]]:
    return [first + second for first, second in zip(earlier, later, strict=True)]


def _add_each(earlier: list[Floats], later: list[Floats]) -> list[Floats]:
    return [first + second for first, second in zip(earlier, later, strict=True)]


def _each_loss_sums(asked: Sequence[tuple[Sequence[Scorer], RowLosses]], batch: Batch) -> list[Floats]:
    return [_loss_sums(scorers, row_losses, batch) for scorers, row_losses in asked]


def _loss_sums(scorers: Sequence[Scorer], row_losses: RowLosses, batch: Batch) -> Floats:
    """(candidates + 1, scorers); the last row holds the weights."""
    sums = np.zeros((len(scorers[0].intercept) + 1, len(scorers)))
    for column, each in enumerate(scorers):
        for piece in each.pieces(batch):
            sums[:-1, column] += piece.loss_sum(row_losses)
            sums[-1, column] += piece.weights.sum()
    return sums
