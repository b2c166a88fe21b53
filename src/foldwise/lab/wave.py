"""The sine wave that most experiments learn: data sets from it, hypotheses fitted to them, and pictures."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.folds import Layout, k_fold
from foldwise.core.messages import Message
from foldwise.lab.lesson import Layer, Shape
from foldwise.lab.simulate import GRID
from foldwise.report.drawing.plot import BLUE, INK, Axis, Mark, Plot, Series
from foldwise.report.words import brief

Function = Callable[[Floats], Floats]
# Of x, y, the degree and some places: (models, places) the predictions of several models.
Fits = Callable[[Floats, Floats, int, Floats], Floats]

MOST_POINTS_DRAWN = 500
# Where a moving curve is drawn.
STEPS = np.linspace(0, 1, 81)
POINTS = Layer("points", INK, style="dots", size=4.5)


def sine(x: Floats) -> Floats:
    return np.sin(2 * np.pi * x)


def draw(rng: np.random.Generator, rows: int, noise: float, f: Function = sine) -> tuple[Floats, Floats]:
    x = rng.random(rows)
    return x, f(x) + rng.normal(0, noise, rows)


def points_in_words(rows: int, noise: float) -> Message:
    if not noise:
        return Message("lab-clean-points", "{rows:,} samples with no noise", rows=rows)
    return Message(
        "lab-noisy-points",
        "{rows:,} samples with noise of standard deviation {noise}",
        rows=rows,
        noise=brief(noise),
    )


def powers(x: Floats, degree: int) -> Floats:
    """(..., degree + 1) 1, x, x², ..."""
    return np.asarray(np.polynomial.polynomial.polyvander(x, degree))


def legendre(x: Floats, degree: int) -> Floats:
    """(rows, degree + 1) columns that give the same fits as `powers`, and lose less to rounding."""
    return np.asarray(np.polynomial.legendre.legvander(2 * x - 1, degree))


def polynomials(x: Floats, y: Floats, degree: int, at: Floats) -> Floats:
    """(degree + 1, len(at)) the least-squares polynomial of each degree from 0.

    Once a polynomial passes through every point, higher degrees keep it.
    """
    most = min(degree, len(x) - 1)
    columns = legendre(np.append(x, at), most)
    # The columns of Q are orthonormal, so each degree adds one term to the fit of the degree before.
    Q, R = np.linalg.qr(columns[: len(x)])
    fits = np.cumsum(columns[len(x) :] @ np.linalg.inv(R) * (y @ Q), axis=1).T
    return np.asarray(fits[np.minimum(np.arange(degree + 1), most)])


def ridge(x: Floats, degree: int, lambdas: Sequence[float], standardize: bool = False) -> Iterator[Floats]:
    """For each λ, the (..., degree + 1, rows) matrices that turn y into the coefficients of `powers`.

    x: (..., rows). The intercept is not penalised.
    """
    X = powers(x, degree)[..., 1:]
    centre = X.mean(axis=-2, keepdims=True)
    scale = X.std(axis=-2, keepdims=True) if standardize and x.shape[-1] > 1 else np.ones_like(centre)
    U, s, Vt = np.linalg.svd((X - centre) / scale, full_matrices=False)
    U -= U.mean(axis=-2, keepdims=True)
    for each in lambdas:
        slopes = (U * (s / (s**2 + each))[..., None, :] @ Vt / scale).swapaxes(-1, -2)
        yield np.concatenate([1 / x.shape[-1] - centre @ slopes, slopes], axis=-2)


def deal(rows: int, k: int) -> Ints:
    """Each row's fold."""
    return k_fold(Layout(rows), k, seed=0).block.astype(int)


def fold_errors(fits: Fits, x: Floats, y: Floats, degree: int, fold: Ints) -> Floats:
    """(models, folds) the mean squared error of each model on each fold, when fitted to the other folds."""
    held_out = (fold == each for each in range(fold.max() + 1))
    misses = (fits(x[~out], y[~out], degree, x[out]) - y[out] for out in held_out)
    return np.column_stack([np.square(each).mean(axis=1) for each in misses])


def test_error(curves: Floats, noise: float) -> Floats:
    """The squared error on an endless test set of each hypothesis, given at `GRID`. It is an integral."""
    return np.asarray(np.square(curves - sine(GRID)).mean(axis=-1) + noise**2)


def points(x: Floats, y: Floats) -> Shape:
    step = math.ceil(len(x) / MOST_POINTS_DRAWN)
    return x[::step], y[::step]


def plot_target(noise: float, f: Function = sine, marks: Sequence[Mark] = ()) -> Plot:
    """The target function over some marks, on axes that have room for points with this much noise."""
    reach = max(2.0, 1 + 2.5 * noise)
    target = Series(STEPS, f(STEPS), INK, Message("lab-target", "target function"), dash="dotted", width=1.5)
    return Plot(Axis("x", limits=(0, 1)), Axis("y", limits=(-reach, reach)), [*marks, target])


def hypothesis_layer() -> Layer:
    return Layer("hypothesis", BLUE, Message("lab-hypothesis", "hypothesis"), size=2.5)


def degree_axis(most: int) -> Axis:
    label = Message("lab-degree-axis", "degree (model complexity)")
    return Axis(label, limits=(-0.3, most + 0.3), least_step=1)


def degree_label() -> Message:
    return Message("lab-degree", "Degree")


def rows_label() -> Message:
    return Message("lab-rows", "Samples")


def cv_label() -> Message:
    return Message("lab-cv-error", "CV error")


def squared_error() -> Message:
    return Message("lab-squared-error", "mean squared error")
