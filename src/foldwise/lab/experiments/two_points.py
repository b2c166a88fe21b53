"""A constant against a line, each fitted to two points: bias and variance at their plainest."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.messages import Message
from foldwise.lab import wave
from foldwise.lab.lesson import Frame, Layer, Lesson, Panel, Playground
from foldwise.lab.simulate import GRID, MOST_EXAMPLES, Simulation, tally
from foldwise.lab.wave import sine
from foldwise.report.drawing.plot import BLUE, INK, ORANGE, PALE, Axis, Mark, Plot, Series, Text, dots
from foldwise.report.layout import Exhibit
from foldwise.report.words import brief, capital, number

MODELS = ("constant", "line")
BATCH_DRAWS, BATCH_ROWS = 2_000, 200_000
DARTS = 150
# Each fit is a dart whose two coordinates are its errors at these places.
AIMED_AT = np.array([0.125, 0.875])


def run(rows: int = 2, noise: float = 0.0, draws: int = 100_000, seed: int = 0) -> Lesson:
    samples = partial(_samples, rows, noise, draws, seed)
    found = {
        model: tally((_fitted(x, y, degree, GRID) for x, y in samples()), GRID[:, None], sine(GRID), noise)
        for degree, model in enumerate(MODELS)
    }
    x, y = next(samples())
    one_by_one = [wave.polynomial(*pair, 1)(GRID) for pair in zip(x[:MOST_EXAMPLES], y, strict=False)]
    difference = float(np.abs(one_by_one - found["line"].examples[: len(one_by_one)]).max())
    darts = [_fitted(x[:DARTS], y[:DARTS], degree, AIMED_AT) - sine(AIMED_AT) for degree in (0, 1)]

    numbers = {model: each.summary() for model, each in found.items()}
    caveat = ""
    if rows == 2 and not noise:
        exact = [_exact(degree) for degree in (0, 1)]
        for model, (bias_squared, variance) in zip(MODELS, exact, strict=True):
            numbers[model] |= {"exact_bias_squared": bias_squared, "exact_variance": variance}
        constant, line = (" + ".join(brief(part, 4) for part in parts) for parts in exact)
        caveat = Message(
            "two-points-exact",
            "By integration, bias² + variance is exactly {constant} for the constant, and {line} for the "
            "line.",
            constant=constant,
            line=line,
        )
    elif rows <= 3 and noise:
        caveat = Message(
            "two-points-infinite",
            "On so few noisy points the line's variance is infinite: its figure never settles.",
        )
    names = _names()
    grid = wave.decomposition_grid(
        Message("two-points-model", "Model"), {names[model]: each for model, each in found.items()}
    )
    constant, line = (f"{number(each.bias_squared)} + {number(each.variance)}" for each in found.values())
    return Lesson(
        Message("two-points-lesson", "Bias is aim, and variance is scatter"),
        [
            Message(
                "two-points-set-up",
                "Draw {points}, fit a constant and a straight line, and repeat {draws:,} times. Bias is how "
                "far the mean of all those fits lies from the truth. Variance is how far one fit lies from "
                "that mean.",
                points=wave.points_in_words(rows, noise),
                draws=draws,
            ),
            Message(
                "two-points-moral",
                "You only ever get one sample, so both add to your error. A model that can come closer to "
                "the truth still loses if the rows are too few to hold it steady.",
            ),
        ],
        Message(
            "two-points-result",
            "Bias² + variance is {constant} for the constant, and {line} for the line. The {winner} wins.",
            constant=constant,
            line=line,
            winner=names[min(found, key=lambda model: found[model].error)],
        ),
        {**numbers, "largest_batch_difference": difference},
        _playground(found, x[: len(one_by_one)], y, noise),
        [
            *(
                Exhibit(
                    f"two-points-{model}",
                    capital(names[model]),
                    Message(
                        "two-points-fits-reading",
                        "Bias is the distance from the thick line to the dotted one. Variance is the band.",
                    ),
                    wave.plot_simulation(each),
                )
                for model, each in found.items()
            ),
            Exhibit(
                "two-points-dartboard",
                Message("two-points-darts", "The same fits as darts"),
                Message(
                    "two-points-darts-reading",
                    "A dart lands at one fit's errors near the two ends of the wave. The cross is their "
                    "mean.",
                ),
                _plot_darts(darts),
            ),
        ],
        [replace(grid, note=caveat)],
    )


def _names() -> dict[str, str]:
    return {
        "constant": Message("two-points-constant", "constant"),
        "line": Message("two-points-line", "line"),
    }


def _playground(found: Mapping[str, Simulation], x: Floats, y: Floats, noise: float) -> Playground:
    """x, y: (draws, rows), of the first draws."""

    def frame(sample: int) -> Frame:
        fits = {model: each.examples[sample] for model, each in found.items()}
        shapes = {f"{model}-fit": (GRID[[0, -1]], fit[[0, -1]]) for model, fit in fits.items()}
        errors = {model: number(wave.true_error(fit, noise)) for model, fit in fits.items()}
        return Frame({**shapes, "points": wave.points(x[sample], y[sample])}, errors)

    names = _names()
    panel = Panel(
        "two-points-sample",
        Message("two-points-sample", "One sample at a time"),
        Message("two-points-sample-reading", "Draw new samples, and see which of the two fits moves more."),
        wave.plot_truth(noise),
        [
            Layer("constant-fit", ORANGE, names["constant"], "dashed", 2.5),
            Layer("line-fit", BLUE, names["line"], size=2.5),
            replace(wave.POINTS, size=7),
        ],
    )
    readings = {
        model: Message("two-points-error", "Test error of the {model}", model=name)
        for model, name in names.items()
    }
    return Playground([], [panel], readings, frame, len(x))


def _samples(rows: int, noise: float, draws: int, seed: int) -> Iterator[tuple[Floats, Floats]]:
    """Batches of x and y, each (draws, rows)."""
    rng, step = np.random.default_rng(seed), min(BATCH_DRAWS, BATCH_ROWS // rows)
    for start in range(0, draws, step):
        x = rng.random((min(step, draws - start), rows))
        yield x, sine(x) + rng.normal(0, noise, x.shape)


def _fitted(x: Floats, y: Floats, degree: int, at: Floats) -> Floats:
    """(draws, len(at)) least-squares fits, of degree 0 or 1."""
    centre, level = x.mean(axis=1, keepdims=True), y.mean(axis=1, keepdims=True)
    slope = ((x - centre) * y).sum(axis=1) / np.square(x - centre).sum(axis=1)
    return np.asarray(level + degree * slope[:, None] * (at - centre))


def _exact(degree: int) -> tuple[float, float]:
    """Bias² and variance by Gauss-Legendre quadrature. The orders differ, so that two points never meet."""
    (first, u), (second, v), (at, w) = map(np.polynomial.legendre.leggauss, (30, 31, 40))
    x = (np.stack(np.meshgrid(first, second, indexing="ij"), axis=-1).reshape(-1, 2) + 1) / 2
    at, chance = (at + 1) / 2, np.outer(u, v).ravel() / 4
    fits = _fitted(x, sine(x), degree, at)
    mean = chance @ fits
    return float(np.square(mean - sine(at)) @ w / 2), float(chance @ np.square(fits - mean) @ w / 2)


def _plot_darts(darts: list[Floats]) -> Plot:
    angles = np.linspace(0, 2 * np.pi, 61)
    marks: list[Mark] = []
    for centre, model, thrown, colour in zip(
        (-3.3, 3.3), _names().values(), darts, (ORANGE, BLUE), strict=True
    ):
        on_board = thrown[np.hypot(*thrown.T) <= 3.2]
        lost = Message(
            "two-points-off-board",
            "{lost} of {darts} off the board",
            lost=len(thrown) - len(on_board),
            darts=len(thrown),
        )
        marks += [
            *(Series(centre + r * np.cos(angles), r * np.sin(angles), PALE, width=1) for r in (1, 2, 3)),
            dots(centre, 0, INK, size=4),
            dots(centre + on_board[:, 0], on_board[:, 1], colour, size=3),
            dots(centre + thrown[:, 0].mean(), thrown[:, 1].mean(), INK, marker="+", size=13),
            Text(centre, 3.55, model, size=12),
            Text(centre, -3.6, lost),
        ]
    x, y = (Axis(limits=(-reach, reach), ticks={}, names=True) for reach in (6.6, 4))
    return Plot(x, y, marks, to_scale=True)
