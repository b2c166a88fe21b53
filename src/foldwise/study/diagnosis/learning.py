"""Would more rows help? Train on shares of each split's rows."""

from collections.abc import Callable, Sequence

import numpy as np

from foldwise.core.arrays import Ints
from foldwise.core.errors import NotApplicable
from foldwise.core.messages import Message
from foldwise.core.splits import Splits
from foldwise.learners.cross_validation import cross_validate, training_losses
from foldwise.learners.resampling import enough_of
from foldwise.report.results import Gap, LearningCurve
from foldwise.study.diagnosis.gap import held_out_losses
from foldwise.study.evaluate.out_of_fold import OutOfFold
from foldwise.study.evaluate.paired import Losses
from foldwise.study.search.procedure import Search

EIGHTHS = (1, 2, 4, 8)


def shrinking_splits(
    splits: Splits, groups: Ints | None, seed: int, eighths: Sequence[int] = EIGHTHS
) -> Splits:
    """For each of `eighths` in turn, every split with that much of its training rows. Groups stay whole."""
    unit = np.arange(len(splits.block)) if groups is None else np.unique(groups, return_inverse=True)[1]
    eighth = np.random.default_rng(seed).permutation(int(unit.max()) + 1)[unit] % 8
    kept, block = np.unique(splits.block.astype(int) * 8 + eighth, return_inverse=True)
    parent, eighth = np.divmod(kept, 8)
    # Each split starts at another eighth, so that no one subset shapes the whole curve.
    train = [
        splits.train_blocks(split)[parent] * ((eighth - split) % 8 < share)
        for share in eighths
        for split in range(len(splits))
    ]
    valid = [splits.valid_blocks(split)[parent] for _ in eighths for split in range(len(splits))]
    return Splits(block, np.array(train), np.array(valid), with_full=False)


# Shrunken training sets are tuned anew among the chosen penalty times these.
NEARBY_PENALTIES = np.array([16.0, 4.0, 2.0, 1.0, 0.4])
FEWEST_UNITS_TO_SHRINK = 16
# Where refits are slow, a few of the splits give the curve its shape.
MOST_SLOW_SPLITS, MOST_SPLITS_OF_MANY_CLASSES, MOST_SPLITS_TIMES_CLASSES = 4, 2, 50


def learning(found: Search, held: OutOfFold, measure_gap: Callable[[], Gap]) -> LearningCurve:
    layout, splits, choice = held.sample.layout, held.splits, found.choice
    metric, outputs = held.sample.outcome.fit_metric, held.sample.outcome.loss.outputs
    if choice.path.is_constant:
        raise NotApplicable(Message("skip-constant", "The choice is a constant."))
    learner = choice.path.learner(np.array([choice.at]))
    if learner.is_slow or outputs * len(splits) > MOST_SPLITS_TIMES_CLASSES:
        splits = enough_of(splits, MOST_SPLITS_OF_MANY_CLASSES if outputs > 2 else MOST_SLOW_SPLITS)
    # A slow model tunes itself, so on all of a fold's rows it is the one that the search has fitted.
    is_known = learner.is_slow and layout.n_rows == found.data.n_rows
    k, eighths = len(splits), EIGHTHS[:-1] if is_known else EIGHTHS
    shrunk = shrinking_splits(splits, layout.groups, found.plan.seed, eighths)
    assert shrunk.train is not None
    if layout.n_units < FEWEST_UNITS_TO_SHRINK or not shrunk.train.any(axis=1).all():
        raise NotApplicable(
            Message(
                "skip-too-few-to-shrink", "There are too few rows or groups to train on an eighth of them."
            )
        )
    (path,) = learner.nearby(NEARBY_PENALTIES).fit(held.sample, shrunk)
    trials, weights, shape = cross_validate([path], metric), path.split_weights[:k], (-1, len(eighths), k)
    losses = np.reshape([trial.losses for trial in trials], shape) @ weights / weights.sum()
    tuned = losses.argmin(axis=0), np.arange(len(eighths))
    on_half = Losses.of_rows(trials[tuned[0][2]], metric, slice(2 * k, 3 * k))
    on_all = searched = Losses(held_out_losses(held, held.scored), held.scored.weights, held.scored.rows)
    held_out, training = losses[tuned], training_losses(path, metric).reshape(shape)[tuned].mean(axis=1)
    overall = np.average(searched.values, weights=searched.weights)
    if is_known:
        counted = searched.weights * np.isin(held.scored.rows, np.asarray(on_half.rows))
        held_out = np.append(held_out, np.average(searched.values, weights=counted))
        training = np.append(training, measure_gap().e_in)
    else:
        on_all = Losses.of_rows(trials[tuned[0][3]], metric, slice(3 * k, None))
    if not np.isfinite(losses).all() or not held_out[-1]:
        raise NotApplicable(
            Message(
                "skip-cannot-shrink",
                "The model cannot be fitted to an eighth of the rows, or has no error left.",
            )
        )
    if k < len(held.splits):
        # These folds give the curves' shapes, and all the folds their heights. A huge error that only trains
        # in these folds would otherwise close the gap.
        held_out *= overall / held_out[-1]
        if training[-1] > 0:
            training *= overall * measure_gap().e_in / measure_gap().e_out / training[-1]
    rows = np.mean([len(splits.train_rows(split)) for split in range(k)])
    sizes = np.append((shrunk.train @ np.bincount(shrunk.block)).reshape(-1, k).mean(axis=1)[:3], rows)
    return LearningCurve(metric.label, sizes, held_out, training, on_half.gain(on_all, layout))
