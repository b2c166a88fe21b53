"""A member that is linear in its coefficients. An additive model is one of these too, with other terms."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.data.variables import Inputs, Values
from foldwise.model.terms.recipe import Recipe
from foldwise.model.terms.term import Term


@dataclass(frozen=True)
class Linear:
    """The intercept plus the score of each of the recipe's terms.

    coef: (outputs, the recipe's width).
    intercept: (outputs,) the score of an average row, since terms are centred on the training rows.
    """

    recipe: Recipe
    coef: tuple[tuple[float, ...], ...]
    intercept: tuple[float, ...]

    def __post_init__(self) -> None:
        if [len(row) for row in self.coef] != [self.recipe.width] * len(self.intercept):
            raise ValueError("each output needs a coefficient for each column of the terms")

    @classmethod
    def of(cls, recipe: Recipe, coef: Floats, intercept: Floats) -> Self:
        return cls(recipe, tuple(map(tuple, coef.tolist())), tuple(intercept.tolist()))

    @classmethod
    def total(cls, parts: Sequence["Linear"]) -> Self:
        """The sum of some members. A term that several hold is kept once."""
        terms: dict[Term, Floats] = {}
        for term, coef in (each for part in parts for each in part.weighted()):
            terms[term] = terms.get(term, 0.0) + coef
        return cls._of_terms(terms, np.sum([part.intercept for part in parts], axis=0))

    @classmethod
    def _of_terms(cls, terms: Mapping[Term, Floats], intercept: Floats) -> Self:
        coef = np.vstack([np.zeros((0, len(intercept))), *terms.values()])
        return cls.of(Recipe(tuple(terms)), coef.T, intercept)

    def without_zeros(self) -> Self:
        return self._of_terms(
            {term: coef for term, coef in self.weighted() if coef.any()}, np.array(self.intercept)
        )

    @property
    def outputs(self) -> int:
        return len(self.intercept)

    def weighted(self) -> Iterator[tuple[Term, Floats]]:
        """Each term with its (width, outputs) coefficients."""
        return ((term, self._by_column[span]) for term, span in self.recipe.spans())

    def columns(self, inputs: Inputs) -> set[str]:
        """The table's columns that it reads."""
        return {column for term, _ in self.weighted() for column in term.columns(inputs)}

    def scores(self, values: Values) -> Floats:
        scores, values = np.tile(self.intercept, (len(values), 1)), values.afresh()
        for term, coef in self.weighted():
            scores += term.score(values, coef)
        return scores

    @property
    def is_readable(self) -> bool:
        return all(term.is_readable for term in self.recipe.terms)

    def unheld(self) -> "Linear":
        return replace(self, recipe=Recipe(tuple(term.unheld() for term in self.recipe.terms)))

    def rescaled(self, slope: float, shift: Floats) -> "Linear":
        coef, intercept = slope * np.array(self.coef), slope * np.array(self.intercept) + shift
        return Linear.of(self.recipe, coef, intercept)

    @cached_property
    def _by_column(self) -> Floats:
        return np.array(self.coef, float).T
