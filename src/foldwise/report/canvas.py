"""The one visual style, and a figure that carries it wherever it is drawn."""

import io
import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FuncFormatter, MaxNLocator

from foldwise.report.words import brief, shorten

# Okabe and Ito's colours, which stay apart under colour blindness. Lines also differ in dash, for print.
BLUE, ORANGE, GREEN, RED, SKY, PURPLE = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#56b4e9", "#cc79a7"
INK, GREY, PALE, WASH = "#1c2530", "#66717e", "#c5ccd4", "#eef1f4"
COLOURS = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY)
DASHES = ("-", "--", "-.", ":")

# Sizes are in points. At this width, the text of a chart that fills a phone's screen is still legible.
WIDTH, HEIGHT, FONT_SIZE, LINE_HEIGHT = 360, 190, 10, 15
_CJK_FONTS = ("Noto Sans CJK KR", "Malgun Gothic", "Apple SD Gothic Neo", "NanumGothic", "Microsoft YaHei")

Draw = Callable[[Axes], None]


@cache
def _fonts() -> list[str]:
    installed = {font.name for font in fontManager.ttflist}
    # Matplotlib ships the last of these. It has every glyph, so that no name raises a warning.
    return ["DejaVu Sans", *(name for name in _CJK_FONTS if name in installed), "Last Resort High-Efficiency"]


def _style() -> dict[Any, Any]:
    return {
        "font.family": _fonts(),
        "font.size": FONT_SIZE,
        "text.parse_math": False,
        "text.usetex": False,
        "text.color": INK,
        "axes.labelcolor": INK,
        "axes.edgecolor": PALE,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "axes.grid": True,
        "grid.color": WASH,
        "lines.linewidth": 1.8,
        "lines.markersize": 5,
        "legend.frameon": False,
        **{f"{axis}tick.labelcolor": GREY for axis in "xy"},
        **{f"{axis}tick.major.size": 0 for axis in "xy"},
    }


def _styled(**more: Any) -> AbstractContextManager[None]:
    """Matplotlib's defaults come first, so that the user's own settings cannot change a report."""
    return matplotlib.style.context(["default", _style() | more])


class Chart(Figure):
    """Ticks are made as a figure is drawn, so the style has to be in force then too."""

    def draw(self, renderer: RendererBase) -> None:
        with matplotlib.rc_context(_style()):
            super().draw(renderer)

    def svg(self, name: str = "chart") -> str:
        """An element for an HTML page. Text stays text, and ids follow from `name` and the content alone."""
        written = io.StringIO()
        with _styled(**{"svg.fonttype": "none", "svg.hashsalt": name}):
            self.savefig(written, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
        svg = written.getvalue()
        svg = re.sub(r"<style.*?</style>", "", svg[svg.index("<svg") :], count=1)
        return re.sub(r"<[^>]+>\s*", _lean_tag, svg)

    def _repr_svg_(self) -> str:
        return self.svg()


def _lean_tag(found: re.Match[str]) -> str:
    """Drop group ids, which would repeat from chart to chart, and digits that no screen can show."""
    tag = re.sub(r'<g id="[^"]*"', "<g", " ".join(found[0].split()))
    tag = re.sub(r"font-family: [^;\"]*", "font-family: var(--font, sans-serif)", tag)
    return re.sub(r"(\.\d\d)\d+", r"\1", tag)


def chart(draw: Draw, height: float = HEIGHT, title: str | None = None) -> Chart:
    """A figure whose one set of axes is `height` points tall, with a legend of whatever `draw` labelled."""
    with _styled():
        figure = Chart()
        axes = figure.add_axes((0, 0, 1, 1))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
            axis.set_major_formatter(FuncFormatter(tick))
        draw(axes)
        _lay_out(figure, axes, height, title)
    return figure


def _lay_out(figure: Figure, axes: Axes, height: float, title: str | None) -> None:
    """Margins from the text's own size: matplotlib's layout engines would triple the time of a report."""
    low, high = sorted(axes.get_ylim())
    ticks = [at for at in axes.yaxis.get_majorticklocs() if low <= at <= high]
    labels = axes.yaxis.get_major_formatter().format_ticks(ticks)
    left = max(map(text_width, labels), default=8) + 8 + (LINE_HEIGHT + 2) * bool(axes.get_ylabel())
    bottom = 6 + LINE_HEIGHT * (bool(len(axes.get_xticks())) + bool(axes.get_xlabel()))
    handles, names = axes.get_legend_handles_labels()
    columns = _legend_columns(names)
    heading = 1.5 * LINE_HEIGHT * bool(title)
    whole = bottom + height + 10 + LINE_HEIGHT * -(-len(names) // columns) + heading
    figure.set_size_inches(WIDTH / 72, whole / 72)
    axes.set_position((left / WIDTH, bottom / whole, 1 - (left + 18) / WIDTH, height / whole))
    if title:
        figure.text(0.01, 1 - 4 / whole, title, va="top", size=12)
    if names:
        corner = (0.01, 1 - (heading + 2) / whole)
        spacing = {"borderpad": 0, "borderaxespad": 0, "handletextpad": 0.5, "columnspacing": 1.2}
        figure.legend(handles, names, loc="upper left", bbox_to_anchor=corner, ncols=columns, **spacing)


def _legend_columns(names: list[str]) -> int:
    """The most that fit. A legend fills one column after another, the longer ones first."""
    widths = [text_width(name) + 3.7 * FONT_SIZE for name in names]
    for columns in range(len(names), 1, -1):
        rows, longer = divmod(len(names), columns)
        starts = [column * rows + min(column, longer) for column in range(columns + 1)]
        if sum(max(widths[starts[i] : starts[i + 1]]) for i in range(columns)) <= WIDTH:
            return columns
    return 1


def text_width(text: str) -> float:
    font = FontProperties(family=_fonts(), size=FONT_SIZE)
    return float(text_to_path.get_text_width_height_descent(text, font, ismath=False)[0])


def fitted(text: str, points: float) -> str:
    """A user's text, shortened to fit that width."""
    cells = int(points / 4)
    while (width := text_width(short := shorten(text, cells))) > points and cells > 3:
        cells = max(min(cells - 1, int(cells * points / width) + 1), 3)
    return short


def tick(value: float, _position: int | None = None) -> str:
    for size, suffix in ((1e9, "bn"), (1e6, "M"), (1e3, "k")):
        if max(size, 1e4) <= abs(value) < 1e12:
            return brief(value / size, 7) + suffix
    return brief(value, 7)
