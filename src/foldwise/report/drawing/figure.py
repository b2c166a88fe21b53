"""A plot as a matplotlib figure, for those who want to change it or save it in another format."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from foldwise.report.drawing.axes import TRANSFORMS, Scale, on_two_lines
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
from foldwise.report.drawing.svg import Sheet

# Matplotlib ships the first of these and, since 3.11, the last, which has a sign for every other glyph.
_FONTS = (
    "DejaVu Sans",
    *("Noto Sans CJK KR", "Malgun Gothic", "Apple SD Gothic Neo", "NanumGothic", "Microsoft YaHei"),
    "Last Resort High-Efficiency",
)

# Matplotlib's settings are global. Two threads that each saved and restored them would leave ours in force.
_SETTINGS_LOCK = threading.RLock()


def _style() -> dict[Any, Any]:
    installed = {font.name for font in fontManager.ttflist}
    fonts = [name for name in _FONTS if name in installed]
    return {
        "font.family": fonts,
        "font.size": FONT_SIZE,
        "text.parse_math": False,
        "text.usetex": False,
        "text.color": INK,
        "axes.labelcolor": INK,
        "axes.edgecolor": PALE,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "grid.color": WASH,
        "legend.frameon": False,
        **{f"{axis}tick.major.size": 0 for axis in "xy"},
    }


@contextmanager
def _styled() -> Iterator[None]:
    """Matplotlib's defaults come first, so that the user's own settings cannot change a chart."""
    with _SETTINGS_LOCK, matplotlib.style.context(["default", _style()]):
        yield


class StyledFigure(Figure):
    """Ticks are made as a figure is drawn, so the style has to be in force then too."""

    def draw(self, renderer: RendererBase) -> None:
        with _SETTINGS_LOCK, matplotlib.rc_context(_style()):
            super().draw(renderer)

    def _repr_svg_(self) -> str:
        with _styled():
            self.savefig(written := io.StringIO(), format="svg")
        return written.getvalue()


def figure(plot: Plot, title: str) -> Figure:
    """It is not registered with pyplot."""
    sheet = Sheet(plot)
    with _styled():
        made = StyledFigure((WIDTH / 72, (sheet.height + 3 * LINE_HEIGHT) / 72), layout="constrained")
        made.suptitle(on_two_lines(title, WIDTH / 1.2), x=0.01, ha="left")
        axes = made.add_subplot(aspect="equal" if plot.to_scale else "auto")
        _set_axis(axes, "x", sheet.scene.x)
        _set_axis(axes, "y", sheet.scene.y)
        for shape in sheet.scene.shapes:
            _draw(axes, shape)
        # Given no lines, a legend would leave out each label that starts with an underscore.
        labels = [each.label for each in sheet.scene.shapes if isinstance(each, Series)]
        if entries := [(line, label) for line, label in zip(axes.lines, labels, strict=True) if label]:
            columns = 2 if max(map(len, labels)) < 25 else 1
            made.legend(*zip(*entries, strict=True), loc="outside lower left", ncols=columns)
    return made


def _set_axis(axes: Axes, which: str, scale: Scale) -> None:
    axis, given = getattr(axes, f"{which}axis"), scale.axis
    if given.scale == "log1p":
        getattr(axes, f"set_{which}scale")("function", functions=TRANSFORMS["log1p"])
    else:
        getattr(axes, f"set_{which}scale")(given.scale)
    axis.set_ticks([], minor=True)
    axis.set_ticks(list(scale.ticks), list(scale.ticks.values()), color=INK if given.names else GREY)
    axis.set_tick_params(labelrotation=90 * given.upright)
    axis.grid(not given.names)
    axes.set(**{f"{which}lim": scale.limits, f"{which}label": given.label})


def _draw(axes: Axes, shape: Shape) -> None:
    match shape:
        case Text():
            style = {"color": shape.colour, "size": shape.size, "ha": shape.align, "va": "center"}
            axes.text(shape.x, shape.y, shape.text, style)
        case Series():
            axes.plot(
                shape.x,
                shape.y,
                color=shape.colour,
                label=shape.label,
                linestyle=shape.dash or "none",
                linewidth=shape.width,
                marker=shape.marker,
                markersize=shape.size,
                markerfacecolor=WHITE if shape.hollow else shape.colour,
                alpha=shape.opacity,
            )
        case Area():
            axes.fill(shape.x, shape.y, color=shape.colour, alpha=shape.opacity, linewidth=0)
        case Boxes():
            (left, right), (low, high) = np.asarray(shape.x), np.asarray(shape.y)
            axes.barh(low, right - left, high - low, left, align="edge", color=shape.colours)
