"""From a table and a plan to training rows, sealed test rows and a procedure. Nothing is fitted here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from foldwise.core.columns import Column
from foldwise.core.errors import FoldwiseError, plural
from foldwise.core.folds import Layout, hold_out
from foldwise.core.messages import listing
from foldwise.engines.scoring import Scoring
from foldwise.features.variables import UNKNOWN, Inputs
from foldwise.model.prediction import require_columns
from foldwise.model.target import Target
from foldwise.tables import Table, open_table
from foldwise.workflow.plan import Plan
from foldwise.workflow.prepare.dataset import Dataset, Reader
from foldwise.workflow.prepare.roles import Roles, assign_roles, describe_target, layout_of, usable_rows
from foldwise.workflow.prepare.screening import Screened, gather_levels, screen
from foldwise.workflow.prepare.selection import Selection
from foldwise.workflow.prepare.validation import FEWEST_UNITS, check_plan, folds_for, share_to_seal
from foldwise.workflow.running.runner import Runner
from foldwise.workflow.search.designs import count_terms, degrees_for
from foldwise.workflow.search.families import LinearFamily, families_for
from foldwise.workflow.search.procedure import Procedure


@dataclass(frozen=True)
class Setup:
    """`test` is None under nested cross-validation."""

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

    @property
    def target(self) -> Target:
        return self.train.reader.target

    @property
    def drawn_share(self) -> float:
        """The share of the table that was sealed at random, or 1 where no such draw was made."""
        if self.test is None or self.test_method != "holdout" or self.roles.time is not None:
            return 1.0
        return self.test.n_rows / self.n_used

    def every_row(self) -> tuple[Dataset, tuple[Column, ...]]:
        """The training and test rows together, and the columns with the levels of both."""
        assert self.test is not None
        rows = self.train.rows + self.test.rows
        columns, inputs, _ = gather_levels(rows, self.screened.columns, most=rows.n_rows)
        layout = layout_of(
            rows,
            self.target,
            self.roles.group,
            self.roles.time,
        )
        data = Dataset(rows, replace(self.train.reader, inputs=inputs), layout, self.train.runner)
        return data if self.train.whole is None else data.loaded(), columns


def set_up(source: Any, plan: Plan, runner: Runner) -> Setup:
    notices: list[str] = []
    table = open_table(
        source, plan.reading, memory_limit=runner.memory_bytes, fewest_parts=runner.fewest_parts
    )
    roles = assign_roles(table, plan)
    rows = usable_rows(table, roles, plan.log_target, notices)
    target = describe_target(rows, roles.target, plan, table.name)
    metric = check_plan(plan, target)
    layout, n_used = layout_of(rows, target, roles.group, roles.time), rows.n_rows
    test_rows, test_layout, paths = None, None, table.paths
    if share := share_to_seal(plan, layout, table.name, notices):
        trains, tests = hold_out(layout, share, plan.seed)
        test_rows, test_layout = rows.take(tests), layout.take(tests)
        rows, layout = rows.take(trains), layout.take(trains)
        if rows.n_rows < FEWEST_UNITS - 1:
            raise FoldwiseError(
                f"--test-size {share:g} leaves {plural(rows.n_rows, 'row')} of {table.name} to train on. "
                "Give a smaller share, or more rows."
            )
        if unused := n_used - rows.n_rows - test_rows.n_rows:
            notices.append(f"Left {plural(unused, 'row')} unused, to keep both groups and times apart.")
    screened = screen(rows, roles.features, named=bool(plan.features))
    used = {column.name for column in (*screened.columns, *roles.special.values())}
    notices[:0] = [
        notice.message for notice in table.notices if notice.column in used or notice.column is None
    ]
    if plan.test is not None:
        test_table, test_rows, test_layout = _test_file(plan, roles, target, screened, rows, runner, notices)
        paths += test_table.paths
    procedure = Procedure(
        plan,
        families_for(plan, target.task, rows.n_rows),
        degrees_for(screened.inputs, rows.n_rows, len(target.classes), plan.degree, notices),
        Scoring(metric, plan.log_target, tune_threshold=True, calibrate=True),
        folds_for(plan, layout, target, metric, notices),
    )
    reader = Reader(screened.inputs, target, roles.weight.name if roles.weight else None)
    train = Dataset(rows, reader, layout, runner)
    if _streams(rows, procedure, screened.inputs, runner):
        notices.append(
            f"{table.name} was streamed in passes, on the cluster's workers."
            if runner.client
            else f"{table.name} is past the memory limit of {runner.memory_bytes / 1e6:,g} MB, "
            "so it was streamed in passes."
        )
    else:
        train = train.loaded()
        if runner.client:
            notices.append(
                "Only CSV and Parquet files with more rows than terms stream on workers, "
                f"and {table.name} is not one. Linear models were fitted here, not on the cluster."
            )
    test = None
    if test_rows is not None and test_layout is not None:
        test = Dataset(test_rows, reader, test_layout, runner)
        test = test if test_rows.streamed else test.loaded()
    method: Any = "nested-cv" if test is None else "holdout" if plan.test is None else "test-file"
    return Setup(table, roles, screened, procedure, train, test, method, n_used, paths, tuple(notices))


def _streams(rows: Selection, procedure: Procedure, inputs: Inputs, runner: Runner) -> bool:
    """A wide table's moments would be larger than the table itself, so it is read whole."""
    if not rows.streamed or count_terms(inputs, max(procedure.degrees)) > rows.n_rows:
        return False
    if procedure.folds is None:
        raise runner.cannot_stream(f"--folds {procedure.plan.folds}", "give a number of folds")
    if any(family.name == "svm" and isinstance(family, LinearFamily) for family in procedure.families):
        raise runner.cannot_stream("The model 'svm'", "use logistic-l1 or logistic-l2")
    return True


def _test_file(
    plan: Plan,
    roles: Roles,
    target: Target,
    screened: Screened,
    train: Selection,
    runner: Runner,
    notices: list[str],
) -> tuple[Table, Selection, Layout]:
    special: Sequence[Column] = [
        target.typed_column,
        *(c for role, c in roles.special.items() if role != "target"),
    ]
    like = list({column.name: column for column in (*special, *screened.columns)}.values())
    table = open_table(
        plan.test, plan.reading, memory_limit=runner.memory_bytes, like=like, fewest_parts=runner.fewest_parts
    )
    require_columns(table, [column.name for column in like])
    rows = usable_rows(table, roles, plan.log_target, notices)
    layout = layout_of(rows, target, roles.group, None)
    if layout.classes is not None and (layout.classes == UNKNOWN).any():
        strangers = rows.take(layout.classes == UNKNOWN).frame([target.name])[target.name].unique().sort()
        raise FoldwiseError(
            f"{target.name!r} of {table.name} holds {listing(strangers)}, which the training rows do not. "
            "Mend the labels, or move some of those rows to the training file."
        )
    for role, column in (("group", roles.group), ("time", roles.time)):
        if column is not None:
            before, after = (each.frame([column.name])[column.name] for each in (train, rows))
            clashes = after.is_in(before.implode()) if role == "group" else after <= before.max()
            if count := int(np.sum(clashes.to_numpy())):
                how = (
                    "belong to groups that are also trained on"
                    if role == "group"
                    else "are not later than the training rows"
                )
                notices.append(
                    f"{plural(count, 'row')} of {table.name} {how}, so the test score may flatter."
                )
    notices += [f"{table.name}: {notice.message}" for notice in table.notices]
    return table, rows, layout
