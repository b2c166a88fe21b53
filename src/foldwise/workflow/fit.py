"""The main job: seal a test set, search, choose, test, diagnose."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from foldwise.assess.results import Diagnosis
from foldwise.core.threads import one_blas_thread
from foldwise.workflow.diagnosis import diagnose
from foldwise.workflow.diagnosis.case import Case
from foldwise.workflow.evaluate.assemble import assemble
from foldwise.workflow.evaluate.describe import Description
from foldwise.workflow.evaluate.final import Final
from foldwise.workflow.evaluate.review import review
from foldwise.workflow.evaluate.testing import nested_score, sealed_score
from foldwise.workflow.plan import Plan
from foldwise.workflow.prepare.setup import set_up
from foldwise.workflow.running.runner import Progress, Runner, running
from foldwise.workflow.search.predictors import fitted_pick, tune
from foldwise.workflow.search.procedure import search
from foldwise.workflow.study import Study

# Diagnosis, checks and the drift reference read at most this many training rows, however the table is run.
SAMPLE_ROWS = 20_000


def fit(data: Any, target: str | None = None, **options: Any) -> Study:
    """Choose a model for `target`, score it on rows that it never saw, and explain its error.

    data: a path, a pattern, a folder of parts, or a pandas, polars or Arrow table.
    options: those of `foldwise fit`, with underscores, such as `metric="f2"`, `group="patient"` or
        `models=["lasso", Candidate(estimator, grid)]`.
    """
    return run(data, Plan.of({"target": target, **options}), Progress())


def run(data: Any, plan: Plan, progress: Progress) -> Study:
    # One BLAS thread, with the folds on threads instead, gives the same bits whatever `jobs` is.
    with running(plan, progress) as runner, one_blas_thread():
        return _study(data, plan, runner)


def _stage(progress: Progress, start: float, end: float) -> Callable[[str, float], None]:
    return lambda doing, share: progress.step(doing, start + share * (end - start))


def _study(data: Any, plan: Plan, runner: Runner) -> Study:
    progress = runner.progress
    progress.step("Reading the table", 0.0)
    setup = set_up(data, plan, runner)
    procedure, searched = setup.procedure, 0.15 if setup.test is None else 0.6

    train = setup.train.expecting_sample(SAMPLE_ROWS, plan.seed)
    found = search(procedure, train, _stage(progress, 0.02, searched))
    tuning, description = tune(found), Description(found)
    in_sample = setup.train.sample_mask(SAMPLE_ROWS, plan.seed)
    sample, frame = train.sample(in_sample)
    tested = final = Final.of(
        fitted_pick(found), tuning, plan.ensemble, setup.screened.columns, sample, frame
    )

    if setup.test is None:
        report = _stage(progress, searched, 0.7)
        card, outer_folds = nested_score(procedure, setup.train, report, description.nested.overlap)
    else:
        progress.step("Scoring the test rows", searched)
        card, outer_folds = sealed_score(procedure, tested.predictor, setup.test, setup.drawn_share), 0

    diagnosis, luck = Diagnosis(skipped={"diagnosis": "It was turned off."}), np.inf
    if plan.diagnose:
        case = Case(found, sample, in_sample)
        diagnosis, luck = diagnose(case, description.by_degree(), tuning, _stage(progress, 0.7, 0.95))

    if plan.refit_all and setup.test is not None:
        progress.step("Refitting on every row", 0.95)
        everything, columns = setup.every_row()
        pick = fitted_pick(found, everything)
        final = Final.of(
            pick,
            tuning,
            plan.ensemble,
            columns,
            *everything.sample(everything.sample_mask(SAMPLE_ROWS, plan.seed)),
        )

    results = assemble(setup, description, final, card, outer_folds, diagnosis, tested.rows)
    findings = review(setup, found, results, sample, in_sample, tested.member, luck)
    contents = final.contents(setup, card.metrics[results.metric.name])
    return Study(replace(results, findings=findings), contents, setup.input_paths)
