"""A centred indicator for some of a category's levels."""

from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Floats, Ints, weight_sums
from foldwise.data.variables import UNKNOWN, Inputs, Values, Variable
from foldwise.model.terms.sql import Expression, Sql
from foldwise.model.terms.term import Term, weighted_sds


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
        return weighted_sds(self._effects(np.eye(self.width)), totals)

    def score(self, values: Values, coef: Floats) -> Floats:
        return self._effects(coef)[self._places(values)]

    def sql(self, sql: Sql, coef: Floats) -> Expression:
        *own, other, neutral = self._effects(coef[:, None])[:, 0].tolist()
        effects = dict(zip(self.levels, own, strict=True)) | dict.fromkeys((*self.unseen, UNKNOWN), neutral)
        return sql.by_level(self.variable, effects, other)

    def _effects(self, coef: Floats) -> Floats:
        """(width + 2, outputs) the score of each listed level, of any other, and of an unseen one."""
        average = self.shifts() @ coef
        return np.vstack([coef - average, -average, np.zeros_like(average)])

    def _places(self, values: Values) -> Ints:
        """Each row's place in `_effects`."""
        codes = values.codes[:, self.variable]
        # The last entry is to spare, since an UNKNOWN code indexes it.
        places = np.full(max(*self.levels, *self.unseen, codes.max(initial=0)) + 2, self.width)
        places[list(self.levels)] = np.arange(self.width)
        places[[*self.unseen, UNKNOWN]] = self.width + 1
        return np.asarray(places[codes])
