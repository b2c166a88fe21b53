"""Training error falls with the degree; test error does not."""

from dataclasses import replace
from functools import cache

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.messages import Message
from foldwise.lab import wave
from foldwise.lab.lesson import Control, Frame, Layer, Lesson, Panel, Playground, upright
from foldwise.lab.simulate import GRID
from foldwise.report.drawing import axes
from foldwise.report.drawing.plot import BLUE, GREY, INK, ORANGE, RED, Axis, Plot, Series, band, dots
from foldwise.report.layout import Exhibit, Grid
from foldwise.report.words import number

# A fit through every point has an error of mere rounding, which would stretch a log axis without end.
SMALLEST_SHOWN = 1e-8
SLIDER_ROWS, SLIDER_NOISES = (10, 15, 30, 100), (0.1, 0.3, 0.6)


def run(rows: int = 15, noise: float = 0.3, degree: int = 12, draws: int = 50, seed: int = 0) -> Lesson:
    rng = np.random.default_rng(seed)
    first, on_parabola = wave.sample(rng, rows, noise), wave.sample(rng, rows, noise, _parabola)
    samples = (wave.sample(rng, rows, noise) if draw else first for draw in range(draws))
    errors = np.array([_each_degree(x, y, degree, noise)[1] for x, y in samples])
    training, test = np.median(errors, axis=0).T
    best = int(test.argmin())
    return Lesson(
        Message("complexity-lesson", "Fitting the past is not predicting the future"),
        [
            Message(
                "complexity-set-up",
                "Draw {points} from the wave, and fit polynomials of degree 0 to {degree} by least squares. "
                "Each degree contains the one before, so training error can only fall. Error on new points "
                "is training error plus a gap. The gap grows with the degree and shrinks with more rows.",
                points=wave.points_in_words(rows, noise),
                degree=degree,
            ),
            Message(
                "complexity-moral",
                "So training error cannot choose a model. Only rows that the fit never saw can.",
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
                Message("complexity-errors", "Error against degree, over many samples"),
                Message(
                    "complexity-errors-reading",
                    "Lines are medians of {draws:,} samples, on a log axis. The band holds half of the test "
                    "errors.",
                    draws=draws,
                ),
                _plot_errors(errors, best),
            ),
            Exhibit(
                "complexity-parabola",
                Message("complexity-parabola", "Fits to a parabola"),
                Message(
                    "complexity-parabola-reading",
                    "A line cannot curve. Degree 2 has the right shape. Degree 8 also follows the noise.",
                ),
                _plot_parabola(*on_parabola, noise),
            ),
        ],
        [
            Grid(
                Message("complexity-medians", "Median squared error"),
                (_degree(), *_error_labels().values()),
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
            "Test error is least at degree {best} ({least}), the highest tried. A richer model may do "
            "better still.",
            best=best,
            least=number(test[best]),
        )
    return Message(
        "complexity-result",
        "Test error is least at degree {best} ({least}). At degree {degree} it is {test}, while training "
        "error is {training}.",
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
    def fitted(sample: int, rows: int, noise: float) -> tuple[Floats, Floats, list[wave.Function], Floats]:
        # Every position draws the same numbers, so more rows add points and more noise moves them.
        x, y = (
            each[:rows] for each in wave.sample(np.random.default_rng([seed, sample]), all_rows[-1], noise)
        )
        return x, y, *_each_degree(x, y, most, noise)

    def frame(sample: int, degree: int, rows: int, noise: float) -> Frame:
        x, y, fits, errors = fitted(sample, rows, noise)
        shapes = {
            "points": wave.points(x, y),
            "fit": (wave.STEPS, fits[degree](wave.STEPS)),
            "training-curve": (degrees, errors[:, 0]),
            "test-curve": (degrees, errors[:, 1]),
            "position": upright(degree),
            "errors": ([degree, degree], errors[degree]),
        }
        return Frame(shapes, {"training": number(errors[degree, 0]), "test": number(errors[degree, 1])})

    labels = _error_labels()
    controls = [
        Control("degree", _degree(), degrees, best),
        Control("rows", Message("lab-rows", "Rows"), all_rows, rows),
        Control("noise", Message("lab-noise", "Noise"), noises, noise),
    ]
    fit = Panel(
        "complexity-wave",
        Message("complexity-wave", "A fit to one sample"),
        Message(
            "complexity-wave-reading",
            "Judge the curve by its distance from the truth, and not from the points.",
        ),
        wave.plot_truth(noises[-1]),
        [Layer("fit", BLUE, Message("lab-fit", "fit"), size=2.5), wave.POINTS],
    )
    errors = Panel(
        "complexity-sample",
        Message("complexity-sample", "This sample's errors"),
        Message("complexity-sample-reading", "Raise the degree until the two lines part. Then add rows."),
        _plot_error_axes(most, noises[-1]),
        [
            Layer("position", GREY, style="dotted", size=1),
            Layer("test-curve", BLUE, labels["test"]),
            Layer("training-curve", ORANGE, labels["training"], "dashed"),
            Layer("errors", INK, style="dots", size=7),
        ],
    )
    return Playground(controls, [fit, errors], labels, frame)


def _degree() -> Message:
    return Message("lab-degree", "Degree")


def _error_labels() -> dict[str, str]:
    return {
        "training": Message("lab-training-error", "Training error"),
        "test": Message("lab-test-error", "Test error"),
    }


def _parabola(x: Floats) -> Floats:
    return np.asarray(8 * np.square(x - 0.5) - 1)


def _each_degree(x: Floats, y: Floats, most: int, noise: float) -> tuple[list[wave.Function], Floats]:
    """The fits, and their (degrees, 2) training and test errors."""
    fits = [wave.polynomial(x, y, degree) for degree in range(most + 1)]
    return fits, np.array([(np.square(fit(x) - y).mean(), wave.true_error(fit(GRID), noise)) for fit in fits])


def _plot_error_axes(most: int, noise: float) -> Plot:
    x, _ = axes.setting_axis("degree", np.arange(most + 1.0))
    y = Axis(wave.squared_error(), scale="log", limits=(1e-3, 100 * max(1, noise**2)))
    return Plot(replace(x, limits=(-0.3, most + 0.3)), y, [])


def _plot_errors(errors: Floats, best: int) -> Plot:
    """errors: (draws, degrees, training and test)."""
    low, median, high = np.quantile(np.maximum(errors, SMALLEST_SHOWN), [0.25, 0.5, 0.75], axis=0)
    x, degrees = axes.setting_axis("degree", np.arange(len(median), dtype=float))
    # The soaring end is cut off, or it would flatten the valley.
    y = Axis(wave.squared_error(), scale="log", within=(0, max(1e4 * median[best, 1], 10 * median[0, 1])))
    lines = axes.held_out_and_training(degrees, median[:, 1], median[:, 0])
    return axes.with_sides(Plot(x, y, [band(degrees, low[:, 1], high[:, 1]), *lines]), degrees, best)


def _plot_parabola(x: Floats, y: Floats, noise: float) -> Plot:
    marks = []
    for degree, colour, dash in ((1, ORANGE, "dashed"), (2, BLUE, "solid"), (8, RED, "dashdot")):
        label = Message("lab-of-degree", "degree {degree}", degree=degree)
        marks.append(Series(GRID, wave.polynomial(x, y, degree)(GRID), colour, label, dash=dash))
    marks.append(dots(*wave.points(x, y), INK, size=4 if len(x) < 100 else 2))
    return wave.plot_truth(noise, _parabola, marks)
