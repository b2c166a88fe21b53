"""Some splits' terms, scales and classes, and each one's loss as a function of its own coefficients.

A split's coefficients are (outputs, terms + 1), flattened. They act on terms that are measured from a rough
centre and scaled to a mean square of 1, with the intercept last. Losses are means over the training weight.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.engines.fits import ABSENT_CLASS_SCORE, PathFit
from foldwise.engines.newton import jobs
from foldwise.engines.newton.maps import Maps
from foldwise.engines.newton.passes import Job, Passes
from foldwise.engines.problem import Path, Problem
from foldwise.engines.squared.rounds import Round
from foldwise.engines.squared.sums import round_moments, training_terms
from foldwise.solvers.gram.moments import Moments
from foldwise.solvers.gram.normal_equations import TermMoments
from foldwise.solvers.newton.log_loss import assemble, pair_curvatures

CENTRE_SAMPLE = 32


class Evaluation(NamedTuple):
    """Each model's loss, share of mistakes and gradient, on the training rows of its split."""

    loss: Floats
    mistakes: Floats
    gradient: Floats


@dataclass(frozen=True)
class Design:
    """The first axis of every array runs over the splits of a round, of which the last is the full fit.

    counts: (splits, blocks) how often each block counts, over the training weight.
    shares: (splits, classes) of the training weight.
    offset: (splits, outputs) added to the scores, to rule out the classes that a split lacks.
    origin, unit: (splits, terms + 1) what is subtracted from each term, and what it is then divided by.
    mean: (splits, terms + 1) of the terms after that.
    penalised: (splits, coefficients) the factor that gives the coefficients on which the penalty acts.
    free: (splits, coefficients) False where a coefficient stays at zero.
    """

    passes: Passes
    maps: Maps
    moments: TermMoments
    counts: Floats
    shares: Floats
    offset: Floats
    origin: Floats
    unit: Floats
    mean: Floats
    penalised: Floats
    free: Bools

    @classmethod
    def of(
        cls, problem: Problem, round_: Round, classes: Floats, path: Path, centre: Floats | None = None
    ) -> Self:
        """`classes` (blocks, classes) holds the weight of each class in each of the round's blocks.

        Designs that are given the same `centre` of the columns give the full fit the same coefficients.
        """
        blocks = round_moments(problem, round_)
        moments = training_terms(problem, round_, blocks, slice(0, len(round_.splits)))
        centre = _centre(problem, blocks) if centre is None else centre
        n_splits = len(round_.splits)
        matrices = None if problem.term_map is None else [problem.term_map(i) for i in round_.splits]
        maps = Maps.of(matrices, n_splits, len(centre))
        origin = maps.to_terms(np.tile(np.append(centre, 0.0), (n_splits, 1, 1)), np.arange(n_splits))[:, 0]
        if not path.fit_intercept:
            maps, origin = maps.shifted(origin), np.zeros_like(origin)
        # The intercept takes the place that y has in the moments.
        mean, spread = moments.mean - origin, moments.varying_norms() / np.sqrt(moments.weight)[:, None]
        mean[:, -1], spread[:, -1] = 1.0, 0.0
        size = np.hypot(mean, spread)
        free = (spread if path.fit_intercept else size) > 0
        free[:, -1] = path.fit_intercept
        unit = np.where(free, size, 1.0)
        penalised = (np.where(spread > 0, spread, 1.0) if path.standardize else 1.0) / unit
        penalised[:, -1] = 0
        counts = round_.train / moments.weight[:, None]
        shares = counts @ classes
        offset = np.where(shares > 0, 0.0, ABSENT_CLASS_SCORE)
        learns = (shares > 0) & ((shares > 0).sum(axis=1, keepdims=True) > 1)
        if problem.n_classes == 2:
            offset, learns = np.diff(offset), learns[:, 1:]
        return cls(
            Passes.over(problem, centre, round_.joined, offset.size),
            maps.scaled(free / unit),
            moments,
            counts,
            shares,
            offset,
            origin,
            unit,
            mean * free / unit,
            np.tile(penalised, offset.shape[1]),
            (learns[:, :, None] & free[:, None]).reshape(n_splits, -1),
        )

    @property
    def outputs(self) -> int:
        return int(self.offset.shape[1])

    @cached_property
    def every(self) -> Ints:
        return np.arange(len(self.counts))

    def full(self, count: int) -> Ints:
        """The splits of so many models of the full fit."""
        return np.full(count, len(self.counts) - 1)

    @cached_property
    def null(self) -> Floats:
        """(splits, coefficients) the best models with no terms."""
        logs = np.log(np.where(self.shares > 0, self.shares, 1.0))
        coef = np.zeros((*self.offset.shape, self.maps.n_terms))
        coef[:, :, -1] = np.diff(logs) if self.outputs == 1 else logs
        return np.asarray(coef.reshape(self.free.shape) * self.free)

    @cached_property
    def at_null(self) -> Evaluation:
        return self.evaluate(self.null, self.every)

    @cached_property
    def full_gram(self) -> Floats:
        """The full fit's Hessian at its null model, by which a step's effect on the scores is measured."""
        return np.asarray(self.null_hessians(self.full(1))[0])

    @cached_property
    def to_full(self) -> Floats:
        """(splits, coefficients) the factors that put a split's coefficients in the full fit's units."""
        return np.tile(self.unit[-1] / self.unit, self.outputs)

    def null_hessians(self, splits: Ints) -> Floats:
        """These need no pass, since every row has the same curvature."""
        scale = self.free.reshape(*self.offset.shape, -1)[splits].any(axis=1) / self.unit[splits]
        scale[:, -1] = 0
        mean, weight = self.mean[splits], self.moments.weight[splits, None]
        gram = self.moments.spread[splits] * scale[:, :, None] * (scale / weight)[:, None]
        gram += mean[:, :, None] * mean[:, None]
        scores = self.null.reshape(*self.offset.shape, -1)[splits, :, -1:] + self.offset[splits, :, None]
        return assemble(pair_curvatures(scores)[..., None] * gram[:, None], self.outputs)

    def on_columns(self, coef: Floats, splits: Ints) -> Floats:
        mapped = self.maps.to_columns(coef.reshape(len(splits), self.outputs, -1), splits)
        mapped[:, :, -1] += self.offset[splits]
        return mapped

    def gradient_job(self, coef: Floats, splits: Ints) -> Job:
        return jobs.gradients(self.on_columns(coef, splits), self.counts[splits])

    def hessian_job(self, coef: Floats, splits: Ints) -> Job:
        return jobs.hessians(self.on_columns(coef, splits), self.counts[splits])

    def evaluation_from(self, total: Floats, splits: Ints) -> Evaluation:
        gradient = self.maps.to_terms(total[:, 2:].reshape(len(splits), self.outputs, -1), splits)
        return Evaluation(total[:, 0].copy(), total[:, 1], gradient.reshape(len(splits), -1))

    def hessians_from(self, total: Floats, splits: Ints) -> Floats:
        return assemble(self.maps.both_sides(total, splits), self.outputs)

    def evaluate(self, coef: Floats, splits: Ints) -> Evaluation:
        return self.evaluation_from(self.passes.run(self.gradient_job(coef, splits))[0], splits)

    def hessians(self, coef: Floats, splits: Ints) -> Floats:
        return self.hessians_from(self.passes.run(self.hessian_job(coef, splits))[0], splits)

    def path_fits(self, coef: Floats, converged: Bools) -> list[PathFit]:
        """From coefficients (splits, strengths, coefficients) and converged (splits, strengths)."""
        coef = coef.reshape(*coef.shape[:2], self.outputs, -1) / self.unit[:, None, None]
        intercept = coef[..., -1] - np.vecdot(coef, self.origin[:, None, None])
        if self.outputs > 1:
            present = (self.offset == 0)[:, None]
            total = (intercept * present).sum(axis=2, keepdims=True)
            intercept = (intercept - total / present.sum(axis=2, keepdims=True)) * present
        parts = np.ascontiguousarray(coef[..., :-1]), intercept + self.offset[:, None], converged
        return [PathFit(*each) for each in zip(*parts, strict=True)]


def _centre(problem: Problem, blocks: Moments) -> Floats:
    """A median of some rows, or else of the blocks, so that an outlier costs the other rows no digits."""
    batch, sample = problem.rows.whole, blocks.centre[blocks.weight > 0, :-1]
    if batch is not None:
        rows = np.arange(len(batch.y)) if batch.weight is None else np.flatnonzero(batch.weight)
        sample = batch.X[rows[:: len(rows) // CENTRE_SAMPLE + 1]]
    return np.array(np.sort(sample, axis=0)[len(sample) // 2], float)
