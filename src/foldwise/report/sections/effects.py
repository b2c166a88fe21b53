"""What drives the predictions: each column's importance, its effect, and the effects of pairs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.columns import Kind
from foldwise.core.messages import Message
from foldwise.metrics.definitions import metric_label
from foldwise.objectives.links import from_logs
from foldwise.report import drivers
from foldwise.report.drawing import axes
from foldwise.report.drawing.axes import fitted
from foldwise.report.drawing.plot import (
    BLUE,
    COLOURS,
    DASHES,
    HEIGHT,
    INK,
    ORANGE,
    PALE,
    Axis,
    Mark,
    Plot,
    Rule,
    Series,
    Strip,
    band,
    bars,
    cells,
    dots,
    spans,
    tint,
)
from foldwise.report.drivers import Scale
from foldwise.report.explanation import Effect, Importance, PairEffect, Points
from foldwise.report.finding_words import error_name
from foldwise.report.layout import Exhibit, Section
from foldwise.report.results import Results
from foldwise.report.sections import terms
from foldwise.report.words import (
    brief,
    number,
    part_of,
    percent,
    sentences,
    series,
    shorten,
    shorten_all,
    told_apart,
)

MOST_SHARED = 4
MOST_RANKED, MOST_EFFECTS, MOST_PAIRS = 12, 7, 4
MOST_LEVELS, MOST_CLASSES = 24, 3
# The share of a chart's height that shows where the data lie.
STRIP = 0.12
# A pair is drawn if it moves the predictions by this share of what the strongest column does.
NOTABLE_PAIR = 0.1


def section(results: Results) -> Section:
    charts = list(exhibits(results))
    if not results.effects:
        charts += [each for each in terms.exhibits(results) if each.name == "coefficients"]
    not_causes = Message(
        "drivers-not-causes", "These are patterns in the data. They do not show what causes what."
    )
    return Section(
        "terms",
        Message("section-drivers", "What drives it"),
        [sentences(not_causes, *_shared_credit(results))],
        exhibits=charts,
        grids=[terms.inference_grid(results), terms.coefficient_grid(results)],
    )


def _shared_credit(results: Results) -> list[Message]:
    if not results.shared_credit:
        return []
    sets = "; ".join(series(shorten_all(columns, 30)) for columns in results.shared_credit[:MOST_SHARED])
    return [
        Message(
            "drivers-shared-credit",
            "Columns that are closely related share the credit, so each may matter more or less "
            "than it seems: {sets}.",
            sets=sets,
        )
    ]


def exhibits(results: Results) -> Iterator[Exhibit]:
    scale = drivers.scale_of(results)
    ranked = [each for each in results.importance if each.gain.value][:MOST_RANKED]
    if ranked and results.out_of_fold_loss > 0:
        yield Exhibit(
            "importance",
            part_of(
                Message("chart-importance", "The columns that matter most"),
                len(ranked),
                len(results.importance),
            ),
            Message(
                "chart-importance-reading",
                "A bar shows how much the {error} on held-out rows rises when the column is shuffled. "
                "The line is its 95% interval.",
                error=error_name(metric_label(results.importance_loss)),
            ),
            _importance(ranked, results.out_of_fold_loss),
        )
    for rank, effects in enumerate(islice(_by_variable(results), MOST_EFFECTS), 1):
        yield _effect_exhibit(f"effect-{rank}", effects, _colours(effects, results.classes), scale)
    strongest = max(map(drivers.spread, results.effects), default=0.0)
    notable = (pair for pair in results.pairs if drivers.spread(pair) > NOTABLE_PAIR * strongest)
    for rank, pair in enumerate(islice(notable, MOST_PAIRS), 1):
        first, second = (shorten(name, 30) for name in pair.names)
        title = Message("chart-pair", "{first} together with {second}", first=first, second=second)
        yield Exhibit(f"pair-{rank}", title, _pair_reading(pair, scale), _pair(pair))


def _by_variable(results: Results) -> Iterator[list[Effect]]:
    """The effects that share a chart: one variable's, for the classes that it moves most."""
    for column in drivers.leading_columns(results):
        effects = drivers.effects_of(results, column)
        for name in list(dict.fromkeys(each.name for each in effects))[:2]:
            yield [each for each in effects if each.name == name][:MOST_CLASSES]


def _colours(effects: Sequence[Effect], classes: Sequence[str]) -> Sequence[str]:
    """Where there are enough, each class keeps its colour from chart to chart."""
    if 2 < len(classes) <= len(COLOURS):
        return [COLOURS[classes.index(each.label)] for each in effects]
    return COLOURS


def _effect_axis(scale: Scale) -> Axis:
    labels = {
        "adds": Message("axis-effect-adds", "change in the prediction"),
        "multiplies": Message("axis-effect-multiplies", "factor on the prediction"),
        "odds": Message("axis-effect-odds", "factor on the odds"),
        "logit": Message("axis-effect-logit", "change in the class's logit"),
    }
    if _is_ratio(scale):
        return Axis(labels[scale], scale="log", form=lambda ratio: f"×{brief(ratio, 5)}")
    return Axis(labels[scale])


def _on_axis(effect: Floats, scale: Scale) -> Floats:
    return from_logs(effect) if _is_ratio(scale) else effect


def _effect_exhibit(name: str, effects: list[Effect], colours: Sequence[str], scale: Scale) -> Exhibit:
    first = effects[0]
    title = Message("chart-effect", "The effect of {column}", column=shorten(first.name, 60))
    if first.kind == "category":
        places = _shown_levels(first)
        texts = drivers.point_texts(first.values, quoted=False)
        names = [f"{texts[at]} ({percent(first.shares[at])})" for at in places]
        reading = sentences(
            Message(
                "chart-levels-reading",
                "A dot shows how the prediction differs from an average row's. "
                "Each value's share of the rows is in brackets.",
            ),
            None if first.low is None else Message("chart-levels-band", "The lines are 95% intervals."),
        )
        plot = _levels(effects, colours, places, names, scale)
        return Exhibit(name, part_of(title, len(places), len(first.values)), reading, plot)
    said = [
        Message(
            "chart-curve-reading",
            "The line shows how the prediction differs from an average row's. "
            "The grey strip shows where the rows lie.",
        ),
        None if first.low is None else Message("chart-curve-band", "The band is a 95% interval."),
    ]
    if first.values[-1] is None and len(effects) == 1:
        said.append(
            Message(
                "chart-curve-missing",
                "Where it is missing ({share} of the rows), the effect is {effect}.",
                share=percent(first.shares[-1]),
                effect=_effect_text(first.effect[-1], scale),
            )
        )
    return Exhibit(name, title, sentences(*said), _curve(effects, colours, scale))


def _shown_levels(effect: Effect) -> Ints:
    """The commonest. A date's parts keep the calendar's order, and other levels go by their effect."""
    places = np.sort(np.argsort(-effect.shares, kind="stable")[:MOST_LEVELS])
    return (
        places if effect.name != effect.column else places[np.argsort(-effect.effect[places], kind="stable")]
    )


def _effect_text(effect: float, scale: Scale) -> str:
    if _is_ratio(scale):
        return f"×{drivers.ratio_text(effect)}"
    return "+" * bool(effect > 0) + number(effect)


def _is_ratio(scale: Scale) -> bool:
    return scale in ("multiplies", "odds")


def _importance(ranked: Sequence[Importance], loss: float) -> Plot:
    rise, low, high = axes.ends([each.gain for each in ranked]) / loss
    marks = (
        bars(rise, [BLUE if end > 0 else PALE for end in low]),
        spans("x", np.arange(len(ranked)), low, high, INK),
    )
    # A wild, uncertain bar must not squeeze the sure ones into a single line.
    reach = 2 * high[low > 0].max(initial=0.0) or np.inf
    label = Message("axis-importance", "rise in the error")
    x = Axis(label, within=(-reach / 4, reach), form=lambda share: f"{brief(100 * share)}%")
    return axes.by_rows(x, [each.column for each in ranked], marks)


def _class_names(effects: Sequence[Effect]) -> list[str]:
    return axes.legend_names([each.label or "" for each in effects])


def _curve(effects: Sequence[Effect], colours: Sequence[str], scale: Scale) -> Plot:
    x = np.array([value for value in effects[0].values if value is not None], float)
    known, few = slice(len(x)), len(x) <= 12
    marks: list[Mark] = [*_strip(x, effects[0].shares[known]), Rule("y", float(_is_ratio(scale)))]
    for at, (each, name) in enumerate(zip(effects, _class_names(effects), strict=True)):
        if each.low is not None and each.high is not None:
            low, high = _on_axis(each.low[known], scale), _on_axis(each.high[known], scale)
            marks.append(band(x, low, high, colours[at]))
        y = _on_axis(each.effect[known], scale)
        marks.append(Series(x, y, colours[at], name, dash=DASHES[at], marker="o" if few else None))
    axis = Axis(fitted(effects[0].name, 250), least_step=float((x == np.round(x)).all()))
    if drivers.are_years(x):
        axis = replace(axis, form="{:g}".format)
    return Plot(axis, replace(_effect_axis(scale), margins=(1.7 * STRIP, 0.05)), marks, 0.85 * HEIGHT)


def _strip(x: Floats, shares: Floats) -> Iterator[Strip]:
    """A histogram along the foot of the chart. Its square root keeps thinly filled stretches visible."""
    if len(x) > 1:
        edges = np.concatenate([[1.5 * x[0] - x[1] / 2], (x[1:] + x[:-1]) / 2, [1.5 * x[-1] - x[-2] / 2]])
        density = np.sqrt(shares / np.diff(edges))
        # One value that many rows have would otherwise make a spike that flattens the rest.
        density = np.minimum(density, 4 * np.median(density[density > 0]))
        yield Strip(edges, STRIP * density / density.max(), PALE)


def _levels(
    effects: Sequence[Effect], colours: Sequence[str], places: Ints, names: Sequence[str], scale: Scale
) -> Plot:
    marks: list[Mark] = [Rule("x", float(_is_ratio(scale)))]
    for at, (each, name) in enumerate(zip(effects, _class_names(effects), strict=True)):
        rows = np.arange(len(names)) + 0.2 * (at - (len(effects) - 1) / 2)
        if each.low is not None and each.high is not None:
            low, high = _on_axis(each.low[places], scale), _on_axis(each.high[places], scale)
            marks.append(spans("x", rows, low, high, colours[at]))
        marks.append(dots(_on_axis(each.effect[places], scale), rows, colours[at], name, "osD^"[at]))
    return axes.by_rows(_effect_axis(scale), names, marks, 165)


def _pair_reading(pair: PairEffect, scale: Scale) -> str:
    seen = pair.effect[pair.shares > 0]
    reading = Message(
        "chart-pair-reading",
        "What the two add beyond their own effects. Blue raises the prediction, up to {highest}, and orange "
        "lowers it, down to {lowest}. Grey cells hold no rows.",
        highest=_effect_text(seen.max(), scale),
        lowest=_effect_text(seen.min(), scale),
    )
    of_class = pair.label and Message(
        "chart-pair-class", "It is drawn for the class {label!r}.", label=shorten(pair.label)
    )
    return sentences(reading, of_class)


def _pair(pair: PairEffect) -> Plot:
    sides = list(zip(pair.names, pair.kinds, (pair.first, pair.second), strict=True))
    effect = np.where(pair.shares > 0, pair.effect, np.nan)
    # Names of levels are easier to read beside the rows than under the columns.
    if pair.kinds[1] == "category" != pair.kinds[0]:
        sides, effect = sides[::-1], effect.T
    strengths = effect / (np.nanmax(np.abs(effect)) or 1.0)
    colours = [
        [PALE if np.isnan(each) else tint(BLUE if each > 0 else ORANGE, abs(each)) for each in row]
        for row in strengths
    ]
    y, x = (_pair_axis(*side) for side in sides)
    return Plot(replace(x, upright=sides[1][1] == "category"), y, [cells(colours)])


def _pair_axis(name: str, kind: Kind, points: Points) -> Axis:
    texts = told_apart(drivers.point_texts(points, quoted=False), lambda text: fitted(text, 90))
    step = -(-len(texts) // (14 if kind == "category" else 5))
    return axes.named_axis(texts, fitted(name, 170), step=step)
