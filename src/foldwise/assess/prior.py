"""The prior belief that a penalty equals."""

import numpy as np

from foldwise.assess.results import Prior
from foldwise.engines.problem import Path


def prior_of(path: Path, strength: float, noise_variance: float, total_weight: float) -> Prior | None:
    """Read the penalty as -log(prior) = l1 |w| + l2 w^2 / 2. None where it is no such prior."""
    ratio = path.l1_ratio
    if path.model == "logistic":
        l1, l2 = ratio / strength, (1 - ratio) / strength
    elif not noise_variance > 0:
        return None
    elif path.model == "elasticnet":
        l1, l2 = total_weight * strength / noise_variance * np.array([ratio, 1 - ratio])
    elif path.model == "ridge" or (path.model == "bridge" and path.q == 2):
        l1, l2 = 0.0, strength / noise_variance
    elif path.model == "bridge" and path.q == 1:
        l1, l2 = strength / (2 * noise_variance), 0.0
    else:
        return None
    if not (l1 or l2):
        return None
    return Prior(float(l2**-0.5) if l2 else None, float(1 / l1) if l1 else None)
