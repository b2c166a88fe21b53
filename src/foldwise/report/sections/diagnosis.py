"""Where the error comes from: variance and bias, more rows, a richer model, and what the penalty assumes."""

from collections.abc import Iterator

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.messages import Message
from foldwise.learners.linear.prior import Prior
from foldwise.report import answers
from foldwise.report.drawing import axes
from foldwise.report.drawing.plot import BLUE, INK, RED, SKY, Axis, Plot, Series, band, dots
from foldwise.report.layout import Exhibit, Section
from foldwise.report.naming import error_name
from foldwise.report.results import Decomposition, Diagnosis, LearningCurve, Results
from foldwise.report.words import number, sentences, with_range


def section(results: Results) -> Section:
    found = results.diagnosis
    texts = {
        Message("point-gap", "The gap"): _gap(found),
        Message("line-fit", "Fit"): answers.fit(results),
        Message("line-more-rows", "More rows?"): answers.more_rows(results) or _skipped(found, "learning"),
        Message("line-richer-model", "Richer model?"): answers.richer_model(results)
        or _skipped(found, "trees"),
        Message("point-labels", "Wrong labels"): _wrong_labels(found),
        Message("point-penalty", "The penalty"): _prior_in_words(found),
        Message("point-rows-used", "Rows used"): _rows_used(found),
    }
    return Section(
        "diagnosis",
        Message("section-diagnosis", "Where the error comes from"),
        points=[(label, text) for label, text in texts.items() if text],
        exhibits=list(exhibits(results)),
    )


def _gap(found: Diagnosis) -> str | None:
    if (gap := found.gap) is None:
        return None
    measured = Message(
        "diagnosis-gap",
        "The {error} is {training} on the rows that the model was fitted to, and {held_out} on held-out "
        "rows: a gap of {gap}.",
        error=error_name(gap.loss),
        training=number(gap.e_in),
        held_out=number(gap.e_out),
        gap=with_range(gap.gap),
    )
    expected = Message(
        "diagnosis-optimism",
        "Its effective degrees of freedom predict a gap of {gap}.",
        gap=number(gap.optimism),
    )
    return sentences(measured, None if gap.optimism is None else expected)


def _skipped(found: Diagnosis, part: str) -> str | None:
    reason = found.skipped.get(part)
    return reason and sentences(Message("diagnosis-not-measured", "Not measured."), reason)


def _wrong_labels(found: Diagnosis) -> Message | None:
    if (parts := found.error_rate) is None:
        return None
    return Message(
        "diagnosis-error-rate",
        "Taking the likeliest class, the error rate is {error}. "
        "That is {bias} from rows that most refits get "
        "wrong, plus {unbiased} where a few refits are wrong, minus {biased} where a few are right.",
        error=number(parts.error),
        bias=number(parts.bias),
        unbiased=number(parts.variance_unbiased),
        biased=number(parts.variance_biased),
    )


def _prior_in_words(found: Diagnosis) -> Message | None:
    if (prior := found.prior) is None:
        return None
    sd, scale = number(prior.gaussian_sd), number(prior.laplace_scale)
    if prior.laplace_scale is None:
        return Message(
            "diagnosis-gaussian-prior",
            "It equals a Gaussian prior with standard deviation {sd} on each standardised coefficient.",
            sd=sd,
        )
    if prior.gaussian_sd is None:
        return Message(
            "diagnosis-laplace-prior",
            "It equals a Laplace prior with scale {scale} on each standardised coefficient.",
            scale=scale,
        )
    return Message(
        "diagnosis-both-priors",
        "It equals a Gaussian prior with standard deviation {sd}, times a Laplace prior with scale {scale}, "
        "on each standardised coefficient.",
        sd=sd,
        scale=scale,
    )


def _rows_used(found: Diagnosis) -> Message | None:
    if found.sample_rows is None:
        return None
    return Message(
        "diagnosis-sample", "The resampled parts used {rows:,} of the training rows.", rows=found.sample_rows
    )


def exhibits(results: Results) -> Iterator[Exhibit]:
    diagnosis = results.diagnosis
    if diagnosis.learning is not None:
        yield Exhibit(
            "learning-curve",
            Message("chart-learning", "Would more rows help?"),
            Message(
                "chart-learning-reading",
                "If the held-out line is still falling at its right end, more rows should help. "
                "Each doubling of the rows tends to gain less than the one before.",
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
    axis, x = axes.setting_axis(split.setting, split.values)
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
    return Plot(axis, y, [*series, axes.choice_at(x[split.chosen])])


def _learning(curve: LearningCurve) -> Plot:
    x = Axis(Message("axis-training-rows", "training rows"), scale="log")
    lines = axes.held_out_and_training(curve.rows, curve.held_out, curve.training)
    return Plot(x, axes.loss_axis(curve.loss, curve.held_out), [*lines])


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
