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

    `bias_squared` is that of the mean of these draws, so it holds about variance / draws of luck.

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


def tally(batches: Iterable[Floats], X: Floats, truth: Floats, noise: float) -> Simulation:
    """From batches of fits of shape (draws, points), of which only running sums are kept."""
    draws, examples = 0, np.zeros((0, len(truth)))
    # The last entry follows each fit's mean squared error.
    mean, squares = np.zeros((2, len(truth) + 1))
    for fits in batches:
        examples = np.vstack([examples, fits[: MOST_EXAMPLES - len(examples)]])
        batch = np.column_stack([fits, np.square(fits - truth).mean(axis=1)])
        step, share = batch.mean(axis=0) - mean, len(batch) / (draws + len(batch))
        squares += len(batch) * batch.var(axis=0) + draws * share * np.square(step)
        mean += share * step
        draws += len(batch)
    return Simulation(
        float(np.square(mean[:-1] - truth).mean()),
        float(squares[:-1].mean() / draws),
        float(noise) ** 2,
        math.sqrt(squares[-1] / (draws - 1) / draws),
        draws,
        X,
        truth,
        mean[:-1],
        np.sqrt(squares[:-1] / draws),
        examples,
    )
