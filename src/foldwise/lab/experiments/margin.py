"""What C does: it decides how far one outlier can drag a boundary, and it keeps coefficients finite."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from foldwise.core.arrays import Floats, Ints
from foldwise.engines.linear import fit_path
from foldwise.engines.problem import Path
from foldwise.estimators import SVM
from foldwise.lab.fitting import problem_of
from foldwise.lab.lesson import Lesson
from foldwise.report import marks
from foldwise.report.canvas import BLUE, GREY, INK, ORANGE
from foldwise.report.grid import Grid
from foldwise.report.layout import Exhibit
from foldwise.report.words import brief, number, percent

CS = np.logspace(-1, 4, 6)
TEST_ROWS = 20_000
# The classes fill two discs of radius 1, whose centres are this far to either side of zero.
APART = 1.05
OUTLIER_DISTANCE = 2.2


def run(rows: int = 20, seed: int = 0) -> Lesson:
    rng = np.random.default_rng(seed)
    (X, y), test = _discs(rng, rows), _discs(rng, TEST_ROWS)
    spoiled = np.vstack([X, _outlier(X, y)]), np.append(y, 1)
    clean, dragged = ([SVM(C, standardize=False).fit(*table) for C in CS] for table in ((X, y), spoiled))
    scores = {
        "training": [model.score(*spoiled) for model in dragged],
        "test": [model.score(*test) for model in dragged],
        "test_without_outlier": [model.score(*test) for model in clean],
    }
    problem = problem_of(X, y, n_classes=2)
    logistic = fit_path(problem, Path.logistic(strengths=np.append(CS, np.inf), standardize=False))
    lengths = np.linalg.norm(logistic.full.coef[:-1, 0], axis=1)
    return Lesson(
        "Margins, outliers and separable classes",
        [
            "A support vector machine seeks the widest empty street between two classes, and pays C for "
            f"each row's trespass. Here {rows:,} rows come from two discs that do not overlap, and one "
            "outlier is put where only a tilted line can still get every row right. A small C can afford "
            "to give the outlier up. A large C turns the boundary to please it, and training accuracy "
            "hides the harm.",
            "Logistic regression has its own trouble with separable classes: doubling the coefficients "
            "always lowers the loss, so with no penalty they grow for ever. Any finite C holds them.",
        ],
        f"At C = {brief(CS[-1])} the SVM gets {percent(scores['training'][-1])} of training rows right, and "
        f"one outlier takes its test accuracy from {percent(scores['test_without_outlier'][-1])} to "
        f"{percent(scores['test'][-1])}. Logistic coefficients grow from {number(lengths[0])} to "
        f"{number(lengths[-1])} with C"
        + ", and have no finite optimum without a penalty" * logistic.separable
        + ".",
        {
            "C": CS.tolist(),
            "svm": {**scores, "margin": [model.margin_ for model in dragged]},
            "logistic": {"coefficient_length": lengths.tolist(), "separable": bool(logistic.separable)},
        },
        [
            *(
                Exhibit(
                    f"margin-{name}",
                    f"A {name} margin: C = {brief(CS[at])}",
                    "The shaded street is the margin; rows on or inside it are the support vectors.",
                    partial(_draw_boundary, *spoiled, dragged[at], clean[at]),
                    220,
                )
                for name, at in (("soft", 0), ("hard", -1))
            ),
            Exhibit(
                "margin-accuracy",
                "Accuracy against C",
                "The distance between the two test lines is what the outlier costs.",
                partial(_draw_accuracy, scores),
                220,
            ),
            Exhibit(
                "margin-logistic",
                "Logistic regression on separable rows",
                "As the penalty fades, the coefficients keep growing and never level off.",
                partial(_draw_lengths, lengths),
            ),
        ],
        [
            Grid(
                "Along C",
                ("C", "SVM training", "SVM test", "Without the outlier", "Logistic |w|"),
                [
                    (brief(C), *map(percent, accuracies), number(length))
                    for C, length, *accuracies in zip(CS, lengths, *scores.values(), strict=True)
                ],
            )
        ],
    )


def _discs(rng: np.random.Generator, rows: int) -> tuple[Floats, Ints]:
    y = np.arange(rows) % 2
    points = np.sqrt(rng.random(rows)) * np.exp(2j * np.pi * rng.random(rows)) + APART * (2 * y - 1)
    return np.column_stack([points.real, points.imag]), y


def _outlier(X: Floats, y: Ints) -> Floats:
    """A positive row far along the most tilted line that separates the classes with some room to spare."""
    angles = np.linspace(-1.2, 1.2, 241)
    normals = np.array([np.cos(angles), np.sin(angles)])
    low, high = (X[y == 0] @ normals).max(axis=0), (X[y == 1] @ normals).min(axis=0)
    at = int(np.where(high - low >= min(0.1, (high - low).max()), np.abs(angles), -1).argmax())
    along = np.sign(angles[at]) * np.array([-normals[1, at], normals[0, at]])
    return np.asarray(high[at] * normals[:, at] + OUTLIER_DISTANCE * along)


def _draw_boundary(X: Floats, y: Ints, model: SVM, clean: SVM, axes: Axes) -> None:
    up = np.array([-2.5, 2.5])

    def across(svm: SVM, level: float) -> Floats:
        return np.asarray((level - svm.intercept_[0] - svm.coef_[0, 1] * up) / svm.coef_[0, 0])

    axes.fill_betweenx(up, across(model, -1), across(model, 1), color=GREY, alpha=0.18, linewidth=0)
    axes.plot(across(model, 0), up, color=INK, label="boundary")
    axes.plot(across(clean, 0), up, "--", color=GREY, linewidth=1.2, label="without the outlier")
    for label, marker, colour in ((0, "s", ORANGE), (1, "o", BLUE)):
        axes.plot(*X[y == label][-250:].T, marker, color=colour)
    axes.plot(*X[-1], "o", color=BLUE, markeredgecolor=INK, mew=2, markersize=9, label="outlier")
    axes.set(xlim=(-3.7, 3.7), ylim=up, xticks=[], yticks=[], aspect="equal")


def _draw_accuracy(scores: dict[str, list[float]], axes: Axes) -> None:
    marks.held_out_and_training(axes, CS, np.array(scores["test"]), np.array(scores["training"]))
    axes.plot(CS, scores["test_without_outlier"], "^:", color=GREY, label="held out, no outlier")
    marks.log_axis(axes, "x")
    axes.set(xlabel="C", ylabel="accuracy")


def _draw_lengths(lengths: Floats, axes: Axes) -> None:
    axes.plot(CS, lengths, "o-", color=BLUE)
    marks.log_axis(axes, "x")
    axes.set(xlabel="C", ylabel="length of the coefficients")
