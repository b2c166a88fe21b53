"""A series' history, the forecasts that were tested, and the range ahead."""

from collections.abc import Iterator, Sequence

import numpy as np

from foldwise.core.messages import Message
from foldwise.report.drawing import axes
from foldwise.report.drawing.plot import BLUE, GREY, ORANGE, Axis, Mark, Plot, Series, band
from foldwise.report.layout import Exhibit, Section
from foldwise.report.results import Results
from foldwise.report.words import shorten

# Beside the range ahead stands a history that is so many times as long.
RECENT = 2


def section(results: Results) -> Section:
    return Section("forecast", Message("section-forecast", "The forecast"), exhibits=list(exhibits(results)))


def exhibits(results: Results) -> Iterator[Exhibit]:
    if (forecast := results.forecast) is None:
        return
    target, happened = shorten(results.target), Message("legend-history", "what happened")

    def plot(*lines: Series, behind: Sequence[Mark] = ()) -> Plot:
        label, times = shorten(forecast.column), np.concatenate([each.x for each in lines])
        x = axes.date_axis(label, times) if forecast.is_date else Axis(label, form="{:g}".format)
        return Plot(x, Axis(target), [*behind, *lines])

    (times, observed), (later, predicted) = forecast.history, forecast.tested
    tested = Series(later, predicted, ORANGE, Message("legend-tested", "tested forecasts"), width=1.2)
    yield Exhibit(
        "forecast",
        Message("chart-forecast", "{target} over time", target=target),
        Message(
            "chart-forecast-reading",
            "Each tested forecast was made from earlier rows alone. Rows close in time are averaged.",
        ),
        plot(Series(times, observed, GREY, happened, width=1.0), tested),
    )
    if forecast.ahead is None:
        return
    future, mean, low, high = forecast.ahead
    is_recent = times >= times[-1] - RECENT * (future[-1] - times[-1])
    recent = Series(times[is_recent], observed[is_recent], GREY, happened, width=1.0)
    ahead = Series(future, mean, BLUE, Message("legend-ahead", "ahead"), width=1.2)
    yield Exhibit(
        "forecast-ahead",
        Message("chart-ahead", "What comes next"),
        Message(
            "chart-forecast-ahead",
            "The band is the 90% range. For the figures, use predict with --ahead {count}.",
            count=len(future),
        ),
        plot(recent, ahead, behind=[band(future, low, high)]),
    )
