"""The losses of many models on the same rows, with their first and second derivatives by the scores.

Scores are (models, outputs, rows): the log-odds for two classes, and above two a logit for each class.
Weights are (models, rows). The kernels work in the precision of the scores. A plain number would make their
arithmetic double, so each is first cast.

The kernels have their own exp and log1p, because a loop that calls numba's cannot be vectorised.
"""

import math

import numpy as np
from scipy.special import kl_div, xlogy

from foldwise.core.arrays import Array, Floats
from foldwise.learners.kernel import kernel, subkernel
from foldwise.objectives.losses import LogLoss, Loss, PowerLoss
from foldwise.objectives.response import Response
from foldwise.objectives.survival import hazard_ratios

# Beyond these, exp() would lead on to slow subnormal numbers, or overflow in a sum.
GREATEST_EXPONENT, GREATEST_SINGLE_EXPONENT = 200.0, 50.0
LOG_2, TINY = math.log(2), 1e-300
# The highest power comes first, and single precision needs only the last few.
EXP_SERIES = np.array([1 / math.factorial(power) for power in range(12, -1, -1)])
ATANH_SERIES = np.array([1 / power for power in range(33, 0, -2)])
SINGLE_TERMS = 8


def row_losses(loss: Loss, y: Array, precision: type = np.float64) -> "RowLosses":
    """The one place that chooses a fused kernel, which is only ever a faster way to the same numbers.

    The scores and the weights must be of the given precision.
    """
    if isinstance(loss, LogLoss):
        return LogLosses(loss, y, precision)
    if isinstance(loss, PowerLoss):
        return PowerLosses(loss, y, precision)
    return RowLosses(loss, y, precision)


class RowLosses:
    """Any smooth loss with one output, by its own methods."""

    def __init__(self, loss: Loss, y: Array, precision: type = np.float64) -> None:
        self.loss = loss
        self.y: Array = y.astype(precision)

    def differentiate(self, scores: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """Overwrite the scores with the weighted gradients, and give each model's weighted loss and mistakes.

        A mistake is a row whose own class does not score highest. Without classes, the mistakes are 1.
        """
        by_row = scores.transpose(2, 0, 1)
        total = np.vecdot(self.loss.value(self.y, by_row).T, weights)
        by_row[:] = self.loss.gradient(self.y, by_row) * weights.T[:, :, None]
        return total, np.ones(len(scores))

    def curvatures(self, scores: Floats, by_class: bool = False) -> Floats:
        """(models, parts, rows): a part for each pair of classes, or for each output if `by_class`."""
        return self.loss.curvature(self.y, scores.transpose(2, 0, 1)).transpose(1, 2, 0)


class LogLosses(RowLosses):
    def differentiate(self, scores: Floats, weights: Floats) -> tuple[Floats, Floats]:
        fused = binomial if scores.shape[1] == 1 else multinomial
        return fused(scores, self.y, weights)

    def curvatures(self, scores: Floats, by_class: bool = False) -> Floats:
        return class_curvatures(scores) if by_class else pair_curvatures(scores)


class PowerLosses(RowLosses):
    def __init__(self, loss: PowerLoss, y: Array, precision: type) -> None:
        super().__init__(loss, y, precision)
        self.power = float(loss.variance_power)
        self.saturated: Array = saturated(y.astype(float), self.power).astype(precision)

    def differentiate(self, scores: Floats, weights: Floats) -> tuple[Floats, Floats]:
        losses = np.empty(len(scores))
        half_deviance(scores, self.y, weights, self.power, self.saturated, losses)
        return losses, np.ones(len(scores))


class CoxLosses(RowLosses):
    """Breslow's partial likelihood, of rows from the longest duration to the shortest. It needs them all.

    That leaves the intercept open, so a second part is added. It is zero where the intercept is best for the
    Poisson model with the response's own offset. The curvature is the Poisson one under Breslow's baseline,
    which is a little too large.
    """

    def __init__(self, loss: Loss, response: Response) -> None:
        super().__init__(loss, response.y)
        assert response.duration is not None
        self.weight, self.offset = response.weights, response.with_offset(np.zeros(len(response)))
        self.exposure = np.exp(self.offset)
        self.ends = np.flatnonzero(np.diff(response.duration, append=-np.inf))

    def differentiate(self, scores: Floats, weights: Floats) -> tuple[Floats, Floats]:
        losses = np.empty(len(scores))
        for model, (score, weight) in enumerate(zip(scores[:, 0], weights, strict=True)):
            own = score - self.offset
            ratio, events = weight * hazard_ratios(own), weight * self.y
            n_events, jumps, hazard = self._baseline(ratio, events)
            total, expected = events.sum(), ratio @ self.exposure + TINY
            of_intercept = kl_div(total, expected)
            losses[model] = of_intercept - n_events @ np.log(jumps + TINY) - events @ own
            score[:] = ratio * (hazard + (1 - total / expected) * self.exposure) - events
        return losses, np.ones(len(scores))

    def curvatures(self, scores: Floats, by_class: bool = False) -> Floats:
        ratios, events = hazard_ratios(scores[:, 0] - self.offset), self.weight * self.y
        curvatures = [ratio * self._baseline(self.weight * ratio, events)[2] for ratio in ratios]
        return np.array(curvatures, scores.dtype)[:, None]

    def _baseline(self, ratios: Floats, events: Floats) -> tuple[Floats, Floats, Floats]:
        """The events and the hazard's jump at each duration, and each row's cumulative hazard."""
        n_events = np.diff(events.cumsum()[self.ends], prepend=0.0)
        jumps = n_events / (ratios.cumsum()[self.ends] + TINY)
        return n_events, jumps, np.repeat(jumps[::-1].cumsum()[::-1], np.diff(self.ends, prepend=-1))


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
    return chance * complements(chance)


def complements(chance: Floats) -> Floats:
    """One minus each class's probability. Subtracting one that is near 1 would leave a Hessian indefinite."""
    is_small = chance <= 0.5
    return np.where(is_small, 1 - chance, (chance * is_small).sum(axis=1, keepdims=True))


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


def saturated(y: Floats, power: float) -> Floats:
    """Each row's negative log-likelihood where its mean is y."""
    if power == 1:
        return np.asarray(y - xlogy(y, y))
    if power == 2:
        return np.asarray(np.log(y) + 1)
    return np.asarray(y ** (2 - power) / ((2 - power) * (power - 1)))


@kernel
def half_deviance(
    scores: Floats, y: Floats, weights: Floats, power: float, least: Floats, losses: Floats
) -> None:
    """As `RowLosses.differentiate`, with `least` from `saturated`. It writes the models' `losses`.

    The loss is the integral over the score s of exp((2 - power) s) - y exp((1 - power) s).
    """
    real = scores.dtype.type
    rise, fall, one = real(2 - power), real(1 - power), real(1)
    for m in range(len(scores)):
        loss = real(0)
        for i in range(len(y)):
            score = scores[m, 0, i]
            fitted = one if power == 2 else bounded_exp(rise * score)
            observed = one if power == 1 else bounded_exp(fall * score)
            of_fitted = score if power == 2 else fitted * (one / rise)
            of_observed = score if power == 1 else observed * (one / fall)
            loss += weights[m, i] * (of_fitted - y[i] * of_observed - least[i])
            scores[m, 0, i] = weights[m, i] * (fitted - y[i] * observed)
        losses[m] = loss


def floored_exp(x: Floats) -> Floats:
    """For arrays of x <= 0. It is never so small that a product of two such numbers is subnormal."""
    return np.exp(np.maximum(x, -30.0 if x.dtype == np.float32 else -GREATEST_EXPONENT))


@subkernel
def bounded_exp(x: float) -> float:
    """An x beyond the two bounds counts as the nearer one, and NaN as the least."""
    real, is_single, total = type(x), np.finfo(type(x)).bits == 32, type(x)(0)
    bound = real(GREATEST_SINGLE_EXPONENT if is_single else GREATEST_EXPONENT)
    x = x if x > -bound else -bound
    x = x if x < bound else bound
    doublings = np.floor(x * real(1 / LOG_2) + real(0.5))
    rest = x - doublings * real(LOG_2)
    for i in range(len(EXP_SERIES) - SINGLE_TERMS if is_single else 0, len(EXP_SERIES)):
        total = total * rest + real(EXP_SERIES[i])
    # A power of two is its biased exponent, shifted past the bits of the fraction.
    if is_single:
        return total * real(np.int32((np.int32(doublings) + 127) << 23).view(np.float32))
    return total * real(np.int64(np.int64(np.int32(doublings) + 1023) << 52).view(np.float64))


@subkernel
def log1p_of_fraction(x: float) -> float:
    """For 0 <= x <= 1, as 2 atanh(x / (2 + x))."""
    real, is_single, total = type(x), np.finfo(type(x)).bits == 32, type(x)(0)
    ratio = x / (real(2) + x)
    square = ratio * ratio
    for i in range(len(ATANH_SERIES) - SINGLE_TERMS if is_single else 0, len(ATANH_SERIES)):
        total = total * square + real(ATANH_SERIES[i])
    return real(2) * ratio * total
