"""no-signal, overfit, underfit, more-data, unstable and drift: checks on how the choice performs."""

from collections.abc import Iterator

import numpy as np

from foldwise.core.estimate import Estimate
from foldwise.core.messages import Message
from foldwise.metrics.definitions import metric_label
from foldwise.metrics.intervals import t_quantile, wilson
from foldwise.report.answers import last_doubling, rival_gain
from foldwise.report.results import Finding, Results, is_worthwhile
from foldwise.report.words import with_range
from foldwise.study.evaluate.paired import Losses
from foldwise.study.findings.evidence import Evidence
from foldwise.study.search.procedure import Search

# The folds also chose the model, so unless the test score leans the same way, their gain must clear zero by
# this many half-widths.
SEARCH_ALLOWANCE = 2.0
SURVIVAL_ROUNDS = 30


def no_signal(evidence: Evidence) -> Finding | None:
    results, gain = evidence.results, _gain_over_baseline(evidence.refits.found)
    name = "auc" if results.classes else "d2" if "d2" in results.test.metrics else "r2"
    skill, chance = results.test.metrics[name], 0.5 if results.classes else 0.0
    if results.test.naive:
        # Nobody could have known the later rows' own mean, from which R² is measured.
        chance = min(chance, results.test.baseline[name].value or 0.0)
    test_shows_skill = skill.low is not None and skill.low > chance
    allowance = 1.0 if skill.value is not None and skill.value > chance else SEARCH_ALLOWANCE
    folds_show_skill = (
        gain.value is not None and gain.low is not None and gain.value > allowance * (gain.value - gain.low)
    )
    is_constant = results.choice.terms == 0 and results.choice.model != "last-value"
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
            score=with_range(skill),
            chance=round(chance, 2),
        )
    next_step = Message(
        "step-no-signal", "Do not rely on it. Add columns that relate to the target, or more rows."
    )
    return Finding("no-signal", " ".join([found, *_doubtful_columns(results)]), next_step)


def _gain_over_baseline(found: Search) -> Estimate:
    trials = found.baseline, found.choice
    if found.data.outcome.classes or found.splits.leave_one_out:
        constant, choice = (Losses.of(each, found.metric) for each in trials)
    else:
        # A number's errors have no bound. As a share of its fold's losses, a huge one cannot drown the rest.
        size = np.abs(found.baseline.losses) + np.abs(found.choice.losses)
        constant, choice = (Losses(each.losses / np.where(size, size, 1.0), each.weights) for each in trials)
    return constant.excess(choice, found.data.layout)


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


def wrong_complexity(evidence: Evidence) -> Finding | None:
    """`overfit` where a simpler model does clearly better on the same folds, and `underfit` for a richer."""
    rival = evidence.results.diagnosis.rival
    if rival is None or not is_worthwhile(rival.gain) or evidence.results.is_exact:
        return None
    next_step = Message(
        "step-default-search",
        "Fit again without {flags}, to get the default choice.",
        flags=", ".join(f"--{option}" for option in rival.options),
    )
    if rival.is_richer:
        found = Message("finding-underfit", "There is a pattern that this model cannot follow.")
        return Finding("underfit", f"{found} {rival_gain(rival)}", next_step)
    found = Message(
        "finding-overfit", "It learns noise that a simpler or more regularised model leaves alone."
    )
    return Finding("overfit", f"{found} {rival_gain(rival)}", next_step)


def more_data(evidence: Evidence) -> Finding | None:
    diagnosis = evidence.results.diagnosis
    # The curve of a sample does not say whether it still falls at the size of the table.
    if diagnosis.learning is None or diagnosis.sample_rows or evidence.results.is_exact:
        return None
    if not is_worthwhile(diagnosis.learning.gain):
        return None
    found = Message("finding-more-data", "The error is still falling with the rows.")
    return Finding(
        "more-data",
        f"{found} {last_doubling(diagnosis.learning)}",
        Message("step-more-data", "Collect more rows if a somewhat smaller gain is worth their cost."),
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
            "{shaky:,} of the saved model's {terms:term|terms} are often dropped when the rows are "
            "resampled, such as {names:list}.",
            shaky=len(names),
            terms=len({each.term for each in terms}),
            names=names[:3],
        ),
        Message("step-unstable", "Trust the predictions more than the list of terms."),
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
            now=with_range(found.now),
            before=with_range(found.promised),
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
