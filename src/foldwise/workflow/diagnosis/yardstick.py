"""Gradient boosting beside the choice, on the same folds."""

from dataclasses import replace

from foldwise.assess.results import Yardstick
from foldwise.core.messages import Message
from foldwise.features.preparation import Design
from foldwise.metrics.intervals import paired_interval
from foldwise.workflow.diagnosis.case import Case, NotApplicable
from foldwise.workflow.search.predictors import refit

YARDSTICK_ROWS = 5_000


def against_boosting(case: Case) -> Yardstick:
    from foldwise.workflow.search.families.built_in import yardstick
    from foldwise.workflow.search.families.foreign import ForeignFamily

    if case.choice.family.name == "boosting":
        raise NotApplicable(Message("skip-choice-is-boosting", "The choice is itself gradient boosting."))
    bench, choice = case.bench, case.refitted
    if case.sample.n_rows > YARDSTICK_ROWS:
        bench = bench.on_rows(case.sample.sample_mask(YARDSTICK_ROWS, case.seed))
        choice = refit(case.choice, bench, case.scoring)
    n_rows, n_terms = bench.data.n_rows, bench.prepared(Design())[0].n_terms
    candidate = yardstick(case.target, bench.loss, n_rows, n_terms)
    trials = (
        ForeignFamily.of(candidate, "boosting", case.target, bench.loss, case.seed)
        .run(bench, case.scoring)
        .trials
    )
    own = float(choice.entry.trials.mean[0])
    if trials.failures:
        raise NotApplicable(
            Message("skip-boosting-failed", "Boosting failed: {cause}", cause=trials.failures[0])
        )
    if not own > 0:
        raise NotApplicable(Message("skip-no-error", "No error is left."))
    gain = paired_interval((choice.losses - trials.losses[0]) / own, trials.split_weight)
    if gain.high is not None:
        gain = replace(gain, high=min(gain.high, 1.0))  # No model removes more than all of the loss.
    method = Message(
        "yardstick-method",
        "One untuned model of small trees, beside the choice on {rows:,} rows.",
        rows=n_rows,
    )
    return Yardstick(case.loss, own, float(trials.mean[0]), gain, method)
