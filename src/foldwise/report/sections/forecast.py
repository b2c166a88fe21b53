"""A series' history, the forecasts that were tested, and the range ahead."""

import numpy as np

from foldwise.core.messages import Message
from foldwise.report.drawing import axes
from foldwise.report.drawing.plot import BLUE, GREY, ORANGE, Axis, Mark, Plot, Series, band
from foldwise.report.layout import Exhibit, Section
from foldwise.report.results import Results
from foldwise.report.words import sentences, shorten


def section(results: Results) -> Section:
    return Section("forecast", Message("section-forecast", "The forecast"), exhibits=exhibits(results))


def exhibits(results: Results) -> tuple[Exhibit, ...]:
    if (forecast := results.forecast) is None:
        return ()
    (times, observed), (later, predicted) = forecast.history, forecast.tested
    marks: list[Mark] = [
        Series(times, observed, GREY, Message("legend-history", "what happened"), width=1.0),
        Series(later, predicted, ORANGE, Message("legend-tested", "tested forecasts"), width=1.2),
    ]
    said = [
        Message(
            "chart-forecast-reading",
            "Each tested forecast was made from earlier rows alone. Rows close in time are averaged.",
        )
    ]
    if forecast.ahead is not None:
        future, mean, low, high = forecast.ahead
        marks += [band(future, low, high), Series(future, mean, BLUE, Message("legend-ahead", "ahead"))]
        said.append(
            Message(
                "chart-forecast-ahead",
                "The band is the 90% range. For the figures, use predict with --ahead {count}.",
                count=len(future),
            )
        )
        times = np.append(times, future)
    label = shorten(forecast.column)
    x = axes.date_axis(label, times) if forecast.is_date else Axis(label, form="{:g}".format)
    title = Message("chart-forecast", "{target} over time", target=shorten(results.target))
    return (Exhibit("forecast", title, sentences(*said), Plot(x, Axis(shorten(results.target)), marks)),)
