"""A mean loss plus a multiple of the penalty, and a sweep of coordinate descent on its quadratic model.

Scores, and derivatives by them, have the shape (rows, outputs).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.core.arrays import Array, Floats, Matrix
from foldwise.learners.linear.coordinates import sweep_columns
from foldwise.learners.linear.newton.row_losses import RowLosses, row_losses
from foldwise.objectives.losses import Loss
from foldwise.objectives.response import Response

# Keeps the curvature of a row that is fitted with certainty from rounding to nothing.
LEAST_CURVATURE = 1e-30
# A gradient cannot be known to a smaller share than this of the numbers that it is made from.
ROUNDING = 1e-14

DENSE = np.zeros(0, np.int32)


@dataclass(frozen=True)
class ScaledPenalty:
    """The penalty at one strength: sum(weights * (power |w|^q + ridge / 2 * w^2))."""

    power: float
    ridge: float
    q: float
    weights: Floats

    @property
    def has_kink(self) -> bool:
        """Whether it holds coefficients at exactly zero."""
        return self.power > 0 and self.q <= 1

    def on(self, some: Array) -> "ScaledPenalty":
        return ScaledPenalty(self.power, self.ridge, self.q, self.weights[some])

    def times(self, factor: float) -> "ScaledPenalty":
        return ScaledPenalty(self.power * factor, self.ridge * factor, self.q, self.weights)

    def __call__(self, coef: Floats) -> float:
        of_power = self.power * np.vdot(self.weights, np.abs(coef) ** self.q)
        return float(of_power + (self.ridge and self.ridge / 2 * np.vdot(self.weights * coef, coef)))

    def gradient(self, coef: Floats) -> Floats:
        """Below q = 1 it is defined only at non-zero coefficients, as is `curvature`."""
        of_power = self.power * self.q * np.sign(coef) * np.abs(coef) ** (self.q - 1)
        return np.asarray(self.weights * (of_power + self.ridge * coef))

    def curvature(self, coef: Floats) -> Floats:
        if self.q == 1:
            return self.weights * self.ridge
        size = np.maximum(np.abs(coef), 1e-280)
        return np.asarray(self.weights * self.power * self.q * (self.q - 1) * size ** (self.q - 2))


@dataclass(frozen=True)
class LossExpansion:
    """A loss around some scores. Row i's Hessian is diag(weight[i]) - outer(weight[i], coupling[i])."""

    value: float
    gradient: Floats
    loss: "MeanLoss"
    scores: Floats

    @cached_property
    def coupling(self) -> Floats | None:
        loss = self.loss.loss
        return None if loss.outputs == 1 else np.maximum(loss.link.mean(self.scores), LEAST_CURVATURE)

    @cached_property
    def weight(self) -> Floats:
        if (curvature := self.coupling) is None:
            curvature = np.maximum(self.loss.rows.curvatures(self.scores.T[None])[0].T, LEAST_CURVATURE)
        return self.loss.share[:, None] * curvature

    @property
    def by_output(self) -> Floats:
        """(outputs, rows) the gradient, in C order."""
        return np.ascontiguousarray(self.gradient.T)

    @property
    def diagonal(self) -> Floats:
        if self.coupling is None:
            return self.weight
        return self.weight * np.maximum(1 - self.coupling, np.finfo(float).eps)

    def times(self, move: Floats) -> Floats:
        """The Hessian times a move of the scores."""
        if self.coupling is not None:
            move = move - np.einsum("ro,ro->r", self.coupling, move)[:, None]
        return self.weight * move

    def after(self, move: Floats) -> Floats:
        """(outputs, rows) the quadratic model's gradient, after a move of that shape."""
        return (self.gradient + self.times(move.T)).T

    def between(self, moves: Floats) -> Floats:
        """(moves, moves) the Hessian in the span of some moves (moves, outputs, rows)."""
        weighted = moves * self.weight.T
        hessian = weighted.reshape(len(moves), -1) @ moves.reshape(len(moves), -1).T
        if self.coupling is not None:
            means = weighted.sum(axis=1)
            hessian -= means / self.weight.sum(axis=1) @ means.T
        return np.asarray(hessian)

    def root(self) -> Floats:
        """(outputs, rows, outputs), whose product with itself over the last axis is each row's Hessian."""
        if self.coupling is None:
            return np.sqrt(self.weight)[None]
        return np.asarray(
            (np.eye(self.weight.shape[1])[:, None] - self.coupling.T[:, :, None]) * self.weight**0.5
        )


@dataclass(frozen=True)
class MeanLoss:
    """A loss over some rows, as a function of their scores before the offset."""

    loss: Loss
    response: Response

    @cached_property
    def share(self) -> Floats:
        """(rows,) of the total weight."""
        return np.asarray(self.response.weights / self.response.weights.sum())

    @cached_property
    def best_constant(self) -> Floats:
        scores = self.loss.constant_for(self.response)
        return scores - scores.mean() if self.loss.outputs > 1 else scores

    @cached_property
    def rounding(self) -> float:
        """The root mean square of the error in the rows' gradients."""
        y, scores = (
            self.response.y,
            self.response.with_offset(np.tile(self.best_constant, (len(self.share), 1))),
        )
        parts = np.hypot(self.loss.gradient(y, scores), self.loss.curvature(y, scores) * scores)
        return ROUNDING * float(np.sqrt((self.share @ parts**2).sum()))

    @cached_property
    def rows(self) -> RowLosses:
        return row_losses(self.loss, self.response.y)

    def at(self, scores: Floats) -> LossExpansion:
        scores = self.response.with_offset(scores)
        by_output = scores.T[None].copy()
        value = self.rows.differentiate(by_output, self.share[None])[0]
        return LossExpansion(float(value[0]), by_output[0].T, self, scores)


def sweep(
    terms: Matrix, weight: Floats, gradient: Floats, coef: Floats, penalty: ScaledPenalty, centre: bool
) -> tuple[Floats, float]:
    """Minimise over each of terms (terms, rows) in turn: the new coefficients and the intercept's move.

    `gradient` and `weight` (rows,) are the loss's first and second derivatives by the scores.
    """
    if isinstance(terms, np.ndarray):
        stored = terms.reshape(-1), DENSE, DENSE
    else:
        stored = terms.data, terms.indices, terms.indptr
    coef, weights = coef.copy(), penalty.weights[:, 0]
    parts = penalty.power * weights, penalty.ridge * weights, penalty.q
    shift = sweep_columns(*stored, weight.copy(), gradient.copy(), coef, *parts, centre)
    return coef, shift
