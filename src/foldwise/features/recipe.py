"""Learned preparation, applied the plain way: from values to the terms that a model weighs."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.features.variables import UNKNOWN, Inputs, Values, Variable, root

FactorKind = Literal["value", "root", "missing", "level"]


@dataclass(frozen=True)
class Factor:
    """A number, its root, whether it is missing, or whether a category is at a level; minus its mean.

    Where the input is missing or never seen in training, the factor is 0. That is mean imputation for a
    number, and for a category the average over the levels.

    variable: a position in `Inputs.categories` for a level, and else in `Inputs.numbers`.
    """

    kind: FactorKind
    variable: int
    centre: float
    level: int = 0

    def source(self, inputs: Inputs) -> Variable:
        return (inputs.categories if self.kind == "level" else inputs.numbers)[self.variable]

    def name(self, inputs: Inputs) -> str:
        variable = self.source(inputs)
        level = (variable.levels or ())[self.level] if self.kind == "level" else None
        if self.kind in ("missing", "level"):
            return f"{variable.name} is missing" if level is None else f"{variable.name} = {level}"
        return variable.name if self.kind == "value" else f"√{variable.name}"


@dataclass(frozen=True)
class Recipe:
    """terms: each a product of factors, given by their positions.

    unseen: (category, level) pairs that the inputs know but the training rows did not hold.
    """

    factors: tuple[Factor, ...]
    terms: tuple[tuple[int, ...], ...]
    unseen: tuple[tuple[int, int], ...] = ()

    def matrix(self, values: Values) -> Floats:
        """(rows, terms)."""
        known = values.codes != UNKNOWN
        for category, level in self.unseen:
            known[:, category] &= values.codes[:, category] != level
        factors = np.empty((len(values), len(self.factors)), order="F")
        for position, factor in enumerate(self.factors):
            if factor.kind == "level":
                at_level = values.codes[:, factor.variable] == factor.level
                factors[:, position] = (at_level - factor.centre) * known[:, factor.variable]
                continue
            numbers = values.numbers[:, factor.variable]
            absent = np.isnan(numbers)
            if factor.kind == "missing":
                factors[:, position] = absent - factor.centre
            else:
                numbers = root(numbers) if factor.kind == "root" else numbers
                factors[:, position] = np.where(absent, 0.0, numbers - factor.centre)
        terms = np.ones((len(values), len(self.terms)), order="F")
        for position, term in enumerate(self.terms):
            for each in term:
                terms[:, position] *= factors[:, each]
        return terms

    def term_name(self, term: int, inputs: Inputs) -> str:
        """Such as `weight` or `origin = 2`; a product shows each factor's centre and power."""
        powers = Counter(self.factors[each] for each in self.terms[term])
        if len(self.terms[term]) == 1:
            return next(iter(powers)).name(inputs)
        superscript = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
        return " × ".join(
            f"({factor.name(inputs)} {'−' if factor.centre >= 0 else '+'} {abs(factor.centre):.6g})"
            + (str(power).translate(superscript) if power > 1 else "")
            for factor, power in powers.items()
        )

    def term_key(self, term: int, inputs: Inputs) -> str:
        """The name without its centres, which is the same whatever rows the recipe was learned from."""
        return " × ".join(self.factors[each].name(inputs) for each in self.terms[term])

    def term_columns(self, term: int, inputs: Inputs) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.factors[each].source(inputs).column for each in self.terms[term]))
