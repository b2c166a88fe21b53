"""Additive models as a learner: a curve for each number, an effect for each level, and a few pairs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.messages import Message
from foldwise.core.splits import Splits
from foldwise.data.variables import Inputs
from foldwise.learners.additive import fitting
from foldwise.learners.additive.fitting import (
    SAMPLE_ROWS,
    AdditiveProblem,
    begin_splits,
    effective_unit,
    fitted_to_all,
)
from foldwise.learners.additive.learning import AdditiveFit, Candidates
from foldwise.learners.additive.terms import AdditiveInputs
from foldwise.learners.dataset import Chunk, Dataset
from foldwise.learners.directions import FREE, Directions
from foldwise.learners.learner import Begun, Learner, ModelPath, Setting
from foldwise.learners.razor import MOST_GIVEN_UP
from foldwise.learners.scores import Scored, Scorer, Selected
from foldwise.metrics.intervals import standard_error
from foldwise.model.members import Linear
from foldwise.model.outcomes import Outcome
from foldwise.objectives.losses import Loss

# The data set each penalty, and the candidates are these multiples of them all, from the simplest.
MULTIPLES = (30.0, 1.0)
# Where words all but separate the classes, the marginal likelihood's approximation shrinks them too much.
TEXT_MULTIPLES = (*MULTIPLES, 0.1)
MOST_VARIABLES, FEWEST_ROWS_FOR_A_VARIABLE = 200, 2
MOST_PAIRS, MOST_CLASSES_FOR_PAIRS = 24, 8
# A loss that is behind another after so many folds gets no more of them.
HEAT_FOLDS = 2


def is_affordable(inputs: Inputs, n_rows: int) -> bool:
    n_variables = len(inputs.numbers) + len(inputs.categories)
    return n_variables <= min(MOST_VARIABLES, n_rows / FEWEST_ROWS_FOR_A_VARIABLE)


def default_pairs(loss: Loss) -> int:
    return MOST_PAIRS if loss.outputs <= MOST_CLASSES_FOR_PAIRS else 0


@dataclass(frozen=True)
class AdditiveModel:
    """pairs: the most that a fit may take. loss: None tries each that the outcome allows."""

    pairs: int
    loss: Loss | None = None
    multiples: tuple[float, ...] = MULTIPLES


@dataclass(frozen=True)
class AdditiveLearner(Learner):
    """Its models share their fits without pairs. forced: columns that enter as plain unpenalised terms."""

    models: tuple[AdditiveModel, ...]
    forced: frozenset[str]
    seed: int
    directions: Directions = FREE
    bands: int | None = None

    resampling, is_slow = "quarters", True

    @property
    def names(self) -> Sequence[str]:
        return ["additive"]

    def joined(self, other: Learner) -> Self | None:
        return (
            replace(self, models=self.models + other.models) if isinstance(other, AdditiveLearner) else None
        )

    def begin(self, data: Dataset, splits: Splits) -> Begun:
        if data.whole is None:  # Its sample would wait in memory.
            return super().begin(data, splits)
        paths = self._begun(data, splits)
        return lambda _: paths()

    def fit(self, data: Dataset, splits: Splits) -> Sequence["AdditivePath"]:
        return self._begun(data, splits)()

    def _begun(self, data: Dataset, splits: Splits) -> Callable[[], Sequence["AdditivePath"]]:
        asked = [
            Candidates(loss, model.pairs, model.multiples, self.directions, self.bands)
            for model in self.models
            for loss in ([model.loss] if model.loss else data.outcome.losses)
        ]
        problem = self._problem(data, splits)
        # Forward folds start with the least history, so their first ones would misjudge the race.
        races = not self.models[0].loss and len(data.outcome.losses) > 1 and data.layout.times is None
        races = races and len(splits) > HEAT_FOLDS
        first = begin_splits(problem, asked, splits.fits[:HEAT_FOLDS] if races else splits.fits)

        def paths() -> Sequence[AdditivePath]:
            fits = first()
            if races:
                racing = _still_in_the_race(fits, problem, data.outcome)
                rest = begin_splits(problem, racing, splits.fits[HEAT_FOLDS:])()
                fits = {each: fits[each] + rest[each] for each in racing}
            return [self._path(each, data, problem, fits[each]) for each in asked if each in fits]

        return paths

    def _problem(self, data: Dataset, splits: Splits) -> AdditiveProblem:
        sample, inputs = data.sample_in_blocks(splits, SAMPLE_ROWS, self.seed), data.inputs
        row_cells = 2 * len(inputs.numbers) + len(inputs.categories) + 2 * MOST_PAIRS
        return AdditiveProblem(
            AdditiveInputs(inputs, self.forced),
            sample,
            partial(data.reduce, block=splits.block),
            splits,
            effective_unit(sample.response.weights),
            data.runner,
            data.jobs_for(len(sample.y) * row_cells),
        )

    def _path(
        self, asked: Candidates, data: Dataset, problem: AdditiveProblem, fits: Sequence[AdditiveFit]
    ) -> "AdditivePath":
        multiples = np.array(asked.multiples)
        sampled = Message(
            "additive-sampled",
            "The additive model's folds were fitted to a sample of {sample:,} of the {rows:,} rows, and "
            "scored on all of them.",
            sample=len(problem.sample.block),
            rows=data.n_rows,
        )
        return AdditivePath(
            name="additive",
            data=data,
            splits=problem.splits,
            outcome=replace(data.outcome, loss=asked.loss),
            freedom=fits[-1].complexity,
            converged=np.asarray(np.all([fit.converged for fit in fits], axis=0)),
            degree=2 if asked.pairs else 1,
            setting=Setting("multiple", multiples, np.argsort(-multiples)),
            is_penalised=True,
            notices=(sampled,) if problem.is_sampled else (),
            source=replace(self, models=(AdditiveModel(asked.pairs, asked.loss, asked.multiples),)),
            problem=problem,
            fits=fits,
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class AdditivePath(ModelPath):
    """fits: one for each of the splits' `fits`. The last gives the model's size."""

    source: AdditiveLearner
    problem: AdditiveProblem
    fits: Sequence[AdditiveFit]
    _fitted_to_all: dict[int, AdditiveFit] = field(default_factory=dict)

    def learner(self, candidates: Ints) -> AdditiveLearner:
        (model,) = self.source.models
        multiples = tuple(model.multiples[at] for at in candidates)
        return replace(self.source, models=(replace(model, multiples=multiples),))

    def fitted_scorer(self, split: int, candidates: Selected) -> Scorer:
        return partial(_scores, self.fits[split].only(candidates))

    def fitted_member(self, candidate: int, split: int) -> Linear:
        if split == self.splits.full:
            return self._full_fit(candidate).member(0)
        return self.fits[split].member(candidate)

    def params(self, candidate: int) -> dict[str, Any]:
        pairs = {"pairs": self.fits[-1].parts.n_pairs} if self.degree == 2 else {}
        bands = {"bands": self.source.bands} if self.source.bands else {}
        return super().params(candidate) | pairs | bands

    def n_terms(self, candidate: int) -> int:
        return self.fits[-1].parts.recipe.width

    def covariance(self, candidate: int, member: Linear, sample: Chunk) -> Floats | None:
        return fitting.covariance(self.problem, self._full_fit(candidate), self.outcome.loss)

    def _full_fit(self, candidate: int) -> AdditiveFit:
        fit = self.fits[-1].only(np.array([candidate]))
        if not self.problem.is_sampled:
            return fit
        if candidate not in self._fitted_to_all:
            self._fitted_to_all[candidate] = fitted_to_all(self.problem, fit, self.outcome.loss)
        return self._fitted_to_all[candidate]


def _scores(fit: AdditiveFit, chunk: Chunk, rows: Ints) -> Floats:
    return fit.scores(chunk.values.take(rows))


def _still_in_the_race(
    heat: Mapping[Candidates, Sequence[AdditiveFit]], problem: AdditiveProblem, outcome: Outcome
) -> list[Candidates]:
    """The requests of each loss that has a candidate which the razor could count as good as the best."""
    sample = problem.sample
    held = [np.flatnonzero(problem.splits.valid_blocks(split)[sample.block]) for split in range(HEAT_FOLDS)]
    losses = {}
    for asked, fits in heat.items():
        pieces = zip(fits, held, strict=True)
        scored = Scored.joined([Scored.of(sample, rows, _scores(fit, sample, rows)) for fit, rows in pieces])
        own = replace(outcome, loss=asked.loss)
        scores = np.minimum(scored.scores, own.ceilings(sample.y.max(keepdims=True)))
        by_row = scored.weights[:, None] * own.row_losses(outcome.loss_metric, scored.y, scores)
        losses[asked] = by_row[:, np.argmin(by_row.sum(axis=0))]
    best = min(losses.values(), key=np.sum)

    def is_behind(own: Floats) -> bool:
        error = standard_error(own - best, np.ones(len(own)))
        return bool(np.mean(own - best) > max(error, MOST_GIVEN_UP * best.mean()))

    racing = {asked.loss for asked, own in losses.items() if not is_behind(own)}
    return [asked for asked in heat if asked.loss in racing]
