"""The choice, cross-validated again under one change, so that a finding can say what the change does."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats, Ints
from foldwise.core.errors import FoldwiseError
from foldwise.core.estimate import Estimate
from foldwise.core.folds import Layout, k_fold
from foldwise.learners.cross_validation import Trial, cross_validate
from foldwise.learners.dataset import Dataset
from foldwise.learners.learner import Learner, ModelPath
from foldwise.learners.razor import MOST_GIVEN_UP
from foldwise.metrics.definitions import Metric
from foldwise.metrics.intervals import cv_interval
from foldwise.study.evaluate.out_of_fold import OutOfFold
from foldwise.study.evaluate.paired import Losses
from foldwise.study.search.procedure import Search, refitted

WEAKER = np.array([1.0, 0.25, 0.05])


@dataclass(frozen=True)
class Refits:
    """All are made on the sample. frame: its typed columns."""

    found: Search
    held: OutOfFold
    frame: pl.DataFrame

    @cached_property
    def unchanged(self) -> Trial[ModelPath]:
        found, sample = self.found, self.held.sample
        if found.splits.leave_one_out or sample.n_rows < found.data.n_rows or found.data.whole is None:
            path = refitted(found.choice, sample, self.held.splits).path
            return cross_validate([path], found.metric, with_training=path.splits.with_full)[0]
        return found.choice

    def on_new_units(self, units: Ints) -> "Apart | None":
        return Apart.refitter(self.found, self.held.sample, len(self.held.splits))(units)

    def without(self, columns: Collection[str]) -> Trial[ModelPath] | None:
        """None where it cannot be fitted without them."""
        sample = self.held.sample
        reader = replace(sample.reader, unread=frozenset(columns))
        data = Dataset(sample.rows, reader, sample.layout, sample.runner, reader.chunk(self.frame))
        learner = self.found.choice.path.learner(np.array([self.found.choice.at]))
        with suppress(FoldwiseError):
            # With fewer columns to share an effect, the search would settle on a weaker penalty.
            return min(
                cross_validate(
                    learner.nearby(WEAKER).fit(data, self.held.splits.without_full()), self.found.metric
                ),
                key=lambda trial: trial.mean,
            )
        return None

    def does_as_well(self, trial: "Trial[ModelPath] | Apart") -> bool:
        """Its loss is above the choice's by no more than the razor gives up."""
        return trial.mean <= (1 + MOST_GIVEN_UP) * self.unchanged.mean

    def score(self, trial: "Trial[ModelPath] | Apart") -> Estimate:
        """In the study's metric."""
        found, n_rows = self.found, self.held.sample.n_rows
        return cv_interval(trial.losses, trial.weights, found.metric, n_rows, found.baseline.training)


@dataclass(frozen=True)
class Apart:
    """The choice, cross-validated with all the rows of a unit in one fold. It holds no fitted model.

    losses, weights, mean: as in a `Trial`. by_row: in the study's metric if rows have one, and else the loss.
    """

    losses: Floats
    weights: Floats
    mean: float
    by_row: Losses
    layout: Layout

    @staticmethod
    def refitter(found: Search, sample: Dataset, folds: int) -> Callable[[Ints], "Apart | None"]:
        """From each row's unit; None where the choice cannot be fitted so. It pickles."""
        learner = found.choice.path.learner(np.array([found.choice.at]))
        return partial(_apart, learner, found.metric, sample.detached(), folds, found.plan.seed)


def by_row(trial: Trial[ModelPath], metric: Metric) -> Losses:
    return Losses.of_rows(trial, metric if metric.row_losses else trial.path.data.outcome.loss_metric)


def _apart(
    learner: Learner, metric: Metric, sample: Dataset, folds: int, seed: int, units: Ints
) -> Apart | None:
    layout = replace(sample.layout, groups=units)
    with suppress(FoldwiseError):
        splits = k_fold(layout, min(folds, layout.n_units), seed).with_fold_models().without_full()
        (path,) = learner.fit(replace(sample, layout=layout), splits)
        if not path.failures:
            (trial,) = cross_validate([path], metric)
            return Apart(trial.losses, trial.weights, trial.mean, by_row(trial, metric), layout)
    return None
