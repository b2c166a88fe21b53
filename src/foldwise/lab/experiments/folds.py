"""How k folds and leave-one-out deal the samples."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.messages import Message
from foldwise.lab import wave
from foldwise.lab.lesson import DATA_SETS, Control, Frame, Layer, Lesson, Panel, Playground, Shape, several
from foldwise.lab.simulate import GRID
from foldwise.report.drawing.plot import BLUE, GREY, INK, RED, SKY, Axis, Plot, tint
from foldwise.report.layout import Grid
from foldwise.report.words import number

ROWS = 20
KS = (2, 4, 5, 10, ROWS)
USUAL_K = 5


@dataclass(frozen=True)
class _Rounds:
    """fold: each sample's. curves: (k, points) each round's hypothesis, at `GRID`. errors: on its fold.

    ensemble: the test error of the mean of those hypotheses.
    """

    fold: Ints
    curves: Floats
    errors: Floats
    ensemble: float


def run(noise: float = 0.3, degree: int = 3, draws: int = 50, seed: int = 0) -> Lesson:
    rng = np.random.default_rng(seed)
    data_sets = [_from_left(*wave.draw(rng, ROWS, noise)) for _ in range(draws)]
    found = [[_cross_validate(x, y, k, degree, noise) for k in KS] for x, y in data_sets]
    errors = np.median([[each.errors.mean() for each in by_k] for by_k in found], axis=0)
    ensembles = np.median([[each.ensemble for each in by_k] for by_k in found], axis=0)
    refitted = np.array([wave.polynomials(x, y, degree, GRID)[-1] for x, y in data_sets])
    test = float(np.median(wave.test_error(refitted, noise)))
    return Lesson(
        Message("folds-lesson", "Cross-validation: k folds, and leave-one-out"),
        [
            Message(
                "folds-set-up",
                "In real life there is one data set, and the target function is unknown. Deal {points} into "
                "k folds. In each of k rounds, set one fold aside for validation, fit a polynomial of degree "
                "{degree} to the rest, and measure its error on that fold. The mean of the k errors is the "
                "CV error.",
                points=wave.points_in_words(ROWS, noise),
                degree=degree,
            ),
            Message(
                "folds-moral",
                "With one sample in each fold, this is leave-one-out cross-validation (LOOCV). A larger k "
                "trains on more of the data, and costs more fits. The mean of the k hypotheses is an "
                "ensemble. The test set takes no part in any of this.",
            ),
        ],
        Message(
            "folds-result",
            "Over {draws:,} data sets, the median CV error is {usual} with {k} folds and {loocv} with "
            "LOOCV. Fitted to every sample, the hypothesis has a median test error of {test}. On one "
            "small data set, the CV error can miss the test error widely.",
            usual=number(errors[KS.index(USUAL_K)]),
            k=USUAL_K,
            draws=draws,
            loocv=number(errors[-1]),
            test=number(test),
        ),
        {"k": list(KS), "cv": errors.tolist(), "ensemble": ensembles.tolist(), "test": test},
        _playground(data_sets[:DATA_SETS], found, noise),
        grids=[
            Grid(
                Message("folds-grid", "Medians of {draws:,} data sets", draws=draws),
                ("k", *(_readings()[key] for key in ("training", "cv", "ensemble"))),
                [
                    (_name(k), str(ROWS - ROWS // k), number(error), number(ensemble))
                    for k, error, ensemble in zip(KS, errors, ensembles, strict=True)
                ],
            )
        ],
    )


def _from_left(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Samples are numbered from the left, so that the two charts agree."""
    return np.sort(x), y[x.argsort()]


def _cross_validate(x: Floats, y: Floats, k: int, degree: int, noise: float) -> _Rounds:
    fold, places = _deal(k), np.append(x, GRID)
    fits = [wave.polynomials(x[fold != each], y[fold != each], degree, places)[-1] for each in range(k)]
    on_samples, curves = np.split(np.array(fits), [ROWS], axis=1)
    misses = on_samples[fold, np.arange(ROWS)] - y
    errors = np.bincount(fold, np.square(misses)) / np.bincount(fold)
    return _Rounds(fold, curves, errors, float(wave.test_error(curves.mean(axis=0), noise)))


@cache
def _deal(k: int) -> Ints:
    """Folds are numbered by their first samples, which makes leave-one-out a diagonal."""
    dealt = wave.deal(ROWS, k)
    return np.asarray(np.unique(dealt, return_index=True)[1].argsort().argsort()[dealt])


def _playground(
    data_sets: list[tuple[Floats, Floats]], rounds: list[list[_Rounds]], noise: float
) -> Playground:
    def frame(data_set: int, k: int, sample: int) -> Frame:
        (x, y), found = data_sets[data_set], rounds[data_set][KS.index(k)]
        this = found.fold[sample - 1]
        out, validates = found.fold == this, found.fold == np.arange(k)[:, None]
        shapes = {
            "training-cells": _cells(~validates),
            "validation-cells": _cells(validates),
            "round": (np.array([0, 1, 1, 0, 0]) * ROWS + 0.5, (this + np.array([0, 0, 1, 1, 0])) / k),
            "others": several(GRID[1::3], found.curves[:, 1::3]),
            "hypothesis": (GRID[1::3], found.curves[this, 1::3]),
            "points": (x[~out], y[~out]),
            "validation": (x[out], y[out]),
        }
        texts = {
            "k": _name(k),
            "number": f"{this + 1} / {k}",
            "training": str((~out).sum()),
            "error": number(found.errors[this]),
            "cv": number(found.errors.mean()),
            "ensemble": number(found.ensemble),
        }
        return Frame(shapes, texts)

    training = Message("folds-training", "training data")
    validation = Message("folds-validation", "validation fold")
    across = Axis(Message("folds-sample", "sample"), limits=(0.3, ROWS + 0.7), least_step=1)
    down = Axis(Message("folds-rounds", "rounds, from the top"), limits=(1.01, -0.01), ticks={}, names=True)
    deal = Panel(
        "folds-deal",
        Message("folds-deal", "How the samples are dealt"),
        Message(
            "folds-deal-reading", "Each sample validates exactly once, in a round that never trains on it."
        ),
        Plot(across, down, []),
        [
            Layer("training-cells", tint(SKY, 0.6), training, "cells", 0),
            Layer("validation-cells", RED, validation, "cells", 0),
            Layer("round", INK, Message("folds-this-round", "this round"), size=1.5),
        ],
    )
    fit = Panel(
        "folds-fit",
        Message("folds-fit", "This round's hypothesis"),
        Message("folds-fit-reading", "It is fitted to the dots, and scored on the squares."),
        wave.plot_target(noise),
        [
            Layer("others", GREY, Message("folds-others", "other rounds"), size=0.4),
            wave.hypothesis_layer(),
            Layer("points", BLUE, training, "dots", 4.5),
            Layer("validation", RED, validation, "squares", 7),
        ],
    )
    controls = [
        Control("k", Message("folds-k", "Folds, k"), KS, USUAL_K),
        Control("sample", Message("folds-follow", "Hold out sample"), range(1, ROWS + 1), 1),
    ]
    return Playground(controls, [deal, fit], _readings(), frame, len(data_sets))


def _readings() -> dict[str, str]:
    return {
        "number": Message("folds-round", "Round"),
        "training": Message("folds-training-samples", "Training samples"),
        "error": Message("folds-error", "This fold's error"),
        "cv": wave.cv_label(),
        "ensemble": Message("folds-ensemble", "Ensemble's test error"),
    }


def _name(k: int) -> str:
    return f"{k} (LOOCV)" if k == ROWS else str(k)


def _cells(filled: Bools) -> Shape:
    """A rectangle for each true entry of (rounds, samples). The rounds share a height of 1."""
    row, column = (each[:, None] for each in np.nonzero(filled))
    x = column + 1 + 0.43 * np.array([-1, 1, 1, -1, np.nan])
    y = (row + 0.5 + 0.4 * np.array([-1, -1, 1, 1, np.nan])) / len(filled)
    return x.ravel(), y.ravel()
