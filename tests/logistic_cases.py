"""Problems for the logistic engine, and slow, obvious checks of its answers."""

from dataclasses import replace

import numpy as np
import squared_cases
from path_cases import path_named

from foldwise.learners.linear.newton.fit import fit_newton
from foldwise.learners.linear.problem import RowsInMemory
from foldwise.metrics.definitions import log_losses
from foldwise.objectives.links import probabilities
from foldwise.objectives.losses import default_loss
from foldwise.objectives.response import Response


def problem_of(X, y, splits=None, weight=None, batch_size=None, **options):
    y = np.asarray(y)
    problem = squared_cases.problem_of(
        X, y, splits, weight, loss=default_loss(max(int(y.max()) + 1, 2)), **options
    )
    batch = replace(problem.rows.whole, response=Response(y, weight))
    return replace(
        problem, rows=squared_cases.Streamed(batch, batch_size) if batch_size else RowsInMemory(batch)
    )


def path_of(strengths=None, **options):
    return path_named("logistic", None if strengths is None else np.array(strengths, float), **options)


def fit_logistic(problem, path):
    """Fit the path with as many classes as the problem has."""
    return fit_newton(problem, replace(path, loss=problem.loss))


def fit_raw(X, y, C, **options):
    """One fit to every row, with the penalty on the columns as they are."""
    return fit_logistic(problem_of(X, y), path_of([C], standardize=False, **options))


def classes_table(rng, n_rows=120, n_columns=5, n_classes=2, signal=1.0):
    X = rng.normal(size=(n_rows, n_columns)) + rng.normal(size=(n_rows, 1))
    coef = rng.normal(size=(n_columns, n_classes)) * (rng.random((n_columns, 1)) < 0.6)
    return X, (signal * X @ coef + rng.gumbel(size=(n_rows, n_classes))).argmax(axis=1)


def made_awkward(rng, X):
    """Unlike scales and offsets, a heavy tail, a copy, a constant, zeros, a one-hot block, a rare flag."""
    n_rows, n_columns = X.shape
    X = (X + rng.choice([0, 30], n_columns)) * 10 ** rng.uniform(-2, 2, n_columns)
    extra = [np.exp(2 * rng.normal(size=n_rows)), X[:, 0], np.full(n_rows, 0.1), np.zeros(n_rows)]
    return np.column_stack([X, *extra, np.eye(3)[rng.integers(3, size=n_rows)], np.arange(n_rows) == 1])


def scores_of(fit, X):
    """(rows, strengths, outputs)."""
    return np.einsum("rt,sot->rso", X, fit.coef) + fit.intercept


def held_out_losses(fits, X, y, splits):
    held = [splits.valid_rows(split) for split in range(len(splits))]
    pairs = zip(fits.folds, held, strict=True)
    return np.array([log_losses(y[rows], scores_of(fit, X[rows])).mean(axis=0) for fit, rows in pairs])


def kkt_residual(fit, strengths, path, X, y, weight=None):
    """The largest violation of the optimality conditions of the mean loss, for columns of unit size."""
    weight = np.ones(len(y)) if weight is None else weight
    X, y, weight = X[weight > 0], y[weight > 0], weight[weight > 0]
    share = weight / weight.sum()
    varies, centred = np.ptp(X, axis=0) > 0, X - share @ X
    scale = np.where(varies, np.sqrt(share @ centred**2), 1.0) if path.standardize else 1.0
    terms = centred * varies if path.fit_intercept else X
    size = np.sqrt(share @ terms**2)
    chance = probabilities(scores_of(fit, X))
    errors = (chance - (y[:, None, None] == np.arange(chance.shape[2])))[:, :, -fit.coef.shape[1] :]
    strength = 1 / (strengths[:, None, None] * weight.sum())
    slope = np.einsum("r,rso,rt->sot", share, errors, terms)
    slope += strength * (1 - path.penalty.l1_ratio) * scale**2 * fit.coef
    kink = strength * path.penalty.l1_ratio * scale
    excess = np.where(fit.coef == 0, np.abs(slope) - kink, np.abs(slope + kink * np.sign(fit.coef)))
    worst = (excess / np.where(size > 0, size, 1.0)).max()
    return max(worst, np.abs(np.tensordot(share, errors, 1)).max() * path.fit_intercept)
