"""Linear models along paths of penalties, on terms that each split prepares for itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.splits import Splits
from foldwise.learners.dataset import Chunk, Dataset
from foldwise.learners.learner import Learner, ModelPath, Setting
from foldwise.learners.linear import wald
from foldwise.learners.linear.design.basis import Basis
from foldwise.learners.linear.design.preparation import Design, Preparation
from foldwise.learners.linear.design.rows import problem_of
from foldwise.learners.linear.path import MatrixPath
from foldwise.learners.linear.prior import Prior, prior_of
from foldwise.learners.linear.problem import Path, Weights
from foldwise.learners.scores import Scorer, Selected
from foldwise.model.members import Linear
from foldwise.model.outcomes import Limit
from foldwise.objectives.losses import NumberLoss

MOST_BANDED_TERMS = 1_200


@dataclass(frozen=True)
class LinearModel:
    """params: the settings that hold along all of the path.
    is_even: the elastic net's mix is even for a standardised target. At a plain 0.5, a target in dollars
        would make it a ridge.
    """

    name: str
    path: Path
    params: Mapping[str, Any] = field(default_factory=dict)
    is_even: bool = False

    @property
    def is_penalised(self) -> bool:
        path = self.path
        return path.strengths is None or bool((path.strengths != path.strength.unpenalised).any())

    def at(self, strengths: Floats) -> Self:
        return replace(self, path=replace(self.path, strengths=strengths))

    def for_target(self, sd: float) -> Self:
        if not self.is_even:
            return self
        l1_ratio = sd / (sd + 1) if sd else 0.5
        path = replace(self.path, penalty=replace(self.path.penalty, l1_ratio=l1_ratio))
        return replace(self, path=path, params={"l1_ratio": l1_ratio}, is_even=False)


@dataclass(frozen=True)
class LinearLearner(Learner):
    """Each model on each design. The models of one design share their sums.

    approximate: leave-one-out may take the one-step approximation in place of refits.
    """

    models: tuple[LinearModel, ...]
    designs: tuple[Design, ...]
    approximate: bool = False

    @property
    def names(self) -> Sequence[str]:
        return [model.name for model in self.models]

    def joined(self, other: Learner) -> Self | None:
        if type(other) is not type(self) or other.designs != self.designs:
            return None
        return replace(self, models=self.models + other.models)

    def nearby(self, factors: Floats) -> Self:
        (model,) = self.models
        if not model.is_penalised:
            return self
        return replace(self, models=(model.at(model.path.strength.stronger(model.path.strengths, factors)),))

    def for_rows(self, ratio: float) -> Self:
        """The same penalty for each row, on `ratio` times as many rows."""
        (model,) = self.models
        return replace(self, models=(model.at(model.path.strength.for_rows(model.path.strengths, ratio)),))

    def fit(self, data: Dataset, splits: Splits) -> Sequence["LinearPath"]:
        models = [model.for_target(data.target_sums(splits).sd) for model in self.models]
        by_design = [self._on_design(models, design, data, splits) for design in self.designs]
        return [path for of_model in zip(*by_design, strict=True) for path in of_model]

    def _on_design(
        self, models: Sequence[LinearModel], design: Design, data: Dataset, splits: Splits
    ) -> list["LinearPath"]:
        preparation = Preparation(design, data.profile(splits), data.inputs)
        problem = problem_of(data, splits, preparation, self.approximate)
        if not self.streams and problem.rows.whole is None:
            raise data.runner.cannot_stream_model(self.names[0])
        weights = np.where(preparation.terms_of(design.forced), 0.0, 1.0) if design.forced else None
        return [
            LinearPath.of(
                replace(self, models=(model,), designs=(design,)),
                data,
                preparation,
                MatrixPath.fit(problem, replace(model.path.weighted(weights), may_end_early=True)),
            )
            for model in models
        ]


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearPath(ModelPath):
    """source: the learner of this one model and design."""

    source: LinearLearner
    preparation: Preparation
    solved: MatrixPath

    @classmethod
    def of(cls, source: LinearLearner, data: Dataset, preparation: Preparation, solved: MatrixPath) -> Self:
        (model,), (design,), fits = source.models, source.designs, solved.fits
        if not model.is_penalised:  # Whoever names such a model wants the textbook one.
            data = data.with_outcome(data.outcome.uncapped().unfloored())
        setting = Setting(model.path.strength.name, fits.strengths, np.arange(len(solved)))
        return cls(
            name=model.name,
            data=data,
            splits=solved.splits,
            outcome=replace(data.outcome, loss=model.path.loss),
            freedom=fits.complexity,
            converged=solved.converged,
            degree=design.degree,
            setting=setting if model.is_penalised else None,
            is_penalised=model.is_penalised,
            source=source,
            preparation=preparation,
            solved=solved,
        )

    @property
    def design(self) -> Design:
        return self.source.designs[0]

    @property
    def is_sparse(self) -> bool:
        """Its penalty drops terms."""
        return self.solved.asked.penalty.is_sparse

    def learner(self, candidates: Ints) -> LinearLearner:
        (model,) = self.source.models
        return replace(self.source, models=(model.at(self.solved.fits.strengths[candidates]),))

    def lifted(self, limit: Limit) -> Self | None:
        if limit != "holding" or not self.preparation.held.any():
            return super().lifted(limit)
        # The folds met no row that lies very far out, so they cannot vouch for a prediction there.
        design = replace(self.design, slack=1.0)
        preparation = Preparation(design, self.data.profile(self.splits), self.data.inputs)
        return replace(self, source=replace(self.source, designs=(design,)), preparation=preparation)

    def params(self, candidate: int) -> dict[str, Any]:
        return {**super().params(candidate), **self.source.models[0].params}

    def n_terms(self, candidate: int) -> int:
        return int(self.solved.fits.full.coef[candidate].any(axis=0).sum())

    def coef(self, split: int) -> Floats:
        """(candidates, outputs, terms)"""
        return self.solved.of_split(split).all_coef(self.preparation.n_terms)

    @property
    def piece_rows(self) -> int:
        # Making the basis costs a step for each column, however few the rows are.
        return max(self.solved.piece_rows, 1_000)

    def fitted_scorer(self, split: int, candidates: Selected) -> Scorer:
        fit, problem, preparation = self.solved.of_split(split), self.solved.problem, self.preparation
        is_held = preparation.held if fit.used is None else preparation.held[fit.used]
        if not is_held.any() or split == self.splits.full:
            return partial(_scores, preparation.basis, fit.on_columns(problem, split, candidates))
        free = replace(fit, coef=fit.coef * ~is_held)
        held = replace(fit, coef=fit.coef * is_held, intercept=np.zeros_like(fit.intercept))
        on_free, on_held = (each.on_columns(problem, split, candidates) for each in (free, held))
        return partial(_held_scores, preparation.basis, preparation.bounds(split), on_free, on_held)

    def fitted_member(self, candidate: int, split: int) -> Linear:
        coef = self.coef(split)[candidate]
        intercept = self.solved.of_split(split).intercept[candidate] - coef @ self.preparation.offsets(split)
        # Only a penalty drops a term. Without one, an estimate of exactly 0 still has its interval.
        recipe, positions = self.preparation.recipe(split, coef.any(axis=0) if self.is_penalised else None)
        return Linear.of(recipe, coef[:, positions], intercept)

    def fitted_left_out(self) -> tuple[Floats, Ints] | None:
        if (scores := self.solved.fits.left_out) is None:
            return None
        return scores, self.preparation.beyond_the_rest(self.data.in_memory.values, self.splits)

    def squared_errors(self) -> Floats | None:
        return None if self.preparation.held.any() else self.solved.squared_errors()

    def widened(self, mean_losses: Floats) -> Self | None:
        solved = self.solved.widened(mean_losses)
        return None if solved is None else self.of(self.source, self.data, self.preparation, solved)

    def is_on_edge(self, mean_losses: Floats) -> bool:
        return self.solved.wider_grid(mean_losses) is not None

    @property
    def has_no_finite_optimum(self) -> bool:
        # With about as many terms as rows any labels can be parted, which says nothing.
        fits = self.solved.fits
        return fits.separable and self.degree == 1 and self.data.n_rows > 3 * fits.full.coef.shape[2]

    def covariance(self, candidate: int, member: Linear, sample: Chunk) -> Floats | None:
        """The posterior's, under the prior that a ridge penalty equals (Wahba, 1983). A lasso has none."""
        path, width, loss = self.solved.asked, member.recipe.width, self.outcome.loss
        if not (path.penalty.is_ridge and loss.is_smooth and 0 < width * loss.outputs <= MOST_BANDED_TERMS):
            return None
        X = np.column_stack([member.recipe.matrix(sample.values), np.ones(len(sample.y))])
        sums = wald.Curvature.of(
            loss, X, sample.response, sample.response.with_offset(member.scores(sample.values))
        )
        sources, forced = member.recipe.sources(self.data.inputs), self.design.forced
        is_penalised = np.array([*(forced.isdisjoint(columns) for columns in sources), False])
        multiple = path.strength.multiple(self.solved.fits.strengths[candidate], self.total_weight)
        ridge = np.tile(multiple * is_penalised * sample.sd_of(X) ** 2, loss.outputs)
        covariance = wald.inverse(sums.expected / sums.weight + np.diag(ridge)) / self.data.layout.n_units
        if isinstance(loss, NumberLoss):
            spare = len(sample.y) - 1 - self.freedom[candidate]
            covariance *= sums.pearson / sums.weight * len(sample.y) / spare if spare >= 1 else np.nan
        blocks = np.einsum("oiOj->oOij", covariance.reshape(loss.outputs, width + 1, loss.outputs, -1))[
            ..., :-1, :-1
        ]
        if loss.outputs > 1:  # Only the classes' differences from their mean are settled.
            centring = np.eye(loss.outputs) - 1 / loss.outputs
            return np.asarray(np.einsum("ao,aO,oOij->aij", centring, centring, blocks, optimize=True))
        return blocks[0] if np.isfinite(blocks).all() else None

    @property
    def total_weight(self) -> float:
        return self.data.target_sums(self.splits).weight

    def prior(self, candidate: int, noise_variance: float) -> Prior | None:
        """The belief about the coefficients that the candidate's penalty equals."""
        strength = float(self.solved.fits.strengths[candidate])
        return prior_of(self.solved.asked, strength, noise_variance, self.total_weight)


def _scores(basis: Basis, weights: Weights, chunk: Chunk, rows: Ints) -> Floats:
    return weights(basis(chunk.values.take(rows)))


def _held_scores(
    basis: Basis, ends: tuple[Floats, Floats], free: Weights, held: Weights, chunk: Chunk, rows: Ints
) -> Floats:
    """The held terms see each number clipped to the training range."""
    values = chunk.values.take(rows)
    return free(basis(values)) + held(basis(replace(values, numbers=values.numbers.clip(*ends))))
