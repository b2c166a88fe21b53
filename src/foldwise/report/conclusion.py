"""Whether the model can be relied on, and what to do next."""

from dataclasses import dataclass

from foldwise.core.estimate import Estimate
from foldwise.core.messages import Message
from foldwise.metrics.scorecard import Scorecard
from foldwise.report import everyday
from foldwise.report.naming import naive_names
from foldwise.report.results import Finding, Results
from foldwise.report.words import Tone, brief, number, sentences, series, shorten, shorten_all

# The answers on fit, more rows and a richer model already give these findings.
ANSWERED = ("overfit", "underfit", "more-data")


@dataclass(frozen=True)
class Conclusion:
    """claim, caution: sentences that name no score.

    quotes_score: whether the score is fit to stand beside them.
    finding: the one that decided the tone, if one did.
    """

    claim: str
    tone: Tone
    next_step: str
    caution: str = ""
    quotes_score: bool = True
    finding: Finding | None = None


def conclusion(results: Results) -> Conclusion:
    if failure := _no_usable_score(results) or _unmet_demand(results):
        return failure
    target, in_doubt = shorten(results.target), doubt(results)
    claim = in_doubt or Message("claim-predictable", "{target} can be predicted.", target=target)
    for finding in live_findings(results):
        if caution := _caution(finding, results):
            return Conclusion(claim, "caution", finding.next_step, caution, finding=finding)
    if in_doubt:
        return Conclusion(claim, "caution", _step_in_doubt(results.test))
    if never := everyday.never_found(results.test):
        return Conclusion(claim, "caution", _step_for_missed_class(results), never)
    if results.task == "binary" and results.threshold is None and (rare := raised(results, "imbalance")):
        # The usual threshold flags few rows of a rare class, or none.
        return Conclusion(claim, "good", rare.next_step)
    use = Message(
        "step-use", "Use it with `foldwise predict`, and check new rows for change with `foldwise drift`."
    )
    return Conclusion(claim, "good", use)


def _step_in_doubt(card: Scorecard) -> Message:
    if everyday.only_ranks(card):
        return Message(
            "step-rank-only", "Use it to rank rows. Test on more rows before you rely on it for more."
        )
    return Message("step-test-more", "Test on more rows before you rely on the model.")


def _step_for_missed_class(results: Results) -> str:
    if results.task == "binary" and results.threshold is None and (rare := raised(results, "imbalance")):
        return rare.next_step
    return Message(
        "step-never-predicted",
        "To find rows of such a class, rank them by its probability. Do not go by the predicted class.",
    )


def live_findings(results: Results) -> list[Finding]:
    """An id that was set aside is dealt with; one that should be a group is not."""
    return [each for each in results.findings if each.code != "identifier" or results.needs_group]


def raised(results: Results, code: str) -> Finding | None:
    return next((finding for finding in results.findings if finding.code == code), None)


def score_of(results: Results) -> tuple[Estimate, Estimate]:
    """The test score on the study's metric, and what a constant scores."""
    return results.test.metrics[results.metric.name], results.test.baseline[results.metric.name]


def _no_usable_score(results: Results) -> Conclusion | None:
    target, (score, _) = shorten(results.target), score_of(results)
    leak, nothing = raised(results, "leak"), raised(results, "no-signal")
    if leak:
        columns = series(shorten_all(leak.columns, 24), 3)
        claim = Message(
            "claim-leak",
            "Do not trust this score yet: {columns} may reveal {target}.",
            columns=columns,
            target=target,
        )
        next_step = leak.next_step
    elif nothing and (underfit := raised(results, "underfit")):
        claim = Message(
            "claim-too-simple",
            "This model is not shown to predict {target} better than a constant. A richer one does better.",
            target=target,
        )
        next_step = underfit.next_step
    elif nothing:
        claim = Message(
            "claim-no-signal", "No model is shown to predict {target} better than a constant.", target=target
        )
        next_step = nothing.next_step
    elif score.value is None:
        claim = Message(
            "claim-undefined",
            "The test cannot say how well {target} is predicted: {metric} is undefined ({reason}).",
            target=target,
            metric=results.metric.label,
            reason=score.reason,
        )
        next_step = (
            Message("step-add-rows", "Add rows, or choose another metric.")
            if results.test_method == "nested-cv"
            else Message(
                "step-test-more-rows", "Test on more rows, or use nested cross-validation: --test-size 0."
            )
        )
    else:
        return None
    return Conclusion(claim, "bad", next_step, quotes_score=False, finding=leak or nothing)


def _unmet_demand(results: Results) -> Conclusion | None:
    if results.requirement is not None and not results.requirement.met:
        claim = Message(
            "claim-requirement",
            "The required {metric} of {level} is not assured.",
            metric=results.metric.label,
            level=brief(results.requirement.level, 7),
        )
        remedies = (finding.next_step for finding in results.findings if finding.code in ANSWERED)
        otherwise = Message("step-requirement", "Add rows or more informative columns, or require less.")
        return Conclusion(claim, "bad", next(remedies, otherwise))
    if results.threshold is not None and not results.threshold.met:
        claim = Message(
            "claim-no-threshold",
            "No threshold reaches {aim} for {target}.",
            aim=results.threshold.aim,
            target=shorten(results.target),
        )
        next_step = Message("step-no-threshold", "Ask for less, or add columns that tell the classes apart.")
        return Conclusion(claim, "bad", next_step, quotes_score=False)
    return None


def _caution(finding: Finding, results: Results) -> Message | None:
    """What the finding means for the score, if it limits the trust in it."""
    cautions = {
        "censored": Message("caution-censored", "But it ignores that some events have not come yet."),
        "drift": Message("caution-drift", "The data changes over time, so the score may not last."),
        "duplicates": Message("caution-duplicates", "Repeated rows may make the score look too good."),
        "not-converged": Message("caution-not-converged", "Some fits did not converge."),
        "overfit": Message("caution-overfit", "It overfits: a simpler model does better."),
        "underfit": Message("caution-underfit", "A richer model does better."),
        "identifier": _on_new_units(results),
        "heavy-tails": Message("caution-heavy-tails", "A few large errors make the score uncertain."),
        "subgroup": Message("caution-subgroup", "The model serves a subgroup clearly worse."),
        "miscalibrated": everyday.wrong_size(results.test),
    }
    return None if finding.is_harmless else cautions.get(finding.code)


def _on_new_units(results: Results) -> Message | None:
    if (units := results.units) is None:
        return None
    return Message(
        "caution-new-units",
        "For a new {column}, {metric} is {score}.",
        metric=results.metric.label,
        column=shorten(units.column, 24),
        score=number(units.new.value),
    )


def doubt(results: Results) -> str | None:
    """Why the test does not show the model to beat a constant, if it does not."""
    target, card = shorten(results.target), results.test
    if results.choice.model == "baseline":
        return Message(
            "claim-constant", "No model of {target} did clearly better than a constant.", target=target
        )
    if card.beats_baseline(results.metric.name):
        return None
    if naive := naive_names().get(card.naive or ""):
        return Message(
            "claim-naive",
            "The forecast of {target} is not shown to beat {naive}.",
            target=target,
            naive=naive,
        )
    lead = card.lead(results.metric.name).value
    is_behind = lead is not None and lead <= 0
    if ranks := everyday.only_ranks(card):
        behind = Message(
            "claim-metric-no-better",
            "But by {metric} they do no better than a constant.",
            metric=results.metric.label,
        )
        return sentences(ranks, behind if is_behind else None)
    if is_behind:
        return Message(
            "claim-no-better",
            "In the test, the model of {target} did no better than a constant.",
            target=target,
        )
    return Message(
        "claim-maybe", "{target} may be predictable, but the test result could be chance.", target=target
    )
