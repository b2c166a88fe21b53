"""The questions that people ask of a study, each answered in a sentence or two."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from foldwise.assess.results import Results
from foldwise.core.errors import plural
from foldwise.core.estimate import Estimate
from foldwise.report.naming import constant_name, metric_label, model_in_full, model_name, settings
from foldwise.report.words import (
    brief,
    capital,
    number,
    percent,
    percent_with_range,
    series,
    shorten,
    value_and_range,
    with_range,
)

# A gain whose interval stays below this share of the loss is called little.
LITTLE = 0.05
_PREDICTORS = ("number", "category", "date")


class Line(NamedTuple):
    label: str
    text: str


def lines(results: Results) -> Iterator[Line]:
    yield Line("Predicting", _predicting(results))
    yield Line("Test score", _test_score(results))
    yield Line("Model", _model(results))
    optional = {
        "Threshold": _threshold(results),
        "Required": _required(results),
        "Fit": _fit(results),
        "More rows?": _more_rows(results),
        "Richer model?": _richer_model(results),
        "Set aside": _set_aside(results),
    }
    yield from (Line(label, text) for label, text in optional.items() if text)


def score_of(results: Results) -> tuple[Estimate, Estimate]:
    """The test score on the study's metric, and what a constant scores."""
    return results.test.metrics[results.metric.name], results.test.baseline[results.metric.name]


def against_constant(results: Results) -> str:
    constant = constant_name(results.metric.name, len(results.classes))
    return f"against {number(score_of(results)[1].value)} for {constant}"


def _predicting(results: Results) -> str:
    target = shorten(results.target)
    if results.positive is not None:
        target += f" = {shorten(results.positive, 24)} (the positive class)"
    elif results.classes:
        target += f" ({len(results.classes):,} classes)"
    n_columns = sum(kind in _PREDICTORS for kind in results.columns.values())
    of_read = f" of {results.rows.read:,}" * (results.rows.used < results.rows.read)
    return f"{target}, from {plural(n_columns, 'column')} and {results.rows.used:,}{of_read} rows."


def _test_score(results: Results) -> str:
    score, _ = score_of(results)
    value, interval = value_and_range(score)
    interval = interval if score.low is None else f"95% interval {interval}"
    also = "accuracy" if results.classes else "r2"
    beside = ""
    if also != results.metric.name and results.threshold is None:
        beside = f" {capital(metric_label(also))} {with_range(results.test.metrics[also])}."
    return (
        f"{capital(results.metric.label)} {value} ({interval}), {against_constant(results)}; "
        f"from {results.test_description}.{beside}"
    )


def _model(results: Results) -> str:
    choice, best = results.choice, results.best
    text = capital(model_in_full(choice))
    text += (
        ", averaged over its fold models" * results.ensemble + ", refitted on every row" * results.refit_all
    )
    if (best.model, best.degree, best.params) == (choice.model, choice.degree, choice.params):
        return f"{text}: the best in cross-validation, at {value_and_range(choice.cv)[0]}."
    same = model_name(best) == model_name(choice)
    rival = "the same model" if same else shorten(model_name(best))
    if best.terms and not (same and best.terms == choice.terms):
        rival += f", {plural(best.terms, 'term')}"
    elif same:
        rival += f", {shorten(settings(best))}"
    digits = next((d for d in (3, 4) if number(choice.cv.value, d) != number(best.cv.value, d)), 5)
    return (
        f"{text}: the simplest that cross-validates about as well ({number(choice.cv.value, digits)}) "
        f"as the best ({number(best.cv.value, digits)}; {rival})."
    )


def _threshold(results: Results) -> str | None:
    threshold, card = results.threshold, results.test
    if threshold is None:
        return None
    rule = f"Flag above {number(threshold.value)}" if threshold.value else "Flag every row"
    if threshold.met:
        text = f"{rule}, for {threshold.aim}."
    else:
        nearest = percent(threshold.precision)
        text = f"No threshold reaches {threshold.aim}; the nearest had precision {nearest}. {rule}."
    precision, recall = card.metrics["precision"], card.metrics["recall"]
    if precision.value is None or card.share_flagged is None:
        return f"{text} It flagged no test row."
    return (
        f"{text} That flagged {percent(card.share_flagged.value)} of test rows, "
        f"with precision {percent_with_range(precision)} and recall {percent_with_range(recall)}."
    )


def _required(results: Results) -> str | None:
    required = results.requirement
    if required is None:
        return None
    level = f"{results.metric.label} of {brief(required.level, 7)} or better"
    if required.worse_end is None:
        return f"Not met: {level} was asked for, and the test score has no interval."
    return (
        f"{'Met' if required.met else 'Not met'}: {level} was asked for, "
        f"and the interval's worse end is {number(required.worse_end, 4)}."
    )


def _raised(results: Results, code: str) -> bool:
    return any(finding.code == code for finding in results.findings)


def _fit(results: Results) -> str | None:
    gap = results.diagnosis.gap
    faults = [f"{code}ting" for code in ("overfit", "underfit") if _raised(results, code)]
    if gap is None:
        return f"{capital(series(faults))}." if faults else None
    label, e_in, e_out = metric_label(gap.loss), gap.e_in, gap.e_out
    if label == "MSE" and results.metric.name == "rmse":
        label, e_in, e_out = results.metric.label, e_in**0.5, e_out**0.5
    answer = capital(series(faults)) or "No clear over- or underfitting"
    return f"{answer}: {label} {number(e_in)} in training, {number(e_out)} held out."


def _more_rows(results: Results) -> str | None:
    learning = results.diagnosis.learning
    if learning is None or not learning.gain or results.is_exact:
        return None
    multiple, gain = min(learning.gain.items())
    if gain.value is None:
        return f"Cannot tell: {gain.reason}."
    little = gain.high is not None and gain.high < LITTLE
    answer = "Little help" if little else "Probably" if (gain.low or 0) > 0 else "Not clearly"
    answer = "Yes" if _raised(results, "more-data") else answer
    loss = metric_label(learning.loss)
    return f"{answer}: {multiple}× the rows should cut {loss} by {percent_with_range(gain)}."


def _richer_model(results: Results) -> str | None:
    yardstick = results.diagnosis.yardstick
    if yardstick is None or results.is_exact:
        return None
    gain, loss = yardstick.gain, metric_label(yardstick.loss)
    if gain.value is None or gain.low is None or gain.high is None:
        return f"Cannot tell: {gain.reason}."
    if gain.value < 0:
        answer = "No" if gain.high < LITTLE else "Not clearly"
        if gain.value < -1:
            return f"{answer}: gradient boosting has {brief(1 - gain.value, 2)}× the {loss}."
        rise = percent_with_range(Estimate(-gain.value, -gain.high, -gain.low))
        return f"{answer}: gradient boosting raises {loss} by {rise}."
    answer = "Little help" if gain.high < LITTLE else "Yes" if gain.low > 0 else "Not clearly"
    return f"{answer}: gradient boosting cuts {loss} by {percent_with_range(gain)}."


def _set_aside(results: Results) -> str | None:
    aside = results.set_aside
    with_reasons = [f"{shorten(name, 24)} ({why})" for name, why in islice(aside.items(), 3)]
    if len(aside) <= 3 and len(text := series(with_reasons)) < 85:
        return f"{text}." if text else None
    return series(shorten(name, 22) for name in aside) + "."
