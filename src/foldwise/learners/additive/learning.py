"""Learn an additive model from some rows in memory. It sees no other row, so nothing can leak into it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Self

import numpy as np
from scipy.special import chdtrc

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.data.variables import Values
from foldwise.learners.additive.bands import banded
from foldwise.learners.additive.basis import SparseBasis
from foldwise.learners.additive.codes import code_terms
from foldwise.learners.additive.monotone import Cone, sign_of
from foldwise.learners.additive.smoothing import Smooth, learn_penalties, solve_path
from foldwise.learners.additive.solver import Detail, Hessian, Objective
from foldwise.learners.additive.terms import ShapedTerm, ShapedTerms, TermChoices
from foldwise.learners.additive.text import TextColumns
from foldwise.learners.directions import FREE, Directions
from foldwise.model.members import Linear
from foldwise.objectives.losses import Loss
from foldwise.objectives.response import Response

MAIN_ROUNDS, TEXT_ROUNDS, PAIR_ROUNDS, SCREENINGS = 4, 6, 2, 2
DETAIL = Detail()


@dataclass(frozen=True)
class Candidates:
    """Models with at most so many pairs, at some common multiples of the penalties that are learned.

    bands: the most for each number, in a model that is a table.
    """

    loss: Loss
    pairs: int
    multiples: tuple[float, ...] = (1.0,)
    directions: Directions = FREE
    bands: int | None = None


@dataclass(frozen=True)
class AdditiveFit:
    """One split's fit at each multiple."""

    parts: ShapedTerms
    fits: Sequence[Smooth]
    cone: Cone | None

    @cached_property
    def _of_terms(self) -> tuple[Floats, Floats]:
        intercept, coef = self.parts.of_terms(np.stack([fit.point.coef for fit in self.fits], axis=1))
        return intercept, self.cone.exact(coef, self.fits[0].spread) if self.cone else coef

    @property
    def complexity(self) -> Floats:
        return np.array([fit.complexity for fit in self.fits])

    @property
    def converged(self) -> Bools:
        return np.array([fit.converged for fit in self.fits])

    def scores(self, values: Values) -> Floats:
        """(rows, candidates, outputs) by the terms that a saved model holds."""
        (intercept, coef), values = self._of_terms, values.afresh()
        scores = np.tile(intercept.ravel(), (len(values), 1))
        for term, span in self.parts.recipe.spans():
            scores += term.score(values, coef[span].reshape(term.width, -1))
        return scores.reshape(len(values), *intercept.shape)

    def only(self, candidates: Ints | slice) -> Self:
        return replace(self, fits=[self.fits[at] for at in np.arange(len(self.fits))[candidates]])

    def member(self, candidate: int) -> Linear:
        intercept, coef = self._of_terms
        return Linear.of(self.parts.recipe, coef[:, candidate].T, intercept[candidate])


@dataclass(frozen=True)
class _Learned:
    parts: ShapedTerms
    objective: Objective
    fit: Smooth
    hessian: Hessian


def learn(choices: TermChoices, response: Response, asked: Sequence[Candidates]) -> Iterator[AdditiveFit]:
    """A path for each request. Those with the same loss share the fit without pairs."""
    mains = ShapedTerms(choices.mains)
    basis = mains.basis(choices.values)

    def afresh(parts: ShapedTerms, basis: SparseBasis, loss: Loss, directions: Directions) -> _Learned:
        signs = tuple(sign_of(part, choices.declared.inputs, directions) for part in parts.parts)
        objective = Objective(basis, response, loss, Cone(parts, signs) if any(signs) else None)
        fit = Smooth.constant(objective)
        return _Learned(parts, objective, *learn_penalties(objective, fit, MAIN_ROUNDS, DETAIL))

    @cache
    def without_pairs(loss: Loss, directions: Directions, bands: int | None) -> _Learned:
        smooth = afresh(mains, basis, loss, directions)
        if not bands:
            codes = code_terms(choices, smooth.objective, smooth.fit, directions)
            return _with_texts(choices.values, _extended(smooth, codes, choices.values))
        steps = banded(choices, mains, smooth.objective, smooth.fit, bands)
        return afresh(steps, steps.basis(choices.values), loss, directions)

    paths: dict[Candidates, AdditiveFit] = {}
    for candidates in asked:
        learned = without_pairs(candidates.loss, candidates.directions, candidates.bands)
        learned = _with_pairs(choices, learned, candidates.pairs)
        # Where no pair passes the screen, the path is that of the model without pairs.
        key = replace(candidates, pairs=learned.parts.n_pairs and candidates.pairs)
        if key not in paths:
            fits = solve_path(learned.objective, learned.fit, learned.hessian, candidates.multiples, DETAIL)
            paths[key] = AdditiveFit(learned.parts, fits, learned.objective.cone)
        yield paths[key]


def _with_texts(values: Values, learned: _Learned) -> _Learned:
    """A text joins if it explains some of what the other columns leave."""
    objective, weights = learned.objective, learned.objective.weights
    if not values.texts:
        return learned
    gradient = objective.residuals(learned.fit.point.coef)
    found = [
        ShapedTerm(text.term, (text.term.width,), sizes=text.sizes)
        for text in (TextColumns.of(at, values, weights) for at in range(len(values.texts)))
        if text and text.explains(weights[:, None] * gradient)
    ]
    return _extended(learned, found, values, TEXT_ROUNDS)


def _with_pairs(choices: TermChoices, learned: _Learned, most: int) -> _Learned:
    """Pairs join in batches, since the strongest ones hide others and make yet others look needed."""
    cone = learned.objective.cone
    # A surface over a column could turn its direction round.
    sides = [main for main in choices.sides if not (cone and cone.signs[main])] if most else []
    if len(sides) < 2:
        return learned
    screen = PairScreen(choices, sides, learned.objective, learned.fit)
    taken: list[tuple[int, int]] = []
    for left in range(SCREENINGS, 0, -1):
        objective, room = learned.objective, -(-(most - len(taken)) // left)
        found = [pair for pair in screen.ranked(objective, learned.fit) if pair not in taken][:room]
        if not found:
            break
        taken += found
        learned = _extended(learned, [choices.pair(*pair) for pair in found], choices.values)
    return learned


def _extended(
    learned: _Learned, more: Sequence[ShapedTerm], values: Values, rounds: int = PAIR_ROUNDS
) -> _Learned:
    if not more:
        return learned
    parts, old = ShapedTerms([*learned.parts.parts, *more]), learned.objective
    objective = Objective(
        parts.basis(values), old.response, old.loss, old.cone and replace(old.cone, parts=parts)
    )
    return _Learned(
        parts, objective, *learn_penalties(objective, learned.fit.extended(objective), rounds, DETAIL)
    )


# Only the variables with the strongest effects of their own are paired.
MOST_VARIABLES = 40
SIGNIFICANCE = 0.01


class PairScreen:
    """Finds the pairs whose products explain a fit's residuals, by an approximate score test."""

    def __init__(self, choices: TermChoices, mains: list[int], objective: Objective, fit: Smooth) -> None:
        shapes, weights = objective.basis.shapes, objective.weights
        effects = shapes.effects(fit.point.coef)
        sizes = objective.basis.place_sums(weights[:, None])[:, 0] * np.square(effects).sum(axis=1)
        *starts, end = np.cumsum([1, *(part.term.width for part in choices.mains)])
        strength = np.add.reduceat(sizes[:end], starts)
        self.mains = sorted(sorted(mains, key=lambda main: -strength[main])[:MOST_VARIABLES])
        sides = [choices.margin(main).probes for main in self.mains]
        self.widths = np.array([len(side) for side in sides])
        self.columns = np.vstack(sides)

    def ranked(self, objective: Objective, fit: Smooth) -> list[tuple[int, int]]:
        """The pairs that pass, the strongest first."""
        columns, (gradient, variance) = self.columns, objective.score_test(fit.point.coef, fit.dispersion)
        squared, outputs = np.zeros((len(columns), len(columns))), gradient.shape[1]
        for residual, spread in zip(gradient.T, variance.T, strict=True):
            rooted = np.square(columns) * np.sqrt(spread)
            squared += np.square(columns * residual @ columns.T) / (rooted @ rooted.T + 1e-300)
        starts = np.cumsum(self.widths) - self.widths
        statistic = np.add.reduceat(np.add.reduceat(squared, starts), starts, axis=1)
        freedom = np.outer(self.widths, self.widths) * outputs
        first, second = np.nonzero(np.triu(chdtrc(freedom, statistic) < SIGNIFICANCE, 1))
        excess = ((statistic - freedom) / np.sqrt(freedom))[first, second]
        return [(self.mains[first[at]], self.mains[second[at]]) for at in np.argsort(-excess, kind="stable")]
