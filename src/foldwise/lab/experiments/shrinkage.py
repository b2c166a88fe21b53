"""Regularisation trades variance for bias."""

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.messages import Message
from foldwise.lab import decomposition, wave
from foldwise.lab.decomposition import Decomposition, decompose, squared_distances
from foldwise.lab.lesson import DATA_SETS, Control, Frame, Lesson, Playground, half_decades
from foldwise.lab.simulate import GRID, MOST_EXAMPLES
from foldwise.report.drawing.plot import Axis
from foldwise.report.layout import Exhibit
from foldwise.report.words import brief, number

SLIDER_LAMBDAS = half_decades(-9, 2)
FAINT, MODERATE, HEAVY = 1e-9, 1e-2, 100.0
# Bias² and variance are means over sets of x that hold this many points in all. Large sets differ less.
DESIGN_POINTS, FEWEST_DESIGNS = 60_000, 30
# The empty stretch at each end of such a set is drawn this many times as long as usual.
STRETCH = 3


def run(rows: int = 15, noise: float = 0.3, degree: int = 9, draws: int = 30, seed: int = 0) -> Lesson:
    x, chances = _designs(rows)
    found = _decompose(x, chances, noise, degree)
    rng = np.random.default_rng(seed)
    data_sets = [wave.draw(rng, rows, noise) for _ in range(min(draws, MOST_EXAMPLES))]
    coef = np.stack([[each @ y for each in wave.ridge(x, degree, SLIDER_LAMBDAS)] for x, y in data_sets], 1)
    examples = dict(zip(SLIDER_LAMBDAS, coef @ wave.powers(GRID, degree).T, strict=True))

    def frame(data_set: int, alpha: float) -> Frame:
        points = wave.points(*data_sets[data_set])
        return decomposition.trade_frame(found, alpha, examples[alpha], data_set, points)

    panels = decomposition.trade_panels(
        "shrinkage",
        Message("shrinkage-trade", "Bias² and variance against λ"),
        Message(
            "shrinkage-trade-reading",
            "Left of the least error is overfitting, and right of it is underfitting.",
        ),
        Axis("λ", scale="log", limits=(FAINT / 2, HEAVY * 2)),
        found[HEAVY],
    )
    control = Control("alpha", "λ", SLIDER_LAMBDAS, MODERATE)
    titles = {
        FAINT: Message("shrinkage-faint", "Faint regularisation"),
        MODERATE: Message("shrinkage-moderate", "Moderate regularisation"),
        HEAVY: Message("shrinkage-heavy", "Heavy regularisation"),
    }
    best = min(titles, key=lambda alpha: found[alpha].error)
    note = Message(
        "shrinkage-note",
        "These figures are exact over the noise, and averaged over {designs:,} sets of x. They do not depend "
        "on the data sets that are drawn above.",
        designs=len(chances),
    )
    return Lesson(
        Message("shrinkage-lesson", "Regularisation trades variance for bias"),
        [
            Message(
                "shrinkage-set-up",
                "Draw {points}, fit a polynomial of degree {degree}, and add λ times the sum of its squared "
                "coefficients to the error. That is L2 regularisation, or ridge regression. The charts show "
                "the same {draws:,} data sets at each λ.",
                points=wave.points_in_words(rows, noise),
                degree=degree,
                draws=len(data_sets),
            ),
            Message(
                "shrinkage-moral",
                "With too small a λ, each hypothesis follows its own data set, and they scatter: "
                "overfitting. With too large a λ, they agree on a curve that is too flat: underfitting. The "
                "degree never changes; only λ does.",
            ),
        ],
        Message(
            "shrinkage-result",
            "Of faint, moderate and heavy regularisation, expected test error is least at λ = {best} "
            "({error}). From faint to heavy, bias² goes from {faint_bias} to {heavy_bias}, and variance from "
            "{faint} to {heavy}.",
            best=brief(best),
            error=number(found[best].error),
            faint_bias=number(found[FAINT].bias_squared),
            heavy_bias=number(found[HEAVY].bias_squared),
            faint=number(found[FAINT].variance),
            heavy=number(found[HEAVY].variance),
        ),
        {"lambdas": [{"lambda": alpha, **found[alpha].summary()} for alpha in titles], "best_lambda": best},
        Playground([control], panels, decomposition.labels(), frame, min(DATA_SETS, draws)),
        [
            Exhibit(
                f"shrinkage-{place}",
                f"{title}: λ = {brief(alpha)}",
                Message(
                    "shrinkage-parts",
                    "Bias² is {bias} and variance is {variance}.",
                    bias=number(found[alpha].bias_squared),
                    variance=number(found[alpha].variance),
                ),
                decomposition.plot_hypotheses(found[alpha], examples[alpha]),
            )
            for place, (alpha, title) in enumerate(titles.items(), 1)
        ],
        [decomposition.table("λ", {brief(alpha): found[alpha] for alpha in titles}, note)],
    )


def _designs(rows: int) -> tuple[Floats, Floats]:
    """(designs, rows) sets of x, and weights that make them stand for uniform ones.

    Most of the variance comes from the rare sets that leave an end of the wave empty. So those are drawn
    more often, and weigh less: importance sampling. The gaps between uniform points are exponential.
    """
    gaps = np.random.default_rng(0).exponential(size=(max(DESIGN_POINTS // rows, FEWEST_DESIGNS), rows + 1))
    gaps[:, [0, -1]] *= STRETCH
    gaps /= gaps.sum(axis=1, keepdims=True)
    weights = (1 - (1 - 1 / STRETCH) * (gaps[:, 0] + gaps[:, -1])) ** (rows + 1)
    return gaps.cumsum(axis=1)[:, :-1], weights / weights.sum()


def _decompose(x: Floats, chances: Floats, noise: float, degree: int) -> dict[float, Decomposition]:
    """Given x, the coefficients are linear in y. So their mean and covariance over the noise are exact."""
    basis, target, found = wave.powers(GRID, degree), wave.sine(x), {}
    gram = basis.T @ basis / len(GRID)
    for alpha, to_coef in zip(SLIDER_LAMBDAS, wave.ridge(x, degree, SLIDER_LAMBDAS), strict=True):
        means = np.einsum("dcr,dr->dc", to_coef, target)
        covariances = noise**2 * to_coef @ to_coef.swapaxes(1, 2)
        covariance = np.tensordot(chances, covariances, 1) + np.cov(means.T, aweights=chances, ddof=0)
        errors = squared_distances(basis, means) + np.tensordot(covariances, gram)
        standard_error = float(np.linalg.norm(chances * (errors - chances @ errors)))
        found[alpha] = decompose(basis, chances @ means, covariance, noise, standard_error)
    return found
