"""A better interval for the choice's cross-validated score, where block moments make its refits cheap."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.estimate import Estimate
from foldwise.core.folds import k_fold
from foldwise.learners.dataset import Dataset
from foldwise.learners.linear.held_out import Scored
from foldwise.metrics.intervals import Repeat, nested_splits, repeat_of, variance_factor
from foldwise.metrics.row_intervals import r_squared, squared_error_scores
from foldwise.metrics.sample import Sample
from foldwise.objectives.links import IDENTITY
from foldwise.study.search.bench import Bench
from foldwise.study.search.procedure import Search

REPEATS = 3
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
        sample, name = Sample(np.ones(len(y)), overlap=self.overlap), self.found.procedure.scoring.metric.name
        ends = r_squared(sample, losses, y) if name == "r2" else squared_error_scores(sample, losses)[name]
        if ends.low is None or ends.high is None:
            return estimate
        return Estimate.of(estimate.value, ends.low, ends.high)

    @cached_property
    def overlap(self) -> float | None:
        """The measured factor on the variance of the mean loss."""
        if not self._applies() or not 0 < self._held_out[1].std() < np.inf:
            return None
        data = self.found.bench.data.loaded()
        factor = variance_factor(self._held_out[1], [self._repeat(data, at) for at in range(REPEATS)])
        return factor if np.isfinite(factor) else None

    def _applies(self) -> bool:
        """This follows from the plan and the table's shape alone."""
        bench, entry, scoring = self.found.bench, self.found.choice.entry, self.found.procedure.scoring
        layout = bench.data.layout
        is_plain = layout.groups is None and layout.times is None and bench.data.reader.weight is None
        is_squared = scoring.metric.is_squared and not scoring.log_target and bench.loss.link == IDENTITY
        return (
            is_plain
            and is_squared
            and entry.refits_cheaply
            and FEWEST_FOLDS <= len(bench.splits) <= MOST_FOLDS
            and FEWEST_ROWS <= layout.n_rows <= MOST_ROWS
        )

    @cached_property
    def _held_out(self) -> tuple[Floats, Floats]:
        """The target and the choice's held-out losses, in row order."""
        choice = self.found.choice
        held = Scored.joined(choice.entry.held_out(np.array([choice.candidate])))
        order = np.argsort(held.rows)
        return held.y[order], self._losses(held)[order]

    def _repeat(self, data: Dataset, number: int) -> Repeat:
        choice, procedure = self.found.choice, self.found.procedure
        # The plan's seed dealt the search's folds, and the next one those of the test.
        folds = k_fold(data.layout, len(self.found.bench.splits), procedure.plan.seed + 2 + number)
        bench = choice.family.bench_for(Bench(data, nested_splits(folds.block)), procedure.plan.seed)
        held = choice.only.run(bench, self.found.scoring).held_out(np.zeros(1, int))
        return repeat_of(bench.splits, [self._losses(each) for each in held])

    def _losses(self, held: Scored) -> Floats:
        return self.found.choice.entry.scoring.row_losses(held.y, held.scores[:, 0])
