"""Why the model errs: variance against bias, more rows, a richer model, and what the penalty assumes."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator

from foldwise.assess.results import Decomposition, LearningCurve, Prior, Results
from foldwise.core.arrays import Floats
from foldwise.report import marks
from foldwise.report.canvas import BLUE, INK, RED, SKY
from foldwise.report.layout import Exhibit
from foldwise.report.naming import metric_label


def exhibits(results: Results) -> Iterator[Exhibit]:
    diagnosis = results.diagnosis
    for along, parts in (("penalty", diagnosis.along_penalty), ("degree", diagnosis.across_degrees)):
        if parts is not None and np.isfinite(parts.error).sum() > 1:
            unstable = "; below zero, the model is too unstable to decompose"
            yield Exhibit(
                f"bias-variance-{along}",
                f"Bias and variance, by {along}",
                "Error is the sum of variance, which more rows cut, and bias² + noise, "
                f"which one table cannot tell apart{unstable if (parts.bias_and_noise < 0).any() else ''}.",
                partial(_decomposition, parts),
            )
    if diagnosis.learning is not None:
        yield Exhibit(
            "learning-curve",
            "Would more rows help?",
            "If the held-out line is still falling at its right end, more rows will help; "
            "the diamonds carry it on, with 95% intervals.",
            partial(_learning, diagnosis.learning),
        )
    if diagnosis.prior is not None and (diagnosis.prior.gaussian_sd or diagnosis.prior.laplace_scale):
        yield Exhibit(
            "prior",
            "What the penalty assumes",
            "The curve is the belief about each coefficient that the penalty equals, before any row is seen; "
            "the ticks below it are the fitted coefficients that are not zero.",
            partial(_prior, diagnosis.prior, np.array([each.per_sd for each in results.coefficients[:200]])),
        )


def _decomposition(parts: Decomposition, axes: Axes) -> None:
    x = marks.setting_axis(axes, parts.setting, parts.values)
    few = len(x) <= 15
    axes.plot(x, parts.error, "o-" if few else "-", color=INK, label="error")
    axes.plot(x, parts.bias_and_noise, "s--" if few else "--", color=SKY, label="bias² + noise")
    axes.plot(x, parts.variance, "^-." if few else "-.", color=RED, label="variance")
    marks.mark_choice(axes, x[parts.chosen])
    reach = 5 * parts.error[parts.chosen]
    if np.nanmax([*parts.error, *parts.variance]) > reach > 0:
        axes.set_ylim(max(np.nanmin([*parts.bias_and_noise, 0.0]), -reach / 2) - reach / 20, reach)
    axes.set_ylabel(metric_label(parts.loss))


def _learning(curve: LearningCurve, axes: Axes) -> None:
    marks.held_out_and_training(axes, curve.rows, curve.held_out, curve.training)
    rows = curve.base_rows * np.array(list(curve.projected), float)
    loss, low, high = marks.ends(list(curve.projected.values()))
    if np.isfinite(loss).any():
        axes.plot([curve.rows[-1], *rows], [curve.held_out[-1], *loss], ":", color=BLUE, linewidth=1)
        axes.vlines(rows, low, high, color=BLUE, linewidth=1.2)
        axes.plot(rows, loss, "D", color="white", markeredgecolor=BLUE, label="projected")
    marks.log_axis(axes, "x")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    marks.loss_axis(axes, curve.held_out)
    axes.set(xlabel="training rows", ylabel=metric_label(curve.loss))


def _prior(prior: Prior, coefficients: Floats, axes: Axes) -> None:
    sd, scale = prior.gaussian_sd or np.inf, prior.laplace_scale or np.inf
    reach = max(min(3.5 * sd, 5 * scale), 1.05 * np.abs(coefficients).max(initial=0.0))
    w = np.linspace(-reach, reach, 201)
    density = np.exp(-np.square(w / sd) / 2 - np.abs(w) / scale)
    name = " × ".join(name for name, size in (("Gaussian", sd), ("Laplace", scale)) if np.isfinite(size))
    axes.fill_between(w, density, color=BLUE, alpha=0.15, linewidth=0)
    axes.plot(w, density, color=BLUE, label=f"{name} prior")
    axes.plot(coefficients, np.full(len(coefficients), -0.06), "|", color=INK, ms=9, label="coefficients")
    axes.set(yticks=[], xlabel="coefficient per standard deviation", ylabel="plausibility")
