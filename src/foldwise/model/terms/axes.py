"""The axes of curves and pairs: where on its knots, or among its levels, each row lies.

An axis has a few places. Calling it gives each row's places and its weight on each, both (entries, rows).
A row's weights add up to 1, or are all 0 for a gap or a level that training did not hold.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.data.variables import Inputs, Located, Values, Variable
from foldwise.model.terms.sql import Expression, Sql


@dataclass(frozen=True)
class Knots:
    """A number is shared between the knots on either side of it, and beyond the ends it is held.

    has_gap: a last place stands for a missing number.
    is_season: the number is a date in years, and only its fraction counts.
    """

    variable: int
    knots: tuple[float, ...]
    has_gap: bool = False
    is_season: bool = False

    def __post_init__(self) -> None:
        if self.variable < 0 or not self.knots or any(left >= right for left, right in pairwise(self.knots)):
            raise ValueError("a curve needs a variable, and knots that rise")

    @property
    def size(self) -> int:
        return len(self.knots) + self.has_gap

    def source(self, inputs: Inputs) -> Variable:
        variable = inputs.numbers[self.variable]
        return replace(variable, part="season") if self.is_season else variable

    def names(self, inputs: Inputs) -> tuple[str, ...]:
        name = self.source(inputs).name
        # Knots are shown to six digits, or to as many more as tell them apart.
        spellings = ([f"{name} = {knot:.{digits}g}" for knot in self.knots] for digits in range(6, 18))
        names = next(each for each in spellings if len(set(each)) == len(each))
        return (*names, *[f"{name} is missing"] * self.has_gap)

    def __call__(self, values: Values) -> Located:
        numbers, last = values.numbers[:, self.variable], len(self.knots) - 1
        position = np.interp(numbers % 1 if self.is_season else numbers, self.knots, np.arange(last + 1.0))
        absent = np.flatnonzero(np.isnan(numbers))
        position[absent] = self.size - 1
        places, weights = np.empty((2, len(numbers)), np.uint32), np.empty((2, len(numbers)))
        places[0] = position
        np.minimum(places[0] + 1, self.size - 1, out=places[1])
        np.subtract(position, places[0], out=weights[1])
        np.subtract(1.0, weights[1], out=weights[0])
        weights[0, absent] = self.has_gap
        return places, weights

    def sql(self, sql: Sql, effects: Sequence[Expression]) -> Expression:
        number = sql.number(self.variable)
        line = sql.interpolate(
            sql.fraction(number) if self.is_season else number, self.knots, effects[: len(self.knots)]
        )
        return sql.if_missing(self.variable, effects[-1] if self.has_gap else 0.0, line)


@dataclass(frozen=True)
class Levels:
    """A place for each code in `levels`, and a last one for all the codes in `others`, if there are any."""

    variable: int
    levels: tuple[int, ...]
    others: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        codes = [*self.levels, *self.others]
        if not self.levels or len(set(codes)) < len(codes) or min(self.variable, *codes) < 0:
            raise ValueError("a category's axis needs a variable, and distinct levels")

    @property
    def size(self) -> int:
        return len(self.levels) + bool(self.others)

    def source(self, inputs: Inputs) -> Variable:
        return inputs.categories[self.variable]

    def names(self, inputs: Inputs) -> tuple[str, ...]:
        variable = self.source(inputs)
        return (*map(variable.level_name, self.levels), *[f"{variable.name} = …"] * bool(self.others))

    def __call__(self, values: Values) -> Located:
        places, weights = self._by_code
        # The last entry stands for any code that is higher, or UNKNOWN.
        codes = np.minimum(values.codes[:, self.variable], len(places) - 1)
        return places[codes][None], weights[codes][None]

    @cached_property
    def _by_code(self) -> Located:
        known = self._places()
        places, weights = np.zeros(max(known) + 2, np.uint32), np.zeros(max(known) + 2)
        places[list(known)], weights[list(known)] = list(known.values()), 1.0
        return places, weights

    def sql(self, sql: Sql, effects: Sequence[Expression]) -> Expression:
        return sql.by_level(self.variable, {code: effects[at] for code, at in self._places().items()}, 0.0)

    def _places(self) -> dict[int, int]:
        own = {code: place for place, code in enumerate(self.levels)}
        return own | dict.fromkeys(self.others, len(own))


def crossed(first: Located, second: Located, second_size: int) -> Located:
    """The places of a grid over two axes, in which the second runs fastest."""
    places = first[0][:, None] * np.uint32(second_size) + second[0]
    weights = first[1][:, None] * second[1]
    shape = len(first[0]) * len(second[0]), places.shape[-1]
    return places.reshape(shape), weights.reshape(shape)


def as_matrix(located: Located, width: int) -> Floats:
    """(rows, width) each row's weight on every place."""
    matrix = np.zeros((located[0].shape[1], width))
    for places, weights in zip(*located, strict=True):
        matrix[np.arange(len(matrix)), places] += weights
    return matrix


def looked_up(located: Located, effects: Floats) -> Floats:
    """(rows, outputs) from the (places, outputs) effects."""
    total = np.zeros((located[0].shape[1], effects.shape[1]))
    for places, weights in zip(*located, strict=True):
        total += weights[:, None] * effects.take(places, axis=0)
    return total
