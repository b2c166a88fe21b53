"""The questions that people ask of a study, each answered in a sentence or two."""

import math

from foldwise.core.estimate import Estimate
from foldwise.core.messages import Message
from foldwise.report import everyday, thresholds
from foldwise.report.conclusion import raised, score_of
from foldwise.report.naming import error_name, explained, is_mse, model_in_brief, model_name, naive_names
from foldwise.report.results import LITTLE, LearningCurve, Results, Rival, is_worthwhile
from foldwise.report.words import (
    brief,
    capital,
    number,
    of_hundred,
    percent,
    percent_with_range,
    sentences,
    series,
    shorten,
    shorten_all,
    value_and_range,
    with_range,
)

# A gain of this share of the loss is worth a try, even where its interval includes no gain.
LARGE = 0.25
# An answer of "no" needs an interval that rules out a gain of this share.
RULED_OUT = 0.10


def predicting(results: Results) -> Message:
    target = shorten(results.target)
    if results.positive is not None:
        target += f" = {shorten(results.positive, 24)}"
    elif results.classes:
        target = Message("target-classes", "{target} ({n:,} classes)", target=target, n=len(results.classes))
    elif results.event:
        column, label = shorten_all(results.event, 24)
        target = Message(
            "target-event", "{target} until {column} = {label}", target=target, column=column, label=label
        )
    elif results.exposure is not None:
        exposure = shorten(results.exposure, 24)
        target = Message(
            "target-exposure", "{target} in proportion to {exposure}", target=target, exposure=exposure
        )
    columns = len(results.inputs)
    used, read = results.rows.used, results.rows.read
    if used < read:
        return Message(
            "answer-predicting-some",
            "{target}, from {columns:column|columns} and {used:,} of {read:,} rows.",
            target=target,
            columns=columns,
            used=used,
            read=read,
        )
    return Message(
        "answer-predicting",
        "{target}, from {columns:column|columns} and {used:,} rows.",
        target=target,
        columns=columns,
        used=used,
    )


def set_aside(results: Results) -> Message | None:
    if not results.set_aside:
        return None
    names = shorten_all(results.set_aside, 24)
    with_reasons = series(
        f"{name} ({why})" for name, why in zip(names, results.set_aside.values(), strict=True)
    )
    columns = with_reasons if len(names) <= 3 and len(with_reasons) < 85 else series(names)
    return Message("answer-set-aside", "Set aside: {columns}.", columns=columns)


def against_constant(results: Results) -> Message:
    score, constant = score_of(results)
    scores = {
        "metric": results.metric.label,
        "score": number(score.value),
        "constant": number(constant.value),
    }
    if results.task == "binary" and results.metric.beta is not None:
        return Message(
            "answer-against-flagging",
            "On unseen rows {metric} is {score}, against {constant} for flagging every row.",
            **scores,
        )
    if naive := naive_names().get(results.test.naive or ""):
        return Message(
            "answer-against-naive",
            "On later rows {metric} is {score}, against {constant} for {naive}.",
            naive=naive,
            **scores,
        )
    return Message(
        "answer-against-constant",
        "On unseen rows {metric} is {score}, against {constant} without a model.",
        **scores,
    )


def test_score(results: Results) -> str:
    score, _ = score_of(results)
    value, interval = value_and_range(score)
    if score.low is not None:
        interval = Message("interval-95", "95% interval {interval}", interval=interval)
    scored = Message(
        "answer-test-score",
        "{metric} {value} ({interval}), from {rows}.",
        metric=results.metric.label,
        value=value,
        interval=interval,
        rows=results.test_description,
    )
    return sentences(capital(scored), explained(results.metric.name, bool(results.test.risks)))


def units(results: Results) -> Message | None:
    if (found := results.units) is None:
        return None
    return Message(
        "answer-units",
        "In cross-validation, {metric} is {known} for a known {column}, and {new} for a new one.",
        metric=results.metric.label,
        column=shorten(found.column, 24),
        known=with_range(found.known),
        new=with_range(found.new),
    )


def in_practice(results: Results) -> str:
    """Nothing where the test score is itself an error in the target's units."""
    if results.metric.name in ("rmse", "mae"):
        return ""
    return sentences(threshold(results), everyday.how_far_off(results.test), everyday.cost(results.test))


def typical_range(results: Results) -> str:
    """Its width, and how often such ranges held where that is clearly less than they are meant to."""
    if results.interval_width is None:
        return ""
    level, held = next(iter(results.interval_coverage.items()))
    typical = Message(
        "answer-range-width",
        "A typical {level} range (`predict --interval {share:g}`) is {width} wide.",
        level=percent(level),
        share=level,
        width=number(results.interval_width),
    )
    short = Message(
        "answer-range-short",
        "But such ranges held the true value for only {held} of 100 test rows.",
        held=with_range(held, of_hundred),
    )
    return sentences(typical, short if held.high is not None and held.high < level else None)


def prediction_ranges(results: Results) -> Message | None:
    """The coverage at the level that most people ask for."""
    measured = {level: found for level, found in results.interval_coverage.items() if found.value is not None}
    if not measured:
        return None
    level = min(measured, key=lambda each: abs(each - 0.9))
    return Message(
        "answer-coverage",
        "`predict --interval {level:g}` gives each row a range. "
        "It held the true value for {held} of 100 test rows.",
        level=level,
        held=with_range(measured[level], of_hundred),
    )


def threshold(results: Results) -> str | None:
    if results.task != "binary":
        return None
    found, value = results.threshold, thresholds.of_study(results)
    rule = thresholds.exact_rule(results.test, value) if value else None
    rule = rule or thresholds.rule(float(f"{value:.4g}") or -math.inf)
    if found is None or found.met:
        return rule
    nearest = Message(
        "answer-nearest-threshold",
        "In cross-validation the nearest had precision {precision} and recall {recall}.",
        precision=percent(found.precision),
        recall=percent(found.recall),
    )
    return sentences(nearest, rule)


def model(results: Results) -> str:
    choice, best = results.choice, results.best
    name = model_in_brief(choice)
    if (best.model, best.degree, best.params) == (choice.model, choice.degree, choice.params):
        chosen = Message("answer-best-model", "{model}: the best that was tried.", model=name)
    elif choice.model == "mean":
        chosen = Message("answer-unbeaten-model", "{model}: no other was clearly better.", model=name)
    else:
        chosen = Message("answer-simplest-model", "{model}: the simplest near the best.", model=name)
    return sentences(
        capital(chosen),
        _gap(results),
        Message("answer-ensemble", "It is averaged over its fold models.") if results.ensemble else None,
        Message("answer-refitted", "It was then refitted on every row.") if results.refit_all else None,
    )


def directions(results: Results) -> str | None:
    if (found := results.directions) is None:
        return None
    cost = Message("answer-directions-hold", "The stated directions hold for every row.")
    if found.gain.value:
        cost = Message(
            "answer-directions-effect",
            "The stated directions hold for every row, and {effect}.",
            effect=_effect(found.loss, found.gain),
        )
    disputed = Message(
        "answer-directions-disputed",
        "The data clearly disagree about {columns}. Check the sign and the meaning.",
        columns=series(shorten_all(found.disputed, 30)),
    )
    return sentences(cost, disputed if found.disputed else None)


def required(results: Results) -> str | None:
    found = results.requirement
    if found is None:
        return None
    if found.worse_end is None:
        score = Message("required-no-interval", "the test score has no interval")
    else:
        score = Message("required-end", "the interval's worse end is {end}", end=number(found.worse_end, 4))
    return Message(
        "answer-required",
        "{answer}: {metric} of {level} or better was asked for, and {score}.",
        answer=Message("required-met", "Met") if found.met else Message("required-unmet", "Not met"),
        metric=results.metric.label,
        level=brief(found.level, 7),
        score=score,
    )


def fit(results: Results) -> str | None:
    """Nothing unless another model does better."""
    if raised(results, "underfit"):
        return Message("answer-underfits", "It underfits: it misses a pattern.")
    if (rival := _simpler_rival(results)) is None:
        return None
    if raised(results, "overfit"):
        return sentences(Message("answer-overfits", "It overfits."), rival_gain(rival))
    return sentences(Message("answer-may-overfit", "It may overfit."), rival_gain(rival))


def _gap(results: Results) -> str | None:
    gap = results.diagnosis.gap
    if gap is None or results.is_exact or results.choice.terms == 0:
        return None
    label, training, held_out = gap.loss, gap.e_in, gap.e_out
    if is_mse(gap.loss) and results.metric.name == "rmse":
        label, training, held_out = results.metric.label, training**0.5, held_out**0.5
    errors = Message(
        "answer-gap",
        "{metric} {training} in training, {held_out} held out.",
        metric=label,
        training=number(training),
        held_out=number(held_out),
    )
    return capital(errors)


def _simpler_rival(results: Results) -> Rival | None:
    rival = results.diagnosis.rival
    if rival is None or rival.is_richer or results.is_exact:
        return None
    return rival if (rival.gain.value or 0.0) >= LITTLE else None


def rival_gain(rival: Rival) -> Message:
    return Message(
        "answer-rival",
        "The default choice, {model}, cuts the {error} by {gain} on the same folds.",
        model=model_name(rival.model),
        error=error_name(rival.loss),
        gain=percent_with_range(rival.gain),
    )


def more_rows(results: Results) -> str | None:
    """What the last doubling of the rows gained. Curves flatten, so the next one tends to gain less."""
    learning = results.diagnosis.learning
    if learning is None or results.is_exact:
        return None
    if learning.gain.value is None:
        return _cannot_tell(learning.gain)
    if raised(results, "more-data"):
        answer = _probably()
    else:
        answer = _little_help() if _is_small(learning.gain) else _not_clearly()
    return sentences(answer, last_doubling(learning))


def last_doubling(learning: LearningCurve) -> Message:
    return Message(
        "answer-last-doubling",
        "{rows:,.0f} rows in place of {half:,.0f} {effect}.",
        half=learning.rows[-2],
        rows=learning.rows[-1],
        effect=_effect(learning.loss, learning.gain),
    )


def richer_model(results: Results) -> str | None:
    trees, rival = results.diagnosis.trees, results.diagnosis.rival
    if trees is None or results.is_exact:
        return None
    gain, effect = trees.gain, _effect(trees.loss, trees.gain)
    if gain.value is None or gain.low is None:
        return _cannot_tell(gain)
    if results.choice.model == "boosting":
        richest = Message(
            "answer-trees-chosen",
            "It is the richest. Against a readable model, trees {effect}.",
            effect=effect,
        )
        doubt = Message("answer-trees-doubtful", "That may be chance, so --readable may do as well.")
        return sentences(richest, doubt if gain.low <= 0 < gain.value else None)
    if rival and raised(results, "underfit"):
        return sentences(Message("answer-yes", "Yes."), rival_gain(rival))
    if _simpler_rival(results):
        return Message("answer-simpler-is-better", "No. A simpler one did better.")
    if rival and not _is_small(rival.gain) and (rival.gain.value or 0.0) > gain.value:
        return sentences(_not_clearly(), rival_gain(rival))
    if gain.value < -1:
        return Message(
            "answer-boosting-far-worse",
            "No. Trees have {times}× the {error}.",
            times=brief(1 - gain.value, 2),
            error=error_name(trees.loss),
        )
    if ties_with_boosting(results):
        return Message("answer-trees-tie", "No. It ties with trees, which {effect}.", effect=effect)
    if is_worthwhile(gain) or gain.value >= LARGE:
        answer = _probably()
    elif _is_small(gain):
        answer = _little_help() if gain.value > 0 else Message("answer-no", "No.")
    else:
        answer = Message("answer-unlikely", "Probably not.") if gain.value <= -LITTLE else _not_clearly()
    return sentences(answer, Message("answer-trees", "Trees {effect}.", effect=effect))


def ties_with_boosting(results: Results) -> bool:
    """Neither is shown to be better, and no other model may be much better."""
    trees, rival = results.diagnosis.trees, results.diagnosis.rival
    if trees is None or results.choice.model == "boosting" or (rival and not _is_small(rival.gain)):
        return False
    gain = trees.gain
    return _is_small(gain) and (gain.low or 0.0) <= 0 <= (gain.high or 0.0) and (gain.value or 0.0) > -LITTLE


def _is_small(gain: Estimate) -> bool:
    """It is too little to act on, and a large one is ruled out."""
    return gain.high is not None and gain.high < RULED_OUT and (gain.value or 0.0) < LITTLE


def _effect(loss: str, gain: Estimate) -> Message:
    """What several things do to the error: the end of a sentence."""
    error = error_name(loss)
    if (gain.value or 0.0) >= 0:
        return Message("effect-cut", "cut the {error} by {fall}", error=error, fall=percent_with_range(gain))
    rise = percent_with_range(gain.map(lambda end: -end))
    return Message("effect-raise", "raise the {error} by {rise}", error=error, rise=rise)


def _cannot_tell(gain: Estimate) -> Message:
    return Message("answer-cannot-tell", "Cannot tell: {reason}.", reason=gain.reason)


def _probably() -> Message:
    return Message("answer-probably", "Probably.")


def _not_clearly() -> Message:
    return Message("answer-not-clearly", "Not clearly.")


def _little_help() -> Message:
    return Message("answer-little-help", "Little help.")
