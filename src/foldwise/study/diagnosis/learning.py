"""Would more rows help? Train on shares of each split's rows."""

from collections.abc import Callable

import numpy as np

from foldwise.core.arrays import Ints
from foldwise.core.errors import NotApplicable
from foldwise.core.messages import Message
from foldwise.core.splits import Splits
from foldwise.learners.cross_validation import cross_validate, training_losses
from foldwise.report.results import Gap, LearningCurve
from foldwise.study.diagnosis.gap import held_out_losses
from foldwise.study.evaluate.out_of_fold import OutOfFold
from foldwise.study.evaluate.paired import Losses
from foldwise.study.search.procedure import Search

EIGHTHS = (1, 2, 4, 8)


def shrinking_splits(splits: Splits, groups: Ints | None, seed: int) -> Splits:
    """For each of EIGHTHS in turn, every split with that much of its training rows. Groups stay whole."""
    unit = np.arange(len(splits.block)) if groups is None else np.unique(groups, return_inverse=True)[1]
    eighth = np.random.default_rng(seed).permutation(int(unit.max()) + 1)[unit] % 8
    kept, block = np.unique(splits.block.astype(int) * 8 + eighth, return_inverse=True)
    parent, eighth = np.divmod(kept, 8)
    # Each split starts at another eighth, so that no one subset shapes the whole curve.
    train = [
        splits.train_blocks(split)[parent] * ((eighth - split) % 8 < share)
        for share in EIGHTHS
        for split in range(len(splits))
    ]
    valid = [splits.valid_blocks(split)[parent] for _ in EIGHTHS for split in range(len(splits))]
    return Splits(block, np.array(train), np.array(valid))


# Shrunken training sets are tuned anew among the chosen penalty times these.
NEARBY_PENALTIES = np.array([16.0, 4.0, 2.0, 1.0, 0.4])
FEWEST_UNITS_TO_SHRINK = 16
# Where refits are slow, a few of the splits give the curve its shape.
MOST_SLOW_SPLITS, MOST_SPLITS_TIMES_CLASSES, FEWEST_SPLITS = 4, 50, 3


def learning(found: Search, held: OutOfFold, measure_gap: Callable[[], Gap]) -> LearningCurve:
    layout, splits, choice = held.sample.layout, held.splits, found.choice
    metric, outputs = held.sample.outcome.fit_metric, held.sample.outcome.loss.outputs
    if choice.path.is_constant:
        raise NotApplicable(Message("skip-constant", "The choice is a constant."))
    learner = choice.path.learner(np.array([choice.at]))
    most = MOST_SLOW_SPLITS if learner.is_slow else len(splits)
    if outputs > 1:
        most = min(most, max(MOST_SPLITS_TIMES_CLASSES // outputs, FEWEST_SPLITS))
    if len(splits) > most:
        splits = splits.only(np.linspace(0, len(splits) - 1, most).round().astype(int).tolist())
    shrunk = shrinking_splits(splits, layout.groups, found.plan.seed)
    assert shrunk.train is not None
    if layout.n_units < FEWEST_UNITS_TO_SHRINK or not shrunk.train.any(axis=1).all():
        raise NotApplicable(
            Message(
                "skip-too-few-to-shrink", "There are too few rows or groups to train on an eighth of them."
            )
        )
    (path,) = learner.nearby(NEARBY_PENALTIES).fit(held.sample, shrunk)
    weights, shape = path.split_weights[: len(splits)], (-1, len(EIGHTHS), len(splits))
    trials = cross_validate([path], metric)
    losses = np.reshape([trial.losses for trial in trials], shape)
    if not np.isfinite(losses).all() or not (losses[:, -1] @ weights).all():
        raise NotApplicable(
            Message(
                "skip-cannot-shrink",
                "The model cannot be fitted to an eighth of the rows, or has no error left.",
            )
        )
    tuned = (losses @ weights).argmin(axis=0), np.arange(len(EIGHTHS))
    held_out, training = losses[tuned], training_losses(path, metric).reshape(shape)[tuned].mean(axis=1)
    if len(splits) < len(held.splits):
        # These folds give the curves' shapes, and all the folds their heights. A huge error that only trains
        # in these folds would otherwise close the gap.
        overall = np.average(held_out_losses(held, held.scored), weights=held.scored.weights)
        held_out *= overall / np.average(held_out[-1], weights=weights)
        if training[-1] > 0:
            measured = measure_gap()
            training *= overall * measured.e_in / measured.e_out / training[-1]
    rows = (shrunk.train @ np.bincount(shrunk.block)).reshape(shape[1:]).mean(axis=1)
    k = len(splits)
    on_half = Losses.of_rows(trials[tuned[0][-2]], metric, slice(-2 * k, -k))
    gain = on_half.gain(Losses.of_rows(trials[tuned[0][-1]], metric, slice(-k, None)), layout)
    return LearningCurve(metric.label, rows, held_out @ weights / weights.sum(), training, gain)
