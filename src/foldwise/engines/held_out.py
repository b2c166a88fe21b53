"""The scores that fitted linear models give to rows: each split's model to the rows that it did not see."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import add
from typing import Self

import numpy as np

from foldwise.core.arrays import Array, Bools, Floats, Ints, Matrix
from foldwise.engines.fits import Fits, PathFit
from foldwise.engines.problem import Batch, Problem
from foldwise.objectives.response import Response

# Rows are scored in pieces of about this many numbers, so that no large copy of X is made.
PIECE_SIZE = 200_000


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


@dataclass(frozen=True)
class Scorer:
    """Some candidates of one split, as they act on the columns of X, and the blocks that they are to score.

    coef: (columns or len(used), candidates x outputs). intercept: (candidates, outputs).
    """

    coef: Floats
    intercept: Floats
    used: Ints | None
    blocks: Bools

    def __call__(self, X: Matrix) -> Floats:
        flat = np.asarray((X if self.used is None else X[:, self.used]) @ self.coef)
        return np.asarray(flat.reshape(X.shape[0], *self.intercept.shape) + self.intercept)

    def pieces(self, batch: Batch) -> Iterator[Scored]:
        rows = np.flatnonzero(self.blocks[batch.block])
        dense_width = batch.X.shape[1] if isinstance(batch.X, np.ndarray) else 0
        step = max(PIECE_SIZE // max(dense_width, self.coef.shape[1]), 64) if dense_width else len(batch.y)
        for start in range(0, len(rows), step):
            piece = rows[start : start + step]
            yield Scored.of(batch, piece, self(batch.X[piece]))


def scorer(problem: Problem, fit: PathFit, split: int, candidates: Ints | slice = slice(None)) -> Scorer:
    """For the full fit, the rows to score are all of them."""
    intercept, used = fit.intercept[candidates], fit.used
    coef = fit.coef[candidates].reshape(intercept.size, fit.coef.shape[2]).T
    if problem.term_map is not None and len(coef):
        terms = problem.term_map(split)
        coef, used = (terms if used is None else terms.tocsc()[:, used]) @ coef, None
    splits = problem.splits
    blocks = np.ones(splits.n_blocks, bool) if split == splits.full else splits.valid_blocks(split)
    return Scorer(coef, intercept, used, blocks)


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


def mean_losses(
    problem: Problem, scorers: Sequence[Scorer], row_losses: Callable[[Array, Floats], Floats]
) -> Floats:
    """(candidates, scorers) weighted mean losses, in one pass that keeps no row."""
    sums = problem.rows.reduce(partial(_loss_sums, scorers, row_losses), add)
    return np.asarray(sums[:-1] / np.where(sums[-1] > 0, sums[-1], np.nan))


def _pieces(scorers: Sequence[Scorer], batch: Batch) -> list[list[Scored]]:
    return [list(each.pieces(batch)) for each in scorers]


def _extend_each(earlier: list[list[Scored]], later: list[list[Scored]]) -> list[list[Scored]]:
    return [first + second for first, second in zip(earlier, later, strict=True)]


def _loss_sums(
    scorers: Sequence[Scorer], row_losses: Callable[[Array, Floats], Floats], batch: Batch
) -> Floats:
    """(candidates + 1, scorers); the last row holds the weights."""
    sums = np.zeros((len(scorers[0].intercept) + 1, len(scorers)))
    for column, each in enumerate(scorers):
        for piece in each.pieces(batch):
            sums[:-1, column] += piece.weights @ row_losses(piece.y, piece.scores)
            sums[-1, column] += piece.weights.sum()
    return sums
