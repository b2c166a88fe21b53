"""Settle how to validate, given what was asked and what the rows allow."""

import numpy as np

from foldwise.core.errors import FoldwiseError, plural
from foldwise.core.folds import Layout
from foldwise.core.messages import listing
from foldwise.core.options import flag
from foldwise.core.splits import Splits
from foldwise.metrics.definitions import METRICS, Metric, metric_named
from foldwise.model.target import Target
from foldwise.workflow.plan import Plan

DEFAULT_TEST_SHARE = 0.2
# A sealed set with fewer rows, groups, or rows of the rarest class than these says too little.
FEWEST_TEST_ROWS, FEWEST_LATEST_ROWS, FEWEST_TEST_GROUPS, FEWEST_TEST_CLASS_ROWS = 100, 20, 10, 10
FEWEST_ASKED_ROWS = 20
MOST_ROWS_NESTED_UNASKED = 20_000
MOST_ROWS_LEFT_OUT = 20_000
FEWEST_UNITS = 4


def check_plan(plan: Plan, target: Target) -> Metric:
    """Refuse options that do not suit the target or one another, and return the metric."""
    for_classes, about = target.task != "regression", f"{target.name!r} is a {target.task} target"
    metric = metric_named(plan.metric or ("log-loss" if for_classes else "rmse"))
    if metric.for_classes != for_classes:
        suited = ", ".join(name for name, each in METRICS.items() if each.for_classes == for_classes)
        raise FoldwiseError(
            f"The metric {metric.name!r} does not fit the task: {about}. "
            f"Choose from {suited}{', f1, f2' if for_classes else ''}, or set --task."
        )
    for option in ("positive", "min_precision", "min_recall"):
        if getattr(plan, option) is not None and target.task != "binary":
            raise FoldwiseError(f"{flag(option)} needs two classes, and {about}. Leave it out.")
    if plan.test is not None and plan.test_size is not None:
        raise FoldwiseError(
            "--test and --test-size both say where the test rows come from. Give one of them."
        )
    if isinstance(plan.folds, str) and (
        clash := "--time" if plan.time else "--ensemble" if plan.ensemble else None
    ):
        raise FoldwiseError(f"--folds {plan.folds} cannot go with {clash}. Give a number of folds.")
    return metric


def share_to_seal(plan: Plan, layout: Layout, source: str, notices: list[str]) -> float:
    """0 where the test score comes from nested cross-validation or from a file."""
    unit = "row" if layout.groups is None else "group"
    if layout.n_units < FEWEST_UNITS - (plan.test is not None):
        raise FoldwiseError(
            f"{source} has {plural(layout.n_units, f'usable {unit}')}, too few for any folds. "
            f"Give at least {FEWEST_UNITS}."
        )
    if plan.test_size and layout.n_rows * plan.test_size < FEWEST_ASKED_ROWS:
        notices.append(
            f"--test-size {plan.test_size:g} seals under {FEWEST_ASKED_ROWS} rows, too few for a firm score. "
            "With --test-size 0, nested cross-validation scores them all."
        )
    if plan.test is not None or plan.test_size is not None:
        return plan.test_size or 0.0
    sealed = [(layout.n_rows, FEWEST_TEST_ROWS if layout.times is None else FEWEST_LATEST_ROWS, "rows")]
    if layout.groups is not None and layout.times is None:
        sealed.append((layout.n_units, FEWEST_TEST_GROUPS, "groups"))
    if layout.classes is not None and layout.times is None:
        sealed.append(
            (
                int(np.sort(np.bincount(layout.classes))[-2]),
                FEWEST_TEST_CLASS_ROWS,
                "rows of the smaller class",
            )
        )
    for count, fewest, what in sealed:
        if count * DEFAULT_TEST_SHARE < fewest and layout.n_rows <= MOST_ROWS_NESTED_UNASKED:
            notices.append(
                f"A sealed test set would hold only {round(count * DEFAULT_TEST_SHARE)} {what}, "
                "so the score comes from nested cross-validation."
            )
            return 0.0
    return DEFAULT_TEST_SHARE


def folds_for(plan: Plan, layout: Layout, target: Target, metric: Metric, notices: list[str]) -> int | None:
    """The number of folds, or None to leave out each row or group."""
    k = plan.folds if isinstance(plan.folds, int) else None
    if k is None and metric.row_losses is None:
        k = min(10, layout.n_units)
        notices.append(
            f"{metric.label} is undefined on one row and biased when pooled, so stratified folds replace "
            f"{plan.folds}."
        )
    if k is None and layout.n_units > MOST_ROWS_LEFT_OUT:
        raise FoldwiseError(
            f"--folds {plan.folds} is limited to {MOST_ROWS_LEFT_OUT:,} rows. Use --folds 10."
        )
    if k is not None and k > layout.n_units:
        unit = "row" if layout.groups is None else "group"
        if unit == "row" or "folds" in plan.model_fields_set:
            raise FoldwiseError(
                f"There are fewer {unit}s than folds: "
                f"{plural(layout.n_units, f'training {unit}')} for {k} folds. "
                f"Use --folds {layout.n_units} or fewer, or give more {unit}s."
            )
        k = layout.n_units
        notices.append(f"There are only {k} groups to train on, so each is a fold.")
    if layout.classes is None:
        return k
    counts = np.bincount(layout.classes, minlength=len(target.classes))
    if np.count_nonzero(counts) < 2:
        raise FoldwiseError(
            f"The training rows hold one class of {target.name!r}. Give more rows, or a smaller --test-size."
        )
    if (lone := counts <= 1).any():
        names = listing(np.array(target.class_names)[lone])
        notices.append(
            f"Class {names} has one training row at most, so it cannot be learned in the fold that holds it."
        )
    if k is not None and metric.row_losses is None and target.task == "binary" and counts.min() < k:
        k = max(int(counts.min()), 2)
        notices.append(
            f"Using {k} folds, so that each holds a row of the smaller class, as {metric.label} needs."
        )
    return k


def describe_splits(plan: Plan, layout: Layout, splits: Splits) -> str:
    if splits.leave_one_out:
        return (
            "approximate leave-one-out"
            if plan.folds == "alo" and layout.classes is not None
            else "leave-one-out"
        )
    ways = [
        *(["forward in time"] if plan.time else ["stratified"] if layout.classes is not None else []),
        *([f"each {plan.group} kept whole"] if plan.group else []),
    ]
    return ", ".join([f"{len(splits)} folds", *ways])
