"""Would more rows help? Train on shares of each split's rows, and follow the curve on."""

import numpy as np

from foldwise.assess.results import LearningCurve
from foldwise.core.arrays import Floats, Ints
from foldwise.core.estimate import Estimate
from foldwise.core.splits import Splits
from foldwise.metrics.intervals import paired_interval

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
