"""The linear SVM as a learner. It needs care where one class is rare."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.splits import Splits
from foldwise.learners.dataset import Dataset
from foldwise.learners.learner import Learner
from foldwise.learners.linear.learner import LinearLearner, LinearPath
from foldwise.objectives.losses import Hinge

# The margin is 1 wide, so scores that spread less than this are the solver's rounding.
FLAT = 1e-3


@dataclass(frozen=True)
class SvmLearner(LinearLearner):
    """Where no region has more of the rare class than of the other, zero coefficients minimise the hinge loss
    at every C (Rifkin, Pontil and Verri, 1999). The classes are then given equal weight, so that the fit
    ranks the rows. Its margins are calibrated afterwards, which undoes those weights.
    """

    streams = False

    def joined(self, other: Learner) -> None:
        return None

    def fit(self, data: Dataset, splits: Splits) -> Sequence[LinearPath]:
        (model,) = self.models
        is_search = model.path.strengths is None
        if is_search and data.outcome.task == "binary" and self._is_ever_flat(data, splits):
            path = replace(model.path, loss=Hinge(2, balanced=True))
            model = replace(model, path=path, params={"class_weight": "balanced"})
        return LinearLearner.fit(replace(self, models=(model,)), data, splits)

    def _is_ever_flat(self, data: Dataset, splits: Splits) -> bool:
        (path,) = self._on_design([self.models[0].at(np.ones(1))], self.designs[0], data, splits)
        return not path.freedom[0] or any(
            len(each.y) > 1 and np.ptp(each.scores) < FLAT for each in path.held_out()
        )
