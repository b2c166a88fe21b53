"""Other cuts than the saved one, for two classes. A row is flagged if its score is above the cut."""

import math

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.messages import Message


def cut_at(threshold: float) -> float:
    """The log-odds of a probability, which are infinite at 0 and 1."""
    with np.errstate(divide="ignore"):
        return float(np.log(threshold) - np.log1p(-threshold))


def cut_for_top(scores: Floats, share: float) -> tuple[float, list[Message]]:
    """The cut that flags the top share of the (rows,) scores, rounded up to whole rows, and any notice.

    Rows that tie with the last of them are flagged too, so that the result does not depend on row order.
    """
    if not len(scores):
        return math.inf, []
    # Rounding comes first, since 0.55 x 100 is just above 55.
    wanted = max(math.ceil(round(share * len(scores), 6)), 1)
    last = np.partition(scores, -wanted)[-wanted]
    cut, flagged = float(np.nextafter(last, -np.inf)), int(np.count_nonzero(scores >= last))
    if flagged == wanted:
        return cut, []
    notice = Message(
        "top-has-ties",
        "The top share is {wanted:row|rows}, but {flagged:,} are flagged, "
        "because {tied:,} rows tie for the last place.",
        wanted=wanted,
        flagged=flagged,
        tied=int(np.count_nonzero(scores == last)),
    )
    return cut, [notice]
