"""Published intervals for a skewed mean, against which foldwise's own is measured."""

import numpy as np
from scipy import stats

from foldwise.metrics.row_intervals import mean_loss
from foldwise.metrics.sample import Sample

RESAMPLES = 399


def own(random, losses):
    estimate = mean_loss(Sample(np.ones(len(losses))), losses).estimate
    return estimate.low, estimate.high


def student(random, losses):
    return stats.t.interval(0.95, len(losses) - 1, losses.mean(), stats.sem(losses))


def hall(random, losses):
    """Hall (1992): the cubic transformation of the t statistic that removes its skewness."""
    n, skewness = len(losses), stats.skew(losses)
    quantiles = stats.t.ppf([0.975, 0.025], n - 1) / np.sqrt(n)
    inverse = 3 / skewness * (np.cbrt(1 + skewness * (quantiles - skewness / (6 * n))) - 1)
    return losses.mean() - losses.std() * inverse


def bootstrap_t(random, losses):
    resamples = random.choice(losses, (RESAMPLES, len(losses)))
    studentised = (resamples.mean(axis=1) - losses.mean()) / resamples.std(axis=1)
    return losses.mean() - losses.std() * np.quantile(studentised, [0.975, 0.025], method="weibull")


METHODS = {"foldwise": own, "Student's t": student, "Hall": hall, "bootstrap-t": bootstrap_t}
