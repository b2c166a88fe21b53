"""Sources of tables, from which as many rows can be drawn as the truth needs."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import expit

import foldwise as fw

GROUP_SIZE = 10
POPULATION = 100_000


@dataclass(frozen=True)
class World:
    """Normal columns, of which the first three matter unless `slope` is 0.

    shift: of the log-odds, for two classes; None for a numeric target, whose noise has variance 1.
    skew: the sigma of lognormal noise.
    grouped: half the variance of each column, and a hidden effect on the target, belong to the group.
    """

    columns: int = 6
    slope: float = 1.0
    shift: float | None = None
    skew: float = 0.0
    grouped: bool = False

    def draw(self, random, n, population=False):
        """In a population, each row is a group of its own, and the noise has exactly its variance."""
        X, hidden, table = random.normal(size=(n, self.columns)), 0.0, {}
        if self.grouped:
            table["unit"] = unit = np.arange(n) // (1 if population else GROUP_SIZE)
            shared = random.normal(size=(unit[-1] + 1, self.columns + 1))[unit]
            X, hidden = (X + shared[:, 1:]) / np.sqrt(2), shared[:, 0]
        signal = self.slope * X[:, :3] @ [1.0, -0.7, 0.4] + hidden
        if self.shift is not None:
            y = (signal + self.shift + random.logistic(size=n) > 0).astype(int)
        else:
            noise = random.normal(size=n)
            if self.skew:
                noise = np.expm1(self.skew * noise - self.skew**2 / 2) / np.sqrt(np.expm1(self.skew**2))
            y = signal + (noise / noise.std() if population else noise)
        return table | {f"x{at}": column for at, column in enumerate(X.T)} | {"y": y}

    def fit(self, table, **options):
        roles = {"group": "unit"} if self.grouped else {}
        roles |= {} if self.shift is None else {"positive": 1}
        return fw.fit(table, target="y", **{"degree": 1, "diagnose": False, "jobs": 1} | roles | options)

    def true_scores(self, summary):
        """The fitted model's scores on many new rows, worked out here and not by foldwise."""
        table = _population(self)
        y, score = table["y"], linear_score(summary, table)
        if self.shift is None:
            error = y - score
            mse = np.mean(error**2)
            return {"rmse": np.sqrt(mse), "mae": np.abs(error).mean(), "r2": 1 - mse / y.var()}
        chance = expit(score)
        negatives, positives = np.sort(chance[y == 0]), np.sort(chance[y == 1])
        beaten = sum(np.searchsorted(negatives, positives, side).mean() for side in ("left", "right"))
        return {
            "log-loss": -np.log(np.where(y, chance, 1 - chance)).mean(),
            "auc": beaten / 2 / len(negatives),
            "accuracy": np.mean((chance > 0.5) == y),
        }


def linear_score(summary, table):
    """The prediction or log-odds from the reported coefficients, without the input checks of `predict`."""
    start = np.full(len(table["y"]), summary["intercepts"][0])
    return sum((term["value"] * table[term["term"]] for term in summary["coefficients"]), start)


@cache
def _population(world):
    return world.draw(np.random.default_rng(0), POPULATION, population=True)


NORMAL, BALANCED, RARE = World(), World(shift=0.0), World(shift=-3.65)
NOISE = World(slope=0.0, shift=0.0)
