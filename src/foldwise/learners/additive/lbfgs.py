"""Preconditioned L-BFGS for a smooth loss plus a ridge penalty."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.learners.additive.hessian import Inverse

MEMORY = 12
SUFFICIENT_DECREASE = 1e-4


@dataclass(frozen=True)
class Point:
    """Coefficients (shapes, outputs), with the loss and its gradient there. Neither holds the penalty."""

    coef: Floats
    loss: float
    gradient: Floats


def minimise(
    evaluate: Callable[[Floats], Point], point: Point, inverse: Inverse, tolerance: float, most_calls: int
) -> tuple[Point, bool]:
    """The last point, and whether a further step promised to gain less than the tolerance."""
    ridge = inverse.ridge[:, None]

    def penalised(at: Point) -> tuple[float, Floats]:
        shrinking = ridge * at.coef
        return at.loss + float(np.vdot(shrinking, at.coef)) / 2, at.gradient + shrinking

    value, gradient = penalised(point)
    history: list[tuple[Floats, Floats, float]] = []
    while True:
        step = -_direction(gradient, history[-MEMORY:], inverse)
        slope = float(np.vdot(step, gradient))
        if -slope / 2 <= tolerance:
            return point, True
        while True:
            if not most_calls:
                return point, False
            trial, most_calls = evaluate(point.coef + step), most_calls - 1
            new_value, new_gradient = penalised(trial)
            if new_value <= value + SUFFICIENT_DECREASE * slope:
                break
            # The minimum of the parabola through both values, kept within bounds.
            share = -slope / (2 * (new_value - value - slope))
            share = min(share, 0.5) if share > 0.1 else 0.1
            step, slope = share * step, share * slope
        change = new_gradient - gradient
        if (curvature := float(np.vdot(step, change))) > 0:
            history.append((step, change, curvature))
        point, value, gradient = trial, new_value, new_gradient


def _direction(gradient: Floats, history: list[tuple[Floats, Floats, float]], inverse: Inverse) -> Floats:
    """The two-loop recursion."""
    shares = []
    for step, change, curvature in reversed(history):
        shares.append(np.vdot(step, gradient) / curvature)
        gradient = gradient - shares[-1] * change
    direction = inverse(gradient)
    for (step, change, curvature), share in zip(history, reversed(shares), strict=True):
        direction += (share - np.vdot(change, direction) / curvature) * step
    return direction
