"""Why the model errs: variance against bias, more rows, a richer model, and what the penalty assumes."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator

from foldwise.assess.results import Decomposition, LearningCurve, Prior, Results
from foldwise.core.arrays import Floats
from foldwise.core.messages import Message
from foldwise.report import marks
from foldwise.report.canvas import BLUE, INK, RED, SKY
from foldwise.report.layout import Exhibit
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
            partial(_learning, diagnosis.learning),
        )
    decompositions = (
        ("penalty", Message("chart-bias-penalty", "Bias and variance, by penalty"), diagnosis.along_penalty),
        ("degree", Message("chart-bias-degree", "Bias and variance, by degree"), diagnosis.across_degrees),
    )
    for along, title, parts in decompositions:
        if parts is not None and np.isfinite(parts.error).sum() > 1:
            yield Exhibit(
                f"bias-variance-{along}", title, _parts_reading(parts), partial(_decomposition, parts)
            )
    if diagnosis.prior is not None and (diagnosis.prior.gaussian_sd or diagnosis.prior.laplace_scale):
        yield Exhibit(
            "prior",
            Message("chart-prior", "What the penalty assumes"),
            Message(
                "chart-prior-reading",
                "The curve is the belief about each coefficient that the penalty equals, before any row is "
                "seen. The ticks below it are the fitted coefficients that are not zero.",
            ),
            partial(_prior, diagnosis.prior, np.array([each.per_sd for each in results.coefficients[:200]])),
        )


def _parts_reading(parts: Decomposition) -> str:
    reading = Message(
        "chart-bias-reading",
        "The error is the sum of variance, which more rows reduce, and bias² + noise, "
        "which one table cannot separate.",
    )
    unstable = Message("chart-bias-unstable", "Below zero, the model is too unstable to split in this way.")
    return sentences(reading, unstable if (parts.bias_and_noise < 0).any() else None)


def _decomposition(parts: Decomposition, axes: Axes) -> None:
    x = marks.setting_axis(axes, parts.setting, parts.values)
    few = len(x) <= 15
    axes.plot(x, parts.error, "o-" if few else "-", color=INK, label=Message("legend-error", "error"))
    axes.plot(
        x,
        parts.bias_and_noise,
        "s--" if few else "--",
        color=SKY,
        label=Message("legend-bias", "bias² + noise"),
    )
    axes.plot(
        x, parts.variance, "^-." if few else "-.", color=RED, label=Message("legend-variance", "variance")
    )
    marks.mark_choice(axes, x[parts.chosen])
    reach = 5 * parts.error[parts.chosen]
    if np.nanmax([*parts.error, *parts.variance]) > reach > 0:
        axes.set_ylim(max(np.nanmin([*parts.bias_and_noise, 0.0]), -reach / 2) - reach / 20, reach)
    axes.set_ylabel(parts.loss)


def _learning(curve: LearningCurve, axes: Axes) -> None:
    marks.held_out_and_training(axes, curve.rows, curve.held_out, curve.training)
    rows = curve.base_rows * np.array(list(curve.projected), float)
    loss, low, high = marks.ends(list(curve.projected.values()))
    if np.isfinite(loss).any():
        axes.plot([curve.rows[-1], *rows], [curve.held_out[-1], *loss], ":", color=BLUE, linewidth=1)
        axes.vlines(rows, low, high, color=BLUE, linewidth=1.2)
        axes.plot(
            rows,
            loss,
            "D",
            color="white",
            markeredgecolor=BLUE,
            label=Message("legend-projected", "projected"),
        )
    marks.log_axis(axes, "x")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    marks.loss_axis(axes, curve.held_out)
    axes.set(xlabel=Message("axis-training-rows", "training rows"), ylabel=curve.loss)


def _prior(prior: Prior, coefficients: Floats, axes: Axes) -> None:
    sd, scale = prior.gaussian_sd or np.inf, prior.laplace_scale or np.inf
    reach = max(min(3.5 * sd, 5 * scale), 1.05 * np.abs(coefficients).max(initial=0.0))
    w = np.linspace(-reach, reach, 201)
    density = np.exp(-np.square(w / sd) / 2 - np.abs(w) / scale)
    axes.fill_between(w, density, color=BLUE, alpha=0.15, linewidth=0)
    axes.plot(w, density, color=BLUE, label=Message("legend-prior", "prior"))
    axes.plot(
        coefficients,
        np.full(len(coefficients), -0.06),
        "|",
        color=INK,
        ms=9,
        label=Message("legend-coefficients", "coefficients"),
    )
    axes.set(
        yticks=[],
        xlabel=Message("axis-prior-coefficient", "coefficient per standard deviation"),
        ylabel=Message("axis-plausibility", "plausibility"),
    )
