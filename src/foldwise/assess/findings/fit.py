"""no-signal, overfit, underfit, more-data, unstable and drift: checks on how the choice performs."""

from foldwise.assess.findings.evidence import Evidence, span
from foldwise.assess.results import Finding
from foldwise.core.errors import plural
from foldwise.core.messages import listing
from foldwise.metrics.intervals import t_quantile, wilson

# The folds also chose the model, so unless the test score leans the same way, their gain must clear zero by
# this many half-widths.
SEARCH_ALLOWANCE = 2.0
SURVIVAL_ROUNDS = 30


def no_signal(evidence: Evidence) -> Finding | None:
    results, gain = evidence.results, evidence.gain_over_baseline
    name, chance = ("R²", 0.0) if results.task == "regression" else ("AUC", 0.5)
    skill = results.test.metrics["r2" if results.task == "regression" else "auc"]
    test_shows_skill = skill.low is not None and skill.low > chance
    allowance = 1.0 if skill.value is not None and skill.value > chance else SEARCH_ALLOWANCE
    folds_show_skill = (
        gain.value is not None and gain.low is not None and gain.value > allowance * (gain.value - gain.low)
    )
    is_constant = results.choice.terms == 0
    if not is_constant and (test_shows_skill or folds_show_skill):
        return None
    if is_constant:
        found = f"No model beat a constant on {results.metric.label} by more than chance."
    else:
        found = (
            f"The model is not shown to beat a constant: its test {name} is {span(skill, '.2f')}, "
            f"and chance is {chance:g}."
        )
    by_labels = results.metric.name == "accuracy" or results.metric.beta is not None
    return Finding(
        "no-signal",
        found,
        "Try --metric log-loss, which notices a weaker signal, or add columns that bear on the target."
        if by_labels
        else "Do not rely on it: add columns that bear on the target, or more rows.",
    )


def overfit(evidence: Evidence) -> Finding | None:
    """The gap's whole interval lies beyond what the luck of the rows does to the training loss."""
    results, gap = evidence.results, evidence.results.diagnosis.gap
    if gap is None or gap.gap.low is None or gap.gap.low <= evidence.training_luck:
        return None
    if results.choice.terms == 0 or results.is_exact:
        return None
    tuned = results.choice.model != "ols" and results.choice.terms is not None
    return Finding(
        "overfit",
        f"It fits its own rows better than new ones: {gap.loss} {gap.e_in:.3g} in training and "
        f"{gap.e_out:.3g} held out, a gap of {span(gap.gap)}.",
        "Quote the test score, which is free of this gap. To close it, add rows or use fewer columns."
        if tuned
        else "Use a simpler or more strongly penalised model, such as the default ones, or add rows.",
    )


def underfit(evidence: Evidence) -> Finding | None:
    yardstick = evidence.results.diagnosis.yardstick
    if yardstick is None or yardstick.gain.low is None or yardstick.gain.low <= 0:
        return None
    return Finding(
        "underfit",
        f"Gradient boosting lowers {yardstick.loss} by {span(yardstick.gain, '.0%')} on the same folds, "
        "so there is a pattern that this model cannot follow.",
        "Try --models boosting, or a higher --degree if you need coefficients.",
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
        f"The error is still falling with the rows: twice as many should lower {learning.loss} by "
        f"{span(learning.gain[2], '.0%')}, and ten times as many by {span(learning.gain[10], '.0%')}.",
        "Collect more rows if that gain is worth their cost.",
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
        f"{len(names):,} of its {plural(len({each.term for each in terms}), 'term')} come and go as the "
        f"rows are resampled, such as {listing(names[:3])}.",
        "Trust the predictions more than the list of terms; a ridge or L2 model spreads the credit "
        "more steadily.",
        tuple(dict.fromkeys(column for each in shaky[:10] for column in each.columns)),
    )


def drift(evidence: Evidence) -> Finding | None:
    found = evidence.drift
    if found is None or not found.drifted:
        return None
    sentences = [column.message for column in found.shifted[:2]]
    if found.score_worsened and found.now and found.promised:
        label = evidence.results.metric.label
        sentences.insert(0, f"{label} is {span(found.now)} on them, against {span(found.promised)} before.")
    return Finding(
        "drift",
        f"The latest rows differ from the earlier ones. {' '.join(sentences[:2])}",
        "Expect the score to keep moving: use --refit-all, refit often, and watch new rows with "
        "`foldwise drift`.",
        tuple(column.name for column in found.shifted),
    )
