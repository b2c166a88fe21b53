"""The top rung: a share of the additive model, plus boosted trees.

Two forests are grown on each split. One starts from the additive model's scores, and mends what curves and
pairs miss. The other starts from a constant, and owes nothing to them. Their weighted mean beats either.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import Any, Self

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.messages import Message
from foldwise.core.splits import Splits
from foldwise.core.threads import map_threads
from foldwise.data.variables import Values
from foldwise.learners.additive.learner import AdditivePath
from foldwise.learners.cross_validation import Trial, best_of, cross_validate
from foldwise.learners.dataset import Chunk, Dataset
from foldwise.learners.directions import FREE, Directions
from foldwise.learners.learner import Learner, ModelPath, Setting
from foldwise.learners.scores import EVERY, Scored, Scorer, Selected
from foldwise.learners.trees.features import Features
from foldwise.learners.trees.forest import STAGES, Forest
from foldwise.learners.trees.race import Race
from foldwise.model.members import Linear
from foldwise.model.terms.recipe import Recipe
from foldwise.model.terms.trees import Trees
from foldwise.model.terms.words import Words
from foldwise.objectives.response import Response

# The folds learn from at most so many rows, and the delivered trees from at most the second number.
FOLD_ROWS, DELIVERED_ROWS = 30_000, 200_000
# Every class has a tree in each round, so many classes get fewer rounds.
MOST_TREES = 1_200
SHARES = np.linspace(1, 0, 11).round(1)
# For the razor, trees are more complex than any readable model.
LEAST_COMPLEXITY = 1e8


@dataclass(frozen=True)
class Blend:
    """The rounds of each forest, and the share of the one that starts from the additive model."""

    mending: int
    plain: int
    share: float

    @property
    def rounds(self) -> tuple[int, int]:
        """A forest without weight needs none."""
        return self.mending if self.share > 0 else 0, self.plain if self.share < 1 else 0


@dataclass(frozen=True)
class BoostingLearner(Learner):
    """start: the additive model or, on a table too wide for that, a linear one.
    forced: columns that trees do not split on.
    blends: the candidates. None grows the forests until their `Race` is over.
    known: the readable models' trials, where the search has them already.
    """

    start: Learner
    forced: frozenset[str]
    seed: int
    blends: tuple[Blend, ...] | None = None
    known: Sequence[Trial[ModelPath]] = ()
    directions: Directions = FREE

    resampling, is_slow = "quarters", True

    @property
    def names(self) -> Sequence[str]:
        return ["boosting"]

    def after(self, trials: Sequence[Trial[ModelPath]]) -> Self:
        return replace(self, known=[trial for trial in trials if trial.path.is_readable])

    def fit(self, data: Dataset, splits: Splits) -> Sequence["BoostingPath"]:
        path, at = self._start(data, splits)
        sample = data.sample_in_blocks(splits, FOLD_ROWS, self.seed)
        jobs = data.jobs_for(STAGES[-1] * len(sample.y))

        def planted(split: int) -> BoostedFit:
            # The additive model's fit to every row of a large table takes passes, so it waits for delivery.
            start = (
                path.fits[split].member(at)
                if isinstance(path, AdditivePath)
                else path.fitted_member(at, split)
            )
            assert isinstance(start, Linear)
            return self.planted(start, path, sample, splits.train_blocks(split))

        fits = map_threads(planted, splits.fits, jobs)
        folds = fits[: len(splits)]
        blends = self.blends or _searched(folds, path, sample, self._loss_to_beat(data, sample), jobs)
        # The fit to all the rows waits until it is asked for.
        _grow(folds, blends, jobs)
        rounds = np.array([max(blend.rounds) for blend in blends], float)
        sampled = Message(
            "boosting-sampled",
            "The trees' folds were grown on a sample of {sample:,} of the {rows:,} rows, and scored on all "
            "of them. Trees that are delivered grow on at most {most:,}.",
            sample=len(sample.y),
            rows=data.n_rows,
            most=DELIVERED_ROWS,
        )
        boosted = BoostingPath(
            name="boosting",
            data=data,
            splits=splits,
            outcome=path.outcome,
            freedom=np.full(len(blends), np.nan),
            converged=np.ones(len(blends), bool),
            setting=Setting("rounds", rounds, np.arange(len(blends))),
            is_penalised=True,
            notices=(sampled,) if len(sample.y) < data.n_rows else (),
            source=replace(self, start=path.learner(np.array([at])), blends=blends, known=()),
            start=(path, at),
            fits=fits,
        )
        return [boosted]

    def _start(self, data: Dataset, splits: Splits) -> tuple[ModelPath, int]:
        """The best of the start's candidates. Each split starts from its own fit of it."""
        trials = [trial for trial in self.known if trial.path.name in self.start.names]
        if not trials:
            paths = self.start.fit(data, splits)
            if self.blends:
                return paths[0], 0
            trials = cross_validate(paths, data.outcome.loss_metric)
        best = best_of(trials)
        return best.path, best.at

    def _loss_to_beat(self, data: Dataset, sample: Chunk) -> float:
        """The best other model's, summed over the held-out rows. On a sample of them it is not known."""
        others = [trial for trial in self.known if trial.path.name not in self.start.names]
        if not others or len(sample.y) < data.n_rows:
            return np.inf
        rival = best_of(others)
        held = Scored.joined(rival.held_out())
        return float(held.loss_sums(rival.path.outcome, data.outcome.fit_metric)[0])

    def planted(self, start: Linear, path: ModelPath, sample: Chunk, counts: Floats) -> "BoostedFit":
        """counts: (blocks,) how often each block counts in training."""
        weights = sample.response.weights * counts[sample.block]
        rows = sample.take(np.flatnonzero(weights))
        weight = weights[weights > 0]
        response = replace(rows.response, weight=weight if np.ptp(weight) else None)
        features = Features.of(path.data.inputs, self.forced, rows.values)
        features = features.likeliest(rows.values, response, path.outcome.loss)
        signs = features.signs(path.data.inputs, self.directions)
        starts = start, self._bare(start, path, rows.values, response)
        forests = tuple(
            Forest(
                features,
                rows.values,
                response,
                response.with_offset(own.scores(rows.values)),
                path.outcome.loss,
                # Random thresholds make the mending forest smoother, and unlike the plain one.
                {"seed": self.seed, "extra_trees": own is start, "monotone_constraints": signs},
            )
            for own in starts
        )
        return BoostedFit(starts, forests)

    def _bare(self, start: Linear, path: ModelPath, values: Values, response: Response) -> Linear:
        """The start's forced terms, the trends, seasons and words that trees cannot fit, and a constant."""
        inputs, loss, coef = path.data.inputs, path.outcome.loss, np.array(start.coef)
        dated = {each.column for each in inputs.numbers if each.part}
        for term, span in start.recipe.spans():
            is_of_time = all(each.is_trend or each.column in dated for each in term.variables(inputs))
            if not (is_of_time or isinstance(term, Words)) and self.forced.isdisjoint(term.columns(inputs)):
                coef[:, span] = 0.0
        lines = Linear.of(start.recipe, coef, np.zeros(loss.outputs)).without_zeros()
        rest = replace(response, offset=response.with_offset(lines.scores(values)[:, 0]))
        return lines.rescaled(1.0, loss.constant_for(rest))


@dataclass(frozen=True)
class BoostedFit:
    """One split's two forests, the mending one first, and the models that they start from."""

    starts: tuple[Linear, ...]
    forests: tuple[Forest, ...]

    def scores(self, blends: Sequence[Blend], chunk: Chunk, rows: Ints) -> Floats:
        values, rounds = chunk.values.take(rows), np.array([blend.rounds for blend in blends])
        X = self.forests[0].features(values)
        mending, plain = (
            start.scores(values)[:, None] + forest.scores(X, own.tolist())
            for start, forest, own in zip(self.starts, self.forests, rounds.T, strict=True)
        )
        share = np.array([[blend.share] for blend in blends])
        return np.asarray(share * mending + (1 - share) * plain)

    def member(self, blend: Blend) -> Linear:
        weights, outputs = (blend.share, 1 - blend.share), self.starts[0].outputs
        parts, trees = [], []
        for start, forest, rounds, weight in zip(
            self.starts, self.forests, blend.rounds, weights, strict=True
        ):
            own, constant = forest.trees(rounds, weight)
            parts.append(start.rescaled(weight, constant))
            trees += own
        if trees:
            term = Trees(tuple(trees), outputs)
            parts.append(Linear.of(Recipe((term,)), np.eye(outputs), term.shifts()))
        return Linear.total(parts).without_zeros()


@dataclass(frozen=True, eq=False, kw_only=True)
class BoostingPath(ModelPath):
    """start: the additive path and its candidate. fits: one for each of the splits' `fits`."""

    source: BoostingLearner
    start: tuple[ModelPath, int]
    fits: Sequence[BoostedFit]
    _members: dict[tuple[int, int], Linear] = field(default_factory=dict)

    is_readable = False

    def blends(self, candidates: Selected) -> tuple[Blend, ...]:
        assert self.source.blends is not None
        return tuple(self.source.blends[at] for at in np.arange(len(self))[candidates])

    def learner(self, candidates: Ints) -> Learner:
        return replace(self.source, blends=self.blends(candidates))

    def fitted_scorer(self, split: int, candidates: Selected) -> Scorer:
        blends = self.blends(candidates)
        _grow([self.fits[split]], blends, self.data.runner.jobs)
        return partial(self.fits[split].scores, blends)

    def fitted_member(self, candidate: int, split: int) -> Linear:
        if (candidate, split) not in self._members:
            blend, fit = self.blends(EVERY)[candidate], self.fits[split]
            if split == self.splits.full and self.data.n_rows > FOLD_ROWS:
                path, at = self.start
                start = path.fitted_member(at, split)
                assert isinstance(start, Linear)
                sample = self.data.sample_in_blocks(self.splits, DELIVERED_ROWS, self.source.seed)
                fit = self.source.planted(start, path, sample, self.splits.train_blocks(split))
            _grow([fit], [blend], self.data.runner.jobs)
            self._members[candidate, split] = fit.member(blend)
        return self._members[candidate, split]

    def params(self, candidate: int) -> dict[str, Any]:
        blend = self.blends(EVERY)[candidate]
        return {
            "rounds": max(blend.rounds),
            "additive_share": blend.share,
        }

    @property
    def complexity(self) -> Floats:
        return LEAST_COMPLEXITY + np.arange(len(self), dtype=float)

    @property
    def size(self) -> Floats:
        """The start's degrees of freedom, and the most leaves that the trees can have."""
        (path, at), rounds = self.start, np.array([max(blend.rounds) for blend in self.blends(EVERY)])
        return np.asarray(
            path.freedom[at] + rounds * self.outcome.loss.outputs * self.fits[-1].forests[0].leaves
        )


def _grow(fits: Sequence[BoostedFit], blends: Sequence[Blend], jobs: int) -> None:
    """Each forest as far as the blends need it."""
    rounds = np.max([blend.rounds for blend in blends], axis=0)
    wanted = [each for fit in fits for each in zip(fit.forests, rounds, strict=True)]
    if short := [(forest, count) for forest, count in wanted if forest.rounds < count]:
        map_threads(lambda each: each[0].grow(each[1]), short, jobs)


def _searched(
    folds: Sequence[BoostedFit], path: ModelPath, sample: Chunk, to_beat: float, jobs: int
) -> tuple[Blend, ...]:
    """The folds grow in step. Each stage is a candidate, at the share that does best on the held-out rows."""
    outcome, metric = path.outcome, path.data.outcome.fit_metric
    held = [sample.take(path.splits.valid_blocks(split)[sample.block]) for split in range(len(folds))]
    response = Response.joined([each.response for each in held])
    matrices = [fold.forests[0].features(own.values) for fold, own in zip(folds, held, strict=True)]

    def losses(scores: Floats) -> Floats:
        return Scored(np.arange(len(response)), response, response.with_offset(scores)).loss_sums(
            outcome, metric
        )

    # For each fold (rows, forests, outputs).
    starts = [
        np.stack([start.scores(own.values) for start in fold.starts], 1)
        for fold, own in zip(folds, held, strict=True)
    ]

    by_fold = [each.copy() for each in starts]

    def advance(stage: int, task: tuple[int, int]) -> None:
        forest, split = task
        gained = folds[split].forests[forest].grow(stage).scores(matrices[split], [stage])
        by_fold[split][:, forest] = starts[split][:, forest] + gained[:, 0]

    race, blends = Race(losses(np.concatenate(by_fold)), to_beat, bool(outcome.classes)), []
    for stage in STAGES:
        map_threads(partial(advance, stage), product(race.growing, range(len(folds))), jobs)
        scores = np.concatenate(by_fold)
        blended = losses(SHARES[:, None] * scores[:, :1] + (1 - SHARES[:, None]) * scores[:, 1:])
        share = float(SHARES[np.argmin(blended)])
        blends.append(Blend(folds[0].forests[0].rounds, folds[0].forests[1].rounds, share))
        race.record(losses(scores), share, float(blended.min()))
        if not race.growing or stage * outcome.loss.outputs >= MOST_TREES:
            break
    return tuple({blend.rounds: blend for blend in blends}.values())
