"""Tables to fit, each with the rows whose score is the truth and the options that name its columns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl

from benchmarks.statistics.draws import series
from benchmarks.statistics.populations import Population
from foldwise.objectives.losses import loss_named

POPULATION = 30_000
SLOPES = np.array([1.0, -0.7, 0.4, 0.0])


@dataclass(frozen=True)
class Resampled:
    """A real table, drawn with replacement. The whole of it is the truth."""

    population: Population
    can_redraw = True

    @property
    def is_at_hand(self):
        return self.population.path.exists()

    @property
    def options(self):
        named = {name: getattr(self.population, name) for name in ("target", "positive", "weight", "time")}
        return {name: value for name, value in named.items() if value is not None}

    def draw(self, random, n):
        return self.population.draw(random, n)

    def sample_and_future(self, random, n):
        return self.draw(random, n), self.population.table


class RollingOrigin(Resampled):
    """The truth is the score on the next stretch, as long as the test rows', so it is noisy itself."""

    can_redraw = False

    @property
    def options(self):
        """The date is an input too, which gives the model the calendar."""
        table = self.population.table
        return super().options | {"features": table.drop(self.population.target).columns}

    def sample_and_future(self, random, n):
        table = self.population.table
        start = random.integers(len(table) - n - n // 5)
        return table.slice(start, n), table.slice(start + n, n // 5)


@dataclass(frozen=True)
class Simulated:
    """plain: draws the truth's rows, without the memory or the weights that would only blur it."""

    draw: Callable
    options: dict
    plain: Callable | None = None
    can_redraw = is_at_hand = True

    @cached_property
    def future(self):
        return (self.plain or self.draw)(np.random.default_rng(0), POPULATION)

    def sample_and_future(self, random, n):
        return self.draw(random, n), self.future


def table_of(X, **others):
    return pl.DataFrame({f"x{at}": column for at, column in enumerate(X.T)} | others)


def in_time(memory):
    """AR(1) errors. The inputs have their memory too."""

    def draw(memory, random, n):
        X = np.column_stack([series(random, n, memory) for _ in SLOPES])
        return table_of(X, y=X @ SLOPES + series(random, n, memory), day=np.arange(n))

    return Simulated(partial(draw, memory), {"target": "y", "time": "day"}, partial(draw, 0.0))


def weighted(sigma):
    def draw(sigma, random, n):
        X = random.normal(size=(n, len(SLOPES)))
        return table_of(X, y=X @ SLOPES + random.normal(size=n), weight=random.lognormal(0, sigma, n))

    return Simulated(partial(draw, sigma), {"target": "y", "weight": "weight"}, partial(draw, 0))


def classes(count):
    def draw(random, n):
        X, angles = random.normal(size=(n, len(SLOPES))), 2 * np.pi * np.arange(count) / count
        logits = (1.5 if count > 2 else 0.6) * X[:, :2] @ [np.cos(angles), np.sin(angles)]
        return table_of(X, y=(logits + random.gumbel(size=logits.shape)).argmax(axis=1))

    return Simulated(draw, {"target": "y"} | ({"task": "multiclass"} if count > 2 else {"positive": 1}))


def amounts(loss):
    """The exponential dispersion model of the loss's own power, at a dispersion of 1."""

    def draw(random, n):
        X, power = random.normal(size=(n, len(SLOPES))), loss_named(loss).variance_power
        mean = np.exp(X @ SLOPES / 2)
        if power == 1:
            return table_of(X, y=random.poisson(mean))
        if power == 2:
            return table_of(X, y=random.exponential(mean))
        claims = random.poisson(mean ** (2 - power) / (2 - power))
        return table_of(
            X, y=random.gamma(claims * (2 - power) / (power - 1), (power - 1) * mean ** (power - 1))
        )

    return Simulated(draw, {"target": "y", "loss": loss})
