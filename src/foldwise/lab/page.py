"""The experiments that were run, as numbers, as text and as one page.

Every position of the sliders is turned into text here, so the page's script has only to swap it in.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from markupsafe import Markup

from foldwise.core.messages import Message
from foldwise.lab.lesson import Layer, Lesson, Panel, Playground, Shape
from foldwise.report.drawing.plot import Series, dots, swatch
from foldwise.report.drawing.svg import Sheet
from foldwise.report.layout import Section
from foldwise.report.page import render
from foldwise.report.terminal import WIDTH, paragraph
from foldwise.report.words import brief, sentences, series

# Paths are written in whole tenths of a point.
UNITS_A_POINT = 10
HEIGHT = 220


@dataclass(frozen=True)
class Lab:
    """By experiment: what it showed, the settings that it ran with, and the flags that it has no use for."""

    lessons: Mapping[str, Lesson]
    settings: Mapping[str, Mapping[str, float]]
    unused: Mapping[str, list[str]]

    def summary(self) -> dict[str, Any]:
        return {
            name: {"settings": dict(self.settings[name]), **lesson.numbers}
            for name, lesson in self.lessons.items()
        }

    def page(self) -> str:
        return render(
            "lecture.html",
            Message("lab-title", "The foldwise lab"),
            [self._section(name) for name in self.lessons],
            script_file="playground.js",
            introduction=Message(
                "lab-introduction",
                "On real data nobody knows the truth. Here we choose it, so every error can be measured. The "
                "wave is f(x) = sin(2πx), with x uniform from 0 to 1. Every number on this page was measured "
                "in this run, at every position of the sliders.",
            ),
            without_scripts=Message(
                "lab-without-scripts", "Scripts are off, so each slider stays at its first position."
            ),
            new_sample=Message("lab-new-sample", "New sample"),
            playgrounds={name: embed(lesson.playground) for name, lesson in self.lessons.items()},
            units_a_point=UNITS_A_POINT,
        )

    def __str__(self) -> str:
        lines = []
        for name, lesson in self.lessons.items():
            flags = series((f"--{flag}" for flag in self.unused[name]), 5)
            unused = flags and Message("lab-unused-flags", "(It does not use {flags}.)", flags=flags)
            lines += paragraph(sentences(lesson.result, unused), WIDTH, label=name.ljust(12))
        return "\n".join(line.plain for line in lines)

    def _section(self, name: str) -> Section:
        lesson = self.lessons[name]
        command = " ".join(["foldwise lab", name, *(f"--{k} {v}" for k, v in self.settings[name].items())])
        return Section(
            name,
            lesson.title,
            lesson.paragraphs,
            points=[(Message("lab-measured", "Measured"), lesson.result)],
            exhibits=lesson.exhibits,
            grids=lesson.grids,
            notes=[Message("lab-repeat", "Repeat it with: {command}", command=command)],
        )


class DrawnPanel:
    """A panel's backdrop, and the map from the chart's units to places on it."""

    def __init__(self, panel: Panel) -> None:
        self.panel = panel
        legend = [_legend_entry(layer) for layer in panel.layers if layer.label]
        self._sheet = sheet = Sheet(
            replace(panel.backdrop, marks=[*legend, *panel.backdrop.marks], height=HEIGHT)
        )
        # The template adds the layers and the closing tag.
        self.open_svg = Markup(sheet.svg(panel.name).removesuffix("</svg>"))

    def path(self, layer: Layer, shape: Shape) -> str:
        """The `d` attribute of an SVG path."""
        x, y = shape
        places = (np.column_stack([self._sheet.across(x), self._sheet.down(y)]) * UNITS_A_POINT).round()
        pieces = np.split(places, np.flatnonzero(np.isnan(places).any(axis=1)))
        lines = [piece[~np.isnan(piece).any(axis=1)].astype(int) for piece in pieces]
        if layer.style in ("dots", "squares"):
            return "".join(f"M{x} {y}h1" for line in lines for x, y in line.tolist())
        # Steps from point to point take fewer digits than places do.
        steps = (np.diff(line, axis=0).ravel().tolist() for line in lines if len(line) > 1)
        starts = (line[0] for line in lines if len(line) > 1)
        return "".join(
            f"M{x} {y}l{' '.join(map(str, rest))}" for (x, y), rest in zip(starts, steps, strict=True)
        )


def _legend_entry(layer: Layer) -> Series:
    if layer.style == "area":
        return swatch(layer.colour, layer.label, 0.3)
    if layer.style in ("dots", "squares"):
        return dots([], [], layer.colour, layer.label, "o" if layer.style == "dots" else "s")
    return Series([], [], layer.colour, layer.label, dash=layer.style)


@dataclass(frozen=True)
class Embedded:
    """frames: for each position, the place in `texts` of each key's text. The last slider varies fastest.

    shown: the texts of the first position, which the page holds for a reader without scripts.
    """

    playground: Playground
    panels: Sequence[DrawnPanel]
    keys: Sequence[str]
    texts: Sequence[str]
    frames: Sequence[Sequence[int]]
    shown: Mapping[str, str]


def embed(playground: Playground) -> Embedded:
    panels = [DrawnPanel(panel) for panel in playground.panels]
    names = [control.name for control in playground.controls]

    def texts_at(sample: int, *values: float) -> dict[str, str]:
        settings = dict(zip(names, values, strict=True))
        frame = playground.frame(sample, **settings)
        paths = {
            layer.key: drawn.path(layer, frame.shapes[layer.key])
            for drawn in panels
            for layer in drawn.panel.layers
        }
        which = Message(
            "lab-sample-of", "Sample {number} of {count}", number=sample + 1, count=playground.samples
        )
        labels = {name: brief(value, 6) for name, value in settings.items()}
        return dict(sample=which, **labels, **frame.texts, **paths)

    shown = texts_at(0, *(control.start for control in playground.controls))
    places: dict[str, int] = {}
    frames = [
        [places.setdefault(text, len(places)) for text in texts_at(sample, *position).values()]
        for sample in range(playground.samples)
        for position in product(*(each.values for each in playground.controls))
    ]
    return Embedded(playground, panels, list(shown), list(places), frames, shown)
