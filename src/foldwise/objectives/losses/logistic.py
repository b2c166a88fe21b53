"""The log-loss: binomial for two classes, and multinomial for more."""

from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Array, Floats
from foldwise.objectives.links import log_probabilities, probabilities
from foldwise.objectives.loss import ClassLoss
from foldwise.objectives.response import per_row

# The score of a class that the training rows lack: its probability rounds to zero.
ABSENT_CLASS_SCORE = -1e3


@dataclass(frozen=True)
class LogLoss(ClassLoss):
    """Above two classes the scores are coupled, and `curvature` is the diagonal of their Hessian."""

    name = "log-loss"

    def value(self, y: Array, scores: Floats) -> Floats:
        own = per_row(y, scores).astype(int)
        return -np.take_along_axis(log_probabilities(scores), own, axis=-1)[..., 0]

    def gradient(self, y: Array, scores: Floats) -> Floats:
        errors = probabilities(scores) - (per_row(y, scores) == np.arange(self.n_classes))
        return np.asarray(errors[..., -self.outputs :])

    def curvature(self, y: Array, scores: Floats) -> Floats:
        logs = log_probabilities(scores)[..., -self.outputs :]
        return -np.exp(logs) * np.expm1(logs)

    def best_constant(self, totals: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            logits = np.maximum(np.log(totals / totals.sum(axis=-1, keepdims=True)), ABSENT_CLASS_SCORE)
        return np.asarray(logits if self.outputs > 1 else np.diff(logits))
