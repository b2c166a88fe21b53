"""The objective of the solvers that work on columns: a weighted mean loss plus a penalty.

Scores, and derivatives by them, have the shape (rows, outputs).
"""

from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Array, Floats
from foldwise.objectives.links import log_probabilities

# Keeps the curvature of a row that is fitted with certainty from rounding to nothing.
LEAST_CHANCE = 1e-30


@dataclass(frozen=True)
class Penalty:
    """power * sum |w|^q + ridge / 2 * |w|^2."""

    power: float
    ridge: float
    q: float = 1.0

    @property
    def kink(self) -> float:
        """The largest gradient under which zero is still a (local) minimum."""
        return 0.0 if self.q > 1 or not self.power else self.power if self.q == 1 else np.inf

    def __call__(self, coef: Floats) -> float:
        size = np.abs(coef).ravel()
        return float(self.power * (size**self.q).sum() + self.ridge / 2 * (size @ size))

    def slope(self, coef: Floats) -> Floats:
        """At non-zero coefficients, as is `curvature`."""
        return np.asarray(
            self.power * self.q * np.sign(coef) * np.abs(coef) ** (self.q - 1) + self.ridge * coef
        )

    def curvature(self, coef: Floats) -> Floats:
        if self.q == 1:
            return np.full(coef.shape, self.ridge)
        size = np.maximum(np.abs(coef), 1e-280)
        return np.asarray(self.power * self.q * (self.q - 1) * size ** (self.q - 2) + self.ridge)


@dataclass(frozen=True)
class Local:
    """A loss around some scores. Row i's Hessian is diag(weight[i]) - outer(weight[i], coupling[i])."""

    value: float
    gradient: Floats
    weight: Floats
    coupling: Floats | None = None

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

    def root(self) -> Floats:
        """(outputs, rows, outputs), whose product with itself over the last axis is each row's Hessian."""
        if self.coupling is None:
            return np.sqrt(self.weight)[None]
        return np.asarray(
            (np.eye(self.weight.shape[1])[:, None] - self.coupling.T[:, :, None]) * self.weight**0.5
        )


@dataclass(frozen=True)
class Loss:
    """Half the squared error, or with `n_classes` the log-loss. `share` (rows,) sums to 1."""

    y: Array
    share: Floats
    n_classes: int = 0

    @property
    def outputs(self) -> int:
        return self.n_classes if self.n_classes > 2 else 1

    def best_constant(self) -> Floats:
        if not self.n_classes:
            return np.array([self.share @ self.y])
        logs = np.log(np.bincount(self.y, self.share, self.n_classes))
        return np.asarray(np.diff(logs) if self.n_classes == 2 else logs - logs.mean())

    def separates(self, scores: Floats) -> bool:
        if self.n_classes == 2:
            return bool(((2.0 * self.y - 1) * scores[:, 0] > 0).all())
        own = scores[np.arange(len(scores)), self.y]
        return bool(((scores >= own[:, None]).sum(axis=1) == 1).all())

    def at(self, scores: Floats) -> Local:
        share = self.share[:, None]
        if not self.n_classes:
            residual = scores - self.y[:, None]
            gradient = share * residual
            return Local(float(np.vdot(gradient, residual)) / 2, gradient, share)
        if self.n_classes == 2:
            wrong_way = 1.0 - 2.0 * self.y[:, None]
            against = wrong_way * scores
            odds = np.exp(-np.abs(against))
            likelier = 1 / (1 + odds)
            value = float(np.vdot(share, np.maximum(against, 0.0) + np.log1p(odds)))
            miss = np.where(against > 0, likelier, odds * likelier)
            return Local(
                value, share * wrong_way * miss, share * np.maximum(odds * likelier**2, LEAST_CHANCE)
            )
        logs, own = log_probabilities(scores), (np.arange(len(scores)), self.y)
        chance = np.maximum(np.exp(logs), LEAST_CHANCE)
        errors = chance.copy()
        errors[own] = 0.0
        # The sum of the other classes' chances keeps the digits that 1 - chance would lose.
        miss = errors.sum(axis=1)
        errors[own] = -miss
        losses = np.where(miss < 0.5, -np.log1p(-np.minimum(miss, 0.5)), -logs[own])
        return Local(float(self.share @ losses), share * errors, share * chance, chance)
