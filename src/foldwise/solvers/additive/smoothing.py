"""Set every block's penalty by Fellner-Schall updates (Wood and Fasiolo, 2017), and fit under it.

A penalty is the dispersion over the prior variance of the block's coefficients. An update sets that variance
to their sum of squares for each degree of freedom, which climbs the marginal likelihood.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.solvers.additive.hessian import Detail, Hessian
from foldwise.solvers.additive.lbfgs import Point, minimise
from foldwise.solvers.additive.objective import Objective

# Penalties are in units of a row's mean curvature at the constant.
FIRST_PENALTY, LEAST_PENALTY, MOST_PENALTY, NO_PENALTY = 30.0, 1e-6, 1e8, 1e-9
# Each block's variance is drawn towards the typical one, with the weight of so many degrees of freedom.
POOLING = 0.15
UPDATES_IN_A_ROUND = 3
# Gains in log-likelihood too small to matter while the penalties still move, and in the end.
ROUGH, FINE = 0.3, 0.01
MOST_ROUGH_CALLS, MOST_FINE_CALLS = 12, 200
# A fit with no noise stops at this share of the constant's dispersion.
LEAST_DISPERSION = 1e-14


@dataclass(frozen=True)
class Smooth:
    """A fit. penalties: (blocks,). freedom: (shapes,). The units are those of the constant's fit."""

    point: Point
    penalties: Floats
    freedom: Floats
    dispersion: float
    unit_curvature: float
    unit_dispersion: float
    converged: bool = True

    @classmethod
    def constant(cls, objective: Objective) -> Self:
        loss, block = objective.loss, objective.basis.shapes.block
        coef = np.zeros((len(block), loss.outputs))
        coef[0] = loss.best_constant(loss.constant_sums(objective.response).sum(axis=0))
        curvature = max(float(objective.curvature(coef).mean(axis=1).sum() / objective.weights.sum()), 1e-200)
        penalties = curvature * np.r_[NO_PENALTY, np.full(block.max(), FIRST_PENALTY)]
        dispersion = objective.dispersion(coef, 1.0)
        return cls(objective(coef), penalties, np.zeros(len(block)), dispersion, curvature, dispersion)

    def extended(self, objective: Objective) -> Self:
        """The same fit on a basis with more blocks at its end."""
        block = objective.basis.shapes.block
        shapes, blocks = len(block) - len(self.freedom), block.max() + 1 - len(self.penalties)
        coef = np.vstack([self.point.coef, np.zeros((shapes, self.point.coef.shape[1]))])
        penalties = np.r_[self.penalties, np.full(blocks, 2 * FIRST_PENALTY * self.unit_curvature)]
        freedom = np.r_[self.freedom, np.zeros(shapes)]
        return replace(self, point=objective(coef), penalties=penalties, freedom=freedom)

    def times(self, multiple: float) -> Floats:
        """The penalties at a common multiple."""
        return np.r_[self.penalties[0], np.maximum(multiple * self.penalties[1:], self.penalties[0])]

    @property
    def complexity(self) -> float:
        """Effective degrees of freedom, without the intercepts."""
        return float(self.freedom[1:].sum())


def learn_penalties(objective: Objective, fit: Smooth, rounds: int, detail: Detail) -> Smooth:
    """Each round refits, and then updates the penalties a few times on the loss's quadratic model."""
    block = objective.basis.shapes.block
    for _ in range(rounds):
        point, penalties = fit.point, fit.penalties
        hessian = Hessian.of(objective.basis, objective.curvature(point.coef), penalties[block], detail)
        inverse = hessian.inverse(penalties[block])
        point, _ = minimise(objective, point, inverse, ROUGH * fit.dispersion, MOST_ROUGH_CALLS)
        coef, freedom = point.coef, inverse.freedom()
        dispersion = max(objective.dispersion(coef, freedom.sum()), LEAST_DISPERSION * fit.unit_dispersion)
        solved_for = inverse.ridge
        for update in range(UPDATES_IN_A_ROUND):
            if update:
                inverse = hessian.inverse(penalties[block])
                coef = point.coef - inverse((inverse.ridge - solved_for)[:, None] * point.coef)
                freedom = inverse.freedom()
            sizes = np.bincount(block, np.square(coef).sum(axis=1))[1:]
            updated = _updated(np.bincount(block, freedom)[1:], sizes, dispersion)
            bounded = np.clip(updated, LEAST_PENALTY * fit.unit_curvature, MOST_PENALTY * fit.unit_curvature)
            penalties = np.r_[penalties[0], bounded]
        fit = replace(fit, point=point, penalties=penalties, freedom=freedom, dispersion=dispersion)
    return fit


def _updated(freedom: Floats, sizes: Floats, dispersion: float) -> Floats:
    if not (sizes.any() and freedom.any()):
        return np.full(len(sizes), np.inf)
    variances = np.maximum(sizes / np.maximum(freedom, 1e-12), 1e-12 * sizes.max())
    typical = np.exp(np.average(np.log(variances), weights=freedom))
    return np.asarray(dispersion * (freedom + POOLING) / (sizes + POOLING * typical))


def solve_path(objective: Objective, fit: Smooth, multiples: Floats, detail: Detail) -> list[Smooth]:
    """A fit at each multiple of the penalties. Each starts from its neighbour on the side of 1."""
    block, solved = objective.basis.shapes.block, {}
    for side in (np.sort(multiples[multiples >= 1]), -np.sort(-multiples[multiples < 1])):
        point = fit.point
        for multiple in side:
            penalties = fit.times(multiple)
            hessian = Hessian.of(objective.basis, objective.curvature(point.coef), penalties[block], detail)
            inverse = hessian.inverse(penalties[block])
            point, converged = minimise(objective, point, inverse, FINE * fit.dispersion, MOST_FINE_CALLS)
            solved[multiple] = replace(
                fit, point=point, penalties=penalties, freedom=inverse.freedom(), converged=converged
            )
    return [solved[multiple] for multiple in multiples]
