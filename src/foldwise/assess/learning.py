"""Would more rows help? Train on shares of each split's rows, and follow the curve on."""

import numpy as np

from foldwise.assess.results import LearningCurve
from foldwise.core.arrays import Floats, Ints
from foldwise.core.estimate import Estimate
from foldwise.core.measure.intervals import paired_interval
from foldwise.core.splits import Splits

EIGHTHS = (1, 2, 4, 8)
MULTIPLES = (2, 10)
# The loss above its floor falls as rows^-rate: 1 for a settled model, nearer 1/2 while a penalty eases.
FAST, USUAL, SLOW = 1.0, 0.8, 0.5


def shrinking_splits(splits: Splits, groups: Ints | None, seed: int) -> Splits:
    """For each of EIGHTHS in turn, every split with that much of its training rows. Groups stay whole."""
    unit = np.arange(len(splits.block)) if groups is None else np.unique(groups, return_inverse=True)[1]
    eighth = np.random.default_rng(seed).permutation(int(unit.max()) + 1)[unit] % 8
    kept, block = np.unique(splits.block.astype(int) * 8 + eighth, return_inverse=True)
    parent, eighth = np.divmod(kept, 8)
    # Each split starts at another eighth, so that no one lucky subset shapes the whole curve.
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
) -> LearningCurve:
    """rows, training: (sizes,). held_out: (sizes, splits). now: the loss at `base_rows`, with its interval.

    The slope comes from the last two doublings, paired by split. The interval runs from the least that a fast
    rate allows to the most that a slow one does.
    """
    mean = held_out @ weights / weights.sum()
    gain, projected = {}, {}
    for multiple in MULTIPLES:
        fast, usual, slow = (
            _gain(rows, held_out / mean[-1], weights, rate, multiple, base_rows)
            for rate in (FAST, USUAL, SLOW)
        )
        # No more can be gained than the gap to the training loss, which more rows only raise.
        most = (
            float(np.clip(np.nan_to_num(1 - training[-1] / mean[-1], nan=1.0), 0.0, 1.0))
            * (1 - multiple**-SLOW)
            / (1 - 10**-SLOW)
        )
        low, value, high = np.clip(np.array([fast.low, usual.value, slow.high], float), 0.0, most)
        gain[multiple] = Estimate.of(value, low, high)
        ends = np.array([now.value, now.low, now.high], float) * (1 - np.array([value, high, low]))
        projected[multiple] = Estimate.of(*ends)
    return LearningCurve(loss, rows, mean, training, base_rows, projected, gain)


def _gain(
    rows: Floats, relative: Floats, weights: Floats, rate: float, multiple: int, base_rows: int
) -> Estimate:
    position = (rows / base_rows) ** -rate
    # Small fits break down faster than any power law, so the flatter of the two slopes is the safer.
    slopes = [(relative[at] - relative[-1]) / (position[at] - position[-1]) for at in (-2, -3)]
    slope = min(slopes, key=lambda each: float(each @ weights))
    return paired_interval(slope * (1 - multiple**-rate), weights)
