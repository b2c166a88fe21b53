"""A number's effect as a table: one value for each of its bands."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from foldwise.data.variables import Inputs, Located, Values
from foldwise.model.terms.axes import Knots
from foldwise.model.terms.curve import Curve
from foldwise.model.terms.sql import Expression, Sql


@dataclass(frozen=True)
class Bands(Knots):
    """Each knot is the top of a band, and one more band lies above the last."""

    def __post_init__(self) -> None:
        if self.variable < 0 or any(left >= right for left, right in pairwise(self.knots)):
            raise ValueError("bands need a variable, and knots that rise")

    @property
    def size(self) -> int:
        return len(self.knots) + 1 + self.has_gap

    @property
    def intervals(self) -> list[str]:
        """As in "(5, 10]", which holds 10 and not 5."""
        ends = ["-inf", *(repr(knot).removesuffix(".0") for knot in self.knots), "inf"]
        return [f"({low}, {high}{')' if high == 'inf' else ']'}" for low, high in pairwise(ends)]

    def names(self, inputs: Inputs) -> tuple[str, ...]:
        name = self.source(inputs).name
        return (*(f"{name} in {band}" for band in self.intervals), *[f"{name} is missing"] * self.has_gap)

    def __call__(self, values: Values) -> Located:
        numbers = values.numbers[:, self.variable]
        absent = np.isnan(numbers)
        places = np.where(absent, self.size - 1, np.searchsorted(self.knots, numbers))
        return places.astype(np.uint32)[None], np.where(absent, float(self.has_gap), 1.0)[None]

    def sql(self, sql: Sql, effects: Sequence[Expression]) -> Expression:
        steps = effects[len(self.knots)]
        for knot, effect in reversed(list(zip(self.knots, effects, strict=False))):
            steps = sql.if_at_most(self.variable, knot, False, effect, steps)
        return sql.if_missing(self.variable, effects[-1] if self.has_gap else 0.0, steps)


@dataclass(frozen=True)
class Steps(Curve):
    """A curve that is flat within each band. A coefficient is the effect of its band."""

    kind = "steps"

    axis: Bands
