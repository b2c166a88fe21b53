"""The main job: seal a test set, search, choose, test, diagnose."""

from dataclasses import replace
from functools import cache, partial
from typing import Any

import polars as pl

from foldwise.core.helper import Helper
from foldwise.core.language import speaking
from foldwise.core.messages import Message
from foldwise.core.runner import Progress, Runner, running
from foldwise.core.threads import one_blas_thread
from foldwise.learners.dataset import Chunk, Dataset
from foldwise.learners.learner import ModelPath
from foldwise.metrics.definitions import CONCORDANCE, Metric, decide
from foldwise.metrics.sample import Predictions
from foldwise.model.drift.performance import past_errors
from foldwise.model.drift.reference import ExpectedScore, PastErrors, Reference, reference_for
from foldwise.model.members.predictor import Predictor
from foldwise.model.model import Model
from foldwise.model.ranges import Ranges
from foldwise.report.results import Results
from foldwise.study.diagnosis import Diagnoser
from foldwise.study.evaluate.assemble import assemble
from foldwise.study.evaluate.describe import Description
from foldwise.study.evaluate.directions import direction_cost
from foldwise.study.evaluate.forecasts import charted
from foldwise.study.evaluate.held_out import held_out_table
from foldwise.study.evaluate.horizon import delivered_ranges
from foldwise.study.evaluate.out_of_fold import OutOfFold, out_of_fold, ranges_from, sample_splits
from foldwise.study.evaluate.refits import Refits
from foldwise.study.evaluate.review import begin_units, review
from foldwise.study.evaluate.testing import begin_nested_test, sealed_test
from foldwise.study.explain.explanation import explained
from foldwise.study.plan import Plan
from foldwise.study.search.procedure import search
from foldwise.study.setup import Setup, set_up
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


def run(data: Any, plan: Plan, progress: Progress, helper: Helper | None = None) -> Study:
    # One BLAS thread, with the folds on threads instead, gives the same bits whatever `jobs` is.
    with (
        running(plan.scheduler, plan.threads, plan.memory_bytes, progress, helper) as runner,
        one_blas_thread(),
    ):
        return _study(data, plan, runner)


def _study(data: Any, plan: Plan, runner: Runner) -> Study:
    report = runner.progress.step
    report(Message("step-reading", "Reading the table"))
    setup = set_up(data, plan, runner)
    subgroups, streams = setup.subgroups(), setup.train.whole is None
    if streams:  # Memory is short.
        runner.stop_helper()
    begun_nested_test = cache(partial(begin_nested_test, setup.procedure, setup.train))
    if setup.test is None and runner.helper:  # Threads would only slow the search.
        begun_nested_test()

    found = search(setup.procedure, setup.train.expecting_sample(SAMPLE_ROWS, plan.seed), report)
    description, in_sample = Description(found), found.data.sample_mask(SAMPLE_ROWS, plan.seed)
    sample, frame = found.data.sample(in_sample)
    splits = sample_splits(found, sample, in_sample)
    units = begin_units(setup, found, sample, frame, len(splits))
    diagnoser = Diagnoser(found, sample, splits, description.by_degree())
    if not streams:
        diagnoser.begin()

    fitted = found.fitted()
    predictor, single = found.delivered(fitted, plan.ensemble), found.delivered(fitted)
    held = out_of_fold(found, sample, splits, in_sample)
    ranges = ranges_from(found, held.scored, sample)
    refits = Refits(found, held, frame)
    diagnosis = cache(partial(diagnoser.diagnosis, refits, single, setup.rungs))

    directions = None
    if setup.directions:
        report(Message("step-directions", "Searching again without the directions"))
        free = replace(setup.procedure, learners=setup.free_learners())
        directions = direction_cost(found, held, setup.directions, free, setup.roles.forced)

    if setup.test is None:
        report(Message("step-nested", "Nested cross-validation"))
        tested = begun_nested_test()(description.nested.overlap)
    else:
        report(Message("step-testing", "Scoring the test rows"))
        tested = sealed_test(setup.procedure, predictor, ranges, setup.test, setup.drawn_share)
    card = tested.card(plan, found.metric, subgroups, setup.train)

    everything = setup.every_row(found.data.outcome) if plan.refits_all and setup.test is not None else None
    if everything is not None and _breaks_the_floor(everything):
        notice = Message(
            "not-refitted",
            "The saved model was not refitted on the test rows, since only they hold a negative {name!r}. "
            "To learn from them too, use --loss squared.",
            name=everything.outcome.name,
        )
        everything, setup = None, replace(setup, notices=(*setup.notices, notice))
    if everything is not None:
        report(Message("step-refitting", "Refitting on every row"))
        everything = everything.expecting_sample(SAMPLE_ROWS, plan.seed)
        fitted = found.fitted(everything)
        sample, frame = everything.sample(everything.sample_mask(SAMPLE_ROWS, plan.seed))
        predictor = found.delivered(fitted, plan.ensemble)

    ranges = ranges and delivered_ranges(ranges, found, held.scored, held.sample, fitted.path, predictor)

    reference = _reference(setup, predictor.without_idle_text(), sample, frame)

    report(Message("step-explaining", "Measuring what drives the model"))
    results = replace(
        assemble(setup, description, predictor, card, tested, held.rows),
        refit_all=everything is not None,
        forecast=charted(sample, tested, predictor, ranges),
        directions=directions,
    )
    delivered, forced = found.delivered(fitted), setup.roles.forced
    results = explained(results, held, fitted, delivered, sample.in_memory, forced, diagnosis)
    report(Message("step-diagnosing", "Finding where the error comes from"))
    results = replace(results, diagnosis=diagnosis(), units=units(refits))
    results = review(setup, refits, results, in_sample, single.members[0])
    errors = _past_errors(
        setup, _watched(setup, found.metric), predictor, sample.in_memory, held, tested.predictions
    )
    model = _model(setup, results, predictor, ranges, errors, fitted.path, sample, reference)
    # A streamed table's rows may not fit in memory, so they are gathered only on request.
    keeps_rows = plan.held_out or setup.train.whole is not None
    held_out = held_out_table(setup, found, tested) if keeps_rows else None
    return Study(results, model, setup.input_paths, held_out)


def _breaks_the_floor(data: Dataset) -> bool:
    name = data.outcome.name
    return data.outcome.limits[0] == 0 and any((frame[name] < 0).any() for frame in data.rows.frames([name]))


def _watched(setup: Setup, metric: Metric) -> Metric:
    """The one that `drift` follows. An event's deviance would rise and fall with the new rows' follow-up."""
    return CONCORDANCE if setup.outcome.grid else metric


def _past_errors(
    setup: Setup, metric: Metric, delivered: Predictor, training: Chunk, held: OutOfFold, tested: Predictions
) -> PastErrors:
    """What `drift` is to take as ordinary: the errors on the training rows, and on stretches of time."""

    def predicted(predictor: Predictor, rows: Chunk) -> Predictions:
        scores, outcome = predictor.scores(rows.values), predictor.outcome
        return Predictions(
            outcome.truth(rows.y),
            scores if outcome.classes else outcome.means(rows.response.with_offset(scores)),
            tested.classes,
            decide(scores, outcome.cut) if outcome.classes else None,
            rows.weight,
            loss=tested.loss,
            betas=tested.betas,
            grid=tested.grid,
        )

    stretches = []
    if setup.roles.time is not None:
        stretches = [predicted(fold.predictor, fold.rows) for fold in held.folds]
        stretches += [] if setup.test is None else [tested]
    return past_errors(predicted(delivered, training), stretches, metric)


def _reference(setup: Setup, predictor: Predictor, sample: Dataset, frame: pl.DataFrame) -> Reference:
    """sample, frame: some of the rows that the predictor was fitted to, and their typed columns."""
    kinds, time = {each.name: each.kind for each in predictor.needed}, setup.roles.time
    inputs = predictor.inputs
    return reference_for(
        inputs.without_codes(frame), kinds, sample.layout, inputs, time.name if time else None
    )


def _model(
    setup: Setup,
    results: Results,
    predictor: Predictor,
    ranges: Ranges | None,
    errors: PastErrors,
    path: ModelPath,
    sample: Dataset,
    reference: Reference,
) -> Model:
    """sample: some of the rows that the path was fitted to."""
    predictor = predictor.without_idle_text()
    metric, roles, profile = _watched(setup, results.metric).name, setup.roles, path.data.profile(path.splits)
    ends = zip(predictor.inputs.numbers, profile.low[-1].tolist(), profile.high[-1].tolist(), strict=True)
    return Model(
        path.name,
        predictor,
        ExpectedScore(metric, results.test.metrics[metric], roles.weight, roles.group, errors),
        reference,
        float(predictor.scores(sample.in_memory.values).std(axis=0).max()),
        {
            each.column: (low, high)
            for each, low, high in ends
            if not (each.is_trend or each.period) and low <= high
        },
        results.deviance_of,
        ranges,
        forward_in_time=roles.time is not None,
    )
