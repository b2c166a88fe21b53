"""What only the delivered model needs: a fit to every row of a large table, and its covariance."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.sparse import diags_array

from foldwise.core.arrays import Floats
from foldwise.learners.additive.hessian import Detail, Hessian, Inverse
from foldwise.learners.additive.lbfgs import Point, minimise
from foldwise.learners.additive.learning import AdditivePath
from foldwise.learners.additive.objective import Objective
from foldwise.learners.additive.shaped_terms import ShapedTerms
from foldwise.learners.additive.splits import PIECE_ROWS, AdditiveProblem, ValueBatch
from foldwise.objectives.losses import Loss

THOROUGH = Detail(least_ratio=0.01, most_shapes=1_000, most_rows=10_000)
MOST_PASSES = 8
# The passes stop when what is left to gain is this share of what the coefficients' own noise costs.
CLOSE_ENOUGH = 0.02
MOST_COVARIANCES = 30_000_000


def fitted_to_all(problem: AdditiveProblem, path: AdditivePath, loss: Loss) -> AdditivePath:
    """A path of one candidate, refitted to every row with the terms and penalties that the sample gave."""
    (fit,) = path.fits

    def evaluate(coef: Floats) -> Point:
        totals = problem.reduce(partial(_totals, path.parts, loss, problem.weight_unit, coef), _added)
        return Point(coef, *totals)

    tolerance = CLOSE_ENOUGH * fit.dispersion * (fit.complexity + 1) / 2
    point, _ = minimise(
        evaluate, evaluate(fit.point.coef), _inverse(problem, path, loss), tolerance, MOST_PASSES - 1
    )
    return replace(path, fits=[replace(fit, point=point)])


def covariance(problem: AdditiveProblem, path: AdditivePath, loss: Loss) -> Floats | None:
    """(outputs, width, width) one candidate's Bayesian covariance (Wahba, 1983), unless too large."""
    width = path.parts.recipe.width
    if loss.outputs * width**2 > MOST_COVARIANCES:
        return None
    inverse, shapes = _inverse(problem, path, loss), path.parts.shapes.as_sparse()[:, 1:]
    covariances = np.empty((loss.outputs, width, width))
    for output, (strong, root) in enumerate(zip(inverse.strong, inverse.roots, strict=True)):
        weak = inverse.diagonal[:, output].copy()
        weak[strong] = 0.0
        spread = root @ shapes[strong]
        covariances[output] = spread.T @ spread + (shapes.T @ diags_array(weak) @ shapes).toarray()
    return path.fits[0].dispersion * covariances


def _inverse(problem: AdditiveProblem, path: AdditivePath, loss: Loss) -> Inverse:
    """Of the penalised Hessian over all the rows, as the sample shows it."""
    (fit,), (values, response) = path.fits, problem.training(problem.splits.full)
    objective = Objective(path.parts.basis(values), response, loss)
    curvature = objective.curvature(fit.point.coef) * len(problem.splits.block) / len(problem.sample.block)
    ridge = fit.penalties[path.parts.shapes.block]
    return Hessian.of(objective.basis, curvature, ridge, THOROUGH).inverse(ridge)


def _totals(
    parts: ShapedTerms, loss: Loss, weight_unit: float, coef: Floats, batch: ValueBatch
) -> tuple[float, Floats]:
    totals = 0.0, np.zeros_like(coef)
    for start in range(0, len(batch.block), PIECE_ROWS):
        rows = slice(start, start + PIECE_ROWS)
        point = Objective(parts.basis(batch.values.take(rows)), batch.response.take(rows), loss)(coef)
        totals = _added(totals, (point.loss / weight_unit, point.gradient / weight_unit))
    return totals


def _added(earlier: tuple[float, Floats], later: tuple[float, Floats]) -> tuple[float, Floats]:
    return earlier[0] + later[0], earlier[1] + later[1]
