"""The choice refitted to shares of each split's training rows."""

from collections.abc import Callable

import numpy as np

from foldwise.assess.learning import EIGHTHS, learning_curve, shrinking_splits
from foldwise.assess.results import Gap, LearningCurve
from foldwise.core.messages import Message
from foldwise.metrics.intervals import cv_interval
from foldwise.workflow.diagnosis.case import Case, NotApplicable
from foldwise.workflow.search.bench import Bench

# Shrunken training sets are tuned anew among the chosen penalty times these.
NEARBY_PENALTIES = np.array([16.0, 4.0, 2.0, 1.0, 0.4])
FEWEST_UNITS_TO_SHRINK = 16
# Where refits are slow, a few of the splits give the curve its shape.
MOST_SLOW_SPLITS, MOST_SPLITS_TIMES_CLASSES, FEWEST_SPLITS = 4, 50, 3


def learning(case: Case, measure_gap: Callable[[], tuple[Gap, float]]) -> LearningCurve:
    layout, splits = case.sample.layout, case.bench.splits
    if case.choice.family.is_constant:
        raise NotApplicable(Message("skip-constant", "The choice is a constant."))
    most = MOST_SLOW_SPLITS if case.choice.family.refits_slowly else len(splits)
    if case.bench.loss.outputs > 1:
        most = min(most, max(MOST_SPLITS_TIMES_CLASSES // case.bench.loss.outputs, FEWEST_SPLITS))
    if len(splits) > most:
        splits = splits.only(np.linspace(0, len(splits) - 1, most).round().astype(int).tolist())
    shrunk = shrinking_splits(splits, layout.groups, case.seed)
    assert shrunk.train is not None
    if layout.n_units < FEWEST_UNITS_TO_SHRINK or not shrunk.train.any(axis=1).all():
        raise NotApplicable(
            Message(
                "skip-too-few-to-shrink", "There are too few rows or groups to train on an eighth of them."
            )
        )
    entry = case.choice.only.nearby(NEARBY_PENALTIES).run(Bench(case.sample, shrunk), case.scoring)
    weights, shape = entry.trials.split_weight[: len(splits)], (-1, len(EIGHTHS), len(splits))
    losses = entry.trials.losses.reshape(shape)
    if not np.isfinite(losses).all() or not (losses[:, -1] @ weights).all():
        raise NotApplicable(
            Message(
                "skip-cannot-shrink",
                "The model cannot be fitted to an eighth of the rows, or has no error left.",
            )
        )
    tuned = (losses @ weights).argmin(axis=0), np.arange(len(EIGHTHS))
    held_out, training = losses[tuned], entry.training_losses().reshape(shape)[tuned].mean(axis=1)
    if len(splits) < len(case.bench.splits):
        # These folds give the curves' shapes, and all the folds their heights. A huge error that only trains
        # in these folds would otherwise close the gap.
        overall = np.average(case.row_losses(case.scored), weights=case.scored.weights)
        held_out *= overall / np.average(held_out[-1], weights=weights)
        if training[-1] > 0:
            measured, _ = measure_gap()
            training *= overall * measured.e_in / measured.e_out / training[-1]
    rows = (shrunk.train @ np.bincount(shrunk.block)).reshape(shape[1:]).mean(axis=1)
    now = cv_interval(held_out[-1], weights, case.metric, layout.n_rows, strata=layout.dealt_by_class())
    n_rows, in_time = case.found.bench.data.n_rows, layout.times is not None
    return learning_curve(case.loss, rows, held_out, training, weights, now, n_rows, in_time)
