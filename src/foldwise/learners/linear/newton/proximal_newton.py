"""Proximal Newton steps for many models at once, on Hessians that BFGS keeps current between exact ones.

Each model minimises loss(x) + l1'|x| + l2'x^2 / 2. The caller evaluates the loss at `trial`, so that one
pass over the rows can serve every model. The loss must be scaled so that its curvature is of order 1.
"""

from typing import NamedTuple, Self

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.learners.kernel import kernel
from foldwise.learners.linear.active_set import add_multiple, dot, factorise, minimise_quadratic, rank_one

# An L1 weight that holds a coefficient at zero.
FIXED = 1e300
# Added to the Hessian's diagonal in proportion, so that collinear terms factorise. It moves no optimum.
DAMPING = 1e-12
LEAST_CURVATURE = 1e-20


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


@kernel
def _penalty(l1: Floats, l2: Floats, x: Floats) -> float:
    total = 0.0
    for j in range(len(x)):
        total += l1[j] * abs(x[j]) + 0.5 * l2[j] * x[j] * x[j]
    return total


@kernel
def _learn(hessian: Floats, factor: Floats, order: Ints, size: int, step: Floats, change: Floats) -> int:
    """The BFGS update that makes hessian @ step the gradient's change. Returns the factor's size, or -1."""
    n = len(step)
    expected, scale = np.zeros(n), 0.0
    for j in range(n):
        if step[j] != 0:
            add_multiple(expected, step[j], hessian[j])
            scale += hessian[j, j] * step[j] * step[j]
    seen, assumed = dot(step, change), dot(step, expected)
    if not min(seen, assumed) > 1e-8 * scale + 1e-24:
        return size
    for j in range(n):
        row, gain, loss = hessian[j], change[j] / seen, expected[j] / assumed
        for k in range(n):
            row[k] += gain * change[k] - loss * expected[k]
    for vector, curvature, sign in ((change, seen, 1.0), (expected, assumed, -1.0)):
        for i in range(size):
            step[i] = vector[order[i]] / np.sqrt(curvature)
        if not rank_one(factor, 0, size, step, sign):
            return -1
    return size


@kernel
def _shortening(before: float, after: float, slope: float) -> float:
    """The share of a failed step to try next, from the objective at both ends and its final slope."""
    if after < 2 * before:
        return 0.4
    # Where the loss grows exponentially, slope / after is how far the worst row's score has moved.
    share = min(2 * after / slope, 0.4) if slope > 3 * after else before / after
    return share if share > 1e-6 else 1e-6


@kernel
def judge(iterates: Iterates, which: Ints, losses: Floats, gradients: Floats, rounding: float) -> Floats:
    """Move each model to its trial if that is no worse, else shorten its steps. Returns the objectives.

    losses and gradients: at the trials, one for each of `which`. A trial that failed gives NaN.
    rounding: the share by which the objective may seem to rise.
    """
    n = gradients.shape[1]
    objectives, step, change = np.empty(len(which)), np.empty(n), np.empty(n)
    for i in range(len(which)):
        m = which[i]
        point, trial, gradient = iterates.point[m], iterates.trial[m], iterates.gradient[m]
        before = iterates.loss[m] + _penalty(iterates.l1[m], iterates.l2[m], point)
        after = losses[i] + _penalty(iterates.l1[m], iterates.l2[m], trial)
        length = 0.0
        for j in range(n):
            step[j], change[j] = trial[j] - point[j], gradients[i, j] - gradient[j]
            length = max(length, abs(step[j]))
        # By convexity, a slope that still falls proves the descent even where rounding hides it.
        rise = dot(gradients[i], step) + (after - losses[i]) - (before - iterates.loss[m])
        if not (after <= before + rounding * (before + 0.1) or rise < 0):
            objectives[i], iterates.size[m] = np.nan, -1
            iterates.radius[m] = length * _shortening(before, after, rise)
            for j in range(n):
                iterates.target[m, j] = point[j]
            continue
        if before < np.inf and iterates.hessian.size:
            iterates.size[m] = _learn(
                iterates.hessian[m], iterates.factor[m], iterates.order[m], iterates.size[m], step, change
            )
        objectives[i], iterates.loss[m] = after, losses[i]
        iterates.radius[m] *= 3
        for j in range(n):
            point[j], gradient[j] = trial[j], gradients[i, j]
    return objectives


@kernel
def propose(iterates: Iterates, which: Ints, points: Floats, gradients: Floats) -> Floats:
    """Set each model's target and trial by a proximal Newton step from points[m], given gradients[m].

    Returns the Newton decrements: the squared KKT residual in the norm of the inverse Hessian, which is about
    twice the objective's excess over its minimum, in whatever units the terms have.
    """
    n = points.shape[1]
    decrements, away, slope = np.empty(len(which)), np.empty(n), np.empty(n)
    for i in range(len(which)):
        m = which[i]
        l1, l2, ridge, hessian = iterates.l1[m], iterates.l2[m], iterates.ridge[m], iterates.hessian[m]
        point, x, order, size = points[m], iterates.target[m], iterates.order[m], iterates.size[m]
        if size < 0:
            size, damping = 0, DAMPING
            for j in range(n):
                if x[j] != 0 or l1[j] == 0:
                    order[size] = j
                    size += 1
            while damping < 1e6:
                for j in range(n):
                    ridge[j] = l2[j] + damping * (abs(hessian[j, j]) + LEAST_CURVATURE)
                if factorise(hessian, ridge, iterates.factor[m], order, size):
                    break
                damping *= 100
        for j in range(n):
            if l1[j] == 0:
                x[j] = point[j]
            away[j] = x[j] - point[j]
            slope[j] = gradients[m, j] + l2[j] * point[j] + ridge[j] * away[j]
        for j in range(n):
            if away[j] != 0:
                add_multiple(slope, away[j], hessian[j])
        iterates.size[m], solved = minimise_quadratic(
            hessian, ridge, l1, slope, x, iterates.factor[m], order, size
        )
        decrement, length = 0.0, 0.0
        for j in range(n):
            away[j] = x[j] - point[j]
            decrement -= (gradients[m, j] + l2[j] * point[j]) * away[j] + l1[j] * (abs(x[j]) - abs(point[j]))
            length = max(length, abs(away[j]))
        decrements[i] = abs(decrement) if solved else np.inf
        for j in range(n):
            short = length > iterates.radius[m]
            iterates.trial[m, j] = point[j] + away[j] * (iterates.radius[m] / length) if short else x[j]
    return decrements
