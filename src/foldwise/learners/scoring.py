"""From held-out scores to each split's loss."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from foldwise.core.arrays import Array, Floats
from foldwise.learners.linear.held_out import Scored
from foldwise.metrics.decisions import best_f_cut
from foldwise.metrics.definitions import METRICS, Metric, sweep
from foldwise.objectives.links import IDENTITY, Link, from_logs


@dataclass(frozen=True)
class Scoring:
    """log_target: y and the scores are logarithms, and errors count in the original units.

    tune_threshold: F-beta is taken at each candidate's best cut of its held-out scores.
    calibrate: margins become log-odds even where the metric needs no probabilities.
    smearing: under `log_target`, each fit is shifted so that it predicts the mean, and not the median.
    floor: a prediction below 0 counts as 0.
    break_ties: where the metric cannot see probabilities, their log-loss is measured too, for the razor.
    link: how the scores of a number become predictions. A path is scored through its own loss's link.
    """

    metric: Metric
    log_target: bool = False
    tune_threshold: bool = False
    calibrate: bool = False
    smearing: bool = False
    floor: bool = False
    break_ties: bool = False
    link: Link = IDENTITY

    def through(self, link: Link) -> Self:
        return replace(self, link=link)

    @property
    def smears(self) -> bool:
        return self.log_target and self.smearing

    @property
    def is_squared_error_of_scores(self) -> bool:
        return self.metric.is_squared and self.link == IDENTITY and not (self.log_target or self.floor)

    @property
    def tie_breaker(self) -> "Scoring | None":
        return Scoring(METRICS["log-loss"]) if self.break_ties and self.metric.is_rate else None

    def predictions(self, scores: Floats) -> Floats:
        """What the metric takes: numbers in the target's own units, or the scores of classes as they are."""
        if self.metric.for_classes:
            return scores
        means = from_logs(scores) if self.log_target else self.link.mean(scores)
        return np.maximum(means, 0.0) if self.floor else means

    def row_losses(self, y: Array, scores: Floats) -> Floats:
        assert self.metric.row_losses is not None
        return self.metric.row_losses(from_logs(y) if self.log_target else y, self.predictions(scores))

    def losses(self, held: list[Scored], each_row: bool = False) -> Floats:
        """(candidates, splits). With `each_row`, every row of the one `Scored` is a split of its own."""
        if self.metric.row_losses is None:
            if each_row:
                return np.full(held[0].scores.shape[1::-1], np.nan)
            held = self._at_best_cuts(held)
            return np.column_stack([self.metric.loss(each.y, each.scores, each.weight) for each in held])
        if each_row:
            return self.row_losses(held[0].y, held[0].scores).T
        with np.errstate(invalid="ignore"):  # A split whose rows all weigh nothing has no loss.
            return np.column_stack([each.loss_sum(self.row_losses) / each.weights.sum() for each in held])

    def _at_best_cuts(self, held: list[Scored]) -> list[Scored]:
        if not self.tune_threshold or self.metric.beta is None or held[0].scores.shape[2] > 1:
            return held
        pooled = Scored.joined(held)
        sweeps = (sweep(pooled.y, scores, pooled.weight) for scores in pooled.scores[:, :, 0].T)
        cuts = np.array([best_f_cut(swept, self.metric.beta) for swept in sweeps])
        return [replace(each, scores=each.scores - cuts[:, None]) for each in held]
