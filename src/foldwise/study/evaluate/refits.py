"""The choice, cross-validated again under one change, so that a finding can say what the change does."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from foldwise.core.arrays import Ints
from foldwise.core.errors import FoldwiseError
from foldwise.core.estimate import Estimate
from foldwise.core.folds import k_fold
from foldwise.core.splits import Splits
from foldwise.learners.cross_validation import Trial, cross_validate
from foldwise.learners.dataset import Dataset
from foldwise.learners.learner import ModelPath
from foldwise.learners.razor import MOST_GIVEN_UP
from foldwise.metrics.intervals import cv_interval
from foldwise.study.evaluate.out_of_fold import OutOfFold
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
            return self._trial(sample, self.held.splits)
        return found.choice

    def on_new_units(self, units: Ints) -> Trial[ModelPath] | None:
        """With all the rows of a unit in one fold. None where it cannot be fitted so."""
        layout = replace(self.held.sample.layout, groups=units)
        with suppress(FoldwiseError):
            splits = k_fold(layout, min(len(self.held.splits), layout.n_units), self.found.plan.seed)
            return self._trial(
                replace(self.held.sample, layout=layout), splits.with_fold_models().without_full()
            )
        return None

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

    def does_as_well(self, trial: Trial[ModelPath]) -> bool:
        """Its loss is above the choice's by no more than the razor gives up."""
        return trial.mean <= (1 + MOST_GIVEN_UP) * self.unchanged.mean

    def score(self, trial: Trial[ModelPath]) -> Estimate:
        """In the study's metric."""
        found, n_rows = self.found, self.held.sample.n_rows
        return cv_interval(trial.losses, trial.weights, found.metric, n_rows, found.baseline.training)

    def _trial(self, data: Dataset, splits: Splits) -> Trial[ModelPath]:
        path = refitted(self.found.choice, data, splits).path
        (trial,) = cross_validate([path], self.found.metric, with_training=splits.with_full)
        return trial
