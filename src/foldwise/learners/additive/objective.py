"""A loss summed over the rows of a basis."""

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.learners.additive.basis import SparseBasis
from foldwise.learners.additive.lbfgs import Point
from foldwise.learners.linear.newton.row_losses import row_losses
from foldwise.objectives.losses import Loss, NumberLoss
from foldwise.objectives.response import Response


class Objective:
    def __init__(self, basis: SparseBasis, response: Response, loss: Loss) -> None:
        self.basis, self.response, self.loss = basis, response, loss
        self.weights = np.array(response.weights, float)
        self._row_losses = row_losses(loss, response.y)
        self._last: tuple[Floats, Floats] | None = None

    def scores(self, coef: Floats) -> Floats:
        """(rows, outputs), offset included."""
        if self._last is None or self._last[0] is not coef:
            self._last = coef, self.response.with_offset(self.basis.scores(coef))
        return self._last[1]

    def __call__(self, coef: Floats) -> Point:
        # The scores are overwritten with the weighted gradients.
        by_output = self.scores(coef).T[None].copy()
        with np.errstate(over="ignore", invalid="ignore"):
            loss = self._row_losses.differentiate(by_output, self.weights[None])[0]
        return Point(coef, float(loss[0]), self.basis.sums(by_output[0].T))

    def curvature(self, coef: Floats) -> Floats:
        """(rows, outputs), weighted."""
        return np.asarray(self.weights[:, None] * self.loss.curvature(self.response.y, self.scores(coef)))

    def dispersion(self, coef: Floats, curvature: Floats, freedom: float) -> float:
        """The variance of the gradient over its curvature. It is 1 for classes, and else the noise's scale.

        It is a ratio of sums, since Pearson's sum of ratios is swamped by any row whose mean is near zero.
        """
        if not isinstance(self.loss, NumberLoss):
            return 1.0
        gradient = self.loss.gradient(self.response.y, self.scores(coef))[:, 0]
        total = self.weights.sum()
        ratio = self.weights @ np.square(gradient) / max(curvature.sum(), 1e-300)
        return float(ratio * total / max(total - freedom, 0.05 * total))
