"""Turn every frame of a playground into text, so that the page's script has only to swap it in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes

from foldwise.core.messages import Message
from foldwise.lab.playground import Layer, Panel, Playground, Shape
from foldwise.report.canvas import chart
from foldwise.report.words import brief

# Paths are written in whole tenths of a point.
UNITS_A_POINT = 10
# A wild fit is cut off this far outside its chart, where the cut cannot be seen.
FARTHEST = 50_000
HEIGHT = 220
_LEGEND_STYLES = {"solid": "-", "dashed": "--", "dotted": ":", "dots": "o", "squares": "s", "area": "s"}


class DrawnPanel:
    """A panel's backdrop, and the map from the chart's units to places on it."""

    def __init__(self, panel: Panel) -> None:
        self.panel = panel
        figure = chart(self._draw, HEIGHT)
        # The template adds the layers and the closing tag.
        self.open_svg = Markup(figure.svg(panel.name).rstrip().removesuffix("</svg>"))
        (axes,) = figure.axes
        self._to_figure = (axes.transData + figure.transFigure.inverted()).frozen()
        self._size = figure.get_size_inches() * 72 * UNITS_A_POINT
        box = axes.get_position()
        self.clip = np.round(np.array([[box.x0, 1 - box.y1], box.size]) * self._size).ravel().tolist()

    def _draw(self, axes: Axes) -> None:
        for layer in self.panel.layers:
            if layer.label:
                alpha = 0.3 if layer.style == "area" else 1
                axes.plot(
                    [], [], _LEGEND_STYLES[layer.style], color=layer.colour, alpha=alpha, label=layer.label
                )
        self.panel.backdrop(axes)

    def path(self, layer: Layer, shape: Shape) -> str:
        """The `d` attribute of an SVG path."""
        across, up = self._to_figure.transform(np.column_stack(shape).astype(float)).T
        places = np.clip(np.column_stack([across, 1 - up]) * self._size, -FARTHEST, FARTHEST).round()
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
        [places.setdefault(text, len(places)) for text in texts_at(*position).values()]
        for position in product(range(playground.samples), *(each.values for each in playground.controls))
    ]
    return Embedded(playground, panels, list(shown), list(places), frames, shown)
