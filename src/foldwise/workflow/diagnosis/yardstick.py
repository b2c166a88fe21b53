"""Gradient boosting beside the choice, on the same folds."""

from dataclasses import replace

from foldwise.assess.results import Yardstick
from foldwise.features.preparation import Design
from foldwise.metrics.intervals import paired_interval
from foldwise.workflow.diagnosis.case import Case, NotApplicable
from foldwise.workflow.search.predictors import refit

YARDSTICK_ROWS = 5_000


def against_boosting(case: Case) -> Yardstick:
    from foldwise.workflow.search.foreign_families import YARDSTICK_TERMS, yardstick

    if case.choice.entry.family.name == "boosting":
        raise NotApplicable("The choice is itself gradient boosting.")
    bench, choice = case.bench, case.refitted
    if case.sample.n_rows > YARDSTICK_ROWS:
        bench = bench.on_rows(case.sample.sample_mask(YARDSTICK_ROWS, case.seed))
        choice = refit(case.choice, bench, case.scoring)
    n_rows, n_terms = bench.data.n_rows, bench.prepared(Design())[0].n_terms
    family = yardstick(case.sample.reader.target.task, n_rows, n_terms, case.seed)
    trials = bench.run(family, Design(), case.scoring).trials
    own = float(choice.entry.trials.mean[0])
    if trials.failures or not own > 0:
        raise NotApplicable(
            f"Boosting failed: {trials.failures[0]}" if trials.failures else "No error is left."
        )
    gain = paired_interval((choice.losses - trials.losses[0]) / own, trials.split_weight)
    if gain.high is not None:
        gain = replace(gain, high=min(gain.high, 1.0))  # no model removes more than all of the loss
    screened = (
        f", on the {YARDSTICK_TERMS} terms most related to the target in each fold"
        if n_terms > YARDSTICK_TERMS
        else ""
    )
    sampled = "a sample of " if n_rows < case.found.bench.data.n_rows else ""
    method = f"One untuned model of small trees{screened}, beside the choice on {sampled}{n_rows:,} rows."
    return Yardstick(case.loss, own, float(trials.mean[0]), gain, method)
