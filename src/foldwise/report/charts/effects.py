"""What drives the predictions: each column's importance, its effect, and the effects of pairs."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import FuncFormatter, MaxNLocator

from foldwise.assess.explanation import Effect, Importance, PairEffect
from foldwise.assess.findings.wording import error_name
from foldwise.assess.results import Results
from foldwise.core.arrays import Floats, Ints
from foldwise.core.messages import Message
from foldwise.metrics.definitions import metric_label
from foldwise.objectives.links import from_logs
from foldwise.report import drivers, marks
from foldwise.report.canvas import BLUE, COLOURS, DASHES, GREY, HEIGHT, INK, ORANGE, PALE, WASH, fitted
from foldwise.report.drivers import Scale
from foldwise.report.layout import Exhibit
from foldwise.report.words import brief, number, part_of, percent, sentences, shorten, told_apart

MOST_RANKED, MOST_EFFECTS, MOST_PAIRS = 12, 5, 2
MOST_LEVELS, MOST_CLASSES = 24, 4
# The share of a chart's height that shows where the data lie.
STRIP = 0.12
_DIVERGING = LinearSegmentedColormap.from_list("diverging", [ORANGE, "white", BLUE])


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
            partial(_importance, ranked, results.out_of_fold_loss),
            marks.rows_height([each.column for each in ranked]),
        )
    for rank, effects in enumerate(islice(_by_variable(results), MOST_EFFECTS), 1):
        yield _effect_exhibit(f"effect-{rank}", effects, scale, _axis_label(results))
    for rank, pair in enumerate(results.pairs[:MOST_PAIRS], 1):
        first, second = (shorten(name, 30) for name in pair.names)
        title = Message("chart-pair", "{first} together with {second}", first=first, second=second)
        yield Exhibit(f"pair-{rank}", title, _pair_reading(pair, scale), partial(_pair, pair))


def _by_variable(results: Results) -> Iterator[list[Effect]]:
    """The effects that share a chart: one variable's, for the classes that it moves most."""
    for column in drivers.important_columns(results):
        effects = drivers.effects_of(results, column)
        for name in list(dict.fromkeys(each.name for each in effects))[:2]:
            yield [each for each in effects if each.name == name][:MOST_CLASSES]


def _axis_label(results: Results) -> Message:
    target, positive = fitted(results.target, 90), fitted(results.positive or "", 70)
    labels = {
        "adds": Message("axis-effect-adds", "change in {target}", target=target),
        "multiplies": Message("axis-effect-multiplies", "factor on {target}", target=target),
        "odds": Message("axis-effect-odds", "factor on the odds of {label}", label=positive),
        "logit": Message("axis-effect-logit", "change in the class's logit"),
    }
    return labels[drivers.scale_of(results)]


def _effect_exhibit(name: str, effects: list[Effect], scale: Scale, label: str) -> Exhibit:
    first = effects[0]
    title = Message("chart-effect", "The effect of {column}", column=shorten(first.name, 60))
    if first.kind == "category":
        places = _shown_levels(first)
        texts = drivers.point_texts(first.values, quoted=False)
        names = [f"{texts[at]} ({percent(first.shares[at])})" for at in places]
        reading = sentences(
            Message(
                "chart-levels-reading",
                "Each value is compared with an average row. Its share of the rows is in brackets.",
            ),
            None if first.low is None else Message("chart-levels-band", "The lines are 95% intervals."),
        )
        draw = partial(_levels, effects, places, names, scale, label)
        return Exhibit(
            name, part_of(title, len(places), len(first.values)), reading, draw, marks.rows_height(names)
        )
    said = [
        Message(
            "chart-curve-reading",
            "The line is compared with an average row. The grey strip shows where the rows lie.",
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
    return Exhibit(name, title, sentences(*said), partial(_curve, effects, scale, label), 0.85 * HEIGHT)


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


def _importance(ranked: Sequence[Importance], loss: float, axes: Axes) -> None:
    rows = marks.row_axis(axes, [each.column for each in ranked])
    rise, low, high = marks.ends([each.gain for each in ranked]) / loss
    axes.barh(rows, rise, 0.65, color=[BLUE if end > 0 else PALE for end in low])
    axes.hlines(rows, low, high, color=INK, linewidth=1)
    axes.set_xlabel(Message("axis-importance", "rise in the error"))
    marks.percent_axis(axes.xaxis)


def _class_names(effects: Sequence[Effect]) -> list[str]:
    return marks.legend_names([each.label or "" for each in effects])


def _curve(effects: Sequence[Effect], scale: Scale, label: str, axes: Axes) -> None:
    x = np.array([value for value in effects[0].values if value is not None], float)
    for at, (each, name) in enumerate(zip(effects, _class_names(effects), strict=True)):
        if each.low is not None and each.high is not None:
            axes.fill_between(
                x, each.low[: len(x)], each.high[: len(x)], color=COLOURS[at], alpha=0.15, linewidth=0
            )
        marker = "o" if len(x) <= 12 else ""
        axes.plot(
            x, each.effect[: len(x)], color=COLOURS[at], linestyle=DASHES[at], marker=marker, label=name
        )
    axes.axhline(0, color=GREY, linewidth=0.8)
    low, high = axes.get_ylim()
    if _is_ratio(scale):
        _ratio_ticks(axes.yaxis, low, high)
    axes.set_ylim(low - (high - low) * STRIP / (1 - STRIP), high)
    _strip(axes, x, effects[0].shares[: len(x)])
    if drivers.are_years(x):
        axes.xaxis.set_major_formatter(FuncFormatter(lambda year, _: f"{year:g}"))
    if len(x) <= 12 and (x == np.round(x)).all():
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
    axes.set(xlabel=fitted(effects[0].name, 250), ylabel=label)


def _strip(axes: Axes, x: Floats, shares: Floats) -> None:
    """A histogram along the foot of the chart. Its square root keeps thinly filled stretches visible."""
    if len(x) < 2:
        return
    edges = np.concatenate([x[:1], (x[1:] + x[:-1]) / 2, x[-1:]])
    # Narrow cells would otherwise make a spike that flattens the rest.
    density = np.sqrt(shares / np.maximum(np.diff(edges), np.ptp(x) / 40))
    heights = STRIP * density / density.max()
    axes.fill_between(
        edges,
        np.append(heights, 0),
        step="post",
        color=PALE,
        linewidth=0,
        transform=axes.get_xaxis_transform(),
    )


def _levels(
    effects: Sequence[Effect], places: Ints, names: Sequence[str], scale: Scale, label: str, axes: Axes
) -> None:
    rows = marks.row_axis(axes, names, 150)
    for at, (each, name) in enumerate(zip(effects, _class_names(effects), strict=True)):
        y = rows + 0.2 * (at - (len(effects) - 1) / 2)
        if each.low is not None and each.high is not None:
            axes.hlines(y, each.low[places], each.high[places], color=COLOURS[at], linewidth=1.2)
        axes.plot(each.effect[places], y, "osD^"[at], color=COLOURS[at], label=name)
    axes.axvline(0, color=GREY, linewidth=0.8)
    if _is_ratio(scale):
        _ratio_ticks(axes.xaxis, *axes.get_xlim())
    axes.set_xlabel(label)


def _ratio_ticks(axis: Axis, low: float, high: float) -> None:
    """Round ratios, on an axis that holds their logarithms."""
    if high - low < 1.4:
        ratios = np.array(MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(*from_logs(np.array([low, high]))))
    elif high - low < 3.6:
        ratios = np.outer(10.0 ** np.arange(-2, 3), [1, 2, 5]).ravel()
    else:
        ratios = 10.0 ** np.clip(np.arange(-4, 5) * np.ceil((high - low) / 10), -300, 300)
    shown = [ratio for ratio in ratios if ratio > 0 and low <= np.log(ratio) <= high]
    axis.set_ticks(np.log(shown), [f"×{brief(ratio, 5)}" for ratio in shown])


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


def _pair(pair: PairEffect, axes: Axes) -> None:
    sides = list(zip(pair.names, pair.kinds, (pair.first, pair.second), strict=True))
    effect = np.ma.masked_where(pair.shares == 0, pair.effect)
    # Names of levels are easier to read beside the rows than under the columns.
    if pair.kinds[1] == "category" != pair.kinds[0]:
        sides, effect = sides[::-1], effect.T
    reach = float(np.abs(effect).max()) or 1.0
    edges = [np.arange(size + 1) - 0.5 for size in effect.shape]
    axes.pcolormesh(edges[1], edges[0], effect, cmap=_DIVERGING, vmin=-reach, vmax=reach)
    for axis, (name, kind, points) in zip((axes.yaxis, axes.xaxis), sides, strict=True):
        texts = told_apart(drivers.point_texts(points, quoted=False), lambda text: fitted(text, 90))
        step = -(-len(texts) // (14 if kind == "category" else 5))
        axis.set_ticks(range(0, len(texts), step), texts[::step])
        axis.set_label_text(fitted(name, 170))
    if sides[1][1] == "category":
        axes.tick_params("x", labelrotation=90)
    axes.set_facecolor(WASH)
    axes.grid(False)
