"""Awkward wide problems, and their optimality conditions worked out the slow way."""

from dataclasses import replace

import numpy as np
import scipy.sparse
import scipy.special
from path_cases import path_named

from foldwise.core.splits import Splits
from foldwise.learners.linear.problem import Batch, Problem, RowsInMemory
from foldwise.learners.linear.wide.fit import fit_wide
from foldwise.objectives.losses import default_loss
from foldwise.objectives.penalty import ALPHA, ALPHA_OF_SUM, C
from foldwise.objectives.response import Response

# name -> (path, classes)
MODELS = {
    "ridge": (path_named("ridge"), 0),
    "lasso": (path_named("elasticnet", l1_ratio=1.0), 0),
    "elasticnet": (path_named("elasticnet", l1_ratio=0.3), 0),
    "nearly-ridge": (path_named("elasticnet", l1_ratio=0.002), 0),
    "bridge-0.5": (path_named("bridge", q=0.5), 0),
    "bridge-1": (path_named("bridge", q=1.0), 0),
    "bridge-1.1": (path_named("bridge", q=1.1), 0),
    "bridge-1.5": (path_named("bridge", q=1.5), 0),
    "bridge-3": (path_named("bridge", q=3.0), 0),
    "logistic-l2": (path_named("logistic"), 2),
    "logistic-l1": (path_named("logistic", l1_ratio=1.0), 2),
    "multinomial-l2": (path_named("logistic"), 3),
    "multinomial-mix": (path_named("logistic", l1_ratio=0.5), 3),
    "multinomial-l1": (path_named("logistic", l1_ratio=1.0), 4),
}


def fit(X, y, path, n_classes=0, splits=None, weight=None, **options):
    splits = splits if splits is not None else Splits.none(len(y))
    loss = default_loss(n_classes)
    path = replace(path, loss=loss)
    return fit_wide(
        Problem(RowsInMemory(Batch(X, Response(y, weight), splits.block)), splits, loss, **options), path
    )


def wide_rows(seed, n_classes=0, shape=(24, 60), density=1.0):
    """Correlated columns of mixed sizes, with a duplicate, a constant and an empty one."""
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=shape) + rng.normal(size=(shape[0], 1))) * (rng.random(shape) < density)
    y = X[:, 3:9] @ rng.normal(size=6) + 0.5 * rng.normal(size=shape[0]) + 3
    X *= 10 ** rng.uniform(-0.5, 0.5, shape[1])
    X[:, 0], X[:, 1], X[:, 2] = X[:, 3], 0.1, 0.0
    return X, np.argsort(np.argsort(y)) * n_classes // len(y) if n_classes else y


def scores(X, path_fit):
    """(rows, strengths, outputs)"""
    X = X.toarray() if scipy.sparse.issparse(X) else X
    return np.einsum("rt,sot->rso", X, path_fit.all_coef(X.shape[1])) + path_fit.intercept


def worst_kkt_residual(X, y, weight, path, strengths, path_fit, n_classes=0):
    """Over all strengths, as a share of the penalty's largest gradient. Below q = 1, zero is stationary."""
    total = weight.sum()
    spread = np.sqrt(weight @ (X - weight @ X / total) ** 2 / total)
    scale = np.where(spread > 1e-14, spread, 1.0) if path.standardize else np.ones(X.shape[1])
    worst = 0.0
    for strength, coef, fitted in zip(
        strengths, path_fit.all_coef(X.shape[1]), scores(X, path_fit).transpose(1, 0, 2), strict=True
    ):
        if n_classes > 2:
            errors = scipy.special.softmax(fitted, axis=1) - np.eye(n_classes)[y]
        else:
            errors = (scipy.special.expit(fitted) if n_classes else fitted) - y[:, None]
        gradient, w = (weight * errors.T) @ X / scale, coef * scale
        size = {ALPHA_OF_SUM: strength, ALPHA: strength * total, C: 1 / strength}[path.strength]
        ratio = path.penalty.l1_ratio
        is_bridge = path.strength == ALPHA_OF_SUM
        q, power, ridge = (
            (path.penalty.q, size / 2, 0.0) if is_bridge else (1, size * ratio, size * (1 - ratio))
        )
        slope = power * q * np.sign(w) * np.abs(np.where(w == 0, 1, w)) ** (q - 1) + ridge * w
        kink = power if q == 1 else np.inf if q < 1 else 0.0
        misses = np.abs(gradient + slope) - np.where(w == 0, kink, 0.0)
        on_intercept = np.abs(weight @ errors).max() * path.fit_intercept
        worst = max(worst, max(misses.max(), on_intercept) / max(np.abs(slope).max(), np.abs(gradient).max()))
    return worst
