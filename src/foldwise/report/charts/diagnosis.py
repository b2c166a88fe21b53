"""Why the model errs: variance against bias, more rows, a richer model, and what the penalty assumes."""

from collections.abc import Iterator

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.messages import Message
from foldwise.learners.linear.prior import Prior
from foldwise.report.charts import parts
from foldwise.report.drawing.plot import Axis, Mark, Plot, Series, band, dots, spans
from foldwise.report.drawing.style import BLUE, INK, RED, SKY
from foldwise.report.layout import Exhibit
from foldwise.report.results import Decomposition, LearningCurve, Results
from foldwise.report.words import sentences


def exhibits(results: Results) -> Iterator[Exhibit]:
    diagnosis = results.diagnosis
    if diagnosis.learning is not None:
        yield Exhibit(
            "learning-curve",
            Message("chart-learning", "Would more rows help?"),
            Message(
                "chart-learning-reading",
                "If the held-out line is still falling at its right end, more rows will help. "
                "The diamonds continue it, with 95% intervals.",
            ),
            _learning(diagnosis.learning),
        )
    decompositions = (
        ("penalty", Message("chart-bias-penalty", "Bias and variance, by penalty"), diagnosis.along_penalty),
        ("degree", Message("chart-bias-degree", "Bias and variance, by degree"), diagnosis.across_degrees),
    )
    for along, title, split in decompositions:
        if split is not None and np.isfinite(split.error).sum() > 1:
            yield Exhibit(f"bias-variance-{along}", title, _parts_reading(split), _decomposition(split))
    if diagnosis.prior is not None and (diagnosis.prior.gaussian_sd or diagnosis.prior.laplace_scale):
        yield Exhibit(
            "prior",
            Message("chart-prior", "What the penalty assumes"),
            Message(
                "chart-prior-reading",
                "The curve is the belief about each coefficient that the penalty equals, before any row is "
                "seen. The ticks below it are the fitted coefficients that are not zero.",
            ),
            _prior(diagnosis.prior, np.array([each.per_sd for each in results.coefficients[:200]])),
        )


def _parts_reading(split: Decomposition) -> str:
    reading = Message(
        "chart-bias-reading",
        "The error is the sum of variance, which more rows reduce, and bias² + noise, "
        "which one table cannot separate.",
    )
    unstable = Message("chart-bias-unstable", "Below zero, the model is too unstable to split in this way.")
    return sentences(reading, unstable if (split.bias_and_noise < 0).any() else None)


def _decomposition(split: Decomposition) -> Plot:
    axis, x = parts.setting_axis(split.setting, split.values)
    lines = (
        (split.error, INK, Message("legend-error", "error"), "solid", "o"),
        (split.bias_and_noise, SKY, Message("legend-bias", "bias² + noise"), "dashed", "s"),
        (split.variance, RED, Message("legend-variance", "variance"), "dashdot", "^"),
    )
    series = [
        Series(x, y, colour, label, dash=dash, marker=marker if len(x) <= 15 else None)
        for y, colour, label, dash, marker in lines
    ]
    at_choice = split.error[split.chosen]
    reach = 5 * at_choice if at_choice > 0 else np.inf
    y = Axis(split.loss, within=(-reach / 2, reach))
    return Plot(axis, y, [*series, parts.choice_at(x[split.chosen])])


def _learning(curve: LearningCurve) -> Plot:
    marks: list[Mark] = [*parts.held_out_and_training(curve.rows, curve.held_out, curve.training)]
    rows = curve.base_rows * np.array(list(curve.projected), float)
    loss, low, high = parts.ends(list(curve.projected.values()))
    if np.isfinite(loss).any():
        label = Message("legend-projected", "projected")
        marks += [
            Series([curve.rows[-1], *rows], [curve.held_out[-1], *loss], dash="dotted", width=1),
            spans("y", rows, low, high),
            Series(rows, loss, BLUE, label, dash=None, marker="D", hollow=True),
        ]
    x = Axis(Message("axis-training-rows", "training rows"), scale="log")
    return Plot(x, parts.loss_axis(curve.loss, curve.held_out), marks)


def _prior(prior: Prior, coefficients: Floats) -> Plot:
    sd, scale = prior.gaussian_sd or np.inf, prior.laplace_scale or np.inf
    reach = max(min(3.5 * sd, 5 * scale), 1.05 * np.abs(coefficients).max(initial=0.0))
    w = np.linspace(-reach, reach, 201)
    density = np.exp(-np.square(w / sd) / 2 - np.abs(w) / scale)
    label = Message("legend-coefficients", "coefficients")
    return Plot(
        Axis(Message("axis-prior-coefficient", "coefficient per standard deviation")),
        Axis(Message("axis-plausibility", "plausibility"), ticks={}),
        [
            band(w, np.zeros(len(w)), density),
            Series(w, density, BLUE, Message("legend-prior", "prior")),
            dots(coefficients, np.full(len(coefficients), -0.06), INK, label, "|", 9),
        ],
    )
