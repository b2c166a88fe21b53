"""Cross-validation chooses λ from one data set."""

from collections.abc import Sequence

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.messages import Message
from foldwise.lab import wave
from foldwise.lab.lesson import (
    DATA_SETS,
    MARKERS,
    POSITION,
    Control,
    Frame,
    Layer,
    Lesson,
    Panel,
    Playground,
    upright,
)
from foldwise.lab.simulate import GRID
from foldwise.report.drawing.plot import BLUE, GREY, Axis, Plot
from foldwise.report.layout import Grid
from foldwise.report.words import brief, number

LAMBDAS = [1e-6, 1e-4, 1e-2, 1.0, 100.0]
FOLDS = 5


def run(rows: int = 12, noise: float = 0.3, degree: int = 9, seed: int = 1) -> Lesson:
    rng = np.random.default_rng(seed)
    data_sets = [wave.draw(rng, rows, noise) for _ in range(DATA_SETS)]
    folds = min(FOLDS, rows)
    fold = wave.deal(rows, folds)
    losses = np.array([wave.fold_errors(_fits, x, y, degree, fold) for x, y in data_sets])
    mean, sd = losses[0].mean(axis=1), losses[0].std(axis=1)
    best = int(mean.argmin())
    return Lesson(
        Message("cv-lambda-lesson", "Cross-validation chooses λ"),
        [
            Message(
                "cv-lambda-set-up",
                "With one data set and no known target function, λ must be chosen from the data. Deal "
                "{points} into {folds} folds. In each round, standardise the powers up to {degree} on the "
                "training folds, fit them with L2 regularisation (ridge), and score that hypothesis on the "
                "validation fold.",
                points=wave.points_in_words(rows, noise),
                folds=folds,
                degree=degree,
            ),
            Message(
                "cv-lambda-moral",
                "The λ with the least CV error is chosen. The spread of the folds shows how rough that "
                "choice is, but it is neither a confidence interval nor the model's variance.",
            ),
        ],
        Message(
            "cv-lambda-result",
            "On the first data set, CV error is least at λ = {best}: {mean}, with a standard deviation "
            "of {sd} across the folds.",
            best=brief(LAMBDAS[best]),
            mean=number(mean[best]),
            sd=number(sd[best]),
        ),
        {"lambdas": LAMBDAS, "mean_mse": mean.tolist(), "fold_sd": sd.tolist(), "best_lambda": LAMBDAS[best]},
        _playground(data_sets, losses, noise, degree, LAMBDAS[best]),
        grids=[
            Grid(
                Message("cv-lambda-grid", "Squared error on the first data set's validation folds"),
                ("λ", wave.cv_label(), Message("lab-standard-deviation", "Standard deviation")),
                [(brief(a), f"{m:,.3f}", f"{s:,.3f}") for a, m, s in zip(LAMBDAS, mean, sd, strict=True)],
                marked=best,
            )
        ],
    )


def _fits(x: Floats, y: Floats, degree: int, at: Floats) -> Floats:
    """(lambdas, len(at)) ridge regression on the standardised powers."""
    coef = np.array([each @ y for each in wave.ridge(x, degree, LAMBDAS, standardize=True)])
    return np.asarray(coef @ wave.powers(at, degree).T)


def _playground(
    data_sets: Sequence[tuple[Floats, Floats]], losses: Floats, noise: float, degree: int, best: float
) -> Playground:
    """losses: (data_sets, lambdas, folds)."""

    def frame(data_set: int, alpha: float) -> Frame:
        fit = _fits(*data_sets[data_set], degree, GRID)[LAMBDAS.index(alpha)]
        means = losses[data_set].mean(axis=1)
        mean = means[LAMBDAS.index(alpha)]
        shapes = {
            "hypothesis": (GRID, fit),
            "points": wave.points(*data_sets[data_set]),
            "folds": (np.repeat(LAMBDAS, losses.shape[2]), losses[data_set].ravel()),
            "means": (LAMBDAS, means),
            "position": upright(alpha),
            "markers": ([alpha], [mean]),
        }
        test = float(wave.test_error(fit, noise))
        return Frame(
            shapes, {"cv": number(mean), "test": number(test), "best": brief(LAMBDAS[means.argmin()])}
        )

    errors = Panel(
        "cv-lambda-errors",
        Message("cv-lambda-errors", "CV error against λ"),
        Message(
            "cv-lambda-errors-reading", "Another data set gives another curve, and can choose another λ."
        ),
        _plot_error_axes(losses.mean(axis=2)),
        [
            POSITION,
            Layer("folds", GREY, Message("cv-lambda-one-fold", "one fold"), "dots", 3.5),
            Layer("means", BLUE, wave.cv_label()),
            MARKERS,
        ],
    )
    fit = Panel(
        "cv-lambda-fit",
        Message("cv-lambda-fit", "Refitted to every sample"),
        Message(
            "cv-lambda-fit-reading",
            "Cross-validation saw only the samples. The target function shows how good each λ really is.",
        ),
        wave.plot_target(noise),
        [wave.hypothesis_layer(), wave.POINTS],
    )
    readings = {
        "cv": wave.cv_label(),
        "test": Message("lab-test-error", "Test error"),
        "best": Message("cv-lambda-chosen", "Chosen λ"),
    }
    return Playground([Control("alpha", "λ", LAMBDAS, best)], [errors, fit], readings, frame)


def _plot_error_axes(means: Floats) -> Plot:
    least = max(means.min(), 1e-12)
    ticks = {alpha: brief(alpha) for alpha in LAMBDAS}
    x = Axis("λ", scale="log", limits=(LAMBDAS[0] / 3, LAMBDAS[-1] * 3), ticks=ticks)
    highest = 3 * np.clip(means.max(), least, 1e3 * least)
    return Plot(x, Axis(wave.squared_error(), scale="log", limits=(least / 20, highest)), [])
