"""What comes back through the seam: candidates scored over splits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from foldwise.core.arrays import Bools, Floats
from foldwise.learners.linear.fits import Fits
from foldwise.learners.linear.held_out import Scored
from foldwise.objectives.links import IDENTITY, Link


@dataclass(frozen=True)
class Trials:
    """Losses are those of `Metric.loss`: lower is better, and NaN is undefined.

    losses: (candidates, splits) on the held-out rows.
    split_weight: (splits,) the weight of each split's held-out rows.
    complexity: (candidates,) effective degrees of freedom, for linear models.
    converged: (candidates,) in every split and in the full fit.
    training: (candidates,) the full fit's loss on its own rows, where asked for.
    fits: the linear models themselves, one candidate for each of `fits.strengths`.
    on_edge: the best candidate is at an end of the grid, and the loss is still falling there.
    failures: candidate -> why it could not be fitted.
    held, estimators: for other estimators, each split's held-out scores and, on request, its fitted
        candidates (the full fit's last).
    tie_losses: (candidates, splits) log-losses, where the scoring breaks ties by them.
    link: how the scores of a number become predictions.
    smearing: (splits + 1, candidates) what to add to other estimators' scores; the full fit's is last, if it
        was made. The held-out scores, and the intercepts of `fits`, include their shifts already.
    """

    losses: Floats
    split_weight: Floats
    complexity: Floats
    converged: Bools
    training: Floats | None = None
    fits: Fits | None = None
    on_edge: bool = False
    failures: Mapping[int, str] = field(default_factory=dict)
    held: Sequence[Scored] = ()
    estimators: Sequence[Sequence[Any]] = ()
    tie_losses: Floats | None = None
    link: Link = IDENTITY
    smearing: Floats | None = None

    @property
    def usable_splits(self) -> Bools:
        """Splits whose held-out rows define the metric, as those without a positive do not for AUC."""
        return np.asarray(np.isfinite(self.losses).any(axis=0) & (self.split_weight > 0))

    @property
    def mean(self) -> Floats:
        """(candidates,) the weighted mean loss over the usable splits."""
        usable = self.usable_splits
        if not usable.any():
            return np.full(len(self.losses), np.nan)
        return np.asarray(np.average(self.losses[:, usable], axis=1, weights=self.split_weight[usable]))
