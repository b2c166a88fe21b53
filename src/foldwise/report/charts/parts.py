"""Axes and marks that several charts share."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from rich.cells import cell_len

from foldwise.core.arrays import Floats
from foldwise.core.estimate import Estimate
from foldwise.core.messages import Message
from foldwise.report.drawing.plot import Axis, Mark, Plot, Rule, Series, Strip
from foldwise.report.drawing.scales import scene
from foldwise.report.drawing.style import BLUE, INK, ORANGE, WASH
from foldwise.report.drawing.text import fitted, on_two_lines
from foldwise.report.words import brief, told_apart

ROW_HEIGHT, TWO_LINE_ROW_HEIGHT = 17, 25
# A row's name gets two lines where any name has more cells than this.
LONG_NAME = 28
# Beyond this ratio between the largest and the smallest value, an axis is logarithmic.
WIDE_RANGE = 30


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
        "complexity": Message("axis-complexity", "effective degrees of freedom"),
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


def by_rows(x: Axis, names: Sequence[str], marks: Sequence[Mark], points: float = 185) -> Plot:
    """A plot with one row for each name. The rows are numbered from 0 at the top."""
    are_long = any(cell_len(name) > LONG_NAME for name in names)
    cut = on_two_lines if are_long else fitted
    rows = named_axis(told_apart(names, lambda name: cut(name, points)), downwards=True)
    return Plot(x, rows, marks, (TWO_LINE_ROW_HEIGHT if are_long else ROW_HEIGHT) * max(len(names), 3))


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
    return told_apart(names, lambda name: fitted(name, 300))
