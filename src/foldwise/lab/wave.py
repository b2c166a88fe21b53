"""The sine wave that four experiments learn: samples of it, polynomials fitted to them, and pictures."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.polynomial.legendre import legval, legvander

from foldwise.core.arrays import Floats, Ints
from foldwise.core.messages import Message
from foldwise.lab.lesson import Layer, Shape, several
from foldwise.lab.simulate import GRID, Simulation
from foldwise.report.drawing.plot import BLUE, INK, SKY, Axis, Mark, Plot, Series, band, swatch
from foldwise.report.layout import Grid
from foldwise.report.words import brief, number

Function = Callable[[Floats], Floats]

MOST_POINTS_DRAWN = 500
# Where a moving curve is drawn.
STEPS = np.linspace(0, 1, 121)
POINTS = Layer("points", INK, style="dots", size=4.5)


def sine(x: Floats) -> Floats:
    return np.sin(2 * np.pi * x)


def sample(rng: np.random.Generator, rows: int, noise: float, f: Function = sine) -> tuple[Floats, Floats]:
    x = rng.random(rows)
    return x, f(x) + rng.normal(0, noise, rows)


def points_in_words(rows: int, noise: float) -> Message:
    if not noise:
        return Message("lab-clean-points", "{rows:,} points with no noise", rows=rows)
    return Message(
        "lab-noisy-points",
        "{rows:,} points with noise of standard deviation {noise}",
        rows=rows,
        noise=brief(noise),
    )


def powers(x: Floats, degree: int) -> Floats:
    """(..., degree + 1) 1, x, x², ..."""
    return np.asarray(np.polynomial.polynomial.polyvander(x, degree))


def polynomial(x: Floats, y: Floats, degree: int) -> Function:
    """Least squares. Where the points are too few, the curve of the lowest degree through them all."""
    # Legendre's polynomials give the same fit as the powers, and keep their precision at a high degree.
    coef = np.linalg.lstsq(legvander(2 * x - 1, min(degree, len(x) - 1)), y)[0]
    return lambda at: legval(2 * at - 1, coef)


def ridge(x: Floats, degree: int, lambdas: Sequence[float], standardize: bool = False) -> Floats:
    """(lambdas, ..., degree + 1, rows) the matrices that turn y into the coefficients of `powers`.

    x: (..., rows). The intercept is not penalised.
    """
    X = powers(x, degree)[..., 1:]
    centre = X.mean(axis=-2, keepdims=True)
    scale = X.std(axis=-2, keepdims=True) if standardize and x.shape[-1] > 1 else np.ones_like(centre)
    U, s, Vt = np.linalg.svd((X - centre) / scale, full_matrices=False)
    U -= U.mean(axis=-2, keepdims=True)
    shrunk = np.array([s / (s**2 + each) for each in lambdas])
    slopes = (Vt / scale).swapaxes(-1, -2) @ (shrunk[..., None] * U.swapaxes(-1, -2))
    return np.concatenate([1 / x.shape[-1] - centre @ slopes, slopes], axis=-2)


def deal(rows: int, k: int) -> Ints:
    """Each row's fold, as scikit-learn's `KFold(k, shuffle=True, random_state=0)` deals them."""
    fold = np.empty(rows, np.int64)
    for place, members in enumerate(np.array_split(np.random.RandomState(0).permutation(rows), k)):
        fold[members] = place
    return fold


def true_error(fitted: Floats, noise: float) -> float:
    """The expected squared error on a new row of a fit, given at `GRID`. It is an integral."""
    return float(np.square(fitted - sine(GRID)).mean() + noise**2)


def points(x: Floats, y: Floats) -> Shape:
    return x[:MOST_POINTS_DRAWN], y[:MOST_POINTS_DRAWN]


def plot_truth(noise: float, f: Function = sine, marks: Sequence[Mark] = ()) -> Plot:
    """The true curve over some marks, on axes that have room for points with this much noise."""
    reach = max(2.0, 1 + 2.5 * noise)
    truth = Series(GRID, f(GRID), INK, Message("lab-truth", "truth"), dash="dotted", width=1.5)
    return Plot(Axis("x", limits=(0, 1)), Axis("y", limits=(-reach, reach)), [*marks, truth])


def plot_simulation(simulation: Simulation) -> Plot:
    mean, sd = simulation.mean, simulation.sd
    marks = (
        Series(*several(GRID, simulation.examples), SKY, single_fits(), width=0.6, opacity=0.7),
        Series(GRID, mean, BLUE, their_mean(), width=2.5),
        band(GRID, mean - sd, mean + sd),
        swatch(BLUE, Message("lab-one-sd", "± 1 SD"), 0.15),
    )
    return plot_truth(simulation.noise**0.5, marks=marks)


def single_fits() -> Message:
    return Message("lab-single-fits", "single fits")


def their_mean() -> Message:
    return Message("lab-their-mean", "their mean")


def squared_error() -> Message:
    return Message("lab-squared-error", "mean squared error")


def part_labels() -> dict[str, str]:
    """By the attributes of a `Simulation`."""
    return {
        "bias_squared": Message("lab-bias-squared", "Bias²"),
        "variance": Message("lab-variance", "Variance"),
        "noise": Message("lab-noise", "Noise"),
        "error": Message("lab-error", "Error"),
    }


def decomposition_grid(first_column: str, simulations: Mapping[str, Simulation]) -> Grid:
    parts = part_labels()
    rows = [
        (name, *(number(getattr(each, part)) for part in parts), number(each.standard_error, 2))
        for name, each in simulations.items()
    ]
    header = (first_column, *parts.values(), Message("lab-standard-error", "Its standard error"))
    return Grid(Message("lab-decomposition", "Error = bias² + variance + noise"), header, rows)
