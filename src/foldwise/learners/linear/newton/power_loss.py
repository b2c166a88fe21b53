"""A fused kernel for any loss with a log link and a variance of mean^power.

With s the score, the negative log-likelihood is the integral over s of
exp((2 - power) s) - y exp((1 - power) s).
"""

import numpy as np
from scipy.special import xlogy

from foldwise.core.arrays import Floats
from foldwise.learners.kernel import kernel
from foldwise.learners.linear.newton.elementary import bounded_exp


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
    """As `RowLosses.differentiate`, with `least` from `saturated`. It writes the models' `losses`."""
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
