"""Intervals for mean losses and R2."""

import numpy as np

from foldwise.assess.intervals import t_quantile
from foldwise.assess.sample import Sample
from foldwise.core.arrays import Floats
from foldwise.core.estimate import Estimate


def mean_loss(sample: Sample, losses: Floats, most: float = np.inf) -> Estimate:
    mean = sample.mean(losses)
    influence = (losses / mean - 1) / len(losses)
    half = t_quantile(sample.n_units - 1) * np.sqrt(sample.variance(influence) * sample.widening(influence))
    return Estimate.of(mean, mean * np.exp(-half), min(mean * np.exp(half), most), sample.too_few)


def r_squared(sample: Sample, squared_errors: Floats, y: Floats) -> Estimate:
    spread = np.square(y - sample.mean(y))
    mean, variance = sample.mean(squared_errors), sample.mean(spread)
    if np.ptp(y) == 0:
        return Estimate.undefined("the target does not vary")
    influence = (squared_errors / mean - spread / variance) / len(y)
    half = t_quantile(sample.n_units - 1) * np.sqrt(sample.variance(influence) * sample.widening(influence))
    return Estimate.of(*(1 - mean / variance * np.exp([0, half, -half])), sample.too_few)
