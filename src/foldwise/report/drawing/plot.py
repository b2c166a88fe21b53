"""What a chart shows, in the data's own units, and its colours. Sizes are in points."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from foldwise.core.arrays import Floats
from foldwise.core.messages import Message
from foldwise.report.words import brief

# Okabe and Ito's colours, which stay apart under colour blindness. Lines also differ in dash, for print.
BLUE, ORANGE, GREEN, RED, SKY, PURPLE = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#56b4e9", "#cc79a7"
INK, GREY, PALE, WASH, WHITE = "#1c2530", "#66717e", "#c5ccd4", "#eef1f4", "#ffffff"
COLOURS = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY)
DASHES = ("solid", "dashed", "dashdot", "dotted")

# At this width, the text of a chart that fills a phone's screen is still legible.
WIDTH, HEIGHT, FONT_SIZE, LINE_HEIGHT = 360, 190, 10, 15


def tint(colour: str, strength: float) -> str:
    """From white at a strength of 0 to the colour itself at 1."""
    return "#" + bytes(round(255 + (part - 255) * strength) for part in bytes.fromhex(colour[1:])).hex()


def tick(value: float) -> str:
    if not 1e4 <= abs(value) < 1e12:
        return brief(value, 7)
    if abs(value) < 1e6:
        return Message("tick-thousands", "{number}k", number=brief(value / 1e3, 7))
    if abs(value) < 1e9:
        return Message("tick-millions", "{number}M", number=brief(value / 1e6, 7))
    return Message("tick-billions", "{number}bn", number=brief(value / 1e9, 7))


@dataclass(frozen=True)
class Axis:
    """limits: the values at its start and its end. Without them it spans the marks that lie `within`
        two values, with `margins` as shares of that span, and falls where it is `reversed`.

    ticks: the text at each place. Without them, `form` writes round numbers, at least `least_step` apart
        and none under `least_tick`.
    names: the ticks name rows or columns, so they get no grid lines. upright: they are turned to fit.
    """

    label: str = ""
    _: KW_ONLY
    scale: Literal["linear", "log", "log1p"] = "linear"
    limits: tuple[float, float] | None = None
    within: tuple[float, float] = (-math.inf, math.inf)
    margins: tuple[float, float] = (0.05, 0.05)
    reversed: bool = False
    ticks: Mapping[float, str] | None = None
    form: Callable[[float], str] = tick
    least_step: float = 0.0
    least_tick: float = -math.inf
    names: bool = False
    upright: bool = False


@dataclass(frozen=True)
class Series:
    """Points, joined by a line unless `dash` is None. A point that is not finite breaks the line.

    marker: one of matplotlib's "o", "s", "D", "^", "<", "+" and "|". label: its entry in the legend.
    """

    x: ArrayLike
    y: ArrayLike
    colour: str = BLUE
    label: str = ""
    _: KW_ONLY
    dash: str | None = "solid"
    width: float = 1.8
    marker: str | None = None
    size: float = 5.0
    hollow: bool = False
    opacity: float = 1.0


@dataclass(frozen=True)
class Area:
    """A filled polygon."""

    x: ArrayLike
    y: ArrayLike
    colour: str = BLUE
    opacity: float = 0.15


@dataclass(frozen=True)
class Boxes:
    """x, y: (2, boxes) the two edges of each rectangle."""

    x: ArrayLike
    y: ArrayLike
    colours: Sequence[str]


@dataclass(frozen=True)
class Text:
    x: float
    y: float
    text: str
    colour: str = INK
    size: float = FONT_SIZE
    align: Literal["left", "center", "right"] = "center"


@dataclass(frozen=True)
class Rule:
    """A line across the whole chart, at a value of one axis."""

    axis: Literal["x", "y"]
    at: float
    colour: str = GREY
    label: str = ""
    dash: str = "solid"


@dataclass(frozen=True)
class Strip:
    """A histogram that stands on the x axis. Its heights are shares of the chart's."""

    edges: Floats
    heights: Floats
    colour: str


Shape = Series | Area | Boxes | Text
Mark = Shape | Rule | Strip


@dataclass(frozen=True)
class Plot:
    """marks: the later cover the earlier. corners: texts for the top left and the top right.

    to_scale: a unit is as long on one axis as on the other, so that circles are round.
    """

    x: Axis
    y: Axis
    marks: Sequence[Mark]
    height: float = HEIGHT
    corners: tuple[str, str] = ("", "")
    to_scale: bool = False


def dots(
    x: ArrayLike, y: ArrayLike, colour: str = BLUE, label: str = "", marker: str = "o", size: float = 5.0
) -> Series:
    return Series(x, y, colour, label, dash=None, marker=marker, size=size)


def swatch(colour: str, label: str, opacity: float = 1.0) -> Series:
    """The legend's entry for something filled."""
    return Series([], [], colour, label, dash=None, marker="s", size=8, opacity=opacity)


def band(x: Floats, low: Floats, high: Floats, colour: str = BLUE) -> Area:
    return Area(np.append(x, x[::-1]), np.append(low, high[::-1]), colour)


def spans(axis: Literal["x", "y"], at: ArrayLike, low: Floats, high: Floats, colour: str = BLUE) -> Series:
    """Intervals that run along one axis, each at its own place on the other."""
    along = np.column_stack([low, high, np.full(len(low), np.nan)]).ravel()
    across = np.repeat(at, 3)
    return Series(*((along, across) if axis == "x" else (across, along)), colour, width=1.2)


def bars(lengths: ArrayLike, colours: Sequence[str]) -> Boxes:
    """One in each row, from zero."""
    rows = np.arange(len(colours))
    return Boxes(np.outer([0, 1], np.asarray(lengths)), [rows - 0.33, rows + 0.33], colours)


def cells(colours: Sequence[Sequence[str]]) -> Boxes:
    """A matrix, with each cell centred on the numbers of its column and its row."""
    row, column = np.indices(np.shape(colours)).reshape(2, -1)
    return Boxes([column - 0.5, column + 0.5], [row - 0.5, row + 0.5], np.ravel(colours).tolist())
