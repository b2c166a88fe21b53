"""Walk down the path with all splits together, starting each fit where the last ones point."""

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.engines.newton.descent import OVERHEAD, Descent, Solutions, Start
from foldwise.engines.newton.many_classes import ManyClassDescent, has_many_classes
from foldwise.engines.newton.training_sets import TrainingSets

HIGHEST_ORDER = 5
HESSIAN_OVERHEAD = 4 * OVERHEAD
# Curvature follows the loss. Hessians that cost only a few steps are renewed once it falls by this share.
DRIFT, DRIFT_WORTH = 0.08, 4


class Trail:
    """Extrapolates the solutions and their gradients along the path, by Newton's divided differences.

    A step from the two together, unlike the extrapolated solution alone, finds the terms that come and go.
    """

    def __init__(self) -> None:
        self._places: list[float] = []
        self._differences: list[Floats] = []

    def add(self, place: float, state: Floats) -> None:
        """state: (2, splits, coefficients), the solutions and their gradients."""
        differences = [state]
        for earlier, difference in zip(self._places[:HIGHEST_ORDER], self._differences, strict=False):
            differences.append((differences[-1] - difference) / (place - earlier))
        self._places, self._differences = [place, *self._places], differences

    def ahead(self, place: float) -> Floats:
        """The series is cut where its terms stop shrinking."""
        state, factor, last = self._differences[0].copy(), 1.0, np.inf
        for earlier, difference in zip(self._places, self._differences[1:], strict=False):
            factor *= place - earlier
            size = factor**2 * float(np.vdot(difference[0], difference[0]))
            if not size < last:
                break
            state += factor * difference
            last = size
        return state


def walk(
    sets: TrainingSets, start: Start, strengths: Floats, enough: float = -np.inf, guide: Floats | None = None
) -> Solutions:
    """Solutions with first axes (strengths, splits), which end once the full fit's loss is below `enough`.

    guide: (strengths, 2, coefficients) the full fit's solutions and gradients, where they are known. Only the
    splits' differences from them then need extrapolating.
    """
    by_class = has_many_classes(sets.path, sets.maps.n_terms)
    descent = (ManyClassDescent if by_class else Descent).from_start(sets, sets.every, start)
    iterates, costs, trail, solutions = descent.iterates, descent.costs, Trail(), []
    price = HESSIAN_OVERHEAD + costs.hessian + len(sets.every) * costs.factorisation
    fresh_loss = iterates.loss[-1]
    multiples = sets.path.strength.multiple(strengths, 1.0)
    with np.errstate(divide="ignore"):
        logs = -np.log(multiples)
    # Between its kinks, a pure L1 path is nearly straight in the penalty's multiple.
    places = (multiples / (multiples[0] or 1.0) if sets.path.penalty.l1_ratio == 1 else logs).tolist()
    for i, place in enumerate(places):
        descent.penalise(strengths[i : i + 1])
        # After a long leap, the last solution is a safer start than where the trail points.
        if i > 1 and logs[i] - logs[i - 1] < 3 * (logs[i - 1] - logs[i - 2]):
            state = trail.ahead(place)
            if guide is not None:
                state += guide[i, :, None] - state[:, -1:]
        else:
            state = np.array([iterates.point, iterates.gradient])
        if descent.wasted > price or (
            price < DRIFT_WORTH * len(sets.every) * costs.step
            and iterates.loss[-1] < (1 - DRIFT) * fresh_loss
        ):
            descent.set_hessians(descent.every, sets.shared_hessians(state[0, -1], by_class))
            descent.wasted, fresh_loss = 0.0, iterates.loss[-1]
        descent.propose_from(descent.every, state[0], state[1])
        solutions.append(descent.run())
        if iterates.loss[-1] < enough or logs[i] == np.inf:
            break
        trail.add(place, descent.solution_and_gradient())
    return Solutions(*map(np.array, zip(*solutions, strict=True)))
