"""A centred indicator for some of a category's levels, or for some whole numbers that may be codes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.core.arrays import Floats, Ints, weight_sums
from foldwise.data.variables import UNKNOWN, Inputs, Located, Values, Variable
from foldwise.model.terms.sql import Expression, Sql
from foldwise.model.terms.term import Term

# A category with more levels than this has a long tail, whose levels are too rare for a term each.
MANY_LEVELS = 1_000


@dataclass(frozen=True)
class Indicators(Term):
    """For each code in `levels`, whether the row is at that level, minus its centre: its training share.

    For a level that training did not hold every column is 0, which is the average over the levels.

    unseen: codes that the inputs know, but that the training rows did not hold.
    """

    kind = "indicators"

    variable: int
    levels: tuple[int, ...]
    centres: tuple[float, ...]
    unseen: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        codes = [*self.levels, *self.unseen]
        if not self.levels or len(self.levels) != len(self.centres) or len(set(codes)) < len(codes):
            raise ValueError("indicators need distinct levels, and a centre for each")
        if min(self.variable, *codes) < 0:
            raise ValueError("a position cannot be negative")

    @property
    def width(self) -> int:
        return len(self.levels)

    def variables(self, inputs: Inputs) -> tuple[Variable, ...]:
        return (inputs.categories[self.variable],)

    def names(self, inputs: Inputs) -> tuple[str, ...]:
        variable = inputs.categories[self.variable]
        return tuple(variable.level_name(code) for code in self.levels)

    def shifts(self) -> Floats:
        return np.array(self.centres)

    def matrix(self, values: Values) -> Floats:
        places = self._places(values)[:, None]
        return np.asarray(((places == np.arange(self.width)) - self.shifts()) * (places <= self.width))

    def sds(self, values: Values, weight: Floats | None) -> Floats:
        totals = weight_sums(self._places(values), weight, self.width + 2)
        own, known, centres = totals[:-2] / totals.sum(), 1 - totals[-1] / totals.sum(), self.shifts()
        squares = own * (1 - centres) ** 2 + (known - own) * centres**2
        return np.asarray(np.sqrt(np.maximum(squares - (own - known * centres) ** 2, 0.0)))

    def score(self, values: Values, coef: Floats) -> Floats:
        return self._effects(coef)[self._places(values)]

    def sql(self, sql: Sql, coef: Floats) -> Expression:
        *own, other, neutral = self._effects(coef[:, None])[:, 0].tolist()
        effects = dict(zip(self.levels, own, strict=True)) | dict.fromkeys((*self.unseen, UNKNOWN), neutral)
        return sql.by_level(self.variable, effects, other)

    def _effects(self, coef: Floats) -> Floats:
        """(width + 2, outputs) the score of each listed level, of any other, and of an unseen one."""
        average = self.shifts() @ coef
        effects = np.zeros((self.width + 2, coef.shape[1]))
        effects[:-2] = coef
        effects[:-1] -= average
        return effects

    def _places(self, values: Values) -> Ints:
        """Each row's place in `_effects`."""
        return self._by_code[np.minimum(values.codes[:, self.variable], len(self._by_code) - 2)]

    @cached_property
    def _by_code(self) -> Ints:
        """The last entry but one stands for any higher code, and the last for UNKNOWN."""
        places = np.full(max([*self.levels, *self.unseen]) + 3, self.width)
        places[list(self.levels)] = np.arange(self.width)
        places[[*self.unseen, UNKNOWN]] = self.width + 1
        return places


@dataclass(frozen=True)
class Codes(Indicators):
    """The same for a number, whose `levels` are whole values that rise. All other values share a level."""

    kind = "codes"

    def __post_init__(self) -> None:
        if not 0 < len(self.levels) == len(self.centres) or (np.diff(self.levels) <= 0).any():
            raise ValueError("codes need values that rise, and a centre for each")
        if self.variable < 0 or self.unseen:
            raise ValueError("codes need a variable, and have no unseen levels")

    def variables(self, inputs: Inputs) -> tuple[Variable, ...]:
        return (inputs.numbers[self.variable],)

    def names(self, inputs: Inputs) -> tuple[str, ...]:
        return tuple(f"{inputs.numbers[self.variable].name} is {value}" for value in self.levels)

    def sql(self, sql: Sql, coef: Floats) -> Expression:
        *own, other, _ = self._effects(coef[:, None])[:, 0].tolist()
        return sql.by_value(self.variable, dict(zip(self.levels, own, strict=True)), other)

    def located(self, values: Values) -> Located:
        places = self._places(values)[None]
        return np.minimum(places, self.width - 1).astype(np.uint32), (places < self.width).astype(float)

    def _places(self, values: Values) -> Ints:
        numbers = values.numbers[:, self.variable]
        at = np.minimum(self._values.searchsorted(numbers), self.width - 1)
        return np.where(self._values[at] == numbers, at, self.width)

    @cached_property
    def _values(self) -> Floats:
        return np.array(self.levels, float)
