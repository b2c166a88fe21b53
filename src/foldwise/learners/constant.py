"""The baseline: the best constant, fitted to each split like any other model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.splits import Splits
from foldwise.learners.dataset import Chunk, Dataset
from foldwise.learners.learner import Learner, ModelPath
from foldwise.learners.scores import Scorer, Selected
from foldwise.model.members import Linear
from foldwise.model.terms.recipe import Recipe

Summary = TypeVar("Summary")


class ConstantLearner(Learner):
    @property
    def names(self) -> Sequence[str]:
        return ["baseline"]

    def fit(self, data: Dataset, splits: Splits) -> Sequence["ConstantPath"]:
        totals = splits.over_training(data.target_sums(splits).totals[:, 1:])
        with np.errstate(divide="ignore", invalid="ignore"):  # Rows that weigh nothing have no constant.
            constants = data.outcome.loss.best_constant(totals)
        path = ConstantPath(
            name="baseline",
            data=data,
            splits=splits,
            outcome=data.outcome.uncapped(),
            freedom=np.zeros(1),
            converged=np.ones(1, bool),
            degree=0,
            constants=constants,
        )
        return [path]


@dataclass(frozen=True, eq=False, kw_only=True)
class ConstantPath(ModelPath):
    """constants: (splits + 1, outputs)."""

    constants: Floats

    def learner(self, candidates: Ints) -> Learner:
        return ConstantLearner()

    def reduce(
        self, summarise: Callable[[Any], Summary], merge: Callable[[Summary, Summary], Summary]
    ) -> Summary:
        return self.data.reading_only(()).reduce(summarise, merge, self.splits.block)

    def fitted_scorer(self, split: int, candidates: Selected) -> Scorer:
        return partial(_repeated, self.constants[split])

    def fitted_member(self, candidate: int, split: int) -> Linear:
        constant = self.constants[split]
        return Linear.of(Recipe(()), np.zeros((len(constant), 0)), constant)

    def fitted_left_out(self) -> tuple[Floats, Ints] | None:
        if not self.splits.leave_one_out:
            return None
        return self.constants[self.splits.block, None], np.zeros(0, int)

    def n_terms(self, candidate: int) -> int:
        return 0


def _repeated(constant: Floats, chunk: Chunk, rows: Ints) -> Floats:
    return np.tile(constant, (len(rows), 1, 1))
