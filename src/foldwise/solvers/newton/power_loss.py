"""A fused kernel for any loss with a log link and a variance of mean^power.

With s the score, the negative log-likelihood is the integral over s of
exp((2 - power) s) - y exp((1 - power) s).
"""

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.solvers.kernel import kernel
from foldwise.solvers.newton.elementary import bounded_exp


@kernel
def _integral(rate: float, score: float, exponential: float) -> float:
    """Of exp(rate x score), whose value is given."""
    return score if rate == 0 else exponential * (1 / rate)


@kernel
def saturated(y: Floats, power: float) -> Floats:
    """Each row's negative log-likelihood where its mean is y."""
    least = np.zeros(len(y))
    for i in range(len(y)):
        if y[i] > 0:
            score = np.log(y[i])
            fitted, observed = bounded_exp((2 - power) * score), bounded_exp((1 - power) * score)
            least[i] = _integral(2 - power, score, fitted) - y[i] * _integral(1 - power, score, observed)
    return least


@kernel
def half_deviance(
    scores: Floats, y: Floats, weights: Floats, power: float, least: Floats
) -> tuple[Floats, Floats]:
    """As `RowLosses.differentiate`, with `least` from `saturated`."""
    losses, totals = np.empty(len(scores)), np.empty(len(scores))
    for m in range(len(scores)):
        score, weight, loss, total = scores[m, 0], weights[m], 0.0, 0.0
        for i in range(len(y)):
            fitted, observed = bounded_exp((2 - power) * score[i]), bounded_exp((1 - power) * score[i])
            own = _integral(2 - power, score[i], fitted) - y[i] * _integral(1 - power, score[i], observed)
            loss += weight[i] * (own - least[i])
            total += weight[i]
            score[i] = weight[i] * (fitted - y[i] * observed)
        losses[m], totals[m] = loss, total
    return losses, totals
