"""The choice's fold models, each with the training rows that it never saw."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.folds import k_fold
from foldwise.core.splits import Splits
from foldwise.learners.calibration import calibration
from foldwise.learners.cross_validation import Trial
from foldwise.learners.dataset import Chunk, Dataset
from foldwise.learners.learner import ModelPath
from foldwise.learners.scores import Scored
from foldwise.model.members.predictor import Predictor
from foldwise.model.outcomes import Number
from foldwise.model.ranges import Ranges
from foldwise.study.evaluate.conformal import calibrated_ranges, ends_of_scale
from foldwise.study.evaluate.horizon import forward_horizon, with_horizon
from foldwise.study.search.procedure import Search, refitted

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
    """sample: the training rows in memory, or a sample of them where they are many.
    splits: the search's own on those rows, where it has folds.
    trial: the search's choice where that kept its fold models, and else the choice refitted to the sample.
    full: the model that was fitted to all of the folds' rows.
    scored: every held-out row of the sample with its score.
    """

    sample: Dataset
    splits: Splits
    trial: Trial[ModelPath]
    folds: Sequence[Fold]
    full: Predictor
    scored: Scored

    @property
    def rows(self) -> Chunk:
        return self.sample.in_memory

    def fit_losses(self, scored: Scored) -> Floats:
        """(rows,) the losses of some scores of the choice, on the scale on which it is fitted."""
        return self.full.outcome.row_losses(self.sample.outcome.fit_metric, scored.y, scored.scores[:, 0])


def sample_splits(found: Search, sample: Dataset, in_sample: Bools) -> Splits:
    """The search's folds on the sample. in_sample: which of the search's rows it holds."""
    if found.splits.leave_one_out:
        return k_fold(sample.layout, min(STAND_IN_FOLDS, sample.n_rows), found.plan.seed).with_fold_models()
    return found.splits if in_sample.all() else found.splits.restricted(in_sample)


def out_of_fold(found: Search, sample: Dataset, splits: Splits, in_sample: Bools) -> OutOfFold:
    trial = found.choice
    if trial.path.keeps_models and trial.path.splits is found.splits and not found.splits.leave_one_out:
        block = found.splits.block[in_sample]
    else:
        trial, block = refitted(trial, sample, splits.with_fold_models()), splits.block
    path, folds = trial.path, []
    margins = trial.raw_held_out() if path.gives_margins else None
    for split in range(len(path.splits)):
        if not len(rows := np.flatnonzero(path.splits.valid_blocks(split)[block])):
            continue
        # A calibration that was learned from a fold must not help to score it.
        predictor = path.predictor(trial.at, [split])
        if margins:
            slope, shift = calibration(Scored.joined(margins[:split] + margins[split + 1 :]))
            predictor = predictor.rescaled(float(slope[0, 0]), shift[0])
        folds.append(Fold(predictor, sample.in_memory.take(rows), rows))
    full = found.delivered(trial) if margins else path.predictor(trial.at, [path.splits.full])
    scored = [
        Scored.of(sample.in_memory, fold.positions, fold.predictor.scores(fold.rows.values)[:, None])
        for fold in folds
    ]
    return OutOfFold(sample, splits, trial, folds, full, Scored.joined(scored))


def ranges_from(found: Search, held: Scored, data: Dataset) -> Ranges | None:
    """Prediction intervals for a number, from the choice's held-out scores of some rows of `data`."""
    outcome = found.choice.path.outcome
    if not isinstance(outcome, Number):
        return None
    y = outcome.truth(held.y)
    least, most = (None, None) if outcome.exposure else ends_of_scale(y)
    if outcome.log:
        # A whole number comes back from its logarithm a little off.
        least, most = (end and float(f"{end:.13g}") for end in (least, most))
    if least is None and (outcome.log or found.data.target_sums(found.splits).least >= 0):
        least = 0.0
    predicted = outcome.measured(held.scores[:, 0, 0])
    horizon, widening = forward_horizon(found, held, data)
    ranges = calibrated_ranges(
        y if horizon is None else predicted + (y - predicted) / widening,
        predicted,
        data.inputs,
        data.loaded().in_memory.values.take(held.rows),
        data.layout.take(held.rows),
        (least, most),
        found.plan.seed,
    )
    return ranges and with_horizon(ranges, horizon)
