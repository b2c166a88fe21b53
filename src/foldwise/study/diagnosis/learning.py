"""Would more rows help? Train on shares of each split's rows, and follow the curve on."""

from collections.abc import Callable

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.errors import NotApplicable
from foldwise.core.estimate import Estimate
from foldwise.core.messages import Message
from foldwise.core.splits import Splits
from foldwise.learners.cross_validation import cross_validate, training_losses
from foldwise.metrics.intervals import cv_interval, paired_interval
from foldwise.report.results import Gap, LearningCurve
from foldwise.study.evaluate.out_of_fold import OutOfFold
from foldwise.study.search.procedure import Search

EIGHTHS = (1, 2, 4, 8)
MULTIPLES = (2, 10)
# The loss above its floor falls as rows^-rate: 1 for a settled model, nearer 1/2 while a penalty is easing.
FAST, USUAL, SLOW = 1.0, 0.8, 0.5
# How far the loss lies above its floor, in gaps between held-out and training loss. For least squares it is
# half a gap; a penalty adds bias that more rows remove. These were set on simulated and real tables.
USUAL_GAPS, MOST_GAPS = 0.75, 2.5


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


def learning_curve(
    loss: str,
    rows: Floats,
    held_out: Floats,
    training: Floats,
    weights: Floats,
    now: Estimate,
    base_rows: int,
    in_time: bool = False,
) -> LearningCurve:
    """rows, training: (sizes,). held_out: (sizes, splits). now: the loss at `base_rows`.

    in_time: the held-out rows are later ones, so the gap holds drift, which more rows would not remove.
    """
    mean = held_out @ weights / weights.sum()
    relative, gap = held_out / mean[-1], float(np.maximum(1 - training[-1] / mean[-1], 0.0))
    gain, projected = {}, {}
    for multiple in MULTIPLES:
        fast, usual, slow = (
            _by_slope(rows / base_rows, relative, weights, rate, multiple) for rate in (FAST, USUAL, SLOW)
        )
        shares = np.maximum(np.array([usual.value, fast.low, slow.high], float), 0.0)
        if not (in_time or np.isnan(gap)):
            shares = _with_gap(shares, gap, multiple)
        value, low, high = np.minimum(shares, 1.0)
        gain[multiple] = Estimate.of(value, low, high)
        ends = np.array([now.value, now.low, now.high], float) * (1 - np.array([value, high, low]))
        projected[multiple] = Estimate.of(*ends)
    return LearningCurve(loss, rows, mean, training, base_rows, projected, gain)


def _by_slope(sizes: Floats, relative: Floats, weights: Floats, rate: float, multiple: int) -> Estimate:
    """The gain if the curve goes on as it did from a quarter of the rows to all, paired by split."""
    position = sizes**-rate
    slope = (relative[-3] - relative[-1]) / (position[-3] - position[-1])
    return paired_interval(slope * (1 - multiple**-rate), weights)


def _with_gap(shares: Floats, gap: float, multiple: int) -> Floats:
    """The gain and its two ends. The slope is noisy and the gap is blind to bias, so both count."""
    by_slope, by_gap = min(shares[0], 2 * gap), USUAL_GAPS * gap * (1 - multiple**-USUAL)
    value, most = (by_slope + by_gap) / 2, MOST_GAPS * gap * (1 - multiple**-SLOW)
    return np.array([value, min(by_slope, by_gap) / 3, max(min(shares[2], most), 2 * value)])


# Shrunken training sets are tuned anew among the chosen penalty times these.
NEARBY_PENALTIES = np.array([16.0, 4.0, 2.0, 1.0, 0.4])
FEWEST_UNITS_TO_SHRINK = 16
# Where refits are slow, a few of the splits give the curve its shape.
MOST_SLOW_SPLITS, MOST_SPLITS_TIMES_CLASSES, FEWEST_SPLITS = 4, 50, 3


def learning(found: Search, held: OutOfFold, measure_gap: Callable[[], tuple[Gap, float]]) -> LearningCurve:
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
    losses = np.reshape([trial.losses for trial in cross_validate([path], metric)], shape)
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
        overall = np.average(held.fit_losses(held.scored), weights=held.scored.weights)
        held_out *= overall / np.average(held_out[-1], weights=weights)
        if training[-1] > 0:
            measured, _ = measure_gap()
            training *= overall * measured.e_in / measured.e_out / training[-1]
    rows = (shrunk.train @ np.bincount(shrunk.block)).reshape(shape[1:]).mean(axis=1)
    now = cv_interval(held_out[-1], weights, metric, layout.n_rows, strata=layout.dealt_by_class())
    n_rows, in_time = found.data.n_rows, layout.times is not None
    return learning_curve(metric.label, rows, held_out, training, weights, now, n_rows, in_time)
