"""From a table and a plan to training rows, sealed test rows and a procedure. Nothing is fitted here."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from foldwise.core.errors import user_error
from foldwise.core.folds import Layout
from foldwise.core.messages import Message
from foldwise.core.runner import Runner
from foldwise.data import Table, open_table
from foldwise.learners.additive.mean import MeanLearner
from foldwise.learners.dataset import Dataset, Reader
from foldwise.learners.directions import FREE, Directions
from foldwise.learners.learner import Learner
from foldwise.learners.naive import NaiveLearner
from foldwise.metrics.subgroups import Levels, levels_of
from foldwise.model.outcomes import Outcome
from foldwise.objectives.links import LOG
from foldwise.objectives.losses import NumberLoss
from foldwise.study.plan import Plan
from foldwise.study.prepare.conflicts import check_plan, metric_for
from foldwise.study.prepare.event import with_grid
from foldwise.study.prepare.roles import Roles, assign_roles, with_year
from foldwise.study.prepare.screening import Screened, gather_levels, screen
from foldwise.study.prepare.sealing import Subset, read_test_file, seal
from foldwise.study.prepare.target import as_planned, describe_target, layout_of
from foldwise.study.prepare.text import with_copies_grouped, with_text
from foldwise.study.prepare.usable import refuse_invalid_targets, usable_rows
from foldwise.study.prepare.validation import folds_for
from foldwise.study.search.catalogue import Request, count_terms, default_learners, learners_for
from foldwise.study.search.procedure import Procedure


@dataclass(frozen=True)
class Setup:
    """`test` is None under nested cross-validation. rungs: makes the learners of the default search.

    free_learners: makes those of the procedure, without its directions.
    """

    table: Table
    roles: Roles
    screened: Screened
    procedure: Procedure
    train: Dataset
    test: Dataset | None
    test_method: Literal["holdout", "test-file", "nested-cv"]
    n_used: int
    input_paths: tuple[Path, ...]
    notices: tuple[str, ...]
    rungs: Callable[[], list[Learner]]
    directions: Directions
    free_learners: Callable[[], list[Learner]]

    @property
    def outcome(self) -> Outcome:
        return self.train.outcome

    @property
    def drawn_share(self) -> float:
        """The share of the table that was sealed at random, or 1 where no such draw was made."""
        if self.test is None or self.test_method != "holdout" or self.roles.time is not None:
            return 1.0
        return self.test.n_rows / self.n_used

    def subgroups(self) -> dict[str, Levels]:
        """The levels of each `--by` column, on the rows that will be tested."""
        rows = (self.test or self.train).rows
        return {
            each.name: levels_of(each.name, rows.frame([each.name]).to_series()) for each in self.roles.by
        }

    def every_row(self, outcome: Outcome) -> Dataset:
        """The training and test rows together, with the levels of both."""
        assert self.test is not None
        rows = self.train.rows + self.test.rows
        columns, inputs = gather_levels(rows, self.screened.columns)
        inputs = inputs.timed_by(self.roles.time, self.roles.year)
        layout = layout_of(rows, self.outcome, self.roles.group, self.roles.time)
        data = Dataset(
            rows, Reader(outcome, columns, inputs, self.train.reader.weight), layout, self.train.runner
        )
        return data if self.train.whole is None else data.loaded()


def set_up(source: Any, plan: Plan, runner: Runner) -> Setup:
    notices: list[str] = []
    table = open_table(
        source, plan.reading, memory_limit=runner.memory_bytes, fewest_parts=runner.fewest_parts
    )
    roles = assign_roles(table, plan)
    usable = usable_rows(table, roles, plan.log_target, notices)
    outcome = describe_target(usable, roles, plan, table.name, notices)
    check_plan(plan, outcome)
    roles = with_text(roles, table, usable, plan)
    layout = layout_of(usable, outcome, roles.group, roles.time)
    everything = Subset(table, usable, with_copies_grouped(layout, usable, roles, notices))
    train, test = seal(everything, plan, notices)
    outcome = as_planned(outcome, plan, roles.exposure, train.rows, notices)
    outcome = with_grid(outcome, plan, train.rows, notices)
    loss, metric = outcome.loss, metric_for(plan, outcome)

    kept = roles.forced | ({roles.time.name} if roles.time else set())
    screened = screen(train.rows, roles.features, bool(plan.features), kept, table.readings)
    roles = with_year(roles, train.rows, screened.inputs)
    screened = replace(screened, inputs=screened.inputs.timed_by(roles.time, roles.year))
    if any(each.is_time or each.part for each in screened.inputs.numbers):
        outcome = outcome.uncapped()  # A trend may grow.
    used = {column.name for column in (*screened.columns, *roles.special.values())}
    remarked = {None, *used} - {each.column for each in screened.inputs.texts}  # A text has no labels.
    notices[:0] = [notice.message for notice in table.notices if notice.column in remarked]
    notices += _role_notices(roles, screened)
    if plan.test is not None:
        test = read_test_file(plan, roles, outcome, screened.columns, train.rows, runner, notices)
    if isinstance(loss, NumberLoss) and loss.link == LOG:
        for subset in (everything, test) if plan.test is not None and test else (everything,):
            refuse_invalid_targets(subset.rows, outcome.name, loss, subset.table.name)

    directions = _directions(table, plan, screened, outcome)
    request = Request(
        plan, outcome, screened.inputs, train.rows.n_rows, roles.forced & used, notices, directions
    )
    learners = learners_for(request)
    if outcome.task == "regression" and not (plan.models or plan.force):
        learners += _forecasters(request, train.layout, learners)
    procedure = Procedure(plan, learners, metric, folds_for(plan, train.layout, outcome, metric, notices))
    reader = Reader(outcome, screened.columns, screened.inputs, roles.weight.name if roles.weight else None)
    streams = train.rows.streamed and _streams(procedure, request, runner)
    notices += _streaming_notices(table.name, streams, runner)
    return Setup(
        table,
        roles,
        screened,
        procedure,
        _dataset(train, reader, runner, streams),
        _dataset(test, reader, runner, test.rows.streamed) if test else None,
        "nested-cv" if test is None else "holdout" if plan.test is None else "test-file",
        usable.n_rows,
        (*table.paths, *(test.table.paths if test else ())),
        tuple(notices),
        partial(default_learners, request),
        directions,
        partial(learners_for, replace(request, directions=FREE, notices=[])),
    )


def _forecasters(request: Request, layout: Layout, others: Sequence[Learner]) -> list[Learner]:
    """What the default search also tries where the time is an input."""
    plan, inputs = request.plan, request.inputs
    if inputs.time is None:
        return []
    has_additive = any("additive" in each.names for each in others)
    may_average = has_additive and not (plan.readable or plan.bands or request.directions or inputs.texts)
    means = MeanLearner.of(request.outcome, plan.seed) if may_average else []
    return [*means, *NaiveLearner.of(inputs, layout, plan.seed)]


def _directions(table: Table, plan: Plan, screened: Screened, outcome: Outcome) -> Directions:
    """A column that was set aside moves no prediction, and so obeys."""
    named = Directions(frozenset(table.find_all(plan.increasing)), frozenset(table.find_all(plan.decreasing)))
    if outcome.exposure and outcome.exposure.name in named.decreasing:
        raise user_error(
            "exposure-decreasing",
            "The exposure {name!r} multiplies the prediction, so it cannot be decreasing. "
            "Leave its direction out.",
            name=outcome.exposure.name,
        )
    directions = named.without(*screened.set_aside)
    directions.check(screened.inputs, outcome.loss.outputs)
    return directions


def _dataset(subset: Subset, reader: Reader, runner: Runner, streams: bool) -> Dataset:
    data = Dataset(subset.rows, reader, subset.layout, runner)
    return data if streams else data.loaded()


def _streams(procedure: Procedure, request: Request, runner: Runner) -> bool:
    """A wide table's moments would be larger than the table itself, so it is read whole."""
    if count_terms(request.inputs, request.plan.degree or 1) > request.n_rows:
        return False
    if procedure.folds is None:
        raise runner.cannot_stream(
            Message("the-folds-option", "--folds {folds}", folds=procedure.plan.folds),
            Message("give-folds-instead", "give a number of folds"),
        )
    for learner in procedure.learners:
        if not learner.streams:
            raise runner.cannot_stream_model(learner.names[0])
    return True


def _streaming_notices(source: str, streams: bool, runner: Runner) -> Iterator[Message]:
    if streams and runner.client:
        yield Message(
            "streamed-on-cluster", "{source} was streamed in passes, on the cluster's workers.", source=source
        )
    elif streams:
        yield Message(
            "streamed",
            "{source} is past the memory limit of {megabytes:,g} MB, so it was streamed in passes.",
            source=source,
            megabytes=runner.memory_bytes / 1e6,
        )
    elif runner.client:
        yield Message(
            "not-on-cluster",
            "Only CSV and Parquet files with more rows than terms stream on workers, "
            "and {source} is not one. Linear models were fitted here, not on the cluster.",
            source=source,
        )


def _role_notices(roles: Roles, screened: Screened) -> Iterator[Message]:
    if roles.time is not None and roles.time.kind == "date" and roles.time not in roles.features:
        yield Message(
            "time-is-no-input",
            "{name!r} orders the rows and is not an input, so the model knows no weekday, month or trend. "
            "To use them, list it in --features with the other inputs.",
            name=roles.time.name,
        )
    for name in sorted(roles.forced & screened.set_aside.keys()):
        yield Message(
            "forced-but-unusable",
            "{name!r} cannot be forced into the model, and was set aside: {reason}.",
            name=name,
            reason=screened.set_aside[name],
        )
