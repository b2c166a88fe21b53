"""What two inputs do together, beyond their own effects."""

from dataclasses import dataclass
from itertools import product

from foldwise.core.arrays import Floats
from foldwise.data.variables import Inputs, Located, Values, Variable
from foldwise.model.terms.axes import Knots, Levels, as_matrix, crossed, looked_up
from foldwise.model.terms.sql import Expression, Sql
from foldwise.model.terms.term import Term


@dataclass(frozen=True)
class Pair(Term):
    """A coefficient is the effect at one point of a grid over two axes, of which numbers come first."""

    kind = "pair"

    numbers: tuple[Knots, ...]
    categories: tuple[Levels, ...]

    def __post_init__(self) -> None:
        if len(self.axes) != 2:
            raise ValueError("a pair needs two axes")

    @property
    def axes(self) -> tuple[Knots | Levels, ...]:
        return (*self.numbers, *self.categories)

    @property
    def width(self) -> int:
        return self.axes[0].size * self.axes[1].size

    def variables(self, inputs: Inputs) -> tuple[Variable, ...]:
        return tuple(dict.fromkeys(axis.source(inputs) for axis in self.axes))

    def names(self, inputs: Inputs) -> tuple[str, ...]:
        return tuple(map(" × ".join, product(*(axis.names(inputs) for axis in self.axes))))

    def located(self, values: Values) -> Located:
        first, second = self.axes
        return crossed(values.on(first), values.on(second), second.size)

    def matrix(self, values: Values) -> Floats:
        return as_matrix(self.located(values), self.width)

    def score(self, values: Values, coef: Floats) -> Floats:
        return looked_up(self.located(values), coef)

    def sql(self, sql: Sql, coef: Floats) -> Expression:
        first, second = self.axes
        # A category goes outside, because interpolation writes each inner expression twice.
        return second.sql(sql, [first.sql(sql, row) for row in coef.reshape(first.size, -1).T.tolist()])
