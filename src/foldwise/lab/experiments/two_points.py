"""A constant against a line, each fitted to two points: bias and variance at their plainest."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.messages import Message
from foldwise.lab import decomposition, wave
from foldwise.lab.decomposition import Decomposition, decompose, squared_distances
from foldwise.lab.lesson import (
    MARKERS,
    POSITION,
    Control,
    Frame,
    Layer,
    Lesson,
    Panel,
    Playground,
    Shape,
    half_decades,
    upright,
)
from foldwise.lab.simulate import GRID, MOST_EXAMPLES
from foldwise.lab.wave import sine
from foldwise.report.drawing.plot import BLUE, INK, ORANGE, PALE, Axis, Mark, Plot, Series, Text, dots, tint
from foldwise.report.layout import Exhibit
from foldwise.report.words import brief, capital, count, number, percent

MODELS = ("constant", "line")
BASIS = wave.powers(GRID, 1)
BATCH_DRAWS, BATCH_ROWS = 2_000, 200_000
DARTS = 150
# Each hypothesis is a dart whose two coordinates are its errors at these places.
AIMED_AT = np.array([0.125, 0.875])


@dataclass(frozen=True)
class _Stop:
    """The experiment after some draws: the last data set, and the means so far. Arrays start with the model.

    coef, average: the intercept and the slope. wins: the share of data sets on which the line did better.
    """

    points: Shape
    coef: Floats
    errors: Floats
    average: Floats
    mean_errors: Floats
    wins: float


def run(rows: int = 2, noise: float = 0.0, draws: int = 100_000, seed: int = 0) -> Lesson:
    found, stops = _repeat(rows, noise, draws, seed)
    first = _fitted(*next(_data_sets(rows, noise, draws, seed)))[:DARTS].swapaxes(0, 1)
    numbers = {model: each.summary() for model, each in found.items()}
    note = ""
    if rows == 2 and not noise:
        exact = _exact()
        for model, (bias_squared, variance) in zip(MODELS, exact, strict=True):
            numbers[model] |= {"exact_bias_squared": bias_squared, "exact_variance": variance}
        constant, line = (" + ".join(brief(part, 4) for part in parts) for parts in exact)
        note = Message(
            "two-points-exact",
            "By integration, bias² + variance is exactly {constant} for the constant, and {line} for the "
            "line.",
            constant=constant,
            line=line,
        )
    elif rows <= 3 and noise:
        note = Message(
            "two-points-infinite",
            "On so few noisy samples the line's variance is infinite: its figures never settle.",
        )
    names = _names()
    constant, line = (f"{number(each.bias_squared)} + {number(each.variance)}" for each in found.values())
    return Lesson(
        Message("two-points-lesson", "Bias is aim, and variance is scatter"),
        [
            Message(
                "two-points-set-up",
                "Draw a data set of {points}, fit a constant and a straight line, and repeat {draws:,} "
                "times. The mean of a model's hypotheses is its average hypothesis. Bias is how far that "
                "lies from the target function. Variance is how far one hypothesis lies from the average.",
                points=wave.points_in_words(rows, noise),
                draws=draws,
            ),
            Message(
                "two-points-moral",
                "You only ever get one data set, so both add to your error. A model can win on most data "
                "sets and still lose on average, if the samples are too few to hold it steady.",
            ),
        ],
        Message(
            "two-points-result",
            "The line does better on {share} of the data sets. Bias² + variance is {constant} for the "
            "constant, and {line} for the line. The {winner} wins on average.",
            share=percent(stops[draws].wins),
            constant=constant,
            line=line,
            winner=names[min(found, key=lambda model: found[model].error)],
        ),
        {**numbers, "line_wins": stops[draws].wins},
        _playground(stops, noise),
        [
            *(
                Exhibit(
                    f"two-points-{model}",
                    capital(names[model]),
                    Message(
                        "two-points-fits-reading",
                        "Bias is the distance from the thick line to the dotted one. The wider the band, the "
                        "greater the variance.",
                    ),
                    decomposition.plot_hypotheses(found[model], coef[:MOST_EXAMPLES] @ BASIS.T),
                )
                for model, coef in zip(MODELS, first, strict=True)
            ),
            Exhibit(
                "two-points-dartboard",
                Message("two-points-darts", "The hypotheses as darts"),
                Message(
                    "two-points-darts-reading",
                    "A dart lands at one hypothesis's errors near the two ends of the wave. The + is the "
                    "average hypothesis.",
                ),
                _plot_darts(first, stops[draws].average),
            ),
        ],
        [
            decomposition.table(
                Message("two-points-model", "Model"), {names[model]: found[model] for model in MODELS}, note
            )
        ],
    )


def _repeat(
    rows: int, noise: float, draws: int, seed: int
) -> tuple[dict[str, Decomposition], dict[int, _Stop]]:
    """Both models' bias and variance, from running sums; and the slider's stops, by the draws so far."""
    wanted = [int(each) for each in (*range(1, 31), *half_decades(2, 7)) if each < draws] + [draws]
    stops, done, wins = {}, 0, 0
    sums, products = np.zeros((2, 2)), np.zeros((2, 2, 2))
    error_sums, error_squares = np.zeros((2, 2))
    for x, y in _data_sets(rows, noise, draws, seed):
        coef = _fitted(x, y)
        errors = squared_distances(BASIS, coef.reshape(-1, 2)).reshape(-1, 2) + noise**2
        won = errors[:, 1] < errors[:, 0]
        for stop in [each for each in wanted if done < each <= done + len(x)]:
            n = stop - done
            stops[stop] = _Stop(
                wave.points(x[n - 1], y[n - 1]),
                coef[n - 1],
                errors[n - 1],
                (sums + coef[:n].sum(axis=0)) / stop,
                (error_sums + errors[:n].sum(axis=0)) / stop,
                float((wins + won[:n].sum()) / stop),
            )
        done, wins = done + len(x), wins + won.sum()
        sums += coef.sum(axis=0)
        products += np.einsum("dmi,dmj->mij", coef, coef)
        error_sums += errors.sum(axis=0)
        error_squares += np.square(errors).sum(axis=0)
    # Rounding can leave a variance near zero a little below it.
    standard_errors = np.sqrt(np.abs(error_squares / draws - np.square(error_sums / draws)) / (draws - 1))
    found = {
        model: decompose(BASIS, mean, product - np.outer(mean, mean), noise, float(standard_error))
        for model, mean, product, standard_error in zip(
            MODELS, sums / draws, products / draws, standard_errors, strict=True
        )
    }
    return found, stops


def _names() -> dict[str, str]:
    return {
        "constant": Message("two-points-constant", "constant"),
        "line": Message("two-points-line", "line"),
    }


def _playground(stops: Mapping[int, _Stop], noise: float) -> Playground:
    def frame(_data_set: int, draws: int) -> Frame:
        stop = stops[draws]
        shapes = {
            "points": stop.points,
            "position": upright(draws),
            "markers": ([draws] * 2, stop.mean_errors),
        }
        texts = {"draws": count(draws), "wins": percent(stop.wins)}
        for at, model in enumerate(MODELS):
            shapes[f"{model}-fit"] = [0, 1], stop.coef[at].cumsum()
            shapes[f"{model}-average"] = [0, 1], stop.average[at].cumsum()
            texts |= {model: number(stop.errors[at]), f"{model}_mean": number(stop.mean_errors[at])}
        return Frame(shapes, texts)

    names = _names()
    averages = {
        model: Message("two-points-average", "average {model}", model=name) for model, name in names.items()
    }
    latest = Panel(
        "two-points-latest",
        Message("two-points-latest", "One data set at a time"),
        Message(
            "two-points-latest-reading",
            "Step along the slider, and see which hypothesis moves more. The averages are of all so far.",
        ),
        wave.plot_target(noise),
        [
            Layer("constant-average", tint(ORANGE, 0.4), averages["constant"], size=5),
            Layer("line-average", tint(BLUE, 0.35), averages["line"], size=5),
            Layer("constant-fit", ORANGE, names["constant"], "dashed"),
            Layer("line-fit", BLUE, names["line"]),
            replace(wave.POINTS, size=7),
        ],
    )
    running = Panel(
        "two-points-running",
        Message("two-points-running", "The running mean of the test error"),
        Message("two-points-running-reading", "One wild hypothesis can outweigh many small wins."),
        _plot_running_means(list(stops), np.array([each.mean_errors for each in stops.values()])),
        [POSITION, MARKERS],
    )
    readings = {
        **{
            model: Message("two-points-error", "Test error of the {model}", model=name)
            for model, name in names.items()
        },
        **{
            f"{model}_mean": Message("two-points-mean-error", "Running mean, {model}", model=name)
            for model, name in names.items()
        },
        "wins": Message("two-points-wins", "Line's wins so far"),
    }
    control = Control("draws", _data_sets_drawn(), list(stops), 1)
    return Playground([control], [latest, running], readings, frame, 1)


def _data_sets_drawn() -> Message:
    return Message("two-points-drawn", "Data sets drawn")


def _data_sets(rows: int, noise: float, draws: int, seed: int) -> Iterator[tuple[Floats, Floats]]:
    """Batches of x and y, each (draws, rows)."""
    rng, step = np.random.default_rng(seed), min(BATCH_DRAWS, BATCH_ROWS // rows)
    for start in range(0, draws, step):
        x = rng.random((min(step, draws - start), rows))
        yield x, sine(x) + rng.normal(0, noise, x.shape)


def _fitted(x: Floats, y: Floats) -> Floats:
    """(draws, models, 2) the least-squares intercept and slope of the constant and of the line."""
    centre, level = x.mean(axis=1, keepdims=True), y.mean(axis=1, keepdims=True)
    slopes = np.outer(((x - centre) * (y - level)).sum(axis=1) / np.square(x - centre).sum(axis=1), [0, 1])
    return np.stack([level - slopes * centre, slopes], axis=-1)


def _exact() -> list[tuple[float, float]]:
    """Bias² and variance by Gauss-Legendre quadrature. The orders differ, so that two points never meet."""
    (first, u), (second, v), (at, w) = map(np.polynomial.legendre.leggauss, (30, 31, 40))
    x = (np.stack(np.meshgrid(first, second, indexing="ij"), axis=-1).reshape(-1, 2) + 1) / 2
    at, chance = (at + 1) / 2, np.outer(u, v).ravel() / 4
    fits = _fitted(x, sine(x)).swapaxes(0, 1) @ wave.powers(at, 1).T
    mean = chance @ fits
    bias_squared = np.square(mean - sine(at)) @ w / 2
    variance = chance @ np.square(fits - mean[:, None]) @ w / 2
    return list(zip(bias_squared.tolist(), variance.tolist(), strict=True))


def _plot_running_means(draws: Sequence[int], means: Floats) -> Plot:
    """means: (stops, models)."""
    constant, line = _names().values()
    lines = (
        Series(draws, means[:, 0], ORANGE, constant, dash="dashed"),
        Series(draws, means[:, 1], BLUE, line),
    )
    y = Axis(wave.squared_error(), limits=(0, 1.1 * means.max()))
    return Plot(Axis(_data_sets_drawn(), scale="log", least_step=1), y, lines)


def _plot_darts(coef: Floats, average: Floats) -> Plot:
    """coef: (models, darts, 2). average: (models, 2)."""
    darts, aims = (each @ wave.powers(AIMED_AT, 1).T - sine(AIMED_AT) for each in (coef, average))
    # Under much noise the rings stand further apart, so that both averages stay on the board.
    ring = max(1.0, np.hypot(*aims.T).max() / 3, float(np.median(np.abs(darts))))
    angles = np.linspace(0, 2 * np.pi, 61)
    marks: list[Mark] = []
    for centre, model, thrown, aim, colour in zip(
        (-3.3, 3.3), _names().values(), darts / ring, aims / ring, (ORANGE, BLUE), strict=True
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
            dots(centre + aim[0], aim[1], INK, marker="+", size=13),
            Text(centre, 3.55, model, size=12),
            Text(centre, -3.6, lost),
        ]
    x, y = (Axis(limits=(-reach, reach), ticks={}, names=True) for reach in (6.6, 4))
    return Plot(x, y, marks, to_scale=True)
