"""Occam's razor: the simplest candidate that is as good as the best. It needs only a table of losses."""

from typing import Literal

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.errors import FoldwiseError
from foldwise.metrics.intervals import standard_error

Rule = Literal["paired", "1se", "min"]


def choose(losses: Floats, weights: Floats, complexity: Floats, rule: Rule) -> int:
    """The chosen candidate, from losses of shape (candidates, splits) and the splits' weights.

    `1se` allows one standard error of the best's losses; `paired` one of each candidate's fold-by-fold
    difference from the best, if that is less; and `min` nothing. A candidate with an undefined loss never
    wins. Of equally simple ones, the better wins. Complexity NaN means that no order is known: that one wins
    only as the best.
    """
    losses, weights = losses[:, weights > 0], weights[weights > 0]
    defined = np.asarray(np.isfinite(losses).all(axis=1) & (len(weights) > 0))
    if not defined.any():
        raise FoldwiseError(
            "No candidate has a defined score in every fold. Use fewer folds, or a metric such as log-loss."
        )
    losses = np.where(defined[:, None], losses, 0.0)
    mean = np.where(defined, losses @ weights / weights.sum(), np.inf)
    # Losses that differ by rounding alone are ties.
    rounding = 1e-12 * abs(mean.min())
    order = np.nan_to_num(np.round(complexity, 6), nan=np.inf)
    best = int(np.lexsort((order, mean > mean.min() + rounding))[0])
    if rule == "min" or np.isnan(complexity[best]):
        return best
    allowed = standard_error(losses[best], weights)
    if rule == "paired":
        # One disastrous fold raises the paired error as much as the mean, and would excuse itself.
        allowed = np.minimum(allowed, standard_error(losses - losses[best], weights))
    as_good = (mean <= mean[best] + allowed + rounding) & ~np.isnan(complexity)
    return int(np.lexsort((mean, order, ~as_good))[0])
