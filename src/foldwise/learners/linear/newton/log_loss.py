"""Fused kernels for the log-loss, and its Hessian as a sum over pairs of classes.

Scores are (models, outputs, rows): the log-odds for two classes, else one logit for each class.
"""

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.learners.kernel import kernel
from foldwise.learners.linear.newton.elementary import bounded_exp, floored_exp, log1p_of_fraction


def count_pairs(outputs: int) -> int:
    return max(outputs * (outputs - 1) // 2, 1)


def pair_curvatures(scores: Floats) -> Floats:
    """(models, pairs, rows) p_k p_l for each pair of classes k < l.

    The loss's Hessian in the scores is the sum of p_k p_l (e_k - e_l)(e_k - e_l)', in which nothing cancels.
    """
    if scores.shape[1] == 1:
        odds = floored_exp(-np.abs(scores))
        return np.asarray(odds / np.square(1 + odds))
    chance = class_probabilities(scores)
    return np.concatenate([chance[:, k : k + 1] * chance[:, k + 1 :] for k in range(scores.shape[1])], axis=1)


def class_curvatures(scores: Floats) -> Floats:
    """(models, classes, rows) the diagonal of that Hessian, above two classes."""
    chance = class_probabilities(scores)
    return chance * (1 - chance)


def class_probabilities(scores: Floats) -> Floats:
    odds = floored_exp(scores - scores.max(axis=1, keepdims=True))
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


def binomial(scores: Floats, y: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """As `RowLosses.differentiate`."""
    losses, mistakes = np.empty(len(scores)), np.empty(len(scores))
    _binomial(scores, y, weights, losses, mistakes)
    return losses, mistakes


@kernel
def _binomial(scores: Floats, y: Floats, weights: Floats, losses: Floats, mistakes: Floats) -> None:
    zero, one = scores.dtype.type(0), scores.dtype.type(1)
    for m in range(len(scores)):
        loss, mistaken = zero, zero
        for i in range(len(y)):
            sign, weight = one - y[i] - y[i], weights[m, i]
            against = sign * scores[m, 0, i]
            wrong = one if against >= zero else zero
            odds = bounded_exp(-abs(against))
            loss += weight * (wrong * against + log1p_of_fraction(odds))
            mistaken += weight * wrong
            scores[m, 0, i] = sign * weight * (one if against >= zero else odds) / (one + odds)
        losses[m], mistakes[m] = loss, mistaken


def multinomial(scores: Floats, y: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """As `RowLosses.differentiate`."""
    (losses, mistakes), rest = np.empty((2, len(scores))), np.empty_like(weights)
    _multinomial(scores, y, weights, rest, np.empty((3, len(y)), scores.dtype), losses, mistakes)
    return losses + np.vecdot(np.log1p(rest, out=rest), weights), mistakes


@kernel
def _multinomial(
    scores: Floats, y: Floats, weights: Floats, rest: Floats, work: Floats, losses: Floats, mistakes: Floats
) -> None:
    """A row's loss is its own class's distance below the top, which this sums, plus log1p(rest).

    The own class is kept apart from the others, so that a row of which the model is sure keeps its digits.
    """
    zero, one = scores.dtype.type(0), scores.dtype.type(1)
    own, top, others = work[0], work[1], work[2]
    for m in range(len(scores)):
        score, weight, loss, mistaken = scores[m], weights[m], zero, zero
        for i in range(len(y)):
            place = np.uintp(np.int32(y[i])), i
            own[i], score[place], top[i], others[i] = score[place], -np.inf, -np.inf, zero
        for k in range(len(score)):
            for i in range(len(y)):
                top[i] = score[k, i] if score[k, i] > top[i] else top[i]
        for i in range(len(y)):
            mistaken += weight[i] if top[i] >= own[i] else zero
            top[i] = top[i] if top[i] >= own[i] else own[i]
            loss += weight[i] * (top[i] - own[i])
        for k in range(len(score)):
            for i in range(len(y)):
                odds = bounded_exp(score[k, i] - top[i])
                score[k, i] = odds
                others[i] += odds
        share = own
        for i in range(len(y)):
            rest[m, i] = others[i] if own[i] == top[i] else others[i] + bounded_exp(own[i] - top[i]) - one
            share[i] = weight[i] / (one + rest[m, i])
        for k in range(len(score)):
            for i in range(len(y)):
                score[k, i] = share[i] * (-others[i] if y[i] == scores.dtype.type(k) else score[k, i])
        losses[m], mistakes[m] = loss, mistaken
