"""What every term provides. A linear or additive model's score is an intercept plus a sum of terms."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from foldwise.core.arrays import Array, Floats
from foldwise.data.variables import Inputs, Place, Values, Variable
from foldwise.model.terms.sql import Expression, Sql

Rescorer = Callable[[Values, Sequence[Place]], Floats]


@dataclass(frozen=True)
class Term(ABC):
    """A block of columns made from a few inputs, each column with a coefficient of its own.

    A term is stored as its `kind` and its fields. So its fields are numbers, text, tuples or frozen
    dataclasses of those, and `__post_init__` raises ValueError if they do not fit together. A term refers to
    a variable by its position in `Inputs.numbers` or `Inputs.categories`.

    A category that training did not hold (UNKNOWN) gets a neutral score, and no input gives NaN.
    """

    kind: ClassVar[str]
    # A person can read it from its coefficients.
    is_readable: ClassVar[bool] = True

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of columns."""

    @abstractmethod
    def variables(self, inputs: Inputs) -> tuple[Variable, ...]:
        """The variables that it reads, each once."""

    @abstractmethod
    def names(self, inputs: Inputs) -> tuple[str, ...]:
        """A name for each column."""

    @abstractmethod
    def matrix(self, values: Values) -> Floats:
        """(rows, width)."""

    @abstractmethod
    def score(self, values: Values, coef: Floats) -> Floats:
        """(rows, outputs) `matrix(values) @ coef`, for (width, outputs) coefficients.

        It builds no dense block, and uses no matrix product over the rows, whose rounding would depend on
        how many rows come together.
        """

    @abstractmethod
    def sql(self, sql: Sql, coef: Floats) -> Expression:
        """The score of one output, for (width,) coefficients. It is never NULL."""

    def columns(self, inputs: Inputs) -> tuple[str, ...]:
        """The table's columns that it reads, each once."""
        return tuple(dict.fromkeys(variable.column for variable in self.variables(inputs)))

    def shares(self, values: Values, coef: Floats, inputs: Inputs) -> Iterator[tuple[str, Floats]]:
        """Columns with (rows, outputs) parts of the score, which add up to it. By default they are equal."""
        columns = self.columns(inputs)
        share = self.score(values, coef / len(columns))
        return ((column, share) for column in columns)

    def dependence(self, values: Values, coef: Floats, place: Place, points: Array) -> Floats:
        """(points, outputs) the rows' mean score, with one of its variables set to each point in turn."""
        rows = values.take(np.tile(np.arange(len(values)), len(points)))
        (rows.codes if place[0] else rows.numbers)[:, place[1]] = points.repeat(len(values))
        return np.asarray(self.score(rows, coef).reshape(len(points), len(values), -1).mean(axis=1))

    def rescorer(self, values: Values, coef: Floats, score: Floats) -> Rescorer:
        """From these rows' `score`, that of copies which differ from them in the given variables alone."""
        return lambda changed, _: self.score(changed, coef)

    def unheld(self) -> Self:
        """The same term, with no input held at the edge of its training range."""
        return self

    def keys(self, inputs: Inputs) -> tuple[str, ...]:
        """The names without anything learned, which are the same whatever the training rows."""
        return self.names(inputs)

    def sds(self, values: Values, weight: Floats | None) -> Floats:
        """(width,) each column's weighted standard deviation over the rows."""
        return weighted_sds(self.matrix(values), weight)

    def shifts(self) -> Floats:
        """(width,) what has been subtracted from each column that its name does not show."""
        return np.zeros(self.width)


def weighted_sds(columns: Floats, weight: Floats | None) -> Floats:
    """(n,) of (rows, n) columns."""
    share = np.full(len(columns), 1 / len(columns)) if weight is None else weight / weight.sum()
    return np.asarray(np.sqrt(share @ np.square(columns - share @ columns)))
