"""Two models' losses on the same held-out rows, and the interval of their difference.

Each row's difference counts as an observation (Bayle, Bayle, Janson and Mackey, 2020), which says far more
about chance than a few fold means do. Groups and time order are allowed for, as in a test score.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.estimate import Estimate
from foldwise.core.folds import Layout
from foldwise.learners.cox import outcome_of
from foldwise.learners.cross_validation import Trial
from foldwise.learners.learner import ModelPath
from foldwise.metrics import reasons
from foldwise.metrics.definitions import Metric
from foldwise.metrics.row_intervals import symmetric_interval
from foldwise.metrics.sample import Sample

# A row is scored by one fold's model and also shapes the others'. Where two models differ mostly by the noise
# that they learned, that doubles the variance of their difference.
OVERLAP = 2.0
# On more rows the folds agree closely, and a streamed table is spared the passes.
MOST_ROWS = 20_000


@dataclass(frozen=True)
class Losses:
    """Of held-out rows, whose positions are `rows`, or else of whole folds."""

    values: Floats
    weights: Floats
    rows: Ints | None = None

    @classmethod
    def of(cls, trial: Trial[ModelPath], metric: Metric) -> Self:
        """metric: the one by which the trial was scored."""
        if metric.row_losses is None or trial.path.data.n_rows > MOST_ROWS:
            return cls(trial.losses, trial.weights)
        return cls.of_rows(trial, metric)

    @classmethod
    def of_rows(cls, trial: Trial[ModelPath], metric: Metric, splits: slice = slice(None)) -> Self:
        parts = [
            cls(outcome_of(trial, at).row_losses(metric, held.y, held.scores[:, 0]), held.weights, held.rows)
            for at, held in list(enumerate(trial.held_out()))[splits]
        ]
        return cls.joined(parts)

    @classmethod
    def joined(cls, parts: Sequence["Losses"]) -> Self:
        """Of rows."""
        return cls(*map(np.concatenate, zip(*(vars(each).values() for each in parts), strict=True)))

    def excess(self, other: "Losses", layout: Layout) -> Estimate:
        """The mean of these losses less the other's."""
        sample, own, others = self._paired(other, layout)
        return mean_difference(sample, own - others)

    def gain(self, other: "Losses", layout: Layout) -> Estimate:
        """The share by which the other's mean is lower, by the delta method for a ratio of means."""
        sample, before, after = self._paired(other, layout)
        if not 0 < (was := sample.mean(before)) < np.inf:
            return Estimate.undefined(reasons.overflow())
        left = sample.mean(after) / was
        errors = mean_difference(sample, (left * before - after) / was)
        return errors.map(lambda error: min(1 - left + error, 1.0))

    def _paired(self, other: "Losses", layout: Layout) -> tuple[Sample, Floats, Floats]:
        own = others = np.flatnonzero(self.weights)
        if self.rows is None or other.rows is None:
            layout = Layout(len(own))
        else:
            rows, at, others = np.intersect1d(self.rows[own], other.rows, return_indices=True)
            layout, own = layout.take(rows), own[at]
        return held_out_sample(layout, self.weights[own]), self.values[own], other.values[others]


def held_out_sample(layout: Layout, weights: Floats) -> Sample:
    return replace(Sample.of(len(weights), weights, layout.groups, None, layout.times), overlap=OVERLAP)


def mean_difference(sample: Sample, differences: Floats) -> Estimate:
    if not np.isfinite(mean := sample.mean(differences)):
        return Estimate.undefined(reasons.overflow())
    # In a unit of their own, the squares can neither underflow nor overflow.
    unit = float(np.abs(differences).max()) or 1.0
    influence = (differences - mean) / unit / len(differences)
    return symmetric_interval(sample, mean / unit, influence).map(lambda end: end * unit)
