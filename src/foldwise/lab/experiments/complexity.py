"""Training error falls with the degree; test error does not."""

from dataclasses import replace
from functools import cache

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.messages import Message
from foldwise.lab import wave
from foldwise.lab.lesson import MARKERS, POSITION, Control, Frame, Layer, Lesson, Panel, Playground, upright
from foldwise.lab.simulate import GRID
from foldwise.report.drawing import axes
from foldwise.report.drawing.plot import BLUE, INK, ORANGE, RED, Axis, Mark, Plot, Series, band, dots
from foldwise.report.layout import Exhibit, Grid
from foldwise.report.words import number

# A fit through every point has an error of mere rounding, which would stretch a log axis without end.
SMALLEST_SHOWN = 1e-8
SLIDER_ROWS, SLIDER_NOISES = (10, 15, 30, 100), (0.1, 0.3, 0.6)


def run(rows: int = 15, noise: float = 0.3, degree: int = 12, draws: int = 50, seed: int = 0) -> Lesson:
    rng = np.random.default_rng(seed)
    first, on_parabola = wave.draw(rng, rows, noise), wave.draw(rng, rows, noise, _parabola)
    data_sets = (wave.draw(rng, rows, noise) if each else first for each in range(draws))
    errors = np.array([_errors(x, y, degree, noise) for x, y in data_sets])
    training, test = np.median(errors, axis=0).T
    best = int(test.argmin())
    return Lesson(
        Message("complexity-lesson", "Fitting the past is not predicting the future"),
        [
            Message(
                "complexity-set-up",
                "Draw a data set of {points}, and fit polynomials of degree 0 to {degree} by least squares. "
                "Each fitted function is a hypothesis. Each degree contains the one before, so training "
                "error never rises. Test error is training error plus a generalisation gap, which tends to "
                "grow with complexity and to shrink with more samples.",
                points=wave.points_in_words(rows, noise),
                degree=degree,
            ),
            Message(
                "complexity-moral",
                "Too simple a model misses the pattern: underfitting. Too complex a model learns the noise: "
                "overfitting. Training error cannot see overfitting. Only samples that the fit never saw "
                "can.",
            ),
        ],
        _result(training, test, best),
        {
            "degrees": list(range(degree + 1)),
            "training": training.tolist(),
            "test": test.tolist(),
            "best_degree": best,
        },
        _playground(rows, noise, degree, best, seed),
        [
            Exhibit(
                "complexity-errors",
                Message("complexity-errors", "Error against degree, over many data sets"),
                Message(
                    "complexity-errors-reading",
                    "Lines are medians of {draws:,} data sets, on a log axis. The band holds the middle half "
                    "of the test errors.",
                    draws=draws,
                ),
                _plot_errors(errors, best),
            ),
            Exhibit(
                "complexity-parabola",
                Message("complexity-parabola", "A parabola as the target function"),
                Message(
                    "complexity-parabola-reading",
                    "A line cannot curve. Degree 2 can take the right shape. Degree 8 is free to follow the "
                    "noise too.",
                ),
                _plot_parabola(*on_parabola, noise),
            ),
        ],
        [
            Grid(
                Message("complexity-medians", "Median squared error"),
                (wave.degree_label(), *_error_labels().values()),
                [(str(each), number(training[each]), number(test[each])) for each in range(degree + 1)],
                Message(
                    "complexity-floor",
                    "No model's test error can go below that of the noise, {noise}.",
                    noise=number(noise**2),
                ),
                marked=best,
            )
        ],
    )


def _result(training: Floats, test: Floats, best: int) -> Message:
    if best == len(test) - 1:
        return Message(
            "complexity-result-at-end",
            "Median test error is least at degree {best} ({least}), the highest tried. A richer model "
            "may do better still.",
            best=best,
            least=number(test[best]),
        )
    return Message(
        "complexity-result",
        "Median test error is least at degree {best} ({least}). At degree {degree} it is {test}, "
        "while training error is {training}.",
        best=best,
        least=number(test[best]),
        degree=len(test) - 1,
        test=number(test[-1]),
        training=number(training[-1]),
    )


def _playground(rows: int, noise: float, most: int, best: int, seed: int) -> Playground:
    all_rows, noises = sorted({*SLIDER_ROWS, rows}), sorted({*SLIDER_NOISES, noise})
    degrees = range(most + 1)

    @cache
    def fitted(data_set: int, rows: int, noise: float) -> tuple[Floats, Floats, Floats, Floats]:
        # Every position draws the same numbers, so more rows add points and more noise moves them.
        rng = np.random.default_rng([seed, data_set])
        x, y = (each[:rows] for each in wave.draw(rng, all_rows[-1], noise))
        return x, y, wave.polynomials(x, y, most, wave.STEPS), _errors(x, y, most, noise)

    def frame(data_set: int, degree: int, rows: int, noise: float) -> Frame:
        x, y, fits, errors = fitted(data_set, rows, noise)
        shown = np.maximum(errors, SMALLEST_SHOWN)
        shapes = {
            "points": wave.points(x, y),
            "hypothesis": (wave.STEPS, fits[degree]),
            "training-curve": (degrees, shown[:, 0]),
            "test-curve": (degrees, shown[:, 1]),
            "position": upright(degree),
            "markers": ([degree, degree], errors[degree]),
        }
        return Frame(shapes, {"training": number(errors[degree, 0]), "test": number(errors[degree, 1])})

    labels = _error_labels()
    controls = [
        Control("degree", wave.degree_label(), degrees, best),
        Control("rows", wave.rows_label(), all_rows, rows),
        Control("noise", Message("lab-noise", "Noise"), noises, noise),
    ]
    fit = Panel(
        "complexity-wave",
        Message("complexity-wave", "One data set and its hypothesis"),
        Message(
            "complexity-wave-reading",
            "Judge the hypothesis by its distance from the target function, and not from the samples.",
        ),
        wave.plot_target(noises[-1]),
        [wave.hypothesis_layer(), wave.POINTS],
    )
    errors = Panel(
        "complexity-sample",
        Message("complexity-sample", "This data set's errors"),
        Message(
            "complexity-sample-reading",
            "Raise the degree, and watch the gap between the lines. Then add samples.",
        ),
        _plot_error_axes(most, noises[-1]),
        [
            POSITION,
            Layer("test-curve", BLUE, labels["test"]),
            Layer("training-curve", ORANGE, labels["training"], "dashed"),
            MARKERS,
        ],
    )
    return Playground(controls, [fit, errors], labels, frame)


def _error_labels() -> dict[str, str]:
    return {
        "training": Message("lab-training-error", "Training error"),
        "test": Message("lab-test-error", "Test error"),
    }


def _parabola(x: Floats) -> Floats:
    return np.asarray(8 * np.square(x - 0.5) - 1)


def _errors(x: Floats, y: Floats, most: int, noise: float) -> Floats:
    """(degrees, 2) training and test errors."""
    on_rows, on_grid = np.split(wave.polynomials(x, y, most, np.append(x, GRID)), [len(x)], axis=1)
    training = np.square(on_rows - y).mean(axis=1)
    # These pass through every point, and miss by rounding alone.
    training[len(x) - 1 :] = 0
    return np.column_stack([training, wave.test_error(on_grid, noise)])


def _plot_error_axes(most: int, noise: float) -> Plot:
    y = Axis(wave.squared_error(), scale="log", limits=(1e-3, 100 * max(1, noise**2)))
    return Plot(wave.degree_axis(most), y, [])


def _plot_errors(errors: Floats, best: int) -> Plot:
    """errors: (draws, degrees, training and test)."""
    low, median, high = np.quantile(np.maximum(errors, SMALLEST_SHOWN), [0.25, 0.5, 0.75], axis=0)
    degrees, labels = np.arange(len(median), dtype=float), _error_labels()
    # The soaring end is cut off, or it would flatten the valley.
    within = median[best, 1] / 1e3, max(1e3 * median[best, 1], 10 * median[0, 1])
    marks: list[Mark] = [
        band(degrees, low[:, 1], high[:, 1]),
        Series(degrees, median[:, 1], BLUE, labels["test"]),
        Series(degrees, median[:, 0], ORANGE, labels["training"], dash="dashed"),
    ]
    y = Axis(wave.squared_error(), scale="log", within=within)
    return axes.with_sides(Plot(wave.degree_axis(len(median) - 1), y, marks), degrees, best)


def _plot_parabola(x: Floats, y: Floats, noise: float) -> Plot:
    marks, fits = [], wave.polynomials(x, y, 8, GRID)
    for degree, colour, dash in ((1, ORANGE, "dashed"), (2, BLUE, "solid"), (8, RED, "dashdot")):
        label = Message("lab-of-degree", "degree {degree}", degree=degree)
        marks.append(Series(GRID, fits[degree], colour, label, dash=dash))
    marks.append(dots(*wave.points(x, y), INK, size=4 if len(x) < 100 else 2))
    reach = max(2.0, 1.1 * np.abs(y).max())
    return replace(wave.plot_target(noise, _parabola, marks), y=Axis("y", limits=(-reach, reach)))
