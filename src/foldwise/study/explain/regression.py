"""The unpenalised regression whose coefficients get intervals."""

from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.folds import Layout
from foldwise.core.splits import Splits
from foldwise.data.variables import Inputs, Values
from foldwise.learners.cross_validation import Trial
from foldwise.learners.dataset import Chunk
from foldwise.learners.learner import ModelPath
from foldwise.learners.linear.design.preparation import Design, Preparation
from foldwise.learners.linear.design.rows import BasisRows
from foldwise.learners.linear.problem import Batch, Path, Problem
from foldwise.learners.linear.solve import fit_path
from foldwise.model.members import Linear
from foldwise.model.terms.axes import Knots
from foldwise.model.terms.curve import Curve
from foldwise.model.terms.recipe import Recipe
from foldwise.objectives.losses import Loss
from foldwise.study.explain.double_selection import selected_bends, selected_controls

# With this many rows for each control, all can be kept, and none has to be selected.
ROWS_FOR_EACH_CONTROL, MOST_CONTROLS = 20, 300
SELECTION_CELLS = 20_000_000


@dataclass(frozen=True)
class Regressors:
    """Some of a recipe's columns and then, with `intercept`, a column of ones."""

    recipe: Recipe
    kept: Ints
    intercept: bool = True

    @property
    def n_columns(self) -> int:
        return len(self.kept) + self.intercept

    def sources(self, inputs: Inputs) -> list[str]:
        """The table's columns that they are made from."""
        sources = self.recipe.sources(inputs)
        return list(dict.fromkeys(name for at in self.kept for name in sources[at]))

    def matrix(self, values: Values) -> Floats:
        matrix = self.recipe.matrix(values)[:, self.kept]
        return np.column_stack([matrix, np.ones(len(values))]) if self.intercept else matrix


@dataclass(frozen=True)
class Regression:
    """coef: (outputs, columns)."""

    loss: Loss
    columns: Regressors
    coef: Floats
    converged: bool

    @classmethod
    def of(cls, trial: Trial[ModelPath], member: Linear) -> Self:
        coef = np.column_stack([np.reshape(member.coef, (member.outputs, -1)), member.intercept])
        columns = Regressors(member.recipe, np.arange(member.recipe.width))
        return cls(trial.path.outcome.loss, columns, coef, bool(trial.path.converged[trial.at]))

    def scores(self, batch: Batch) -> Floats:
        return batch.response.with_offset(batch.X @ self.coef.T)


def with_controls(
    trial: Trial[ModelPath], member: Linear, sample: Chunk, forced: frozenset[str]
) -> Regression | None:
    """The target on the forced columns and their controls; None where those leave no rows to spare.

    The controls are chosen among every other column's plain terms, and the terms of the delivered model.
    Then any number may bend, where that predicts what they leave of the target or of a forced column.
    """
    path, data, loss = trial.path, trial.path.data, trial.path.outcome.loss
    preparation = Preparation(Design(forced=forced, references=True), data.profile(path.splits), data.inputs)
    plain = preparation.recipe(path.splits.full)[0]
    known = set(plain.keys(data.inputs))
    richer = (
        term
        for term in member.recipe.terms
        if term.is_readable
        and forced.isdisjoint(term.columns(data.inputs))
        and not known.issuperset(term.keys(data.inputs))
    )
    recipe = Recipe((*plain.terms, *richer))
    is_forced = np.array([not forced.isdisjoint(columns) for columns in recipe.sources(data.inputs)], bool)
    rows = sample.take(slice(None, None, len(sample.y) * recipe.width // SELECTION_CELLS + 1))
    X, kept = recipe.matrix(rows.values), np.ones(recipe.width, bool)
    outcomes, weights = _outcomes(X[:, is_forced], rows, member, loss)
    if (~is_forced).sum() > min(_informative_rows(data.layout) / ROWS_FOR_EACH_CONTROL, MOST_CONTROLS):
        kept[~is_forced] = selected_controls(X[:, ~is_forced], outcomes, weights)
    controls = set(Regressors(recipe, np.flatnonzero(kept & ~is_forced)).sources(data.inputs))
    curves = _curves(data.inputs, rows.values, forced, controls)
    if curves:
        # The loss's weights say nothing of a forced column's noise, and would pass chance off as a bend.
        weights[:, loss.outputs :] = rows.response.weights[:, None]
        bends = [curve.matrix(rows.values) for curve in curves]
        curves = list(compress(curves, selected_bends(bends, X[:, kept & ~is_forced], outcomes, weights)))
    recipe = Recipe((*recipe.terms, *curves))
    kept = np.pad(kept, (0, recipe.width - len(kept)), constant_values=True)
    if kept.sum() + 1 >= data.n_rows:
        return None
    splits, columns = (
        Splits.none(data.n_rows),
        Regressors(recipe, np.flatnonzero(kept), intercept=False),
    )
    problem = Problem(BasisRows(data, columns, splits.block), splits, loss)
    fit = fit_path(problem, Path.glm(loss, strengths=np.zeros(1), needs_complexity=False)).full
    coef = np.column_stack([fit.all_coef(columns.n_columns)[0], fit.intercept[0]])
    return Regression(loss, Regressors(recipe, columns.kept), coef, bool(fit.converged[0]))


def _informative_rows(layout: Layout) -> int:
    """For classes, what counts is the rows of the rarest one."""
    return layout.n_rows if layout.classes is None else int(np.bincount(layout.classes).min())


def _curves(inputs: Inputs, values: Values, forced: frozenset[str], controls: set[str]) -> list[Curve]:
    """A curve for each number that is not forced, with more knots on more rows. Controls come first."""
    n_knots, curves = round(len(values) ** 0.25) + 3, []
    for at, variable in sorted(enumerate(inputs.numbers), key=lambda each: each[1].column not in controls):
        present = values.numbers[~np.isnan(values.numbers[:, at]), at]
        if variable.column not in forced and len(present):
            knots = np.unique(np.quantile(present, np.linspace(0, 1, n_knots), method="nearest"))
            curves += [Curve(Knots(at, tuple(knots.tolist())))] if len(knots) > 2 else []
    return curves[: SELECTION_CELLS // (len(values) * n_knots)]


def _outcomes(forced: Floats, rows: Chunk, member: Linear, loss: Loss) -> tuple[Floats, Floats]:
    """What controls are to predict, and its weights. The target is the delivered fit's working response."""
    own = member.scores(rows.values)
    scores = rows.response.with_offset(own)
    curvature = np.maximum(loss.curvature(rows.y, scores), 1e-3 * loss.curvature(rows.y, scores).mean())
    working, weights = (
        own - loss.gradient(rows.y, scores) / curvature,
        curvature * rows.response.weights[:, None],
    )
    of_forced = np.repeat(weights.mean(axis=1, keepdims=True), forced.shape[1], axis=1)
    return np.hstack([working, forced]), np.hstack([weights, of_forced])
