"""Problems under the losses for numbers, and a slow, obvious check of the answers."""

from dataclasses import dataclass

import numpy as np
from logistic_cases import scores_of
from squared_cases import Streamed

from foldwise.core.splits import Splits
from foldwise.learners.linear.problem import Batch, Problem, RowsInMemory
from foldwise.objectives.losses import NUMBER_LOSSES, PowerLoss
from foldwise.objectives.response import Response


@dataclass(frozen=True)
class PowerTwo(PowerLoss):
    """A loss that the engine has never heard of."""

    name = "power-two"
    variance_power = 2.0

    def deviance(self, y, mean):
        return 2 * (y / mean - 1 - np.log(y / mean))

    def invalid(self, y):
        return y <= 0


LOSSES = [*(kind() for kind in NUMBER_LOSSES.values()), PowerTwo()]
POWER_LOSSES = [loss for loss in LOSSES if isinstance(loss, PowerLoss)]


def problem_of(X, y, loss, splits=None, weight=None, offset=None, batch_size=None, **options):
    X, splits = np.array(X, float).reshape(len(y), -1), splits or Splits.none(len(y))
    batch = Batch(X, Response(np.array(y, float), weight, offset), splits.block)
    return Problem(
        Streamed(batch, batch_size) if batch_size else RowsInMemory(batch), splits, loss, **options
    )


def amounts_table(rng, loss, n_rows=150, n_columns=4):
    """X, a skewed y with as many zeros as the loss allows, and an offset."""
    X = rng.normal(size=(n_rows, n_columns)) + rng.normal(size=(n_rows, 1))
    offset = rng.normal(size=n_rows)
    y = rng.gamma(1 + rng.poisson(np.exp(X @ rng.normal(0, 0.3, n_columns) + offset))) - 1
    return X, np.maximum(y, 0.1 * loss.invalid(np.zeros(1))), offset


def kkt_residual(fit, strengths, path, X, y, weight, offset):
    """The largest violation of the optimality conditions, for unit columns and a unit mean curvature."""
    share = weight / weight.sum()
    varies, centred = np.ptp(X[weight > 0], axis=0) > 0, X - share @ X
    scale = np.where(varies, np.sqrt(share @ centred**2), 1.0) if path.standardize else 1.0
    terms = centred * varies if path.fit_intercept else X
    scores, coef = scores_of(fit, X) + offset[:, None, None], fit.coef[:, 0]
    by_score, ratio = share * path.loss.gradient(y, scores)[:, :, 0].T, path.penalty.l1_ratio
    multiple = strengths[:, None] * path.penalty.term_weights(X.shape[1])
    gradient, kink = by_score @ terms + multiple * (1 - ratio) * scale**2 * coef, multiple * ratio * scale
    excess = np.where(coef == 0, np.abs(gradient) - kink, np.abs(gradient + kink * np.sign(coef)))
    size = np.sqrt(share @ terms**2)
    worst = max((excess / np.where(size > 0, size, 1)).max(), abs(by_score.sum(1)).max() * path.fit_intercept)
    return worst / (share @ path.loss.curvature(y, scores)[:, -1, 0])
