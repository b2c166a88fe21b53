"""From held-out scores to each split's loss."""

from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.arrays import Array, Floats
from foldwise.engines.held_out import Scored
from foldwise.metrics.definitions import Metric
from foldwise.metrics.ranking import sweep
from foldwise.metrics.thresholds import best_f_cut
from foldwise.objectives.links import from_logs


@dataclass(frozen=True)
class Scoring:
    """log_target: y and the scores are logarithms, and errors count in the original units.

    tune_threshold: F-beta is taken at each candidate's best cut of its held-out scores.
    calibrate: margins become log-odds even where the metric needs no probabilities.
    """

    metric: Metric
    log_target: bool = False
    tune_threshold: bool = False
    calibrate: bool = False

    def row_losses(self, y: Array, scores: Floats) -> Floats:
        assert self.metric.row_losses is not None
        if self.log_target:
            y, scores = from_logs(y), from_logs(scores)
        return self.metric.row_losses(y, scores)

    def losses(self, held: list[Scored], each_row: bool = False) -> Floats:
        """(candidates, splits). With `each_row`, every row of the one `Scored` is a split of its own."""
        if self.metric.row_losses is None:
            if each_row:
                return np.full(held[0].scores.shape[1::-1], np.nan)
            held = self._at_best_cuts(held)
            return np.column_stack([self.metric.loss(each.y, each.scores, each.weight) for each in held])
        if each_row:
            return self.row_losses(held[0].y, held[0].scores).T
        with np.errstate(invalid="ignore"):  # a split whose rows all weigh nothing has no loss
            return np.column_stack(
                [each.weights @ self.row_losses(each.y, each.scores) / each.weights.sum() for each in held]
            )

    def _at_best_cuts(self, held: list[Scored]) -> list[Scored]:
        if not self.tune_threshold or self.metric.beta is None or held[0].scores.shape[2] > 1:
            return held
        pooled = Scored.joined(held)
        sweeps = (sweep(pooled.y, scores, pooled.weight) for scores in pooled.scores[:, :, 0].T)
        cuts = np.array([best_f_cut(swept, self.metric.beta) for swept in sweeps])
        return [replace(each, scores=each.scores - cuts[:, None]) for each in held]
