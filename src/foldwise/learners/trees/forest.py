"""One list of boosted trees, grown by LightGBM from given scores."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, Self

import lightgbm
import numpy as np

from foldwise.core.arrays import Array, Floats
from foldwise.data.variables import Values
from foldwise.learners.trees.features import MOST_COLUMNS_A_TREE, Features, read_trees
from foldwise.model.terms.trees import MOST_LEAVES, Tree
from foldwise.objectives.losses import ClassLoss, Loss, PowerLoss
from foldwise.objectives.response import Response

# Trees are grown in stretches that end at these rounds.
STAGES = (10, 20, 30, 40, 52, 68, 88, 115, 150, 195, 250, 325, 420, 550)
# The rate is at first the least, and rises with the rounds, so that a table that needs many is done sooner.
LEAST_RATE, MOST_RATE, RISING_FROM = 0.1, 0.2, 100
# More classes than this can afford only a few rounds, so their rate starts higher.
MANY_CLASSES = 15
FEWEST_COLUMNS_A_TREE, FEWEST_LEAVES = 5, 4
SETTINGS = {
    "min_data_in_leaf": 3,
    "bagging_fraction": 0.7,
    "bagging_freq": 1,
    "lambda_l2": 2,
    "cat_smooth": 20,
    "min_data_per_group": 20,
    "max_cat_to_onehot": 8,
    "max_bin": 127,
    "feature_pre_filter": False,
    "boost_from_average": False,
    "force_col_wise": True,
    "num_threads": 1,
    "verbose": -1,
}


class Forest:
    """start: (rows, outputs) the scores from which it grows, with any offset."""

    def __init__(
        self,
        features: Features,
        values: Values,
        response: Response,
        start: Floats,
        loss: Loss,
        settings: Mapping[str, Any],
    ) -> None:
        self.features, self.outputs, X = features, loss.outputs, features(values)
        objective, label, start, self.unit = _posed(loss, response, start)
        share = (
            np.clip(0.6 * X.shape[1], min(FEWEST_COLUMNS_A_TREE, X.shape[1]), MOST_COLUMNS_A_TREE)
            / X.shape[1]
        )
        # With few rows for each column, the later splits of a large tree would mostly find noise.
        self.leaves = int(np.clip(len(X) // X.shape[1], FEWEST_LEAVES, MOST_LEAVES))
        settings = {**SETTINGS, "num_leaves": self.leaves, "feature_fraction": share, **objective, **settings}
        rows = lightgbm.Dataset(
            X,
            label,
            weight=None if response.weight is None else response.weight / response.weight.mean(),
            init_score=start if loss.outputs > 1 else start[:, 0],
            categorical_feature=list(range(len(features.numbers), X.shape[1])),
            params=settings,
        )
        self.booster = lightgbm.Booster(settings, rows)
        # Rounds -> LightGBM's count, which passes over a round in which nothing could be split.
        self.iterations = {0: 0}
        self._scored: tuple[int | None, dict[int, Floats]] = None, {}

    @property
    def rounds(self) -> int:
        return max(self.iterations)

    def grow(self, rounds: int) -> Self:
        for stage in (each for each in STAGES if self.rounds < each <= rounds):
            haste = max(self.rounds / RISING_FROM, self.outputs / MANY_CLASSES)
            rate = np.clip(LEAST_RATE * haste, LEAST_RATE, MOST_RATE)
            # Each thread has its own level of logging.
            self.booster.reset_parameter({"learning_rate": float(rate), "verbose": -1})
            for _ in range(stage - self.rounds):
                self.booster.update()
            self.iterations[stage] = self.booster.current_iteration()
        return self

    def scores(self, X: Floats, rounds: Sequence[int]) -> Floats:
        """(rows, len(rounds), outputs) after each number of rounds.

        A fold's held-out rows are asked about many times, so the scores of the last rows are kept.
        """
        key, (last, known) = hash(X.tobytes()), self._scored
        if key != last:
            known = {0: np.zeros((len(X), self.outputs))}
            self._scored = key, known
        for after, up_to in pairwise(self.iterations):
            if up_to <= max(rounds) and up_to not in known:
                known[up_to] = known[after] + self._gained(X, self.iterations[after], self.iterations[up_to])
        return np.stack([known[each] for each in rounds], axis=1)

    def _gained(self, X: Floats, first: int, end: int) -> Floats | float:
        if first == end:
            return 0.0
        scores = self.booster.predict(X, first, end - first, raw_score=True, num_threads=1, verbose=-1)
        return self.unit * np.reshape(scores, (len(X), self.outputs))

    def trees(self, rounds: int, weight: float) -> tuple[list[Tree], Floats]:
        """Those of the first rounds, times `weight`; and (outputs,) what the trees without a split add."""
        # LightGBM writes a long text twice, the first time to learn its length. A stage's is short.
        ends = (count for stage, count in self.iterations.items() if stage <= rounds)
        texts = (
            self.booster.model_to_string(end - first, first) for first, end in pairwise(ends) if end > first
        )
        return read_trees("".join(texts), self.features, self.outputs, weight * self.unit)


def _posed(loss: Loss, response: Response, start: Floats) -> tuple[dict[str, Any], Array, Floats, float]:
    """LightGBM's objective, labels and starting scores, and the unit of its scores.

    Numbers are brought to a size near 1, which its single precision and the penalty on its leaves assume.
    """
    y = response.y
    if loss.outputs > 1:
        return {"objective": "multiclass", "num_class": loss.outputs}, y, start, 1.0
    if isinstance(loss, ClassLoss):
        return {"objective": "binary"}, y, start, 1.0
    if isinstance(loss, PowerLoss):
        mean = float(np.average(y, weights=response.weight)) or 1.0
        power = {"tweedie_variance_power": loss.variance_power} if loss.name == "tweedie" else {}
        # Poisson's curvature is otherwise doubled, which halves the rate.
        objective = {"objective": loss.name, "poisson_max_delta_step": 0.1, **power}
        return objective, y / mean, start - math.log(mean), 1.0
    residuals = y - start[:, 0]
    unit = float(np.abs(residuals).mean()) or 1.0
    return {"objective": "l2"}, residuals / unit, np.zeros_like(start), unit
