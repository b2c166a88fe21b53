"""A penalty trades variance for bias."""

from dataclasses import replace
from functools import partial

from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from foldwise.estimators import Ridge
from foldwise.lab.lesson import Lesson
from foldwise.lab.simulate import simulate
from foldwise.lab.wave import decomposition_grid, draw_simulation, points_in_words, sine
from foldwise.report.layout import Exhibit
from foldwise.report.words import brief, number

LAMBDAS = {"A faint penalty": 1e-9, "A moderate penalty": 1e-2, "A heavy penalty": 100.0}


def run(rows: int = 15, noise: float = 0.3, degree: int = 9, draws: int = 30, seed: int = 0) -> Lesson:
    # The powers share a range already. Standardising a sample that misses the right end would blow them up.
    terms, ridge = PolynomialFeatures(degree, include_bias=False), partial(Ridge, standardize=False)
    found = {
        alpha: simulate(make_pipeline(terms, ridge(alpha)), sine, rows, noise, draws, seed=seed)
        for alpha in LAMBDAS.values()
    }
    faint, _, heavy = found.values()
    best = min(found, key=lambda alpha: found[alpha].error)
    grid = decomposition_grid("λ", {brief(alpha): each for alpha, each in found.items()})
    note = f"The mean fit wobbles too, so each bias² holds about 1/{draws:,} of its variance."
    return Lesson(
        "A penalty trades variance for bias",
        [
            f"Draw {points_in_words(rows, noise)}, fit a polynomial of degree {degree}, and charge λ for the "
            f"sum of its squared coefficients: that is ridge regression. The same {draws:,} samples are "
            "fitted with each of three values of λ.",
            "With too small a λ, each fit follows its own sample and the fits scatter. With too large a one, "
            "they agree with each other on a nearly flat line. The degree never changes; λ is the dial.",
        ],
        f"Error is least at λ = {brief(best)} ({number(found[best].error)}). From the faint penalty to the "
        f"heavy one, variance goes from {number(faint.variance)} to {number(heavy.variance)}.",
        {
            "lambdas": [{"lambda": alpha, **each.summary()} for alpha, each in found.items()],
            "best_lambda": best,
        },
        [
            Exhibit(
                f"shrinkage-{place}",
                f"{title}: λ = {brief(alpha)}",
                f"Bias² is {number(found[alpha].bias_squared)} and variance is "
                f"{number(found[alpha].variance)}.",
                partial(draw_simulation, found[alpha]),
            )
            for place, (title, alpha) in enumerate(LAMBDAS.items(), 1)
        ],
        [replace(grid, note=note, marked=list(found).index(best))],
    )
