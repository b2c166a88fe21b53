"""A better interval for the choice's cross-validated score, where block moments make its refits cheap."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.estimate import Estimate
from foldwise.core.folds import k_fold
from foldwise.learners.dataset import Dataset
from foldwise.learners.linear.learner import LinearPath
from foldwise.learners.scores import Scored
from foldwise.metrics.intervals import Repeat, nested_splits, repeat_of, variance_factor
from foldwise.metrics.row_intervals import r_squared, squared_error_scores
from foldwise.metrics.sample import Sample
from foldwise.objectives.links import IDENTITY
from foldwise.study.search.procedure import Search, refitted

REPEATS, MOST_TERMS = 3, 100
FEWEST_FOLDS, MOST_FOLDS = 5, 10
FEWEST_ROWS, MOST_ROWS = 50, 20_000


@dataclass(frozen=True)
class NestedInterval:
    found: Search

    def around(self, estimate: Estimate) -> Estimate:
        """The estimate with the nested interval's ends, or as it is where that interval does not apply."""
        if estimate.value is None or self.overlap is None:
            return estimate
        y, losses = self._held_out
        sample, name = Sample(np.ones(len(y)), overlap=self.overlap), self.found.metric.name
        ends = r_squared(sample, losses, y) if name == "r2" else squared_error_scores(sample, losses)[name]
        if ends.low is None or ends.high is None:
            return estimate
        return Estimate.of(estimate.value, ends.low, ends.high)

    @cached_property
    def overlap(self) -> float | None:
        """The measured factor on the variance of the mean loss."""
        if not self._applies() or not 0 < self._held_out[1].std() < np.inf:
            return None
        data = self.found.data.loaded()
        factor = variance_factor(self._held_out[1], [self._repeat(data, at) for at in range(REPEATS)])
        return factor if np.isfinite(factor) else None

    def _applies(self) -> bool:
        """This follows from the plan and the table's shape alone."""
        data, path = self.found.data, self.found.choice.path
        layout = data.layout
        is_plain = layout.groups is None and layout.times is None and data.reader.weight is None
        is_small = isinstance(path, LinearPath) and path.preparation.n_terms <= min(MOST_TERMS, data.n_rows)
        return (
            is_plain
            and self.found.metric.is_squared
            and data.outcome.link == IDENTITY
            and (is_small or path.is_constant)
            and FEWEST_FOLDS <= len(self.found.splits) <= MOST_FOLDS
            and FEWEST_ROWS <= layout.n_rows <= MOST_ROWS
        )

    @cached_property
    def _held_out(self) -> tuple[Floats, Floats]:
        """The target and the choice's held-out losses, in row order."""
        held = Scored.joined(self.found.choice.held_out())
        order = np.argsort(held.rows)
        return held.y[order], self._losses(held)[order]

    def _repeat(self, data: Dataset, number: int) -> Repeat:
        # The plan's seed dealt the search's folds, and the next one those of the test.
        folds = k_fold(data.layout, len(self.found.splits), self.found.plan.seed + 2 + number)
        splits = nested_splits(folds.block)
        held = refitted(self.found.choice, data, splits).held_out()
        return repeat_of(splits, [self._losses(each) for each in held])

    def _losses(self, held: Scored) -> Floats:
        return self.found.choice.path.outcome.row_losses(self.found.metric, held.y, held.scores[:, 0])
