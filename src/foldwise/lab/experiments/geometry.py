"""Why the lasso gives exact zeros and ridge does not."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from foldwise.core.arrays import Floats
from foldwise.estimators import Bridge
from foldwise.lab.lesson import Lesson
from foldwise.report import marks
from foldwise.report.canvas import BLUE, GREY, INK, ORANGE, PALE
from foldwise.report.grid import Grid
from foldwise.report.layout import Exhibit
from foldwise.report.words import brief, number, series

POWERS = {0.5: "q = 0.5", 1.0: "q = 1, the lasso", 2.0: "q = 2, ridge", 4.0: "q = 4"}
LAMBDA = 2.0
# Two columns of length 1 with a correlation of 0.3, and a target that they fit without error.
DESIGN = np.linalg.cholesky(np.array([[1.0, 0.3], [0.3, 1.0]])).T
LEAST_SQUARES = np.array([2.0, 0.6])
_ANGLES = np.linspace(0, 2 * np.pi, 241)
_CIRCLE = np.array([np.cos(_ANGLES), np.sin(_ANGLES)])


def run() -> Lesson:
    found = {q: _solution(q, LAMBDA) for q in POWERS}
    with_zero = [brief(q) for q, w in found.items() if not w.all()]
    without = [brief(q) for q, w in found.items() if w.all()]
    return Lesson(
        "Corners make zeros",
        [
            "Penalising the sum of |w| to the power q is the same as giving the coefficients a budget. "
            "The error's contours grow outward from the least-squares fit until one touches the region that "
            "the budget allows, and the point of contact is the answer.",
            "For q of 1 or less the region has corners on the axes, where a coefficient is exactly zero, "
            "and a contour often meets a corner first. A smooth region is touched on an axis only by "
            "coincidence. A penalty is also a belief: ridge gives the most probable coefficients under a "
            "Gaussian prior, and the lasso under a Laplace prior.",
        ],
        f"At λ = {brief(LAMBDA)}, a coefficient is exactly zero for q = {series(with_zero)}, "
        f"and none is for q = {series(without)}.",
        {"lambda": LAMBDA, "solutions": [{"q": q, "coefficients": w.tolist()} for q, w in found.items()]},
        [
            *(
                Exhibit(
                    f"geometry-{place}",
                    POWERS[q],
                    "The contour touches a smooth edge: both coefficients stay."
                    if w.all()
                    else "The contour touches a corner: one coefficient is gone.",
                    partial(_draw_contact, q, w),
                    210,
                )
                for place, (q, w) in enumerate(found.items(), 1)
            ),
            Exhibit(
                "geometry-paths",
                "The same, for every λ",
                "The lasso's coefficients reach zero and stay there; ridge's only approach it.",
                _draw_paths,
                210,
            ),
            Exhibit(
                "geometry-priors",
                "The two priors, at equal variance",
                "The Laplace prior expects more coefficients near zero, and more that are large.",
                _draw_priors,
                210,
            ),
        ],
        [
            Grid(
                f"Coefficients at λ = {brief(LAMBDA)}",
                ("Penalty", "w₁", "w₂"),
                [
                    ("none", *map(number, LEAST_SQUARES)),
                    *((POWERS[q], *map(number, w)) for q, w in found.items()),
                ],
            )
        ],
    )


def _solution(q: float, alpha: float) -> Floats:
    return Bridge(alpha, q, standardize=False, fit_intercept=False).fit(DESIGN, DESIGN @ LEAST_SQUARES).coef_


def _draw_contact(q: float, w: Floats, axes: Axes) -> None:
    region = np.linalg.norm(w, q) * np.sign(_CIRCLE) * np.abs(_CIRCLE) ** (2 / q)
    axes.axhline(0, color=PALE, linewidth=0.8)
    axes.axvline(0, color=PALE, linewidth=0.8)
    axes.fill(*region, facecolor=(BLUE, 0.25), edgecolor=BLUE, label="budget", zorder=2)
    touching = np.linalg.norm(DESIGN @ (w - LEAST_SQUARES)) * np.linalg.solve(DESIGN, _CIRCLE)
    for share in (1 / 3, 2 / 3, 1):
        (contour,) = axes.plot(
            *(LEAST_SQUARES[:, None] + share * touching), color=ORANGE, lw=2 * share**2 + 0.3
        )
    contour.set_label("equal error")
    axes.plot(*LEAST_SQUARES, "+", color=GREY, markersize=8)
    axes.plot(*w, "o", color=INK, markersize=7, label="answer")
    axes.set(xlim=(-2.1, 3.7), ylim=(-1.95, 2.2), aspect="equal", xlabel="w₁", ylabel="w₂")
    axes.grid(False)


def _draw_paths(axes: Axes) -> None:
    lambdas = np.geomspace(0.03, 30, 50)
    for q, colour, dashes in ((1.0, BLUE, "-"), (2.0, ORANGE, "--")):
        line, _ = axes.plot(lambdas, [_solution(q, alpha) for alpha in lambdas], dashes, color=colour)
        line.set_label(POWERS[q])
    marks.log_axis(axes, "x")
    axes.set(xlabel="λ", ylabel="w₁ (upper) and w₂ (lower)")


def _draw_priors(axes: Axes) -> None:
    w = np.linspace(-4, 4, 201)
    axes.plot(w, np.exp(-np.sqrt(2) * np.abs(w)) / np.sqrt(2), color=BLUE, label="Laplace: the lasso")
    axes.plot(w, np.exp(-np.square(w) / 2) / np.sqrt(2 * np.pi), "--", color=ORANGE, label="Gaussian: ridge")
    axes.set(xlabel="coefficient", ylabel="density")
