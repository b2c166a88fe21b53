"""What every term provides. A linear or additive model's score is an intercept plus a sum of terms."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.data.variables import Inputs, Values, Variable
from foldwise.model.terms.sql import Expression, Sql


@dataclass(frozen=True)
class Term(ABC):
    """A block of columns made from a few inputs, each column with a coefficient of its own.

    A term is stored as its `kind` and its fields. So its fields are numbers, text, tuples or frozen
    dataclasses of those, and `__post_init__` raises ValueError if they do not fit together. A term refers to
    a variable by its position in `Inputs.numbers` or `Inputs.categories`.

    A category that training did not hold (UNKNOWN) gets a neutral score, and no input gives NaN.
    """

    kind: ClassVar[str]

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
        """The table's columns that it reads, each once. They share its score equally in an explanation."""
        return tuple(dict.fromkeys(variable.column for variable in self.variables(inputs)))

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
