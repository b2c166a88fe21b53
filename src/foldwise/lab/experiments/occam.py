"""Occam's razor: of the models that cross-validation cannot tell apart, take the simplest."""

from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.messages import Message
from foldwise.lab import wave
from foldwise.lab.lesson import DATA_SETS, Control, Frame, Layer, Lesson, Panel, Playground
from foldwise.lab.simulate import GRID
from foldwise.report.drawing.plot import BLUE, GREEN, ORANGE, Axis, Plot, spans
from foldwise.report.layout import Grid
from foldwise.report.words import brief, number, percent

FOLDS = 5
ALLOWANCES = (0.0, 0.5, 1.0, 2.0, 4.0, 8.0)


@dataclass(frozen=True)
class _Curve:
    """One data set and, for each degree, the CV error, its standard error and the test error."""

    x: Floats
    y: Floats
    cv: Floats
    standard_error: Floats
    test: Floats

    def limit(self, allowance: float) -> float:
        """The CV error that lies so many standard errors above the least."""
        return float(self.cv.min() + allowance * self.standard_error[self.cv.argmin()])

    def choice(self, allowance: float) -> int:
        return int(np.flatnonzero(self.cv <= self.limit(allowance))[0])


def run(rows: int = 60, noise: float = 0.3, degree: int = 10, draws: int = 100, seed: int = 0) -> Lesson:
    rng, fold = np.random.default_rng(seed), wave.deal(rows, min(FOLDS, rows))
    curves = []
    for _ in range(draws):
        x, y = wave.draw(rng, rows, noise)
        errors = wave.fold_errors(wave.polynomials, x, y, degree, fold)
        standard_error = errors.std(axis=1, ddof=1) / errors.shape[1] ** 0.5
        test = wave.test_error(wave.polynomials(x, y, degree, GRID), noise)
        curves.append(_Curve(x, y, errors.mean(axis=1), standard_error, test))
    chosen = np.array([[each.choice(allowance) for allowance in ALLOWANCES] for each in curves])
    tests = np.array([each.test[degrees] for each, degrees in zip(curves, chosen, strict=True)])
    degrees, typical, worst = chosen.mean(axis=0), np.median(tests, axis=0), tests.max(axis=0)
    one = ALLOWANCES.index(1)
    return Lesson(
        Message("occam-lesson", "Occam's razor: of models with like error, take the simplest"),
        [
            Message(
                "occam-set-up",
                "Cross-validate polynomials of degree 0 to {degree} on {points}, in {folds} folds. A CV "
                "error is itself uncertain, so the least of them may be luck. Allow one standard error above "
                "it, and take the lowest degree that comes within that allowance.",
                degree=degree,
                points=wave.points_in_words(rows, noise),
                folds=fold.max() + 1,
            ),
            Message(
                "occam-moral",
                "The razor aims at a simpler model for about the same error. Too wide an allowance leads to "
                "underfitting. This is the rule of `foldwise fit --rule 1se`. The default rule compares the "
                "models fold by fold, which often allows less.",
            ),
        ],
        Message(
            "occam-result",
            "In {share} of {draws:,} data sets, the razor takes a lower degree than the least CV error does. "
            "The median test error is {razor} with the razor, and {least} without it.",
            share=percent((chosen[:, one] < chosen[:, 0]).mean()),
            draws=draws,
            razor=number(typical[one]),
            least=number(typical[0]),
        ),
        {
            "allowances": list(ALLOWANCES),
            "mean_degree": degrees.tolist(),
            "median_test": typical.tolist(),
            "worst_test": worst.tolist(),
        },
        _playground(curves[:DATA_SETS], noise, degree),
        grids=[
            Grid(
                Message("occam-grid", "Over {draws:,} data sets", draws=draws),
                (
                    _allowance(),
                    Message("occam-mean-degree", "Mean degree"),
                    Message("occam-median-test", "Median test error"),
                    Message("occam-worst-test", "Worst test error"),
                ),
                [
                    (brief(allowance), *map(number, figures))
                    for allowance, *figures in zip(ALLOWANCES, degrees, typical, worst, strict=True)
                ],
                marked=one,
            )
        ],
    )


def _playground(curves: list[_Curve], noise: float, degree: int) -> Playground:
    degrees = np.arange(degree + 1)
    lowest = max(min(each.cv.min() for each in curves) / 1.6, 1e-12)

    def frame(data_set: int, allowance: float) -> Frame:
        curve = curves[data_set]
        best, chosen, limit = curve.choice(0), curve.choice(allowance), curve.limit(allowance)
        fits = wave.polynomials(curve.x, curve.y, degree, wave.STEPS)
        low, high = np.maximum(curve.cv - curve.standard_error, lowest), curve.cv + curve.standard_error
        bars = spans("y", degrees, low, high)
        shapes = {
            "allowed": ([-1, degree + 1, degree + 1, -1], [curve.cv[best], curve.cv[best], limit, limit]),
            "bars": (bars.x, bars.y),
            "curve": (degrees, curve.cv),
            "least": ([best], [curve.cv[best]]),
            "razor": ([chosen], [curve.cv[chosen]]),
            "least-fit": (wave.STEPS, fits[best]),
            "razor-fit": (wave.STEPS, fits[chosen]),
            "points": wave.points(curve.x, curve.y),
        }
        texts = {
            "best": str(best),
            "best_test": number(curve.test[best]),
            "chosen": str(chosen),
            "chosen_test": number(curve.test[chosen]),
        }
        return Frame(shapes, texts)

    least, razor = Message("occam-least", "least CV error"), Message("occam-razor", "the razor's choice")
    y = Axis(wave.cv_label(), scale="log", limits=(lowest, 2 * max(each.cv[0] for each in curves)))
    errors = Panel(
        "occam-curve",
        Message("occam-curve", "The CV curve"),
        Message(
            "occam-curve-reading",
            "Bars reach one standard error each way. The razor takes the first degree within the allowance.",
        ),
        Plot(wave.degree_axis(degree), y, []),
        [
            Layer("allowed", GREEN, Message("occam-allowed", "allowance"), "area", 0.6),
            Layer("bars", BLUE, size=0.8),
            Layer("curve", BLUE),
            Layer("least", ORANGE, least, "squares", 9),
            Layer("razor", GREEN, razor, "dots", 8),
        ],
    )
    fits = Panel(
        "occam-fits",
        Message("occam-fits", "The two hypotheses"),
        Message(
            "occam-fits-reading", "Each is fitted to every sample. Where the degrees agree, they are one."
        ),
        wave.plot_target(noise),
        [
            Layer("razor-fit", GREEN, razor, size=2.5),
            Layer("least-fit", ORANGE, least, "dashed"),
            replace(wave.POINTS, size=3),
        ],
    )
    its_error = Message("occam-its-error", "Its test error")
    readings = {
        "best": Message("occam-best", "Degree of least CV error"),
        "best_test": its_error,
        "chosen": Message("occam-chosen", "The razor's degree"),
        "chosen_test": its_error,
    }
    control = Control("allowance", _allowance(), ALLOWANCES, 1.0)
    return Playground([control], [errors, fits], readings, frame, len(curves))


def _allowance() -> Message:
    return Message("occam-allowance", "Standard errors allowed")
