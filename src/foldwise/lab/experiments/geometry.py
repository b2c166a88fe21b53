"""Why L1 regularisation gives exact zeros and L2 does not."""

from collections.abc import Mapping, Sequence

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.messages import Message
from foldwise.estimators import Bridge
from foldwise.lab.lesson import (
    MARKERS,
    POSITION,
    Control,
    Frame,
    Layer,
    Lesson,
    Panel,
    Playground,
    several,
    upright,
)
from foldwise.report.drawing.plot import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    PALE,
    Area,
    Axis,
    Mark,
    Plot,
    Rule,
    Series,
    dots,
    swatch,
)
from foldwise.report.layout import Exhibit, Grid
from foldwise.report.words import brief, number, series

POWERS = (0.5, 1.0, 2.0, 4.0)
SLIDER_POWERS = (0.5, 0.6, 0.7, 0.8, 0.9, 1.0, 1.1, 1.25, 1.5, 1.75, 2.0, 2.5, 3.0, 3.5, 4.0)
LAMBDA = 2.0
HEIGHT = 210
# Two columns of length 1 with a correlation of 0.3, and a target that they fit without error.
DESIGN = np.linalg.cholesky(np.array([[1.0, 0.3], [0.3, 1.0]])).T
LEAST_SQUARES = np.array([2.0, 0.6])
_ANGLES = np.linspace(0, 2 * np.pi, 241)
_CIRCLE = np.array([np.cos(_ANGLES), np.sin(_ANGLES)])


def run() -> Lesson:
    solutions = {q: _solution(q, LAMBDA) for q in SLIDER_POWERS}
    found = {q: solutions[q] for q in POWERS}
    return Lesson(
        Message("geometry-lesson", "L1 and L2 regularisation: corners make zeros"),
        [
            Message(
                "geometry-set-up",
                "Regularisation adds λ times the sum of |w| to the power q to the error. With q = 1 it is "
                "L1 regularisation (the lasso), and with q = 2 it is L2 (ridge). That is the same as "
                "keeping the coefficients inside a constraint region. The error's contours grow outward "
                "from the least-squares fit until one touches the region, and the point of contact is the "
                "answer.",
            ),
            Message(
                "geometry-moral",
                "For q of 1 or less the region has corners on the axes, where a coefficient is exactly "
                "zero, and a contour often meets a corner first. A smooth region is touched on an axis only "
                "by chance. Regularisation is also a belief: L2 gives the most probable (MAP) coefficients "
                "under a Gaussian prior, and L1 under a Laplace prior.",
            ),
        ],
        Message(
            "geometry-result",
            "At λ = {alpha}, a coefficient is exactly zero for q = {with_zero}, and none is for q = "
            "{without}.",
            alpha=brief(LAMBDA),
            with_zero=series(brief(q) for q, w in found.items() if not w.all()),
            without=series(brief(q) for q, w in found.items() if w.all()),
        ),
        {"lambda": LAMBDA, "solutions": [{"q": q, "coefficients": w.tolist()} for q, w in found.items()]},
        _playground(solutions),
        [
            *(
                Exhibit(f"geometry-{place}", _name(q), _contact(w), _plot_contact(q, w))
                for place, (q, w) in enumerate(found.items(), 1)
            ),
            Exhibit(
                "geometry-paths",
                Message("geometry-paths", "The same, for every λ"),
                Message(
                    "geometry-paths-reading",
                    "Under L1 the coefficients reach zero and stay there. Under L2 they only approach it.",
                ),
                _plot_paths(),
            ),
            Exhibit(
                "geometry-priors",
                Message("geometry-priors", "The two priors, at equal variance"),
                Message(
                    "geometry-priors-reading",
                    "The Laplace prior expects more coefficients near zero, and more that are large.",
                ),
                _plot_priors(),
            ),
        ],
        [
            Grid(
                Message("geometry-grid", "Coefficients at λ = {alpha}", alpha=brief(LAMBDA)),
                (Message("geometry-penalty", "Regularisation"), "w₁", "w₂"),
                [
                    (Message("geometry-no-penalty", "none"), *map(number, LEAST_SQUARES)),
                    *((_name(q), *map(number, w)) for q, w in found.items()),
                ],
            )
        ],
    )


def _playground(solutions: Mapping[float, Floats]) -> Playground:
    def frame(_data_set: int, q: float) -> Frame:
        w = solutions[q]
        shapes = {
            "region": tuple(_region(q, w)),
            "contour": tuple(_contour(w)),
            "answer": (w[:1], w[1:]),
            "position": upright(q),
            "markers": ([q, q], w),
        }
        return Frame(
            shapes,
            {"q": f"{q:g} (L{q:g})" if q in (1, 2) else brief(q), "w1": number(w[0]), "w2": number(w[1])},
        )

    region, equal_error, answer = _labels()
    contact = Panel(
        "geometry-contact",
        Message("geometry-contact", "Where the contour touches the constraint region"),
        Message(
            "geometry-contact-reading", "The + is the least-squares fit. Corners appear at q = 1 and below."
        ),
        _plot_plane(),
        [
            Layer("region", BLUE, region, "area", 1),
            Layer("contour", ORANGE, equal_error),
            Layer("answer", INK, answer, "dots", 8),
        ],
    )
    along = Panel(
        "geometry-along",
        Message("geometry-along", "The coefficients against q"),
        Message(
            "geometry-along-reading", "Above q = 1 the second coefficient can be small, but it is not zero."
        ),
        _plot_along(solutions),
        [POSITION, MARKERS],
    )
    return Playground(
        [Control("q", "q", SLIDER_POWERS, 1.0)], [contact, along], {"w1": "w₁", "w2": "w₂"}, frame, 1
    )


def _name(q: float) -> str:
    names = {
        1.0: Message("geometry-lasso", "L1 (lasso), q = 1"),
        2.0: Message("geometry-ridge", "L2 (ridge), q = 2"),
    }
    return names.get(q, f"q = {brief(q)}")


def _contact(w: Floats) -> Message:
    if w.all():
        return Message("geometry-edge", "The contour touches a smooth edge: both coefficients stay.")
    return Message("geometry-corner", "The contour touches a corner: one coefficient is zero.")


def _labels() -> tuple[Message, Message, Message]:
    return (
        Message("geometry-region", "constraint region"),
        Message("geometry-equal-error", "equal error"),
        Message("geometry-answer", "answer"),
    )


def _solution(q: float, alpha: float) -> Floats:
    return Bridge(alpha, q, standardize=False, fit_intercept=False).fit(DESIGN, DESIGN @ LEAST_SQUARES).coef_


def _region(q: float, w: Floats) -> Floats:
    """(2, points) the edge of the constraint region on which w lies."""
    return np.asarray(np.linalg.norm(w, q) * np.sign(_CIRCLE) * np.abs(_CIRCLE) ** (2 / q))


def _contour(w: Floats, share: float = 1.0) -> Floats:
    """(2, points) the ellipse of equal error through w, at a share of its size."""
    radius = share * np.linalg.norm(DESIGN @ (w - LEAST_SQUARES))
    return np.asarray(LEAST_SQUARES[:, None] + radius * np.linalg.solve(DESIGN, _CIRCLE))


def _plot_plane(marks: Sequence[Mark] = ()) -> Plot:
    x, y = Axis("w₁", limits=(-2.1, 3.7)), Axis("w₂", limits=(-1.95, 2.2))
    cross = dots(LEAST_SQUARES[0], LEAST_SQUARES[1], GREY, marker="+", size=11)
    return Plot(x, y, [Rule("x", 0, PALE), Rule("y", 0, PALE), *marks, cross], HEIGHT, to_scale=True)


def _plot_contact(q: float, w: Floats) -> Plot:
    region, equal_error, answer = _labels()
    x, y = _region(q, w)
    marks: list[Mark] = [Area(x, y, BLUE, 0.25), Series(x, y, width=1), swatch(BLUE, region, 0.3)]
    for share in (1 / 3, 2 / 3, 1):
        x, y = _contour(w, share)
        marks.append(
            Series(x, y, ORANGE, equal_error if share == 1 else "", width=round(2 * share**2 + 0.3, 1))
        )
    return _plot_plane([*marks, dots(w[0], w[1], INK, answer, size=7)])


def _plot_along(solutions: Mapping[float, Floats]) -> Plot:
    powers, (first, second) = list(solutions), np.transpose(list(solutions.values()))
    lines = Series(powers, first, BLUE, "w₁"), Series(powers, second, ORANGE, "w₂", dash="dashed")
    return Plot(Axis("q"), Axis(Message("geometry-coefficient", "coefficient")), lines)


def _plot_paths() -> Plot:
    lambdas, lines = np.geomspace(0.03, 30, 50), []
    for q, colour, dash in ((1.0, BLUE, "solid"), (2.0, ORANGE, "dashed")):
        paths = np.transpose([_solution(q, alpha) for alpha in lambdas])
        lines.append(Series(*several(lambdas, paths), colour, _name(q), dash=dash))
    y = Axis(Message("geometry-both", "w₁ (upper) and w₂ (lower)"))
    return Plot(Axis("λ", scale="log"), y, lines, HEIGHT)


def _plot_priors() -> Plot:
    w = np.linspace(-4, 4, 201)
    laplace = Message("geometry-laplace", "Laplace prior: L1")
    gaussian = Message("geometry-gaussian", "Gaussian prior: L2")
    lines = (
        Series(w, np.exp(-np.sqrt(2) * np.abs(w)) / np.sqrt(2), BLUE, laplace),
        Series(w, np.exp(-np.square(w) / 2) / np.sqrt(2 * np.pi), ORANGE, gaussian, dash="dashed"),
    )
    x = Axis(Message("geometry-coefficient", "coefficient"))
    return Plot(x, Axis(Message("geometry-density", "density")), lines, HEIGHT)
