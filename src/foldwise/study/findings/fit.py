"""no-signal, overfit, underfit, more-data, unstable and drift: checks on how the choice performs."""

from collections.abc import Iterator

import numpy as np

from foldwise.core.messages import Message
from foldwise.metrics.definitions import metric_label
from foldwise.metrics.intervals import t_quantile, wilson
from foldwise.report.finding_words import error_name, figure, span
from foldwise.report.results import LITTLE, Finding, Results
from foldwise.study.findings.evidence import Evidence

# The folds also chose the model, so unless the test score leans the same way, their gain must clear zero by
# this many half-widths.
SEARCH_ALLOWANCE = 2.0
SURVIVAL_ROUNDS = 30


def no_signal(evidence: Evidence) -> Finding | None:
    results, gain = evidence.results, evidence.gain_over_baseline
    name = "auc" if results.classes else "d2" if "d2" in results.test.metrics else "r2"
    skill, chance = results.test.metrics[name], 0.5 if results.classes else 0.0
    test_shows_skill = skill.low is not None and skill.low > chance
    allowance = 1.0 if skill.value is not None and skill.value > chance else SEARCH_ALLOWANCE
    folds_show_skill = (
        gain.value is not None and gain.low is not None and gain.value > allowance * (gain.value - gain.low)
    )
    is_constant = results.choice.terms == 0
    if not is_constant and (test_shows_skill or folds_show_skill):
        return None
    if is_constant:
        found = Message(
            "finding-constant-won",
            "No model beat a constant on {metric} by more than chance.",
            metric=results.metric.label,
        )
    else:
        found = Message(
            "finding-no-skill",
            "The model is not shown to beat a constant: its test {metric} is {score}, and "
            "chance is {chance:g}.",
            metric=metric_label(name),
            score=span(skill, ".2f"),
            chance=chance,
        )
    if results.metric.name == "accuracy" or results.metric.beta is not None:
        next_step = Message(
            "step-no-signal-metric",
            "Try --metric log-loss, which notices a weaker signal, or add columns that relate to the target.",
        )
    else:
        next_step = Message(
            "step-no-signal", "Do not rely on it. Add columns that relate to the target, or more rows."
        )
    return Finding("no-signal", " ".join([found, *_doubtful_columns(results)]), next_step)


def _doubtful_columns(results: Results) -> Iterator[Message]:
    """The signal may lie in a column that was left out, or read as the wrong kind."""
    if results.set_aside:
        yield Message(
            "finding-set-aside",
            "These columns were set aside: {columns:list12}.",
            columns=list(results.set_aside),
        )
    if guessed := [
        each.name for each in results.readings if each.guess and each.name not in results.set_aside
    ]:
        yield Message(
            "finding-guessed",
            "The type of these columns was a guess, which --categories, --numbers or --dates can "
            "correct: {columns:list12}.",
            columns=guessed,
        )


def overfit(evidence: Evidence) -> Finding | None:
    """The gap's whole interval lies beyond what chance does to the training loss."""
    results, gap = evidence.results, evidence.results.diagnosis.gap
    if gap is None or gap.gap.low is None or gap.gap.low <= evidence.training_error:
        return None
    if results.choice.terms == 0 or results.is_exact:
        return None
    # Where nearly every row is right, a log-loss can grow tenfold and still be next to nothing.
    if results.classes and gap.e_out < LITTLE * (results.test.baseline["log-loss"].value or 0.0):
        return None
    # Later rows may be worse through drift, so the model's own flexibility must account for such a gap.
    if "time" in results.columns.values() and (gap.optimism or np.inf) <= evidence.training_error:
        return None
    found = Message(
        "finding-overfit",
        "It fits its own rows better than new ones: the {error} is {training} in training and {held_out} "
        "on held-out rows, a gap of {gap}.",
        error=error_name(gap.loss),
        training=figure(gap.e_in),
        held_out=figure(gap.e_out),
        gap=span(gap.gap),
    )
    if results.choice.terms is not None and results.penalty_curve is not None:
        next_step = Message(
            "step-overfit-tuned",
            "Quote the test score, which is free of this gap. To close it, add rows or use fewer columns.",
        )
    else:
        next_step = Message(
            "step-overfit",
            "Use a simpler or more strongly penalised model, such as the default ones, or add rows.",
        )
    return Finding("overfit", found, next_step)


def underfit(evidence: Evidence) -> Finding | None:
    results, yardstick = evidence.results, evidence.results.diagnosis.yardstick
    if results.choice.model == "boosting":
        return None
    if yardstick is None or (yardstick.gain.low or 0.0) <= 0 or (yardstick.gain.value or 0.0) < LITTLE:
        return None
    found = Message(
        "finding-underfit",
        "Trees cut the {error} by {gain} on the same folds, so there is a pattern that this "
        "model cannot follow.",
        error=error_name(yardstick.loss),
        gain=span(yardstick.gain, ".0%"),
    )
    return Finding("underfit", found, _step_for_underfit(results))


def _step_for_underfit(results: Results) -> Message:
    if limits := [f"--{option}" for option in ("models", "degree") if option in results.given]:
        return Message(
            "step-underfit-default",
            "Fit again without {flags}, so that curves, pairs and trees are tried.",
            flags=", ".join(limits),
        )
    if results.readable:
        return Message(
            "step-underfit-readable", "Leave out --readable, if you do not need a model that you can read."
        )
    return Message(
        "step-underfit-boosting", "Try --models boosting, if you do not need a model that you can read."
    )


def more_data(evidence: Evidence) -> Finding | None:
    learning = evidence.results.diagnosis.learning
    if learning is None or not learning.gain[2].low or evidence.results.is_exact:
        return None
    # A gain smaller than the standard error of the loss itself could never be seen.
    now = learning.projected[2]
    if (
        now.value is None
        or now.high is None
        or (learning.gain[10].value or 0) * now.value <= (now.high - now.value) / t_quantile()
    ):
        return None
    return Finding(
        "more-data",
        Message(
            "finding-more-data",
            "The error is still falling with the rows: twice as many should lower the {error} by {twice}, "
            "and ten times as many by {tenfold}.",
            error=error_name(learning.loss),
            twice=span(learning.gain[2], ".0%"),
            tenfold=span(learning.gain[10], ".0%"),
        ),
        Message("step-more-data", "Collect more rows if that gain is worth their cost."),
    )


def unstable(evidence: Evidence) -> Finding | None:
    """Terms that are not shown to survive most resamples carry as much weight as those that are, or half."""
    terms = [each for each in evidence.results.coefficients if each.survival is not None]
    shaky = [each for each in terms if wilson(each.survival or 0.0, SURVIVAL_ROUNDS, t_quantile())[0] <= 0.5]
    if not shaky or 3 * sum(abs(each.per_sd) for each in shaky) < sum(abs(each.per_sd) for each in terms):
        return None
    names = list(dict.fromkeys(each.term for each in shaky))
    return Finding(
        "unstable",
        Message(
            "finding-unstable",
            "{shaky:,} of its {terms:term|terms} are often dropped when the rows are resampled, "
            "such as {names:list}.",
            shaky=len(names),
            terms=len({each.term for each in terms}),
            names=names[:3],
        ),
        Message(
            "step-unstable",
            "Trust the predictions more than the list of terms. "
            "A ridge or L2 model shares the credit more steadily.",
        ),
        tuple(dict.fromkeys(column for each in shaky[:10] for column in each.columns)),
    )


def drift(evidence: Evidence) -> Finding | None:
    found = evidence.drift
    if found is None or not found.drifted:
        return None
    sentences = [column.message for column in found.shifted[:2]]
    if found.score_worsened and found.now and found.promised:
        worse = Message(
            "finding-drift-score",
            "On them {metric} is {now}, against {before} before.",
            metric=evidence.results.metric.label,
            now=span(found.now),
            before=span(found.promised),
        )
        sentences.insert(0, worse)
    opening = Message("finding-drift", "The latest rows differ from the earlier ones.")
    if evidence.results.refit_all or evidence.results.test_method == "nested-cv":
        next_step = Message(
            "step-drift",
            "Expect the score to keep changing: fit again often, and check new rows with `foldwise drift`.",
        )
    else:
        next_step = Message(
            "step-drift-refit",
            "Expect the score to keep changing: use --refit-all, fit again often, and check new rows "
            "with `foldwise drift`.",
        )
    columns = tuple(column.name for column in found.shifted)
    return Finding("drift", " ".join([opening, *sentences[:2]]), next_step, columns)
