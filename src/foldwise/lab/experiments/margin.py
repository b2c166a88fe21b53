"""What C does: it decides how far one outlier can drag a boundary, and it keeps coefficients finite."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.messages import Message
from foldwise.estimators import SVM, Logistic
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
    Shape,
    half_decades,
    upright,
)
from foldwise.metrics.definitions import metric_label
from foldwise.report.drawing.plot import BLUE, GREY, INK, ORANGE, Area, Axis, Mark, Plot, Series, dots
from foldwise.report.layout import Exhibit, Grid
from foldwise.report.words import brief, number, percent, sentences

SLIDER_CS = half_decades(-1, 4)
CS = SLIDER_CS[::2]
TEST_ROWS = 20_000
# The classes fill two discs of radius 1, whose centres are this far to either side of zero.
APART = 1.05
OUTLIER_DISTANCE = 2.2
MOST_POINTS_DRAWN = 250
_UP = np.array([-2.5, 2.5])


@dataclass(frozen=True)
class _Trial:
    """One data set, whose last row is the outlier, and an SVM for each C with and without that row."""

    X: Floats
    y: Ints
    dragged: dict[float, SVM]
    clean: dict[float, SVM]
    scores: dict[str, list[float]]


def run(rows: int = 20, seed: int = 0) -> Lesson:
    first = _trial(rows, np.random.default_rng(seed))
    scores = {name: values[::2] for name, values in first.scores.items()}
    X, y = first.X[:-1], first.y[:-1]
    logistic = [Logistic(C, standardize=False).fit(X, y) for C in CS]
    lengths = np.array([np.linalg.norm(each.coef_) for each in logistic])
    separable = bool((logistic[-1].predict(X) == y).all())
    result = Message(
        "margin-result",
        "On the first data set at C = {C}, the SVM has a training accuracy of {training}. Its test "
        "accuracy is {clean} without the outlier, and {test} with it. Logistic coefficients grow "
        "from {shortest} to {longest} with C.",
        C=brief(CS[-1]),
        training=percent(scores["training"][-1]),
        clean=percent(scores["test_without_outlier"][-1]),
        test=percent(scores["test"][-1]),
        shortest=number(lengths[0]),
        longest=number(lengths[-1]),
    )
    diverge = Message("margin-diverge", "Without regularisation they have no finite optimum.")
    titles = {
        "soft": (Message("margin-soft", "A soft margin"), CS[0]),
        "hard": (Message("margin-hard", "A hard margin"), CS[-1]),
    }
    return Lesson(
        Message("margin-lesson", "Margins, outliers and separable classes"),
        [
            Message(
                "margin-set-up",
                "A support vector machine (SVM) seeks the widest empty band between two classes, called the "
                "margin. It pays C for each sample that enters the band, in proportion to how far, so a "
                "larger C means less regularisation. Here {rows:,} samples come from two discs that do not "
                "overlap, and one outlier is put far along a tilted line that still separates them. A small "
                "C can give the outlier up. A large C turns the boundary to fit it, and training accuracy "
                "hides any harm.",
                rows=rows,
            ),
            Message(
                "margin-moral",
                "Logistic regression has its own trouble with separable classes: doubling the coefficients "
                "always lowers the loss, so they grow for ever. L2 regularisation, at any finite C, holds "
                "them.",
            ),
        ],
        sentences(result, diverge if separable else None),
        {
            "C": CS,
            "svm": {**scores, "margin": [_width(first.dragged[C]) for C in CS]},
            "logistic": {"coefficient_length": lengths.tolist(), "separable": separable},
        },
        _playground(first, rows, seed),
        [
            *(
                Exhibit(
                    f"margin-{name}",
                    f"{title}: C = {brief(C)}",
                    _reading(),
                    _plot_boundary(first, C),
                )
                for name, (title, C) in titles.items()
            ),
            Exhibit(
                "margin-logistic",
                Message("margin-logistic", "Logistic regression on separable classes"),
                Message(
                    "margin-logistic-reading",
                    "As regularisation weakens, the coefficients never stop growing.",
                ),
                _plot_lengths(lengths),
            ),
        ],
        [
            Grid(
                Message("margin-grid", "The first data set, along C"),
                ("C", *_score_labels().values(), Message("margin-logistic-length", "Logistic |w|")),
                [
                    (brief(C), *map(percent, accuracies), number(length))
                    for C, length, *accuracies in zip(CS, lengths, *scores.values(), strict=True)
                ],
            )
        ],
    )


def _trial(rows: int, rng: np.random.Generator) -> _Trial:
    (X, y), test = _discs(rng, rows), _discs(rng, TEST_ROWS)
    spoiled = np.vstack([X, _outlier(X, y)]), np.append(y, 1)
    clean, dragged = (
        {C: SVM(C, standardize=False).fit(*table) for C in SLIDER_CS} for table in ((X, y), spoiled)
    )

    def accuracies(models: dict[float, SVM], X: Floats, y: Ints) -> list[float]:
        return [float(np.mean(model.predict(X) == y)) for model in models.values()]

    scores = {
        "training": accuracies(dragged, *spoiled),
        "test": accuracies(dragged, *test),
        "test_without_outlier": accuracies(clean, *test),
    }
    return _Trial(*spoiled, dragged, clean, scores)


def _playground(first: _Trial, rows: int, seed: int) -> Playground:
    @cache
    def trial(data_set: int) -> _Trial:
        return _trial(rows, np.random.default_rng([seed, data_set])) if data_set else first

    def frame(data_set: int, C: float) -> Frame:
        found = trial(data_set)
        here = {name: values[SLIDER_CS.index(C)] for name, values in found.scores.items()}
        shapes = {
            **_boundary_shapes(found, C),
            **{f"{name}-curve": (SLIDER_CS, values) for name, values in found.scores.items()},
            "position": upright(C),
            "markers": ([C] * len(here), list(here.values())),
        }
        texts = {name: percent(value) for name, value in here.items()}
        return Frame(shapes, {**texts, "margin": number(_width(found.dragged[C]))})

    labels, legend = _score_labels(), _legend()
    boundary = Panel(
        "margin-boundary",
        Message("margin-boundary", "The boundary and its margin"),
        _reading(),
        _plot_plane(),
        [
            Layer("band", GREY, style="area", size=0),
            Layer("boundary", INK, legend["boundary"]),
            Layer("clean", GREY, legend["clean"], "dashed", 1.2),
            Layer("outlier", INK, legend["outlier"], "dots", 11),
            Layer("negatives", ORANGE, style="squares", size=5.5),
            Layer("positives", BLUE, style="dots", size=6),
        ],
    )
    accuracy = Panel(
        "margin-accuracy",
        Message("margin-accuracy", "Accuracy against C"),
        Message(
            "margin-accuracy-reading", "The gap between the two test lines is the effect of the outlier."
        ),
        _plot_accuracy_axes([trial(data_set) for data_set in range(DATA_SETS)]),
        [
            POSITION,
            Layer("training-curve", ORANGE, labels["training"], "dashed"),
            Layer("test-curve", BLUE, labels["test"]),
            Layer("test_without_outlier-curve", GREY, labels["test_without_outlier"], "dotted"),
            MARKERS,
        ],
    )
    readings = {**labels, "margin": Message("margin-width", "Width of the margin")}
    return Playground([Control("C", "C", SLIDER_CS, 1.0)], [boundary, accuracy], readings, frame)


def _width(svm: SVM) -> float:
    """Of the whole band. `margin_` reaches from the boundary to one edge."""
    return 2 * float(svm.margin_)


def _score_labels() -> dict[str, str]:
    return {
        "training": Message("margin-training", "Training accuracy"),
        "test": Message("margin-test", "Test accuracy"),
        "test_without_outlier": Message("margin-test-clean", "Test, with no outlier"),
    }


def _legend() -> dict[str, str]:
    return {
        "boundary": Message("margin-legend-boundary", "boundary"),
        "clean": Message("margin-legend-clean", "with no outlier"),
        "outlier": Message("margin-legend-outlier", "outlier"),
    }


def _reading() -> Message:
    return Message(
        "margin-reading",
        "The shaded band is the margin. Samples on it, in it or on its wrong side are support vectors.",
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


def _boundary_shapes(trial: _Trial, C: float) -> dict[str, Shape]:
    def across(svm: SVM, level: float) -> Floats:
        return np.asarray((level - svm.intercept_[0] - svm.coef_[0, 1] * _UP) / svm.coef_[0, 0])

    X, y, model = trial.X, trial.y, trial.dragged[C]
    return {
        "band": (np.append(across(model, -1), across(model, 1)[::-1]), np.append(_UP, _UP[::-1])),
        "boundary": (across(model, 0), _UP),
        "clean": (across(trial.clean[C], 0), _UP),
        "negatives": tuple(X[y == 0][-MOST_POINTS_DRAWN:].T),
        "positives": tuple(X[y == 1][-MOST_POINTS_DRAWN:].T),
        "outlier": tuple(X[-1:].T),
    }


def _plot_plane(marks: Sequence[Mark] = ()) -> Plot:
    x, y = Axis(limits=(-3.7, 3.7), ticks={}), Axis(limits=(_UP[0], _UP[1]), ticks={})
    return Plot(x, y, marks, 220, to_scale=True)


def _plot_boundary(trial: _Trial, C: float) -> Plot:
    shapes, legend = _boundary_shapes(trial, C), _legend()
    marks = (
        Area(*shapes["band"], GREY, 0.2),
        Series(*shapes["boundary"], INK, legend["boundary"]),
        Series(*shapes["clean"], GREY, legend["clean"], dash="dashed", width=1.2),
        dots(*shapes["outlier"], INK, legend["outlier"], size=10),
        dots(*shapes["negatives"], ORANGE, marker="s"),
        dots(*shapes["positives"], BLUE),
    )
    return _plot_plane(marks)


def _plot_accuracy_axes(trials: list[_Trial]) -> Plot:
    least = min(min(values) for trial in trials for values in trial.scores.values())
    x = Axis("C", scale="log", limits=(CS[0] / 1.5, CS[-1] * 1.5))
    y = Axis(metric_label("accuracy"), limits=(least - 0.01, 1.005), form=percent, least_step=0.01)
    return Plot(x, y, [])


def _plot_lengths(lengths: Floats) -> Plot:
    y = Axis(Message("margin-length-axis", "length of the coefficients"))
    return Plot(Axis("C", scale="log"), y, [Series(CS, lengths, marker="o")])
