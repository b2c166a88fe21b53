"""Choose where to cut a score, from every distinct value that it takes."""

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.metrics.definitions import f_beta
from foldwise.metrics.ranking import Sweep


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


def cheapest_cut(swept: Sweep, ratio: float) -> float:
    """The cut that cost least on these rows, for scores that are not probabilities."""
    return _least(swept, swept.false_alarms + ratio * (swept.positives - swept.hits), ratio * swept.positives)


def share_cut(swept: Sweep, share: float) -> float:
    """The cut that flags most nearly this share of the rows. Rows that tie stay together."""
    wanted = share * swept.flagged[-1]
    return _least(swept, np.abs(swept.flagged - wanted), wanted)


def _least(swept: Sweep, penalties: Floats, of_flagging_none: float) -> float:
    entry = int(penalties.argmin())
    return swept.cut(entry) if penalties[entry] <= of_flagging_none else float(swept.score[0])
