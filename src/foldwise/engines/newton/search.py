"""Drive a set of models to their optima, with one pass over the rows for each step of them all."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.engines.newton.design import Design, Evaluation
from foldwise.solvers.newton.log_loss import count_pairs
from foldwise.solvers.newton.proximal_newton import FIXED, Models, judge, propose

MOST_STEPS = 200
# Bounds on the decrement over the objective. A held-out loss errs by the root of (decrement / rows), so the
# bound grows with the rows, up to a relative gap of 2.5e-8.
TOLERANCE_PER_ROW, TIGHTEST, LOOSEST = 1e-12, 1e-11, 5e-8
# Unless that bound is met amply, the last step must also change little: the loss, which has a slope of its
# own under a strong penalty, and (in tolerances) the scores of all rows, however sure the fit is of them.
AMPLY, LOSS_CHANGE, SCORE_CHANGE = 1e-4, 5e-6, 2.0
UNPENALISED_TOLERANCE = 1e-13
# With no penalty, a mean loss this small shows that the classes are separable.
VANISHED = 1e-10
# So does a last Newton step that gains nothing and yet moves the scores by this much, squared and summed.
STILL_MOVING = 1e-3
# Python's own time for one pass, in multiplications.
OVERHEAD = 1e6


class Outcome(NamedTuple):
    """Of each model. `separable`: it makes no mistake on its training rows, or it has no finite optimum."""

    coef: Floats
    converged: Bools
    loss: Floats
    separable: Bools


@dataclass(frozen=True)
class Costs:
    """Rough multiplications for one model, which decide when a new Hessian pays."""

    step: float
    hessian: float
    install: float

    @classmethod
    def of(cls, design: Design) -> "Costs":
        n_rows, columns, width = design.passes.n_rows, design.maps.n_columns, design.free.shape[1]
        return cls(
            n_rows * design.outputs * (4 * columns + 100) + 80 * width**2,
            n_rows * count_pairs(design.outputs) * columns * (columns + 40),
            width**2 * (width / 3 + 100),
        )


class Search:
    """Models of the given splits, which keep their Hessians from one penalty to the next.

    wasted: the cost of the steps after each run's first, which better Hessians might have saved.
    stale_cost: the same for one of the pending models, since its last exact Hessian in this run.
    """

    def __init__(self, design: Design, splits: Ints, start: Floats, l1_ratio: float) -> None:
        self.design, self.splits, self.l1_ratio = design, splits, l1_ratio
        self.models, self.costs = Models.at(start), Costs.of(design)
        self.every = np.arange(len(splits))
        self.wasted = self.stale_cost = 0.0
        # Beside several common classes, a rare one barely shows in the objective, so its rows set the bound.
        shares = design.shares[-1][design.shares[-1] > 0]
        n_rows = design.passes.n_rows * (len(shares) * shares.min() / shares.sum() if len(shares) > 2 else 1)
        self._tolerance = min(max(TOLERANCE_PER_ROW * n_rows, TIGHTEST), LOOSEST)
        self._unpenalised = False
        self._scale = design.penalised[splits] / design.moments.weight[splits, None]
        self._ridge_scale = self._scale * design.penalised[splits]
        self._fixed = np.where(design.free[splits], 0.0, FIXED)
        self._learns = design.free[splits].any(axis=1)

    def start_at_null(self) -> None:
        """For models that were started there, this takes the place of a first pass."""
        loss, _, gradient = self.design.at_null
        judge(self.models, self.every, loss[self.splits], gradient[self.splits])
        self.set_hessians(self.every, self.design.null_hessians(self.splits))

    def penalise(self, C: Floats) -> None:
        """C: (models, 1) or (1,); all finite, or none."""
        self._unpenalised = C.flat[0] == np.inf
        self.models.l1[:] = self._scale * (self.l1_ratio / C) + self._fixed
        np.multiply(self._ridge_scale, (1 - self.l1_ratio) / C, out=self.models.l2)
        self.models.radius.fill(np.inf)
        if self.l1_ratio < 1 or self._unpenalised:
            self.models.size.fill(-1)

    def set_hessians(self, which: Ints, hessians: Floats) -> None:
        self.models.hessian[which], self.models.size[which] = hessians, -1

    def refresh(self, which: Ints) -> None:
        self.set_hessians(which, self.design.hessians(self.models.point[which], self.splits[which]))

    def advance(self, pending: Ints) -> tuple[Evaluation, Floats]:
        """Evaluate the trials and move to those that are better. Also returns the objectives."""
        found = self.design.evaluate(self.models.trial[pending], self.splits[pending])
        return found, judge(self.models, pending, found.loss, found.gradient)

    def run(self) -> Outcome:
        """Step on from the trials until each model meets its certificate, and take that last step too."""
        models, costs, pending = self.models, self.costs, self.every
        tolerance = UNPENALISED_TOLERANCE if self._unpenalised else self._tolerance
        floor = VANISHED if self._unpenalised else 0.0
        mistakes, self.stale_cost = np.ones(len(pending)), 0.0
        for _ in range(MOST_STEPS):
            found, objective = self.advance(pending)
            mistakes[pending] = found.mistakes
            allowed = np.where(objective < floor, np.inf, tolerance * objective)
            decrement = propose(models, pending, models.point, models.gradient)
            done = decrement <= allowed
            if self._unpenalised and done.any():
                # With no penalty to bound the curvature from below, only an exact Hessian certifies.
                self.refresh(pending[done])
                done[done] = propose(models, pending[done], models.point, models.gradient) <= allowed[done]
            elif done.any():
                done &= self._settled(pending) | (decrement <= AMPLY * allowed)
            pending = pending[~done]
            if not len(pending):
                break
            self.wasted += OVERHEAD + len(pending) * costs.step
            self.stale_cost += OVERHEAD / len(pending) + costs.step
            if self.stale_cost > 2 * costs.step + 3 * OVERHEAD / len(pending) + costs.hessian + costs.install:
                self.refresh(pending)
                propose(models, pending, models.point, models.gradient)
                self.stale_cost = 0.0
        converged, separable = np.ones(len(mistakes), bool), (mistakes == 0) & self._learns
        converged[pending] = False
        if self._unpenalised:
            separable |= converged & self._still_moving()
            converged &= ~separable
        if not converged.all():
            models.target[~converged], models.size[~converged] = models.point[~converged], -1
        coef = self._symmetric(models.target) if self._unpenalised else models.target.copy()
        return Outcome(coef, converged, models.loss.copy(), separable)

    def _settled(self, pending: Ints) -> Bools:
        """Whether the last step leaves held-out losses alone too, of which the objective says little."""
        step = self.models.target[pending] - self.models.point[pending]
        moves = step * self.design.to_full[self.splits[pending]]
        still = np.vecdot(moves @ self.design.full_gram, moves) < SCORE_CHANGE * self._tolerance
        return np.asarray(still & (np.abs(np.vecdot(self.models.gradient[pending], step)) < LOSS_CHANGE))

    def _still_moving(self) -> Bools:
        gram, point = self.design.null_hessians(self.splits), self.models.point
        moved, size = (np.vecdot(each, np.matvec(gram, each)) for each in (self.models.target - point, point))
        # The score of a far outlier moves with the coefficients' last digits, which is no sign of anything.
        return np.asarray((moved * self.design.passes.n_rows > STILL_MOVING) & (moved > TIGHTEST * size))

    def _symmetric(self, coef: Floats) -> Floats:
        """With no penalty, only the differences between classes are settled; make each term's sum zero."""
        if self.design.outputs == 1:
            return coef.copy()
        shape = (len(coef), self.design.outputs, -1)
        free = self.design.free[self.splits].reshape(shape)
        mean = coef.reshape(shape).sum(axis=1, keepdims=True) / np.maximum(free.sum(axis=1, keepdims=True), 1)
        return np.asarray(coef - (mean * free).reshape(coef.shape))
