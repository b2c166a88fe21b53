"""Tight optima, found with numpy and scipy alone, so that foldwise is not its own judge."""

from dataclasses import replace

import numpy as np
import scipy.optimize
import scipy.sparse.linalg
from scipy.special import expit, logsumexp, softmax, xlogy

from benchmarks.speed.case import POWERS

# The columns have unit variance and so has y, so an absolute KKT residual means the same in every case.
TIGHT = 1e-10


def row_losses(case, scores):
    if case.loss == "squared":
        return (scores[:, 0] - case.y) ** 2 / 2
    if case.loss == "cox":
        return (case.y > 0) * (np.log(_over_longer(case, np.exp(scores))) - scores)[:, 0]
    if case.loss in POWERS:
        return _half_deviance(case.y, np.exp(scores[:, 0]), POWERS[case.loss])
    if scores.shape[1] > 1:
        return logsumexp(scores, axis=1) - scores[np.arange(len(scores)), case.y]
    margins = (2 * case.y - 1) * scores[:, 0]
    return np.maximum(1 - margins, 0) if case.loss == "hinge" else np.logaddexp(0, -margins)


def scores_of(case, model):
    """model: (columns + 1, outputs), with the intercepts in the last row."""
    return case.X @ model[:-1] + model[-1]


def objective(case, strength, model):
    coef, r = model[:-1], case.l1_ratio
    penalty = r * np.abs(coef).sum() + (1 - r) / 2 * np.square(coef).sum()
    return row_losses(case, scores_of(case, model)).mean() + strength * penalty


def condensed(case):
    """For tall squared loss, a few rows with the same means and covariances, and so the same objective."""
    if case.loss != "squared" or len(case.y) < 10 * case.X.shape[1]:
        return case
    rows = np.column_stack([case.X, case.y])
    mean = rows.mean(axis=0)
    values, vectors = np.linalg.eigh(rows.T @ rows / len(rows) - np.outer(mean, mean))
    spokes = (vectors * np.sqrt(np.maximum(values, 0) * len(values))).T
    rows = np.vstack([mean + spokes, mean - spokes])
    return replace(case, X=rows[:, :-1].copy(), y=rows[:, -1])


def tightened(case, strength, model):
    """The optimum, by Newton steps within an orthant from a start near it. NaN if that is not reached."""
    penalised = (np.arange(len(model)) < len(model) - 1)[:, None]
    l1, l2 = strength * case.l1_ratio * penalised, strength * (1 - case.l1_ratio) * penalised
    for _ in range(200):
        errors, curve = _derivatives(case, scores_of(case, model))
        gradient = _back(case.X, errors) + l2 * model
        sign = np.where(model != 0, np.sign(model), -np.sign(gradient))
        free = (model != 0) | (np.abs(gradient) >= l1)
        slope = free * (gradient + l1 * sign)
        if np.abs(slope).max() <= TIGHT:
            return model
        # One-hot columns and many classes leave directions in which only the L1 penalty has a slope.
        damped = l2 + np.abs(slope).max()
        step = _newton_step(case.X, curve, damped, free, slope)
        while (wrong_way := (l1 > 0) & (model == 0) & (step * sign < 0)).any():
            free &= ~wrong_way
            step = _newton_step(case.X, curve, damped, free, free * slope)
        shrinks = (l1 > 0) & (step * sign < 0)
        first_zero = np.min(-model[shrinks] / step[shrinks] * (1 + 1e-9), initial=1.0)
        bar = objective(case, strength, model) * (1 + 1e-14)
        for length in np.unique([first_zero, *0.5 ** np.arange(40)])[::-1]:
            trial = model + length * step
            trial[(l1 > 0) & (trial * sign < 0)] = 0.0
            if objective(case, strength, trial) <= bar:
                model = trial
                break
    return np.full_like(model, np.nan)


def hinge_bound(case, strength, model):
    """A lower bound on the SVM's optimum: the dual objective at multipliers read off the model's margins."""
    sides, n_rows = 2.0 * case.y - 1, len(case.y)
    margins, best = sides * scores_of(case, model)[:, 0], -np.inf
    for width in (1e-8, 1e-6, 1e-4):
        dual, on_margin = 1.0 * (margins < 1 - width), np.abs(margins - 1) <= width
        if on_margin.any():
            pushes = np.vstack([case.X[on_margin].T, np.ones(on_margin.sum())]) * sides[on_margin]
            wanted = np.append(strength * model[:-1], 0.0) - _back(case.X, (sides * dual)[:, None])[:, 0]
            dual[on_margin] = scipy.optimize.lsq_linear(pushes, n_rows * wanted, (0, 1), "bvls").x
        # A free intercept demands that the two classes' multipliers balance exactly.
        totals = np.bincount(case.y, dual, 2)
        dual *= (totals.min() / np.maximum(totals, 1e-300))[case.y]
        best = max(best, dual.mean() - np.square((sides * dual) @ case.X / n_rows).sum() / (2 * strength))
    return best


def _half_deviance(y, mean, power):
    if power == 1:
        return xlogy(y, y / mean) - y + mean
    if power == 2:
        return y / mean - 1 - np.log(y / mean)
    low, high = 1 - power, 2 - power
    return y**high / (low * high) - y * mean**low / low + mean**high / high


def _over_longer(case, values, sign=1):
    """Sums over the rows that last at least as long as each, or at most if `sign` is -1. None are tied."""
    order, sums = np.argsort(-sign * np.abs(case.y)), np.empty_like(values)
    sums[order] = np.cumsum(values[order], axis=0)
    return sums


def _cox_derivatives(case, scores):
    is_event, ratios = (case.y > 0)[:, None], np.exp(scores)
    at_risk = _over_longer(case, ratios)
    expected = ratios * _over_longer(case, is_event / at_risk, -1)

    def curve(move):
        means = _over_longer(case, ratios * move) / at_risk
        return expected * move - ratios * _over_longer(case, is_event * means / at_risk, -1)

    return expected - is_event, curve


def _back(X, by_score):
    return np.vstack([X.T @ by_score, by_score.sum(axis=0)]) / len(by_score)


def _derivatives(case, scores):
    """The loss's gradient by the scores, and the function that applies its Hessian."""
    if case.loss == "squared":
        return scores - case.y[:, None], lambda move: move
    if case.loss == "cox":
        return _cox_derivatives(case, scores)
    if case.loss in POWERS:
        power, y, mean = POWERS[case.loss], case.y[:, None], np.exp(scores)
        curvature = mean ** (1 - power) * ((2 - power) * mean + (power - 1) * y)
        return mean ** (1 - power) * (mean - y), lambda move: curvature * move
    if scores.shape[1] == 1:
        chance = expit(scores)
        return chance - case.y[:, None], lambda move: chance * (1 - chance) * move
    chance = softmax(scores, axis=1)
    errors = chance - np.eye(scores.shape[1])[case.y]
    return errors, lambda move: chance * (move - (chance * move).sum(axis=1, keepdims=True))


def _newton_step(X, curve, l2, free, slope):
    rows = np.append(free[:-1].any(axis=1), True)
    X, l2, free = X if rows.all() else X[:, rows[:-1]], l2[rows] + 1e-10, free[rows]

    def times(flat):
        move = flat.reshape(free.shape)
        return (free * (_back(X, curve(X @ move[:-1] + move[-1])) + l2 * move)).ravel()

    hessian = scipy.sparse.linalg.LinearOperator((free.size, free.size), times, dtype=float)
    step = np.zeros_like(slope)
    flat, _ = scipy.sparse.linalg.cg(hessian, -slope[rows].ravel(), rtol=1e-2, atol=TIGHT / 2, maxiter=1_000)
    step[rows] = flat.reshape(free.shape)
    return step
