"""A richer model has less bias and more variance."""

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.messages import Message
from foldwise.lab import decomposition, wave
from foldwise.lab.decomposition import Decomposition, decompose
from foldwise.lab.lesson import Control, Frame, Lesson, Playground
from foldwise.lab.simulate import GRID
from foldwise.report.words import number

SLIDER_ROWS = (15, 30, 100)
HYPOTHESES_DRAWN = 15


def run(rows: int = 15, noise: float = 0.3, degree: int = 10, seed: int = 0) -> Lesson:
    degrees, rng = range(degree + 1), np.random.default_rng(seed)
    found: dict[int, dict[float, Decomposition]] = {}
    examples, data_sets = {}, {}
    for size in sorted({*SLIDER_ROWS, rows}):
        x = (np.arange(size) + 0.5) / size
        y = wave.sine(x) + rng.normal(0, noise, (HYPOTHESES_DRAWN, size))
        found[size], data_sets[size] = {}, [wave.points(x, each) for each in y]
        for each in degrees:
            basis, to_coef = _least_squares(x, each)
            # The coefficients are linear in y, so their mean and covariance follow from those of y.
            found[size][each] = decompose(
                basis, to_coef @ wave.sine(x), noise**2 * to_coef @ to_coef.T, noise
            )
            examples[size, each] = y @ to_coef.T @ basis.T

    def frame(data_set: int, degree: int, rows: int) -> Frame:
        points = data_sets[rows][data_set]
        return decomposition.trade_frame(found[rows], degree, examples[rows, degree], data_set, points)

    curve = found[rows]
    best = min(degrees, key=lambda each: curve[each].error)
    panels = decomposition.trade_panels(
        "bias-variance",
        Message("bias-variance-trade", "Bias² and variance against the degree"),
        Message(
            "bias-variance-trade-reading",
            "Left of the least error is underfitting, and right of it is overfitting. Add samples, and watch "
            "the variance.",
        ),
        wave.degree_axis(degree),
        curve[0],
    )
    controls = [
        Control("degree", wave.degree_label(), degrees, best),
        Control("rows", wave.rows_label(), list(found), rows),
    ]
    return Lesson(
        Message("bias-variance-lesson", "Complexity trades bias for variance"),
        [
            Message(
                "bias-variance-set-up",
                "Fit a polynomial to each of many data sets of {points}. Here x is evenly spaced and only "
                "the noise is drawn afresh, so bias² and variance over all possible data sets are known "
                "exactly.",
                points=wave.points_in_words(rows, noise),
            ),
            Message(
                "bias-variance-moral",
                "Too low a degree cannot follow the target function: high bias, or underfitting. Too high a "
                "degree follows the noise: high variance, or overfitting. A richer model cuts bias, and more "
                "samples cut variance.",
            ),
        ],
        Message(
            "bias-variance-result",
            "Expected test error is least at degree {best} ({error}). From degree 0 to {degree}, bias² goes "
            "from {first_bias} to {last_bias}, and variance from {first_variance} to {last_variance}.",
            best=best,
            error=number(curve[best].error),
            degree=degree,
            first_bias=number(curve[0].bias_squared),
            last_bias=number(curve[degree].bias_squared),
            first_variance=number(curve[0].variance),
            last_variance=number(curve[degree].variance),
        ),
        {"degrees": [{"degree": each, **curve[each].summary()} for each in degrees], "best_degree": best},
        Playground(controls, panels, decomposition.labels(), frame),
        grids=[
            decomposition.table(
                wave.degree_label(),
                {str(each): curve[each] for each in degrees},
                Message(
                    "bias-variance-note",
                    "The wave is odd about its middle, so an even degree cuts no bias.",
                ),
            )
        ],
    )


def _least_squares(x: Floats, degree: int) -> tuple[Floats, Floats]:
    """The basis at `GRID`, and the (coefficients, rows) matrix that turns y into its coefficients."""
    degree = min(degree, len(x) - 1)
    return wave.legendre(GRID, degree), np.asarray(np.linalg.pinv(wave.legendre(x, degree)), float)
