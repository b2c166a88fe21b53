"""What acting on predictions of two classes gives: the gains of the top rows, and the cost of mistakes."""

from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Bools, Floats
from foldwise.core.estimate import Estimate
from foldwise.metrics.loss_intervals import mean_bounded_loss
from foldwise.metrics.ranking import Sweep, sweep
from foldwise.metrics.rate_intervals import rate_interval
from foldwise.metrics.sample import Sample, effective_count

SHARES = (0.01, 0.05, 0.1, 0.2, 0.3, 0.5)


@dataclass(frozen=True)
class Gain:
    """Flagging the top `share` of the rows. Lift is the precision over that of rows picked at random."""

    share: float
    precision: Estimate
    recall: Estimate
    lift: Estimate


@dataclass(frozen=True)
class Costs:
    """The mean cost of a row, where a false alarm costs 1 and a miss costs `ratio`."""

    ratio: float
    model: Estimate
    flag_all: Estimate
    flag_none: Estimate


def gains(
    sample: Sample, positive: Bools, score: Floats, shares: tuple[float, ...] = SHARES
) -> tuple[Gain, ...]:
    """Rows that tie at a cut share the places that are left, so their order does not matter."""
    if positive.all() or not positive.any():
        return ()
    swept = sweep(positive, score, sample.weight)
    return tuple(_gain(sample, positive, score, swept, share) for share in shares)


def costs(sample: Sample, positive: Bools, flagged: Bools, ratio: float) -> Costs:
    def cost(flags: Bools, most: float) -> Estimate:
        losses = ratio * (positive & ~flags) + 1.0 * (flags & ~positive)
        return mean_bounded_loss(sample, losses, 0.0, most, most).estimate

    everyone = np.ones(len(positive), bool)
    return Costs(ratio, cost(flagged, max(ratio, 1.0)), cost(everyone, 1.0), cost(~everyone, ratio))


def _gain(sample: Sample, positive: Bools, score: Floats, swept: Sweep, share: float) -> Gain:
    flagged, hits = np.append(0.0, swept.flagged), np.append(0.0, swept.hits)
    places = share * flagged[-1]
    last = int(np.searchsorted(flagged, places)) - 1
    part_of_tie = (places - flagged[last]) / (flagged[last + 1] - flagged[last])
    top = (score > swept.score[last]) + part_of_tie * (score == swept.score[last])
    found = float(np.interp(places, flagged, hits))
    precision, recall = min(found / places, 1.0), min(found / swept.positives, 1.0)

    # Another sample would move the cut too, and bring in or drop rows like those around it.
    around = np.minimum(places * np.array([0.5, 1.5]), flagged[-1])
    rate_at_cut = float(np.diff(np.interp(around, flagged, hits))[0] / np.diff(around)[0])
    of_found = top * (positive - rate_at_cut) - share * (precision - rate_at_cut)
    of_recall = (of_found - recall * (positive - swept.positives / flagged[-1])) / swept.positives
    in_top = min(effective_count(sample.weight * top), share * len(score) / max(part_of_tie, share))
    recalled = rate_interval(sample, recall, of_recall, positive)
    return Gain(
        share,
        rate_interval(sample, precision, of_found / places, top > 0, in_top),
        recalled,
        recalled.map(lambda end: end / share),
    )
