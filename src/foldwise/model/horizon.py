"""Past the last time that a model has seen: how its errors grow, and which times come next."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats
from foldwise.core.errors import user_error
from foldwise.core.folds import SHORTEST_MONTH
from foldwise.data.variables import DAYS_A_YEAR, UNKNOWN, Inputs, Values
from foldwise.model.members import Predictor

MOST_AHEAD = 10_000


@dataclass(frozen=True)
class Horizon:
    """Times are in the units of the input number `variable`, which for a date are years.

    last: the latest time in training. step: the usual distance between times.
    tested: the furthest that a forward fold looked ahead.
    growth: what the errors' variance had gained by then, as a multiple of that at the start.
    """

    variable: int
    last: float
    step: float
    tested: float
    growth: float

    def __post_init__(self) -> None:
        if min(self.step, self.tested) <= 0 or min(self.variable, self.growth) < 0:
            raise ValueError("a horizon needs a variable, and distances above zero")

    def widening(self, values: Values) -> Floats:
        """(rows,) the factor on the size of each row's error."""
        return widening((values.numbers[:, self.variable] - self.last) / self.tested, self.growth)

    def next_times(self, inputs: Inputs, count: int) -> pl.Series:
        """The times after the last, without any weekday or hour that training never held."""
        variable, steps = inputs.numbers[self.variable], np.arange(1, count + 1)
        if variable.part is None:
            return pl.Series(variable.column, self.last + self.step * steps)
        days, parts = self.step * DAYS_A_YEAR, inputs.places[variable.column][1]
        last = datetime(1970, 1, 1) + timedelta(seconds=round((self.last - 1970) * DAYS_A_YEAR * 86_400))
        if days > SHORTEST_MONTH - 0.5 and abs(days / 30.44 - round(days / 30.44)) < 0.09 * days / 30.44:
            offsets = pl.Series([f"{each}mo" for each in steps * round(days / 30.44)])
            dates = pl.Series(variable.column, [last] * count).dt.offset_by(offsets)
            return dates.dt.month_end() if (last + timedelta(days=1)).day == 1 else dates
        # Office hours on weekdays are under a quarter of all hours, so plenty are tried.
        step = timedelta(seconds=max(round(days * 86_400), 1))
        tried = pl.Series(variable.column, [last + each * step for each in range(1, 8 * count + 200)])
        is_known = np.ones(len(tried), bool)
        for part in (inputs.categories[at] for at in parts if inputs.categories[at].part != "month"):
            is_known &= part.codes(tried.to_frame()) != UNKNOWN
        return (tried.filter(is_known) if is_known.sum() >= count else tried).head(count)


def widening(ahead: Floats, growth: float) -> Floats:
    """ahead: in multiples of the tested distance. Within it, the variance grows as that of a random walk.

    Further on nothing was tested, and it grows as if the slope were wrong, which is faster.
    """
    ahead = np.fmax(ahead, 0.0)
    return np.sqrt(1 + growth * ahead * np.maximum(ahead, 1.0))


def next_rows(predictor: Predictor, horizon: Horizon | None, count: int) -> pl.DataFrame:
    """The times that follow the last one in training, as a table for a model that needs nothing else."""
    if horizon is None:
        raise user_error("ahead-needs-time", "--ahead needs a forecast of a number. Fit one with --time.")
    time = predictor.inputs.numbers[horizon.variable].column
    if others := [column.name for column in predictor.needed if column.name != time]:
        raise user_error(
            "ahead-needs-columns",
            "--ahead makes only the times, and this model also needs {columns:list3}. "
            "Give a file of the rows to come, or fit again without those columns.",
            columns=others,
        )
    if not 0 < count <= MOST_AHEAD:
        raise user_error(
            "ahead-range",
            "--ahead is {count}. Give a count from 1 to {most:,}.",
            count=count,
            most=MOST_AHEAD,
        )
    times = horizon.next_times(predictor.inputs, count)
    is_daily = times.dtype.is_temporal() and (times == times.dt.truncate("1d")).all()
    return (times.dt.date() if is_daily else times).to_frame()
