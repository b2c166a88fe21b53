"""Bias and variance of many fits against a known truth, from running sums."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from foldwise.core.arrays import Floats

# The midpoints of equal steps, over which a mean is an integral over [0, 1].
GRID = (np.arange(200) + 0.5) / 200
MOST_EXAMPLES = 30


@dataclass(frozen=True, eq=False)
class Simulation:
    """Expected squared error on a new row = bias_squared + variance + noise, each a mean over `X`.

    Each part is estimated without bias, so a `bias_squared` that is truly near zero can come out below it.

    standard_error: of `error`, from the finite number of draws.
    X: (points, columns) where the fits were compared with the truth.
    truth, mean, sd: (points,) f, and the mean and standard deviation of the fits.
    examples: (at most 30, points) the first draws' fits.
    """

    bias_squared: float
    variance: float
    noise: float
    standard_error: float
    draws: int
    X: Floats = field(repr=False)
    truth: Floats = field(repr=False)
    mean: Floats = field(repr=False)
    sd: Floats = field(repr=False)
    examples: Floats = field(repr=False)

    @property
    def error(self) -> float:
        return self.bias_squared + self.variance + self.noise

    def summary(self) -> dict[str, float]:
        names = ("bias_squared", "variance", "noise", "error", "standard_error")
        return {name: getattr(self, name) for name in names}


class Tally:
    """Running sums of fits at the points X. `noise` is a standard deviation."""

    def __init__(self, X: Floats, truth: Floats, noise: float) -> None:
        self._X, self._truth, self._noise = X, truth, noise
        self._draws, self._examples = 0, np.zeros((0, len(truth)))
        # The last entry follows each fit's mean squared error.
        self._mean, self._squares = np.zeros((2, len(truth) + 1))

    def add(self, fits: Floats) -> None:
        """fits: (draws, points)."""
        self._examples = np.vstack([self._examples, fits[: MOST_EXAMPLES - len(self._examples)]])
        misses = fits - self._truth
        batch = np.column_stack([fits, np.einsum("dp,dp->d", misses, misses) / len(self._truth)])
        mean = batch.mean(axis=0)
        batch -= mean
        step, share = mean - self._mean, len(batch) / (self._draws + len(batch))
        self._squares += np.einsum("dp,dp->p", batch, batch) + self._draws * share * np.square(step)
        self._mean += share * step
        self._draws += len(batch)

    def result(self) -> Simulation:
        mean, variances = self._mean[:-1], self._squares / (self._draws - 1)
        variance = float(variances[:-1].mean())
        # The mean of a finite number of fits varies too, which adds variance / draws to its squared error.
        bias_squared = float(np.square(mean - self._truth).mean()) - variance / self._draws
        return Simulation(
            bias_squared,
            variance,
            float(self._noise) ** 2,
            math.sqrt(variances[-1] / self._draws),
            self._draws,
            self._X,
            self._truth,
            mean,
            np.sqrt(variances[:-1]),
            self._examples,
        )


def tally(batches: Iterable[Floats], X: Floats, truth: Floats, noise: float) -> Simulation:
    sums = Tally(X, truth, noise)
    for fits in batches:
        sums.add(fits)
    return sums.result()
