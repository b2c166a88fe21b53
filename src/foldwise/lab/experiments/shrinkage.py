"""A penalty trades variance for bias."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.messages import Message
from foldwise.lab import wave
from foldwise.lab.lesson import (
    SAMPLES,
    Control,
    Frame,
    Layer,
    Lesson,
    Panel,
    Playground,
    half_decades,
    several,
    upright,
)
from foldwise.lab.simulate import GRID, Simulation, Tally
from foldwise.report.drawing.plot import BLUE, GREEN, GREY, INK, ORANGE, RED, SKY, Axis, Plot, Series
from foldwise.report.layout import Exhibit
from foldwise.report.words import brief, number

SLIDER_LAMBDAS = half_decades(-9, 2)
FAINT, MODERATE, HEAVY = 1e-9, 1e-2, 100.0


def run(rows: int = 15, noise: float = 0.3, degree: int = 9, draws: int = 30, seed: int = 0) -> Lesson:
    samples = partial(_samples, rows, noise, draws, seed)
    tallies = {alpha: Tally(GRID[:, None], wave.sine(GRID), noise) for alpha in SLIDER_LAMBDAS}
    for x, y in samples():
        for sums, fit in zip(tallies.values(), _ridge_fits(x, y, degree), strict=True):
            sums.add(fit[None])
    found = {alpha: sums.result() for alpha, sums in tallies.items()}
    titles = {
        FAINT: Message("shrinkage-faint", "A faint penalty"),
        MODERATE: Message("shrinkage-moderate", "A moderate penalty"),
        HEAVY: Message("shrinkage-heavy", "A heavy penalty"),
    }
    best = min(titles, key=lambda alpha: found[alpha].error)
    grid = wave.decomposition_grid("λ", {brief(alpha): found[alpha] for alpha in titles})
    note = Message(
        "shrinkage-note",
        "The mean of {draws:,} fits varies too, so variance / {draws:,} has been taken off each bias². "
        "Where bias² is near zero, that can leave it a little below zero.",
        draws=draws,
    )
    return Lesson(
        Message("shrinkage-lesson", "A penalty trades variance for bias"),
        [
            Message(
                "shrinkage-set-up",
                "Draw {points}, fit a polynomial of degree {degree}, and add λ times the sum of its squared "
                "coefficients to the error. That is ridge regression. The same {draws:,} samples are fitted "
                "at each λ.",
                points=wave.points_in_words(rows, noise),
                degree=degree,
                draws=draws,
            ),
            Message(
                "shrinkage-moral",
                "With too small a λ, each fit follows its own sample and the fits scatter. With too large a "
                "one, they agree with each other on a nearly flat line. The degree never changes; only λ "
                "does.",
            ),
        ],
        Message(
            "shrinkage-result",
            "Of a faint, a moderate and a heavy penalty, error is least at λ = {best} ({error}). From the "
            "faint to the heavy one, variance goes from {faint} to {heavy}.",
            best=brief(best),
            error=number(found[best].error),
            faint=number(found[FAINT].variance),
            heavy=number(found[HEAVY].variance),
        ),
        {"lambdas": [{"lambda": alpha, **found[alpha].summary()} for alpha in titles], "best_lambda": best},
        _playground(found, list(islice(samples(), SAMPLES)), noise),
        [
            Exhibit(
                f"shrinkage-{place}",
                f"{title}: λ = {brief(alpha)}",
                Message(
                    "shrinkage-parts",
                    "Bias² is {bias} and variance is {variance}.",
                    bias=number(found[alpha].bias_squared),
                    variance=number(found[alpha].variance),
                ),
                wave.plot_simulation(found[alpha]),
            )
            for place, (alpha, title) in enumerate(titles.items(), 1)
        ],
        [replace(grid, note=note, marked=list(titles).index(best))],
    )


def _samples(rows: int, noise: float, draws: int, seed: int) -> Iterator[tuple[Floats, Floats]]:
    rng = np.random.default_rng(seed)
    return (wave.sample(rng, rows, noise) for _ in range(draws))


def _ridge_fits(x: Floats, y: Floats, degree: int) -> Floats:
    """(lambdas, points) at `GRID`."""
    # The powers share a range already. Standardising a sample that misses the right end would blow them up.
    return np.asarray(wave.ridge(x, degree, SLIDER_LAMBDAS) @ y @ wave.powers(GRID, degree).T)


def _playground(
    found: Mapping[float, Simulation], samples: Sequence[tuple[Floats, Floats]], noise: float
) -> Playground:
    def frame(sample: int, alpha: float) -> Frame:
        here = found[alpha]
        parts = _parts(here)
        shapes = {
            "fits": several(GRID[1::3], here.examples[:, 1::3]),
            "mean": (GRID, here.mean),
            "fit": (GRID, here.examples[sample]),
            "points": wave.points(*samples[sample]),
            "position": upright(alpha),
            "parts": ([alpha] * len(parts), list(parts.values())),
        }
        return Frame(shapes, {name: number(value) for name, value in parts.items()})

    fits = Panel(
        "shrinkage-fits",
        Message("shrinkage-fits", "Fits to many samples"),
        Message(
            "shrinkage-fits-reading",
            "Variance is their scatter. Bias is how far their mean is from the truth.",
        ),
        wave.plot_truth(noise),
        [
            Layer("fits", SKY, wave.single_fits(), size=0.6),
            Layer("mean", BLUE, wave.their_mean(), size=2.5),
            Layer("fit", RED, Message("shrinkage-this-fit", "fit to the points shown"), "dashed"),
            wave.POINTS,
        ],
    )
    trade = Panel(
        "shrinkage-trade",
        Message("shrinkage-trade", "Bias² and variance against λ"),
        Message(
            "shrinkage-trade-reading",
            "The best λ is where their sum is least. Where variance is huge, bias² is only roughly measured.",
        ),
        _plot_trade(found),
        [Layer("position", GREY, style="dotted", size=1), Layer("parts", INK, style="dots", size=7)],
    )
    control = Control("alpha", "λ", SLIDER_LAMBDAS, MODERATE)
    return Playground([control], [fits, trade], _labels(), frame, len(samples))


def _parts(found: Simulation) -> dict[str, float]:
    return {
        "bias_squared": found.bias_squared,
        "variance": found.variance,
        "sum": found.bias_squared + found.variance,
    }


def _labels() -> dict[str, str]:
    labels = wave.part_labels()
    return {name: labels[name] for name in ("bias_squared", "variance")} | {
        "sum": Message("shrinkage-sum", "Their sum")
    }


def _plot_trade(found: Mapping[float, Simulation]) -> Plot:
    parts = [_parts(each) for each in found.values()]
    lines = [
        Series(list(found), [each[name] for each in parts], colour, label, dash=dash)
        for (name, label), colour, dash in zip(
            _labels().items(), (ORANGE, GREEN, BLUE), ("dashed", "dashdot", "solid"), strict=True
        )
    ]
    # Variance soars under a faint penalty, and is cut off so that the valley shows.
    top = 1.6 * parts[-1]["sum"]
    return Plot(Axis("λ", scale="log"), Axis(wave.squared_error(), limits=(-top / 20, top)), lines)
