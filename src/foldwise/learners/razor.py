"""Occam's razor: the simplest candidate that is as good as the best. It needs only a table of losses."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from foldwise.core.arrays import Bools, Floats
from foldwise.core.errors import user_error
from foldwise.metrics.intervals import standard_error

Rule = Literal["paired", "1se", "min"]
# Losses that differ by less than this share differ by rounding alone.
ROUNDING = 1e-12
# The most that the paired rule gives up, as a share of the best loss. On noisy folds, a model that is not
# shown to be worse can still be much worse.
MOST_GIVEN_UP = 0.02


def choose(
    losses: Floats,
    weights: Floats,
    complexity: Floats,
    rule: Rule,
    *,
    tie_losses: Floats | None = None,
    repeats: float = 1.0,
) -> int:
    """The chosen candidate, from losses of shape (candidates, splits) and the splits' weights.

    `1se` allows one standard error of the best's losses; `paired` one of each candidate's fold-by-fold
    difference from the best, if that is less, up to a cap; and `min` nothing. A candidate with an
    undefined loss never wins. Of equally simple ones, the better wins, and of those that differ by rounding
    alone, the earlier.
    Complexity NaN means that no order is known: that one wins only as the best.

    tie_losses: a second table, by which the rule is applied again among those that are as good on the first.
        A ranking metric cannot see probabilities that are shrunk flat, but their log-loss can.
    repeats: how many times a row is held out. Repeats add no rows, so they must not shrink the allowance.
    """
    counted, order = weights > 0, np.nan_to_num(np.round(complexity, 6), nan=np.inf)
    judge = _Judge(weights[counted], order, rule, repeats)
    mean, as_good = judge.as_good(losses[:, counted])
    if tie_losses is not None:
        ties = np.where(as_good[:, None], tie_losses[:, counted], np.nan)
        if np.isfinite(ties).all(axis=1).any():
            mean, as_good = judge.as_good(ties)
    simplest = as_good & (order == order[as_good].min())
    return int(np.argmax(simplest & _ties_with_least(np.where(simplest, mean, np.inf))))


@dataclass(frozen=True)
class _Judge:
    """order: (candidates,) their complexity, and infinity where it is not known."""

    weights: Floats
    order: Floats
    rule: Rule
    repeats: float

    def as_good(self, losses: Floats) -> tuple[Floats, Bools]:
        """Each candidate's mean loss, and whether the rule counts it as good as the best."""
        defined = np.asarray(np.isfinite(losses).all(axis=1) & (len(self.weights) > 0))
        if not defined.any():
            raise user_error(
                "razor-nothing-defined",
                "No candidate has a defined score in every fold. "
                "Use fewer folds, or a metric such as log-loss.",
            )
        losses = np.where(defined[:, None], losses, 0.0)
        # In a unit near the best loss, the squares in a standard error can neither underflow nor overflow.
        losses = np.ldexp(losses, -np.frexp(losses[defined].max(axis=1).min())[1])
        mean = np.where(defined, losses @ self.weights / self.weights.sum(), np.inf)
        tied = _ties_with_least(mean)
        best = int(np.lexsort((self.order, ~tied))[0])
        if self.rule == "min" or np.isinf(self.order[best]):
            return mean, tied
        allowed, may_win = self._standard_error(losses[best]), np.isfinite(self.order)
        if self.rule == "paired":
            # One disastrous fold raises the paired error as much as the mean, and would excuse itself.
            allowed = np.minimum(
                min(allowed, MOST_GIVEN_UP * mean[best]), self._standard_error(losses - losses[best])
            )
        return mean, (mean <= (mean[best] + allowed) * (1 + ROUNDING)) & may_win

    def _standard_error(self, losses: Floats) -> Floats:
        """That of one repeat: listing the same folds again leaves it as it is."""
        count = len(self.weights)
        each = max(count / self.repeats, min(count, 2))
        with np.errstate(over="ignore"):
            error = standard_error(losses, self.weights)
        return error * np.sqrt((count - 1) / (each - 1)) if each > 1 else error


def _ties_with_least(mean: Floats) -> Bools:
    return np.asarray(mean <= mean.min() + ROUNDING * abs(mean.min()))
