"""The main job: seal a test set, search, choose, test, diagnose."""

from dataclasses import replace
from typing import Any

import numpy as np

from foldwise.core.language import speaking
from foldwise.core.messages import Message
from foldwise.core.runner import Progress, Runner, running
from foldwise.core.threads import one_blas_thread
from foldwise.report.results import Diagnosis
from foldwise.study.diagnosis import diagnose
from foldwise.study.diagnosis.case import Case
from foldwise.study.evaluate.assemble import assemble
from foldwise.study.evaluate.describe import Description
from foldwise.study.evaluate.final import Final
from foldwise.study.evaluate.held_out import held_out_table
from foldwise.study.evaluate.out_of_fold import OutOfFold
from foldwise.study.evaluate.review import review
from foldwise.study.evaluate.testing import nested_test, sealed_test
from foldwise.study.explain.explanation import explained
from foldwise.study.plan import Plan
from foldwise.study.search.predictors import fitted_pick, tune
from foldwise.study.search.procedure import search
from foldwise.study.setup import set_up
from foldwise.study.study import Study

# Diagnosis, checks and the drift reference read at most this many training rows, however the table is run.
SAMPLE_ROWS = 20_000


def fit(data: Any, target: str | None = None, *, language: str | None = None, **options: Any) -> Study:
    """Choose a model for `target`, score it on rows that it never saw, and explain its error.

    data: a path, a pattern, a folder of parts, or a pandas, polars or Arrow table.
    language: "en" or "ko", for the study's verdict, report and charts.
    options: those of `foldwise fit`, with underscores, such as `metric="f2"`, `group="patient"` or
        `models=["lasso", Candidate(estimator, grid)]`.
    """
    with speaking(language):
        return run(data, Plan.of({"target": target, **options}), Progress())


def run(data: Any, plan: Plan, progress: Progress) -> Study:
    # One BLAS thread, with the folds on threads instead, gives the same bits whatever `jobs` is.
    with (
        running(plan.scheduler, plan.threads, plan.memory_bytes, progress) as runner,
        one_blas_thread(),
    ):
        return _study(data, plan, runner)


def _study(data: Any, plan: Plan, runner: Runner) -> Study:
    progress = runner.progress
    progress.step(Message("step-reading", "Reading the table"))
    setup = set_up(data, plan, runner)
    subgroups = setup.subgroups()
    procedure = setup.procedure
    train = setup.train.expecting_sample(SAMPLE_ROWS, plan.seed)
    found = search(procedure, train, progress.step)
    tuning, description = tune(found), Description(found)
    in_sample = setup.train.sample_mask(SAMPLE_ROWS, plan.seed)
    sample, frame = train.sample(in_sample)
    held = OutOfFold(found, tuning, sample, in_sample)
    ranges = held.ranges()
    chosen = final = Final.of(
        fitted_pick(found), tuning, plan.ensemble, setup.screened.columns, sample, frame
    )

    diagnosis = Diagnosis(skipped={"diagnosis": Message("skip-turned-off", "It was turned off.")})
    training_error = np.inf
    if plan.diagnose:
        diagnosis, training_error = diagnose(
            Case(held, chosen.member), description.by_degree(), progress.step
        )

    if setup.test is None:
        tested = nested_test(procedure, setup.train, progress.step, description.nested.overlap)
    else:
        progress.step(Message("step-testing", "Scoring the test rows"))
        tested = sealed_test(procedure, chosen.predictor, ranges, setup.test, setup.drawn_share)
    card = tested.card(plan, found.scoring.metric, subgroups)

    if plan.refit_all and setup.test is not None:
        progress.step(Message("step-refitting", "Refitting on every row"))
        everything, columns = setup.every_row()
        some = everything.sample(everything.sample_mask(SAMPLE_ROWS, plan.seed))
        final = Final.of(fitted_pick(found, everything), tuning, plan.ensemble, columns, *some)

    progress.step(Message("step-explaining", "Measuring what drives the model"))
    results = assemble(setup, description, final, card, tested, diagnosis, chosen.rows)
    results = explained(results, held, final, setup.roles.forced)
    findings = review(setup, found, results, sample, in_sample, chosen.member, training_error)
    contents = final.contents(setup, card.metrics[results.metric.name], tested.predictions.loss, ranges)
    # A streamed table's rows may not fit in memory, so they are gathered only on request.
    keeps_rows = plan.held_out or setup.train.whole is not None
    held_out = held_out_table(setup, found, tuning.held_out_cut, tested) if keeps_rows else None
    return Study(replace(results, findings=findings), contents, setup.input_paths, held_out)
