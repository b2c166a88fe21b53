"""The log-loss of many models on the same rows, with its first and second derivatives in the scores.

Scores are (models, outputs, rows): the log-odds for two classes, else one logit for each class. Row i counts
weight[i] x counts[m, block[i]] in model m.
"""

import numpy as np

from foldwise.core.arrays import Array, Floats
from foldwise.solvers.kernel import kernel
from foldwise.solvers.newton.elementary import LEAST_EXPONENT, exp_of_negative, log1p_of_fraction


def residuals(scores: Floats, y: Floats, weight: Floats, block: Array, counts: Floats) -> Floats:
    """Overwrite the scores with the loss's derivatives. Returns (models, 2): loss, and weight of mistakes."""
    sums = np.zeros((len(scores), 2))
    if scores.shape[1] == 1:
        _binary(scores, y, weight, block, counts, sums)
        return sums
    weights, rest = np.empty((2, len(scores), len(y)))
    _below_top(scores, y, weight, block, counts, weights, sums)
    np.exp(scores, out=scores)
    _multinomial(scores, y, weights, rest)
    sums[:, 0] += np.vecdot(np.log1p(rest, out=rest), weights)
    return sums


def count_pairs(outputs: int) -> int:
    return max(outputs * (outputs - 1) // 2, 1)


def pair_curvatures(scores: Floats) -> Floats:
    """(models, pairs, rows) p_k p_l for each pair of classes k < l.

    The loss's Hessian in the scores is the sum of p_k p_l (e_k - e_l)(e_k - e_l)', in which nothing cancels.
    """
    if scores.shape[1] == 1:
        odds = np.exp(np.maximum(-np.abs(scores), LEAST_EXPONENT))
        return np.asarray(odds / np.square(1 + odds))
    chance = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), LEAST_EXPONENT))
    chance /= chance.sum(axis=1, keepdims=True)
    return np.concatenate([chance[:, k : k + 1] * chance[:, k + 1 :] for k in range(scores.shape[1])], axis=1)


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
def _binary(scores: Floats, y: Floats, weight: Floats, block: Array, counts: Floats, sums: Floats) -> None:
    weights = np.empty(len(y))
    for m in range(len(scores)):
        for i in range(len(y)):
            weights[i] = weight[i] * counts[m, block[i]]
        loss, mistakes = 0.0, 0.0
        score = scores[m, 0]
        for i in range(len(y)):
            sign = 1 - 2 * y[i]
            against = sign * score[i]
            wrong = 1.0 if against >= 0 else 0.0
            odds = exp_of_negative(-abs(against))
            loss += weights[i] * (wrong * against + log1p_of_fraction(odds))
            mistakes += weights[i] * wrong
            score[i] = sign * weights[i] * max(wrong, odds) / (1 + odds)
        sums[m, 0], sums[m, 1] = loss, mistakes


@kernel
def _below_top(
    scores: Floats, y: Floats, weight: Floats, block: Array, counts: Floats, weights: Floats, sums: Floats
) -> None:
    """Subtract each row's top score, and sum how far the true class lies below it."""
    own, rival = np.empty(len(y)), np.empty(len(y))
    for m in range(len(scores)):
        for i in range(len(y)):
            weights[m, i], own[i], rival[i] = weight[i] * counts[m, block[i]], 0.0, -np.inf
        for k in range(scores.shape[1]):
            score = scores[m, k]
            for i in range(len(y)):
                own[i] += score[i] if y[i] == k else 0.0
                rival[i] = max(rival[i], -np.inf if y[i] == k else score[i])
        loss, mistakes = 0.0, 0.0
        for i in range(len(y)):
            loss += weights[m, i] * max(rival[i] - own[i], 0.0)
            mistakes += weights[m, i] * (rival[i] >= own[i])
        sums[m, 0], sums[m, 1] = loss, mistakes
        for k in range(scores.shape[1]):
            score = scores[m, k]
            for i in range(len(y)):
                score[i] = max(score[i] - max(own[i], rival[i]), LEAST_EXPONENT)


@kernel
def _multinomial(odds: Floats, y: Floats, weights: Floats, rest: Floats) -> None:
    """Odds become derivatives, and `rest` their total less one. Both keep their digits in a sure row."""
    others, share = np.empty(len(y)), np.empty(len(y))
    for m in range(len(odds)):
        for i in range(len(y)):
            others[i], rest[m, i] = 0.0, 0.0
        for k in range(odds.shape[1]):
            odd = odds[m, k]
            for i in range(len(y)):
                others[i] += 0.0 if y[i] == k else odd[i]
                rest[m, i] += odd[i] - 1 if y[i] == k else 0.0
        for i in range(len(y)):
            rest[m, i] += others[i]
            share[i] = weights[m, i] / (1 + rest[m, i])
        for k in range(odds.shape[1]):
            odd = odds[m, k]
            for i in range(len(y)):
                odd[i] = share[i] * (-others[i] if y[i] == k else odd[i])
