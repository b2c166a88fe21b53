"""Marks and axes that several charts share."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from rich.cells import cell_len

from foldwise.core.arrays import Floats
from foldwise.core.estimate import Estimate
from foldwise.core.messages import Message
from foldwise.report.canvas import BLUE, GREY, INK, ORANGE, WASH, fitted, on_two_lines, tick
from foldwise.report.words import brief, percent, told_apart

ROW_HEIGHT, TWO_LINE_ROW_HEIGHT = 17, 25
# A row's name gets two lines where any name has more cells than this.
LONG_NAME = 30
# Beyond this ratio between the largest and the smallest value, an axis is logarithmic.
WIDE_RANGE = 30


def log_axis(axes: Axes, which: str) -> None:
    """For values that span a decade or more."""
    axes.set(**{f"{which}scale": "log"})
    axis = axes.xaxis if which == "x" else axes.yaxis
    axis.set_major_locator(LogLocator(numticks=6))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(tick))


def percent_axis(axis: Axis) -> None:
    axis.set_major_formatter(FuncFormatter(lambda share, _: percent(share)))


def spans_decades(values: Floats) -> bool:
    values = values[np.isfinite(values)]
    return bool(len(values) and values.min() > 0 and values.max() / WIDE_RANGE > values.min())


def loss_axis(axes: Axes, held_out: Floats) -> None:
    """Turn the y axis logarithmic if the losses soar, and keep it within sight of the best."""
    if spans_decades(held_out):
        best, low, high = np.nanmin(held_out), axes.dataLim.ymin, axes.dataLim.ymax
        axes.set_ylim(max(low, best / 100) / 1.5, min(high, best * 1e5) * 1.5)
        log_axis(axes, "y")


def setting_axis(axes: Axes, setting: str, values: Floats) -> Floats:
    """Lay the x axis from the simplest model to the richest, and give each value's place on it."""
    labels = {
        "alpha": Message("axis-alpha", "penalty alpha"),
        "C": Message("axis-c", "C (larger is a weaker penalty)"),
        "complexity": Message("axis-complexity", "effective degrees of freedom"),
        "degree": Message("axis-degree", "polynomial degree"),
    }
    axes.set_xlabel(labels.get(setting) or fitted(setting, 250))
    if setting == "complexity":
        # Linear up to 1, so that the constant has a place, and logarithmic beyond.
        axes.set_xscale("symlog", linthresh=1, linscale=0.3)
        steps = (1, 3) if values.max() > 30 else (1, 2, 5)
        ticks = [0, *(step * 10**power for power in range(6) for step in steps)]
        ticks = [at for at in ticks if values.min() <= at <= values.max()]
        axes.set_xticks(ticks, [tick(at) for at in ticks])
        axes.xaxis.set_minor_locator(NullLocator())
    elif spans_decades(values) and np.isfinite(values).all():
        log_axis(axes, "x")
    elif setting == "degree":
        axes.xaxis.set_major_locator(MaxNLocator(13, integer=True, min_n_ticks=1))
    else:
        # Zero and infinity have no place on a scale, and a few values are best shown as they are.
        places = np.arange(len(values), dtype=float)
        step = -(-len(values) // 5)
        axes.set_xticks(places[::step], [brief(value, 2) for value in values[::step]])
        return places
    axes.xaxis.set_inverted(bool(values[0] > values[-1]))
    return values


def row_axis(axes: Axes, names: Sequence[str], points: float = 175, wraps: bool = True) -> Floats:
    """One row for each name, from the top down."""
    rows = np.arange(len(names), dtype=float)
    cut = on_two_lines if wraps and _are_long(names) else fitted
    axes.set_yticks(rows, told_apart(names, lambda name: cut(name, points)), color=INK, linespacing=1.0)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.grid(False, axis="y")
    axes.spines["left"].set_visible(False)
    return rows


def rows_height(names: Sequence[str]) -> float:
    return (TWO_LINE_ROW_HEIGHT if _are_long(names) else ROW_HEIGHT) * max(len(names), 3)


def _are_long(names: Sequence[str]) -> bool:
    return any(cell_len(name) > LONG_NAME for name in names)


def ends(estimates: Sequence[Estimate]) -> Floats:
    """(3, estimates) values, lows and highs; NaN where undefined."""
    return np.array([(each.value, each.low, each.high) for each in estimates], float).reshape(-1, 3).T


def held_out_and_training(axes: Axes, x: Floats, held_out: Floats, training: Floats) -> None:
    marker = "o" if len(x) <= 15 else ""
    axes.plot(x, held_out, color=BLUE, marker=marker, label=Message("legend-held-out", "held-out rows"))
    label = Message("legend-training", "training rows")
    axes.plot(x, training, color=ORANGE, linestyle="--", marker=marker and "s", label=label)


def mark_choice(axes: Axes, x: float, label: str = "") -> None:
    axes.axvline(x, color=INK, linewidth=1, linestyle=":", label=label or chosen())


def chosen() -> Message:
    return Message("legend-chosen", "chosen")


def mark_sides(axes: Axes, x: Floats, best: int) -> None:
    """Name the sides of the best held-out score, in a strip above the curves. Call it last."""
    low, high = axes.get_ylim()
    axes.set_ylim(low, high * (high / low) ** 0.1 if axes.get_yscale() == "log" else high + (high - low) / 10)
    left, right = axes.set_xlim(axes.get_xlim())
    if best > 0:
        side = Message("side-underfitting", "← underfitting")
        axes.text(0.02, 0.98, side, va="top", color=GREY, transform=axes.transAxes)
    if best < len(x) - 1:
        axes.axvspan(x[best] if best else left, right, color=WASH, linewidth=0, zorder=0)
        side = Message("side-overfitting", "overfitting →")
        axes.text(0.98, 0.98, side, ha="right", va="top", color=GREY, transform=axes.transAxes)


def unit_square(axes: Axes) -> None:
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))


def legend_names(names: Sequence[str]) -> list[str]:
    """A user's texts; a legend would leave out one that started with an underscore."""
    shown = told_apart(names, lambda name: fitted(name, 300))
    return ["\u200b" * name.startswith("_") + name for name in shown]
