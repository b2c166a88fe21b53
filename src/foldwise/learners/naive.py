"""The forecasts that need no model: the last value, and the same month, weekday or hour of the last cycle."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.folds import Layout
from foldwise.core.splits import Splits
from foldwise.data.variables import DAYS_A_YEAR, Inputs
from foldwise.learners.dataset import Chunk, Dataset
from foldwise.learners.learner import Learner, ModelPath
from foldwise.learners.scores import Scorer, Selected
from foldwise.model.members import Linear
from foldwise.model.terms.indicators import Indicators
from foldwise.model.terms.recipe import Recipe
from foldwise.objectives.links import LOG
from foldwise.objectives.losses import Loss

# Each baseline's name, and the part of a date that it goes by, with the years in which that comes round.
NAIVE = {
    "last-value": (None, 0.0),
    "last-year": ("month", 1.0),
    "last-week": ("weekday", 7 / DAYS_A_YEAR),
    "last-day": ("hour", 1 / DAYS_A_YEAR),
}
SAMPLE_ROWS = 200_000
# A count's forecast of 0 would have an infinite deviance, so none is under this share of the training mean.
LEAST_SHARE = 0.01


@dataclass(frozen=True)
class NaiveLearner(Learner):
    """time: the input column that orders the rows. kinds: names in `NAIVE`."""

    time: str
    kinds: tuple[str, ...]
    seed: int

    @classmethod
    def of(cls, inputs: Inputs, layout: Layout, seed: int) -> list["NaiveLearner"]:
        """With each baseline whose cycle holds several times. There is none unless the time is an input."""
        if inputs.time is None:
            return []
        time, step = inputs.numbers[inputs.time].column, (layout.step or 0) / DAYS_A_YEAR
        parts = {inputs.categories[at].part for at in inputs.places[time][1]}
        kinds = (
            name for name, (part, cycle) in NAIVE.items() if not part or (part in parts and cycle > step)
        )
        return [cls(time, tuple(kinds), seed)]

    @property
    def names(self) -> Sequence[str]:
        return self.kinds

    def fit(self, data: Dataset, splits: Splits) -> Sequence["NaivePath"]:
        sample = data.sample_in_blocks(splits, SAMPLE_ROWS, self.seed)
        counted = sample.response.weights > 0
        trainings = [
            np.flatnonzero(splits.train_blocks(at)[sample.block] * counted) for at in range(len(splits) + 1)
        ]
        paths = []
        for name in self.kinds:
            members = [
                self._member(name, data.inputs, data.outcome.loss, sample.take(at)) for at in trainings
            ]
            path = NaivePath(
                name=name,
                data=data,
                splits=splits,
                outcome=data.outcome.uncapped().unsmeared(),
                freedom=np.array([max(members[-1].recipe.width, 1.0)]),
                converged=np.ones(1, bool),
                source=replace(self, kinds=(name,)),
                members=members,
            )
            paths.append(path)
        return paths

    def _member(self, name: str, inputs: Inputs, loss: Loss, rows: Chunk) -> Linear:
        (part, cycle), (numbers, categories) = NAIVE[name], inputs.places[self.time]
        times, sums = rows.values.numbers[:, numbers[0]], loss.constant_sums(rows.response)

        least = loss.best_constant(sums.sum(axis=0)) + np.log(LEAST_SHARE) if loss.link == LOG else -np.inf

        def latest(among: Bools) -> Floats:
            """The best constant for the last stretch of some rows."""
            is_late = among & (times >= times[among].max() - cycle / 2)
            return np.maximum(loss.best_constant(sums[is_late].sum(axis=0)), least)

        if part is None:
            return Linear.of(Recipe(()), np.zeros((1, 0)), latest(np.ones(len(times), bool)))
        position = next(at for at in categories if inputs.categories[at].part == part)
        codes = rows.values.codes[:, position]
        levels, counts = np.unique(codes, return_counts=True)
        unseen = np.setdiff1d(np.arange(inputs.level_counts[position]), levels)
        shares, effects = counts / len(codes), np.column_stack([latest(codes == each) for each in levels])
        term = Indicators(position, *(tuple(each.tolist()) for each in (levels, shares, unseen)))
        return Linear.of(Recipe((term,)), effects - effects @ shares, effects @ shares)


@dataclass(frozen=True, eq=False, kw_only=True)
class NaivePath(ModelPath):
    """members: one for each split, and a last one for all the rows."""

    source: NaiveLearner
    members: Sequence[Linear]

    def learner(self, candidates: Ints) -> Learner:
        return self.source

    def fitted_scorer(self, split: int, candidates: Selected) -> Scorer:
        return partial(_scores, self.members[split])

    def fitted_member(self, candidate: int, split: int) -> Linear:
        return self.members[split]

    def n_terms(self, candidate: int) -> int:
        return self.members[-1].recipe.width


def _scores(member: Linear, chunk: Chunk, rows: Ints) -> Floats:
    return member.scores(chunk.values.take(rows))[:, None]
