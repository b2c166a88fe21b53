"""One column's effect in the target's own units: an average row's prediction as the column changes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.columns import Kind
from foldwise.core.messages import Message
from foldwise.model.members import Linear, Predictor
from foldwise.report import drivers
from foldwise.report.drawing import axes
from foldwise.report.drawing.plot import (
    BLUE,
    COLOURS,
    DASHES,
    GREY,
    HEIGHT,
    PALE,
    Axis,
    Mark,
    Plot,
    Rule,
    Series,
    Strip,
    band,
    dots,
    spans,
)
from foldwise.report.explanation import Effect, Points
from foldwise.report.layout import Exhibit, Grid
from foldwise.report.naming import prediction_text
from foldwise.report.results import Results
from foldwise.report.words import brief, part_of, percent, sentences, series, shorten, shorten_all

MOST_LEVELS, MOST_CLASSES, MOST_LISTED = 24, 3, 30
# The share of a chart's height that shows where the data lie.
STRIP = 0.12
# A chart leaves off a tail that holds about 1% of the rows, if it would widen the rest by this share.
THIN_TAIL, WIDE_TAIL = 0.011, 0.4


@dataclass(frozen=True)
class Profile:
    """What the model predicts for an average row as one variable changes: a number, or a class's chance.

    predicted, low, high: at each of `effect.values`. average: with the variable at its average too.
    """

    effect: Effect
    average: float
    predicted: Floats
    low: Floats | None
    high: Floats | None


def by_variable(results: Results) -> Iterator[list[Effect]]:
    """The effects that share a chart: one variable's, for the classes that it moves most."""
    for column in drivers.leading_columns(results):
        effects = drivers.effects_of(results, column)
        for name in list(dict.fromkeys(each.name for each in effects))[:2]:
            yield [each for each in effects if each.name == name][:MOST_CLASSES]


def exhibit(
    name: str, results: Results, predictor: Predictor, effects: Sequence[Effect], column: str, label: str
) -> Exhibit:
    """column, label: the variable's name, as it fits in the title and on the axis."""
    first, profiles = effects[0], [_profile(results, predictor, each) for each in effects]
    title = Message("chart-effect", "The effect of {column}", column=column)
    if first.kind != "category":
        return Exhibit(name, title, _curve_reading(results, profiles), _curve(results, profiles, label))
    of_some = part_of(title, len(_shown_levels(first)), len(first.values))
    return Exhibit(name, of_some, _levels_reading(profiles[0]), _levels(results, profiles))


def average_row(results: Results, predictor: Predictor) -> str:
    how = Message(
        "drivers-average-row",
        "The chart of a column starts from an average row, in which every column has its average effect, "
        "and changes that column alone.",
    )
    average = [prediction_text(results, each) for each in _predicted(predictor, np.zeros((1, 1)))[0]]
    if len(results.classes) > 2:
        chances = series(map("{} ({})".format, average, shorten_all(results.classes)), len(COLOURS))
        return sentences(
            how, Message("drivers-average-chances", "That row's chances are {chances}.", chances=chances)
        )
    stated = Message(
        "drivers-average-value",
        "For that row, the {quantity} is {value}.",
        quantity=_quantity(results),
        value=average[-1],
    )
    not_mean = Message("drivers-average-not-mean", "That need not be the mean of all the predictions.")
    return sentences(how, stated, None if drivers.scale_of(results) == "adds" else not_mean)


def reach_grid(results: Results, predictor: Predictor) -> Grid:
    """The columns that have no chart are here too."""
    variables, rows = list(by_variable(results)), []
    for effect, *_ in variables[:MOST_LISTED]:
        predicted = _profile(results, predictor, effect).predicted
        places = _shown_points(effect) if effect.kind != "category" else _shown_levels(effect)
        texts, ends = point_texts(effect.kind, effect.values), []
        for at in places[[predicted[places].argmin(), predicted[places].argmax()]]:
            value = prediction_text(results, predicted[at])
            ends.append(Message("reach-at", "{value} at {point}", value=value, point=texts[at]))
        rows.append((effect.name, *filter(None, [effect.label]), *ends))
    header = (
        Message("header-column", "Column"),
        *[Message("header-class", "Class")] * (len(results.classes) > 2),
        Message("header-lowest", "Lowest"),
        Message("header-highest", "Highest"),
    )
    title = part_of(
        Message("grid-reach", "How far each column moves the prediction"), len(rows), len(variables)
    )
    note = Message(
        "grid-reach-note",
        "The {quantity} for an average row, over the values that a chart would show.",
        quantity=_quantity(results),
    )
    return Grid(title, header, rows, note, n_text=len(header), folded=True)


def _predicted(predictor: Predictor, effects: Floats) -> Floats:
    """(points, 1 or classes) for an average row, with these (points, outputs) effects added to its score."""
    average = np.mean([each.intercept for each in predictor.members if isinstance(each, Linear)], axis=0)
    outcome, scores = predictor.outcome, (average + effects).clip(*predictor.outcome.limits)
    return outcome.measured(scores) if outcome.grid else outcome.means(scores)


def _profile(results: Results, predictor: Predictor, effect: Effect) -> Profile:
    # One class's chance depends on the effects for all of them.
    of_classes = [
        each for each in results.effects if (each.column, each.part) == (effect.column, effect.part)
    ]
    output = [each.label for each in of_classes].index(effect.label)
    shown = 1 if results.task == "binary" else output

    def with_own(own: Floats) -> Floats:
        effects = np.column_stack([each.effect for each in of_classes])
        effects[:, output] = own
        return _predicted(predictor, effects)[:, shown]

    # The interval of one class's effect is no interval for its chance, which the other classes move too.
    low, high = (
        None if end is None or len(of_classes) > 1 else with_own(end) for end in (effect.low, effect.high)
    )
    average = float(_predicted(predictor, np.zeros((1, 1)))[0, shown])
    return Profile(effect, average, with_own(effect.effect), low, high)


def _quantity(results: Results) -> Message:
    """What a profile measures."""
    if results.positive is not None:
        return Message("quantity-chance", "chance of {label!r}", label=shorten_all(results.classes)[1])
    if results.classes:
        return Message("quantity-class-chance", "chance of the class")
    if risks := results.test.risks:
        return Message("quantity-risk", "risk by {horizon}", horizon=brief(risks.horizon, 7))
    if results.exposure is not None:
        target, exposure = shorten_all([results.target, results.exposure])
        return Message("quantity-rate", "{target} per unit of {exposure}", target=target, exposure=exposure)
    return Message("quantity-predicted", "predicted {target}", target=shorten(results.target))


def _shown_points(effect: Effect) -> Ints:
    """The places of a curve's numbers, without a thin tail that would squeeze the rest."""
    x = np.array([value for value in effect.values if value is not None], float)
    shares = effect.shares[: len(x)] / effect.shares[: len(x)].sum()
    first = int((np.cumsum(shares) <= THIN_TAIL).sum())
    last = len(x) - 1 - int((np.cumsum(shares[::-1]) <= THIN_TAIL).sum())
    if first >= last:
        return np.arange(len(x))
    wide = WIDE_TAIL * (x[last] - x[first])
    return np.arange(first if x[first] - x[0] > wide else 0, last + 1 if x[-1] - x[last] > wide else len(x))


def _shown_levels(effect: Effect) -> Ints:
    """The commonest. A date's parts keep the calendar's order, and other levels go by their effect."""
    places = np.sort(np.argsort(-effect.shares, kind="stable")[:MOST_LEVELS])
    return (
        places if effect.name != effect.column else places[np.argsort(-effect.effect[places], kind="stable")]
    )


def point_texts(kind: Kind, points: Points) -> list[str]:
    texts = drivers.point_texts(points, quoted=False)
    if kind == "date":
        years = [point for point in points if isinstance(point, float)]
        texts[: len(years)] = np.datetime_as_string(axes.as_dates(years), "D").tolist()
    return texts


def _curve_reading(results: Results, profiles: Sequence[Profile]) -> str:
    effect, predicted = profiles[0].effect, profiles[0].predicted
    said = [
        Message(
            "chart-curve-reading",
            "The line is the prediction for an average row with that value. "
            "The grey strip shows where the rows lie.",
        ),
        None
        if profiles[0].low is None
        else Message("chart-curve-band", "The band is a 95% interval of the effect."),
    ]
    shown, texts = _shown_points(effect), point_texts(effect.kind, effect.values)
    last = len(texts) - 1 - (effect.values[-1] is None)
    for edge, end in ((shown[0], 0), (shown[-1], last)):
        if edge != end:
            tail = Message(
                "chart-curve-tail",
                "About 1% of the rows or fewer lie beyond {edge}, and are left off.",
                edge=texts[edge],
            )
            there = Message(
                "chart-curve-end",
                "At {end}, the prediction is {value}.",
                end=texts[end],
                value=prediction_text(results, predicted[end]),
            )
            said += [tail, there if len(profiles) == 1 else None]
    if effect.values[-1] is None and len(profiles) == 1:
        said.append(
            Message(
                "chart-curve-missing",
                "Where it is missing ({share} of the rows), the prediction is {value}.",
                share=percent(effect.shares[-1]),
                value=prediction_text(results, predicted[-1]),
            )
        )
    return sentences(*said)


def _curve(results: Results, profiles: Sequence[Profile], label: str) -> Plot:
    effect = profiles[0].effect
    shown = _shown_points(effect)
    x = np.array(effect.values, float)[shown]
    marks: list[Mark] = [*_strip(x, effect.shares[shown]), *_average_rule(results, profiles, "y")]
    marker = "o" if len(effect.values) <= 12 else None
    for each, (colour, name), dash in zip(profiles, _styles(results, profiles), DASHES, strict=False):
        if each.low is not None and each.high is not None:
            marks.append(band(x, each.low[shown], each.high[shown], colour))
        marks.append(Series(x, each.predicted[shown], colour, name, dash=dash, marker=marker))
    axis = Axis(label, least_step=float((x == np.round(x)).all()))
    if effect.kind == "date":
        axis = axes.date_axis(label, x)
    elif drivers.are_years(x):
        axis = replace(axis, form="{:g}".format)
    return Plot(
        axis, replace(_prediction_axis(results, profiles), margins=(1.7 * STRIP, 0.05)), marks, 0.85 * HEIGHT
    )


def _strip(x: Floats, shares: Floats) -> Iterator[Strip]:
    """A histogram along the foot of the chart. Its square root keeps thinly filled stretches visible."""
    if len(x) > 1:
        edges = np.concatenate([[1.5 * x[0] - x[1] / 2], (x[1:] + x[:-1]) / 2, [1.5 * x[-1] - x[-2] / 2]])
        density = np.sqrt(shares / np.diff(edges))
        # One value that many rows have would otherwise make a spike that flattens the rest.
        density = np.minimum(density, 4 * np.median(density[density > 0]))
        yield Strip(edges, STRIP * density / density.max(), PALE)


def _levels_reading(profile: Profile) -> str:
    reading = Message(
        "chart-levels-reading",
        "A dot is the prediction for an average row with that value. "
        "Each value's share of the rows is in brackets.",
    )
    return sentences(
        reading,
        None
        if profile.low is None
        else Message("chart-levels-band", "The lines are 95% intervals of the effect."),
    )


def _levels(results: Results, profiles: Sequence[Profile]) -> Plot:
    effect = profiles[0].effect
    shown = _shown_levels(effect)
    marks: list[Mark] = [*_average_rule(results, profiles, "x")]
    for at, (each, (colour, name)) in enumerate(zip(profiles, _styles(results, profiles), strict=True)):
        rows = np.arange(len(shown)) + 0.2 * (at - (len(profiles) - 1) / 2)
        if each.low is not None and each.high is not None:
            marks.append(spans("x", rows, each.low[shown], each.high[shown], colour))
        marks.append(dots(each.predicted[shown], rows, colour, name, "osD^"[at]))
    texts = point_texts(effect.kind, effect.values)
    names, shares = [texts[at] for at in shown], list(map(percent, effect.shares[shown]))
    return axes.by_rows(_prediction_axis(results, profiles), names, marks, 145, shares)


def _styles(results: Results, profiles: Sequence[Profile]) -> list[tuple[str, str]]:
    """Each profile's colour and legend entry. A class keeps its colour, where there are enough."""
    if len(results.classes) <= 2:
        return [(BLUE, "")]
    names = axes.legend_names(results.classes)
    places = [results.classes.index(each.effect.label) for each in profiles]
    keeps_colour = len(results.classes) <= len(COLOURS)
    return [(COLOURS[place if keeps_colour else at], names[place]) for at, place in enumerate(places)]


def _prediction_axis(results: Results, profiles: Sequence[Profile]) -> Axis:
    label = axes.fitted(_quantity(results), 190)
    least = 0.0 if min(each.predicted.min() for each in profiles) >= 0 else -np.inf
    if results.classes or results.test.risks:
        return Axis(label, form=lambda chance: f"{brief(100 * chance, 7)}%", least_tick=least)
    return Axis(label, least_tick=least)


def _average_rule(results: Results, profiles: Sequence[Profile], axis: Literal["x", "y"]) -> list[Rule]:
    if len(results.classes) > 2:
        return []
    average = profiles[0].average
    label = Message("legend-average-row", "an average row: {value}", value=prediction_text(results, average))
    return [Rule(axis, average, GREY, label, "dashed")]
