"""The choice's fold models, each with the training rows that it never saw."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foldwise.core.arrays import Bools, Ints
from foldwise.core.folds import Layout, k_fold
from foldwise.learners.calibration import calibration
from foldwise.learners.dataset import Chunk, Dataset
from foldwise.learners.linear.held_out import Scored
from foldwise.metrics.definitions import METRICS, Metric, metric_named
from foldwise.model.members import Predictor
from foldwise.model.ranges import Ranges
from foldwise.objectives.links import LOG
from foldwise.objectives.losses import NumberLoss
from foldwise.study.evaluate.conformal import calibrated_ranges
from foldwise.study.search.bench import Bench
from foldwise.study.search.predictors import Tuning, refit
from foldwise.study.search.procedure import Pick, Search

# Leave-one-out keeps no fold models, so this many folds stand in for it.
STAND_IN_FOLDS = 10


@dataclass(frozen=True)
class Fold:
    """positions: where `rows` lie in the sample."""

    predictor: Predictor
    rows: Chunk
    positions: Ints


@dataclass(frozen=True)
class OutOfFold:
    """sample: the training rows in memory, or those of them in the mask `in_sample` where they are many."""

    found: Search
    tuning: Tuning
    sample: Dataset
    in_sample: Bools

    @property
    def rows(self) -> Chunk:
        assert self.sample.whole is not None
        return self.sample.whole

    @property
    def loss_metric(self) -> Metric:
        """What the run's loss measures, whatever metric the choice was made on: MSE, deviance or log-loss."""
        loss = self.found.bench.loss
        if not isinstance(loss, NumberLoss):
            return METRICS["log-loss"]
        return metric_named("deviance", loss) if loss.link == LOG else METRICS["mse"]

    @cached_property
    def bench(self) -> Bench:
        """The sample, on the search's own folds where it has any."""
        own, sample = self.found.bench, self.sample
        if own.splits.leave_one_out:
            k = min(STAND_IN_FOLDS, sample.n_rows)
            return Bench(sample, k_fold(sample.layout, k, self.found.procedure.plan.seed).with_fold_models())
        if self.in_sample.all() and own.data.whole is not None:
            return own
        return Bench(sample, own.splits.restricted(self.in_sample))

    @cached_property
    def pick(self) -> Pick:
        """The search's own fits where it kept them, and else the choice refitted to the sample."""
        choice = self.found.choice
        if choice.entry.has_members and not choice.entry.bench.splits.leave_one_out:
            return choice
        return refit(choice, self.bench, self.found.scoring)

    @cached_property
    def full(self) -> Predictor:
        """The model that was fitted to all of the folds' rows."""
        return self._tuning.delivered(self.pick, ensemble=False)

    @cached_property
    def folds(self) -> list[Fold]:
        splits = self.pick.entry.bench.splits
        block = splits.block[self.in_sample] if self.pick is self.found.choice else splits.block
        held = (np.flatnonzero(splits.valid_blocks(split)[block]) for split in range(len(splits)))
        return [
            Fold(self._tuning_without(split).predictor(self.pick, [split]), self.rows.take(rows), rows)
            for split, rows in enumerate(held)
            if len(rows)
        ]

    @cached_property
    def scored(self) -> Scored:
        """Every held-out row of the sample with its score, as one candidate's. Offsets are included."""
        return Scored.joined(
            [
                Scored(
                    fold.positions,
                    fold.rows.response,
                    fold.rows.response.with_offset(fold.predictor.scores(fold.rows.values))[:, None],
                )
                for fold in self.folds
            ]
        )

    def ranges(self) -> Ranges | None:
        return ranges_from(self.found, self.scored, self.sample.layout)

    @cached_property
    def _margins(self) -> list[Scored]:
        return self.pick.entry.raw_held_out(np.array([self.pick.candidate]))

    @property
    def _tuning(self) -> Tuning:
        """A recalibration of probabilities was learned from every fold, so no fold is scored with it."""
        return self.tuning if self.pick.family.gives_margins else Tuning(1.0, np.zeros(1))

    def _tuning_without(self, split: int) -> Tuning:
        """Margins are calibrated on the other folds, so that no row helps to score itself."""
        if not self.pick.family.gives_margins:
            return self._tuning
        slope, shift = calibration(Scored.joined(self._margins[:split] + self._margins[split + 1 :]))
        return replace(self.tuning, slope=float(slope[0, 0]), shift=shift[0])


def ranges_from(found: Search, held: Scored, layout: Layout) -> Ranges | None:
    """Prediction intervals for a number, from the choice's held-out scores of the layout's rows."""
    target = found.bench.data.reader.target
    if target.classes:
        return None
    return calibrated_ranges(
        target.in_own_units(held.y),
        found.choice.entry.scoring.predictions(held.scores[:, 0, 0]),
        held.weights,
        layout.take(held.rows).groups,
        target.log or found.bench.target_range[0] >= 0,
        found.procedure.plan.seed,
    )
