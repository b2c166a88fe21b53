"""How much less a series tells than as many independent rows, when neighbours in time are alike.

The variance of a sum comes from the series' slowest cosine waves: the equal-weighted cosine estimate of
Lazarus, Lewis, Stock and Watson (2018), whose ratio follows Student's t with one degree of freedom a wave.
The waves are prewhitened for an AR(1) memory, after Andrews and Monahan (1992).
"""

from dataclasses import dataclass

import numpy as np
import scipy  # It loads scipy.fft on first use.
from scipy.special import chdtri, ndtri

from foldwise.core.arrays import Array, Floats

FEWEST_WAVES = 3
# Andrews and Monahan's bound on the coefficient that prewhitens a series.
MOST_MEMORY = 0.97
# Each of the two tests for autocorrelation raises a false alarm this often.
FALSE_ALARMS = 0.01
# Autocorrelation is worth a word once the rows count for less than this share of their number.
NOTABLE_SHARE = 2 / 3


@dataclass(frozen=True)
class Autocorrelation:
    """lag_one: the correlation of each time's total with the next time's.

    effective_rows: as many independent rows would give a mean of the same variance.
    is_clear: the loss of rows is large, and beyond chance.
    """

    lag_one: float
    effective_rows: float
    is_clear: bool


def long_run_variance(series: Array) -> tuple[float, int]:
    """The variance of the sum of a series of two or more values, and its degrees of freedom."""
    n = len(series)
    waves = min(max(int(0.4 * n ** (2 / 3)), FEWEST_WAVES), n - 1)
    power = np.square(scipy.fft.dct(series, norm="ortho")[1 : waves + 1])
    # Under a strong memory even these waves fall short of the slowest, by as much as an AR(1) series' would.
    memory = float(np.clip(_lag_one(series), 0.0, MOST_MEMORY))
    shortfall = 1 + 2 * memory * (1 - np.cos(np.pi * np.arange(1, waves + 1) / n)) / (1 - memory) ** 2
    return float(n * np.mean(power * shortfall)), waves


def autocorrelation(
    values: Floats, times: Array | None = None, weight: Floats | None = None
) -> Autocorrelation:
    """Of (rows,) values at the given times, or else in their own order. Rows of one time are added up.

    The waves' estimate is noisy, and lag one misses a long memory, so the larger factor counts.
    """
    n_rows = len(values)
    deviations = (values - np.average(values, weights=weight)) * (1.0 if weight is None else weight)
    deviations = deviations / (np.abs(deviations).max() or 1.0)
    series = deviations
    if times is not None:
        series = np.bincount(np.unique(times, return_inverse=True)[1], deviations).astype(float)
    if len(series) < 2 or not np.ptp(values) or not series @ series > 0:
        return Autocorrelation(0.0, float(n_rows), False)
    independent = float(deviations @ deviations)
    lag_one = _lag_one(series)
    variance, waves = long_run_variance(series)
    autoregressive = float(series @ series) * (1 + lag_one) / (1 - lag_one)
    factor = float(np.clip(max(variance, autoregressive) / independent, 1, n_rows))
    is_beyond_chance = lag_one * np.sqrt(len(series)) > ndtri(
        1 - FALSE_ALARMS
    ) or waves * variance / independent > chdtri(waves, FALSE_ALARMS)
    return Autocorrelation(lag_one, n_rows / factor, bool(is_beyond_chance and 1 / factor < NOTABLE_SHARE))


def effective_rows(values: Floats, times: Array | None = None) -> float:
    """As many independent rows would give a mean of the same variance. It lies from 1 to the rows' number."""
    return autocorrelation(values, times).effective_rows


def _lag_one(series: Array) -> float:
    """Of a series whose mean is zero."""
    return float(series[1:] @ series[:-1] / (series @ series or 1.0))
