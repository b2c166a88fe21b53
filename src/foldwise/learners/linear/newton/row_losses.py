"""The losses of many models on the same rows, with their first and second derivatives by the scores.

Scores are (models, outputs, rows), and weights (models, rows).
"""

import numpy as np

from foldwise.core.arrays import Array, Floats
from foldwise.learners.linear.newton import log_loss, power_loss
from foldwise.objectives.losses import LogLoss, Loss, PowerLoss


def row_losses(loss: Loss, y: Array, precision: type = np.float64) -> "RowLosses":
    """The one place that chooses a fused kernel, which is only ever a faster way to the same numbers.

    The scores and the weights must be of the given precision.
    """
    if isinstance(loss, LogLoss):
        return LogLosses(loss, y, precision)
    if isinstance(loss, PowerLoss):
        return PowerLosses(loss, y, precision)
    return RowLosses(loss, y, precision)


class RowLosses:
    """Any smooth loss with one output, by its own methods."""

    def __init__(self, loss: Loss, y: Array, precision: type = np.float64) -> None:
        self.loss = loss
        self.y: Array = y.astype(precision)

    def differentiate(self, scores: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """Overwrite the scores with the weighted gradients, and give each model's weighted loss and mistakes.

        A mistake is a row whose own class does not score highest. Without classes, the mistakes are 1.
        """
        by_row = scores.transpose(2, 0, 1)
        total = np.vecdot(self.loss.value(self.y, by_row).T, weights)
        by_row[:] = self.loss.gradient(self.y, by_row) * weights.T[:, :, None]
        return total, np.ones(len(scores))

    def curvatures(self, scores: Floats, by_class: bool = False) -> Floats:
        """(models, parts, rows): a part for each pair of classes, or for each output if `by_class`."""
        return self.loss.curvature(self.y, scores.transpose(2, 0, 1)).transpose(1, 2, 0)


class LogLosses(RowLosses):
    def differentiate(self, scores: Floats, weights: Floats) -> tuple[Floats, Floats]:
        fused = log_loss.binomial if scores.shape[1] == 1 else log_loss.multinomial
        return fused(scores, self.y, weights)

    def curvatures(self, scores: Floats, by_class: bool = False) -> Floats:
        return log_loss.class_curvatures(scores) if by_class else log_loss.pair_curvatures(scores)


class PowerLosses(RowLosses):
    def __init__(self, loss: PowerLoss, y: Array, precision: type) -> None:
        super().__init__(loss, y, precision)
        self.power = float(loss.variance_power)
        self.saturated: Array = power_loss.saturated(y.astype(float), self.power).astype(precision)

    def differentiate(self, scores: Floats, weights: Floats) -> tuple[Floats, Floats]:
        losses = np.empty(len(scores))
        power_loss.half_deviance(scores, self.y, weights, self.power, self.saturated, losses)
        return losses, np.ones(len(scores))
