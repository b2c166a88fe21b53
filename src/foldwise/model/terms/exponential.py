"""Effects that multiply, as one term of a model that adds."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.data.variables import Inputs, Values, Variable
from foldwise.model.terms.recipe import Recipe
from foldwise.model.terms.sql import Expression, Sql
from foldwise.model.terms.term import Term
from foldwise.objectives.links import from_logs


@dataclass(frozen=True)
class Exponential(Term):
    """One column: exp(s) - 1, where s is the sum of some terms under their own coefficients."""

    kind = "exponential"

    terms: tuple[Term, ...]
    coef: tuple[float, ...]

    def __post_init__(self) -> None:
        if not self.terms or len(self.coef) != Recipe(self.terms).width:
            raise ValueError("an exponential needs terms, and a coefficient for each of their columns")

    @property
    def width(self) -> int:
        return 1

    def variables(self, inputs: Inputs) -> tuple[Variable, ...]:
        return tuple(dict.fromkeys(each for term in self.terms for each in term.variables(inputs)))

    def names(self, inputs: Inputs) -> tuple[str, ...]:
        return (f"exp({', '.join(self.columns(inputs))})",)

    def matrix(self, values: Values) -> Floats:
        return from_logs(self._sum(values)) - 1

    def score(self, values: Values, coef: Floats) -> Floats:
        return self.matrix(values) * coef

    def shares(self, values: Values, coef: Floats, inputs: Inputs) -> Iterator[tuple[str, Floats]]:
        """In proportion to the shares of s, as in the logarithmic mean Divisia index (Ang, 2005)."""
        total = self._sum(values)
        # Near 0 the ratio tends to 1, and its two parts to rounding errors.
        ratio = np.divide(from_logs(total) - 1, total, out=1 + total / 2, where=np.abs(total) > 1e-6)
        for term, own in self._weighted:
            yield from ((column, share * ratio * coef) for column, share in term.shares(values, own, inputs))

    def sql(self, sql: Sql, coef: Floats) -> Expression:
        total = sql.total([term.sql(sql, own[:, 0]) for term, own in self._weighted])
        return sql.product([float(coef[0]), sql.total([sql.exponential(total), -1.0])])

    def _sum(self, values: Values) -> Floats:
        return np.asarray(sum(term.score(values, own) for term, own in self._weighted))

    @cached_property
    def _weighted(self) -> list[tuple[Term, Floats]]:
        return [(term, np.array(self.coef[span])[:, None]) for term, span in Recipe(self.terms).spans()]
