"""Learn additive models on every split, and score them on the rows that they did not see."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import add
from typing import Any, Protocol

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.splits import Splits
from foldwise.core.threads import map_threads
from foldwise.data.variables import Values
from foldwise.learners.additive.learning import AdditivePath, Candidates, learn
from foldwise.learners.additive.term_choices import AdditiveInputs, TermChoices
from foldwise.learners.judging import trials_of
from foldwise.learners.linear.held_out import Scored
from foldwise.learners.linear.smearing import smearing_shift
from foldwise.learners.scoring import Scoring
from foldwise.learners.trials import Trials
from foldwise.objectives.response import Response

# Rows are scored so many at a time, so that the places of every axis stay small.
PIECE_ROWS = 20_000


class ValueBatch(Protocol):
    """As a `Batch`, with the inputs as values and not as a matrix."""

    @property
    def values(self) -> Values: ...

    @property
    def response(self) -> Response: ...

    @property
    def block(self) -> Ints: ...

    @property
    def start(self) -> int: ...


@dataclass(frozen=True)
class AdditiveProblem:
    """sample: the rows that models are learned from, which are all of them unless they are very many.

    reduce: one pass over all the rows, as `Rows.reduce`.
    weight_unit: the weight that counts as one row of evidence.
    """

    declared: AdditiveInputs
    sample: ValueBatch
    reduce: Callable[[Callable[[ValueBatch], Any], Callable[[Any, Any], Any]], Any]
    splits: Splits
    weight_unit: float
    jobs: int = 1

    @property
    def is_sampled(self) -> bool:
        return len(self.sample.block) < len(self.splits.block)

    def training(self, split: int) -> tuple[Values, Response]:
        """The sample's rows that count in a split."""
        response = self.sample.response
        weights = response.weights / self.weight_unit * self.splits.train_blocks(split)[self.sample.block]
        rows = np.flatnonzero(weights)
        return self.sample.values.take(rows), replace(response.take(rows), weight=weights[rows])


def effective_unit(weights: Floats) -> float:
    """The unit in which the weights add up to Kish's effective number of rows."""
    relative = weights / weights.max()
    return float(weights.max() * (relative @ relative) / relative.sum())


@dataclass(frozen=True)
class PathScorer:
    """A path, and the blocks that it is to score."""

    path: AdditivePath
    blocks: Bools

    def pieces(self, batch: ValueBatch) -> list[Scored]:
        rows, pieces = np.flatnonzero(self.blocks[batch.block]), []
        for start in range(0, len(rows), PIECE_ROWS):
            piece = rows[start : start + PIECE_ROWS]
            response, scores = batch.response.take(piece), self.path.scores(batch.values.take(piece))
            pieces.append(Scored(batch.start + piece, response, response.with_offset(scores)))
        return pieces


def learn_splits(
    problem: AdditiveProblem, asked: Sequence[Candidates], smears: bool = False
) -> list[tuple[AdditivePath, ...]]:
    """For each request, a path for each split and a last one for all the rows."""

    def on_split(split: int) -> list[AdditivePath]:
        values, response = problem.training(split)
        paths = list(learn(TermChoices(problem.declared, values, response.weights), response, asked))
        if not smears:
            return paths
        rows = np.arange(len(values))
        return [
            replace(path, shift=smearing_shift(Scored(rows, response, path.scores(values)))) for path in paths
        ]

    return list(zip(*map_threads(on_split, range(len(problem.splits) + 1), problem.jobs), strict=True))


def fold_scorers(splits: Splits, paths: Sequence[AdditivePath]) -> list[PathScorer]:
    return [PathScorer(paths[split], splits.valid_blocks(split)) for split in range(len(splits))]


def score_splits(
    problem: AdditiveProblem,
    learned: Sequence[Sequence[AdditivePath]],
    scorings: Sequence[Scoring],
    with_training: bool,
) -> list[Trials]:
    """The trials of each request, all from one pass over the rows."""
    splits, trials = problem.splits, []
    every_block, n_splits = np.ones(splits.n_blocks, bool), len(splits)
    groups = [
        fold_scorers(splits, paths) + [PathScorer(paths[-1], every_block)] * with_training
        for paths in learned
    ]
    size, scorers = n_splits + with_training, [scorer for group in groups for scorer in group]
    keeps_rows = scorings[0].metric.row_losses is None or scorings[0].tie_breaker is not None
    if keeps_rows:
        scored = gather(problem, scorers)
    else:
        sums = loss_sums(problem, scorers, [scoring for scoring in scorings for _ in range(size)])
    for at, (paths, scoring) in enumerate(zip(learned, scorings, strict=True)):
        complexity, converged = paths[-1].complexity, np.all([path.converged for path in paths], axis=0)
        own = slice(at * size, (at + 1) * size)
        if keeps_rows:
            held, full = scored[own][:n_splits], scored[own][-1] if with_training else None
            trials.append(replace(trials_of(held, full, scoring, complexity, converged), held=()))
        else:
            totals = np.reshape(sums[own], (size, len(complexity) + 1)).T
            means = totals[:-1] / np.where(totals[-1] > 0, totals[-1], np.nan)
            losses, training = means[:, :n_splits], means[:, -1] if with_training else None
            trials.append(
                Trials(losses, totals[-1, :n_splits], complexity, converged, training, link=scoring.link)
            )
    return trials


def gather(problem: AdditiveProblem, scorers: Sequence[PathScorer]) -> list[Scored]:
    """Each scorer's rows and scores, in one pass."""
    pieces = problem.reduce(partial(_pieces, scorers), _add_each) if scorers else []
    return [Scored.joined(of_scorer) for of_scorer in pieces]


def loss_sums(
    problem: AdditiveProblem, scorers: Sequence[PathScorer], scorings: Sequence[Scoring]
) -> list[Floats]:
    """For each scorer, its candidates' weighted losses and then the weight, in one pass that keeps no row."""
    return list(problem.reduce(partial(_loss_sums, scorers, scorings), _add_each)) if scorers else []


def _pieces(scorers: Sequence[PathScorer], batch: ValueBatch) -> list[list[Scored]]:
    return [scorer.pieces(batch) for scorer in scorers]


def _loss_sums(scorers: Sequence[PathScorer], scorings: Sequence[Scoring], batch: ValueBatch) -> list[Floats]:
    sums = [np.zeros(len(scorer.path.fits) + 1) for scorer in scorers]
    for total, scorer, scoring in zip(sums, scorers, scorings, strict=True):
        for piece in scorer.pieces(batch):
            total += np.append(piece.loss_sum(scoring.row_losses), piece.weights.sum())
    return sums


def _add_each(earlier: list[Any], later: list[Any]) -> list[Any]:
    return list(map(add, earlier, later))
