"""Fit additive models to every split. On a large table they learn from a sample, and the last from all."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import diags_array

from foldwise.core.arrays import Floats
from foldwise.core.runner import Progress, Runner
from foldwise.core.splits import Splits
from foldwise.data.variables import Values
from foldwise.learners.additive.learning import AdditiveFit, Candidates, learn
from foldwise.learners.additive.solver import Detail, Hessian, Inverse, Objective, Point, minimise
from foldwise.learners.additive.terms import AdditiveInputs, ShapedTerms, TermChoices
from foldwise.learners.dataset import Chunk
from foldwise.objectives.losses import Loss
from foldwise.objectives.response import Response

# Terms and penalties are learned from at most this many rows.
SAMPLE_ROWS = 30_000
# Rows are scored so many at a time, so that the places of every axis stay small.
PIECE_ROWS = 20_000


@dataclass(frozen=True)
class AdditiveProblem:
    """sample: the rows that models are learned from, which are all of them unless they are very many.

    reduce: one pass over all the rows, as `Dataset.reduce`.
    weight_unit: the weight that counts as one row of evidence.
    """

    declared: AdditiveInputs
    sample: Chunk
    reduce: Callable[[Callable[[Chunk], Any], Callable[[Any, Any], Any]], Any]
    splits: Splits
    weight_unit: float
    runner: Runner
    jobs: int = 1

    @property
    def is_sampled(self) -> bool:
        return len(self.sample.block) < len(self.splits.block)


def _training(sample: Chunk, weight_unit: float, counts: Floats) -> tuple[Values, Response]:
    """The sample's rows that count in a split. counts: (blocks,) how often each block does."""
    weights = sample.response.weights / weight_unit * counts[sample.block]
    rows = np.flatnonzero(weights)
    return sample.values.take(rows), replace(sample.response.take(rows), weight=weights[rows])


def effective_unit(weights: Floats) -> float:
    """The unit in which the weights add up to Kish's effective number of rows."""
    relative = weights / weights.max()
    return float(weights.max() * (relative @ relative) / relative.sum())


# For each request, a fit for each of some splits.
Fits = dict[Candidates, tuple[AdditiveFit, ...]]


def begin_splits(
    problem: AdditiveProblem, asked: Sequence[Candidates], splits: Iterable[int]
) -> Callable[[], Fits]:
    declared = replace(problem.declared, directed=asked[0].directions.columns)
    work = partial(_learned, declared, asked, problem.sample, problem.weight_unit)
    counts = list(map(problem.splits.train_blocks, splits))
    by_split = problem.runner.begin(work, counts, problem.jobs)
    return lambda: {each: tuple(fits[at] for fits in by_split()) for at, each in enumerate(asked)}


def _learned(
    declared: AdditiveInputs, asked: Sequence[Candidates], sample: Chunk, weight_unit: float, counts: Floats
) -> list[AdditiveFit]:
    values, response = _training(sample, weight_unit, counts)
    return list(learn(TermChoices(declared, values, response.weights), response, asked))


THOROUGH = Detail(least_ratio=0.01, most_shapes=1_000, most_rows=10_000)
MOST_PASSES = 8
# The passes stop when what is left to gain is this share of what the coefficients' own noise costs.
CLOSE_ENOUGH = 0.02
MOST_COVARIANCES = 30_000_000


def fitted_to_all(problem: AdditiveProblem, path: AdditiveFit, loss: Loss) -> AdditiveFit:
    """A path of one candidate, refitted to every row with the terms and penalties that the sample gave."""
    (fit,) = path.fits

    def evaluate(coef: Floats) -> Point:
        totals = problem.reduce(partial(_totals, path.parts, loss, problem.weight_unit, coef), _added)
        return Point(coef, *totals)

    tolerance = CLOSE_ENOUGH * fit.dispersion * (fit.complexity + 1) / 2
    point, _ = minimise(
        evaluate,
        evaluate(fit.point.coef),
        _inverse(problem, path, loss),
        tolerance,
        MOST_PASSES - 1,
        path.cone,
    )
    return replace(path, fits=[replace(fit, point=point)])


def covariance(problem: AdditiveProblem, path: AdditiveFit, loss: Loss) -> Floats | None:
    """(outputs, width, width) one candidate's Bayesian covariance (Wahba, 1983), unless too large.

    Nor is it known where a text has a part, since its tokens are missing from the dense Hessian.
    """
    width = path.parts.recipe.width
    if loss.outputs * width**2 > MOST_COVARIANCES or not path.member(0).is_readable:
        return None
    inverse, shapes = _inverse(problem, path, loss), path.parts.shapes.as_sparse()[:, 1:]
    covariances = np.empty((loss.outputs, width, width))
    for output, (strong, root) in enumerate(zip(inverse.strong, inverse.roots, strict=True)):
        weak = inverse.diagonal[:, output].copy()
        weak[strong] = 0.0
        spread = root @ shapes[strong]
        covariances[output] = spread.T @ spread + (shapes.T @ diags_array(weak) @ shapes).toarray()
    return path.fits[0].dispersion * covariances


def _inverse(problem: AdditiveProblem, path: AdditiveFit, loss: Loss) -> Inverse:
    """Of the penalised Hessian over all the rows, as the sample shows it."""
    (fit,), every_block = path.fits, problem.splits.train_blocks(problem.splits.full)
    values, response = _training(problem.sample, problem.weight_unit, every_block)
    objective = Objective(path.parts.basis(values), response, loss)
    curvature = objective.curvature(fit.point.coef) * len(problem.splits.block) / len(problem.sample.block)
    ridge = fit.penalties[path.parts.shapes.block]
    return Hessian.of(objective.basis, curvature, ridge, THOROUGH).inverse(ridge)


def _totals(
    parts: ShapedTerms, loss: Loss, weight_unit: float, coef: Floats, batch: Chunk
) -> tuple[float, Floats]:
    totals = 0.0, np.zeros_like(coef)
    for start in range(0, len(batch.block), PIECE_ROWS):
        rows = slice(start, start + PIECE_ROWS)
        point = Objective(parts.basis(batch.values.take(rows)), batch.response.take(rows), loss)(coef)
        totals = _added(totals, (point.loss / weight_unit, point.gradient / weight_unit))
    return totals


def _added(earlier: tuple[float, Floats], later: tuple[float, Floats]) -> tuple[float, Floats]:
    return earlier[0] + later[0], earlier[1] + later[1]


def fit_additive(
    declared: AdditiveInputs, values: Values, response: Response, asked: Candidates, seed: int
) -> AdditiveFit:
    """A weight of 3 counts as three rows. Weights that are too small to be counts are taken as relative."""
    counted = np.flatnonzero(response.weights)
    rows = sample = Chunk(values, response, np.zeros(len(values), np.int8)).take(counted)
    if len(counted) > SAMPLE_ROWS:
        sample = rows.take(
            np.sort(np.random.default_rng(seed).choice(len(counted), SAMPLE_ROWS, replace=False))
        )
    unit = min(effective_unit(rows.response.weights), 1.0)
    problem = AdditiveProblem(
        declared,
        sample,
        lambda summarise, _: summarise(rows),
        Splits.none(len(counted)),
        unit,
        Runner(1, 0, Progress()),
    )
    (path,) = begin_splits(problem, [asked], problem.splits.fits)()[asked]
    return fitted_to_all(problem, path, asked.loss) if problem.is_sampled else path
