"""The mean of two forecasts: the additive model's on the target's own scale, and its on a log scale.

One carries a trend on by equal steps, and the other by equal shares. A few forward folds seldom tell which is
right, and then the mean errs less than the one that they prefer (Bates and Granger, 1969).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.splits import Splits
from foldwise.learners.additive.learner import AdditiveLearner, AdditiveModel
from foldwise.learners.cross_validation import Trial
from foldwise.learners.dataset import Chunk, Dataset
from foldwise.learners.learner import Learner, ModelPath
from foldwise.learners.scores import Scorer, Selected
from foldwise.model.members import Linear
from foldwise.model.outcomes import Limit, Outcome
from foldwise.model.terms.exponential import Exponential
from foldwise.model.terms.recipe import Recipe
from foldwise.objectives.links import IDENTITY, LOG, from_logs

# The last candidate of such a path is the fit at the penalties that were learned.
LEARNED = -1


@dataclass(frozen=True)
class MeanLearner(Learner):
    """parts: fits the two models, the plain one first. known: their paths, where the search has them."""

    parts: AdditiveLearner
    known: Sequence[ModelPath] = ()

    resampling, is_slow = "quarters", True

    @classmethod
    def of(cls, outcome: Outcome, seed: int) -> list[Self]:
        """There is none unless the outcome allows both scales."""
        if [loss.link for loss in outcome.losses] != [IDENTITY, LOG]:
            return []
        models = tuple(AdditiveModel(0, loss, (1.0,)) for loss in outcome.losses)
        return [cls(AdditiveLearner(models, frozenset(), seed))]

    @property
    def names(self) -> Sequence[str]:
        return ["mean"]

    def after(self, trials: Sequence[Trial[ModelPath]]) -> Self:
        paths = dict.fromkeys(trial.path for trial in trials)
        return replace(self, known=[path for path in paths if path.name == "additive" and path.degree == 1])

    def fit(self, data: Dataset, splits: Splits) -> Sequence["MeanPath"]:
        """There is no path where the search found a negative target, and so tried no log scale."""
        parts = self.known or self.parts.fit(data, splits)
        if len(parts) < 2:
            return []
        plain, logged = parts
        path = MeanPath(
            name="mean",
            data=data,
            splits=splits,
            outcome=plain.outcome,
            freedom=(plain.freedom[[LEARNED]] + logged.freedom[[LEARNED]]) / 2,
            converged=plain.converged[[LEARNED]] & logged.converged[[LEARNED]],
            is_penalised=True,
            source=replace(self, known=()),
            plain=plain,
            logged=logged,
        )
        return [path]


@dataclass(frozen=True, eq=False, kw_only=True)
class MeanPath(ModelPath):
    source: MeanLearner
    plain: ModelPath
    logged: ModelPath

    def learner(self, candidates: Ints) -> Learner:
        return self.source

    def fitted_scorer(self, split: int, candidates: Selected) -> Scorer:
        plain, logged = (part.fitted_scorer(split, np.array([LEARNED])) for part in (self.plain, self.logged))
        return partial(_mean, plain, logged)

    def fitted_member(self, candidate: int, split: int) -> Linear:
        plain, logged = (part.fitted_member(LEARNED, split) for part in (self.plain, self.logged))
        assert isinstance(plain, Linear) and isinstance(logged, Linear)
        level, terms = from_logs(np.array(logged.intercept)), logged.recipe.terms
        recipe = Recipe((Exponential(terms, logged.coef[0]),) if terms else ())
        unlogged = Linear.of(recipe, np.tile(level, (1, recipe.width)), level)
        return Linear.total([plain, unlogged]).rescaled(0.5, np.zeros(1))

    def n_terms(self, candidate: int) -> int:
        return sum(part.n_terms(LEARNED) or 0 for part in (self.plain, self.logged))

    def lifted(self, limit: Limit) -> None:
        """The floor stays, since a log scale takes it that no target is negative."""

    @property
    def complexity(self) -> Floats:
        """A reader has two models to follow."""
        return 2 * self.freedom


def _mean(plain: Scorer, logged: Scorer, chunk: Chunk, rows: Ints) -> Floats:
    return (plain(chunk, rows) + from_logs(logged(chunk, rows))) / 2
