"""The hinge loss of a support vector machine: one class against the rest, above two classes."""

from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Array, Floats
from foldwise.objectives.loss import ClassLoss
from foldwise.objectives.response import per_row


@dataclass(frozen=True)
class Hinge(ClassLoss):
    """balanced: a fit gives both sides the same total weight."""

    balanced: bool = False

    name = "hinge"
    is_smooth = False
    gives_margins = True

    def value(self, y: Array, scores: Floats) -> Floats:
        return np.asarray(np.maximum(1 - self.sides(y, scores) * scores, 0.0).sum(axis=-1))

    def gradient(self, y: Array, scores: Floats) -> Floats:
        sides = self.sides(y, scores)
        return np.where(sides * scores < 1, -sides, 0.0)

    def curvature(self, y: Array, scores: Floats) -> Floats:
        return np.zeros_like(scores)

    def best_constant(self, totals: Floats) -> Floats:
        return np.asarray(np.sign(2 * totals - totals.sum(axis=-1, keepdims=True))[..., -self.outputs :])

    def sides(self, y: Array, scores: Floats) -> Floats:
        """1 where the output is that of the row's own class, and otherwise -1."""
        return np.where(per_row(y, scores) == np.arange(self.n_classes)[-self.outputs :], 1.0, -1.0)
