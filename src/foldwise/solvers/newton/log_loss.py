"""Fused kernels for the log-loss, and its Hessian as a sum over pairs of classes.

Scores are (models, outputs, rows): the log-odds for two classes, else one logit for each class.
"""

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.solvers.kernel import kernel
from foldwise.solvers.newton.elementary import LEAST_EXPONENT, bounded_exp, log1p_of_fraction


def count_pairs(outputs: int) -> int:
    return max(outputs * (outputs - 1) // 2, 1)


def pair_curvatures(scores: Floats) -> Floats:
    """(models, pairs, rows) p_k p_l for each pair of classes k < l.

    The loss's Hessian in the scores is the sum of p_k p_l (e_k - e_l)(e_k - e_l)', in which nothing cancels.
    """
    if scores.shape[1] == 1:
        odds = np.exp(np.maximum(-np.abs(scores), LEAST_EXPONENT))
        return np.asarray(odds / np.square(1 + odds))
    chance = _probabilities(scores)
    return np.concatenate([chance[:, k : k + 1] * chance[:, k + 1 :] for k in range(scores.shape[1])], axis=1)


def class_curvatures(scores: Floats) -> Floats:
    """(models, classes, rows) the diagonal of that Hessian, above two classes."""
    chance = _probabilities(scores)
    return chance * (1 - chance)


def _probabilities(scores: Floats) -> Floats:
    odds = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), LEAST_EXPONENT))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def assemble(pairs: Floats, outputs: int) -> Floats:
    """(models, outputs x n, outputs x n) Hessians from each pair's part, (models, pairs, n, n)."""
    if outputs == 1:
        return pairs[:, 0]
    count, _, n, _ = pairs.shape
    hessian, first = np.zeros((count, outputs, n, outputs, n)), 0
    for k in range(outputs - 1):
        later = pairs[:, first : first + outputs - k - 1].transpose(0, 2, 1, 3)
        hessian[:, k, :, k + 1 :] = -later
        hessian[:, k + 1 :, :, k] = -later.transpose(0, 2, 1, 3)
        first += outputs - k - 1
    for k in range(outputs):
        hessian[:, k, :, k] = -hessian[:, k].sum(axis=2)
    return hessian.reshape(count, outputs * n, outputs * n)


@kernel
def binomial(scores: Floats, y: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """As `RowLosses.differentiate`."""
    losses, mistakes = np.empty(len(scores)), np.empty(len(scores))
    for m in range(len(scores)):
        score, weight, loss, mistaken = scores[m, 0], weights[m], 0.0, 0.0
        for i in range(len(y)):
            sign = 1 - 2 * y[i]
            against = sign * score[i]
            wrong = 1.0 if against >= 0 else 0.0
            odds = bounded_exp(-abs(against))
            loss += weight[i] * (wrong * against + log1p_of_fraction(odds))
            mistaken += weight[i] * wrong
            score[i] = sign * weight[i] * max(wrong, odds) / (1 + odds)
        losses[m], mistakes[m] = loss, mistaken
    return losses, mistakes


def multinomial(scores: Floats, y: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """As `RowLosses.differentiate`."""
    rest = np.empty(weights.shape)
    losses, mistakes = _multinomial(scores, y, weights, rest)
    return losses + np.vecdot(np.log1p(rest, out=rest), weights), mistakes


@kernel
def _multinomial(scores: Floats, y: Floats, weights: Floats, rest: Floats) -> tuple[Floats, Floats]:
    """A row's loss is its own class's distance below the top, which this sums, plus log1p(rest).

    The own class is kept apart from the others, so that a row of which the model is sure keeps its digits.
    """
    losses, mistakes, n_rows = np.empty(len(scores)), np.empty(len(scores)), len(y)
    own, top, others, share = np.empty(n_rows), np.empty(n_rows), np.empty(n_rows), np.empty(n_rows)
    for m in range(len(scores)):
        weight, loss, mistaken = weights[m], 0.0, 0.0
        for i in range(n_rows):
            own[i], top[i], others[i] = 0.0, -np.inf, 0.0
        for k in range(scores.shape[1]):
            score = scores[m, k]
            for i in range(n_rows):
                own[i] += score[i] if y[i] == k else 0.0
                top[i] = max(top[i], -np.inf if y[i] == k else score[i])
        for i in range(n_rows):
            mistaken += weight[i] * (top[i] >= own[i])
            top[i] = max(top[i], own[i])
            loss += weight[i] * (top[i] - own[i])
        for k in range(scores.shape[1]):
            score = scores[m, k]
            for i in range(n_rows):
                score[i] = bounded_exp(score[i] - top[i])
                others[i] += 0.0 if y[i] == k else score[i]
        for i in range(n_rows):
            rest[m, i] = others[i] if own[i] == top[i] else others[i] + bounded_exp(own[i] - top[i]) - 1
            share[i] = weight[i] / (1 + rest[m, i])
        for k in range(scores.shape[1]):
            odds = scores[m, k]
            for i in range(n_rows):
                odds[i] = share[i] * (-others[i] if y[i] == k else odds[i])
        losses[m], mistakes[m] = loss, mistaken
    return losses, mistakes
