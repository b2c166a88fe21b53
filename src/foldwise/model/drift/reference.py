"""What a model remembers of its training rows, and the tally of new rows that is compared with it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
import polars as pl

from foldwise.core.arrays import Array, Floats, Ints
from foldwise.core.columns import Column, Kind
from foldwise.core.errors import user_error
from foldwise.core.estimate import Estimate
from foldwise.core.folds import Layout
from foldwise.data.variables import LAST_YEAR, Inputs

BINS = 10
MOST_LEVELS = 1_000
MOST_NEW_LEVELS = 1_000
TEXT_LENGTHS = (10, 30, 100, 300, 1_000)
TEXT_BANDS = [f"{ends} characters" for ends in ("1-9", "10-29", "30-99", "100-299", "300-999", "1,000+")]
MICROSECONDS_A_DAY = 86_400e6
# A fence lies at least this many times the distance from the median to the extreme beyond that extreme.
NEAREST_FENCE = 4.0
# The chance that a clean row crosses any fence, were every column's tail as heavy as an inverse square.
FENCE_RISK = 1e-3
# New rows are expected to be later. Only a date a century on, such as 9999-12-31, is taken for a code.
LATEST_DAYS = 36_525.0


@dataclass(frozen=True)
class PastOutcome:
    """The mean truth, mean prediction and typical error on the training rows, of a number or of one class.

    gap_sd: how far the mean error of a forward fold lay from zero, beyond the noise of its rows.
    """

    observed: float
    predicted: float
    rmse: float
    gap_sd: float


@dataclass(frozen=True)
class PastErrors:
    """outcomes: one for a number or the positive class, and else one for each class.

    proportional: the target is never negative, so errors grow with the prediction, and gaps are shares of it.
    log_loss_sd: how much the logarithm of the loss varied among the forward folds, beyond their rows' noise.
    """

    outcomes: tuple[PastOutcome, ...]
    proportional: bool
    n_folds: int
    log_loss_sd: float


@dataclass(frozen=True)
class ExpectedScore:
    """The test score, and the columns through which new rows are weighed and grouped to compare with it.

    errors: None in a model that was saved before format 3.
    """

    metric: str
    score: Estimate
    weight: Column | None = None
    group: Column | None = None
    errors: PastErrors | None = None


@dataclass(frozen=True, kw_only=True)
class NumberSummary:
    """A column of numbers, or of dates as days since 1970.

    edges: the distinct deciles, from the least value to the greatest; empty if every value was missing.
    counts: the values below the first edge, at it, between it and the next, and so on to above the last.
    """

    kind: Literal["number", "date"]
    missing: int
    mean: float = 0.0
    sd: float = 0.0
    edges: tuple[float, ...] = ()
    counts: tuple[int, ...] = (0,)

    def __post_init__(self) -> None:
        if len(self.counts) != 2 * len(self.edges) + 1 or bool(self.edges) != (sum(self.counts) > 0):
            raise ValueError("the counts do not match the edges")

    @classmethod
    def of(cls, column: pl.Series, kind: Literal["number", "date"]) -> Self:
        values = _sorted_values(column)
        if not len(values):
            return cls(kind=kind, missing=len(column))
        edges = tuple(dict.fromkeys(values[np.arange(BINS + 1) * (len(values) - 1) // BINS].tolist()))
        # In units of the largest value, squares neither overflow nor vanish.
        unit = float(max(-values[0], values[-1])) or 1.0
        scaled = values / unit
        return cls(
            kind=kind,
            missing=len(column) - len(values),
            mean=float(scaled.mean()) * unit,
            sd=float(scaled.std()) * unit,
            edges=edges,
            counts=tuple(_cells(values, np.array(edges)).tolist()),
        )

    def fences(self, n_columns: int, worth: float) -> tuple[float, float]:
        """Bounds that clean values almost never cross. They stand further off, the less of a tail was seen.

        worth: how much of an independent row one row is.
        """
        if len(self.edges) < 2:
            return -np.inf, np.inf
        total, seen = sum(self.counts), np.cumsum(self.counts)
        middle = int(np.searchsorted(seen[1::2], total / 2))
        median, least, most = self.edges[middle], self.edges[0], self.edges[-1]
        reaches = []
        for extent, beyond in (
            (median - least, seen[2 * middle]),
            (most - median, total - seen[2 * middle + 1]),
        ):
            rows = max(2 * worth * float(beyond if extent else total), 1.0)
            reaches.append(
                (extent or most - least) * max(NEAREST_FENCE, (n_columns / FENCE_RISK / rows) ** 0.5)
            )
        return least - reaches[0], most + max(reaches[1], LATEST_DAYS if self.kind == "date" else 0.0)


@dataclass(frozen=True, kw_only=True)
class CategorySummary:
    """counts: of the commonest categories. others: the rows of all the rest.

    A text's categories are bands of its length, so that no cell is kept.
    """

    kind: Literal["category", "text"] = "category"
    missing: int
    counts: dict[str, int]
    others: int = 0

    @classmethod
    def of(cls, column: pl.Series, kind: Literal["category", "text"] = "category") -> Self:
        ranked = sorted(_level_counts(column, kind).items(), key=lambda pair: (-pair[1], pair[0]))
        others = sum(count for _, count in ranked[MOST_LEVELS:])
        return cls(kind=kind, missing=column.null_count(), counts=dict(ranked[:MOST_LEVELS]), others=others)


@dataclass(frozen=True, kw_only=True)
class Reference:
    """Summaries of the training columns. n_effective: as many independent rows would tell as much.

    worth_in_time: for rows in time order, column -> how much of an independent row one of its values is.
    worth_by_date: for other rows, the same in the order of each date column.
    time: the column that gave the rows their order in time. years: the other numbers that count time.
    """

    n_rows: int
    n_effective: float
    columns: dict[str, NumberSummary | CategorySummary]
    worth_in_time: dict[str, float] = field(default_factory=dict)
    worth_by_date: dict[str, dict[str, float]] = field(default_factory=dict)
    time: str | None = None
    years: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        frame: pl.DataFrame,
        kinds: Mapping[str, Kind],
        n_effective: float | None = None,
    ) -> Self:
        """From Float64, String and Datetime columns. With groups, give their number as `n_effective`."""
        columns = {
            name: CategorySummary.of(frame[name], kind)
            if kind in ("category", "text")
            else NumberSummary.of(frame[name], kind)
            for name, kind in kinds.items()
        }
        n_rows = max(frame.height, 1)
        return cls(n_rows=n_rows, n_effective=min(n_effective or n_rows, n_rows), columns=columns)

    def worth(self, column: str) -> float:
        """How much of an independent row one row is. New rows are taken to be as alike as these were."""
        return min(self.n_effective / self.n_rows, self.worth_in_time.get(column, 1.0))

    def is_time(self, column: str) -> bool:
        """Whether the column is expected to move on."""
        return column == self.time or column in self.years or self.columns[column].kind == "date"

    def later_dates(self, tally: "CellCounts") -> list[str]:
        """The date columns in which most new rows come after every training row."""
        dates = {name: tally.columns[name] for name in self.worth_by_date}
        return [
            name
            for name, column in dates.items()
            if isinstance(column, NumberTally) and 2 * column.counts[-1] > column.present
        ]

    def for_rows(self, tally: "CellCounts") -> Self:
        """Rows of later dates are one stretch of time, in which a seasonal column cannot look as it did."""
        worths = [self.worth_by_date[name] for name in self.later_dates(tally)]
        if not worths:
            return self
        return replace(self, worth_in_time={name: min(each[name] for each in worths) for name in worths[0]})

    def tally(self) -> "CellCounts":
        return CellCounts(self)


@dataclass
class NumberTally:
    """counts: in the summary's cells. far: beyond its fences. excess: the sum of the values less its mean."""

    summary: NumberSummary
    fences: tuple[float, float]
    counts: Ints
    far: int = 0
    excess: float = 0.0
    least: float = np.inf
    most: float = -np.inf

    @property
    def present(self) -> int:
        return int(self.counts.sum())

    def add(self, column: pl.Series) -> None:
        values = _sorted_values(column)
        if len(values):
            inside = values.searchsorted(self.fences[1], "right") - values.searchsorted(self.fences[0])
            self.counts = self.counts + _cells(values, np.array(self.summary.edges))
            self.far += len(values) - int(inside)
            with np.errstate(over="ignore", invalid="ignore"):
                self.excess += float((values - self.summary.mean).sum())
            self.least, self.most = min(self.least, float(values[0])), max(self.most, float(values[-1]))


@dataclass
class CategoryTally:
    """counts: of the summary's categories. new: of the commonest other ones."""

    summary: CategorySummary
    present: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    new: Counter[str] = field(default_factory=Counter)

    def add(self, column: pl.Series) -> None:
        self.present += column.count()
        for level, count in _level_counts(column, self.summary.kind).items():
            (self.counts if level in self.summary.counts else self.new)[level] += count
        if len(self.new) > MOST_NEW_LEVELS:
            self.new = Counter(dict(self.new.most_common(MOST_NEW_LEVELS)))


class CellCounts:
    """Counts of new rows, which can be added in batches."""

    def __init__(self, reference: Reference) -> None:
        self.n_rows = 0
        self.columns: dict[str, NumberTally | CategoryTally] = {}
        for name, summary in reference.columns.items():
            if isinstance(summary, CategorySummary):
                self.columns[name] = CategoryTally(summary)
            else:
                fences = summary.fences(len(reference.columns), reference.worth(name))
                if name == reference.time and summary.kind == "number":
                    fences = (fences[0], np.inf)
                elif name in reference.years:
                    fences = (fences[0], max(fences[1], LAST_YEAR))
                self.columns[name] = NumberTally(summary, fences, np.zeros(len(summary.counts), np.int64))

    def add(self, frame: pl.DataFrame) -> Self:
        if absent := sorted(self.columns.keys() - set(frame.columns)):
            raise user_error(
                "drift-lacks-columns",
                "The new rows lack {names:list}. Give every column that the model uses.",
                names=absent,
            )
        for name, column in self.columns.items():
            column.add(frame[name])
        self.n_rows += frame.height
        return self


def reference_for(
    frame: pl.DataFrame, kinds: Mapping[str, Kind], layout: Layout, inputs: Inputs, time: str | None = None
) -> Reference:
    """The summaries of some rows, with what their groups and their order in time make them worth."""

    def worths(times: Array) -> dict[str, float]:
        order = np.unique(times, return_inverse=True)[1]
        return {name: _worth(frame[name], order) for name in kinds}

    reference = Reference.of(frame, kinds, None if layout.groups is None else layout.n_units)
    years = (each.column for each in inputs.numbers if each.is_trend and not (each.part or each.is_time))
    reference = replace(reference, years=tuple(years))
    if layout.times is not None:
        return replace(reference, worth_in_time=worths(layout.times), time=time)
    dates = (frame[name] for name, kind in kinds.items() if kind == "date")
    by_date = {date.name: worths(date.rank("dense").fill_null(0).to_numpy()) for date in dates}
    return replace(reference, worth_by_date=by_date)


def _worth(column: pl.Series, order: Ints) -> float:
    """From the memory of the values' ranks, or of their gaps if that is longer."""
    ranks = column.rank().fill_null(strategy="mean").fill_null(0)
    return min(_detrended_worth(each.to_numpy().astype(float), order) for each in (ranks, column.is_null()))


def _detrended_worth(series: Array, order: Ints) -> float:
    """A steady trend is drift and not memory, so it is taken out first."""
    from foldwise.metrics.sample import effective_rows  # It loads SciPy, which predicting does without.

    line = np.column_stack([np.ones(len(order)), order - order.mean()])
    residuals = series - line @ np.linalg.lstsq(line, series)[0]
    if not residuals.std() > 1e-6 * series.std() > 0:
        return 1.0
    return effective_rows(residuals, order) / len(order)


def _sorted_values(column: pl.Series) -> Floats:
    if column.dtype.is_temporal():
        column = column.dt.epoch("us") / MICROSECONDS_A_DAY
    values = np.asarray(column.to_numpy(), float)
    return np.sort(values[np.isfinite(values)])


def _cells(ordered: Floats, edges: Floats) -> Ints:
    bounds = np.zeros(2 * len(edges) + 2, np.int64)
    bounds[1:-1:2], bounds[2:-1:2] = ordered.searchsorted(edges), ordered.searchsorted(edges, "right")
    bounds[-1] = len(ordered)
    return bounds[1:] - bounds[:-1]


def _level_counts(column: pl.Series, kind: Kind) -> dict[str, int]:
    if kind == "text":
        column = pl.Series(TEXT_BANDS).gather(np.digitize(column.drop_nulls().str.len_chars(), TEXT_LENGTHS))
    return dict(column.drop_nulls().alias("level").value_counts().iter_rows())
