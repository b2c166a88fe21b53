"""Drive a set of models to their optima, one pass over the rows for each step of them all."""

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.engines.logistic.design import Design
from foldwise.solvers.proximal_newton import FIXED, Models, judge, propose

MOST_STEPS = 300
# A mean loss this small has no digits left to gain; only separable classes with no penalty come to it.
VANISHED = 1e-12


class Search:
    """Models of the given splits, which keep their Hessians from one penalty to the next."""

    def __init__(self, design: Design, splits: Ints, start: Floats, l1_ratio: float, n_rows: int) -> None:
        self.design, self.splits, self.l1_ratio = design, splits, l1_ratio
        self.models = Models.at(start)
        self.every = np.arange(len(splits))
        self.mistakes = np.ones(len(splits))
        # The error of a held-out loss goes as the root of (decrement / rows).
        self.tolerance = float(np.clip(1e-12 * n_rows, 1e-11, 5e-8))
        # About how many gradients a Hessian costs.
        self.hessian_cost = 1 + max(design.outputs - 1, 2) * design.unit.shape[1] / 40
        self.steps = 0
        self._scale = design.penalised[splits]
        self._fixed = np.where(design.free[splits], 0.0, FIXED)

    def penalise(self, C: Floats | float) -> None:
        strength = (1 / (C * self.design.weight[self.splits]))[:, None]
        self.unpenalised = strength[:, 0] == 0
        self.models.l1[:] = strength * self.l1_ratio * self._scale + self._fixed
        self.models.l2[:] = strength * (1 - self.l1_ratio) * self._scale**2
        self.models.radius[:] = np.inf
        if self.l1_ratio < 1 or self.unpenalised.any():
            self.models.size[:] = -1

    def set_hessians(self, which: Ints, hessians: Floats) -> None:
        self.models.hessian[which], self.models.size[which] = hessians, -1

    def refresh(self, which: Ints, points: Floats) -> None:
        self.set_hessians(which, self.design.hessians(points[which], self.splits[which]))

    def run(self) -> Bools:
        """Step from the trials until each `target` is certified; returns which are."""
        models, pending = self.models, self.every
        converged = np.zeros(len(pending), bool)
        patience = 1 if self.unpenalised.any() else 2 + int(2 * self.hessian_cost)
        for step in range(1, MOST_STEPS + 1):
            loss, mistakes, gradient = self.design.gradients(models.trial[pending], self.splits[pending])
            self.steps += len(pending)
            self.mistakes[pending] = mistakes
            objective = judge(models, pending, loss, gradient)
            if step % patience == 0:
                self.refresh(pending, models.point)
            decrement = propose(models, pending, models.point, models.gradient)
            done = (decrement <= self.tolerance * objective) | (objective < VANISHED)
            converged[pending] = done
            pending = pending[~done]
            if not len(pending):
                break
        models.target[pending], models.size[pending] = models.point[pending], -1
        return converged
