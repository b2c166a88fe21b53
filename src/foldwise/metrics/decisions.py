"""Acting on scores of two classes: where to cut them, what the top rows gain, and what mistakes cost."""

from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Bools, Floats
from foldwise.core.estimate import Estimate
from foldwise.metrics.definitions import Sweep, f_beta, sweep
from foldwise.metrics.row_intervals import mean_bounded_loss, rate_interval
from foldwise.metrics.sample import Sample, effective_count

SHARES = (0.01, 0.05, 0.1, 0.2, 0.3, 0.5)


def best_f_cut(swept: Sweep, beta: float) -> float:
    scores = f_beta(swept.hits, swept.flagged, swept.positives, beta)
    return swept.cut(int(np.nan_to_num(scores).argmax()))


def demanded_cut(swept: Sweep, min_precision: float | None, min_recall: float | None) -> tuple[float, bool]:
    """The cut that meets the demands and gives the most of what was not demanded, and whether one does.

    Where none does, recall is kept (flagging more always reaches it) and precision comes as near as it can.
    """
    precision, recall = swept.hits / swept.flagged, swept.hits / swept.positives
    recalls_enough = recall >= (min_recall or 0.0)
    meets = recalls_enough & (precision >= (min_precision or 0.0)) & (swept.hits > 0)
    if min_precision is not None and meets.any():
        return swept.cut(int(np.where(meets, recall, -1.0).argmax())), True
    most_precise = np.where(recalls_enough, precision, -1.0)
    return swept.cut(int(np.flatnonzero(most_precise == most_precise.max())[-1])), bool(meets.any())


def cost_cut(ratio: float) -> float:
    """The log-odds above which flagging is cheaper, where a miss costs `ratio` false alarms (Elkan, 2001)."""
    return float(-np.log(ratio))


def share_cut(swept: Sweep, share: float) -> float:
    """The cut that flags most nearly this share of the rows. Rows that tie stay together."""
    wanted = share * swept.flagged[-1]
    misses = np.abs(swept.flagged - wanted)
    return swept.cut(int(misses.argmin())) if misses.min() <= wanted else float(swept.score[0])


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
