"""The one cross-validation: from paths of fitted models to each candidate's loss on each split."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Generic, TypeVar

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.learners.calibration import calibrated, calibration
from foldwise.learners.scores import Piece, Scan, Scored, ScorePath, added_pairwise
from foldwise.metrics.decisions import best_f_cut
from foldwise.metrics.definitions import METRICS, Metric, ratio, sweep
from foldwise.model.outcomes import Outcome

MOST_WIDENINGS = 3
# Ranking metrics need every row's score, so candidates are taken in groups of about this many scores.
MOST_SCORES = 8_000_000

Kind = TypeVar("Kind", bound=ScorePath, covariant=True)
Scorable = TypeVar("Scorable", bound=ScorePath)


@dataclass(frozen=True, eq=False)
class Trial(Generic[Kind]):
    """Candidate number `at` of a path, cross-validated. Lower losses are better, and NaN is undefined.

    losses, weights: (splits,). A split whose held-out rows do not define the metric weighs nothing.
    training: the loss of the fit to all the rows on those rows, where it was asked for.
    tie_losses: (splits,) log-losses, where the metric cannot see probabilities.
    """

    path: Kind
    at: int
    losses: Floats
    weights: Floats
    training: float = np.nan
    tie_losses: Floats | None = None

    @cached_property
    def mean(self) -> float:
        return float(mean_losses([self])[0])

    def raw_held_out(self) -> list[Scored]:
        return self.path.held_out(np.array([self.at]))

    def held_out(self) -> list[Scored]:
        """Each split's held-out scores, with margins turned into log-odds."""
        held = self.raw_held_out()
        return calibrated(held) if self.path.gives_margins else held


def mean_losses(trials: Sequence[Trial[ScorePath]]) -> Floats:
    """Of trials on the same splits."""
    losses, weights = np.array([each.losses for each in trials]), np.array([each.weights for each in trials])
    return ratio((np.where(weights > 0, losses, 0.0) * weights).sum(axis=-1), weights.sum(axis=-1))


def best_of(trials: Sequence[Trial[Scorable]]) -> Trial[Scorable]:
    """By the mean loss. One that is undefined comes last."""
    return trials[int(np.argmin(np.nan_to_num(mean_losses(trials), nan=np.inf)))]


def cross_validate(
    paths: Sequence[Scorable], metric: Metric, *, tuned: bool = True, with_training: bool = False
) -> list[Trial[Scorable]]:
    """Every candidate of some paths that were fitted to the same rows and splits.

    tuned: judge them as a study delivers them, with margins calibrated and F-beta at its best threshold.
    """
    scoring = _Scoring(metric, tuned, with_training)
    by_path = scoring.trials(paths)
    for _ in range(MOST_WIDENINGS):
        wider = {at: own[0].path.widened(mean_losses(own)) for at, own in enumerate(by_path)}
        widened = {at: path for at, path in wider.items() if path is not None}
        if not widened:
            break
        for at, own in zip(widened, scoring.trials(list(widened.values())), strict=True):
            by_path[at] = own
    return [trial for own in by_path for trial in own]


def rescored(
    trials: Sequence[Trial[Scorable]], metric: Metric, with_training: bool = True
) -> list[Trial[Scorable]]:
    """Candidates that were fitted to the same rows, scored anew. No path is widened."""
    paths = list(dict.fromkeys(trial.path for trial in trials))
    by_path = dict(zip(paths, _Scoring(metric, True, with_training).trials(paths), strict=True))
    return [by_path[trial.path][trial.at] for trial in trials]


def training_losses(path: ScorePath, metric: Metric) -> Floats:
    """(candidates, splits) each split's loss on its own training rows, or NaN where that is not known."""
    if path.gives_margins:
        return np.full((len(path), len(path.splits)), np.nan)
    scans = [path.scan(split, training=True) for split in range(len(path.splits))]
    return np.asarray(_summed_losses([path], [scans], [metric])[0][0])


@dataclass(frozen=True)
class _Scoring:
    """A table of losses is (metrics, candidates, splits), with one more column for the training loss."""

    metric: Metric
    tuned: bool
    with_training: bool

    @property
    def metrics(self) -> list[Metric]:
        """The metric, and then the one that breaks its ties."""
        return [self.metric, METRICS["log-loss"]] if self.tuned and self.metric.is_rate else [self.metric]

    def trials(self, paths: Sequence[Scorable]) -> list[list[Trial[Scorable]]]:
        """Each path takes its cheapest route. Those whose losses are sums over rows share one pass."""
        tables = [self._from_moments(path) for path in paths]
        summed = [
            path for path, table in zip(paths, tables, strict=True) if table is None and self._sums(path)
        ]
        totals = iter(_summed_losses(summed, list(map(self._scans, summed)), self.metrics))
        trials = []
        for path, table in zip(paths, tables, strict=True):
            if table is None:
                table = next(totals) if self._sums(path) else self._from_scores(path)
            trials.append(self._trials(path, table))
        return trials

    def _trials(self, path: Scorable, table: Floats) -> list[Trial[Scorable]]:
        table[:, list(path.failures)] = np.nan
        losses, *ties = table[:, :, : len(path.splits)]
        training = table[0, :, -1] if self.with_training else np.full(len(path), np.nan)
        weights = path.split_weights * np.isfinite(losses).any(axis=0)
        rows = zip(losses, training.tolist(), ties[0] if ties else [None] * len(path), strict=True)
        return [Trial(path, at, own, weights, fitted, tie) for at, (own, fitted, tie) in enumerate(rows)]

    def _from_moments(self, path: ScorePath) -> Floats | None:
        errors = (
            path.squared_errors() if self.metric.is_squared and path.outcome.predicts_its_scores else None
        )
        return None if errors is None else errors[None]

    def _calibrates(self, path: ScorePath) -> bool:
        return path.gives_margins and (self.tuned or self.metric.needs_probabilities)

    def _sums(self, path: ScorePath) -> bool:
        """Whether no row's score need be kept."""
        return self.metric.row_losses is not None and not (
            path.splits.leave_one_out or self._calibrates(path)
        )

    def _scans(self, path: ScorePath) -> list[Scan]:
        training = [path.scan(path.splits.full, training=True)] if self.with_training else []
        return [*(path.scan(split) for split in range(len(path.splits))), *training]

    def _from_scores(self, path: ScorePath) -> Floats:
        splits, tables = path.splits, []
        step = max(MOST_SCORES // (len(splits.block) * path.outcome.loss.outputs), 1)
        for some in (slice(start, start + step) for start in range(0, len(path), step)):
            held = path.held_out(some)
            own = path.gathered([path.scan(splits.full, some, training=True)] if self.with_training else [])
            if self._calibrates(path):
                if own:
                    slope, shift = calibration(Scored.joined(held))
                    own = [replace(each, scores=slope * each.scores + shift) for each in own]
                held = calibrated(held)
            sides = [(held, splits.leave_one_out), *([(own, False)] if own else [])]
            tables.append(
                [
                    np.hstack([self._losses(path.outcome, metric, *side) for side in sides])
                    for metric in self.metrics
                ]
            )
        return np.concatenate(tables, axis=1)

    def _losses(self, outcome: Outcome, metric: Metric, held: list[Scored], each_row: bool) -> Floats:
        """(candidates, splits). With `each_row`, every row of the one `Scored` is a split of its own."""
        first = held[0]
        if each_row and metric.row_losses is None:
            return np.full(first.scores.shape[1::-1], np.nan)
        if each_row:
            return outcome.row_losses(metric, first.y, first.scores).T
        if metric.row_losses is not None:
            return np.column_stack(
                [ratio(each.loss_sums(outcome, metric), each.weights.sum()) for each in held]
            )
        if self.tuned and metric.beta is not None and outcome.task == "binary":
            held = _at_best_cuts(held, metric.beta)
        return np.column_stack([metric.loss(each.y, each.scores, each.weight) for each in held])


def _at_best_cuts(held: list[Scored], beta: float) -> list[Scored]:
    pooled = Scored.joined(held)
    sweeps = (sweep(pooled.y, scores, pooled.weight) for scores in pooled.scores[:, :, 0].T)
    cuts = np.array([best_f_cut(swept, beta) for swept in sweeps])
    return [replace(each, scores=each.scores - cuts[:, None]) for each in held]


def _summed_losses(
    paths: Sequence[ScorePath], scans: Sequence[list[Scan]], metrics: Sequence[Metric]
) -> list[Floats]:
    """For each path (metrics, candidates, scans) mean losses, in one pass that keeps no row."""
    if not paths:
        return []
    asked = [(path.outcome, len(path), own) for path, own in zip(paths, scans, strict=True)]
    totals = paths[0].reduce(partial(_loss_sums, asked, metrics), added_pairwise)
    return [ratio(sums[:, :-1], sums[:, -1:]) for sums in totals]


def _loss_sums(
    asked: Sequence[tuple[Outcome, int, list[Scan]]], metrics: Sequence[Metric], batch: Piece
) -> list[Floats]:
    """The weights stand as a last candidate."""
    totals = []
    for outcome, n_candidates, scans in asked:
        sums = np.zeros((len(metrics), n_candidates + 1, len(scans)))
        for at, scan in enumerate(scans):
            for piece in scan(batch):
                sums[:, :-1, at] += [piece.loss_sums(outcome, metric) for metric in metrics]
                sums[:, -1, at] += piece.weights.sum()
        totals.append(sums)
    return totals
