"""Set every block's penalty by Fellner-Schall updates (Wood and Fasiolo, 2017), and fit under it.

A penalty is the dispersion over the prior variance of the block's coefficients. An update sets that variance
to their sum of squares for each degree of freedom, which climbs the marginal likelihood.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from foldwise.core.arrays import Floats, weight_sums
from foldwise.learners.additive.solver import Detail, Hessian, Objective, Point

# Penalties are in units of a row's mean curvature at the constant.
FIRST_PENALTY, LEAST_PENALTY, MOST_PENALTY, NO_PENALTY = 30.0, 1e-6, 1e8, 1e-9
# Each block's variance is drawn towards the typical one, with the weight of so many degrees of freedom.
POOLING = 0.15
UPDATES_IN_A_ROUND = 3
# Gains in log-likelihood too small to matter while the penalties still move, and in the end.
ROUGH, FINE = 0.3, 0.001
# In one round a penalty falls by at most this factor, since the quadratic model holds only nearby.
MOST_FALL = 30.0
# The rounds end when the blocks' degrees of freedom move by under this share of their total.
SETTLED = 0.1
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
        coef[0] = loss.constant_for(objective.response)
        by_row = objective.curvature(coef)
        curvature = max(float(by_row.sum() / loss.outputs / objective.weights.sum()), 1e-200)
        penalties = curvature * np.array([NO_PENALTY, *[FIRST_PENALTY] * block.max()])
        dispersion = max(objective.dispersion(coef, by_row, 1.0), 1e-290)
        return cls(objective(coef), penalties, np.zeros(len(block)), dispersion, curvature, dispersion)

    def extended(self, objective: Objective) -> Self:
        """The same fit on a basis with more blocks at its end."""
        block = objective.basis.shapes.block
        shapes, blocks = len(block) - len(self.freedom), block.max() + 1 - len(self.penalties)
        coef = np.vstack([self.point.coef, np.zeros((shapes, self.point.coef.shape[1]))])
        penalties = np.append(self.penalties, np.full(blocks, 2 * FIRST_PENALTY * self.unit_curvature))
        freedom = np.append(self.freedom, np.zeros(shapes))
        return replace(self, point=objective(coef), penalties=penalties, freedom=freedom)

    def times(self, multiple: float) -> Floats:
        """The penalties at a common multiple."""
        return np.append(self.penalties[0], np.maximum(multiple * self.penalties[1:], self.penalties[0]))

    @property
    def spread(self) -> float:
        """Of one row's target about the constant, on the scale of the scores."""
        return float(np.sqrt(self.unit_dispersion / self.unit_curvature))

    @property
    def complexity(self) -> float:
        """Effective degrees of freedom, without the intercepts."""
        return float(self.freedom[1:].sum())


def learn_penalties(objective: Objective, fit: Smooth, rounds: int, detail: Detail) -> tuple[Smooth, Hessian]:
    """Each round updates the penalties a few times on the loss's quadratic model, and then refits."""
    block, point, penalties = objective.basis.shapes.block, fit.point, fit.penalties
    hessian = Hessian.of(objective.basis, objective.curvature(point.coef), penalties[block], detail)
    inverse = hessian.inverse(penalties[block])
    for _ in range(rounds):
        point, _ = objective.minimise(point, inverse, ROUGH * fit.dispersion, MOST_ROUGH_CALLS)
        curvature = objective.curvature(point.coef)
        if not hessian.serves(curvature, inverse.ridge, detail):
            hessian = Hessian.of(objective.basis, curvature, inverse.ridge, detail)
            inverse = hessian.inverse(inverse.ridge)
        dispersion = objective.dispersion(point.coef, curvature, inverse.freedom.sum())
        dispersion = max(dispersion, LEAST_DISPERSION * fit.unit_dispersion)
        coef, solved_for, before = point.coef, inverse.ridge, inverse.freedom
        rescaled = penalties[1:] * dispersion / fit.dispersion
        least = np.maximum(LEAST_PENALTY * fit.unit_curvature, rescaled / MOST_FALL)
        for update in range(UPDATES_IN_A_ROUND):
            if update:
                coef = point.coef - inverse((inverse.ridge - solved_for)[:, None] * point.coef)
            sizes = weight_sums(block, np.square(coef).sum(axis=1))[1:]
            updated = _updated(weight_sums(block, inverse.freedom)[1:], sizes, dispersion)
            penalties = penalties.copy()
            penalties[1:] = np.minimum(np.maximum(updated, least), MOST_PENALTY * fit.unit_curvature)
            inverse = hessian.inverse(penalties[block])
        fit = replace(fit, point=point, penalties=penalties, freedom=inverse.freedom, dispersion=dispersion)
        if np.abs(np.bincount(block, fit.freedom - before)).sum() < SETTLED * (fit.complexity + 1):
            break
    point, converged = objective.minimise(point, inverse, _tolerance(fit), MOST_FINE_CALLS)
    return replace(fit, point=point, converged=converged), hessian


def _updated(freedom: Floats, sizes: Floats, dispersion: float) -> Floats:
    total, largest = freedom.sum(), sizes.max(initial=0.0)
    if not (total and largest):
        return np.full(len(sizes), np.inf)
    variances = np.maximum(sizes / np.maximum(freedom, 1e-12), 1e-12 * largest)
    logs = np.log(variances)
    # Rounding can leave a freedom below zero, and so the mean outside what it averages.
    typical = np.exp(np.clip(freedom @ logs / total, logs.min(), logs.max()))
    return np.asarray(dispersion * (freedom + POOLING) / (sizes + POOLING * typical))


def _tolerance(fit: Smooth) -> float:
    return FINE * (fit.complexity + 1) * fit.dispersion


def solve_path(
    objective: Objective, fit: Smooth, hessian: Hessian, multiples: Sequence[float], detail: Detail
) -> list[Smooth]:
    """A fit at each multiple of the penalties. Each starts from its neighbour on the side of 1."""
    block, solved = objective.basis.shapes.block, {1.0: fit}
    stronger, weaker = [each for each in multiples if each > 1], [each for each in multiples if each < 1]
    for side in (sorted(stronger), sorted(weaker, reverse=True)):
        point, near = fit.point, hessian
        for multiple in side:
            penalties = fit.times(multiple)
            inverse = near.inverse(penalties[block])
            point, converged = objective.minimise(point, inverse, _tolerance(fit), MOST_ROUGH_CALLS)
            if not converged:
                near = Hessian.of(objective.basis, objective.curvature(point.coef), inverse.ridge, detail)
                inverse = near.inverse(inverse.ridge)
                point, converged = objective.minimise(point, inverse, _tolerance(fit), MOST_FINE_CALLS)
            solved[multiple] = replace(
                fit, point=point, penalties=penalties, freedom=inverse.freedom, converged=converged
            )
    return [solved[multiple] for multiple in multiples]
