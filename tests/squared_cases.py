"""Problems for the squared-loss engine, and slow, obvious answers to them."""

from dataclasses import dataclass, field
from functools import reduce

import numpy as np
import scipy.sparse
from path_cases import path_named

from foldwise.core.splits import Splits
from foldwise.learners.linear.problem import Batch, Problem, RowsInMemory
from foldwise.objectives.penalty import ALPHA_OF_SUM
from foldwise.objectives.response import Response

MODELS = {
    "ridge": {"model": "ridge"},
    "net-0": {"model": "elasticnet", "l1_ratio": 0.0},
    "net-0.4": {"model": "elasticnet", "l1_ratio": 0.4},
    "lasso": {"model": "elasticnet", "l1_ratio": 1.0},
    "bridge-0.5": {"model": "bridge", "q": 0.5},
    "bridge-1": {"model": "bridge", "q": 1.0},
    "bridge-1.1": {"model": "bridge", "q": 1.1},
    "bridge-1.5": {"model": "bridge", "q": 1.5},
    "bridge-4": {"model": "bridge", "q": 4.0},
}


def path_of(name, strengths=None, **options):
    return path_named(
        strengths=None if strengths is None else np.array(strengths, float), **MODELS[name], **options
    )


@dataclass
class Streamed:
    """Rows that arrive in batches, and a count of the passes over them."""

    batch: Batch
    size: int
    passes: int = field(default=0)
    whole = None

    @property
    def n_columns(self):
        return self.batch.X.shape[1]

    def reduce(self, summarise, merge):
        self.passes += 1
        X, response, block = self.batch.X, self.batch.response, self.batch.block
        cuts = [slice(start, start + self.size) for start in range(0, len(block), self.size)]
        parts = [Batch(X[c], response.take(c), block[c], c.start) for c in cuts]
        return reduce(merge, map(summarise, parts))


def problem_of(X, y, splits=None, weight=None, batch_size=None, **options):
    X = X if isinstance(X, np.ndarray) and X.dtype.kind == "f" else np.array(X, float)
    splits = Splits.none(len(y)) if splits is None else splits
    batch = Batch(X if X.ndim == 2 else X[:, None], Response(np.array(y, float), weight), splits.block)
    return Problem(
        RowsInMemory(batch) if batch_size is None else Streamed(batch, batch_size), splits, **options
    )


def k_fold(n_rows, k=4):
    return Splits(np.arange(n_rows) % k)


def awkward_table(rng, n_rows=60, n_columns=6, scales=3.0, redundant=True):
    """Correlated columns of unlike scales and offsets; then a duplicate, a constant and a one-hot block."""
    Z = rng.normal(size=(n_rows, n_columns)) + rng.choice([0, 1, 10]) * rng.normal(size=(n_rows, 1))
    y = Z @ (rng.normal(size=n_columns) * (rng.random(n_columns) < 0.6)) + rng.normal(size=n_rows)
    X = (Z + rng.choice([0, 30], n_columns)) * 10 ** rng.uniform(-scales, scales, n_columns)
    if redundant:
        level = rng.integers(3, size=n_rows)
        rare = np.arange(n_rows) == rng.integers(n_rows)
        X, y = np.column_stack([X, X[:, 0], np.full(n_rows, 0.1), np.eye(3)[level], rare]), y + level
    return X, y * 10 ** rng.uniform(-scales, scales)


def imputed_table(rng, splits):
    """Columns x, missing, x^2, z; each split fills x with its own mean, and squares it about that mean."""
    n_rows = len(splits.block)
    x, z, missing = rng.normal(3, size=n_rows), rng.normal(size=n_rows), np.arange(n_rows) % 7 == 0
    y = x + x**2 / 3 + z + rng.normal(size=n_rows)
    X = np.column_stack([x * ~missing, missing, x**2 * ~missing, z])

    def term_map(split):
        rows = splits.train_rows(split)
        mean = x[rows][~missing[rows]].mean()
        by_term = [[1, mean, 0, 0], [-2 * mean, -(mean**2), 1, 0], [0, 0, 0, 1], [0, 0, 0, 0], [0, 1, 0, 0]]
        return scipy.sparse.csc_array(np.array(by_term).T)

    return X, y, term_map


@dataclass
class Objective:
    """RSS + sum(power |w|^q + square w^2), with w the coefficients of the scaled training terms."""

    Z: np.ndarray
    target: np.ndarray
    scale: np.ndarray
    power: float
    square: float
    q: float

    @classmethod
    def of(cls, X, y, weight, path, alpha):
        X, y, weight = X[weight > 0], y[weight > 0], weight[weight > 0]
        centred = (X - X[0]) - np.average(X - X[0], axis=0, weights=weight)
        spread = np.sqrt(np.average(centred**2, axis=0, weights=weight))
        scale = np.where(spread > 0, spread, 1.0) if path.standardize else np.ones_like(spread)
        if path.fit_intercept:
            X, y = centred, y - np.average(y, weights=weight)
        size, ratio = weight.sum() * alpha, path.penalty.l1_ratio
        is_bridge = path.strength == ALPHA_OF_SUM
        penalty = (alpha, 0.0, path.penalty.q) if is_bridge else (2 * size * ratio, size * (1 - ratio), 1)
        return cls(np.sqrt(weight)[:, None] * X / scale, np.sqrt(weight) * y, scale, *penalty)

    def value(self, coef):
        w = coef * self.scale
        return np.sum((self.target - self.Z @ w) ** 2) + np.sum(
            self.power * abs(w) ** self.q + self.square * w**2
        )

    def kkt_residual(self, coef):
        """The worst breach of stationarity, relative to the norms of the term and of y."""
        w = coef * self.scale
        slope = 2 * (self.target - self.Z @ w) @ self.Z - 2 * self.square * w
        # Just above q = 1, a zero can stand for a coefficient too small to matter.
        of_penalty = self.power * self.q * np.where(w != 0, abs(w), 1e-80) ** (self.q - 1)
        breach = np.where(
            w != 0, abs(slope - np.sign(w) * of_penalty), np.maximum(abs(slope) - of_penalty, 0)
        )
        norms = np.linalg.norm(self.Z, axis=0)
        return np.max(breach[norms > 0] / norms[norms > 0]) / np.linalg.norm(self.target)


def assert_optimal(X, y, weight, path, strengths, fit, tolerance=1e-8):
    assert fit.converged.all()
    for alpha, coef, intercept in zip(strengths, fit.coef[:, 0], fit.intercept[:, 0], strict=True):
        assert Objective.of(X, y, weight, path, alpha).kkt_residual(coef) < tolerance
        if path.fit_intercept:
            assert abs(np.average(y - X @ coef - intercept, weights=weight)) < tolerance * y.std()
        else:
            assert intercept == 0


def predictions(fit, X):
    """(rows, strengths)"""
    return X @ fit.coef[:, 0].T + fit.intercept[:, 0]
