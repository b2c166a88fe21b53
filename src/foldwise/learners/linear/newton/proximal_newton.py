"""Proximal Newton steps for many models at once, on Hessians that BFGS keeps current between exact ones.

Each model minimises loss(x) + l1'|x| + l2'x^2 / 2. The caller evaluates the loss at `trial`, so that one
pass over the rows can serve every model. The loss must be scaled so that its curvature is of order 1.
"""

from typing import NamedTuple, Self

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.learners.kernel import kernel, subkernel
from foldwise.learners.linear.active_set import newton_targets, update_hessians

# An L1 weight that holds a coefficient at zero.
FIXED = 1e300


class Iterates(NamedTuple):
    """The state of every search; the first axis of each array runs over the models.

    point, loss, gradient: the best point so far, and the smooth loss there.
    target: the minimum of the latest quadratic model. trial: the point to evaluate next.
    radius: the longest step allowed; it shrinks when a trial fails.
    factor, order, size: as in `active_set`; a size of -1 asks for a new factor.
    ridge: the l2 and the damping that the factor holds.
    """

    l1: Floats
    l2: Floats
    point: Floats
    loss: Floats
    gradient: Floats
    target: Floats
    trial: Floats
    radius: Floats
    hessian: Floats
    ridge: Floats
    factor: Floats
    order: Ints
    size: Ints

    @classmethod
    def at(cls, start: Floats, has_hessians: bool = True) -> Self:
        """Searches from `start` (models, coefficients), which is the first trial."""
        count, width = len(start), start.shape[1] if has_hessians else 0
        return cls(
            l1=np.zeros(start.shape),
            l2=np.zeros(start.shape),
            point=start.copy(),
            loss=np.full(count, np.inf),
            gradient=np.zeros(start.shape),
            target=start.copy(),
            trial=start.copy(),
            radius=np.full(count, np.inf),
            hessian=np.zeros((count, width, width)),
            ridge=np.zeros(start.shape),
            factor=np.zeros((count, width, width)),
            order=np.zeros(start.shape, np.int64),
            size=np.full(count, -1),
        )

    def in_blocks(self, n_blocks: int) -> Self:
        """The coefficients cut into blocks, which share the penalties and targets but not the Hessian."""
        shape = (len(self.point) * n_blocks, -1)
        l1, l2, target = (each.reshape(shape) for each in (self.l1, self.l2, self.target))
        return self.at(target)._replace(l1=l1, l2=l2, target=target)


@subkernel
def _penalty(l1: Floats, l2: Floats, x: Floats) -> float:
    total = 0.0
    for j in range(len(x)):
        total += l1[j] * abs(x[j]) + 0.5 * l2[j] * x[j] * x[j]
    return total


@subkernel
def _shortening(before: float, after: float, slope: float) -> float:
    """The share of a failed step to try next, from the objective at both ends and its final slope."""
    if after < 2 * before:
        return 0.4
    # Where the loss grows exponentially, slope / after is how far the worst row's score has moved.
    share = min(2 * after / slope, 0.4) if slope > 3 * after else before / after
    return share if share > 1e-6 else 1e-6


def judge(iterates: Iterates, which: Ints, losses: Floats, gradients: Floats, rounding: float) -> Floats:
    """Move each model to its trial if that is no worse, else shorten its steps. Returns the objectives.

    losses and gradients: at the trials, one for each of `which`. A trial that failed gives NaN.
    rounding: the share by which the objective may seem to rise.
    """
    steps, changes = np.zeros((2, *gradients.shape))
    objectives = _judge(iterates, which, losses, gradients, rounding, steps, changes)
    if iterates.hessian.size:
        update_hessians(
            iterates.hessian, iterates.factor, iterates.order, iterates.size, which, steps, changes
        )
    return objectives


@kernel
def _judge(
    iterates: Iterates, which: Ints, losses: Floats, gradients: Floats, rounding: float, steps: Floats,
    changes: Floats,
) -> Floats:  # fmt: skip
    """It also fills in the steps that BFGS may learn from, and the gradients' changes over them."""
    n, objectives = gradients.shape[1], np.empty(len(which))
    for i in range(len(which)):
        m = which[i]
        point, trial, gradient = iterates.point[m], iterates.trial[m], iterates.gradient[m]
        before = iterates.loss[m] + _penalty(iterates.l1[m], iterates.l2[m], point)
        after = losses[i] + _penalty(iterates.l1[m], iterates.l2[m], trial)
        length = slope = 0.0
        for j in range(n):
            slope += gradients[i, j] * (trial[j] - point[j])
            length = max(length, abs(trial[j] - point[j]))
        # By convexity, a slope that still falls proves the descent even where rounding hides it.
        rise = slope + (after - losses[i]) - (before - iterates.loss[m])
        if not (after <= before + rounding * (before + 0.1) or rise < 0):
            objectives[i], iterates.size[m] = np.nan, -1
            iterates.radius[m] = length * _shortening(before, after, rise)
            for j in range(n):
                iterates.target[m, j] = point[j]
            continue
        if before < np.inf:
            for j in range(n):
                steps[i, j], changes[i, j] = trial[j] - point[j], gradients[i, j] - gradient[j]
        objectives[i], iterates.loss[m] = after, losses[i]
        iterates.radius[m] *= 3
        for j in range(n):
            point[j], gradient[j] = trial[j], gradients[i, j]
    return objectives


def propose(iterates: Iterates, which: Ints, points: Floats, gradients: Floats) -> Floats:
    """Set each model's target and trial by a proximal Newton step from points[m], given gradients[m].

    Returns the Newton decrements: the squared KKT residual in the norm of the inverse Hessian, which is about
    twice the objective's excess over its minimum, in whatever units the terms have.
    """
    factored = iterates.hessian, iterates.ridge, iterates.factor, iterates.order, iterates.size
    decrements = newton_targets(
        *factored, iterates.l1, iterates.l2, iterates.target, which, points, gradients
    )
    _step_within_radius(iterates.target, iterates.radius, which, points, iterates.trial)
    return decrements


@kernel
def _step_within_radius(targets: Floats, radius: Floats, which: Ints, points: Floats, trials: Floats) -> None:
    for m in which:
        target, point, length = targets[m], points[m], 0.0
        for j in range(len(point)):
            length = max(length, abs(target[j] - point[j]))
        share = radius[m] / length
        for j in range(len(point)):
            trials[m, j] = point[j] + (target[j] - point[j]) * share if share < 1 else target[j]
