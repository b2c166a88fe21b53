"""A chart's axes: their ends and ticks, the names along them, and those that several charts share."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from rich.cells import cell_len

from foldwise.core.arrays import Array, Floats
from foldwise.core.estimate import Estimate
from foldwise.core.messages import Message
from foldwise.data.variables import DAYS_A_YEAR
from foldwise.report.drawing.plot import (
    BLUE,
    FONT_SIZE,
    GREY,
    INK,
    ORANGE,
    WASH,
    Area,
    Axis,
    Mark,
    Plot,
    Rule,
    Series,
    Shape,
    Strip,
    Text,
)
from foldwise.report.words import brief, cut_apart, shorten

MOST_STEPS, FEWEST_TICKS = 6, 3
# Each scale's map onto a straight ruler, and the way back.
TRANSFORMS = {"linear": (np.positive, np.positive), "log": (np.log, np.exp), "log1p": (np.log1p, np.expm1)}
# The largest value on each ruler whose span and ticks are still finite.
_FARTHEST = {"linear": 1e300, "log": 600.0, "log1p": 600.0}
# The reader's font is not known, so these shares of the font's size are those of a wide one.
_WIDTHS = {
    **dict.fromkeys("abcdeghknopqsuvxyz0123456789_$?", 0.62),
    **dict.fromkeys(" ijlI.,:;'|!", 0.32),
    **dict.fromkeys("frt()[]-/²³°", 0.42),
    **dict.fromkeys("ABCDEFGHJKLNOPQRSTUVXYZ", 0.74),
}
ROW_HEIGHT, TWO_LINE_ROW_HEIGHT = 17, 25
# A row's name gets two lines where any name has more cells than this.
LONG_NAME = 28
# Beyond this ratio between the largest and the smallest value, an axis is logarithmic.
WIDE_RANGE = 30
_SECONDS_A_YEAR = 86_400 * DAYS_A_YEAR


@dataclass(frozen=True)
class Scale:
    """An axis whose ends and ticks are known."""

    axis: Axis
    limits: tuple[float, float]
    ticks: Mapping[float, str]

    def share(self, values: ArrayLike) -> Floats:
        """0 at the start of the axis and 1 at its end. NaN where a value has no place on it."""
        start, end = _on_ruler(self.axis, self.limits)
        with np.errstate(over="ignore"):
            return np.asarray((_on_ruler(self.axis, values) - start) / (end - start))

    def value(self, shares: ArrayLike) -> Floats:
        start, end = _on_ruler(self.axis, self.limits)
        return np.asarray(TRANSFORMS[self.axis.scale][1](start + np.asarray(shares) * (end - start)))


@dataclass(frozen=True)
class Scene:
    x: Scale
    y: Scale
    shapes: Sequence[Shape]


def scene(plot: Plot) -> Scene:
    x, y = _scale(plot.x, _values(plot, "x")), _scale(plot.y, _values(plot, "y"))
    shapes = [_shape(mark, x, y) for mark in plot.marks]
    left, right = plot.corners
    top = float(y.value(1 - 8 / plot.height))
    if left:
        shapes.append(Text(float(x.value(0.02)), top, left, GREY, align="left"))
    if right:
        shapes.append(Text(float(x.value(0.98)), top, right, GREY, align="right"))
    return Scene(x, y, shapes)


def _shape(mark: Mark, x: Scale, y: Scale) -> Shape:
    if isinstance(mark, Rule):
        xs, ys = ([mark.at] * 2, y.limits) if mark.axis == "x" else (x.limits, [mark.at] * 2)
        return Series(xs, ys, mark.colour, mark.label, dash=mark.dash, width=1.0)
    if isinstance(mark, Strip):
        heights = np.pad(np.repeat(mark.heights, 2), 1)
        return Area(np.repeat(mark.edges, 2), y.value(heights), mark.colour, opacity=1.0)
    return mark


def _values(plot: Plot, axis: str) -> Iterator[float]:
    for mark in plot.marks:
        if isinstance(mark, Rule):
            yield from [mark.at] * (mark.axis == axis)
        elif not isinstance(mark, Strip):
            yield from np.ravel(getattr(mark, axis)).tolist()


def _on_ruler(axis: Axis, values: ArrayLike) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        places = TRANSFORMS[axis.scale][0](np.asarray(values, float))
    return np.where(np.isfinite(places), places, np.nan)


def _scale(axis: Axis, values: Iterator[float]) -> Scale:
    limits = axis.limits or _limits(axis, np.fromiter(values, float))
    if axis.ticks is not None:
        return Scale(axis, limits, axis.ticks)
    low, high = sorted(limits)
    low = max(low, axis.least_tick)
    ticks = _even_ticks(low, high, axis.least_step) if axis.scale == "linear" else _log_ticks(axis, low, high)
    return Scale(axis, limits, {at: axis.form(at) for at in ticks})


def _limits(axis: Axis, values: Floats) -> tuple[float, float]:
    places, farthest = _on_ruler(axis, np.clip(values, *axis.within)), _FARTHEST[axis.scale]
    places = np.clip(places[np.isfinite(places)], -farthest, farthest)
    low, high = (places.min(), places.max()) if len(places) else (0.0, 0.0)
    if high - low <= 1e-9 * abs(high):
        reach = abs(high) / 20 or 0.5
        low, high = low - reach, high + reach
    ends = np.array([low, high]) + (high - low) * np.array([-1, 1]) * axis.margins
    low, high = TRANSFORMS[axis.scale][1](ends).tolist()
    return (high, low) if axis.reversed else (low, high)


def _even_ticks(low: float, high: float, least_step: float) -> list[float]:
    """Multiples of 1, 2 or 5 times a power of ten. The step shrinks where it would give too few to read."""
    rough = max((high - low) / MOST_STEPS, least_step)
    steps = [multiple * 10.0 ** math.floor(math.log10(rough)) for multiple in (10, 5, 2, 1)]
    ticks: list[float] = []
    for step in steps:
        if step >= rough or (step >= least_step and len(ticks) < FEWEST_TICKS):
            near = range(math.floor(low / step), math.ceil(high / step) + 1)
            ticks = [tick for at in near if low <= (tick := float(f"{at * step:.15g}")) <= high]
    return ticks


def _log_ticks(axis: Axis, low: float, high: float) -> list[float]:
    least = max(low, 1.0) if axis.scale == "log1p" else low
    decades = math.log10(high) - math.log10(least)
    if decades < 0.7:
        return _even_ticks(low, high, axis.least_step)
    multiples = (1, 2, 5) if decades < 1.8 else (1, 3) if decades < 3 else (1,)
    stride = math.ceil(decades / MOST_STEPS)
    powers = range(math.floor(math.log10(least) / stride) * stride, math.ceil(math.log10(high)) + 1, stride)
    round_numbers = [0.0, *(float(f"{multiple}e{power}") for power in powers for multiple in multiples)]
    ticks = [at for at in round_numbers if low <= at <= high]
    return ticks if len(ticks) >= FEWEST_TICKS else _even_ticks(low, high, axis.least_step)


def text_width(text: str) -> float:
    """Of the longest line, in points."""
    return FONT_SIZE * max(sum(map(_character_width, line)) for line in text.split("\n"))


def _character_width(character: str) -> float:
    return _WIDTHS.get(character) or (0.0, 0.98, 1.1)[cell_len(character)]


def fitted(text: str, points: float) -> str:
    """A user's text, shortened to fit that width."""
    cells = int(points / 4)
    while (width := text_width(short := shorten(text, cells))) > points and cells > 3:
        cells = max(min(cells - 1, int(cells * points / width) + 1), 3)
    return short


def fitted_apart(names: Sequence[str], points: float) -> list[str]:
    return cut_apart(names, lambda name: fitted(name, points))


def on_two_lines(text: str, points: float) -> str:
    """A user's text, broken where it is too wide, and shortened only where two lines cannot hold it."""
    if text_width(whole := shorten(text, 200)) <= points:
        return whole
    short = fitted(text, 1.8 * points)
    middle = len(short) // 2
    breaks = sorted((found.end() for found in re.finditer("[ _]", short)), key=lambda at: abs(at - middle))
    at = next((at for at in breaks[:2] if text_width(f"{short[:at]}\n{short[at:]}") <= points), middle)
    return f"{fitted(short[:at].rstrip(), points)}\n{fitted(short[at:], points)}"


def spans_decades(values: Floats) -> bool:
    values = values[np.isfinite(values)]
    return bool(len(values) and values.min() > 0 and values.max() / WIDE_RANGE > values.min())


def loss_axis(label: str, held_out: Floats) -> Axis:
    """Logarithmic if the losses soar, and then kept within sight of the best."""
    if not spans_decades(held_out):
        return Axis(label)
    best = float(np.nanmin(held_out))
    return Axis(label, scale="log", within=(best / 100, best * 1e5))


def share_axis(label: str) -> Axis:
    return Axis(label, limits=(-0.02, 1.02))


def setting_axis(setting: str, values: Floats) -> tuple[Axis, Floats]:
    """An axis from the simplest model to the richest, and each value's place on it."""
    labels = {
        "alpha": Message("axis-alpha", "penalty alpha"),
        "C": Message("axis-c", "C (larger is a weaker penalty)"),
        "complexity": Message("axis-complexity", "complexity (effective degrees of freedom)"),
        "multiple": Message("axis-smoothing", "smoothing (1 is the amount that the rows suggest)"),
        "rounds": Message("axis-rounds", "rounds of boosting"),
        "degree": Message("axis-degree", "polynomial degree"),
    }
    label, falls = labels.get(setting) or fitted(setting, 250), bool(values[0] > values[-1])
    if setting == "complexity":
        # This scale is logarithmic, and yet has a place for the constant.
        return Axis(label, scale="log1p", reversed=falls), values
    if spans_decades(values) and np.isfinite(values).all():
        return Axis(label, scale="log", reversed=falls), values
    if setting == "degree":
        return Axis(label, least_step=1, reversed=falls), values
    # Zero and infinity have no place on a scale, and a few values are best shown as they are.
    shown = range(0, len(values), -(-len(values) // 5))
    return Axis(label, ticks={at: brief(values[at], 2) for at in shown}), np.arange(len(values), dtype=float)


def named_axis(names: Sequence[str], label: str = "", downwards: bool = False, step: int = 1) -> Axis:
    """One place for each name, from 0. Every name is shown, unless `step` skips some."""
    limits = (-0.5, len(names) - 0.5)
    ticks = {float(at): names[at] for at in range(0, len(names), step)}
    return Axis(label, limits=limits[::-1] if downwards else limits, ticks=ticks, names=True)


def by_rows(
    x: Axis, names: Sequence[str], marks: Sequence[Mark], points: float = 185, notes: Sequence[str] = ()
) -> Plot:
    """A plot with one row for each name, and any note after it. The rows are numbered from 0 at the top."""
    are_long = any(cell_len(name) > LONG_NAME for name in names)
    cut = on_two_lines if are_long else fitted
    texts = cut_apart(names, lambda name: cut(name, points))
    if notes:
        texts = [f"{text} ({note})" for text, note in zip(texts, notes, strict=True)]
    height = (TWO_LINE_ROW_HEIGHT if are_long else ROW_HEIGHT) * max(len(names), 3)
    return Plot(x, named_axis(texts, downwards=True), marks, height)


def date_axis(label: str, years: Floats) -> Axis:
    """For years with a fraction. The ticks are whole years, or else months, days or minutes."""
    first, last = as_dates(years[[0, -1]])
    for unit in "YMDm":
        dates = np.arange(first, last, dtype=f"datetime64[{unit}]") + 1
        if len(dates) >= FEWEST_TICKS:
            break
    dates = dates[:: len(dates) // MOST_STEPS + 1]
    places = 1970 + dates.astype("datetime64[s]").astype(float) / _SECONDS_A_YEAR
    return Axis(
        label,
        ticks={at: str(date).replace("T", " ") for at, date in zip(places.tolist(), dates, strict=True)},
    )


def as_dates(years: ArrayLike) -> Array:
    return np.asarray(np.round((np.asarray(years) - 1970) * _SECONDS_A_YEAR).astype("datetime64[s]"))


def ends(estimates: Sequence[Estimate]) -> Floats:
    """(3, estimates) values, lows and highs; NaN where undefined."""
    return np.array([(each.value, each.low, each.high) for each in estimates], float).reshape(-1, 3).T


def held_out_and_training(x: Floats, held_out: Floats, training: Floats) -> list[Series]:
    few = len(x) <= 15
    new, own = Message("legend-held-out", "held-out rows"), Message("legend-training", "training rows")
    return [
        Series(x, held_out, BLUE, new, marker="o" if few else None),
        Series(x, training, ORANGE, own, dash="dashed", marker="s" if few else None),
    ]


def choice_at(x: float, label: str = "") -> Rule:
    return Rule("x", x, INK, label or chosen(), "dotted")


def chosen() -> Message:
    return Message("legend-chosen", "chosen")


def with_sides(plot: Plot, x: Floats, best: int) -> Plot:
    """Name the two sides of the best held-out score, above the curves, and shade the right one."""
    under = Message("side-underfitting", "← underfitting") if best > 0 else ""
    over = Message("side-overfitting", "overfitting →") if best < len(x) - 1 else ""
    left, right = scene(plot).x.limits
    shade = [Strip(np.array([x[best] if best else left, right]), np.ones(1), WASH)] if over else []
    y = replace(plot.y, margins=(0.05, 0.16))
    return replace(plot, y=y, marks=[*shade, *plot.marks], corners=(under, over))


def legend_names(names: Sequence[str]) -> list[str]:
    return fitted_apart(names, 300)
