"""The range in which a new row's number should fall, around its prediction."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.errors import user_error
from foldwise.data.variables import Inputs, Values
from foldwise.model.horizon import Horizon

# Levels are fractions such as 55/100, which the float 0.55 may miss by a rounding error.
LEVEL_ROUNDING = 1e-12


@dataclass(frozen=True)
class Steps:
    """A factor on the size of the errors for each cell of one variable.

    A number has a cell up to each of `edges`, one above them, and one for a gap. A category has a cell for
    each of `levels`, and one for any other. Names are kept, since a refit numbers the levels afresh.
    """

    variable: str
    edges: tuple[float, ...] = ()
    levels: tuple[str | None, ...] = ()
    factors: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if self.factors and (len(self.factors) != self.n_cells or min(self.factors) <= 0):
            raise ValueError("each cell needs a factor above zero")

    @property
    def n_cells(self) -> int:
        return len(self.levels) + 1 if self.levels else len(self.edges) + 2

    def position(self, inputs: Inputs) -> int:
        return inputs.positions[bool(self.levels), self.variable]

    def column(self, inputs: Inputs) -> str:
        return inputs.at((bool(self.levels), self.position(inputs))).column

    def cells(self, inputs: Inputs, values: Values) -> Ints:
        at, last = self.position(inputs), self.n_cells - 1
        if not self.levels:
            numbers = values.numbers[:, at]
            return np.where(np.isnan(numbers), last, np.searchsorted(self.edges, numbers))
        cell_of = {level: cell for cell, level in enumerate(self.levels)}
        # An UNKNOWN code indexes the last entry.
        by_code = [*(cell_of.get(level, last) for level in inputs.categories[at].levels or ()), last]
        return np.asarray(np.array(by_code)[values.codes[:, at]])


@dataclass(frozen=True)
class Spread:
    """How errors are distributed around a prediction.

    predictions, sizes: the typical size of an error at a few rising predictions. It is interpolated between
        them, held below the first, and goes on rising past the last.
    middle, below, above: the errors' median, and how far their two tails lie from it, in those sizes.
    zero_up_to: zero is a common outcome at predictions up to this, so their ranges start there.
    steps: the factors by which a row's own columns multiply that size. Their product is its *noise*.
    horizon: one more such factor, for a row that lies past the last time in training.
    """

    predictions: tuple[float, ...]
    sizes: tuple[float, ...]
    middle: float
    below: float
    above: float
    zero_up_to: float | None = None
    steps: tuple[Steps, ...] = ()
    horizon: Horizon | None = None

    def __post_init__(self) -> None:
        if not 0 < len(self.predictions) == len(self.sizes) or (np.diff(self.predictions) <= 0).any():
            raise ValueError("a spread needs a size for each of some rising predictions")
        if min(*self.sizes, self.below, self.above) <= 0:
            raise ValueError("a spread must be above zero")

    def size(self, predicted: Floats) -> Floats:
        knots, sizes = self.predictions, self.sizes
        slope = max((sizes[-1] - sizes[-2]) / (knots[-1] - knots[-2]), 0.0) if len(knots) > 1 else 0.0
        return np.asarray(np.interp(predicted, knots, sizes) + slope * np.maximum(predicted - knots[-1], 0.0))

    def columns(self, inputs: Inputs) -> list[str]:
        time = [inputs.numbers[self.horizon.variable].column] if self.horizon else []
        return list(dict.fromkeys([*(each.column(inputs) for each in self.steps), *time]))

    def noise(self, inputs: Inputs, values: Values) -> Floats:
        noise = self.horizon.widening(values) if self.horizon else np.ones(len(values))
        for each in self.steps:
            noise *= np.take(each.factors, each.cells(inputs, values))
        return noise

    def ends(self, predicted: Floats, multiple: float, noise: Floats | float) -> Floats:
        """(rows, 2) the range that reaches this multiple of each tail's distance."""
        errors = self.middle + multiple * np.array([-self.below, self.above])
        ends = predicted[:, None] + (noise * self.size(predicted))[:, None] * errors
        if self.zero_up_to is not None:
            ends[predicted <= self.zero_up_to, 0] = 0.0
        return np.asarray(ends)

    def nonconformity(self, predicted: Floats, y: Floats, noise: Floats) -> Floats:
        """(rows,) the least multiple whose range holds y."""
        error = (y - predicted) / (noise * self.size(predicted)) - self.middle
        under = -error / self.below
        if self.zero_up_to is not None:
            under[predicted <= self.zero_up_to] = 0.0
        return np.asarray(np.maximum(under, error / self.above))


@dataclass(frozen=True)
class Ranges:
    """Conformal intervals: a range with `multiples[i]` holds at least the share `levels[i]` of the rows.

    least, most: the ends of the target's scale, where it has any. No range goes beyond them, unless
        the model has left the scale so far that none of the range is on it.
    past_limits: a range also reaches to where the prediction would lie without a ceiling or a held input.
    """

    spread: Spread
    levels: tuple[float, ...]
    multiples: tuple[float, ...]
    least: float | None = None
    most: float | None = None
    past_limits: bool = True

    def __post_init__(self) -> None:
        if not 0 < len(self.levels) == len(self.multiples) or min(self.multiples) < 0:
            raise ValueError("each level needs a multiple of 0 or more")

    def reaches(self, level: float) -> bool:
        return level <= self.levels[-1] + LEVEL_ROUNDING

    def multiple(self, level: float) -> float:
        if isinstance(level, bool) or not (isinstance(level, Real) and 0 < level < 1):
            raise user_error(
                "interval-level",
                "The level of an interval cannot be {level!r}. Give a share between 0 and 1, such as 0.9.",
                level=level,
            )
        if not self.reaches(level):
            raise user_error(
                "interval-needs-more-rows",
                "There were too few training rows or groups for an interval at {level:g}. "
                "Ask for {most:g} or less, or fit again on more.",
                level=level,
                most=np.floor(self.levels[-1] * 1e4) / 1e4,
            )
        return self.multiples[int(np.searchsorted(self.levels, level - LEVEL_ROUNDING))]

    def around(
        self, predicted: Floats, level: float, exposure: Floats | None = None, noise: Floats | float = 1.0
    ) -> Floats:
        """(rows, 2) the low and high ends for (rows,) predictions, which include any exposure."""
        ends = self.spread.ends(predicted, self.multiple(level), noise)
        if exposure is not None:
            ends[exposure == 0] = 0.0
        cut = np.asarray(np.clip(ends, self.least, self.most))
        is_off_scale = self.past_limits & (cut[:, 0] == cut[:, 1]) & (cut != ends).all(axis=1)
        return np.where(is_off_scale[:, None], spanning(cut, ends), cut)


def spanning(ends: Floats, others: Floats) -> Floats:
    """(rows, 2) the shortest ranges that hold both."""
    return np.column_stack([np.fmin(ends[:, 0], others[:, 0]), np.fmax(ends[:, 1], others[:, 1])])
