"""Standard errors of an unpenalised fit: the model's own, and the sandwich form that needs no model."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.objectives.links import IDENTITY
from foldwise.objectives.losses import Loss, NumberLoss, PowerLoss
from foldwise.objectives.response import Response

# An eigenvalue below this share of the largest belongs to columns that repeat one another.
SINGULAR = 1e-11


def information(loss: Loss, X: Floats, scores: Floats, weight: Floats) -> Floats:
    """Fisher's, at a dispersion of 1. Coefficients run over the outputs, and within each over X's columns."""
    mean = loss.link.mean(scores)
    if isinstance(loss, NumberLoss):
        # The expected curvature is the curvature at a target that equals its mean.
        return np.asarray((X.T * (weight * loss.curvature(mean[:, 0], scores)[:, 0])) @ X)
    chances = mean[:, -loss.outputs :]
    by_class = (chances[:, :, None] * X[:, None]).reshape(len(X), -1)
    total = -(by_class.T * weight) @ by_class
    for output, own in enumerate(np.split(by_class, loss.outputs, axis=1)):
        block = slice(output * X.shape[1], (output + 1) * X.shape[1])
        total[block, block] += (own.T * weight) @ X
    return np.asarray(total)


def inverse(matrix: Floats) -> Floats:
    """A generalised inverse of a positive semi-definite matrix, whatever the units of its columns."""
    scale = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1.0))
    scales = np.outer(scale, scale)
    return np.asarray(np.linalg.pinv(matrix / scales, SINGULAR, hermitian=True) / scales)


@dataclass(frozen=True)
class Curvature:
    """Sums over rows at the fit.

    expected, observed: the information, and the Hessian, which differs from it under a gamma or Tweedie loss.
    pearson: the weighted sum of squared Pearson residuals, for a number.
    """

    expected: Floats
    observed: Floats
    pearson: float
    weight: float

    @classmethod
    def of(cls, loss: Loss, X: Floats, response: Response, scores: Floats) -> Self:
        weight = response.weights
        expected = information(loss, X, scores, weight)
        if not isinstance(loss, NumberLoss):
            return cls(expected, expected, np.nan, float(weight.sum()))
        mean = loss.link.mean(scores)[:, 0]
        observed = (X.T * (weight * loss.curvature(response.y, scores)[:, 0])) @ X
        pearson = weight @ (np.square(response.y - mean) / loss.variance(mean))
        return cls(expected, observed, float(pearson), float(weight.sum()))

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.expected + other.expected,
            self.observed + other.observed,
            self.pearson + other.pearson,
            self.weight + other.weight,
        )

    def residual_freedom(self, n_rows: int) -> int:
        return n_rows - round(float(np.vdot(inverse(self.expected), self.expected)))

    def model_variance(self, loss: Loss, contrasts: Floats, n_rows: int) -> Floats:
        """(contrasts,) NaN where the columns cannot settle one. Weights count as if their mean were 1."""
        solved = contrasts @ inverse(self.expected)
        scale = np.sqrt(np.where(self.expected.diagonal() > 0, self.expected.diagonal(), 1.0))
        missed = np.abs((solved @ self.expected - contrasts) / scale).max(axis=1)
        is_settled = missed <= 1e-4 * np.abs(contrasts / scale).max(axis=1)
        mean_weight, dispersion = self.weight / n_rows, 1.0
        if isinstance(loss, NumberLoss):
            freedom = self.residual_freedom(n_rows)
            dispersion = self.pearson / mean_weight / freedom if freedom > 0 else np.nan
            # Counts vary at least as much as their mean says.
            dispersion = np.maximum(
                dispersion, 1.0 if isinstance(loss, PowerLoss) and loss.variance_power == 1 else 0.0
            )
        return np.where(is_settled, dispersion * mean_weight * np.vecdot(solved, contrasts), np.nan)


def influence(loss: Loss, X: Floats, response: Response, scores: Floats, solved: Floats) -> Floats:
    """(rows, contrasts) how far each row moves each estimate. `solved` is contrasts @ inverse Hessian."""
    gradient = loss.gradient(response.y, scores) * response.weights[:, None]
    return np.asarray((gradient[:, :, None] * X[:, None]).reshape(len(X), -1) @ solved.T)


def leverage(loss: Loss, X: Floats, response: Response, scores: Floats, inverted: Floats) -> Floats:
    """(rows,) the diagonal of the hat matrix, for the inverse Hessian. Above two classes, its mean."""

    def lengths(rows: Floats, matrix: Floats) -> Floats:
        return np.asarray(np.vecdot(rows @ matrix, rows))

    if loss.outputs == 1:
        return np.asarray(response.weights * loss.curvature(response.y, scores)[:, 0] * lengths(X, inverted))
    chances, blocks = loss.link.mean(scores), inverted.reshape(loss.outputs, X.shape[1], loss.outputs, -1)
    own = sum(chances[:, at] * lengths(X, blocks[at, :, at]) for at in range(loss.outputs))
    shared = lengths((chances[:, :, None] * X[:, None]).reshape(len(X), -1), inverted)
    return np.asarray(response.weights * (own - shared) / (loss.outputs - 1))


def left_out(influences: Floats, leverages: Floats) -> Floats:
    """How far the estimates move when each row is left out. The squares add up to the sandwich form HC3.

    A fit leans towards the rows of a rare level, so their residuals look too small (MacKinnon and White,
    1985). A row that has a coefficient to itself has no residual to go by, and counts for nothing.
    """
    free = 1 - leverages
    return np.asarray(influences / np.where(free > 1e-6, free, np.inf)[:, None])


def by_group(influences: Floats, groups: Ints, n_groups: int) -> Floats:
    totals = np.zeros((n_groups, influences.shape[1]))
    np.add.at(totals, groups, influences)
    return totals


def interval_freedom(loss: Loss, residual_freedom: int, n_groups: int | None) -> float:
    """Student's degrees of freedom: exact for least squares, and the usual allowance for few groups."""
    if n_groups is not None:
        return n_groups - 1
    return residual_freedom if loss.link == IDENTITY else np.inf
