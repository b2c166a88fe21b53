"""Bias and variance of hypotheses that are linear in their coefficients, and the pictures of both."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.messages import Message
from foldwise.lab import wave
from foldwise.lab.lesson import MARKERS, POSITION, Frame, Layer, Panel, Shape, Style, several, upright
from foldwise.lab.simulate import GRID
from foldwise.report.drawing.plot import BLUE, GREEN, ORANGE, RED, SKY, Axis, Plot, Series, band, swatch
from foldwise.report.layout import Grid
from foldwise.report.words import number

# The parts of the error that change with the model, and how each one's curve is drawn.
_CURVES: Sequence[tuple[str, str, Style]] = (
    ("bias_squared", ORANGE, "dashed"),
    ("variance", GREEN, "dashdot"),
    ("error", BLUE, "solid"),
)


@dataclass(frozen=True, eq=False)
class Decomposition:
    """average, variances: the mean and the variance of the hypotheses, at each point of `GRID`.

    noise: its variance. standard_error: of `error`, where that is a mean over random draws.
    """

    average: Floats
    variances: Floats
    noise: float
    standard_error: float

    @property
    def bias_squared(self) -> float:
        return float(np.square(self.average - wave.sine(GRID)).mean())

    @property
    def variance(self) -> float:
        return float(self.variances.mean())

    @property
    def error(self) -> float:
        return self.bias_squared + self.variance + self.noise

    def summary(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in (*labels(), "standard_error")}


def decompose(
    basis: Floats, mean: Floats, covariance: Floats, noise: float, standard_error: float = 0.0
) -> Decomposition:
    """From the mean and the covariance of the coefficients. basis: (points, coefficients) at `GRID`."""
    # Rounding can leave a variance of zero a little below it.
    variances = np.maximum((basis @ covariance * basis).sum(axis=1), 0)
    return Decomposition(basis @ mean, variances, noise**2, standard_error)


def squared_distances(basis: Floats, coef: Floats) -> Floats:
    """(hypotheses,) the mean squared distance of each from the target function, without its curve."""
    target = wave.sine(GRID)
    squares = ((coef @ (basis.T @ basis) - 2 * target @ basis) * coef).sum(axis=1) + target @ target
    return np.asarray(squares / len(GRID))


def labels() -> dict[str, str]:
    """By the attributes of a `Decomposition`."""
    return {
        "bias_squared": Message("lab-bias-squared", "Bias²"),
        "variance": Message("lab-variance", "Variance"),
        "noise": Message("lab-noise", "Noise"),
        "error": Message("lab-error", "Expected test error"),
    }


def table(first_column: str, found: Mapping[str, Decomposition], note: str) -> Grid:
    """The row with the least error is marked."""
    header = [first_column, *labels().values()]
    rows = [[name, *(number(getattr(each, part)) for part in labels())] for name, each in found.items()]
    if any(each.standard_error for each in found.values()):
        header.append(Message("lab-standard-error", "Its standard error"))
        for row, each in zip(rows, found.values(), strict=True):
            row.append(number(each.standard_error, 2))
    title = Message("lab-decomposition", "Expected test error = bias² + variance + noise")
    return Grid(title, header, rows, note, marked=int(np.argmin([each.error for each in found.values()])))


def plot_hypotheses(found: Decomposition, examples: Floats) -> Plot:
    """examples: (hypotheses, points) at `GRID`."""
    average, sd = found.average, np.sqrt(found.variances)
    marks = (
        Series(*_thinned(examples), SKY, _hypotheses(), width=0.6, opacity=0.7),
        Series(GRID, average, BLUE, average_hypothesis(), width=2.5),
        band(GRID, average - sd, average + sd),
        swatch(BLUE, Message("lab-one-sd", "± 1 SD"), 0.15),
    )
    return wave.plot_target(found.noise**0.5, marks=marks)


def trade_panels(name: str, title: str, reading: str, x: Axis, simplest: Decomposition) -> list[Panel]:
    """Many hypotheses at one setting, and the parts of the error against that setting."""
    hypotheses = Panel(
        f"{name}-hypotheses",
        Message("lab-many-hypotheses", "One hypothesis for each data set"),
        Message(
            "lab-many-hypotheses-reading",
            "Variance is their scatter. Bias is how far the average hypothesis is from the target function.",
        ),
        wave.plot_target(simplest.noise**0.5),
        [
            Layer("hypotheses", SKY, _hypotheses(), size=0.6),
            Layer("average", BLUE, average_hypothesis(), size=2.5),
            Layer("hypothesis", RED, Message("lab-this-hypothesis", "this data set's hypothesis"), "dashed"),
            wave.POINTS,
        ],
    )
    # The variance of a rich model soars, and is cut off so that the valley shows.
    top = 1.5 * simplest.error
    backdrop = Plot(x, Axis(wave.squared_error(), limits=(-top / 25, top)), [])
    curves = [Layer(f"{part}-curve", colour, labels()[part], dash) for part, colour, dash in _CURVES]
    return [hypotheses, Panel(f"{name}-trade", title, reading, backdrop, [POSITION, *curves, MARKERS])]


def trade_frame(
    found: Mapping[float, Decomposition], setting: float, examples: Floats, data_set: int, points: Shape
) -> Frame:
    """What `trade_panels` show at one setting. `points` are those of the example numbered `data_set`."""
    here, parts = found[setting], [part for part, _, _ in _CURVES]
    shapes = {
        "hypotheses": _thinned(examples),
        "average": _thinned(here.average[None]),
        "hypothesis": _thinned(examples[[data_set]]),
        "points": points,
        "position": upright(setting),
        "markers": ([setting] * len(parts), [getattr(here, part) for part in parts]),
    }
    for part in parts:
        shapes[f"{part}-curve"] = list(found), [getattr(each, part) for each in found.values()]
    return Frame(shapes, {part: number(getattr(here, part)) for part in labels()})


def average_hypothesis() -> Message:
    return Message("lab-average-hypothesis", "average hypothesis")


def _hypotheses() -> Message:
    return Message("lab-hypotheses", "hypotheses")


def _thinned(curves: Floats) -> Shape:
    """Every third point of `GRID` is enough for the eye, and keeps the page small."""
    return several(GRID[1::3], curves[:, 1::3])
