"""Learn an additive model from some rows in memory. It sees no other row, so nothing can leak into it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.engines.additive.layout import Layout
from foldwise.engines.additive.parts import Parts
from foldwise.engines.additive.screening import Screen
from foldwise.features.variables import Values
from foldwise.model.members import Linear
from foldwise.objectives.loss import Loss
from foldwise.objectives.response import Response
from foldwise.solvers.additive.hessian import Detail
from foldwise.solvers.additive.objective import Objective
from foldwise.solvers.additive.smoothing import Smooth, learn_penalties, solve_path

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

    parts: Parts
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


def learn(layout: Layout, response: Response, asked: Sequence[Candidates]) -> Iterator[AdditivePath]:
    """A path for each request. Those with the same loss share the fit without pairs."""
    mains = Parts(layout.mains)
    basis, learned = mains.basis(layout.values), {}
    for candidates in asked:
        if candidates.loss not in learned:
            objective = Objective(basis, response, candidates.loss)
            fit = learn_penalties(objective, Smooth.constant(objective), MAIN_ROUNDS, DETAIL)
            learned[candidates.loss] = mains, objective, fit
        parts, objective, fit = _with_pairs(layout, *learned[candidates.loss], candidates.pairs)
        yield AdditivePath(parts, solve_path(objective, fit, np.array(candidates.multiples), DETAIL))


def _with_pairs(
    layout: Layout, parts: Parts, objective: Objective, fit: Smooth, most: int
) -> tuple[Parts, Objective, Smooth]:
    """Pairs join in batches, since the strongest ones hide others and make yet others look needed."""
    if not most or len(layout.sides) < 2:
        return parts, objective, fit
    screen, taken = Screen(layout, objective, fit), []
    for left in range(SCREENINGS, 0, -1):
        room = -(-(most - len(taken)) // left)
        found = [pair for pair in screen.ranked(objective, fit) if pair not in taken][:room]
        if not found:
            break
        taken += found
        parts = Parts([*parts.parts, *(layout.pair(*pair) for pair in found)])
        objective = Objective(parts.basis(layout.values), objective.response, objective.loss)
        fit = learn_penalties(objective, fit.extended(objective), PAIR_ROUNDS, DETAIL)
    return parts, objective, fit
