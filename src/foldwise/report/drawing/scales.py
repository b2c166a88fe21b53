"""Settle what a plot leaves open: the ends of each axis, its ticks, and the marks that depend on them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from foldwise.core.arrays import Floats
from foldwise.report.drawing.plot import Area, Axis, Mark, Plot, Rule, Series, Shape, Strip, Text
from foldwise.report.drawing.style import GREY

MOST_STEPS = 6
# Each scale's map onto a straight ruler, and the way back.
TRANSFORMS = {"linear": (np.positive, np.positive), "log": (np.log, np.exp), "log1p": (np.log1p, np.expm1)}
# The largest value on each ruler whose span and ticks are still finite.
_FARTHEST = {"linear": 1e300, "log": 600.0, "log1p": 600.0}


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
    ticks = _even_ticks(low, high, axis.least_step) if axis.scale == "linear" else _log_ticks(axis, low, high)
    return Scale(axis, limits, {at: axis.form(at) for at in ticks if low <= at <= high})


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
    """Multiples of 1, 2 or 5 times a power of ten."""
    rough = max((high - low) / MOST_STEPS, least_step)
    step = next(each for m in (1, 2, 5, 10) if (each := m * 10.0 ** math.floor(math.log10(rough))) >= rough)
    return [float(f"{at * step:.15g}") for at in range(math.floor(low / step), math.ceil(high / step) + 1)]


def _log_ticks(axis: Axis, low: float, high: float) -> list[float]:
    least = max(low, 1.0) if axis.scale == "log1p" else low
    decades = math.log10(high) - math.log10(least)
    if decades < 0.7:
        return _even_ticks(low, high, axis.least_step)
    multiples = (1, 2, 5) if decades < 1.8 else (1, 3) if decades < 3 else (1,)
    stride = math.ceil(decades / MOST_STEPS)
    powers = range(math.floor(math.log10(least) / stride) * stride, math.ceil(math.log10(high)) + 1, stride)
    return [0.0, *(float(f"{multiple}e{power}") for power in powers for multiple in multiples)]
