"""Cross-validation chooses the penalty from one sample."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from foldwise.core.arrays import Floats, Ints
from foldwise.core.folds import Layout, k_fold
from foldwise.engines.cross_validate import cross_validate
from foldwise.engines.problem import Path
from foldwise.lab.fitting import problem_of
from foldwise.lab.lesson import Lesson
from foldwise.lab.wave import draw_fits, points_in_words, polynomial, powers, sample
from foldwise.metrics.definitions import METRICS
from foldwise.report import marks
from foldwise.report.canvas import BLUE, GREY, ORANGE, SKY
from foldwise.report.grid import Grid
from foldwise.report.layout import Exhibit
from foldwise.report.words import brief, number

LAMBDAS = np.array([1e-6, 1e-4, 1e-2, 1.0, 100.0])
FOLDS = 5
MOST_ROWS_DRAWN = 30


def run(rows: int = 12, noise: float = 0.3, degree: int = 9, seed: int = 1) -> Lesson:
    x, y = sample(np.random.default_rng(seed), rows, noise)
    splits = k_fold(Layout(rows), min(FOLDS, rows), seed=0)
    problem = problem_of(powers(x, degree), y, splits)
    losses = cross_validate(problem, Path.ridge(LAMBDAS[::-1].copy()), METRICS["mse"]).losses[::-1]
    mean, sd = losses.mean(axis=1), losses.std(axis=1)
    best = int(mean.argmin())
    shown = LAMBDAS[[-1, min(max(best, 1), len(LAMBDAS) - 2), 0]]
    return Lesson(
        "Cross-validation chooses the penalty",
        [
            f"In real life there is one sample and no known truth: here, {points_in_words(rows, noise)}. "
            f"Deal the rows into {len(splits)} folds. Hold each fold out in turn, standardise the powers up "
            f"to {degree} and fit ridge regression on the others, and score the fit on the fold held out.",
            "The λ with the least mean error wins. The spread of the folds shows how rough that contest is, "
            "but it is neither a confidence interval nor the model's variance.",
        ],
        f"Mean fold error is least at λ = {brief(LAMBDAS[best])}: {number(mean[best])}, "
        f"with a standard deviation of {number(sd[best])} across the folds.",
        {
            "lambdas": LAMBDAS.tolist(),
            "mean_mse": mean.tolist(),
            "fold_sd": sd.tolist(),
            "best_lambda": float(LAMBDAS[best]),
        },
        [
            Exhibit(
                "cv-lambda-folds",
                "The folds",
                "Every row is held out once, and scored by a fit that never saw it.",
                partial(_draw_folds, splits.block[:MOST_ROWS_DRAWN], len(splits)),
            ),
            Exhibit(
                "cv-lambda-errors",
                "Held-out error against λ",
                "Each small dot is one fold; the line joins their means.",
                partial(_draw_errors, losses, best),
            ),
            Exhibit(
                "cv-lambda-fits",
                "Refitted on every row",
                "Cross-validation saw only the points; the dotted truth shows how well it chose.",
                partial(draw_fits, x, y, {f"λ = {brief(a)}": polynomial(x, y, degree, a) for a in shown}),
            ),
        ],
        [
            Grid(
                "Squared error on the held-out folds",
                ("λ", "Mean", "Standard deviation"),
                [(brief(a), f"{m:,.3f}", f"{s:,.3f}") for a, m, s in zip(LAMBDAS, mean, sd, strict=True)],
                marked=best,
            )
        ],
    )


def _draw_folds(fold: Ints, n_folds: int, axes: Axes) -> None:
    places = marks.row_axis(axes, [f"fit {k + 1}" for k in range(n_folds)])
    held = fold == places[:, None]
    for cells, colour, hatch, label in ((~held, SKY, "", "trains"), (held, ORANGE, "///", "held out")):
        fit, row = np.nonzero(cells)
        axes.barh(fit, 0.86, 0.75, row + 0.57, color=colour, hatch=hatch, ec="white", lw=0, label=label)
    axes.set(xlim=(0.4, len(fold) + 0.6), xticks=range(1, len(fold) + 1, 1 + len(fold) // 16), xlabel="row")
    axes.grid(False)


def _draw_errors(losses: Floats, best: int, axes: Axes) -> None:
    axes.plot(LAMBDAS.repeat(losses.shape[1]), losses.ravel(), "o", color=GREY, ms=3, label="one fold")
    axes.plot(LAMBDAS, losses.mean(axis=1), "o-", color=BLUE, label="mean")
    marks.mark_choice(axes, LAMBDAS[best])
    marks.log_axis(axes, "x")
    marks.loss_axis(axes, losses.mean(axis=1))
    axes.set(xticks=LAMBDAS, xlabel="λ", ylabel="mean squared error")
