"""Would more rows help? Train on shares of each split's rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.errors import NotApplicable
from foldwise.core.messages import Message
from foldwise.core.splits import Splits
from foldwise.learners.cross_validation import cross_validate, training_losses
from foldwise.learners.dataset import Dataset
from foldwise.learners.learner import Learner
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


@dataclass(frozen=True)
class _Points:
    """Of some folds at each share of their rows, with the penalty that suits that share.

    held_out, training: (shares, folds) losses. by_row: the held-out rows' losses at a half and beyond.
    is_defined: every penalty that was tried has a finite loss.
    """

    held_out: Floats
    training: Floats
    weights: Floats
    by_row: list[Losses]
    is_defined: bool


def begin_learning(
    found: Search, sample: Dataset, splits: Splits
) -> Callable[[OutOfFold, Callable[[], Gap]], LearningCurve]:
    layout, choice, outputs, runner = sample.layout, found.choice, sample.outcome.loss.outputs, sample.runner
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
    # A quick learner's splits share their sums, and a slow one's gain nothing from each other.
    batches = [shrunk.only(range(at, len(shrunk), k)) for at in range(k)] if learner.is_slow else [shrunk]
    work = partial(_points, learner.nearby(NEARBY_PENALTIES), sample.detached(), len(eighths))
    points = runner.begin(work, batches, runner.jobs)
    rows = np.mean([len(splits.train_rows(split)) for split in range(k)])
    sizes = np.append((shrunk.train @ np.bincount(shrunk.block)).reshape(-1, k).mean(axis=1)[:3], rows)
    return lambda held, measure_gap: _curve(held, points(), sizes, measure_gap)


def _points(learner: Learner, sample: Dataset, n_shares: int, shrunk: Splits) -> _Points:
    (path,) = learner.fit(sample, shrunk.without_full())
    metric, k = sample.outcome.fit_metric, len(shrunk) // n_shares
    trials, weights, shape = cross_validate([path], metric), path.split_weights[:k], (-1, n_shares, k)
    losses = np.reshape([trial.losses for trial in trials], shape)
    best = (losses @ weights).argmin(axis=0)
    tuned = best, np.arange(n_shares)
    by_row = [
        Losses.of_rows(trials[best[at]], metric, slice(at * k, at * k + k)) for at in range(2, n_shares)
    ]
    training = training_losses(path, metric).reshape(shape)[tuned]
    return _Points(losses[tuned], training, weights, by_row, bool(np.isfinite(losses).all()))


def _curve(
    held: OutOfFold, batches: Sequence[_Points], sizes: Floats, measure_gap: Callable[[], Gap]
) -> LearningCurve:
    weights = np.concatenate([each.weights for each in batches])
    held_out = np.hstack([each.held_out for each in batches]) @ weights / weights.sum()
    training = np.hstack([each.training for each in batches]).mean(axis=1)
    on_half, *on_all = map(Losses.joined, zip(*(each.by_row for each in batches), strict=True))
    searched = Losses(held_out_losses(held, held.scored), held.scored.weights, held.scored.rows)
    if not on_all:  # The search's own fits stand for the last point.
        counted = searched.weights * np.isin(held.scored.rows, np.asarray(on_half.rows))
        held_out = np.append(held_out, np.average(searched.values, weights=counted))
        training, on_all = np.append(training, measure_gap().e_in), [searched]
    if not all(each.is_defined for each in batches) or not held_out[-1]:
        raise NotApplicable(
            Message(
                "skip-cannot-shrink",
                "The model cannot be fitted to an eighth of the rows, or has no error left.",
            )
        )
    if len(weights) < len(held.splits):
        # These folds give the curves' shapes, and all the folds their heights. A huge error that only trains
        # in these folds would otherwise close the gap.
        overall = np.average(searched.values, weights=searched.weights)
        held_out *= overall / held_out[-1]
        if training[-1] > 0:
            training *= overall * measure_gap().e_in / measure_gap().e_out / training[-1]
    label, gain = held.sample.outcome.fit_metric.label, on_half.gain(on_all[0], held.sample.layout)
    return LearningCurve(label, sizes, held_out, training, gain)
