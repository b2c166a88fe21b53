"""The one visual style, and a figure that carries it wherever it is drawn."""

import io
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FuncFormatter, MaxNLocator

from foldwise.core.messages import Message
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

# Matplotlib's settings are global. Two threads that each saved and restored them would leave ours in force.
_SETTINGS_LOCK = threading.RLock()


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


@contextmanager
def _styled(**more: Any) -> Iterator[None]:
    """Matplotlib's defaults come first, so that the user's own settings cannot change a report."""
    with _SETTINGS_LOCK, matplotlib.style.context(["default", _style() | more]):
        yield


class Chart(Figure):
    """Ticks are made as a figure is drawn, so the style has to be in force then too."""

    def draw(self, renderer: RendererBase) -> None:
        with _SETTINGS_LOCK, matplotlib.rc_context(_style()):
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
    bottom = 6 + _tick_labels_height(axes) + LINE_HEIGHT * bool(axes.get_xlabel())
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


def _tick_labels_height(axes: Axes) -> float:
    ticks = axes.xaxis.get_majorticklocs()
    if not axes.xaxis.get_tick_params().get("rotation"):
        return LINE_HEIGHT * bool(len(ticks))
    return 4 + max(map(text_width, axes.xaxis.get_major_formatter().format_ticks(list(ticks))))


def _legend_columns(names: list[str]) -> int:
    """The most that fit. A legend fills one column after another, the longer ones first."""
    widths = [text_width(name) + 3.7 * FONT_SIZE for name in names]
    for columns in range(len(names), 1, -1):
        rows, longer = divmod(len(names), columns)
        starts = [column * rows + min(column, longer) for column in range(columns + 1)]
        if sum(max(widths[starts[i] : starts[i + 1]]) for i in range(columns)) <= WIDTH:
            return columns
    return 1


@lru_cache(maxsize=1_024)
def text_width(text: str) -> float:
    """Of the longest line."""
    font = FontProperties(family=_fonts(), size=FONT_SIZE)
    sizes = (
        text_to_path.get_text_width_height_descent(line, font, ismath=False) for line in text.split("\n")
    )
    return max(float(width) for width, _, _ in sizes)


def fitted(text: str, points: float) -> str:
    """A user's text, shortened to fit that width."""
    cells = int(points / 4)
    while (width := text_width(short := shorten(text, cells))) > points and cells > 3:
        cells = max(min(cells - 1, int(cells * points / width) + 1), 3)
    return short


def on_two_lines(text: str, points: float) -> str:
    """A user's text, broken where it is too wide, and shortened only where two lines cannot hold it."""
    if text_width(whole := shorten(text, 200)) <= points:
        return whole
    short = fitted(text, 1.8 * points)
    middle = len(short) // 2
    breaks = sorted((found.end() for found in re.finditer("[ _]", short)), key=lambda at: abs(at - middle))
    at = next((at for at in breaks[:2] if text_width(f"{short[:at]}\n{short[at:]}") <= points), middle)
    return f"{fitted(short[:at].rstrip(), points)}\n{fitted(short[at:], points)}"


def tick(value: float, _position: int | None = None) -> str:
    if not 1e4 <= abs(value) < 1e12:
        return brief(value, 7)
    if abs(value) < 1e6:
        return Message("tick-thousands", "{number}k", number=brief(value / 1e3, 7))
    if abs(value) < 1e9:
        return Message("tick-millions", "{number}M", number=brief(value / 1e6, 7))
    return Message("tick-billions", "{number}bn", number=brief(value / 1e9, 7))
