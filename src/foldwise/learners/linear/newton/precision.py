"""Where passes in single precision, at twice the speed and half the memory, lose nothing that matters.

Only each row's own arithmetic is single. The sums over pieces, the steps and the certificate stay double.
Rounding moves a score by about 1e-7 of its size, and so a Newton decrement by the square of that.
"""

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.learners.linear.newton.training_sets import TrainingSets

# With fewer rows the certificate is too tight, and with less work there is too little to gain.
FEWEST_ROWS, LEAST_WORK = 1_000, 3e5
# A weaker penalty would let a fit follow what only rounding tells apart.
WEAKEST_PENALTY = 1e-7
# Values and weights within this factor of 1 leave their products in the range of single precision.
WIDEST_RANGE = 1e8
# Where the loss is this small beside its curvature, as with large counts, its own rounding hides the descent.
LEAST_LOSS = 1e-2
# The share of an objective that may be rounding.
ROUNDING: dict[type, float] = {np.float32: 2e-6, np.float64: 1e-13}


def rows_suit_single(sets: TrainingSets) -> bool:
    n_rows = sets.passes.n_rows
    if n_rows < FEWEST_ROWS or n_rows * sets.outputs * (sets.maps.n_columns + 25) < LEAST_WORK:
        return False
    sizes = np.concatenate([sets.unit.ravel(), np.exp(sets.null[-1]), sets.moments.weight / n_rows])
    is_in_range = (sizes < WIDEST_RANGE).all() and (sizes > 1 / WIDEST_RANGE).all()
    return bool(is_in_range and sets.at_null.loss.min() > LEAST_LOSS)


def penalty_suits_single(sets: TrainingSets, l1: Floats, l2: Floats) -> bool:
    return bool(((l1 + l2)[:, sets.is_term] >= WEAKEST_PENALTY).all())
