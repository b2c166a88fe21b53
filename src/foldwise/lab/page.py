"""The experiments that were run, as numbers, as text and as one page.

Every position of the sliders is turned into text here, so the page's script has only to swap it in.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from markupsafe import Markup

from foldwise.core.arrays import Bools, Floats
from foldwise.core.catalogue import SOURCE_LANGUAGE, current_language
from foldwise.core.messages import Message
from foldwise.lab.lesson import Frame, Layer, Lesson, Panel, Playground
from foldwise.report.drawing.axes import scene
from foldwise.report.drawing.plot import INK, Series, dots, swatch
from foldwise.report.drawing.svg import Sheet
from foldwise.report.layout import Section
from foldwise.report.page import render
from foldwise.report.terminal import WIDTH, paragraph
from foldwise.report.words import brief, sentences, series

# Paths are written in whole tenths of a point.
UNITS_A_POINT = 10
HEIGHT = 185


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
                "On real data nobody knows the target function. Here we choose it, so every error can be "
                "measured. In most experiments it is the wave f(x) = sin(2πx), for x from 0 to 1. One point "
                "is a sample, one draw of samples is a data set, and a function fitted to a data set is a "
                "hypothesis. Every number on this page was computed in this run, at every position of the "
                "sliders.",
            ),
            without_scripts=Message(
                "lab-without-scripts", "Scripts are off, so each slider stays at its first position."
            ),
            new_data_set=Message("lab-new-data-set", "New data set"),
            playgrounds={name: embed(lesson.playground) for name, lesson in self.lessons.items()},
            units_a_point=UNITS_A_POINT,
        )

    def __str__(self) -> str:
        lines = []
        for name, lesson in self.lessons.items():
            flags = series((f"--{flag}" for flag in self.unused[name]), 5)
            unused = flags and Message("lab-unused-flags", "(It does not use {flags}.)", flags=flags)
            lines += paragraph(sentences(lesson.result, unused), WIDTH, label=name.ljust(15))
        return "\n".join(line.plain for line in lines)

    def _section(self, name: str) -> Section:
        lesson, flags = self.lessons[name], dict[str, object](self.settings[name])
        if current_language() != SOURCE_LANGUAGE:
            flags["language"] = current_language()
        command = " ".join(["foldwise lab", name, *(f"--{k} {v}" for k, v in flags.items())])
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
    """A panel's backdrop, and the `d` attributes of the SVG paths that move over it.

    A marker above or below the chart stays on its edge, as a triangle that points the way.
    """

    def __init__(self, panel: Panel, frames: Sequence[Frame]) -> None:
        self.panel = panel
        self._low, self._high = sorted(scene(panel.backdrop).y.limits)
        heights = [each.shapes[layer.key][1] for layer in panel.layers if layer.is_markers for each in frames]
        marks = [*(_legend_entry(layer) for layer in panel.layers if layer.label), *panel.backdrop.marks]
        if self._is_beyond(np.concatenate([[], *heights])).any():
            marks.append(dots([], [], INK, Message("lab-beyond", "beyond the scale"), "^"))
        self._sheet = Sheet(replace(panel.backdrop, marks=marks, height=HEIGHT))
        # The template adds the layers and the closing tag.
        self.open_svg = Markup(self._sheet.svg(panel.name).removesuffix("</svg>"))
        # Most shapes are the same at many positions.
        self._known: dict[tuple[str, bytes], dict[str, str]] = {}

    def paths(self, frame: Frame) -> dict[str, str]:
        """By each layer's key. A layer of markers has a second path, for its triangles."""
        paths: dict[str, str] = {}
        for layer in self.panel.layers:
            shape = np.array(frame.shapes[layer.key], float)
            if (key := (layer.key, shape.tobytes())) not in self._known:
                self._known[key] = (self._markers if layer.is_markers else self._lines)(layer, *shape)
            paths |= self._known[key]
        return paths

    def _is_beyond(self, y: Floats) -> Bools:
        return (y < self._low) | (y > self._high)

    def _places(self, x: Floats, y: Floats) -> Floats:
        return np.round(np.column_stack([self._sheet.across(x), self._sheet.down(y)]) * UNITS_A_POINT)

    def _lines(self, layer: Layer, x: Floats, y: Floats) -> dict[str, str]:
        places = self._places(x, y)
        kept = ~np.isnan(places).any(axis=1)
        lines = np.split(places[kept].astype(int), np.flatnonzero(np.diff(np.flatnonzero(kept)) > 1) + 1)
        # Steps from point to point take fewer digits than places do.
        pieces = (
            f"M{line[0, 0]} {line[0, 1]}l{' '.join(map(str, np.diff(line, axis=0).ravel().tolist()))}"
            for line in lines
            if len(line) > 1
        )
        return {layer.key: "".join(pieces).replace(" -", "-")}

    def _markers(self, layer: Layer, x: Floats, y: Floats) -> dict[str, str]:
        """An undefined value has no marker."""
        x, y = x[~np.isnan(y)], y[~np.isnan(y)]
        places, beyond = self._places(x, y.clip(self._low, self._high)).astype(int), self._is_beyond(y)
        half = round(0.7 * layer.size * UNITS_A_POINT)
        rises = np.where(y[beyond] > self._high, 2 * half, -2 * half)
        triangles = (
            f"M{across} {down}l{half} {rise}h{-2 * half}z"
            for (across, down), rise in zip(places[beyond].tolist(), rises.tolist(), strict=True)
        )
        return {
            layer.key: "".join(f"M{across} {down}h1" for across, down in places[~beyond].tolist()),
            f"{layer.key}-beyond": "".join(triangles),
        }


def _legend_entry(layer: Layer) -> Series:
    if layer.style in ("area", "cells"):
        return swatch(layer.colour, layer.label, 0.3 if layer.style == "area" else 1.0)
    if layer.is_markers:
        return dots([], [], layer.colour, layer.label, "o" if layer.style == "dots" else "s")
    return Series([], [], layer.colour, layer.label, dash=layer.style, width=layer.size)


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
    frames = playground.frames()
    panels = [DrawnPanel(panel, list(frames.values())) for panel in playground.panels]
    names = [control.name for control in playground.controls]

    def texts_at(position: tuple[float, ...]) -> dict[str, str]:
        data_set, *values = position
        which = Message(
            "lab-data-set-of", "Data set {number} of {count}", number=data_set + 1, count=playground.data_sets
        )
        texts = {name: brief(value, 6) for name, value in zip(names, values, strict=True)}
        texts |= {"data_set": which, **frames[position].texts}
        for drawn in panels:
            texts |= drawn.paths(frames[position])
        return texts

    shown = texts_at((0, *(control.start for control in playground.controls)))
    places: dict[str, int] = {}
    rows = [[places.setdefault(text, len(places)) for text in texts_at(each).values()] for each in frames]
    return Embedded(playground, panels, list(shown), list(places), rows, shown)
