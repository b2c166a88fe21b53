"""The training rows of some splits, and each one's loss as a function of its own coefficients.

A split's coefficients are (outputs, terms + 1), flattened. They act on terms that are measured from a rough
centre and scaled to a mean square of 1, with the intercept last. A loss is a mean over the training weight,
in multiples of `loss_unit`. So neither the terms' units nor the target's reach the solver.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints, Matrix
from foldwise.learners.kernel import kernel
from foldwise.learners.linear.newton import passes
from foldwise.learners.linear.newton.passes import Job, Passes
from foldwise.learners.linear.newton.row_losses import assemble, pair_curvatures
from foldwise.learners.linear.problem import Path, PathFit, Problem
from foldwise.learners.linear.squared.moments import Moments
from foldwise.learners.linear.squared.normal_equations import TermMoments
from foldwise.learners.linear.squared.sums import SharedPass, round_moments, training_terms
from foldwise.objectives.links import IDENTITY
from foldwise.objectives.losses import ClassLoss, Loss

CENTRE_SAMPLE = 32
# A logarithm or logit beyond this stands for an infinite one.
INFINITE_SCORE = 700.0


@dataclass(frozen=True)
class Maps:
    """Entry e of split s joins term terms[s, e] to column columns[s, e] with the weight values[s, e].

    The intercept is the last term and the ones are the last column; the two counts include them.
    """

    terms: Ints
    columns: Ints
    values: Floats
    n_terms: int
    n_columns: int

    @classmethod
    def of(cls, matrices: Sequence[Matrix] | None, n_splits: int, n_columns: int) -> Self:
        """From (columns, terms) sparse matrices; None means that the terms are the columns."""
        if matrices is None:
            same = np.tile(np.arange(n_columns + 1), (n_splits, 1))
            return cls(same, same, np.ones(same.shape), n_columns + 1, n_columns + 1)
        n_terms, shape = matrices[0].shape[1], (n_splits, max(each.nnz for each in matrices) + 1)
        terms, columns, values = np.full(shape, n_terms), np.full(shape, n_columns), np.zeros(shape)
        for split, matrix in enumerate(matrices):
            each, count = matrix.tocsc(), matrix.nnz
            terms[split, :count] = np.repeat(np.arange(n_terms), np.diff(each.indptr))
            columns[split, :count], values[split, :count] = each.indices, each.data
        values[:, -1] = 1.0
        return cls(terms, columns, values, n_terms + 1, n_columns + 1)

    def shifted(self, shift: Floats) -> Self:
        """With `shift` (splits, terms) added to the terms."""
        return replace(
            self,
            terms=np.hstack([self.terms, np.broadcast_to(np.arange(self.n_terms), shift.shape)]),
            columns=np.hstack([self.columns, np.full(shift.shape, self.n_columns - 1)]),
            values=np.hstack([self.values, shift]),
        )

    def scaled(self, factor: Floats) -> Self:
        """With the terms multiplied by `factor` (splits, terms)."""
        return replace(self, values=self.values * np.take_along_axis(factor, self.terms, axis=1))

    def to_columns(self, coef: Floats, splits: Ints) -> Floats:
        """Coefficients (models, n, terms) as they act on the columns."""
        out = np.zeros((*coef.shape[:2], self.n_columns))
        _add_mapped(np.ascontiguousarray(coef), splits, self.terms, self.columns, self.values, out)
        return out

    def to_terms(self, rows: Floats, splits: Ints) -> Floats:
        """Rows or gradients (models, n, columns) in terms."""
        out = np.zeros((*rows.shape[:2], self.n_terms))
        _add_mapped(np.ascontiguousarray(rows), splits, self.columns, self.terms, self.values, out)
        return out

    def both_sides(self, matrices: Floats, splits: Ints) -> Floats:
        """Symmetric matrices (models, n, columns, columns) in terms."""
        count, n = matrices.shape[:2]
        half = self.to_terms(matrices.reshape(count, -1, self.n_columns), splits)
        half = half.reshape(count, n, self.n_columns, -1).mT.reshape(count, -1, self.n_columns)
        return self.to_terms(half, splits).reshape(count, n, self.n_terms, self.n_terms)


@kernel
def _add_mapped(source: Floats, splits: Ints, origins: Ints, ends: Ints, values: Floats, out: Floats) -> None:
    for m in range(len(source)):
        origin, end, value = origins[splits[m]], ends[splits[m]], values[splits[m]]
        for k in range(source.shape[1]):
            for e in range(len(value)):
                out[m, k, np.uintp(end[e])] += value[e] * source[m, k, np.uintp(origin[e])]


class Evaluation(NamedTuple):
    """Each model's loss, share of mistakes and gradient, on the training rows of its split."""

    loss: Floats
    mistakes: Floats
    gradient: Floats


def is_infinite(loss: Loss, constants: Floats) -> Bools:
    """Which best constants stand for a limit: the rows lack that class, or all their counts are 0."""
    return np.asarray((np.abs(constants) > INFINITE_SCORE) & (loss.link != IDENTITY))


@dataclass(frozen=True)
class TrainingSets:
    """The first axis of every array runs over the splits of a round, of which the last is the full fit.

    counts: (splits, blocks) how often each block counts, over the training weight.
    valid: (splits, blocks) how often each block is held out.
    totals: (splits, sums) the training rows' totals of the loss's `constant_sums`.
    null: (splits, coefficients) the best models with no terms.
    limit: (splits, outputs) the score of an output whose best constant is infinite, and otherwise 0.
    origin, unit: (splits, terms + 1) what is subtracted from each term, and what it is then divided by.
    mean: (splits, terms + 1) of the terms after that.
    to_penalised: (splits, terms + 1) the factor that gives the coefficients on which the penalty acts.
    free: (splits, coefficients) False where a coefficient stays at zero.
    """

    path: Path
    passes: Passes
    maps: Maps
    moments: TermMoments
    counts: Floats
    valid: Floats
    totals: Floats
    null: Floats
    limit: Floats
    origin: Floats
    unit: Floats
    mean: Floats
    to_penalised: Floats
    free: Bools

    @classmethod
    def of(
        cls,
        problem: Problem,
        round_: SharedPass,
        path: Path,
        block_totals: Floats,
        centre: Floats | None = None,
    ) -> Self:
        """Rounds that are given the same `centre` of the columns give the full fit the same coefficients."""
        blocks, n_splits = round_moments(problem, round_), len(round_.splits)
        moments = training_terms(problem, round_, blocks, slice(0, n_splits))
        centre = _centre(problem, blocks) if centre is None else centre
        matrices = None if problem.term_map is None else [problem.term_map(i) for i in round_.splits]
        maps = Maps.of(matrices, n_splits, len(centre))
        origin = maps.to_terms(np.tile(np.append(centre, 0.0), (n_splits, 1, 1)), np.arange(n_splits))[:, 0]
        if not path.fit_intercept:
            maps, origin = maps.shifted(origin), np.zeros_like(origin)

        # The intercept takes the place that y has in the moments.
        mean, spread = moments.mean - origin, moments.varying_norms() / np.sqrt(moments.weight)[:, None]
        mean[:, -1], spread[:, -1] = 1.0, 0.0
        size = np.hypot(mean, spread)
        varies = (spread if path.fit_intercept else size) > 0
        varies[:, -1] = path.fit_intercept
        unit = np.where(varies, size, 1.0)

        totals = round_.train @ _joined(block_totals, round_)
        constant = path.loss.best_constant(totals)
        infinite = is_infinite(path.loss, constant)
        # A class that has no rival is settled too.
        learns = ~infinite & ((~infinite).sum(axis=1, keepdims=True) >= min(path.loss.outputs, 2))
        free = learns[:, :, None] & varies[:, None]
        null = np.zeros(free.shape)
        null[:, :, -1] = constant * free[:, :, -1]
        return cls(
            path=path,
            passes=Passes(problem, path.loss, centre, round_.joined, constant.size),
            maps=maps.scaled(varies / unit),
            moments=moments,
            counts=round_.train / moments.weight[:, None],
            valid=round_.valid,
            totals=totals,
            null=null.reshape(n_splits, -1),
            limit=constant * infinite,
            origin=origin,
            unit=unit,
            mean=mean * varies / unit,
            to_penalised=(np.where(spread > 0, spread, 1.0) if path.standardize else 1.0) / unit,
            free=free.reshape(n_splits, -1),
        )

    @property
    def outputs(self) -> int:
        return self.path.loss.outputs

    @property
    def has_classes(self) -> bool:
        return isinstance(self.path.loss, ClassLoss)

    @cached_property
    def every(self) -> Ints:
        return np.arange(len(self.counts))

    def full(self, count: int) -> Ints:
        """The splits of so many models of the full fit."""
        return np.full(count, len(self.counts) - 1)

    @cached_property
    def penalty_weights(self) -> Floats:
        """(coefficients,) zero for the intercepts and the forced terms."""
        return np.tile(np.append(self.path.penalty.term_weights(self.maps.n_terms - 1), 0.0), self.outputs)

    @cached_property
    def is_term(self) -> Bools:
        """(coefficients,) False for the intercepts."""
        return np.tile(np.arange(self.maps.n_terms) < self.maps.n_terms - 1, self.outputs)

    def penalties(self, strengths: Floats, splits: Ints) -> tuple[Floats, Floats]:
        """(models, coefficients) l1 and l2, for one strength or one for each model."""
        multiple = (
            self.path.strength.multiple(strengths, self.moments.weight[splits]) / self.loss_unit[splits]
        )
        scale, ratio = np.tile(self.to_penalised[splits], self.outputs), self.path.penalty.l1_ratio
        scaled = multiple[:, None] * self.penalty_weights * scale
        return ratio * scaled, (1 - ratio) * scaled * scale

    @cached_property
    def _null_sums(self) -> tuple[Floats, Floats]:
        """The null models' gradient job, and their mean curvatures, in the loss's own units."""
        coef = self.on_columns(self.null, self.every)
        if self.has_classes:  # The curvature does not depend on a row's class, so it needs no pass.
            return self.passes.run(passes.gradients(coef, self.counts))[0], pair_curvatures(coef[..., -1:])[
                ..., 0
            ]
        sums, curvature = self.passes.run(
            passes.gradients(coef, self.counts), passes.curvatures(coef, self.counts)
        )
        return sums, curvature

    @cached_property
    def loss_unit(self) -> Floats:
        """(splits,) the null model's mean curvature, which follows the target's units. Classes have none."""
        curvature = self._null_sums[1][:, 0]
        return np.where((curvature > 0) & (not self.has_classes), curvature, 1.0)

    @cached_property
    def null_curvatures(self) -> Floats:
        """(splits, outputs, outputs) the null models' mean Hessian by the scores."""
        return assemble((self._null_sums[1] / self.loss_unit[:, None])[:, :, None, None], self.outputs)

    @cached_property
    def at_null(self) -> Evaluation:
        return self.evaluation_from(self._null_sums[0], self.every)

    @cached_property
    def grams(self) -> Floats:
        """(splits, terms + 1, terms + 1) the terms' mean products."""
        scale = self.free.reshape(*self.limit.shape, -1).any(axis=1) / self.unit
        scale[:, -1] = 0
        grams = self.moments.spread * scale[:, :, None] * (scale / self.moments.weight[:, None])[:, None]
        grams += self.mean[:, :, None] * self.mean[:, None]
        return np.asarray(grams)

    def null_hessians(self, splits: Ints, by_class: bool) -> Floats:
        """As if every row had the mean curvature, so that the terms' moments give them."""
        curvatures, grams = self.null_curvatures[splits], self.grams[splits]
        if by_class:
            return np.asarray(curvatures.diagonal(0, 1, 2)[:, :, None, None] * grams[:, None])
        return np.array([np.kron(*pair) for pair in zip(curvatures, grams, strict=True)])

    def squared_lengths(self, steps: Floats, splits: Ints | int = -1) -> Floats:
        """(models,) how far the steps move the scores, in the norm of the null Hessian."""
        steps = steps.reshape(len(steps), self.outputs, -1)
        return np.asarray(
            (self.null_curvatures[splits] @ steps @ self.grams[splits] * steps).sum(axis=(1, 2))
        )

    @cached_property
    def to_full(self) -> Floats:
        """(splits, coefficients) the factors that put a split's coefficients in the full fit's units."""
        return np.tile(self.unit[-1] / self.unit, self.outputs)

    def on_columns(self, coef: Floats, splits: Ints) -> Floats:
        mapped = self.maps.to_columns(coef.reshape(len(splits), self.outputs, -1), splits)
        mapped[:, :, -1] += self.limit[splits]
        return mapped

    def gradient_job(self, coef: Floats, splits: Ints) -> Job:
        precision = self.passes.precision
        return passes.gradients(
            self.on_columns(coef, splits).astype(precision), self.counts[splits].astype(precision)
        )

    def hessian_job(self, coef: Floats, splits: Ints, by_class: bool = False) -> Job:
        return passes.hessians(self.on_columns(coef, splits), self.counts[splits], by_class)

    def gradients_from(self, total: Floats, splits: Ints) -> Floats:
        gradient = self.maps.to_terms(total.reshape(len(splits), self.outputs, -1), splits)
        if self.outputs > 1:
            # The classes' gradients sum to zero. Rounding must not tilt a direction that has no curvature.
            is_present = (self.limit[splits] == 0)[:, :, None]
            gradient -= is_present * gradient.sum(axis=1, keepdims=True) / is_present.sum(axis=1)[:, None]
        return np.asarray(gradient.reshape(len(splits), -1) / self.loss_unit[splits, None])

    def evaluation_from(self, total: Floats, splits: Ints) -> Evaluation:
        loss = total[:, 0] / self.loss_unit[splits]
        return Evaluation(loss, total[:, 1], self.gradients_from(total[:, 2:], splits))

    def hessians_from(self, total: Floats, splits: Ints, by_class: bool = False) -> Floats:
        """(models, coefficients, coefficients), or `by_class` only its blocks: (models, outputs, ...)."""
        parts = self.maps.both_sides(total, splits)
        parts /= self.loss_unit[splits, None, None, None]
        return parts if by_class else assemble(parts, self.outputs)

    def evaluate(self, coef: Floats, splits: Ints) -> Evaluation:
        return self.evaluation_from(self.passes.run(self.gradient_job(coef, splits))[0], splits)

    def held_out_losses(self, coef: Floats) -> Floats:
        """(strengths, splits) totals, from coefficients (strengths, the first splits, coefficients)."""
        splits = np.tile(self.every[: coef.shape[1]], len(coef))
        (total,) = self.passes.run(passes.gradients(self.on_columns(coef, splits), self.valid[splits]))
        return total[:, 0].reshape(coef.shape[:2])

    def hessians(self, coef: Floats, splits: Ints, by_class: bool = False) -> Floats:
        (total,) = self.passes.run(self.hessian_job(coef, splits, by_class))
        return self.hessians_from(total, splits, by_class)

    def shared_hessians(self, coef: Floats, by_class: bool) -> Floats:
        """Every split's Hessian at one model of the full fit. Sums over blocks serve them all."""
        on_columns = self.on_columns(coef[None], self.full(1))
        (blocks,) = self.passes.run(passes.block_hessians(on_columns, self.counts.shape[1], by_class))
        return self.hessians_from(np.tensordot(self.counts, blocks[:, 0], 1), self.every, by_class)

    def path_fits(self, coef: Floats, converged: Bools) -> list[PathFit]:
        """From coefficients (strengths, splits, coefficients) and converged (strengths, splits)."""
        coef = (
            coef.swapaxes(0, 1).reshape(len(self.every), len(coef), self.outputs, -1)
            / self.unit[:, None, None]
        )
        intercept = coef[..., -1] - np.vecdot(coef, self.origin[:, None, None])
        if self.outputs > 1:
            present = (self.limit == 0)[:, None]
            total = (intercept * present).sum(axis=2, keepdims=True)
            intercept = (intercept - total / present.sum(axis=2, keepdims=True)) * present
        parts = np.ascontiguousarray(coef[..., :-1]), intercept + self.limit[:, None], converged.T
        return [PathFit(*each) for each in zip(*parts, strict=True)]


def _joined(totals: Floats, round_: SharedPass) -> Floats:
    if round_.joined is None:
        return totals
    return np.column_stack([np.bincount(round_.joined, column) for column in totals.T])


def _centre(problem: Problem, blocks: Moments) -> Floats:
    """A median of some rows, or else of the blocks, so that an outlier costs the other rows no digits."""
    batch, sample = problem.rows.whole, blocks.centre[blocks.weight > 0, :-1]
    if batch is not None:
        rows = np.flatnonzero(batch.response.weights)
        sample = batch.X[rows[:: len(rows) // CENTRE_SAMPLE + 1]]
    return np.array(np.sort(sample, axis=0)[len(sample) // 2], float)
