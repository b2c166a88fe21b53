"""The choice refitted to shares of each split's training rows."""

from dataclasses import replace

import numpy as np

from foldwise.assess.learning import EIGHTHS, learning_curve, shrinking_splits
from foldwise.assess.results import LearningCurve
from foldwise.engines.held_out import fold_scorers, mean_losses
from foldwise.metrics.intervals import cv_interval
from foldwise.workflow.diagnosis.case import Case, NotApplicable
from foldwise.workflow.search.bench import Bench
from foldwise.workflow.search.families import LinearFamily

# Shrunken training sets are tuned anew among the chosen penalty times these.
NEARBY_PENALTIES = np.array([16.0, 4.0, 2.0, 1.0, 0.4])
FEWEST_UNITS_TO_SHRINK = 16


def learning(case: Case) -> LearningCurve:
    layout, splits, family = case.sample.layout, case.bench.splits, case.refitted.entry.family
    if case.choice.entry.is_baseline:
        raise NotApplicable("The choice is a constant.")
    shrunk = shrinking_splits(splits, layout.groups, case.seed)
    assert shrunk.train is not None
    if layout.n_units < FEWEST_UNITS_TO_SHRINK or not shrunk.train.any(axis=1).all():
        raise NotApplicable("There are too few rows or groups to train on an eighth of them.")
    if (
        isinstance(family, LinearFamily)
        and family.setting
        and family.path
        and family.path.strengths is not None
    ):
        family = family.at(family.path.strengths * NEARBY_PENALTIES ** (-1 if family.setting == "C" else 1))
    entry = Bench(case.sample, shrunk).run(family, case.choice.entry.design, case.scoring)
    weights, shape = entry.trials.split_weight[: len(splits)], (-1, len(EIGHTHS), len(splits))
    losses = entry.trials.losses.reshape(shape)
    if not np.isfinite(losses).all() or not (losses[:, -1] @ weights).all():
        raise NotApplicable("The model cannot be fitted to an eighth of the rows, or has no error left.")
    tuned, sizes = (losses @ weights).argmin(axis=0), np.arange(len(EIGHTHS))
    training = np.full(len(EIGHTHS), np.nan)
    if entry.trials.fits is not None and not entry.gives_margins:
        problem = entry.bench.prepared(entry.design)[1]
        scorers = [
            replace(each, blocks=shrunk.train_blocks(split) > 0)
            for split, each in enumerate(fold_scorers(problem, entry.trials.fits))
        ]
        training = (
            mean_losses(problem, scorers, case.scoring.row_losses).reshape(shape)[tuned, sizes].mean(axis=1)
        )
    rows = (shrunk.train @ np.bincount(shrunk.block)).reshape(shape[1:]).mean(axis=1)
    held_out = losses[tuned, sizes]
    now = cv_interval(held_out[-1], weights, case.metric, layout.n_rows, strata=layout.dealt_by_class())
    return learning_curve(case.loss, rows, held_out, training, weights, now, case.found.bench.data.n_rows)
