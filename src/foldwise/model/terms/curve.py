"""A number's effect as straight pieces between knots."""

from dataclasses import dataclass

from foldwise.core.arrays import Floats
from foldwise.data.variables import Inputs, Values, Variable
from foldwise.model.terms.axes import Knots, as_matrix, looked_up
from foldwise.model.terms.sql import Expression, Sql
from foldwise.model.terms.term import Term


@dataclass(frozen=True)
class Curve(Term):
    """A coefficient is the effect at its knot. The coefficients, and not the columns, are centred."""

    kind = "curve"

    axis: Knots

    @property
    def knots(self) -> tuple[float, ...]:
        return self.axis.knots

    @property
    def width(self) -> int:
        return self.axis.size

    def variables(self, inputs: Inputs) -> tuple[Variable, ...]:
        return (self.axis.source(inputs),)

    def names(self, inputs: Inputs) -> tuple[str, ...]:
        return self.axis.names(inputs)

    def matrix(self, values: Values) -> Floats:
        return as_matrix(self.axis(values), self.width)

    def score(self, values: Values, coef: Floats) -> Floats:
        return looked_up(self.axis(values), coef)

    def sql(self, sql: Sql, coef: Floats) -> Expression:
        return self.axis.sql(sql, coef.tolist())
