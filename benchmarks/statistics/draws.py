"""Test rows beside the predictions of a fixed model. Each source is called as `source(random, rows)`."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import polars as pl
from scipy.signal import lfilter
from sklearn.linear_model import LogisticRegression, Ridge, TweedieRegressor
from sklearn.preprocessing import scale

from benchmarks.statistics.populations import Population
from foldwise.metrics.sample import Predictions
from foldwise.objectives.losses import loss_named

BETAS = (1.0, 2.0)


def series(random, n, memory):
    """A stationary AR(1) series of variance 1."""
    shocks = random.normal(size=n)
    shocks[1:] *= np.sqrt(1 - memory**2)
    return lfilter([1.0], [1.0, -memory], shocks)


def group_effects(random, n, size):
    groups = np.arange(n) // size
    return groups, random.normal(size=groups[-1] + 1)[groups]


def uneven(random, n, sigma):
    return random.lognormal(0, sigma, n) if sigma else None


def numbers(random, n, size=None, *, skew=0.0, weights=0.0, memory=None):
    """Noise of variance 1 on a signal of variance 2. With groups, half of each variance is the group's."""
    signal, noise, groups = series(random, n, memory or 0.0), series(random, n, memory or 0.0), None
    if size:
        groups, shared = group_effects(random, n, size)
        signal = (signal + group_effects(random, n, size)[1]) / np.sqrt(2)
        noise = (noise + shared) / np.sqrt(2)
    if skew:
        noise = np.expm1(skew * noise - skew**2 / 2) / np.sqrt(np.expm1(skew**2))
    predicted, times = np.sqrt(2) * signal, None if memory is None else np.arange(n)
    return Predictions(
        predicted + noise, predicted[:, None], groups=groups, weight=uneven(random, n, weights), times=times
    )


def two_classes(random, n, size=None, *, shift=0.0, slope=1.5, cut=0.0, weights=0.0, tilt=0.0, memory=None):
    """With groups or memory, there is a level of risk that the predictor sees, and one that it does not.

    tilt: how much more a positive row weighs.
    """
    signal, hidden, groups, times = series(random, n, memory or 0.0), 0.0, None, None
    if size:
        groups, hidden = group_effects(random, n, size)
        signal = (signal + group_effects(random, n, size)[1]) / np.sqrt(2)
    if memory is not None:
        hidden, times = series(random, n, memory), np.arange(n)
    log_odds = slope * signal + shift
    y = (log_odds + hidden + random.logistic(size=n) > 0).astype(int)
    weight = uneven(random, n, weights) * (1 + tilt * y) if weights else None
    decided = (log_odds >= cut).astype(int)
    return Predictions(y, log_odds[:, None], "01", decided, weight, groups, times=times, betas=BETAS)


def many_classes(random, n, *, count=3):
    logits = 1.5 * random.normal(size=(n, count)) + np.linspace(0.7, -0.7, count)
    y = (logits + random.gumbel(size=(n, count))).argmax(axis=1)
    return Predictions(y, logits, "0123456789"[:count], betas=BETAS)


def counts(random, n, *, extra=0.0):
    """With an exposure. extra: the variance of a gamma factor on each mean, which overdisperses them."""
    exposure = random.uniform(0.2, 3, n)
    mean = exposure * np.exp(0.6 * random.normal(size=n))
    y = random.poisson(mean * (random.gamma(1 / extra, extra, n) if extra else 1.0))
    return Predictions(y * 1.0, mean[:, None], loss=loss_named("poisson"), exposure=exposure)


def costs(random, n):
    """Tweedie's distribution at power 1.5: a Poisson number of exponential claims. Half are zero."""
    mean = np.exp(0.6 * random.normal(size=n))
    y = random.gamma(random.poisson(0.7 * np.sqrt(mean)), np.sqrt(mean) / 0.7)
    return Predictions(y, mean[:, None], loss=loss_named("tweedie"))


@dataclass(frozen=True)
class Resampled:
    """A real table under a linear model of all its rows. Rows in time order are drawn as one stretch."""

    population: Population
    loss: str | None = None

    @property
    def whole(self):
        return _fitted(self)

    def __call__(self, random, n):
        size = len(self.whole.y)
        if self.population.time:
            return replace(self.whole.take(random.integers(size - n) + np.arange(n)), times=np.arange(n))
        return self.whole.take(random.integers(size, size=n))


@cache
def _fitted(source):
    population, table = source.population, source.population.table
    y, inputs = table[population.target].to_numpy(), table.drop(population.target)
    weight = table[population.weight].to_numpy() if population.weight else None
    if population.time:
        date = pl.col(population.time).dt
        parts = {"year": date.year(), "month": date.month(), "weekday": date.weekday()}
        inputs = inputs.with_columns(**{name: part.cast(str) for name, part in parts.items()})
    inputs = inputs.drop(filter(None, [population.weight, population.time]))
    X = scale(inputs.to_dummies(pl.selectors.string()).fill_null(strategy="mean").to_numpy().astype(float))
    if population.positive is not None:
        y = (y == population.positive).astype(int)
        log_odds = LogisticRegression(max_iter=500).fit(X, y, weight).decision_function(X)
        # Flag twice as many rows as are positive, up to half, so that a rare class is ever predicted.
        decided = log_odds > np.quantile(log_odds, max(1 - 2 * y.mean(), 0.5))
        return Predictions(y, log_odds[:, None], "01", decided.astype(int), weight, betas=BETAS)
    loss = source.loss and loss_named(source.loss)
    model = (
        TweedieRegressor(power=loss.variance_power, alpha=1e-3, solver="newton-cholesky") if loss else Ridge()
    )
    return Predictions(y * 1.0, model.fit(X, y).predict(X)[:, None], loss=loss)
