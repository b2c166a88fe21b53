"""Learn an additive model from some rows in memory. It sees no other row, so nothing can leak into it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Self

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.data.variables import Values
from foldwise.learners.additive.hessian import Detail, Hessian
from foldwise.learners.additive.objective import Objective
from foldwise.learners.additive.screening import PairScreen
from foldwise.learners.additive.shaped_terms import ShapedTerms
from foldwise.learners.additive.smoothing import Smooth, learn_penalties, solve_path
from foldwise.learners.additive.term_choices import TermChoices
from foldwise.model.members import Linear
from foldwise.objectives.losses import Loss
from foldwise.objectives.response import Response

MAIN_ROUNDS, PAIR_ROUNDS, SCREENINGS = 4, 2, 2
DETAIL = Detail()


@dataclass(frozen=True)
class Candidates:
    """Models with at most so many pairs, at some common multiples of the penalties that are learned."""

    loss: Loss
    pairs: int
    multiples: tuple[float, ...] = (1.0,)


@dataclass(frozen=True)
class AdditivePath:
    """One fit for each multiple. shift: (candidates,) what is added to their intercepts.

    ceiling: the highest score that they give.
    """

    parts: ShapedTerms
    fits: Sequence[Smooth]
    shift: Floats | None = None
    ceiling: float = np.inf

    @cached_property
    def _of_terms(self) -> tuple[Floats, Floats]:
        intercept, coef = self.parts.of_terms(np.stack([fit.point.coef for fit in self.fits], axis=1))
        return intercept if self.shift is None else intercept + self.shift[:, None], coef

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
        return np.minimum(scores, self.ceiling).reshape(len(values), *intercept.shape)

    def only(self, candidates: Ints) -> Self:
        shift = None if self.shift is None else self.shift[candidates]
        return replace(self, fits=[self.fits[at] for at in candidates], shift=shift)

    def member(self, candidate: int) -> Linear:
        intercept, coef = self._of_terms
        by_output = tuple(map(tuple, coef[:, candidate].T.tolist()))
        return Linear(self.parts.recipe, by_output, tuple(intercept[candidate].tolist()))


@dataclass(frozen=True)
class _Learned:
    parts: ShapedTerms
    objective: Objective
    fit: Smooth
    hessian: Hessian


def learn(choices: TermChoices, response: Response, asked: Sequence[Candidates]) -> Iterator[AdditivePath]:
    """A path for each request. Those with the same loss share the fit without pairs."""
    mains = ShapedTerms(choices.mains)
    basis = mains.basis(choices.values)

    @cache
    def without_pairs(loss: Loss) -> _Learned:
        objective = Objective(basis, response, loss)
        fit = Smooth.constant(objective)
        return _Learned(mains, objective, *learn_penalties(objective, fit, MAIN_ROUNDS, DETAIL))

    paths: dict[tuple[Loss, int, tuple[float, ...]], AdditivePath] = {}
    for candidates in asked:
        learned = _with_pairs(choices, without_pairs(candidates.loss), candidates.pairs)
        # Where no pair passes the screen, the path is that of the model without pairs.
        key = candidates.loss, learned.parts.n_pairs and candidates.pairs, candidates.multiples
        if key not in paths:
            fits = solve_path(learned.objective, learned.fit, learned.hessian, candidates.multiples, DETAIL)
            paths[key] = AdditivePath(learned.parts, fits)
        yield paths[key]


def _with_pairs(choices: TermChoices, learned: _Learned, most: int) -> _Learned:
    """Pairs join in batches, since the strongest ones hide others and make yet others look needed."""
    if not most or len(choices.sides) < 2:
        return learned
    screen = PairScreen(choices, learned.objective, learned.fit)
    taken: list[tuple[int, int]] = []
    for left in range(SCREENINGS, 0, -1):
        objective, room = learned.objective, -(-(most - len(taken)) // left)
        found = [pair for pair in screen.ranked(objective, learned.fit) if pair not in taken][:room]
        if not found:
            break
        taken += found
        parts = ShapedTerms([*learned.parts.parts, *(choices.pair(*pair) for pair in found)])
        objective = Objective(parts.basis(choices.values), objective.response, objective.loss)
        fit = learned.fit.extended(objective)
        learned = _Learned(parts, objective, *learn_penalties(objective, fit, PAIR_ROUNDS, DETAIL))
    return learned
