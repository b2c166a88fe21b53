"""Cross-validation chooses the penalty from one sample."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.messages import Message
from foldwise.lab import wave
from foldwise.lab.lesson import SAMPLES, Control, Frame, Layer, Lesson, Panel, Playground, upright
from foldwise.lab.simulate import GRID
from foldwise.report.drawing import axes
from foldwise.report.drawing.plot import BLUE, GREY, INK, RED, SKY, Axis, Boxes, Plot, swatch, tint
from foldwise.report.layout import Exhibit, Grid
from foldwise.report.words import brief, number

LAMBDAS = [1e-6, 1e-4, 1e-2, 1.0, 100.0]
FOLDS = 5
MOST_ROWS_DRAWN = 30


def run(rows: int = 12, noise: float = 0.3, degree: int = 9, seed: int = 1) -> Lesson:
    rng = np.random.default_rng(seed)
    samples = [wave.sample(rng, rows, noise) for _ in range(SAMPLES)]
    folds = min(FOLDS, rows)
    fold = wave.deal(rows, folds)
    losses = np.array([_fold_errors(x, y, fold, degree) for x, y in samples])
    mean, sd = losses[0].mean(axis=1), losses[0].std(axis=1)
    best = int(mean.argmin())
    return Lesson(
        Message("cv-lambda-lesson", "Cross-validation chooses the penalty"),
        [
            Message(
                "cv-lambda-set-up",
                "In real life there is one sample and no known truth. Here the sample is {points}. Split "
                "the rows into {folds} folds, and hold each fold out in turn. On the other folds, "
                "standardise the powers up to {degree} and fit ridge regression. Score that fit on the fold "
                "held out.",
                points=wave.points_in_words(rows, noise),
                folds=folds,
                degree=degree,
            ),
            Message(
                "cv-lambda-moral",
                "The λ with the least mean error is chosen. The spread of the folds shows how rough that "
                "choice is, but it is neither a confidence interval nor the model's variance.",
            ),
        ],
        Message(
            "cv-lambda-result",
            "Mean fold error is least at λ = {best}: {mean}, with a standard deviation of {sd} across the "
            "folds.",
            best=brief(LAMBDAS[best]),
            mean=number(mean[best]),
            sd=number(sd[best]),
        ),
        {"lambdas": LAMBDAS, "mean_mse": mean.tolist(), "fold_sd": sd.tolist(), "best_lambda": LAMBDAS[best]},
        _playground(samples, losses, noise, degree, LAMBDAS[best]),
        [
            Exhibit(
                "cv-lambda-folds",
                Message("cv-lambda-folds", "The folds"),
                Message(
                    "cv-lambda-folds-reading",
                    "Every row is held out once, and scored by a fit that never saw it.",
                ),
                _plot_folds(fold[:MOST_ROWS_DRAWN], folds),
            )
        ],
        [
            Grid(
                Message("cv-lambda-grid", "Squared error on the held-out folds"),
                ("λ", _mean_error(), Message("lab-standard-deviation", "Standard deviation")),
                [(brief(a), f"{m:,.3f}", f"{s:,.3f}") for a, m, s in zip(LAMBDAS, mean, sd, strict=True)],
                marked=best,
            )
        ],
    )


def _fits(x: Floats, y: Floats, degree: int, at: Floats) -> Floats:
    """(lambdas, len(at)) ridge regression on the standardised powers."""
    return np.asarray(wave.ridge(x, degree, LAMBDAS, standardize=True) @ y @ wave.powers(at, degree).T)


def _fold_errors(x: Floats, y: Floats, fold: Ints, degree: int) -> Floats:
    """(lambdas, folds) mean squared errors."""
    held_out = (fold == each for each in np.unique(fold))
    misses = (_fits(x[~out], y[~out], degree, x[out]) - y[out] for out in held_out)
    return np.column_stack([np.square(each).mean(axis=1) for each in misses])


def _playground(
    samples: Sequence[tuple[Floats, Floats]], losses: Floats, noise: float, degree: int, best: float
) -> Playground:
    """losses: (samples, lambdas, folds)."""

    def frame(sample: int, alpha: float) -> Frame:
        fit = _fits(*samples[sample], degree, GRID)[LAMBDAS.index(alpha)]
        means = losses[sample].mean(axis=1)
        mean = means[LAMBDAS.index(alpha)]
        shapes = {
            "fit": (GRID, fit),
            "points": wave.points(*samples[sample]),
            "folds": (np.repeat(LAMBDAS, losses.shape[2]), losses[sample].ravel()),
            "means": (LAMBDAS, means),
            "position": upright(alpha),
            "here": ([alpha], [mean]),
        }
        test = wave.true_error(fit, noise)
        return Frame(
            shapes, {"cv": number(mean), "test": number(test), "best": brief(LAMBDAS[means.argmin()])}
        )

    errors = Panel(
        "cv-lambda-errors",
        Message("cv-lambda-errors", "Held-out error against λ"),
        Message("cv-lambda-errors-reading", "Another sample gives another curve, and can choose another λ."),
        _plot_error_axes(losses.mean(axis=2)),
        [
            Layer("position", GREY, style="dotted", size=1),
            Layer("folds", GREY, Message("cv-lambda-one-fold", "one fold"), "dots", 3.5),
            Layer("means", BLUE, _mean_error()),
            Layer("here", INK, style="dots", size=7),
        ],
    )
    fit = Panel(
        "cv-lambda-fit",
        Message("cv-lambda-fit", "Refitted on every row"),
        Message(
            "cv-lambda-fit-reading",
            "Cross-validation saw only the points. The truth shows how well it chose.",
        ),
        wave.plot_truth(noise),
        [Layer("fit", BLUE, Message("lab-fit", "fit"), size=2.5), wave.POINTS],
    )
    readings = {
        "cv": _mean_error(),
        "test": Message("lab-test-error", "Test error"),
        "best": Message("cv-lambda-chosen", "Chosen λ"),
    }
    return Playground([Control("alpha", "λ", LAMBDAS, best)], [errors, fit], readings, frame)


def _mean_error() -> Message:
    return Message("cv-lambda-mean", "Mean fold error")


def _plot_folds(fold: Ints, n_folds: int) -> Plot:
    names = [Message("cv-lambda-fit-number", "fit {number}", number=k + 1) for k in range(n_folds)]
    fit, row = np.indices((n_folds, len(fold))).reshape(2, -1)
    # The two roles differ in lightness as well as in hue.
    colours = np.where(fold[row] == fit, RED, tint(SKY, 0.6)).tolist()
    marks = (
        Boxes([row + 0.57, row + 1.43], [fit - 0.37, fit + 0.37], colours),
        swatch(tint(SKY, 0.6), Message("legend-training", "training rows")),
        swatch(RED, Message("legend-held-out", "held-out rows")),
    )
    x = Axis(Message("cv-lambda-row", "row"), limits=(0.4, len(fold) + 0.6), least_step=1)
    return replace(axes.by_rows(x, names, marks), height=130)


def _plot_error_axes(means: Floats) -> Plot:
    least = max(means.min(), 1e-12)
    ticks = {alpha: brief(alpha) for alpha in LAMBDAS}
    x = Axis("λ", scale="log", limits=(LAMBDAS[0] / 3, LAMBDAS[-1] * 3), ticks=ticks)
    highest = 3 * np.clip(means.max(), least, 1e3 * least)
    return Plot(x, Axis(wave.squared_error(), scale="log", limits=(least / 20, highest)), [])
