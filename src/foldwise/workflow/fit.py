"""The main job: seal a test set, search, choose, test, diagnose."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from foldwise.assess.results import Diagnosis, Requirement, Results, RowCounts
from foldwise.core.errors import plural
from foldwise.core.measure.scorecard import Scorecard
from foldwise.core.plan import Plan
from foldwise.core.threads import one_blas_thread
from foldwise.model.contents import Contents, Promise
from foldwise.model.members import Linear
from foldwise.model.reference import Reference
from foldwise.workflow.bench import Bench
from foldwise.workflow.coefficients import coefficient_paths, coefficient_table, coefficient_unit
from foldwise.workflow.describe import Description
from foldwise.workflow.diagnose import Diagnoser
from foldwise.workflow.families import ForeignFamily
from foldwise.workflow.predictors import fitted_pick, member_of, predictor_of, tune
from foldwise.workflow.review import review
from foldwise.workflow.runner import Progress, Runner, running
from foldwise.workflow.search import Search, search
from foldwise.workflow.setup import Setup, set_up
from foldwise.workflow.study import Study
from foldwise.workflow.testing import nested_score, sealed_score
from foldwise.workflow.validation import describe_splits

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
    notices: list[str] = []
    runner.progress.step("Reading the table", 0.0)
    setup = set_up(data, plan, runner, notices)
    searched = 0.15 if setup.test is None else 0.6
    train = setup.train.expecting_sample(SAMPLE_ROWS, plan.seed)
    found = search(setup.procedure, train, _stage(runner.progress, 0.02, searched))
    tuning, pick = tune(found), fitted_pick(found)
    predictor = predictor_of(pick, tuning, plan.ensemble)
    description = Description(found)
    if setup.test is None:
        report = _stage(runner.progress, searched, 0.7)
        card, k = nested_score(setup.procedure, setup.train, report, description.nested.overlap)
        tested_on = f"nested cross-validation over {k} outer folds"
    else:
        runner.progress.step("Scoring the test rows", searched)
        card = sealed_score(setup.procedure, predictor, setup.test)
        tested_on = _describe_test(setup, setup.test.n_rows)

    in_sample = setup.train.sample_mask(SAMPLE_ROWS, plan.seed)
    sample, frame = train.sample(in_sample)
    rows = sample.whole
    assert rows is not None
    diagnosis, luck = Diagnosis(skipped={"diagnosis": "It was turned off."}), np.inf
    if plan.diagnose:
        same_rows = in_sample.all() and setup.train.whole is not None
        bench = found.bench if same_rows else Bench(sample, found.bench.splits.restricted(in_sample))
        diagnoser = Diagnoser(description, tuning, sample, bench)
        diagnosis, luck = diagnoser.run(_stage(runner.progress, 0.7, 0.95)), diagnoser.training_luck

    member = member_of(pick, pick.entry.bench.splits.full, tuning)
    columns, inputs, shown, shown_rows, n_units = (
        setup.screened.columns,
        setup.screened.inputs,
        member,
        rows,
        sample.layout.n_units,
    )
    if plan.refit_all and setup.test is not None:
        runner.progress.step("Refitting on every row", 0.95)
        everything, columns = setup.every_row()
        pick, inputs = fitted_pick(found, everything), everything.reader.inputs
        predictor, shown = (
            predictor_of(pick, tuning, plan.ensemble),
            member_of(pick, pick.entry.bench.splits.full, tuning),
        )
        frame = everything.take(everything.sample_mask(SAMPLE_ROWS, plan.seed)).frame()
        shown_rows = everything.reader.chunk(frame)
    coefficients, intercepts = (
        coefficient_table(shown, inputs, setup.target, shown_rows, _survival_of_choice(found, diagnosis))
        if isinstance(shown, Linear)
        else ((), ())
    )
    metric = setup.procedure.scoring.metric
    results = Results(
        source=setup.table.name,
        target=setup.target.name,
        task=setup.target.task,
        classes=setup.target.class_names,
        rows=RowCounts(
            setup.table.n_rows, setup.n_used, setup.train.n_rows, setup.test.n_rows if setup.test else 0
        ),
        columns=_column_roles(setup),
        set_aside=setup.screened.set_aside,
        metric=metric,
        rule=plan.rule,
        validation=describe_splits(plan, setup.train.layout, found.bench.splits),
        choice=description.tried(found.choice),
        best=description.tried(found.best),
        candidates=tuple(description.tried(each) for each in description.leaders),
        threshold=tuning.threshold,
        test=card,
        test_method=setup.test_method,
        test_description=tested_on,
        requirement=_requirement(plan.require, card, metric.name, metric.higher_is_better),
        penalty_curve=description.penalty_curve(),
        degree_curve=description.degree_curve(),
        coefficients=coefficients,
        intercepts=intercepts,
        coefficient_unit=coefficient_unit(setup.target),
        paths=coefficient_paths(found.choice, rows),
        diagnosis=diagnosis,
        findings=(),
        notices=(*notices, *_search_notices(setup, found)),
        ensemble=plan.ensemble,
        refit_all=plan.refit_all,
        seed=plan.seed,
    )
    contents = Contents(
        results.choice.model,
        setup.target,
        columns,
        inputs,
        predictor,
        Promise(metric.name, card.metrics[metric.name], setup.roles.weight, setup.roles.group),
        Reference.of(frame, {each.name: each.kind for each in columns}, n_units if plan.group else None),
        float(predictor.scores(shown_rows.values).std(axis=0).max()),
    )
    found_out = review(setup, found, results, sample, in_sample, member, luck)
    return Study(replace(results, findings=found_out), contents, setup.input_paths)


def _survival_of_choice(found: Search, diagnosis: Diagnosis) -> dict[str, float]:
    family = found.choice.entry.family
    if isinstance(family, ForeignFamily) or not family.is_sparse or diagnosis.survival is None:
        return {}
    return dict(diagnosis.survival)


def _describe_test(setup: Setup, n_rows: int) -> str:
    if setup.test_method == "test-file":
        return f"{plural(n_rows, 'row')} of the test file"
    rows = f"the latest {plural(n_rows, 'row')}" if setup.roles.time else plural(n_rows, "sealed row")
    return f"{rows}, of {setup.roles.group.name} values not trained on" if setup.roles.group else rows


def _column_roles(setup: Setup) -> dict[str, str]:
    kinds = {column.name: str(column.kind) for column in setup.screened.columns}
    kinds |= {column.name: role for role, column in setup.roles.special.items()}
    return {name: kinds.get(name, "ignored") for name in setup.table.columns}


def _requirement(
    level: float | None, card: Scorecard, metric: str, higher_is_better: bool
) -> Requirement | None:
    if level is None:
        return None
    worse = card.metrics[metric].low if higher_is_better else card.metrics[metric].high
    return Requirement(
        level, worse, worse is not None and (worse >= level if higher_is_better else worse <= level)
    )


def _search_notices(setup: Setup, found: Search) -> list[str]:
    notices = []
    for entry in found.entries:
        family, failures = entry.family, entry.trials.failures
        if not isinstance(family, ForeignFamily):
            continue
        if failures:
            notices.append(
                f"{family.name} failed at {len(failures)} of {plural(len(family.settings), 'setting')}: {next(iter(failures.values()))}"
            )
        if family.order is None:
            notices.append(
                f"{family.name} states no order of complexity, so it wins only where its mean is the best."
            )
        if entry.bench.data.n_rows < setup.train.n_rows:
            notices.append(
                f"{family.name} cannot stream, so it was fitted to a sample of {entry.bench.data.n_rows:,} rows."
            )
    return notices
