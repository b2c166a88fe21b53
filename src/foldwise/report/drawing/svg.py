"""Write a plot as an SVG element. Its text stays text, in the page's own font."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from html import escape

import numpy as np
from numpy.typing import ArrayLike

from foldwise.core.arrays import Floats
from foldwise.report.drawing.axes import Scale, scene, text_width
from foldwise.report.drawing.plot import (
    FONT_SIZE,
    GREY,
    INK,
    LINE_HEIGHT,
    PALE,
    WASH,
    WHITE,
    WIDTH,
    Area,
    Boxes,
    Plot,
    Series,
    Shape,
    Text,
)
from foldwise.report.words import printable

GAP, LEGEND_SAMPLE = 4, 20
# A wild value is drawn this many charts' sizes away, where its line still leaves at the right angle.
FARTHEST = 100
_ANCHORS = {"left": "start", "center": "middle", "right": "end"}
# In widths of the line.
_DASHES = {"solid": (), "dashed": (3.7, 1.6), "dashdot": (6.4, 1.6, 1, 1.6), "dotted": (1, 1.65)}
# The corners of each marker but the circle, in halves of its size.
_MARKERS = {
    "s": [(-1, -1), (1, -1), (1, 1), (-1, 1)],
    "D": [(0, -1.3), (1.3, 0), (0, 1.3), (-1.3, 0)],
    "^": [(0, -1.2), (1.2, 1), (-1.2, 1)],
    "<": [(-1.2, 0), (1, 1.2), (1, -1.2)],
    "+": [
        *((-1, -0.2), (-0.2, -0.2), (-0.2, -1), (0.2, -1), (0.2, -0.2), (1, -0.2)),
        *((1, 0.2), (0.2, 0.2), (0.2, 1), (-0.2, 1), (-0.2, 0.2), (-1, 0.2)),
    ],
    "|": [(-0.1, -1), (0.1, -1), (0.1, 1), (-0.1, 1)],
}


class Sheet:
    """A plot laid out in points, which count rightwards and downwards from the top left corner."""

    def __init__(self, plot: Plot) -> None:
        self.scene = scene(plot)
        x, y = self.scene.x, self.scene.y
        self._legend = _legend([each for each in self.scene.shapes if isinstance(each, Series)])
        self._x_size, self._y_size = _tick_size(x, WIDTH / 2), _tick_size(y, plot.height)
        widest_x, widest_y = _widest(x, self._x_size), _widest(y, self._y_size)
        overhang = 0 if x.axis.upright else widest_x / 2
        self.left = max(widest_y + 2 * GAP + LINE_HEIGHT * bool(y.axis.label), overhang)
        self.right = WIDTH - max(3 * GAP, 0 if x.axis.names else overhang)
        self.top = 2 * GAP + max((entry.y + 2 * GAP for entry, _ in self._legend), default=0)
        height = plot.height
        if plot.to_scale:
            room, ratio = self.right - self.left, abs(np.ptp(y.limits) / np.ptp(x.limits))
            height = min(height, room * ratio)
            self.left += (room - height / ratio) / 2
            self.right = self.left + height / ratio
        self.bottom = self.top + height
        ticks = widest_x + GAP if x.axis.upright else LINE_HEIGHT * bool(x.ticks)
        self.height = self.bottom + GAP + ticks + LINE_HEIGHT * bool(x.axis.label)

    def across(self, x: ArrayLike) -> Floats:
        return self.left + (self.right - self.left) * np.clip(self.scene.x.share(x), -FARTHEST, FARTHEST)

    def down(self, y: ArrayLike) -> Floats:
        return self.bottom - (self.bottom - self.top) * np.clip(self.scene.y.share(y), -FARTHEST, FARTHEST)

    def svg(self, name: str) -> str:
        """`name` keeps the element's id apart from those of the page's other charts."""
        window = _rectangle(self.left, self.top, self.right, self.bottom)
        parts = [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {self.height:.1f}" '
            f'font-size="{FONT_SIZE}"><clipPath id="clip-{name}"><path d="{window}"/></clipPath>',
            # A browser's dark theme blackens a CSS background, but leaves shapes and their ink alone.
            f'<rect width="100%" height="100%" fill="{WHITE}"/>',
            *self._x_axis(),
            *self._y_axis(),
            *(f'<g clip-path="url(#clip-{name})">{self._shape(each)}</g>' for each in self.scene.shapes),
            *(_text(entry) + _sample(series, entry.x - GAP, entry.y) for entry, series in self._legend),
            "</svg>",
        ]
        return "".join(parts)

    def _x_axis(self) -> Iterator[str]:
        axis, ticks = self.scene.x.axis, self.scene.x.ticks
        places, texts = self.across(list(ticks)), list(ticks.values())
        if not axis.names:
            yield _line("".join(f"M{at:.1f} {self.top:.1f}V{self.bottom:.1f}" for at in places), WASH)
            yield _line(f"M{self.left:.1f} {self.bottom:.1f}H{self.right:.1f}", PALE)
        colour, taken = INK if axis.names else GREY, -np.inf
        for at, text in sorted(zip(places.tolist(), texts, strict=True)):
            if axis.upright:
                yield _text(Text(at, self.bottom + GAP, text, colour, self._x_size, "right"), upright=True)
            elif axis.names or at - text_width(text) / 2 >= taken:
                yield _text(Text(at, self.bottom + 10, text, colour))
                taken = at + text_width(text) / 2 + GAP
        middle = min((self.left + self.right) / 2, WIDTH - text_width(axis.label) / 2)
        yield _text(Text(middle, self.height - LINE_HEIGHT / 2, axis.label))

    def _y_axis(self) -> Iterator[str]:
        axis, ticks = self.scene.y.axis, self.scene.y.ticks
        places = self.down(list(ticks))
        if not axis.names:
            yield _line("".join(f"M{self.left:.1f} {at:.1f}H{self.right:.1f}" for at in places), WASH)
            yield _line(f"M{self.left:.1f} {self.top:.1f}V{self.bottom:.1f}", PALE)
        for at, text in zip(places, ticks.values(), strict=True):
            yield _text(Text(self.left - GAP, at, text, INK if axis.names else GREY, self._y_size, "right"))
        beside = self.left - _widest(self.scene.y, self._y_size) - 2 * GAP - LINE_HEIGHT / 2
        yield _text(Text(beside, (self.top + self.bottom) / 2, axis.label), upright=True)

    def _shape(self, shape: Shape) -> str:
        x, y = self.across(shape.x), self.down(shape.y)
        match shape:
            case Text():
                return _text(replace(shape, x=float(x), y=float(y)))
            case Series():
                return _series(shape, x, y)
            case Area():
                kept = np.isfinite(x + y)
                outline = _path(x[kept], y[kept])
                return f'<path d="{outline}" fill="{shape.colour}" opacity="{shape.opacity}"/>'
            case Boxes():
                return "".join(
                    f'<path d="{_rectangle(left, top, right, bottom)}" fill="{colour}"/>'
                    for left, right, top, bottom, colour in zip(*x, *y, shape.colours, strict=True)
                    if np.isfinite(left + right + top + bottom)
                )


def _tick_size(scale: Scale, room: float) -> float:
    """Many names are written smaller."""
    return min(FONT_SIZE, 0.9 * room / max(len(scale.ticks), 1))


def _widest(scale: Scale, size: float) -> float:
    return max(map(text_width, scale.ticks.values()), default=0.0) * size / FONT_SIZE


def _legend(all_series: Sequence[Series]) -> list[tuple[Text, Series]]:
    """The labels flow like words, each after a sample of its series."""
    entries, x, y = [], 0.0, LINE_HEIGHT / 2
    for series in filter(lambda each: each.label, all_series):
        width = LEGEND_SAMPLE + GAP + text_width(series.label)
        if x and x + width > WIDTH:
            x, y = 0.0, y + LINE_HEIGHT
        entries.append((Text(x + LEGEND_SAMPLE + GAP, y, series.label, align="left"), series))
        x += width + 2 * GAP
    return entries


def _sample(series: Series, right: float, y: float) -> str:
    line = _series(replace(series, marker=None), np.array([right - LEGEND_SAMPLE, right]), np.full(2, y))
    return line + _series(replace(series, dash=None), np.array([right - LEGEND_SAMPLE / 2]), np.full(1, y))


def _series(series: Series, x: Floats, y: Floats) -> str:
    x, y, parts = np.atleast_1d(x), np.atleast_1d(y), []
    if series.dash is not None:
        parts.append(_line(_path(x, y), series.colour, series.width, series.dash))
    if series.marker is not None:
        kept, fill = np.isfinite(x + y), WHITE if series.hollow else series.colour
        markers = (_marker(series.marker, series.size / 2, *at) for at in zip(x[kept], y[kept], strict=True))
        stroke = series.colour if series.hollow else "none"
        parts.append(f'<g fill="{fill}" stroke="{stroke}">{"".join(markers)}</g>')
    return f'<g fill-opacity="{series.opacity}" stroke-opacity="{series.opacity}">{"".join(parts)}</g>'


def _marker(marker: str, radius: float, x: float, y: float) -> str:
    if marker == "o":
        return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius:g}"/>'
    across, down = radius * np.array(_MARKERS[marker]).T
    return f'<path d="{_path(x + across, y + down)}z"/>'


def _path(x: Floats, y: Floats) -> str:
    kept = np.isfinite(x + y)
    commands = np.where(np.append(False, kept)[:-1], "L", "M")
    points = zip(commands[kept].tolist(), x[kept].tolist(), y[kept].tolist(), strict=True)
    return "".join(f"{command}{across:.1f} {down:.1f}" for command, across, down in points)


def _rectangle(left: float, top: float, right: float, bottom: float) -> str:
    return f"M{left:.1f} {top:.1f}H{right:.1f}V{bottom:.1f}H{left:.1f}z"


def _line(path: str, colour: str, width: float = 0.8, dash: str = "solid") -> str:
    dashes = " ".join(f"{length * width:.1f}" for length in _DASHES[dash]) or "none"
    stroke = f'stroke="{colour}" stroke-width="{width}" stroke-dasharray="{dashes}"'
    return f'<path d="{path}" fill="none" {stroke}/>'


def _text(text: Text, upright: bool = False) -> str:
    """Its lines are centred on `text.y` together."""
    lines, spacing = text.text.split("\n") if text.text else [], 1.1 * text.size
    first = text.y + 0.35 * text.size - spacing * (len(lines) - 1) / 2
    style = f'fill="{text.colour}" font-size="{text.size:.3g}" text-anchor="{_ANCHORS[text.align]}"'
    if upright:
        style += f' transform="rotate(-90 {text.x:.1f} {text.y:.1f})"'
    return "".join(
        f'<text x="{text.x:.1f}" y="{first + spacing * at:.1f}" {style}>{escape(printable(line))}</text>'
        for at, line in enumerate(lines)
    )
