"""Training error falls with the degree; test error does not."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from foldwise.core.arrays import Floats
from foldwise.lab.lesson import Lesson
from foldwise.lab.tally import GRID
from foldwise.lab.wave import draw_fits, points_in_words, polynomial, sample, sine
from foldwise.report import marks
from foldwise.report.canvas import BLUE
from foldwise.report.grid import Grid
from foldwise.report.layout import Exhibit
from foldwise.report.words import number

# A fit through every point has an error of mere rounding, which would stretch a log axis without end.
SMALLEST_SHOWN = 1e-8


def run(rows: int = 15, noise: float = 0.3, degree: int = 12, draws: int = 50, seed: int = 0) -> Lesson:
    rng = np.random.default_rng(seed)
    first, on_parabola = sample(rng, rows, noise), sample(rng, rows, noise, _parabola)
    errors = np.array(
        [_errors(*(sample(rng, rows, noise) if k else first), degree, noise) for k in range(draws)]
    )
    training, test = np.median(errors, axis=0).T
    best = int(test.argmin())
    wave_fits = {f"degree {d}": polynomial(*first, d) for d in sorted({1, best, degree})}
    parabola_fits = {f"degree {d}": polynomial(*on_parabola, d) for d in (1, 2, 8)}
    result = f"Test error is least at degree {best} ({number(test[best])})"
    if best < degree:
        result += (
            f"; at degree {degree} it is {number(test[-1])}, while training error is {number(training[-1])}."
        )
    else:
        result += ", the highest tried: these samples can bear a richer model still."
    return Lesson(
        "Fitting the past is not predicting the future",
        [
            f"Draw {points_in_words(rows, noise)} from the wave, and fit polynomials of degree 0 to {degree} "
            "by least squares. Each degree contains the one before, so training error can only fall. "
            "Error on new points is training error plus a gap, and the gap grows with the model's freedom "
            "and shrinks with more rows.",
            "So training error cannot choose a model. Only rows that the fit never saw can.",
        ],
        result,
        {
            "degrees": list(range(degree + 1)),
            "training": training.tolist(),
            "test": test.tolist(),
            "best_degree": best,
        },
        [
            Exhibit(
                "complexity-errors",
                "Error against degree",
                f"Lines are medians of {draws:,} samples, on a log axis; the band holds half of the test "
                "errors.",
                partial(_draw_errors, errors, best),
            ),
            Exhibit(
                "complexity-wave",
                "Fits to one sample of the wave",
                "Judge each curve by its distance from the dotted truth, and not from the points.",
                partial(draw_fits, *first, wave_fits),
            ),
            Exhibit(
                "complexity-parabola",
                "Fits to a parabola",
                "A line cannot bend; degree 2 has the right shape; degree 8 has freedom to spare for any "
                "noise.",
                partial(draw_fits, *on_parabola, parabola_fits, f=_parabola),
            ),
        ],
        [
            Grid(
                "Median squared error",
                ("Degree", "Training", "Test"),
                [(str(d), number(training[d]), number(test[d])) for d in range(degree + 1)],
                f"No model's test error can go below that of the noise, {number(noise**2)}.",
                marked=best,
            )
        ],
    )


def _parabola(x: Floats) -> Floats:
    return np.asarray(8 * np.square(x - 0.5) - 1)


def _errors(x: Floats, y: Floats, most: int, noise: float) -> list[tuple[float, float]]:
    """Training and test error of each degree. With the truth known, the second is an integral."""
    fits = (polynomial(x, y, degree) for degree in range(most + 1))
    return [(np.square(g(x) - y).mean(), np.square(g(GRID) - sine(GRID)).mean() + noise**2) for g in fits]


def _draw_errors(errors: Floats, best: int, axes: Axes) -> None:
    """errors: (draws, degrees, training and test)."""
    low, median, high = np.quantile(np.maximum(errors, SMALLEST_SHOWN), [0.25, 0.5, 0.75], axis=0)
    degrees = marks.setting_axis(axes, "degree", np.arange(len(median), dtype=float))
    axes.fill_between(degrees, low[:, 1], high[:, 1], color=BLUE, alpha=0.15, linewidth=0)
    marks.held_out_and_training(axes, degrees, median[:, 1], median[:, 0])
    marks.log_axis(axes, "y")
    # The soaring end is cut off, or it would flatten the valley.
    axes.set_ylim(median.min() / 2, max(min(2 * high.max(), 1e4 * median[best, 1]), 10 * median[0, 1]))
    axes.set_ylabel("mean squared error")
    marks.mark_sides(axes, degrees, best)
