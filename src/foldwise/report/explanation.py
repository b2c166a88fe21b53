"""What drives a model's predictions. Effects are on the scale that `Results.coefficient_unit` names."""

from dataclasses import dataclass

from foldwise.core.arrays import Floats
from foldwise.core.columns import Kind
from foldwise.core.estimate import Estimate

# Numbers, or the names of levels. None stands for a missing value.
Point = float | str | None
Points = tuple[Point, ...]


@dataclass(frozen=True)
class Importance:
    """gain: how much the out-of-fold loss rises, in its own units, when the column's values are shuffled.

    median: that rise in the median fold.
    """

    column: str
    gain: Estimate
    median: float = 0.0


@dataclass(frozen=True)
class Change:
    """The mean prediction of like rows at two values of a variable, the lower prediction first.

    name, kind, part: as in `Effect`. minus: a column that is subtracted from it. Dates then give days.
    predictions: in the target's units, for each unit of any exposure; or the chances of the class `label`.
    """

    column: str
    name: str
    kind: Kind
    values: tuple[Point, Point]
    predictions: tuple[float, float]
    label: str | None = None
    minus: str | None = None
    part: str | None = None


@dataclass(frozen=True)
class Driver:
    """A column with those closely related to it. gain: their importance when they are shuffled together."""

    columns: tuple[str, ...]
    gain: Estimate
    change: Change | None


@dataclass(frozen=True)
class Effect:
    """What one variable adds to the score of an average row, apart from its products with other columns.

    name: the column's name, or for a part of a date such as "day (weekday)".
    kind: "date" for a date's trend, whose values are years with a fraction. Its other parts are categories.
    values: rising numbers and then, if training had gaps, None; or the levels; or a text's leading words.
    low, high: a pointwise 95% band, where one is valid.
    shares: of the training rows at each value, or nearest to it.
    label: the class, where there are more than two. part: as in `Variable`.
    """

    column: str
    name: str
    kind: Kind
    values: Points
    effect: Floats
    low: Floats | None
    high: Floats | None
    shares: Floats
    label: str | None = None
    part: str | None = None


@dataclass(frozen=True)
class PairEffect:
    """What two variables add together, beyond their own effects.

    effect, shares: (len(first), len(second)); the latter is the share of the training rows nearest each cell.
    """

    names: tuple[str, str]
    kinds: tuple[Kind, Kind]
    first: Points
    second: Points
    effect: Floats
    shares: Floats
    label: str | None = None


@dataclass(frozen=True)
class Inference:
    """A coefficient with its 95% interval. What cannot be estimated is None.

    ratio, ratio_low, ratio_high: their exponentials, under a logit or log link.
    reference: for a level, the level that it is compared with.
    label, reference_label: above two classes, the class and the one that it is compared with.
    """

    term: str
    value: float | None = None
    low: float | None = None
    high: float | None = None
    standard_error: float | None = None
    ratio: float | None = None
    ratio_low: float | None = None
    ratio_high: float | None = None
    reference: str | None = None
    label: str | None = None
    reference_label: str | None = None


@dataclass(frozen=True)
class Trend:
    """Of a Cox model: a column's effect early and late in the follow-up, as a multiple of the model's.

    p: of the test that it stays the same.
    """

    column: str
    early: float
    late: float
    p: float
