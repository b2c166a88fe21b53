"""A centred number, or a product of several."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import reduce
from typing import Literal, Self

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.data.variables import Inputs, Values, Variable
from foldwise.model.terms.sql import Expression, Sql
from foldwise.model.terms.term import Term

_SUPERSCRIPT = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


@dataclass(frozen=True)
class Factor:
    """A number, its signed square root, or whether it is missing; minus `centre`, its training mean.

    Where the number is missing, its value and root count as 0, which is mean imputation.

    hold: a range. A number beyond it counts as the nearer end.
    """

    kind: Literal["value", "root", "missing"]
    variable: int
    centre: float
    hold: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if self.variable < 0 or (self.hold and self.hold[0] > self.hold[1]):
            raise ValueError("a factor needs a variable, and a range that is in order")

    def name(self, inputs: Inputs) -> str:
        name = inputs.numbers[self.variable].name
        return {"value": name, "root": f"√{name}", "missing": f"{name} is missing"}[self.kind]

    def __call__(self, values: Values) -> Floats:
        numbers = values.numbers[:, self.variable]
        absent = np.isnan(numbers)
        if self.kind == "missing":
            return absent - self.centre
        held = numbers.clip(*self.hold) if self.hold else numbers
        return np.where(absent, 0.0, (root(held) if self.kind == "root" else held) - self.centre)

    def sql(self, sql: Sql) -> Expression:
        if self.kind == "missing":
            return sql.if_missing(self.variable, 1.0 - self.centre, -self.centre)
        number = sql.number(self.variable)
        held = sql.clip(number, *self.hold) if self.hold else number
        centred = sql.total([sql.root(held) if self.kind == "root" else held, -self.centre])
        return sql.if_missing(self.variable, 0.0, centred)


@dataclass(frozen=True)
class Product(Term):
    """One column. A power is a factor that is repeated."""

    kind = "product"

    factors: tuple[Factor, ...]

    def __post_init__(self) -> None:
        if not self.factors:
            raise ValueError("a product needs a factor")

    @property
    def width(self) -> int:
        return 1

    def variables(self, inputs: Inputs) -> tuple[Variable, ...]:
        return tuple(dict.fromkeys(inputs.numbers[factor.variable] for factor in self.factors))

    def names(self, inputs: Inputs) -> tuple[str, ...]:
        """Such as `weight`; a product of several factors shows each one's centre and power."""
        if len(self.factors) == 1:
            return self.keys(inputs)
        parts = (
            f"({factor.name(inputs)} {'−' if factor.centre >= 0 else '+'} {abs(factor.centre):.6g})"
            + (str(power).translate(_SUPERSCRIPT) if power > 1 else "")
            for factor, power in Counter(self.factors).items()
        )
        return (" × ".join(parts),)

    def keys(self, inputs: Inputs) -> tuple[str, ...]:
        return (" × ".join(factor.name(inputs) for factor in self.factors),)

    def unheld(self) -> Self:
        return replace(self, factors=tuple(replace(factor, hold=None) for factor in self.factors))

    def shifts(self) -> Floats:
        return np.array([self.factors[0].centre if len(self.factors) == 1 else 0.0])

    def matrix(self, values: Values) -> Floats:
        if len(self.factors) == 1:
            return self.factors[0](values)[:, None]
        return np.asarray(reduce(np.multiply, (factor(values) for factor in self.factors)))[:, None]

    def score(self, values: Values, coef: Floats) -> Floats:
        return self.matrix(values) * coef

    def sql(self, sql: Sql, coef: Floats) -> Expression:
        return sql.product([float(coef[0]), *(factor.sql(sql) for factor in self.factors)])


def root(numbers: Floats) -> Floats:
    """The signed square root, which models of formats 1 and 2 may hold."""
    return np.asarray(np.copysign(np.sqrt(np.abs(numbers)), numbers))
