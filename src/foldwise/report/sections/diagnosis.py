"""Where the error comes from, and what would reduce it."""

from foldwise.core.messages import Message
from foldwise.report import answers
from foldwise.report.charts import diagnosis
from foldwise.report.finding_words import error_name
from foldwise.report.layout import Section
from foldwise.report.results import Diagnosis, Results
from foldwise.report.words import number, percent_with_range, sentences, with_range


def section(results: Results) -> Section:
    found = results.diagnosis
    texts = {
        Message("point-gap", "The gap"): _gap(found),
        Message("line-more-rows", "More rows?"): _more_rows(results),
        Message("line-richer-model", "Richer model?"): _richer_model(results),
        Message("point-labels", "Wrong labels"): _wrong_labels(found),
        Message("point-penalty", "The penalty"): _prior(found),
        Message("point-rows-used", "Rows used"): _rows_used(found),
    }
    return Section(
        "diagnosis",
        Message("section-diagnosis", "Where the error comes from"),
        points=[(label, text) for label, text in texts.items() if text],
        exhibits=list(diagnosis.exhibits(results)),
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


def _more_rows(results: Results) -> str | None:
    learning, answer = results.diagnosis.learning, answers.more_rows(results)
    if learning is None or answer is None:
        return _not_measured(results, "learning")
    further = (
        Message(
            "diagnosis-many-more-rows",
            "{times}× the rows may cut it by {gain}.",
            times=times,
            gain=percent_with_range(gain),
        )
        for times, gain in sorted(learning.gain.items())[1:]
        if gain.value is not None
    )
    return sentences(answer, *further)


def _richer_model(results: Results) -> str | None:
    if (yardstick := results.diagnosis.yardstick) is None:
        return _not_measured(results, "yardstick")
    losses = Message(
        "diagnosis-yardstick",
        "On the same folds, the {error} is {boosting} for gradient boosting and {choice} for the choice.",
        error=error_name(yardstick.loss),
        boosting=number(yardstick.boosting_loss),
        choice=number(yardstick.choice_loss),
    )
    return sentences(answers.richer_model(results), losses, yardstick.method)


def _not_measured(results: Results, part: str) -> str | None:
    reason = results.diagnosis.skipped.get(part)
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


def _prior(found: Diagnosis) -> Message | None:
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
