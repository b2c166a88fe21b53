"""The few SQL expressions in which terms write themselves. Only `model.sql` knows any dialect."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeAlias

# Whatever the builder returned, or a plain float.
Expression: TypeAlias = Any


class Sql(Protocol):
    """A `number` is a position in `Inputs.numbers`, and a `category` one in `Inputs.categories`."""

    def number(self, number: int) -> Expression:
        """The value, which is NULL where it is missing."""

    def total(self, parts: Sequence[Expression]) -> Expression: ...

    def product(self, parts: Sequence[Expression]) -> Expression: ...

    def root(self, value: Expression) -> Expression:
        """The signed square root."""

    def exponential(self, value: Expression) -> Expression:
        """As the log link gives it, which never overflows."""

    def clip(self, value: Expression, low: float, high: float) -> Expression: ...

    def if_missing(self, number: int, missing: Expression, present: Expression) -> Expression: ...

    def fraction(self, value: Expression) -> Expression:
        """What lies above the whole number below it."""

    def interpolate(self, x: Expression, knots: Sequence[float], values: Sequence[Expression]) -> Expression:
        """Straight lines through the value at each knot, flat beyond the ends. Guard it with `if_missing`."""

    def by_level(self, category: int, values: Mapping[int, Expression], otherwise: Expression) -> Expression:
        """The value for the row's code, which may be UNKNOWN, or `otherwise` for a code not listed."""

    def by_value(self, number: int, values: Mapping[int, Expression], otherwise: Expression) -> Expression:
        """The value for the row's number, or `otherwise` for a gap or a number not listed."""

    def words(self, text: int) -> Expression:
        """It refuses, and names the column: no database splits a text as foldwise does."""

    def if_at_most(
        self, number: int, threshold: float, gap_is: bool, then: Expression, otherwise: Expression
    ) -> Expression:
        """gap_is: whether a missing number counts as at most the threshold."""

    def if_among(
        self, category: int, codes: Sequence[int], then: Expression, otherwise: Expression
    ) -> Expression: ...
