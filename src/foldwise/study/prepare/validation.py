"""Settle how to validate, given what was asked and what the rows allow."""

import math

import numpy as np

from foldwise.core.errors import FoldwiseError, user_error
from foldwise.core.folds import FIRST_TRAINING_SHARE, SHORTEST_MONTH, Layout
from foldwise.core.messages import Message
from foldwise.core.splits import Splits
from foldwise.metrics.definitions import Metric
from foldwise.model.outcomes import Outcome
from foldwise.study.plan import Plan

DEFAULT_TEST_SHARE = 0.2
# A sealed set with fewer rows, groups, or rows of the rarest class than these says too little.
FEWEST_TEST_ROWS, FEWEST_LATEST_ROWS, FEWEST_TEST_GROUPS, FEWEST_TEST_CLASS_ROWS = 100, 20, 10, 10
FEWEST_ASKED_ROWS = 20
MOST_ROWS_NESTED_UNASKED = 20_000
FEWEST_FORWARD_FOLDS = 4
MOST_ROWS_LEFT_OUT = 20_000
FEWEST_UNITS, MANY_UNITS = 4, 1_000


def share_to_seal(plan: Plan, layout: Layout, source: str, notices: list[str]) -> float:
    """0 where the test score comes from nested cross-validation or from a file."""
    if layout.n_units < FEWEST_UNITS - (plan.test is not None):
        raise user_error(
            "too-few-for-folds",
            "{source} has {units}, too few for any folds. Give at least {fewest}.",
            source=source,
            units=Message("usable-rows", "{count:usable row|usable rows}", count=layout.n_units)
            if layout.groups is None
            else Message("usable-groups", "{count:usable group|usable groups}", count=layout.n_units),
            fewest=FEWEST_UNITS,
        )
    if plan.test_size and layout.n_rows * plan.test_size < FEWEST_ASKED_ROWS:
        notices.append(
            Message(
                "test-size-small",
                "--test-size {share:g} seals under {fewest} rows, too few for a firm score. "
                "With --test-size 0, nested cross-validation scores them all.",
                share=plan.test_size,
                fewest=FEWEST_ASKED_ROWS,
            )
        )
    if plan.test is not None or plan.test_size is not None:
        return plan.test_size or 0.0
    share = min(DEFAULT_TEST_SHARE, layout.horizon_share)
    if layout.n_rows > MOST_ROWS_NESTED_UNASKED or not (too_few := _too_few_to_seal(layout, share)):
        return share
    notices.append(
        Message(
            "nested-for-small-table",
            "A sealed test set would hold only {few}, so the score comes from nested cross-validation.",
            few=too_few,
        )
    )
    return 0.0


def _too_few_to_seal(layout: Layout, share: float) -> Message | None:
    """What the default share would seal too few of, if anything."""
    rows = layout.n_rows * share
    if rows < (FEWEST_TEST_ROWS if layout.times is None else FEWEST_LATEST_ROWS):
        return Message("sealed-rows", "{count} rows", count=round(rows))
    if layout.times is not None:
        return None
    if layout.groups is not None and (groups := layout.n_units * share) < FEWEST_TEST_GROUPS:
        return Message("sealed-groups", "{count} groups", count=round(groups))
    if layout.classes is not None:
        rows = float(np.sort(np.bincount(layout.classes))[-2]) * share
        if rows < FEWEST_TEST_CLASS_ROWS:
            return Message("sealed-class-rows", "{count} rows of the smaller class", count=round(rows))
    return None


def folds_for(plan: Plan, layout: Layout, outcome: Outcome, metric: Metric, notices: list[str]) -> int | None:
    """The number of folds, or None to leave out each row or group."""
    k = None if isinstance(plan.folds, str) else plan.folds or _default_folds(layout)
    if k is None and metric.row_losses is None:
        k = min(10, layout.n_units)
        notices.append(
            Message(
                "folds-replace-leave-one-out",
                "{metric} is undefined on one row and biased when pooled, "
                "so stratified folds replace {asked}.",
                metric=metric.label,
                asked=plan.folds,
            )
        )
    if k is None and layout.n_units > MOST_ROWS_LEFT_OUT:
        raise user_error(
            "leave-one-out-limit",
            "--folds {asked} is limited to {most:,} rows. Use --folds 10.",
            asked=plan.folds,
            most=MOST_ROWS_LEFT_OUT,
        )
    if k is not None and k > layout.n_units:
        if layout.groups is None or plan.folds:
            raise FoldwiseError(_fewer_units_than_folds(layout, k))
        k = layout.n_units
        notices.append(
            Message("each-group-a-fold", "There are only {k} groups to train on, so each is a fold.", k=k)
        )
    return _folds_for_classes(k, layout, outcome, metric, notices) if outcome.classes else k


def _default_folds(layout: Layout) -> int:
    """With many rows, a fit to four fifths of them is as good a guide, at half the cost.

    A short series of months or quarters gets fewer folds, so that each can look a year ahead.
    """
    if layout.step is not None and layout.step >= SHORTEST_MONTH:
        return int(np.clip((1 - FIRST_TRAINING_SHARE) / layout.horizon_share, FEWEST_FORWARD_FOLDS, 10))
    return 5 if layout.n_units >= MANY_UNITS and layout.times is None else 10


def _fewer_units_than_folds(layout: Layout, k: int) -> Message:
    if layout.groups is None:
        return Message(
            "fewer-rows-than-folds",
            "There are fewer rows than folds: {count:training row|training rows} for {k} folds. "
            "Use --folds {count} or fewer, or give more rows.",
            count=layout.n_units,
            k=k,
        )
    return Message(
        "fewer-groups-than-folds",
        "There are fewer groups than folds: {count:training group|training groups} for {k} folds. "
        "Use --folds {count} or fewer, or give more groups.",
        count=layout.n_units,
        k=k,
    )


def _folds_for_classes(
    k: int | None, layout: Layout, outcome: Outcome, metric: Metric, notices: list[str]
) -> int | None:
    assert layout.classes is not None
    counts = np.bincount(layout.classes, minlength=len(outcome.classes))
    if np.count_nonzero(counts) < 2:
        raise user_error(
            "training-holds-one-class",
            "The training rows hold one class of {name!r}. Give more rows, or a smaller --test-size.",
            name=outcome.name,
        )
    if (lone := counts <= 1).any():
        notices.append(
            Message(
                "class-of-one-row",
                "Class {names:list} has one training row at most, so it cannot be learned in the fold that "
                "holds it.",
                names=np.array(outcome.class_names)[lone].tolist(),
            )
        )
    if k is not None and metric.row_losses is None and outcome.task == "binary" and counts.min() < k:
        k = max(int(counts.min()), 2)
        notices.append(
            Message(
                "fewer-folds-for-rare-class",
                "Using {k} folds, so that each holds a row of the smaller class, as {metric} needs.",
                k=k,
                metric=metric.label,
            )
        )
    return k


def describe_splits(plan: Plan, layout: Layout, splits: Splits) -> Message:
    if splits.leave_one_out and plan.folds == "alo" and layout.classes is not None:
        return Message("splits-approximate", "approximate leave-one-out")
    if splits.leave_one_out:
        return Message("splits-leave-one-out", "leave-one-out")
    folds = Message("splits-folds", "{k} folds", k=len(splits))
    if layout.step is not None and layout.times is not None:
        periods = len(np.unique(layout.times[splits.valid_rows(len(splits) - 1)]))
        folds = Message(
            "splits-ahead", "{folds}, each forecasting {span}", folds=folds, span=_span(periods, layout.step)
        )
    elif plan.time:
        folds = Message("splits-forward", "{folds}, forward in time", folds=folds)
    elif layout.classes is not None:
        folds = Message("splits-stratified", "{folds}, stratified", folds=folds)
    if plan.group:
        return Message("splits-grouped", "{folds}, each {group} kept whole", folds=folds, group=plan.group)
    return folds


def _span(periods: int, step: float) -> Message:
    if step >= SHORTEST_MONTH:
        return Message("span-months", "{count:month|months}", count=periods * round(step / 30.4))
    return Message("span-days", "{count:day|days}", count=math.ceil(periods * step))
