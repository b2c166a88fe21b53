"""Hessians all along a path, interpolated between exact ones at a few of its models: the anchors."""

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.learners.linear.newton.descent import StepCosts
from foldwise.learners.linear.newton.training_sets import TrainingSets

# Every model is an anchor while that takes fewer multiplications than this.
CHEAP = 2e8
FEWEST_ANCHORS, MOST_ANCHORS = 3, 12


def anchors(sets: TrainingSets, coef: Floats) -> tuple[Ints, Floats]:
    """The full fit's models (in path order) to take Hessians at, and (models, anchors) their blend."""
    if len(coef) <= max(FEWEST_ANCHORS, CHEAP / StepCosts.of(sets).hessian):
        return np.arange(len(coef)), np.eye(len(coef))
    steps = np.diff(coef, axis=0, prepend=sets.null[-1:])
    travelled = np.cumsum(np.sqrt(np.maximum(sets.squared_lengths(steps), 0.0)))
    # Under the log-loss, normal scores have a mean curvature of about 1 / (4 decay), which leaves little to
    # interpolate. Under other losses the mean curvature stays as it is, and only moves between the rows.
    decay = np.sqrt(1 + np.pi / 2 * travelled**2) if sets.has_classes else np.ones(len(coef))
    place = np.log(decay) if sets.has_classes else travelled
    count = int(min(FEWEST_ANCHORS + 3 * (place[-1] - place[0]), MOST_ANCHORS))
    chosen = np.unique(np.abs(place - np.linspace(place[0], place[-1], count)[:, None]).argmin(axis=1))
    blend = np.column_stack([np.interp(place, place[chosen], row) for row in np.eye(len(chosen))])
    return chosen, blend * decay[chosen] / decay[:, None]
