"""What an experiment gives back: its words, its numbers, and the charts that follow its sliders."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.report.drawing.plot import GREY, INK, Plot
from foldwise.report.layout import Exhibit, Grid

# Each data set is fitted at every position of the sliders, so a page holds only a few.
DATA_SETS = 4

# The x and the y of some points, in the chart's own units. NaN breaks a line.
Shape = tuple[Any, Any]
Style = Literal["solid", "dashed", "dashdot", "dotted", "dots", "squares", "area", "cells"]


@dataclass(frozen=True)
class Control:
    """A slider. `name` is the keyword by which the frame function gets its value."""

    name: str
    label: str
    values: Sequence[float]
    start: float


@dataclass(frozen=True)
class Layer:
    """How a frame's shape is drawn. `size` is a line's width or a dot's diameter, in points."""

    key: str
    colour: str
    label: str = ""
    style: Style = "solid"
    size: float = 2.0

    @property
    def is_markers(self) -> bool:
        return self.style in ("dots", "squares")


# Where a slider stands on a chart, and the values that it picks out there.
POSITION = Layer("position", GREY, style="dotted", size=1)
MARKERS = Layer("markers", INK, style="dots", size=7)


@dataclass(frozen=True)
class Panel:
    """A chart whose backdrop, with the axes and their limits, stays still while its layers move."""

    name: str
    title: str
    reading: str
    backdrop: Plot
    layers: Sequence[Layer]


@dataclass(frozen=True)
class Frame:
    """What one position shows. shapes: by the layers' keys.

    texts: by the keys of the readings, and by the name of any slider whose value needs words.
    """

    shapes: Mapping[str, Shape]
    texts: Mapping[str, str]


@dataclass(frozen=True)
class Playground:
    """readings: the label of each number, by key. frame: of a data set's number and each control's value."""

    controls: Sequence[Control]
    panels: Sequence[Panel]
    readings: Mapping[str, str]
    frame: Callable[..., Frame]
    data_sets: int = DATA_SETS

    def frames(self) -> dict[tuple[float, ...], Frame]:
        """By the data set's number and each control's value. The last control varies fastest."""
        names = [control.name for control in self.controls]
        return {
            (data_set, *values): self.frame(data_set, **dict(zip(names, values, strict=True)))
            for data_set in range(self.data_sets)
            for values in product(*(control.values for control in self.controls))
        }


@dataclass(frozen=True)
class Lesson:
    """numbers: what was measured, ready for JSON. result: the chief of them, in a sentence."""

    title: str
    paragraphs: Sequence[str]
    result: str
    numbers: Mapping[str, Any]
    playground: Playground
    exhibits: Sequence[Exhibit] = ()
    grids: Sequence[Grid] = ()


def half_decades(first: int, last: int) -> list[float]:
    """1 and 3 times each power of ten, from 10**first to 10**last."""
    return [float(f"{step}e{power}") for power in range(first, last + 1) for step in (1, 3)][:-1]


def several(x: Floats, curves: Floats) -> Shape:
    """(curves, len(x)) as one shape."""
    return np.tile(np.append(x, np.nan), len(curves)), np.insert(curves, len(x), np.nan, axis=1).ravel()


def upright(x: float) -> Shape:
    """A line across the whole height of any chart. On a log axis it starts at the second point."""
    return [x, x, x], [-1e12, 1e-300, 1e12]
