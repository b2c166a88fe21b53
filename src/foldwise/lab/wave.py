"""The sine wave that four experiments learn: samples of it, polynomials fitted to them, and pictures."""

from collections.abc import Callable, Mapping

import numpy as np
from matplotlib.axes import Axes

from foldwise.core.arrays import Floats
from foldwise.engines.linear import fit_path
from foldwise.engines.problem import Path
from foldwise.lab.fitting import problem_of
from foldwise.lab.tally import GRID, Simulation
from foldwise.report.canvas import BLUE, INK, ORANGE, RED, SKY
from foldwise.report.grid import Grid
from foldwise.report.words import brief, number

Function = Callable[[Floats], Floats]


def sine(x: Floats) -> Floats:
    return np.sin(2 * np.pi * x)


def sample(rng: np.random.Generator, rows: int, noise: float, f: Function = sine) -> tuple[Floats, Floats]:
    x = rng.random(rows)
    return x, f(x) + rng.normal(0, noise, rows)


def points_in_words(rows: int, noise: float) -> str:
    return f"{rows:,} points " + (
        f"with noise of standard deviation {brief(noise)}" if noise else "with no noise"
    )


def powers(x: Floats, degree: int) -> Floats:
    """(rows, degree) x, x², ... For degree 0, one constant column, which leaves only the intercept."""
    return np.asarray(x[:, None] ** np.arange(min(degree, 1), degree + 1))


def polynomial(x: Floats, y: Floats, degree: int, alpha: float = 0.0) -> Function:
    """Ridge regression on the standardised powers; with no penalty, least squares."""
    fit = fit_path(problem_of(powers(x, degree), y), Path.ridge(np.array([alpha]))).full
    return lambda at: powers(at, degree) @ fit.coef[0, 0] + fit.intercept[0, 0]


def draw_fits(x: Floats, y: Floats, fits: Mapping[str, Function], axes: Axes, f: Function = sine) -> None:
    """One sample, and up to three curves fitted to it."""
    axes.plot(x[:500], y[:500], "o", color=INK, markersize=4 if len(x) < 100 else 2, zorder=3)
    for (label, fit), colour, dashes in zip(
        fits.items(), (ORANGE, BLUE, RED), ("--", "-", "-."), strict=False
    ):
        axes.plot(GRID, fit(GRID), color=colour, linestyle=dashes, label=label)
    _draw_truth(axes, f(GRID), max(2.0, 1.15 * np.abs(y).max()))


def draw_simulation(simulation: Simulation, axes: Axes) -> None:
    mean, sd = simulation.mean, simulation.sd
    single, *_ = axes.plot(GRID, simulation.examples.T, color=SKY, linewidth=0.6, alpha=0.7)
    single.set_label("single fits")
    axes.plot(GRID, mean, color=BLUE, linewidth=2.5, label="their mean")
    axes.fill_between(GRID, mean - sd, mean + sd, color=BLUE, alpha=0.14, linewidth=0, label="± 1 SD")
    _draw_truth(axes, simulation.truth, max(2.5, 1 + simulation.noise**0.5))


def decomposition_grid(first_column: str, simulations: Mapping[str, Simulation]) -> Grid:
    rows = [
        (
            name,
            *map(number, (each.bias_squared, each.variance, each.noise, each.error)),
            number(each.standard_error, 2),
        )
        for name, each in simulations.items()
    ]
    header = (first_column, "Bias²", "Variance", "Noise", "Error", "Its standard error")
    return Grid("Error = bias² + variance + noise", header, rows)


def _draw_truth(axes: Axes, truth: Floats, reach: float) -> None:
    axes.plot(GRID, truth, color=INK, linestyle=":", linewidth=1.5, label="truth")
    axes.set(xlim=(0, 1), ylim=(-reach, reach), xlabel="x", ylabel="y")
