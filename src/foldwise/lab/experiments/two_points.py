"""A constant against a line, each fitted to two points: bias and variance at their plainest."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle

from foldwise.core.arrays import Floats
from foldwise.lab.lesson import Lesson
from foldwise.lab.tally import GRID, MOST_EXAMPLES, tally
from foldwise.lab.wave import decomposition_grid, draw_simulation, points_in_words, polynomial, sine
from foldwise.report.canvas import BLUE, INK, ORANGE, PALE
from foldwise.report.layout import Exhibit
from foldwise.report.words import brief, number
from foldwise.solvers.gram.block_moments import block_moments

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
    one_by_one = [polynomial(*pair, 1)(GRID) for pair in zip(x[:MOST_EXAMPLES], y, strict=False)]
    difference = float(np.abs(one_by_one - found["line"].examples[: len(one_by_one)]).max())
    darts = [_fitted(x[:DARTS], y[:DARTS], degree, AIMED_AT) - sine(AIMED_AT) for degree in (0, 1)]

    numbers = {model: each.summary() for model, each in found.items()}
    note = (
        "The fits are made in batches from the squared-loss engine's sums; the first "
        f"{len(one_by_one)} lines differ from one-by-one fits by at most {brief(difference, 1)}."
    )
    if rows == 2 and not noise:
        exact = {model: _exact(degree) for degree, model in enumerate(MODELS)}
        for model, (bias_squared, variance) in exact.items():
            numbers[model] |= {"exact_bias_squared": bias_squared, "exact_variance": variance}
        pairs = (f"{brief(b, 4)} and {brief(v, 4)} for the {model}" for model, (b, v) in exact.items())
        note = f"By integration, bias² and variance are exactly {', and '.join(pairs)}. {note}"
    elif rows <= 3 and noise:
        note = f"On so few noisy points the line's variance is infinite: its figure never settles. {note}"
    parts = (
        f"{model} {number(each.bias_squared)} + {number(each.variance)}" for model, each in found.items()
    )
    return Lesson(
        "Bias is aim, and variance is scatter",
        [
            f"Draw {points_in_words(rows, noise)}, fit a constant and a straight line, and repeat {draws:,} "
            "times. Bias is how far the mean of all those fits lies from the truth. Variance is how far "
            "one fit strays from that mean.",
            "You only ever get one sample, so you pay for both. A model that can come closer to the truth "
            "still loses if the rows are too few to hold it steady.",
        ],
        f"Bias² + variance: {'; '.join(parts)}. The {min(found, key=lambda model: found[model].error)} wins.",
        {**numbers, "largest_batch_difference": difference},
        [
            *(
                Exhibit(
                    f"two-points-{model}",
                    f"The {model}",
                    "Bias is the distance from the thick line to the dotted one; variance is the band.",
                    partial(draw_simulation, each),
                )
                for model, each in found.items()
            ),
            Exhibit(
                "two-points-dartboard",
                "The same fits as darts",
                "A dart lands at one fit's errors near the two ends of the wave; the cross is the mean aim.",
                partial(_draw_darts, darts),
            ),
        ],
        [replace(decomposition_grid("Model", found), note=note)],
    )


def _samples(rows: int, noise: float, draws: int, seed: int) -> Iterator[tuple[Floats, Floats]]:
    """Batches of x and y, each (draws, rows)."""
    rng, step = np.random.default_rng(seed), min(BATCH_DRAWS, BATCH_ROWS // rows)
    for start in range(0, draws, step):
        x = rng.random((min(step, draws - start), rows))
        yield x, sine(x) + rng.normal(0, noise, x.shape)


def _fitted(x: Floats, y: Floats, degree: int, at: Floats) -> Floats:
    """(draws, len(at)) least-squares fits. Each draw is one block of rows, so one pass sums them all."""
    draws, rows = x.shape
    sums = block_moments(x.reshape(-1, 1), y.ravel(), None, np.arange(draws).repeat(rows), draws, False)
    slope = sums.spread[:, 0, 1:] / sums.spread[:, 0, :1] if degree else 0.0
    return np.asarray(sums.mean[:, 1:] + slope * (at - sums.mean[:, :1]))


def _exact(degree: int) -> tuple[float, float]:
    """Bias² and variance by Gauss-Legendre quadrature. The orders differ, so that two points never meet."""
    (first, u), (second, v), (at, w) = map(np.polynomial.legendre.leggauss, (30, 31, 40))
    x = (np.stack(np.meshgrid(first, second, indexing="ij"), axis=-1).reshape(-1, 2) + 1) / 2
    at, chance = (at + 1) / 2, np.outer(u, v).ravel() / 4
    fits = _fitted(x, sine(x), degree, at)
    mean = chance @ fits
    return float(np.square(mean - sine(at)) @ w / 2), float(chance @ np.square(fits - mean) @ w / 2)


def _draw_darts(darts: list[Floats], axes: Axes) -> None:
    for centre, model, thrown, colour in zip((-3.3, 3.3), MODELS, darts, (ORANGE, BLUE), strict=True):
        for radius in (0.08, 1, 2, 3):
            axes.add_patch(Circle((centre, 0), radius, fill=radius < 1, color=PALE if radius >= 1 else INK))
        on_board = thrown[np.hypot(*thrown.T) <= 3.2]
        axes.plot(centre + on_board[:, 0], on_board[:, 1], "o", color=colour, markersize=3, alpha=0.7, mew=0)
        axes.plot(centre + thrown[:, 0].mean(), thrown[:, 1].mean(), "X", color=INK, mec="white", ms=10)
        axes.text(centre, 3.3, model, ha="center", size=12)
        axes.text(centre, -3.8, f"{len(thrown) - len(on_board)} of {len(thrown)} off the board", ha="center")
    axes.set(xlim=(-6.6, 6.6), ylim=(-4, 4), xticks=[], yticks=[], aspect="equal")
    axes.set_axis_off()
