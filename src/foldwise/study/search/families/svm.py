"""The linear SVM, which needs care where one class is rare."""

from dataclasses import dataclass, replace

import numpy as np

from foldwise.learners.scoring import Scoring
from foldwise.metrics.definitions import METRICS
from foldwise.objectives.losses import Hinge
from foldwise.study.search.bench import Bench
from foldwise.study.search.families.family import Family
from foldwise.study.search.families.linear import LinearFamily

# The margin is 1 wide, so scores that spread less than this are the solver's rounding.
FLAT = 1e-3


@dataclass(frozen=True)
class Svm(LinearFamily):
    """Where no region has more of the rare class than of the other, zero coefficients minimise the hinge loss
    at every C (Rifkin, Pontil and Verri, 1999). The classes are then given equal weight, so that the fit
    ranks the rows. Its margins are calibrated afterwards, which undoes those weights.
    """

    def variants(self, bench: Bench) -> list[Family]:
        assert self.path is not None
        plain = [replace(self, design=each) for each in self.designs.on(bench)] if self.designs else [self]
        if self.loss.outputs > 1 or not plain[0]._is_ever_flat(bench):
            return list(plain)
        path = replace(self.path, loss=Hinge(2, balanced=True))
        return [replace(each, path=path, params={"class_weight": "balanced"}) for each in plain]

    def _is_ever_flat(self, bench: Bench) -> bool:
        entry = self.at(np.ones(1)).run(bench, Scoring(METRICS["accuracy"]))
        held = entry.raw_held_out(np.zeros(1, int))
        return not entry.trials.complexity[0] or any(
            len(each.y) > 1 and np.ptp(each.scores) < FLAT for each in held
        )
